//go:build !linux && !windows && !darwin

package sim

// threadID cannot tell threads apart here, so they all count as one.
func threadID() uint64 { return 0 }
