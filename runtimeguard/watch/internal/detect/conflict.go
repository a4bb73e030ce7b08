package detect

import (
	"cmp"
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// checkCaptures works out what a call is about to do to the open captures. A call
// on a capturing stream or a captured event concerns that capture alone.
// It reports whether the call will fail, or is recorded, and so does nothing now.
func (d *Detector) checkCaptures(c *event.Call) (intercepted bool) {
	if m := d.memberOf(c); m != nil {
		d.takeEffect(c, m.capture)
		return true
	}
	if cp := d.captureOfEvents(c); cp != nil && c.API.Op != cudaapi.EventRecord && !legacyStream(c) {
		return d.takeEffect(c, cp) != cudaapi.Harmless
	}
	for _, cp := range d.captures {
		intercepted = d.takeEffect(c, cp).Code() != 0 || intercepted
	}
	return intercepted
}

// captureOfEvents returns the open capture in which an event of the call was last recorded, or nil.
func (d *Detector) captureOfEvents(c *event.Call) *capture {
	return cmp.Or(d.recordOf(c.Event).capture, d.recordOf(c.LastEvent).capture)
}

// situation says how the call stands to the capture.
func (d *Detector) situation(c *event.Call, cp *capture) cudaapi.Situation {
	s := cudaapi.Situation{
		Mode: int(cp.mode), Blocking: slices.ContainsFunc(cp.members, func(m *member) bool { return m.blocking }),
		OwnThread: cp.begun.thread == c.Thread, ThreadMode: int(d.modes[c.Thread]), OtherContext: !d.shares(cp, c),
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
	if d.captureOfEvents(c) == cp {
		s.Event = cudaapi.CapturedEvent
	} else if d.recordOf(c.Event).outside {
		s.Event = cudaapi.OutsideEvent
	}
	if c.API.Op == cudaapi.FreeAsync {
		a := d.memory.find(c.Addr)
		s.OlderMemory = a != nil && a.kind != graphMemory
	}
	return s
}

// takeEffect changes the capture as the call will, and reports the call if that is a mistake.
func (d *Detector) takeEffect(c *event.Call, cp *capture) cudaapi.Effect {
	effect := c.API.During(d.situation(c, cp))
	switch effect {
	case cudaapi.Harmless:
		if c.API.Op.IsWork() && d.meantFor(cp, c) {
			d.strayed(c, cp)
		}
	case cudaapi.AddsNode:
		d.addNode(c, d.memberOf(c))
	case cudaapi.Orders:
		d.reorder(c, d.memberOf(c))
	case cudaapi.Forks:
		d.checkWriter(c, cp)
		d.join(cp, c).merge(d.recordOf(c.Event).frontier)
	case cudaapi.Ends, cudaapi.EndsElsewhere:
		d.ending(c, cp, effect == cudaapi.EndsElsewhere)
	case cudaapi.LeftOut:
		if d.meantFor(cp, c) {
			d.reportCapture(leftOut(c), cp, c, "Legacy-stream work")
		}
	case cudaapi.BegunTwice:
		d.reportCapture(begunAgain(cp.begun.is(c)), cp, c, "Begun again")
	case cudaapi.FreesOlder:
		d.reportCapture(freesOlder(c), cp, c, "Memory freed")
	case cudaapi.NotRecorded:
		d.reportCapture(notRecorded(c, "; it fails with error 900, and is missing from the graph"), cp, c, "Work submitted")
	case cudaapi.TimesCaptured:
		d.reportCapture(timesCaptured(c), cp, c, "Time asked for")
	default:
		if effect.Breaks() {
			d.breaks(breakage(effect, c, cp.mode), cp, c)
		}
	}
	return effect
}

// meantFor reports whether the call's work was meant for the capture. Another goroutine's
// never was, and a thread that has switched to relaxed is stepping outside on purpose.
func (d *Detector) meantFor(cp *capture, c *event.Call) bool {
	return !cp.broken && d.modes[c.Thread] != cudaapi.ModeRelaxed && cp.begun.is(c)
}

// strayed notes work that is missing from the capture. It is reported if the capture
// succeeds: if the stream was meant to be a fork, the join fails and says more.
func (d *Detector) strayed(c *event.Call, cp *capture) {
	hash := c.Stack().Hash()
	if !slices.ContainsFunc(cp.strays, func(s stray) bool { return s.stack.Hash() == hash }) {
		cp.strays = append(cp.strays, stray{sideOf(c), !d.shares(cp, c)})
	}
}

// notCaptured takes back what a call that failed would have done to the captures.
func (d *Detector) notCaptured(c *event.Call) {
	for _, cp := range d.captures {
		cp.strays = slices.DeleteFunc(cp.strays, func(s stray) bool { return s.id == c.ID })
	}
	if m := d.memberOf(c); m != nil && c.API.Op.Recorded() {
		m.capture.inexact = true
		for _, i := range m.last {
			if n := &m.capture.nodes[i]; n.work != nil && n.work.by.id == c.ID {
				n.work = nil
			}
		}
	}
}

// shares reports whether the call may be in the capture's context.
func (d *Detector) shares(cp *capture, c *event.Call) bool {
	in := d.contextOf(c)
	return cp.context == in || cp.context == 0 || in == 0
}

// forbids reports whether the capture rules out, on the call's thread, the calls that go by mode.
func (d *Detector) forbids(cp *capture, c *event.Call) bool {
	return cudaapi.Call{Hazard: cudaapi.ByMode}.During(d.situation(c, cp)) == cudaapi.Forbidden
}

// addNode takes in a call that the capture records.
func (d *Detector) addNode(c *event.Call, m *member) {
	d.checkWriter(c, m.capture)
	cp := m.capture
	cp.nodes = append(cp.nodes, node{after: m.last, work: d.newWork(c, cp)})
	m.clock.raise(m.index, m.clock.at(m.index)+1)
	m.last = []int{len(cp.nodes) - 1}
}

// reorder takes in a call that changes what a capturing stream's next work follows.
func (d *Detector) reorder(c *event.Call, m *member) {
	switch e := d.recordOf(c.Event); {
	case c.API.Op == cudaapi.SetDependencies:
		m.capture.inexact, m.capture.loose = true, true
	case c.API.Op == cudaapi.EventRecord:
		d.checkWriter(c, m.capture)
	case e.capture == m.capture:
		d.checkWriter(c, m.capture)
		m.merge(e.frontier)
	case e.capture != nil: // During weighs a call against one capture, and this takes two
		d.breaks(merges, m.capture, c)
		e.capture.broken = true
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
	if c.API.Op == cudaapi.BeginCapture || c.API.Op == cudaapi.CaptureInfo {
		return // these are refused without harm
	}
	switch c.Result {
	case event.Unsupported, event.Merge, event.Isolation, event.Implicit, event.Captured:
	default:
		return
	}
	m, captured := d.memberOf(c), d.captureOfEvents(c)
	for _, cp := range d.captures {
		hit := len(d.captures) == 1
		switch effect := c.API.During(d.situation(c, cp)); {
		case effect.Code() == int(c.Result) && !effect.Breaks():
			hit = false
		case m != nil:
			hit = cp == m.capture
		case captured != nil:
			hit = cp == captured
		case c.Result == event.Implicit:
			hit = d.shares(cp, c) && slices.ContainsFunc(cp.members, func(m *member) bool { return m.blocking || !m.known })
		case c.Result == event.Unsupported:
			hit = hit || d.forbids(cp, c)
		}
		if hit {
			d.breaks(refusal(c), cp, c)
		}
	}
}
