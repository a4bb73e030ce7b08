package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/reach"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// goMemory reports capture-gomem: a graph records the address of memory that it outlives, in Go or on C's stack.
func (c *checker) goMemory() {
	for _, e := range c.Events {
		for _, a := range e.Arguments {
			obj, ok := interp.ObjectAt(a.Value)
			switch {
			case !ok, !a.Read && (obj.OnCStack || e.Handle != nil || cudaapi.IsOfCUDA(e.Call.Name)):
			case obj.OnCStack && c.outlivesFrame(e, obj.Made.Frame):
				c.reportMemory(e, obj, verdict{
					fault:  "%s {record} the address of %s, a local variable of C, in a graph",
					result: "Once that function has returned, each launch reads or overwrites whatever is on the stack there",
					fix:    "Use memory that lives as long as the executable, or pass the value as a kernel's argument",
				})
			case !obj.OnCStack && !c.isKept(e, obj):
				c.reportMemory(e, obj, verdict{
					fault:  "%s {record} the address of %s in a graph, but that is Go memory which is neither pinned nor kept",
					result: collected, fix: pinMemory,
					possible: !a.Read, because: "It happens if the library passes the address on to a kernel",
				})
			}
		}
	}
	for _, m := range c.meetings {
		c.searchGoMemory(m)
	}
}

const (
	collected = "Once it is collected or moved, each launch reads or overwrites whatever is there"
	pinMemory = "Pin it with a runtime.Pinner for as long as the executable lives, or use page-locked host memory"
)

// searchGoMemory reports the functions, behind a call that was not followed, that give memory of their own to a copy or a kernel.
func (c *checker) searchGoMemory(m meeting) {
	if !m.own || !slices.ContainsFunc(m.Callees, c.ownMemory.Finds) {
		return
	}
	w, path := c.walkFrom(m, nil)
	c.eachMatch(c.ownMemory, path, m.Callees, nil, func(path []interp.Site, call, guard *reach.Call) {
		way := c.graph.RecordsOwnMemory(call)
		last := way[len(way)-1]
		at := side{path: slices.Concat(path, sitesOf(way[1:])), at: len(path) - 1, call: append(slices.Clip(last.CUDA), closedCall(last))[0].Name}
		c.reportPossible(at, w.owner, collision{does: "{record} the address of Go memory that is neither pinned nor kept"}, w.begin, verdict{
			result: collected, fix: pinMemory, possible: true, because: dependsOnCall(guard), related: w.begin.other("the capture begins here"),
		})
	})
}

// outlivesFrame reports whether the graph can be launched after the C function has returned.
func (c *checker) outlivesFrame(e *interp.Event, fr *interp.Frame) bool {
	in := e.In()
	return in != nil && !slices.ContainsFunc(in.Begin.Site.Path(), interp.Site{Frame: fr}.SameFrame)
}

// isKept reports whether the object is pinned, or lives as long as the graph is launched.
func (c *checker) isKept(e *interp.Event, obj interp.Object) bool {
	graphs, last := []*interp.Value{e.Graph}, e
	if in := e.In(); in != nil && len(in.Ends) > 0 {
		graphs, last = in.Graphs, in.Ends[len(in.Ends)-1]
	}
	if c.Outlives(obj.Value) || c.StaysPinned(obj) {
		return true
	}
	if slices.ContainsFunc(graphs, c.Outlives) {
		return false
	}
	for _, launch := range c.Events {
		if launch.Call.Op == cudaapi.Launch && slices.Contains(graphs, launch.Exec) {
			last = launch
		}
	}
	return c.KeptUntil(obj) > last.Seq || usedAfter(obj, last)
}

// usedAfter reports whether a variable that holds the object is still named after the event.
func usedAfter(obj interp.Object, e *interp.Event) bool {
	return slices.ContainsFunc(e.Site.Path(), func(step interp.Site) bool {
		return slices.ContainsFunc(obj.LastUses, func(use interp.Site) bool { return use.SameFrame(step) && use.Node.Pos.Line > step.Node.Pos.Line })
	})
}

// reportMemory takes the verdict's fault as a format, for the call and the memory.
func (c *checker) reportMemory(e *interp.Event, obj interp.Object, v verdict) {
	if in := e.In(); in != nil && c.Guard(e, in.Begin).Verdict == interp.Harmless {
		return
	}
	path, made := e.Site.Path(), obj.Made.Path()
	common := interp.Common(path, made)
	at := c.inFrame(e, path, common)
	if len(made) > 0 && made[len(made)-1].Node.Pos.Line > 0 {
		v.related = []finding.Related{{Role: finding.OtherSide, Pos: position(made[len(made)-1]), Message: "the memory is allocated here"}}
	}
	v.fault = fmt.Sprintf(v.fault, at, cmp.Or(obj.Name(), "a buffer"))
	if in := e.In(); in != nil {
		c.decide(in.Capture, e, "%s", v.summary(c.rule))
	}
	c.report(causeOf(path, path, common), at, v)
}
