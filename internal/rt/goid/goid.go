// Package goid tells goroutines apart, by the number that stack traces show.
package goid

import (
	"bytes"
	"runtime"
)

// Get returns the calling goroutine's number. It is never 0, and no other
// goroutine of the process ever has it.
//
// On amd64 and arm64 it takes a few nanoseconds and allocates nothing. Elsewhere, and
// under the purego build tag, it prints and parses a stack trace.
func Get() uint64 { return get() }

func parse() uint64 {
	var buf [40]byte
	header := buf[:runtime.Stack(buf[:], false)]
	var id uint64
	for _, c := range bytes.TrimPrefix(header, []byte("goroutine ")) {
		if c < '0' || c > '9' {
			break
		}
		id = id*10 + uint64(c-'0')
	}
	return id
}
