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

// walker goes through the operations that one call in a trace can reach.
type walker struct {
	*checker
	*hazard
	begin side
	owner int // the index of the capture's owner in each path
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
