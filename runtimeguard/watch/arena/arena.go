// Package arena tells the watcher about a program's own allocator.
//
// To the driver, an arena or a pool is one allocation that is never freed. Two calls show
// the watcher the spans inside it, so that it can report a graph that is launched after
// one of its spans went back to the arena:
//
//	func (a *Arena) Alloc(size int) uintptr {
//		addr := a.base + a.used
//		a.used += uintptr(size)
//		arena.HandOut(addr, size)
//		return addr
//	}
//
//	func (a *Arena) Reset() {
//		arena.TakeBack(a.base, int(a.used))
//		a.used = 0
//	}
//
// The memory may be the device's or page-locked. Both functions may be called from any
// goroutine. With no watcher running, each is one load and one branch. The package does
// not import the watcher.
package arena

import "github.com/graphvet/graphvet/internal/rt/notes"

// HandOut says that the size bytes at addr have a new owner. Call it before the owner
// uses them. A size of zero or less does nothing.
func HandOut(addr uintptr, size int) { notes.Send(notes.HandOut, uint64(addr), uint64(max(size, 0))) }

// TakeBack says that every span that overlaps the size bytes at addr is free again, so
// one call can reset a whole arena. A size of zero or less does nothing.
//
// A span that is taken back while the capture that uses it is still open is that graph's
// scratch space. The graph may be launched for as long as nobody else holds the span.
func TakeBack(addr uintptr, size int) { notes.Send(notes.TakeBack, uint64(addr), uint64(max(size, 0))) }
