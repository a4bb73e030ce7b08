package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// unsafeCalls reports capture-unsafe: a call that the capture's mode or its stream's flags
// forbid, and work that runs at once and so is missing from the graph.
func (c *checker) unsafeCalls() {
	c.collisions()
	for _, e := range c.Events {
		switch {
		case e.Call.Op == cudaapi.BeginCapture && e.Legacy:
			c.beginsOnLegacy(e)
		case e.Call.Op == cudaapi.Submit && len(e.Open) > 0 && e.In() == nil && e.Stream != nil:
			c.missesTheCapture(e, e.Open[len(e.Open)-1])
		}
	}
}

var leftOut = collision{
	ruleid.CaptureUnsafe, "{put} work on the legacy stream", "The work runs at once, and is missing from the graph", "Use an asynchronous call on the capturing stream",
}

func unsafeCollision(call cudaapi.Call, effect cudaapi.Effect, s cudaapi.Situation) collision {
	switch {
	case effect == cudaapi.JoinsLegacy && s.OwnThread && call.Op.IsWork():
		return collision{ruleid.CaptureUnsafe, "{use} the legacy stream", "The capturing stream is blocking, so that fails with error 906 " + losesCapture, leftOut.fix}
	case effect == cudaapi.JoinsLegacy:
		return collision{
			ruleid.CaptureUnsafe, "{use} the legacy stream", "The capturing stream is blocking, so that fails with error 906 " + losesCapture,
			"Use a stream of your own, or capture on a non-blocking stream",
		}
	case effect == cudaapi.LeftOut && s.OwnThread:
		return leftOut
	case effect == cudaapi.FreesOlder:
		return collision{ruleid.CaptureUnsafe, "{free} memory that is older than the graph", "That fails with error 1, and the memory is not freed", "Free it after the graph's last launch"}
	case effect == cudaapi.Forbidden:
		hit := collision{
			ruleid.CaptureUnsafe, cmp.Or(forbidden[call.Op], "{change} the context's state"),
			fmt.Sprintf("In %s mode that fails with error 900 %s", modeName(s.Mode), losesCapture), "Move the call out of the capture, or capture in relaxed mode",
		}
		if !s.OwnThread {
			hit.fix = "Capture in thread-local mode"
		}
		return hit
	}
	return collision{}
}

var forbidden = map[cudaapi.Op]string{
	cudaapi.Alloc: "{allocate}", cudaapi.AllocAsync: "{allocate} on another stream", cudaapi.Free: "{free} memory",
	cudaapi.FreeAsync: "{free} memory on another stream", cudaapi.Instantiate: "{instantiate} a graph",
	cudaapi.ExecDestroy: "{destroy} an executable", cudaapi.StreamWait: "{wait} on a stream", cudaapi.EventWait: "{wait} on an event",
	cudaapi.HandleCreate: "{create} a library's handle", cudaapi.Unload: "{unload} a module", cudaapi.HostResult: "{wait} for a result on the host",
}

func (c *checker) beginsOnLegacy(e *interp.Event) {
	path := e.Site.Path()
	at := c.innermost(e, path, 0)
	c.report(causeOf(path, path, at.at), at, verdict{
		fault:    fmt.Sprintf("%s {begin} a capture on the legacy stream", at),
		result:   "That fails with error 900, and the work runs at once instead",
		fix:      "Create a stream and capture on that",
		possible: e.DependsOn(0, 0)&interp.OnMemory != 0, because: dependsOn(c.Guard(e, nil).Condition),
	})
}

// missesTheCapture checks work on a stream outside the capture. A side stream that the program names
// may well be meant, unless the graph is left empty. One that a handle has kept is not.
func (c *checker) missesTheCapture(e *interp.Event, open *interp.Open) {
	guard := c.Guard(e, open.Begin)
	v := verdict{result: leftOut.result, because: dependsOn(guard.Condition), possible: guard.Verdict != interp.Unguarded || open.Unsure()}
	var does string
	switch {
	case guard.Verdict == interp.Harmless || !e.Stream.Distinct(open.Begin.Stream) || open.Blurred():
		return
	case e.Handle != nil && e.Stream.IsHandle():
		does, v.fix = "{work} on "+object("stream", e.Stream)+", to which its handle is still bound,", "Bind the handle to the capturing stream first"
	case interp.OtherContext(e, open.Begin) == interp.Yes:
		does, v.fix = "{work} on another device", "Capture a stream of the device that does the work"
		v.possible = v.possible || len(c.recorded[open.Capture]) > 0
	case !e.Stream.IsHandle() || !open.Begin.Stream.IsHandle():
		return
	default:
		does, v.fix = "{work} on "+object("stream", e.Stream)+", which is not a part of it,", "Use the capturing stream, or fork the other by making it wait for an event of the capture"
		if empty := len(c.recorded[open.Capture]) == 0 && len(open.Graphs) > 1 &&
			!slices.ContainsFunc(c.Unfollowed, func(u interp.Unfollowed) bool { return !inFinalizer(u.Event) }); !empty || !e.Stream.MadeBefore(e) {
			v.possible, v.because = true, "It matters if the work was meant for the graph"
		}
	}
	call, begin, cause := c.within(e, open.Begin)
	v.fault, v.related = fmt.Sprintf("%s %s inside the capture begun at %s", call, does, begin.where()), begin.other("the capture begins here")
	c.decide(open.Capture, e, "%s", v.summary(c.rule))
	c.report(cause, call, v)
}
