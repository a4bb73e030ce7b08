//go:build (amd64 || arm64) && gc && !purego

package goid

import "slices"

// offset is where the runtime keeps the number in its record of a goroutine, or
// 0 if that is not known.
var offset = locate()

// get is word(offset), or parse if there is no offset.
func get() uint64

// word reads the runtime's record of the calling goroutine at an offset.
func word(offset uintptr) uint64

// searched is how much of the record may hold the number. The record has been
// longer than this in every release of Go.
const searched = 256

// locate finds the one offset at which several goroutines all see their own
// number. Searching, instead of keeping a table by release, means that a new
// layout costs speed at worst and never gives a wrong answer.
func locate() uintptr {
	var candidates []uintptr
	for off := uintptr(8); off < searched; off += 8 {
		candidates = append(candidates, off)
	}
	done := make(chan struct{})
	for range 3 {
		go func() {
			id := parse()
			candidates = slices.DeleteFunc(candidates, func(off uintptr) bool { return word(off) != id })
			done <- struct{}{}
		}()
		<-done
	}
	if len(candidates) != 1 {
		return 0
	}
	return candidates[0]
}
