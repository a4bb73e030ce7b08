package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// rival reports whether the event's goroutine captures on the same stream, so
// that all its calls there have one cause.
func (c *checker) rival(e *interp.Event, w window) bool {
	return slices.ContainsFunc(c.Trace.Captures, func(other *interp.Capture) bool {
		return other.Begin.Thread == e.Thread && other.Begin.Stream.Overlaps(w.Begin.Stream) && c.during(other.Begin, w)
	})
}

func (c *checker) secondCapture(e *interp.Event, w window, rivals map[*interp.Value]bool) {
	if e.Call.Op != cudaapi.BeginCapture || rivals[w.Begin.Stream] {
		return
	}
	rivals[w.Begin.Stream], rivals[e.Stream] = true, true
	call, begin, cause := c.apart(e, w.Begin)
	c.report(ruleid.StreamWriter, cause, call, fmt.Sprintf(
		"%s: %s begins a capture while %s can have the one begun at %s open; the begin fails with error 401, or each goroutine's work lands in the other's graph: give each goroutine its own stream, or hold one exclusive lock from the begin to the end",
		object("stream", w.Begin.Stream), call, threadNames[w.Begin.Thread.Kind], begin.where()), begin.other("the other capture begins here")...)
}

// secondWriter checks another goroutine's submit or end. Handing the stream
// over is fine: the fault is an owner that can be writing at the same time.
func (c *checker) secondWriter(e *interp.Event, w window, events []*interp.Event, writers map[*interp.Thread]bool) {
	ends := e.Call.Op == cudaapi.EndCapture
	if writers[e.Thread] && !ends {
		return
	}
	overlaps := func(own *interp.Event) bool {
		if own.Capture == w.Capture {
			return c.afford() && c.Concurrent(&e.Moment, &own.Moment) && (!ends || own.Call.Op == cudaapi.BeginCapture || c.race(e, own))
		}
		if !own.Call.Op.Recorded() || own.Stream != e.Stream {
			return false
		}
		if in := own.In(); own.Thread == w.Begin.Thread && (in == nil || in.Capture != w.Capture) {
			return false
		}
		// Taking turns does not help an end: the owner's later work is outside the capture.
		return c.race(e, own) || ends && own.Thread == w.Begin.Thread && c.Concurrent(&e.Moment, &own.Moment) && own.Doubts(w.Begin.Seq, 0)&interp.Guards == 0
	}
	if !slices.ContainsFunc(events, overlaps) {
		return
	}
	writers[e.Thread] = true
	call, begin, cause := c.apart(e, w.Begin)
	does, result := "submits to it", "the call succeeds, but the work does not run, and is replayed with that graph instead: use a stream of this goroutine's own, or hold one exclusive lock around this call and from the begin to the end"
	if ends {
		does, result = "ends its capture", "the graph is cut short or lost, and the owner's later work runs for real: tell the owner to stop, and let it end its own capture"
		cause += " " + call.pos().String()
	}
	c.report(ruleid.StreamWriter, cause, call, fmt.Sprintf("%s: %s %s while %s, which began the capture at %s, can still be writing; %s",
		object("stream", w.Begin.Stream), call, does, threadNames[w.Begin.Thread.Kind], begin.where(), result), begin.other("the capture begins here")...)
}
