package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/ruleid"
)

func (c *checker) unjoined() {
	for _, e := range c.Events {
		for _, fork := range e.Unjoined {
			if c.joinedElsewhere(fork) {
				continue
			}
			at, end, _ := c.together(fork, e)
			c.report(ruleid.CaptureUnjoined, causeOf(at.path, at.path, interp.Common(at.path, end.path)), at, fmt.Sprintf(
				"%s: %s forks it into the capture of %s, and on some path its work is not joined before %s at %s; the end fails with error 904 and the graph is lost: after its last work, record an event on it and make the capturing stream wait for that",
				object("stream", fork.Stream), at, object("stream", e.Stream), end, end.where()), end.other("the capture ends here")...)
		}
		if e.Outside != nil && e.Doubts(e.In().Begin.Seq, 0)&interp.Guards == 0 {
			wait, record, cause := c.together(e, e.Outside)
			c.report(ruleid.CaptureUnjoined, cause, wait, fmt.Sprintf(
				"%s: %s makes it wait, while it captures, for %s, which %s at %s recorded outside the capture; it fails with error 905 and invalidates the capture: wait before the begin, or record the event inside the capture",
				object("stream", e.Stream), wait, object("event", e.Event), record, record.where()), record.other("the event is recorded here")...)
		}
	}
}

// joinedElsewhere reports whether another goroutine works on the forked stream, and so may join it.
func (c *checker) joinedElsewhere(fork *interp.Event) bool {
	return slices.ContainsFunc(c.Events, func(e *interp.Event) bool {
		return e.Thread != fork.Thread && e.Event != nil && e.Stream == fork.Stream && len(e.Open) == 0
	})
}
