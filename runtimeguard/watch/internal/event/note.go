package event

import (
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/rt/notes"
)

// The names under which notes travel as calls, in traces too.
const (
	Abandon = "runtimeguard.Abandon"
)

// firstNote keeps the IDs of notes apart from those of any source's calls.
const firstNote = 1 << 62

// Notes passes the program's notes to the sink until stop is called. Each is a call
// that has an entry and no exit.
func Notes(sink Sink) (stop func()) {
	var count atomic.Uint64
	return notes.Listen(func(kind notes.Kind, a, _ uint64) {
		c := &Call{ID: firstNote + count.Add(1), Goroutine: goid.Get()}
		switch kind {
		case notes.Abandon:
			c.API, c.Stream = Lookup(Abandon), a
		default:
			return
		}
		sink.Enter(c)
	})
}
