package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// This file holds capture-probe and capture-unsafe, which differ only in their
// row of the capture matrix: a probe is fatal in every mode.

// collision is what a call does to an open capture.
type collision struct {
	rule, does, result, remedy string
}

const invalidated = "and invalidates the capture"

// membership says how a call's operands relate to a capture.
type membership struct{ stream, event bool }

// situation says how the call stands to the capture. What is not known is taken at its mildest.
func situation(e *interp.Event, capture *interp.Capture, in membership, sameThread bool) cudaapi.Situation {
	s := cudaapi.Situation{Mode: capture.Mode, Blocking: capture.Blocking == interp.Yes, OwnThread: sameThread}
	if capture.Mode == interp.ModeUnknown {
		s.Mode = cudaapi.ModeRelaxed
	}
	if e.Relaxed {
		s.ThreadMode = cudaapi.ModeRelaxed
	}
	if in.stream {
		s.Stream = cudaapi.OriginStream
	} else if e.Legacy {
		s.Stream = cudaapi.LegacyStream
	}
	if in.event {
		s.Event = cudaapi.CapturedEvent
	}
	return s
}

// collide puts into words what the call does to the capture, if that is a fault.
func collide(e *interp.Event, capture *interp.Capture, in membership, sameThread bool) (collision, bool) {
	op := e.Call.Op
	switch e.Call.During(situation(e, capture, in, sameThread)) {
	case cudaapi.ProbesStream:
		if op == cudaapi.Launch {
			return collision{ruleid.CaptureProbe, "launches a graph on it", "it fails with error 900 " + invalidated, "launch after the capture, or add the graph as a child node"}, true
		}
		return collision{ruleid.CaptureProbe, "probes it", "it fails with error 900 " + invalidated, "make the call before the begin or after the end"}, true
	case cudaapi.ProbesEvent:
		return collision{ruleid.CaptureProbe, "asks about " + object("event", e.Event) + ", which is recorded in it,", "it fails with error 907 " + invalidated, "record the event outside the capture, after the graph's launch"}, true
	case cudaapi.WaitsForDevice:
		return collision{ruleid.CaptureProbe, "waits for the whole device", "it fails with error 900 " + invalidated, "wait before the begin or after the end"}, true
	case cudaapi.JoinsLegacy:
		return collision{ruleid.CaptureUnsafe, "uses the legacy stream, with which this blocking stream synchronises,", "it fails with error 906 " + invalidated, "use an asynchronous call on a stream of your own, or capture on a non-blocking stream"}, true
	case cudaapi.LeftOut:
		if capture.Blocking == interp.Maybe && sameThread {
			return collision{ruleid.CaptureUnsafe, "uses the legacy stream", "if the stream is blocking, that fails with error 906 " + invalidated + ", and if not, the work runs at once and is missing from the graph", "use an asynchronous call on the capturing stream"}, true
		}
	case cudaapi.Forbidden:
		if op != cudaapi.AllocAsync && op != cudaapi.FreeAsync || e.Legacy || e.Stream.Distinct(capture.Begin.Stream) {
			remedy := "move the call out of the capture, or capture in relaxed mode"
			if !sameThread {
				remedy = "capture in thread-local mode"
			}
			return collision{ruleid.CaptureUnsafe, verbs[op], fmt.Sprintf("%s mode forbids that, so it fails with error 900 %s", modeName(capture.Mode), invalidated), remedy}, true
		}
	}
	return collision{}, false
}

var verbs = map[cudaapi.Op]string{
	cudaapi.Alloc: "allocates", cudaapi.AllocAsync: "allocates on another stream", cudaapi.Free: "frees memory",
	cudaapi.FreeAsync: "frees memory on another stream", cudaapi.Instantiate: "instantiates a graph",
	cudaapi.ExecDestroy: "destroys an executable", cudaapi.StreamWait: "waits on another stream", cudaapi.EventWait: "waits on an event",
}

