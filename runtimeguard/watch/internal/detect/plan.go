package detect

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// plan is all that one launch of an executable does, gathered so that a launch costs
// nothing for the allocations that no other work may race on. An update makes a new one.
type plan struct {
	works   []*work
	awake   []*history // of those, one for each allocation, that a launch must look at
	onHost  []*history // those of page-locked memory
	copiers []*work    // those that use Go objects
	awaits  []uint64   // events
	records []uint64
	signal  event.Work // the stronger of event.Signal and event.Gate that it has, if any
	checked uint64     // the value of Detector.losses when all that it uses was last found alive

	allocates, frees []*allocation // see gatherOwned

	epoch    epoch // of the latest launch
	launched side
	retired  bool // it is never launched again
}

func (d *Detector) newPlan(c *event.Call, s *structure) *plan {
	p := &plan{checked: d.losses - 1}
	d.gather(c, p, s)
	p.gatherOwned()
	histories := map[*allocation]*history{}
	for _, w := range p.works {
		switch w.kind {
		case event.AwaitsEvent:
			p.awaits = append(p.awaits, w.event)
		case event.RecordsEvent:
			p.records = append(p.records, w.event)
		case event.Signal, event.Gate:
			p.signal = max(p.signal, w.kind)
		}
		if w.objects != nil {
			p.copiers = append(p.copiers, w)
		}
		for _, t := range w.touches {
			if t.memory.kind == graphMemory {
				continue
			}
			h := histories[t.memory]
			if h == nil {
				h = &history{plan: p, memory: t.memory}
				histories[t.memory], p.awake = h, append(p.awake, h)
				if t.memory.onHost() {
					p.onHost = append(p.onHost, h)
				}
			}
			h.add(&record{access: t.access, by: w.by})
		}
	}
	return p
}

func (d *Detector) gather(c *event.Call, p *plan, s *structure) {
	d.checkBranches(c, s)
	for _, n := range s.nodes {
		if n.runs() {
			if p.works = append(p.works, n.work); n.work.child != nil {
				d.gather(c, p, n.work.child)
			}
		}
	}
}

// replay takes in the launch of an executable, which follows its earlier launches on any stream.
func (d *Detector) replay(c *event.Call) {
	t, o := d.lineOf(c), d.execs.objects[c.Exec]
	if o == nil {
		t.advance()
		return
	}
	x := &o.state
	if x.plan == nil {
		d.checkEmpty(c, o)
		x.plan = d.newPlan(c, &x.structure)
	}
	p := x.plan
	d.reallocate(p)
	d.checkAlive(c, o)
	d.freeBorrowed(c, p)
	// The whole launch is put after the events that it waits for, and before those that it records.
	t.clock.merge(x.launched)
	for _, handle := range p.awaits {
		t.clock.merge(d.recordOf(handle).after)
	}
	t.advance()
	x.launched = append(x.launched[:0], t.clock...)
	for _, handle := range p.records {
		if e := d.events.objects[handle]; e != nil {
			e.state.after = append(e.state.after[:0], t.clock...)
		}
	}
	p.epoch, p.launched = t.now(), sideOf(c)
	p.awake = slices.DeleteFunc(p.awake, func(h *history) bool { return d.replayOn(c, t, h) })
	if p.signal != event.OtherWork {
		d.signal(c, t, p.signal)
	}
	for _, h := range p.onHost {
		for i := 0; i < len(h.records) && h.memory.filed == &d.memory; i++ {
			d.touchHost(c, t, h.memory, &h.records[i], true)
		}
	}
}

// replayOn takes in a launch's accesses to one allocation, and reports whether their history falls asleep.
func (d *Detector) replayOn(c *event.Call, t *timeline, h *history) bool {
	m := h.memory
	if m.freed != nil {
		return false
	}
	now, later := m.shadow.rivals(&d.order, t.clock, h)
	for i := 0; now && i < len(h.records); i++ {
		d.checkRace(c, t.clock, m, &h.records[i], true)
	}
	if !h.listed {
		m.shadow.list(&d.order, h)
	}
	h.asleep = !later
	return h.asleep
}

// dropPlan is for an executable that is updated or destroyed.
func (x *exec) dropPlan() {
	if x.plan != nil {
		x.plan.retired, x.plan = true, nil
	}
}

// notReplayed takes back the accesses of a launch that failed.
func (d *Detector) notReplayed(c *event.Call) {
	if o := d.execs.objects[c.Exec]; o != nil && o.state.plan != nil && o.state.plan.launched.id == c.ID {
		o.state.plan.epoch = epoch{}
	}
}

func (d *Detector) checkEmpty(c *event.Call, o *object[exec]) {
	x := &o.state
	if cp := x.origin; cp != nil && !x.loose && !slices.ContainsFunc(x.nodes, func(n node) bool { return n.work != nil }) {
		d.report(emptyGraph, o.String(), sideOf(c).as("Launched"), cp.side(), cp.ended.as("Capture ended"))
	}
}

// checkAlive reports what the executable uses that is gone.
func (d *Detector) checkAlive(c *event.Call, o *object[exec]) {
	p := o.state.plan
	for _, w := range p.copiers {
		for _, g := range w.objects {
			if _, gone := c.Ask(event.Collected, g.addr, 0, func() (uint64, bool) { return 1, g.object.Collected() }); gone {
				d.report(collected(w.by), o.String(), sideOf(c).as("Launched"), w.by.as("The graph's node"))
			}
		}
	}
	if p.checked == d.losses {
		return
	}
	p.checked = d.losses
	for _, w := range p.works {
		lost := func(f func() fault, by *side, role string, t *touch) {
			if p.checked = d.losses - 1; d.repeats(ruleid.UseAfterDestroy, true, c.Stack(), by.stack) {
				return
			}
			object, sides := o.String(), []report.Side{sideOf(c).as("Launched"), by.as(role), w.by.as("The graph's node")}
			if t != nil {
				object, sides = fmt.Sprintf("%s, %d bytes at %#x", o, t.memory.size, t.memory.base), append(sides, t.origin()...)
			}
			d.report(f(), object, sides...)
		}
		if w.module != nil && w.module.unloaded != nil {
			lost(func() fault { return launchedAfterUnload(w.by) }, w.module.unloaded, "Module unloaded", nil)
		}
		for i := range w.touches {
			if t := &w.touches[i]; t.memory.freed != nil {
				lost(func() fault { return launchedAfterFree(w.by, t.arg) }, t.memory.freed, "Memory freed", t)
			} else if by, role := t.lostSpan(); by != nil {
				lost(func() fault { return launchedAfterReuse(w.by, t.arg) }, by, role, t)
			}
		}
	}
}
