package rules

import (
	"fmt"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// misuses reports wrong uses of lockedgraph and runtimeguard.
func (c *checker) misuses() {
	for _, m := range c.Misuses {
		at, within, cause := c.apart(m.Call, m.Within)
		if m.Escaped != "" {
			c.report(ruleid.HandleEscape, cause, at, fmt.Sprintf(
				"%s that %s at %s lends %s after the callback returns; the lock is gone by then, so a later use can race, break a capture or reach a destroyed object: use it only inside the callback, and ask for it again when it is needed",
				m.Escaped, within, within.where(), m.How), within.other("it is lent here")...)
			continue
		}
		if m.Call.Doubts(m.Within.Seq, 0)&interp.Guards != 0 {
			continue
		}
		rule := ruleid.CaptureProbe
		if op := m.Call.Call.Op; op == cudaapi.Alloc || op == cudaapi.BeginCapture {
			rule = ruleid.CaptureUnsafe
		}
		c.report(rule, cause, at, fmt.Sprintf(
			"%s is called in the body of %s at %s; it would break the capture, so it is refused with ErrInCapture: make the call before or after the capture",
			at, within, within.where()), within.other("the capture begins here")...)
	}
}
