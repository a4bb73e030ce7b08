package host

import "syscall"

// Thread returns the operating system's id of the calling thread.
func Thread() uint64 { return uint64(syscall.Gettid()) }
