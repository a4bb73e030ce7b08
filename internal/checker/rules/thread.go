package rules

import (
	"fmt"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

func isStrict(mode int) bool { return mode == cudaapi.ModeGlobal || mode == cudaapi.ModeThreadLocal }

func (c *checker) threads() {
	for _, capture := range c.Trace.Captures {
		// A goroutine starts unpinned, whoever called the root.
		if !isStrict(capture.Mode) || capture.Guarded || !c.Whole && capture.Begin.Thread.Parent == nil {
			continue
		}
		for _, end := range capture.Ends {
			if end.Unpinned {
				c.unpinned(capture, end)
			}
		}
		for _, end := range c.foreignEnds(capture) {
			if len(capture.Ends) == 0 {
				begin, other, cause := c.apart(capture.Begin, end)
				c.report(ruleid.CaptureThread, cause, begin, fmt.Sprintf(
					"%s: %s begins a %s capture, and %s at %s ends it in %s; that is another OS thread, so the end fails with error 908 and the graph is lost: begin and end it in one pinned goroutine, or capture in relaxed mode",
					object("stream", capture.Begin.Stream), begin, modeName(capture.Mode), other, other.where(), threadNames[end.Thread.Kind]),
					other.other("the capture ends here")...)
			}
		}
	}
}

func (c *checker) unpinned(capture *interp.Capture, e *interp.Event) {
	begin, end, _ := c.together(capture.Begin, e)
	owner := interp.Common(begin.path, end.path)
	if owner >= 0 && begin.path[owner].Frame.Func.Flags&ir.Foreign != 0 {
		return // a goroutine stays on its thread for the length of a C call
	}
	f := c.report(ruleid.CaptureThread, causeOf(begin.path, begin.path, owner), begin, fmt.Sprintf(
		"%s: %s begins a %s capture, and the goroutine is not pinned from here to %s at %s; if it changes OS thread, the end fails with error 908 and the graph is lost: hold runtime.LockOSThread from before the begin until after the end, or capture in relaxed mode",
		object("stream", capture.Begin.Stream), begin, modeName(capture.Mode), end, end.where()), end.other("the capture ends here")...)
	if f != nil && begin.at <= owner {
		f.Remedy = &finding.Remedy{Kind: finding.PinThread, Begin: begin.pos(), End: end.pos()}
	}
}
