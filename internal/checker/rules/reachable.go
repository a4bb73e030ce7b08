package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/reach"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// This file reports the possible collisions: those that a trace shows under a condition, and
// all that package reach finds behind the calls that were not followed.
//
// A function that launches kernels is an operation, and any other is a helper. Each call
// that an operation makes of a harmful helper is a finding, so that a new call of an old
// helper is a new entry in a baseline. So is each harmful call of a helper that has several,
// and each call of an operation that is shared as a helper is.

// eachUnfollowed visits the calls that were not followed and can be made during a capture, by its own goroutine or by another.
func (c *checker) eachUnfollowed(visit func(u interp.Unfollowed, open *interp.Open, own bool)) {
	for _, u := range c.Unfollowed {
		for _, open := range u.Open {
			if c.Guard(u.Event, open.Begin).Verdict != interp.Harmless {
				visit(u, open, true)
			}
		}
		for _, w := range c.windows {
			if len(u.Callees) > 0 && u.Thread != w.Begin.Thread && !inFinalizer(u.Event) && u.DependsOn(0, 0)&(interp.OnStatus|interp.OnPeer) == 0 && c.during(u.Event, w) {
				visit(u, cmp.Or(w.last, interp.Opened(w.Capture)), false)
			}
		}
	}
}

// searchBehind reports the collisions that a call which was not followed can reach.
func (c *checker) searchBehind(u interp.Unfollowed, open *interp.Open, own bool) {
	key := harmsTo(open.Capture, c.rule, own)
	h := c.hazard(key)
	switch i := slices.IndexFunc(u.Callees, h.Finds); {
	case i < 0:
	case own:
		w, path := c.walkFrom(u, open.Capture, h)
		w.call(path, u.Callees, nil, true)
	default:
		w, path := c.walkFrom(u, open.Capture, h)
		w.report(path, u.Callees[i], nil)
	}
	if !own {
		c.searchHandles(u, open.Capture, key.onStream(), open.Streams())
	}
	c.searchHandles(u, open.Capture, key.onEvent(), open.Events())
}

// searchHandles reports the harm that needs one of the handles. The call graph has no values, so
// a call counts if it is given the handle, or if it leads to code that reads it from where it is kept.
func (c *checker) searchHandles(u interp.Unfollowed, capture *interp.Capture, key hazardKey, handles []*interp.Value) {
	if len(handles) == 0 {
		return
	}
	harm := c.hazard(key)
	callee := slices.IndexFunc(u.Callees, harm.Finds)
	if callee < 0 {
		return
	}
	for _, handle := range handles {
		holders := c.withAliases(c.Holders(capture, handle))
		if c.IsGiven(u, handle, holders) {
			w, path := c.walkFrom(u, capture, harm)
			w.report(path, u.Callees[callee], nil)
		}
		for _, holder := range holders {
			if h := c.handleHazard(key, holder); slices.ContainsFunc(u.Callees, h.Finds) {
				w, path := c.walkFrom(u, capture, harm)
				w.eachMatch(h.walk, path, u.Callees, nil, w.reportCall)
			}
		}
	}
}

// walker goes through the operations that one call in a trace can reach.
type walker struct {
	*checker
	*hazard
	begin side
	owner int // the index of the capture's owner in each path
}

// walkFrom returns a walker for a call that is known to lead to the hazard, and the path to that call.
func (c *checker) walkFrom(u interp.Unfollowed, capture *interp.Capture, h *hazard) (walker, []interp.Site) {
	c.decide(capture, u.Event, "possible %s: it was not followed, and can reach such a call", c.rule)
	path, pb := u.Site.ShortPath(capture.Begin.Site), capture.Begin.Site.Path()
	owner := min(max(interp.Common(path, pb), 0), len(path)-1)
	w := walker{c, h, c.inFrame(capture.Begin, pb, owner), owner}
	if u.Thread != capture.Begin.Thread {
		w.owner = len(path) - 1
	}
	return w, path
}

