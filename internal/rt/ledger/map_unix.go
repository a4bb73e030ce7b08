//go:build unix

package ledger

import (
	"os"
	"syscall"
)

// mapFile writes the file out first: a store into a hole, on a full disk, is a crash.
func mapFile(f *os.File, size int) ([]byte, error) {
	if _, err := f.Write(make([]byte, size)); err != nil {
		return nil, err
	}
	return syscall.Mmap(int(f.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
}
