package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// writers reports stream-writer: a second goroutine that uses a capturing stream.
func (c *checker) writers() {
	contested := map[*interp.Value]bool{}
	type writer struct {
		*interp.Capture
		*interp.Thread
	}
	reported := map[writer]bool{}
	for _, i := range c.intrusions {
		e, w := i.Event, i.window
		switch key := (writer{w.Capture, e.Thread}); {
		case i.kind == rivals && e.Call.Op == cudaapi.BeginCapture && !contested[w.Begin.Stream]:
			contested[w.Begin.Stream], contested[e.Stream] = true, true
			c.secondCapture(e, w)
		case i.kind == writes && (!reported[key] || e.Call.Op == cudaapi.EndCapture):
			reported[key] = c.secondWriter(e, w) || reported[key]
		}
		if i.kind == rivals || i.kind == writes && reported[writer{w.Capture, e.Thread}] {
			c.decide(w.Capture, e, "%s: its goroutine uses the stream while the capture is open", c.rule)
		}
	}
	for _, m := range c.meetings {
		capture, overlaps := m.open.Capture, func(e *interp.Event) bool { return c.race(m.Event, e) }
		if !m.own && !reported[writer{capture, m.Thread}] && slices.ContainsFunc(slices.Concat([]*interp.Event{capture.Begin}, capture.Ends, c.recorded[capture]), overlaps) {
			c.searchHandles(m, harmsTo(capture, c.rule, false).onStream(), m.open.Streams())
		}
	}
}

func (c *checker) secondCapture(e *interp.Event, w window) {
	call, begin, cause := c.apart(e, w.Begin)
	c.report(cause, call, verdict{
		fault:   fmt.Sprintf("%s begins a capture of %s while %s has the one begun at %s open", call, object("stream", w.Begin.Stream), threadNames[w.Begin.Thread.Kind], begin.where()),
		result:  "The begin fails with error 401, or each goroutine's work lands in the other's graph",
		fix:     "Give each goroutine its own stream, or hold one exclusive lock from the begin to the end",
		related: begin.other("the other capture begins here"),
	})
}

// secondWriter checks another goroutine's submit or end. Handing the stream
// over is fine: the fault is an owner that can be writing at the same time.
func (c *checker) secondWriter(e *interp.Event, w window) (reported bool) {
	ends := e.Call.Op == cudaapi.EndCapture
	overlaps := func(own *interp.Event) bool {
		if own.Capture == w.Capture {
			return c.afford() && c.Concurrent(&e.Moment, &own.Moment) && (!ends || own.Call.Op == cudaapi.BeginCapture || c.race(e, own))
		}
		if !own.Call.Op.Recorded() || own.Stream != e.Stream {
			return false
		}
		if in := own.In(); own.Thread == w.Begin.Thread && (in == nil || in.Capture != w.Capture) {
			return false
		}
		// Taking turns does not help an end: the owner's later work is outside the capture.
		return c.race(e, own) || ends && own.Thread == w.Begin.Thread && c.Concurrent(&e.Moment, &own.Moment) && own.DependsOn(w.Begin.Seq, 0)&interp.OnMemory == 0
	}
	if !slices.ContainsFunc(c.shared, overlaps) {
		c.decide(w.Capture, e, "harmless: the owner has handed the stream over, and does not write meanwhile")
		return false
	}
	call, begin, cause := c.apart(e, w.Begin)
	v, does := landsInGraph, "submits to"
	if ends {
		does, v.result, v.fix = "ends the capture of", "The graph is cut short or lost, and the owner's later work runs for real", "Tell the owner to stop, and let it end its own capture"
		cause += " " + call.pos().String()
	}
	v.fault = fmt.Sprintf("%s %s %s while %s, which began the capture at %s, can still be writing", call, does, object("stream", w.Begin.Stream), threadNames[w.Begin.Thread.Kind], begin.where())
	v.related = begin.other("the capture begins here")
	c.report(cause, call, v)
	return true
}

var landsInGraph = verdict{
	result: "The call succeeds, but the work does not run, and is replayed with that graph instead",
	fix:    "Use a stream of this goroutine's own, or hold " + holdOneLock,
}

// submits is work that another goroutine gives to the capturing stream.
var submits = collision{ruleid.StreamWriter, "{submit} to the capturing stream", landsInGraph.result, landsInGraph.fix}

// unlockedSiblings looks for an exported method that uses a stream without the lock which
// another method of its type holds around a capture of it. Whether the two are ever called
// at once is up to their callers, so that is a possible finding.
func (c *checker) unlockedSiblings() {
	for _, capture := range c.Notes.Captures {
		if capture.Receiver == "" || len(capture.Locks) == 0 {
			continue
		}
		for _, f := range c.unit.Funcs {
			fn := c.prog.Func(f.Name)
			if f.Receiver == capture.Receiver && f.Flags&(ir.Exported|ir.InTest) == ir.Exported && !c.inCaptures[fn] &&
				c.prog.Effects(fn).Has(effect.Works|effect.Harms) && !c.prog.Effects(fn).Has(effect.Ends|effect.Destroys) && c.prog.IsNarrow(fn) {
				c.unlockedSibling(fn, capture)
			}
		}
	}
}

func (c *checker) unlockedSibling(fn *link.Func, capture CaptureSite) {
	for _, e := range c.interp.Run(fn).Events {
		if e.Thread.Parent != nil || shares(lockNames(e.Locks), capture.Locks) || e.Stream.Holder() == "" || !slices.Contains(capture.Stream, e.Stream.Holder()) ||
			e.DependsOn(0, 0)&interp.OnStatus != 0 {
			continue
		}
		v, does := landsInGraph, submits.does
		c.rule = ruleid.StreamWriter
		if hit := collide(e.Call, cudaapi.Situation{Mode: cudaapi.ModeRelaxed, Stream: cudaapi.OriginStream}); hit.rule != "" {
			c.rule, does, v.result = hit.rule, hit.does, hit.result
		} else if !e.Call.Op.Recorded() {
			continue
		}
		at := c.inFrame(e, e.Site.Path(), 0)
		v.fault = fmt.Sprintf("%s %s without the lock that %s holds around the capture begun at %s", at, does, capture.Function, brief(capture.Pos))
		v.because, v.fix, v.possible = "It happens if the two methods are called at once", "Hold that lock in "+fn.Short+" too", true
		v.related = []finding.Related{{Role: finding.OtherSide, Pos: capture.Pos, Message: "the capture begins here"}}
		c.report("", at, v)
		return
	}
}
