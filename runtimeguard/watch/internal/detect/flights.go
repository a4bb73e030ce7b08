package detect

import (
	"cmp"
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// flight is a call that has entered and not yet returned.
type flight struct {
	side             // its stack may be nil
	objects [3]*life // those that it needs to itself
	sources []*life  // the graphs that what it destroys was made from
	freeing []*allocation
}

// takeOff notes a call that must not overlap others, and reports those that it does.
func (d *Detector) takeOff(c *event.Call) bool {
	var objects [3]*life
	switch c.API.Op {
	case cudaapi.BeginCapture, cudaapi.EndCapture, cudaapi.CaptureInfo:
		if c.Stream > cudaapi.StreamPerThread {
			objects[0] = &d.streams.adopt(c.Stream).life
		}
	default:
		if c.Exec != 0 {
			objects[0] = &d.execs.adopt(c.Exec).life
		}
		if g := d.graphOf(c); g != nil {
			objects[1] = &g.life
		}
		if c.Child != 0 {
			objects[2] = &d.graphs.adopt(c.Child).life
		}
	}
	if objects == [3]*life{} {
		return false
	}
	now := flight{side: side{api: c.API, id: c.ID, who: whoOf(c)}, objects: objects, sources: d.sourcesOfDestroyed(c)}
	for i := range d.flights {
		if f := &d.flights[i]; f.who != now.who {
			d.compare(c, &now, f)
		}
	}
	if d.contended {
		c.Stack()
	}
	now.stack = c.Recorded
	d.flights = append(d.flights, now)
	return true
}

// compare reports what is wrong with making the call c, as now, while f is in progress.
func (d *Detector) compare(c *event.Call, now, f *flight) {
	shared := false
	for _, l := range now.objects {
		if l != nil && slices.Contains(f.objects[:], l) {
			shared = true
			d.overlap(c, f, l)
		}
	}
	if source := cmp.Or(now.unlinks(f), f.unlinks(now)); source != nil && !shared {
		d.reportOverlap(relatives(c, f.api), c, f, source)
	}
}

func (d *Detector) sourcesOfDestroyed(c *event.Call) []*life {
	switch {
	case c.API.Op == cudaapi.GraphDestroy && c.Graph != 0:
		return d.graphs.adopt(c.Graph).state.sources
	case c.API.Op == cudaapi.ExecDestroy && c.Exec != 0:
		return d.execs.adopt(c.Exec).state.sources
	}
	return nil
}

// unlinks returns the graph, if any, whose links f changes while other uses them.
func (f *flight) unlinks(other *flight) *life {
	for _, source := range f.sources {
		onSource := slices.Contains(other.objects[:], source)
		sibling := source.destroyed == nil && slices.Contains(other.sources, source)
		if onSource && f.api.Op.RacesWithSource(other.api.Op) || sibling && f.api.Op == other.api.Op {
			return source
		}
	}
	return nil
}

func (d *Detector) overlap(c *event.Call, f *flight, l *life) {
	fault := overlapping(c, f.api, l.kind)
	if l.kind == d.streams.kind {
		if (c.API.Op == cudaapi.CaptureInfo) == (f.api.Op == cudaapi.CaptureInfo) {
			return // two readers, or two writers, which the capture rules report
		}
		fault = infoRace(c, f.api)
	}
	d.reportOverlap(fault, c, f, l)
}

func (d *Detector) reportOverlap(fault fault, c *event.Call, f *flight, l *life) {
	d.contended = true
	if f.stack == nil {
		// That goroutine is still inside its call, because its exit needs d.mu.
		f.stack = event.Of(f.goroutine)
	}
	d.report(fault, l.String(), sideOf(c).as("Call"), f.as("Call still in progress"))
}

// land removes and returns the call's flight, if it has one.
func (d *Detector) land(c *event.Call) flight {
	for i := range d.flights {
		if f := d.flights[i]; f.id == c.ID {
			d.flights = slices.Delete(d.flights, i, i+1)
			return f
		}
	}
	return flight{}
}
