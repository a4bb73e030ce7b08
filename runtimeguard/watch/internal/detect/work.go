package detect

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// touch is an access together with the memory that it is in.
type touch struct {
	access
	memory *allocation
	span   *span // of an arena, if one is handed out there
}

// resolve returns the memory of an access, and sets t to its place there. The memory may have
// been freed, if the access is surely to device memory. It is nil if it is not known.
func (d *Detector) resolve(c *event.Call, a *event.Access, t *access) *allocation {
	m := d.memory.find(a.Addr)
	if m == nil && c.Work() != event.Copy && a.Extent != event.Perhaps && !a.Stray {
		m = d.freed.find(a.Addr)
	}
	if m == nil {
		return nil
	}
	t.start, t.end, t.use, t.extent, t.arg = a.Addr, a.Addr+1, a.Use, a.Extent, a.Arg
	start, end := m.base, m.base+m.size
	if a.Extent == event.Exact {
		t.end = a.Addr + min(max(a.Size, 1), end-a.Addr)
		return m
	}
	if s := m.spanAt(a.Addr); s != nil {
		start, end = s.base, s.base+s.size
	}
	switch {
	case a.Extent == event.Somewhere:
		t.start, t.end = start, end
	case a.Extent == event.Onward && (a.Size == 0 || a.Size >= end-a.Addr):
		t.extent = event.Exact // no number of the kernel's can be an offset
	case a.Extent == event.Onward:
		t.end = end
	}
	return m
}

// queue takes in a kernel, a copy or other work that runs outside any graph. It reports
// whether the call's exit is needed.
func (d *Detector) queue(c *event.Call) (wantExit bool) {
	t := d.lineOf(c)
	waits, staged := d.blocksFor(c)
	if staged {
		t.catchUp()
		d.await(c, t.clock)
	}
	t.advance()
	if kind := c.Work(); kind == event.Signal || kind == event.Gate {
		d.signal(c, t, kind)
	}
	r := record{tick: t.now().tick}
	if len(c.Accesses) > 0 {
		r.by = sideOf(c)
	}
	for i := range c.Accesses {
		switch m := d.resolve(c, &c.Accesses[i], &r.access); {
		case m == nil, m.kind == graphMemory:
		case m.freed != nil:
			d.reportMemory(usesFreed(c), m, r.start, []report.Side{r.by.as("Used"), m.freed.as("Memory freed")})
		default:
			d.touch(c, t, m, &r)
		}
	}
	if staged {
		t.context.upload = upload{id: c.ID, tick: t.now().tick}
	}
	return waits && d.await(c, t.clock) || staged
}

// blocksFor says what has happened when a copy or a memset returns: all of it, or for an
// upload from pageable memory only the work before it. Memory that is not known counts as
// pageable. This is as NVIDIA documents the calls.
func (d *Detector) blocksFor(c *event.Call) (itself, earlier bool) {
	synchronous := c.API.Op == cudaapi.Legacy
	if c.Work() != event.Copy && !synchronous {
		return false, false
	}
	var reads, writes, pinned, pageable bool
	for _, a := range c.Accesses {
		m := d.memory.find(a.Addr)
		if m == nil && a.Use != event.Read {
			return true, false
		}
		reads, writes = reads || a.Use == event.Read, writes || a.Use == event.Write
		pinned, pageable = pinned || m != nil && m.onHost(), pageable || m == nil
	}
	itself = synchronous && (pinned || !writes || !reads && c.Work() == event.Copy)
	return itself, synchronous && pageable && !itself
}

// touch checks an access by the timeline's latest work, and remembers it.
func (d *Detector) touch(c *event.Call, t *timeline, m *allocation, r *record) {
	d.checkRace(c, t.clock, m, r, false)
	if m.onHost() {
		d.touchHost(c, t, m, r, false)
	}
	m.shadow.remember(&d.order, t.index, r)
}

// checkRace reports an earlier access that nothing orders with this one, which is a graph's if replayed.
func (d *Detector) checkRace(c *event.Call, now clock, m *allocation, r *record, replayed bool) {
	found := m.shadow.worst(&d.order, now, &r.access)
	for found.verdict != compatible && d.landed(c, found.in.epochOf(found.record)) {
		found = m.shadow.worst(&d.order, now, &r.access)
	}
	if found.verdict == compatible {
		return
	}
	line := d.lines[found.in.epoch().line]
	sure := found.verdict == race && !d.held(now, event.Gate) && !d.held(line.clock, event.Gate)
	if !sure && !d.config.Possible || d.repeats(ruleid.BufferRace, sure, c.Stack(), found.call().stack) {
		return
	}
	earlier, replayedEarlier := found.record, found.in.plan != nil
	sides := []report.Side{sideOf(c).as(r.role("")), found.call().as(earlier.role("Earlier "))}
	if replayed {
		sides = append(sides, r.by.as("The graph's node"))
	}
	if replayedEarlier {
		sides = append(sides, earlier.by.as("The earlier graph's node"))
	}
	upload := line == line.context.legacy && !replayedEarlier && earlier.by.id == line.context.upload.id
	f := bufferRace(party{*r, replayed}, party{*earlier, replayedEarlier}, upload)
	d.reportMemory(f.unless(sure), m, max(r.start, earlier.start), sides)
}

// reportMemory adds to a report where the memory at the address comes from.
func (d *Detector) reportMemory(f fault, m *allocation, addr uint64, sides []report.Side) {
	at := touch{access{start: addr}, m, m.spanAt(addr)}
	d.report(f, at.String(), slices.Concat(sides, at.origin())...)
}

func (t touch) origin() (sides []report.Side) {
	if t.span != nil {
		sides = append(sides, t.span.made.as("Span handed out"))
	}
	return append(sides, t.memory.made.as("Memory allocated"))
}

func (t touch) String() string {
	return fmt.Sprintf("byte %d of %d at %#x", t.start-t.memory.base, t.memory.size, t.memory.base)
}

// unqueue takes back the accesses of a call that failed.
func (d *Detector) unqueue(c *event.Call) {
	for _, a := range c.Accesses {
		if m := d.memory.find(a.Addr); m != nil {
			m.shadow.forget(c.ID)
		}
	}
	d.uploads = slices.DeleteFunc(d.uploads, func(u *pending) bool { return u.queued.id == c.ID })
}

// queued takes in the return of work that succeeded.
func (d *Detector) queued(c *event.Call) {
	if u := &d.context(c.Context).upload; u.id == c.ID {
		u.at, u.returned = now(c)
	}
}
