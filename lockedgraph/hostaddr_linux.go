package lockedgraph

import (
	"os"
	"syscall"
)

// isHostAddress reports whether the process has the address mapped.
func isHostAddress(word uint64) bool {
	if uint64(uintptr(word)) != word {
		return false
	}
	// With this flag the call only checks its range.
	page := uintptr(word) &^ uintptr(os.Getpagesize()-1)
	_, _, errno := syscall.Syscall(syscall.SYS_MSYNC, page, 1, syscall.MS_ASYNC)
	return errno == 0
}