// eachMatch visits the calls that the search is for, behind the last step of the path. It enters each function once.
func (c *checker) eachMatch(s walk, path []interp.Site, callees []*link.Func, guard *reach.Call, visit func(path []interp.Site, call, guard *reach.Call)) {
	for _, fn := range callees {
		if s.visited[fn] || !s.Finds(fn) {
			continue
		}
		s.visited[fn] = true
		for _, call := range c.graph.Calls(fn) {
			next := append(path, siteOf(call)) //nolint:gocritic // it is used as a stack
			switch {
			case s.Matches(call):
				visit(next, call, nearest(call, guard))
			case s.Leads(call):
				c.eachMatch(s, next, call.Callees, nearest(call, guard), visit)
			}
		}
	}
}

// nearest returns the call if it depends on something, and otherwise the guard that is above it.
func nearest(call, guard *reach.Call) *reach.Call {
	if call.Guard != nil || call.Choice {
		return call
	}
	return guard
}

// reportCall makes a finding of the path's last step, which is the call.
func (w walker) reportCall(path []interp.Site, call, guard *reach.Call) {
	if w.Matches(call) {
		w.finish(path, len(path)-1, call, guard)
	} else {
		w.report(path, call.Callees[slices.IndexFunc(call.Callees, w.Finds)], guard)
	}
}

func siteOf(call *reach.Call) interp.Site {
	return interp.Site{Frame: &interp.Frame{Func: call.From}, Node: call.Node}
}

func sitesOf(way []*reach.Call) (sites []interp.Site) {
	for _, call := range way {
		sites = append(sites, siteOf(call))
	}
	return sites
}

// call goes on from the last step of the path. The guard is the nearest branch on the way, or nil.
func (w walker) call(path []interp.Site, callees []*link.Func, guard *reach.Call, entry bool) {
	// All the implementations of a method are operations if one is.
	operation := slices.ContainsFunc(callees, func(fn *link.Func) bool { return fn.Flags&ir.Foreign == 0 && w.launches.Finds(fn) })
	for _, fn := range callees {
		if !w.Finds(fn) {
			continue
		}
		if entry && (!operation || len(callees) == 1 && w.isShared(fn, w.hazard)) {
			w.report(path, fn, guard)
			entry = false
		}
		w.visit(path, fn, guard, operation)
	}
}

func (w walker) visit(path []interp.Site, fn *link.Func, guard *reach.Call, operation bool) {
	if asOperation, ok := w.visited[fn]; ok && (asOperation || !operation) {
		return
	}
	w.visited[fn] = operation
	entry := operation || w.hasSeveral(fn, w.hazard)
	for _, call := range w.graph.Calls(fn) {
		if !w.Leads(call) {
			continue
		}
		next := append(path, siteOf(call)) //nolint:gocritic // it is used as a stack
		if entry && w.Matches(call) {
			w.finish(next, len(next)-1, call, nearest(call, guard))
		}
		w.call(next, call.Callees, nearest(call, guard), entry)
	}
}

// isShared reports whether an operation serves others as a helper does: several functions
// call it, and the harm comes from a step of its own.
func (c *checker) isShared(fn *link.Func, h *hazard) bool {
	return len(c.prog.Referrers(fn.Name)) > 1 && slices.ContainsFunc(c.graph.Calls(fn), func(call *reach.Call) bool {
		return h.Leads(call) && !slices.ContainsFunc(call.Callees, c.launches.Finds)
	})
}

// hasSeveral reports whether a helper makes more than one call that leads to the hazard.
func (c *checker) hasSeveral(fn *link.Func, h *hazard) bool {
	calls := c.graph.Calls(fn)
	first := slices.IndexFunc(calls, h.Leads)
	return first >= 0 && fn.Flags&ir.Foreign == 0 && slices.ContainsFunc(calls[first+1:], h.Leads)
}

