package detect

import (
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// checkCaptures works out what a call is about to do to the open captures.
func (d *Detector) checkCaptures(c *event.Call) {
	op, m := c.API.Op, d.memberOf(c)
	switch {
	case op == cudaapi.BeginCapture, op == cudaapi.EndCapture:
	case op == cudaapi.WaitEvent && c.Flags&event.External == 0 && !legacyStream(c):
		d.wait(c, m)
	case m != nil && op.Recorded():
		d.submit(c, m)
	case m != nil && op == cudaapi.SetDependencies:
		m.capture.inexact = true
	case m != nil:
		d.checkEffect(c, m.capture)
	case op == cudaapi.EventWait && d.eventOf(c).capture != nil:
		d.checkEffect(c, d.eventOf(c).capture)
	default:
		for _, cp := range d.captures {
			d.checkEffect(c, cp)
		}
	}
}

// situation says how the call stands to the capture.
func (d *Detector) situation(c *event.Call, cp *capture) cudaapi.Situation {
	s := cudaapi.Situation{
		Mode: int(cp.mode), Blocking: slices.ContainsFunc(cp.members, func(m *member) bool { return m.blocking }),
		OwnThread: cp.begun.thread == c.Thread, ThreadMode: int(d.modes[c.Thread]), OtherContext: !cp.shares(c),
		External: c.Flags&event.External != 0,
	}
	switch m := d.memberOf(c); {
	case legacyStream(c):
		s.Stream = cudaapi.LegacyStream
	case m == nil || m.capture != cp:
	case m.index == 0:
		s.Stream = cudaapi.OriginStream
	default:
		s.Stream = cudaapi.ForkedStream
	}
	if e := d.eventOf(c); e.capture == cp {
		s.Event = cudaapi.CapturedEvent
	} else if e.outside {
		s.Event = cudaapi.OutsideEvent
	}
	return s
}

// checkEffect reports the call if it harms the capture.
func (d *Detector) checkEffect(c *event.Call, cp *capture) {
	switch c.API.During(d.situation(c, cp)) {
	case cudaapi.ProbesStream:
		d.breaks(probed(c), cp, c)
	case cudaapi.ProbesEvent:
		d.breaks(probedEvent(c), cp, c)
	case cudaapi.WaitsForDevice:
		d.breaks(deviceWait(c), cp, c)
	case cudaapi.JoinsLegacy:
		d.breaks(legacyBreaks(c), cp, c)
	case cudaapi.Forbidden:
		d.breaks(forbidden(c, cp.mode), cp, c)
	case cudaapi.LeftOut:
		// Another goroutine's work was never meant for this graph, and a thread
		// that has switched to relaxed is stepping outside the capture on purpose.
		if !cp.broken && d.modes[c.Thread] != cudaapi.ModeRelaxed && cp.begun.is(c) {
			d.reportCapture(leftOut(c), cp, c, "Legacy-stream work")
		}
	}
}

// shares reports whether the call may be in the capture's context.
func (cp *capture) shares(c *event.Call) bool {
	return cp.context == c.Context || cp.context == 0 || c.Context == 0
}

// forbids reports whether the capture rules out, on the call's thread, the calls that go by mode.
func (d *Detector) forbids(cp *capture, c *event.Call) bool {
	return cudaapi.Call{Hazard: cudaapi.ByMode}.During(d.situation(c, cp)) == cudaapi.Forbidden
}

// submit takes in a call that the capture records.
func (d *Detector) submit(c *event.Call, m *member) {
	d.checkWriter(c, m.capture)
	if c.API.Op == cudaapi.EventRecord && c.Flags&event.External == 0 {
		return // makes no node
	}
	m.clock[m.index]++
	if c.API.Op == cudaapi.Submit {
		m.capture.uses = d.appendUses(m.capture.uses, c, 0)
	}
}

// wait takes in a wait for an event, which forks, joins, or crosses the capture's edge.
func (d *Detector) wait(c *event.Call, m *member) {
	e := d.eventOf(c)
	switch {
	case m != nil && e.outside:
		d.breaks(waitsOutside, m.capture, c)
	case e.capture == nil:
	case m != nil && m.capture != e.capture:
		d.breaks(merges, m.capture, c)
		e.capture.broken = true
	default:
		d.checkWriter(c, e.capture)
		if m == nil {
			m = d.join(e.capture, c)
		}
		m.clock.merge(e.clock)
	}
}

func (d *Detector) checkWriter(c *event.Call, cp *capture) {
	if !cp.broken && !cp.begun.is(c) && !abandonsUnannounced(c) {
		d.reportCapture(foreignWork(c), cp, c, "Work submitted")
	}
}

// breaks reports the call that invalidates a capture.
func (d *Detector) breaks(f fault, cp *capture, c *event.Call) {
	if !cp.broken {
		cp.broken = true
		d.reportCapture(f, cp, c, "Breaking call")
	}
}

// refused reports a call that broke a capture in a way that Enter did not foresee.
func (d *Detector) refused(c *event.Call) {
	switch c.API.Op {
	case cudaapi.BeginCapture, cudaapi.CaptureInfo:
		return // these are refused without harm
	}
	switch c.Result {
	case event.Unsupported, event.Merge, event.Isolation, event.Implicit, event.Captured:
	default:
		return
	}
	m, captured := d.memberOf(c), d.eventOf(c).capture
	for _, cp := range d.captures {
		hit := len(d.captures) == 1
		switch {
		case m != nil:
			hit = cp == m.capture
		case captured != nil:
			hit = cp == captured
		case c.Result == event.Implicit:
			hit = cp.shares(c) && slices.ContainsFunc(cp.members, func(m *member) bool { return m.blocking || !m.known })
		case c.Result == event.Unsupported:
			hit = hit || d.forbids(cp, c)
		}
		if hit {
			d.breaks(refusal(c), cp, c)
		}
	}
}
