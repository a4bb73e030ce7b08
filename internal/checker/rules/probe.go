package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// probes reports capture-probe: a wait or a query that concerns a capturing stream. That is fatal in every mode.
func (c *checker) probes() {
	c.collisions()
	for _, i := range c.intrusions {
		if i.kind == asksInfo {
			c.infoRaces(i.Event, i.window)
		}
	}
}

func probeCollision(call cudaapi.Call, effect cudaapi.Effect) collision {
	hit := collision{rule: ruleid.CaptureProbe, result: fmt.Sprintf("That fails with error %d %s", effect.Code(), losesCapture), fix: "Make the call before the begin or after the end"}
	switch {
	case effect == cudaapi.ProbesStream && call.Op == cudaapi.Launch:
		hit.does, hit.fix = "{launch} a graph on the capturing stream", "Launch after the capture, or add the graph as a child node"
	case effect == cudaapi.ProbesStream && call.Op == cudaapi.HostResult:
		hit.does, hit.fix = "{wait} for a result on the host", "Have the result written to device memory, and read it after the launch"
	case effect == cudaapi.NotRecorded:
		hit.does, hit.result, hit.fix = "{queue} copies that cannot be recorded", "That fails with error 900, and they are missing from the graph", "Queue each copy by itself"
	case effect == cudaapi.ProbesStream && (call.Op == cudaapi.Unrecordable || call.Op == cudaapi.ExecUse):
		hit.does = "{queue} work that cannot be recorded"
	case effect == cudaapi.ProbesStream:
		hit.does = "{probe} the capturing stream"
	case effect == cudaapi.ProbesEvent:
		hit.does, hit.fix = "{ask} about a captured event", "Record the event outside the capture, after the graph's launch"
	case effect == cudaapi.TimesCaptured:
		hit.does, hit.result, hit.fix = "{ask} for the time of a captured event", "That fails with error 907", "Time the graph's launch instead"
	case effect == cudaapi.WaitsForDevice:
		hit.does = "{wait} for the whole device"
	default:
		return collision{}
	}
	return hit
}

// infoRaces checks GetCaptureInfo, which is safe in a capture but not while one begins or ends.
func (c *checker) infoRaces(e *interp.Event, w window) {
	for _, edge := range append(slices.Clone(w.Ends), w.Begin) {
		if c.race(e, edge) {
			call, other, _ := c.apart(e, edge)
			_, _, cause := c.apart(e, w.Begin)
			c.decide(w.Capture, e, "%s: it can overlap the begin or the end", c.rule)
			c.report(cause+" "+call.pos().String(), call, verdict{
				fault:   fmt.Sprintf("%s can overlap %s at %s in %s", call, other, other.where(), threadNames[edge.Thread.Kind]),
				result:  "That crashes the driver",
				fix:     "Poll with IsCapturing, or stop and join this goroutine before the capture begins or ends",
				related: other.other("this call can overlap it"),
			})
			return
		}
	}
}
