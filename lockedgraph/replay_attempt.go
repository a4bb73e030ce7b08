package lockedgraph

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/runtimeguard"
)

// attempt is a replayer's try at capturing a part.
type attempt struct {
	refusal atomic.Pointer[runtimeguard.Violation] // the first
}

// attempts has those whose parts are running, by goroutine.
var attempts sync.Map

// absorbedByReplayer reports whether v only shows that a part cannot be captured.
// That is the answer to the replayer's question, and no mistake to tell a handler of.
func absorbedByReplayer(v *runtimeguard.Violation) bool {
	g := v.Current.Goroutine
	switch {
	case errors.Is(v, ErrCaptureTimeout), errors.Is(v, ErrCaptureInvalidated):
		g = v.Previous.Goroutine // the watchdog speaks from a goroutine of its own
	case !errors.Is(v, ErrInCapture):
		return false
	}
	a, ok := attempts.Load(g)
	if ok {
		a.(*attempt).refusal.CompareAndSwap(nil, v)
	}
	return ok
}
