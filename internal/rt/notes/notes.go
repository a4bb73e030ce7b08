// Package notes carries to the watcher what a program knows and no CUDA call shows.
//
// "graphvet test" builds a copy of the watcher, and so of this package, under another
// module path. The copies meet in one variable, which the linker makes of theirs because
// they give it the same name. They may be of different releases, so the variable's type
// and the numbers of the kinds never change.
package notes

import (
	"slices"
	"sync/atomic"
	_ "unsafe" // for go:linkname
)

// Kind says what a note is about. A listener passes over kinds that it does not know.
type Kind = uint32

// The kinds, and what a note's two numbers are for each.
const (
	// Abandon (stream): the stream's capture is given up, and its owner has been stopped.
	// The sender is about to end it by force, and wants no graph.
	Abandon Kind = 1
	// HandOut (address, size): an arena gives a span to a new owner.
	HandOut Kind = 2
	// TakeBack (address, size): an arena takes back all the spans in a range.
	TakeBack Kind = 3
)

// Listener receives a note, on the goroutine that sends it.
type Listener = func(kind Kind, a, b uint64)

// listeners is nil while there are none.
//
//go:linkname listeners graphvet_notes.listeners
var listeners atomic.Pointer[[]*Listener]

// Send passes a note to every listener. With none, it is inlined as one load.
func Send(kind Kind, a, b uint64) {
	if listeners.Load() != nil {
		send(kind, a, b)
	}
}

//go:noinline
func send(kind Kind, a, b uint64) {
	if list := listeners.Load(); list != nil {
		for _, l := range *list {
			(*l)(kind, a, b)
		}
	}
}

// Listen passes notes to l until stop is called.
func Listen(l Listener) (stop func()) {
	change(func(list []*Listener) []*Listener { return append(list, &l) })
	return func() {
		change(func(list []*Listener) []*Listener {
			return slices.DeleteFunc(list, func(other *Listener) bool { return other == &l })
		})
	}
}

// change takes no lock, since each copy of the package would have its own.
func change(edit func([]*Listener) []*Listener) {
	for {
		var list []*Listener
		old := listeners.Load()
		if old != nil {
			list = slices.Clone(*old)
		}
		next := new(edit(list))
		if len(*next) == 0 {
			next = nil
		}
		if listeners.CompareAndSwap(old, next) {
			return
		}
	}
}
