package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
)

// escapes reports handle-escape: what lockedgraph or runtimeguard lends to a callback is still held after it.
func (c *checker) escapes() {
	for _, loan := range c.Loans {
		var escape *interp.Event
		how := "is still in use by a goroutine"
		if len(loan.Shared) > 0 {
			escape = loan.Shared[0]
		}
		for _, store := range loan.Stores {
			if (escape == nil || store.Seq < escape.Seq) && !c.clearedInTime(store) {
				escape, how = store.Event, "is stored where it stays"
			}
		}
		if escape == nil {
			continue
		}
		what := "the raw handle"
		if loan.IsCapture {
			what = "the *Capture"
		}
		at, within, cause := c.apart(escape, loan.Call)
		c.report(cause, at, verdict{
			fault:   fmt.Sprintf("%s that %s at %s lends %s after the callback returns", what, within, within.where(), how),
			result:  "The lock is gone by then, so a later use can race, break a capture or reach a destroyed object",
			fix:     "Use it only inside the callback, and ask for it again when it is needed",
			related: within.other("it is lent here"),
		})
	}
}

// clearedInTime reports whether a deferred call clears the place before any call uses the handle without its lock.
func (c *checker) clearedInTime(store *interp.LoanStore) bool {
	return store.Cleared > 0 && !slices.ContainsFunc(c.Events, func(e *interp.Event) bool {
		return store.Seq < e.Seq && e.Seq < store.Cleared && len(e.Locks) == 0 && e.UsesLentHandle()
	})
}
