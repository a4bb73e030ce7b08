package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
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

// hazard is the search for the calls that break one rule, under one kind of capture.
type hazard struct {
	hazardKey
	*reach.Search
	visited map[*link.Func]bool // and whether as an operation
}

type hazardKey struct {
	rule string
	hip  bool
	cudaapi.Situation
}

// hazard returns that of the running rule, for the capture's own goroutine or for the others.
func (c *checker) hazard(capture *interp.Capture, own bool) *hazard {
	key := hazardKey{c.rule, capture.Begin != nil && isHIP(capture.Begin.Call), cudaapi.Situation{Mode: max(capture.Mode, cudaapi.ModeGlobal), Blocking: capture.Blocking != interp.No, OwnThread: own}}
	if c.hazards[key] == nil {
		h := &hazard{hazardKey: key, visited: map[*link.Func]bool{}}
		h.Search = c.graph.NewSearch(func(call *reach.Call) bool {
			_, hit := h.collision(call)
			return hit.rule != ""
		})
		c.hazards[key] = h
	}
	return c.hazards[key]
}

// collision returns the CUDA call that a statement makes against the hazard's rule. A stream
// that is not known may be the capturing one, if the capturing goroutine names it.
func (h *hazard) collision(statement *reach.Call) (cudaapi.Call, collision) {
	for _, call := range statement.CUDA {
		s := h.Situation
		if statement.NullStream || call.Op == cudaapi.Legacy && !call.PerThread {
			s.Stream = cudaapi.LegacyStream
		} else if s.OwnThread && call.UsesStream() {
			s.Stream = cudaapi.OriginStream
		}
		if hit := collide(call, s); hit.rule == h.rule && isHIP(call) == h.hip {
			return call, hit
		}
	}
	return cudaapi.Call{}, collision{}
}

// beyondTheTrace searches what the calls that were not followed can reach.
func (c *checker) beyondTheTrace() {
	for _, u := range c.Unfollowed {
		for _, open := range u.Open {
			if c.Guard(u.Event, open.Begin).Verdict != interp.Harmless {
				c.searchBehind(u, open.Capture, true)
			}
		}
		for _, w := range c.windows {
			if len(u.Callees) > 0 && u.Thread != w.Begin.Thread && u.DependsOn(0, 0)&(interp.OnStatus|interp.OnPeer) == 0 && c.during(u.Event, w) {
				c.searchBehind(u, w.Capture, false)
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

func (c *checker) searchBehind(u interp.Unfollowed, capture *interp.Capture, own bool) {
	h := c.hazard(capture, own)
	if !slices.ContainsFunc(u.Callees, h.Finds) {
		return
	}
	path, pb := u.Site.ShortPath(capture.Begin.Site), capture.Begin.Site.Path()
	owner := min(max(interp.Common(path, pb), 0), len(path)-1)
	w := walker{c, h, c.inFrame(capture.Begin, pb, owner), owner}
	if !own {
		w.owner = len(path) - 1
		w.report(path, u.Callees[slices.IndexFunc(u.Callees, h.Finds)], nil)
		return
	}
	c.decide(capture, u.Event, "possible %s: it was not followed, and can reach such a call", c.rule)
	w.call(path, u.Callees, nil, true)
}

func siteOf(call *reach.Call) interp.Site {
	return interp.Site{Frame: &interp.Frame{Func: call.From}, Node: call.Node}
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
		next, nearest := append(path, siteOf(call)), guard //nolint:gocritic // it is used as a stack
		if call.Guard != nil || call.Choice {
			nearest = call
		}
		if _, hit := w.collision(call); hit.rule != "" && entry {
			w.finish(next, len(next)-1, call, nearest)
		}
		w.call(next, call.Callees, nearest, entry)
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
	path = slices.Clip(path)
	for _, call := range way {
		path = append(path, siteOf(call))
	}
	w.finish(path, at, way[len(way)-1], guard)
}

// finish reports the CUDA call that ends the path, and blames the step with the index at.
func (w walker) finish(path []interp.Site, at int, last, guard *reach.Call) {
	call, hit := w.collision(last)
	v := verdict{result: hit.result, fix: hit.fix, akin: w.akin(), related: w.begin.other("the capture begins here"), possible: true}
	if w.Blocking && hit.does == "{use} the legacy stream" {
		v.result = "That loses the capture of a blocking stream, and any other misses the work"
	}
	switch {
	case guard == nil:
	case guard.Choice:
		v.because = fmt.Sprintf("It depends on which function %s calls at %s", cmp.Or(guard.Node.Str, "the value"), brief(position(siteOf(guard))))
	default:
		v.because = fmt.Sprintf("It depends on %s at %s", cmp.Or(guard.Guard.Str, "the branch"), brief(guard.From.Position(guard.Guard.Pos)))
	}
	if path[at].Frame.Depth > 0 { // it is a step of the trace
		at = w.culprit(path[:at+1], w.owner, cudaapi.OpNone, false)
	}
	w.reportPossible(side{path: path, at: at, call: call.Name}, w.owner, hit, w.begin, v)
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

// CouldBreak reports whether a call on the lines of a file would break the rule, if code
// outside the unit reached it from a capture. Only an operation that others can call counts.
func (e *Engine) CouldBreak(unit *ir.Unit, file, from, to int32, rule string) bool {
	h := (&checker{Engine: e, rule: rule}).hazard(&interp.Capture{}, true)
	return slices.ContainsFunc(unit.Funcs, func(f *ir.Func) bool {
		fn := e.prog.Func(f.Name)
		return f.Pos.File == file && f.Pos.Line <= to && f.Flags&ir.InTest == 0 && !e.prog.Effects(fn).Has(effect.Begins) &&
			e.launches.Finds(fn) && slices.ContainsFunc(e.graph.Calls(fn), func(call *reach.Call) bool {
			return from <= call.Node.Pos.Line && call.Node.Pos.Line <= to && h.Leads(call)
		})
	})
}
