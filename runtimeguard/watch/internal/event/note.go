package event

import (
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/rt/notes"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/host"
)

// The names under which notes travel as calls, in traces too.
const (
	Abandon  = "runtimeguard.Abandon"
	HandOut  = "arena.HandOut"
	TakeBack = "arena.TakeBack"
)

// firstNote keeps the IDs of notes apart from those of any source's calls.
const firstNote = 1 << 62

// Notes passes the program's notes to the sink until stop is called. Each is a call
// that has an entry and no exit.
func Notes(sink Sink) (stop func()) {
	var count atomic.Uint64
	return notes.Listen(func(kind notes.Kind, a, b uint64) {
		c := &Call{ID: firstNote + count.Add(1), Goroutine: goid.Get(), Thread: host.Thread()}
		switch kind {
		case notes.Abandon:
			c.API, c.Stream = Lookup(Abandon), a
		case notes.HandOut:
			c.API, c.Addr, c.Size = Lookup(HandOut), a, b
		case notes.TakeBack:
			c.API, c.Addr, c.Size = Lookup(TakeBack), a, b
		default:
			return
		}
		sink.Enter(c)
	})
}