// withinCaptures checks the calls that a capturing goroutine makes itself.
func (c *checker) withinCaptures() {
	for _, e := range c.Events {
		if e.Call.Op == cudaapi.BeginCapture && e.Legacy && e.Doubts(0, 0)&interp.Guards == 0 {
			path := e.Site.Path()
			at := c.innermost(e, path, 0)
			c.report(ruleid.CaptureUnsafe, causeOf(path, path, at.at), at, fmt.Sprintf(
				"the legacy stream: %s begins a capture on it; that fails with error 900, and the work runs at once instead: create a stream and capture on that", at))
		}
		for _, open := range e.Open {
			hit, ok := collide(e, open.Capture, membership{open.Holds(e.Stream), open.Holds(e.Event)}, true)
			if !ok || open.Unsure() || c.endedElsewhere(open.Capture, e) {
				continue
			}
			call, begin, cause := c.together(e, open.Begin)
			doubts := e.Doubts(open.Begin.Seq, 0)
			if hit.rule == ruleid.CaptureProbe {
				// A condition beside the begin is in plain sight; one in a helper may be its way of knowing.
				doubts = doubts&(interp.OnStatus|interp.OnUnseen) | e.Doubts(open.Begin.Seq, call.path[max(interp.Common(call.path, begin.path), call.at)].Frame.Depth)
			}
			if doubts&interp.Guards == 0 {
				c.report(hit.rule, cause, call, fmt.Sprintf("%s: %s%s %s while the capture begun at %s is open; %s: %s",
					object("stream", open.Begin.Stream), call, call.via(), hit.does, begin.where(), hit.result, hit.remedy),
					begin.other("the capture begins here")...)
			}
		}
	}
}

func (c *checker) endedElsewhere(capture *interp.Capture, e *interp.Event) bool {
	return slices.ContainsFunc(c.foreignEnds(capture), func(end *interp.Event) bool { return c.Before(&end.Moment, &e.Moment) })
}

// collidesFromOutside checks a call that another goroutine can make during the capture.
func (c *checker) collidesFromOutside(e *interp.Event, w window, in membership) {
	hit, ok := collide(e, w.Capture, in, false)
	doubts := e.Doubts(0, 0)
	if !ok || hit.rule == ruleid.CaptureUnsafe && doubts&interp.Guards != 0 {
		return
	}
	call, begin, cause := c.apart(e, w.Begin)
	const lock = "hold one exclusive lock around this call and from the begin to the end"
	switch {
	case hit.rule == ruleid.CaptureUnsafe:
		hit.remedy += ", or " + lock
	case doubts&interp.OnStatus != 0:
		hit.result, hit.remedy = "a capture can begin between the check and this call, which invalidates it or crashes the driver", "hold one exclusive lock around the check and the call, and from the begin to the end"
	default:
		hit.result, hit.remedy = hit.result+", or crashes the driver", lock
	}
	c.report(hit.rule, cause+" "+call.pos().String(), call, fmt.Sprintf("%s: %s%s %s while %s can have the capture begun at %s open; %s: %s",
		object("stream", w.Begin.Stream), call, call.via(), hit.does, threadNames[w.Begin.Thread.Kind], begin.where(), hit.result, hit.remedy),
		begin.other("the capture begins here")...)
}

// infoRaces checks GetCaptureInfo, which is safe in a capture but not while one begins or ends.
func (c *checker) infoRaces(e *interp.Event, w window) {
	for _, edge := range append(slices.Clone(w.Ends), w.Begin) {
		if c.race(e, edge) {
			call, other, _ := c.apart(e, edge)
			_, _, cause := c.apart(e, w.Begin)
			c.report(ruleid.CaptureProbe, cause+" "+call.pos().String(), call, fmt.Sprintf(
				"%s: %s can overlap %s at %s in %s; that crashes the driver: poll with IsCapturing, or stop and join this goroutine before the capture begins or ends",
				object("stream", w.Begin.Stream), call, other, other.where(), threadNames[edge.Thread.Kind]), other.other("this call can overlap it")...)
			return
		}
	}
}