// report makes a finding of the path's last step, which calls the helper.
func (w walker) report(path []interp.Site, helper *link.Func, guard *reach.Call) {
	way := w.Way(helper)
	if i := slices.IndexFunc(way, func(call *reach.Call) bool { return call.Choice }); i >= 0 {
		guard = way[i]
	} else if i := slices.IndexFunc(way, func(call *reach.Call) bool { return call.Guard != nil }); i >= 0 {
		guard = way[i]
	}
	if len(path) > w.owner+1+limits.Chain && path[len(path)-1].Frame.Depth == 0 {
		path = slices.Concat(path[:w.owner+1], path[len(path)-limits.Chain:]) // no more of it is shown
	}
	at := len(path) - 1
	w.finish(slices.Concat(path, sitesOf(way)), at, way[len(way)-1], guard)
}

// finish reports the CUDA call that ends the path, and blames the step with the index at.
func (w walker) finish(path []interp.Site, at int, last, guard *reach.Call) {
	call, hit := w.collision(last)
	v := verdict{result: hit.result, fix: hit.fix, akin: w.akin(), related: w.begin.other("the capture begins here"), possible: true, because: dependsOnCall(guard)}
	if w.Blocking && hit.does == "{use} the legacy stream" {
		v.result = "That loses the capture of a blocking stream, and any other misses the work"
	}
	if !w.OwnThread {
		hit.does += " in another goroutine"
	}
	if path[at].Frame.Depth > 0 { // it is a step of the trace
		at = w.culprit(path[:at+1], w.owner, cudaapi.OpNone, false)
	}
	w.reportPossible(side{path: path, at: at, call: call.Name}, w.owner, hit, w.begin, v)
}

// dependsOnCall words the branch or the choice of a call, which may be nil.
func dependsOnCall(guard *reach.Call) string {
	switch {
	case guard == nil:
		return ""
	case guard.Choice:
		return fmt.Sprintf("It depends on which function %s calls at %s", cmp.Or(guard.Node.Str, "the value"), brief(position(siteOf(guard))))
	}
	return fmt.Sprintf("It depends on %s at %s", cmp.Or(guard.Guard.Str, "the branch"), brief(guard.From.Position(guard.Guard.Pos)))
}

// reportWay reports a possible collision that the trace shows.
func (c *checker) reportWay(call side, owner int, hit collision, begin side, v verdict, h *hazard) {
	owner = min(max(owner, 0), len(call.path)-1)
	api, _ := cudaapi.Lookup(call.call)
	call.at = c.culprit(call.path, owner, api.Op, false)
	c.reportPossible(call, owner, hit, begin, v)
	for above := call; above.at > owner && c.isShared(above.path[above.at].Frame.Func, h); {
		above.at--
		c.reportPossible(above, owner, hit, begin, v)
	}
	for call.at++; call.at < len(call.path); call.at++ {
		if step := call.path[call.at]; c.placeable(step) && c.hasSeveral(step.Frame.Func, h) {
			c.reportPossible(call, owner, hit, begin, v)
		}
	}
}

// reportPossible places a finding in Go. If no finding may stand there, the call that the capture's owner makes answers for it.
func (c *checker) reportPossible(call side, owner int, hit collision, begin side, v verdict) {
	for call.at > owner && !inGo(call.path[call.at]) {
		call.at--
	}
	if !c.placeable(call.path[call.at]) {
		call.at = owner
	}
	for call.at > 0 && !inGo(call.path[call.at]) {
		call.at--
	}
	if _, ok := c.reported[reportKey{c.rule, call.pos()}]; ok {
		return
	}
	call.owner, call.route = c.unit, nil
	v.fault = fmt.Sprintf("%s %s during the capture begun at %s", call, hit.does, begin.where())
	if from := call.path[owner:max(owner, call.at)]; len(from) > 0 {
		for _, step := range from[max(0, len(from)-limits.ChainInMessage):] {
			v.related = append(slices.Clip(v.related), finding.Related{Role: finding.Chain, Pos: position(step), Message: "the capture comes here through " + step.Frame.Func.Short})
		}
	}
	c.report("", call, v)
}
