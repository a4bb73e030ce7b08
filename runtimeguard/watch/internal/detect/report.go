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
	stack  *event.Stack
	kernel string
}

func sideOf(c *event.Call) side { return side{c.API, c.ID, whoOf(c), c.Stack(), c.Kernel} }

func (s side) as(role string) report.Side {
	out := report.Side{Role: role, Call: s.api.Name, Kernel: s.kernel, Goroutine: s.goroutine, Thread: s.thread, Stack: s.stack.Program()}
	if s.stack.Foreign() {
		out.Goroutine = 0
	}
	return out
}

func (cp *capture) side() report.Side {
	return cp.begun.as("Capture begun in " + modeName(cp.mode) + " mode")
}

// site is what makes two findings the same: the rule and the first two stacks,
// in either order.
type site struct {
	rule     string
	possible bool
	a, b     uint64
}

func siteOf(f fault, sides []report.Side) site {
	var hashes [2]uint64
	for i := range min(len(sides), 2) {
		for _, frame := range sides[i].Stack {
			frame.Function = "" // a stack dump spells some names differently
			hashes[i] = hashes[i]*31 + event.FromFrames([]report.Frame{frame}).Hash()
		}
		if len(sides[i].Stack) == 0 {
			hashes[i] = event.FromFrames([]report.Frame{{Function: sides[i].Call}}).Hash()
		}
	}
	return site{f.rule, f.possible, min(hashes[0], hashes[1]), max(hashes[0], hashes[1])}
}

// repeats reports whether a fault in memory has been found between the two stacks before.
// It spares a program that races at every launch the cost of making the report.
func (d *Detector) repeats(rule string, sure bool, a, b *event.Stack) bool {
	at := site{rule, !sure, a.Hash(), b.Hash()}
	seen := d.found[at]
	d.found[at] = true
	return seen
}

// finding returns nil for one that is to be ignored.
func (d *Detector) finding(f fault, object string, sides ...report.Side) *report.Finding {
	out := report.Finding{Rule: f.rule, Message: f.message, Object: object, Fix: f.fix, Sides: sides, Possible: f.possible}
	if d.config.Ignore != nil && d.config.Ignore(out) {
		return nil
	}
	return &out
}

func (d *Detector) report(f fault, object string, sides ...report.Side) {
	at := siteOf(f, sides)
	if d.reported[at] || f.possible && !d.config.Possible {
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
	cp.faulted = true
	if c.Stack().Finalizer() && !cp.begun.is(c) {
		f = newFault(ruleid.CaptureFinalizer, "in a finalizer or cleanup, "+f.message, finalizerFix)
	}
	d.report(f, cp.String(), sideOf(c).as(role), cp.side())
}
