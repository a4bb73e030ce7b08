package detect

import (
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

type who struct{ goroutine, thread uint64 }

func whoOf(c *event.Call) who { return who{c.Goroutine, c.Thread} }

// is reports whether w also makes the call. A goroutine moves between threads,
// while a thread that Go did not start borrows a goroutine for each callback.
func (w who) is(c *event.Call) bool {
	goroutine, thread := w.goroutine == c.Goroutine, w.thread == c.Thread
	if goroutine != thread && c.Stack().Foreign() {
		return thread
	}
	return goroutine
}

// side is a call, kept for a report.
type side struct {
	api *event.API
	id  uint64
	who
	stack *event.Stack
}

func sideOf(c *event.Call) side { return side{c.API, c.ID, whoOf(c), c.Stack()} }

func (s side) as(role string) report.Side {
	out := report.Side{Role: role, Call: s.api.Name, Goroutine: s.goroutine, Thread: s.thread, Stack: s.stack.Program()}
	if s.stack.Foreign() {
		out.Goroutine = 0
	}
	return out
}

func (cp *capture) side() report.Side {
	return cp.begun.as("Capture begun in " + modeName(cp.mode) + " mode")
}

// place is what makes two findings the same: the rule and the first two stacks,
// in either order.
type place struct {
	rule string
	a, b uint64
}

func placeOf(rule string, sides []report.Side) place {
	var hashes [2]uint64
	for i := range min(len(sides), 2) {
		for _, f := range sides[i].Stack {
			f.Function = "" // a stack dump spells some names differently
			hashes[i] = hashes[i]*31 + event.FromFrames([]report.Frame{f}).Hash()
		}
		if len(sides[i].Stack) == 0 {
			hashes[i] = event.FromFrames([]report.Frame{{Function: sides[i].Call}}).Hash()
		}
	}
	return place{rule, min(hashes[0], hashes[1]), max(hashes[0], hashes[1])}
}

// finding returns nil for one that is to be ignored.
func (d *Detector) finding(f fault, object string, sides ...report.Side) *report.Finding {
	out := report.Finding{Rule: f.rule, Message: f.message, Object: object, Fix: f.fix, Sides: sides}
	if d.config.Ignore != nil && d.config.Ignore(out) {
		return nil
	}
	return &out
}

func (d *Detector) report(f fault, object string, sides ...report.Side) {
	at := placeOf(f.rule, sides)
	if d.reported[at] {
		return
	}
	d.reported[at] = true
	out := d.finding(f, object, sides...)
	if out == nil {
		return
	}
	if d.config.Write != nil {
		d.config.Write(*out)
	}
	if d.config.Handle != nil {
		d.unhandled = append(d.unhandled, *out)
	}
}

// reportCapture reports a call together with the capture that it harms.
func (d *Detector) reportCapture(f fault, cp *capture, c *event.Call, role string) {
	if c.Stack().Finalizer() && !cp.begun.is(c) {
		f = fault{ruleid.CaptureFinalizer, "in a finalizer or cleanup, " + f.message, finalizerFix}
	}
	d.report(f, cp.String(), sideOf(c).as(role), cp.side())
}
