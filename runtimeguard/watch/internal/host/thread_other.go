//go:build !linux

package host

// Thread returns 0, for want of a way to ask for the calling thread's id.
func Thread() uint64 { return 0 }
