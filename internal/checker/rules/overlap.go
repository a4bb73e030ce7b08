package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// maxPairs is how many pairs of calls in different goroutines are compared for one root.
const maxPairs = 2_000_000

// race reports whether two calls can overlap.
func (c *checker) race(a, b *interp.Event) bool {
	return c.afford() && !interp.Exclusive(a.Locks, b.Locks) && c.Concurrent(&a.Moment, &b.Moment) && !interp.Exclusive(c.Held(&a.Moment), c.Held(&b.Moment))
}

func (c *checker) afford() bool {
	if c.pairs++; c.pairs == maxPairs {
		c.limit(fmt.Sprintf("its goroutines make more than %d pairs of calls", maxPairs))
	}
	return c.pairs < maxPairs
}

// acrossGoroutines runs the rules that compare goroutines.
func (c *checker) acrossGoroutines() {
	events := slices.DeleteFunc(slices.Clone(c.Events), func(e *interp.Event) bool { return e.Murky || inFinalizer(e) })
	if !slices.ContainsFunc(events, func(e *interp.Event) bool { return e.Thread.Parent != nil }) {
		return
	}
	for _, group := range byObject(events, func(e *interp.Event) *interp.Value { return e.Exec }) {
		if !c.graphRace("executable", group) {
			c.splitUpdates(group)
			c.destroyedElsewhere(group)
		}
	}
	for _, group := range byObject(events, func(e *interp.Event) *interp.Value { return e.Graph }) {
		if !c.graphRace("graph", group) {
			c.destroyedElsewhere(group)
		}
	}
	for _, group := range byObject(events, func(e *interp.Event) *interp.Value { return e.Stream }) {
		c.destroyedElsewhere(group)
	}
	rivals := map[*interp.Value]bool{}
	for _, capture := range c.Trace.Captures {
		if !capture.Begin.Legacy && !capture.Begin.Hedged && !capture.Begin.Murky && !inFinalizer(capture.Begin) {
			c.aroundCapture(c.windowOf(capture), events, rivals)
		}
	}
}

func inFinalizer(e *interp.Event) bool {
	for t := e.Thread; t != nil; t = t.Parent {
		if t.Kind == interp.Finalizer {
			return true
		}
	}
	return false
}

// uses is the calls on one object.
type uses struct {
	object *interp.Value
	events []*interp.Event
}

// byObject returns the objects that a started goroutine uses, in order of first use.
func byObject(events []*interp.Event, operand func(*interp.Event) *interp.Value) (groups []uses) {
	index := map[*interp.Value]int{}
	for _, e := range events {
		if operand(e) == nil {
			continue
		}
		for _, v := range operand(e).Alternatives() {
			i, ok := index[v]
			if !ok {
				i, groups = len(groups), append(groups, uses{object: v})
				index[v] = i
			}
			groups[i].events = append(groups[i].events, e)
		}
	}
	return slices.DeleteFunc(groups, func(g uses) bool {
		return !slices.ContainsFunc(g.events, func(e *interp.Event) bool { return e.Thread.Parent != nil })
	})
}

// window is the time for which a capture is open.
type window struct {
	*interp.Capture
	ends  []*interp.Event // its own, or else those of the goroutine that it is handed to
	locks []interp.Lock   // held all that time
	last  *interp.Open    // its streams and events
}

func (c *checker) windowOf(capture *interp.Capture) window {
	w := window{Capture: capture, ends: capture.Ends, locks: c.Held(&capture.Begin.Moment)}
	if len(w.ends) == 0 {
		w.ends = c.foreignEnds(capture)
	}
	for _, end := range capture.Ends {
		w.locks = interp.Throughout(w.locks, c.Held(&end.Moment))
		if open := end.In(); open != nil {
			w.last = open
		}
	}
	return w
}

// during reports whether a call in another goroutine can happen while the capture is open.
func (c *checker) during(e *interp.Event, w window) bool {
	if !c.afford() || !c.Coexist(&e.Moment, &w.Begin.Moment) || c.Before(&e.Moment, &w.Begin.Moment) || interp.Exclusive(w.locks, slices.Concat(c.Held(&e.Moment), e.StreamLocks)) {
		return false
	}
	return len(w.ends) == 0 || slices.ContainsFunc(w.ends, func(end *interp.Event) bool {
		if end.Thread == e.Thread {
			return end.Seq >= e.Seq
		}
		return !c.Before(&end.Moment, &e.Moment)
	})
}

func (c *checker) aroundCapture(w window, events []*interp.Event, rivals map[*interp.Value]bool) {
	writers := map[*interp.Thread]bool{}
	for _, e := range events {
		if e.Thread == w.Begin.Thread || e.Hedged {
			continue
		}
		in := membership{stream: e.Stream.Overlaps(w.Begin.Stream)}
		if w.last != nil {
			in = membership{in.stream || w.last.Holds(e.Stream), w.last.Holds(e.Event)}
		}
		op := e.Call.Op
		writes := in.stream && (op.Recorded() || op == cudaapi.BeginCapture || op == cudaapi.EndCapture)
		_, collides := collide(e, w.Capture, in, false)
		switch {
		case op == cudaapi.CaptureInfo && in.stream:
			c.infoRaces(e, w)
		case !writes && !collides, !c.during(e, w), c.checkedUnderLock(e, w, events):
		case in.stream && c.rival(e, w):
			c.secondCapture(e, w, rivals)
		case writes:
			c.secondWriter(e, w, events, writers)
		default:
			c.collidesFromOutside(e, w, in)
		}
	}
}

// checkedUnderLock reports whether the call depends on a check of the stream's
// status, made in the same holding of a lock that the begin takes too.
func (c *checker) checkedUnderLock(e *interp.Event, w window, events []*interp.Event) bool {
	return e.Doubts(0, 0)&interp.OnStatus != 0 && slices.ContainsFunc(events, func(check *interp.Event) bool {
		return (check.Call.Op == cudaapi.IsCapturing || check.Call.Op == cudaapi.CaptureInfo) && check.Thread == e.Thread && check.Seq < e.Seq &&
			interp.Exclusive(interp.Throughout(c.Held(&check.Moment), c.Held(&e.Moment)), c.Held(&w.Begin.Moment))
	})
}
