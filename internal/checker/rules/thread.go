package rules

import (
	"fmt"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// threads reports capture-thread: a capture that has to end on the OS thread on which it began, and may not.
func (c *checker) threads() {
	for _, capture := range c.Captures {
		// A goroutine starts unpinned, whoever called the root.
		sure := c.Whole || capture.Begin.Thread.Parent != nil
		if capture.Mode == cudaapi.ModeRelaxed || capture.Guarded || !sure && c.Called {
			continue
		}
		var v verdict
		switch {
		case !sure:
			v = verdict{possible: true, because: "It happens unless every caller has pinned the goroutine"}
		case capture.Mode == interp.ModeUnknown:
			v = verdict{possible: true, because: "It happens unless the mode is relaxed"}
		}
		for _, end := range capture.Ends {
			if end.Unpinned {
				c.unpinned(capture, end, v)
			}
		}
		for _, end := range c.foreignEnds(capture) {
			if len(capture.Ends) == 0 && (end.Executor == nil || end.Executor != capture.Begin.Executor) {
				begin, other, cause := c.apart(capture.Begin, end)
				v.fault = fmt.Sprintf("%s {begin} %s that %s at %s ends in %s", begin, aCapture(capture.Mode), other, other.where(), threadNames[end.Thread.Kind])
				v.result = "That is another OS thread, so the end fails with error 908 and the graph is lost"
				v.fix, v.related = "Begin and end it in one pinned goroutine, or capture in relaxed mode", other.other("the capture ends here")
				c.report(cause, begin, v)
			}
		}
	}
}

func (c *checker) unpinned(capture *interp.Capture, e *interp.Event, v verdict) {
	begin, end, _ := c.together(capture.Begin, e)
	owner := interp.Common(begin.path, end.path)
	if owner >= 0 && begin.path[owner].Frame.Func.Flags&ir.Foreign != 0 {
		return // a goroutine stays on its thread for the length of a C call
	}
	v.fault = fmt.Sprintf("%s {begin} %s in a goroutine that is not pinned until %s at %s", begin, aCapture(capture.Mode), end, end.where())
	v.result = "If it changes OS thread, the end fails with error 908 and the graph is lost"
	v.fix, v.related = "Hold runtime.LockOSThread from before the begin until after the end, or capture in relaxed mode", end.other("the capture ends here")
	if f := c.report(causeOf(begin.path, begin.path, owner), begin, v); f != nil && begin.at <= owner && !v.possible && e.Executor == nil {
		f.Remedy = &finding.Remedy{Kind: finding.PinThread, Begin: begin.pos(), End: end.pos()}
	}
}
