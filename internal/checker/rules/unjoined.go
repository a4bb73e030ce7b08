package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
)

// unjoined reports capture-unjoined: a fork that does not come back, or a wait for an event from outside the capture.
func (c *checker) unjoined() {
	for _, e := range c.Events {
		for _, fork := range e.Unjoined {
			if c.joinedElsewhere(fork) {
				continue
			}
			at, end, _ := c.together(fork, e)
			c.report(causeOf(at.path, at.path, interp.Common(at.path, end.path)), at, verdict{
				fault:   fmt.Sprintf("%s forks %s into a capture, and some path does not join it before %s at %s", at, object("stream", fork.Stream), end, end.where()),
				result:  "The end fails with error 904, and the graph is lost",
				fix:     "After the fork's last work, record an event on it and make the capturing stream wait for that",
				related: end.other("the capture ends here"),
			})
		}
		if e.Outside == nil {
			continue
		}
		if guard := c.Guard(e, e.In().Begin); guard.Verdict != interp.Harmless {
			wait, record, cause := c.together(e, e.Outside)
			v := verdict{
				fault:    fmt.Sprintf("%s {make} a capturing stream wait for %s, which %s at %s recorded outside the capture", wait, object("event", e.Event), record, record.where()),
				result:   "That fails with error 905 " + losesCapture,
				fix:      "Wait before the begin, or record the event inside the capture",
				possible: guard.Verdict != interp.Unguarded, because: dependsOn(guard.Condition), related: record.other("the event is recorded here"),
			}
			c.decide(e.In().Capture, e, "%s", v.summary(c.rule))
			c.report(cause, wait, v)
		}
	}
}

// joinedElsewhere reports whether another goroutine works on the forked stream, and so may join it.
func (c *checker) joinedElsewhere(fork *interp.Event) bool {
	return slices.ContainsFunc(c.Events, func(e *interp.Event) bool {
		return e.Thread != fork.Thread && e.Event != nil && e.Stream == fork.Stream && len(e.Open) == 0
	})
}
