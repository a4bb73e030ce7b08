package rules

// This file compares goroutines, for the rules that need that.

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// race reports whether two calls can overlap.
func (c *checker) race(a, b *interp.Event) bool {
	return c.afford() && !interp.Exclusive(a.Locks, b.Locks) && c.Concurrent(&a.Moment, &b.Moment) && !interp.Exclusive(c.Held(&a.Moment), c.Held(&b.Moment))
}

func (c *checker) afford() bool {
	if c.pairs++; c.pairs == limits.Pairs {
		c.limit(fmt.Sprintf("its goroutines make more than %d pairs of calls", limits.Pairs))
	}
	return c.pairs < limits.Pairs
}

// compareGoroutines finds the calls that other goroutines can make during each capture.
func (c *checker) compareGoroutines() {
	if !slices.ContainsFunc(c.Events, func(e *interp.Event) bool { return e.Thread.Parent != nil }) &&
		!slices.ContainsFunc(c.Unfollowed, func(u interp.Unfollowed) bool { return u.Thread.Parent != nil }) {
		return
	}
	events := slices.DeleteFunc(slices.Clone(c.Events), inFinalizer)
	for _, e := range events {
		if e.Call.Op == cudaapi.EndCapture && e.Capture == nil {
			c.looseEnds = append(c.looseEnds, e)
		}
	}
	if c.Called {
		return // its callers' locks count
	}
	c.shared = events
	for _, capture := range c.Captures {
		if !capture.Begin.Legacy && !inFinalizer(capture.Begin) {
			c.windows = append(c.windows, c.windowOf(capture))
			c.findIntrusions(c.windows[len(c.windows)-1])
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

func execOf(e *interp.Event) []*interp.Value { return []*interp.Value{e.Exec} }

func graphsOf(e *interp.Event) []*interp.Value { return []*interp.Value{e.Graph, e.Child} }

func streamOf(e *interp.Event) []*interp.Value { return []*interp.Value{e.Stream} }

// byObject returns the objects that a started goroutine uses, in order of first use.
func (c *checker) byObject(operands func(*interp.Event) []*interp.Value) (groups []uses) {
	index := map[*interp.Value]int{}
	add := func(v *interp.Value, e *interp.Event) {
		i, ok := index[v]
		if !ok {
			i, groups = len(groups), append(groups, uses{object: v})
			index[v] = i
		}
		groups[i].events = append(groups[i].events, e)
	}
	// What a loop has read from a collection is each of its elements.
	every := map[*interp.Value][]*interp.Value{}
	for _, e := range c.shared {
		for _, v := range operands(e) {
			if of, all := v.Collection(); all && !slices.Contains(every[of], v) {
				every[of] = append(every[of], v)
			}
		}
	}
	for _, e := range c.shared {
		for _, v := range operands(e) {
			if v == nil {
				continue
			}
			for _, alt := range v.Alternatives() {
				add(alt, e)
			}
			if of, all := v.Collection(); !all && len(every[of]) > 0 {
				add(every[of][0], e)
			}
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

// intrusion is a call that another goroutine can make while a capture is open, and that concerns it.
type intrusion struct {
	*interp.Event
	window window
	membership
	kind intrusionKind
}

type intrusionKind uint8

const (
	collides intrusionKind = iota // it breaks the capture
	writes                        // it adds to the capture, or ends it
	rivals                        // its goroutine captures the same stream
	asksInfo                      // it is GetCaptureInfo, at any time
)

func (c *checker) findIntrusions(w window) {
	for _, e := range c.shared {
		if e.Thread == w.Begin.Thread {
			continue
		}
		i := intrusion{Event: e, window: w, membership: membership{stream: e.Stream.Overlaps(w.Begin.Stream)}}
		if w.last != nil {
			i.membership = membership{i.stream || w.last.Holds(e.Stream), w.last.Holds(e.Event)}
		}
		op := e.Call.Op
		adds := i.stream && (op.Recorded() || op == cudaapi.BeginCapture || op == cudaapi.EndCapture)
		switch hit, _ := weigh(e, w.Capture, i.membership, false); {
		case op == cudaapi.CaptureInfo && i.stream:
			i.kind = asksInfo
		case !adds && hit.rule == "":
			continue
		case !c.during(e, w):
			c.decide(w.Capture, e, "harmless: a lock or an order keeps it out of the capture")
			continue
		case c.checkedUnderLock(e, w):
			c.decide(w.Capture, e, "harmless: it asks whether the stream is capturing, under a lock that the begin takes too")
			continue
		case i.stream && c.rival(e, w):
			i.kind = rivals
		case adds:
			i.kind = writes
		}
		c.intrusions = append(c.intrusions, i)
	}
}

// rival reports whether the event's goroutine captures on the same stream, so
// that all its calls there have one cause.
func (c *checker) rival(e *interp.Event, w window) bool {
	return slices.ContainsFunc(c.Captures, func(other *interp.Capture) bool {
		return other.Begin.Thread == e.Thread && other.Begin.Stream.Overlaps(w.Begin.Stream) && c.during(other.Begin, w)
	})
}

// checkedUnderLock reports whether the call depends on a check of the stream's
// status, made in the same holding of a lock that the begin takes too.
func (c *checker) checkedUnderLock(e *interp.Event, w window) bool {
	return e.DependsOn(0, 0)&interp.OnStatus != 0 && slices.ContainsFunc(c.shared, func(check *interp.Event) bool {
		return (check.Call.Op == cudaapi.IsCapturing || check.Call.Op == cudaapi.CaptureInfo) && check.Thread == e.Thread && check.Seq < e.Seq &&
			interp.Exclusive(interp.Throughout(c.Held(&check.Moment), c.Held(&e.Moment)), c.Held(&w.Begin.Moment))
	})
}

// foreignEnds returns the ends of the capture's stream that goroutines make without having begun a capture.
func (c *checker) foreignEnds(capture *interp.Capture) (ends []*interp.Event) {
	for _, e := range c.looseEnds {
		if e.Stream.Overlaps(capture.Begin.Stream) &&
			c.Coexist(&e.Moment, &capture.Begin.Moment) && !c.Before(&e.Moment, &capture.Begin.Moment) && !c.ownsOne(e) {
			ends = append(ends, e)
		}
	}
	return ends
}

// ownsOne reports whether the end's goroutine tried to begin a capture of that stream itself.
func (c *checker) ownsOne(end *interp.Event) bool {
	return slices.ContainsFunc(c.Captures, func(own *interp.Capture) bool {
		return own.Begin.Thread == end.Thread && own.Begin.Stream == end.Stream
	})
}
