package interp

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// smallCost is the cost up to which a function with no effects is run for its results.
const smallCost = 40

func (r *run) callStatement(n *ir.Node, st *state) []*state {
	var out []*state
	open := len(st.open)
	for _, end := range r.invoke(st, n, r.eval(st, n.Kids[0]), r.evalAll(st, n.Kids[1].Kids)) {
		if len(end.open) > open {
			r.statusKept = len(n.Kids[2].Kids) > 0 || n.Int&ir.OutsideWorld != 0
		}
		if end.panicked != nil {
			r.leave(end, n)
			continue
		}
		for i, to := range n.Kids[2].Kids {
			if i < len(end.results) {
				r.assign(end, to, end.results[i], false)
			} else {
				r.assign(end, to, r.unknownResult(n, i), false)
			}
		}
		end.results = nil
		out = append(out, end)
	}
	return out
}

func (r *run) unknownResult(n *ir.Node, i int) *Value {
	if n.Int&ir.YieldsError != 0 && i == len(n.Kids[2].Kids)-1 {
		return r.fresh(n, i, errorish)
	}
	return r.fresh(n, i, stateful|vague)
}

// returns is the outcome of a call with one path.
func returns(st *state, results ...*Value) []*state {
	st.results = results
	return []*state{st}
}

// invoke makes the call n of callee. Results that its states lack are unknown.
func (r *run) invoke(st *state, n *ir.Node, callee *Value, args []*Value) []*state {
	callee = callee.identity()
	var out []*state
	if r.mayPanic(st, n, callee) {
		site, aborted := r.site(n), st.clone()
		aborted.panicked = &site
		out = append(out, aborted)
	}
	switch callee.kind {
	case proc:
		if call, ok := cudaapi.Lookup(callee.s); !ok {
			return r.opaque(st, n, callee, args)
		} else if len(args) == 0 && call.Roles != "" {
			return returns(st, callee) // a lazy lookup
		} else {
			return r.cuda(st, n, call, r.spread(st, n, args))
		}
	case closure:
		return append(out, r.callFunction(st, n, callee, slices.Concat(callee.list, args))...)
	case method:
		return append(out, r.callMethod(st, n, callee, args)...)
	case choice:
		for _, alt := range callee.list {
			if !alt.isZero() {
				path := st.clone()
				path.facts = path.facts.put(callee.id, alt)
				out = append(out, r.invoke(path, n, alt, args)...)
			}
		}
		return r.merge(out)
	}
	return append(out, r.opaque(st, n, callee, args)...)
}

// mayPanic reports whether the call is of a callback, in a capture. Its author
// cannot know that the callback will return.
func (r *run) mayPanic(st *state, n *ir.Node, callee *Value) bool {
	if len(st.open) == 0 || r.unwinding != nil || n.Op != ir.Call || callee.kind == proc {
		return false
	}
	ownCapture := st.open[len(st.open)-1].Begin.Seq > r.frame.start
	return callee.kind == param || ownCapture && (n.Int&ir.Parameter != 0 || n.Int&ir.Callback != 0 && callee.traits&fromParam != 0)
}

// spread replaces the slice of variadic arguments with its elements.
func (r *run) spread(st *state, n *ir.Node, args []*Value) []*Value {
	if n.Int&ir.Variadic == 0 || len(args) == 0 {
		return args
	}
	rest, _ := r.elements(st, args[len(args)-1], 32)
	return slices.Concat(args[:len(args)-1], rest)
}

func (r *run) callFunction(st *state, n *ir.Node, callee *Value, args []*Value) []*state {
	if out, ok := r.trampoline(st, n, callee, args); ok {
		return out
	}
	fn := r.prog.Func(callee.s)
	if fn == nil {
		if out, ok := r.library(st, n, callee.s, args); ok {
			return out
		}
		return r.opaque(st, n, callee, args)
	}
	if r.active[fn] > 0 && (r.active[fn] > 2 || !r.givenWork(st, args[min(fn.Captured, len(args)):])) {
		return r.opaque(st, n, callee, args)
	}
	effects, cost := r.prog.Effects(fn), r.prog.Cost(fn)
	switch {
	case effects.Has(link.Dynamic|link.Spawns|link.Signals) && r.givenWork(st, args):
	case cost <= smallCost:
	case !r.wants(st, effects):
		return r.opaque(st, n, callee, args)
	case cost > link.InlineLimit && fn.Captured == 0 && !r.affords(st, fn):
		if r.summarisingNow[fn] || r.canSkip(st, effects, args) {
			return r.opaque(st, n, callee, args)
		}
		if s := r.summary(fn); s != nil {
			return r.apply(st, n, s, args)
		}
	}
	return r.enter(st, n, fn, args)
}

// wants reports whether a function with the effects could change a verdict now.
func (r *run) wants(st *state, effects link.Effects) bool {
	return effects.Has(link.CUDA|link.Lends) ||
		effects.Has(link.Pins) && r.prog.Effects(r.root).Has(link.Begins) ||
		effects.Has(link.Panics) && len(st.open) > 0 ||
		effects.Has(link.Locks|link.Signals|link.Spawns) && r.concurrent
}

// allowance is the cost of the large functions that one run may still enter.
const allowance = 5 * link.InlineLimit

// affords reports whether a large function that calls no other is run in place
// all the same, which loses nothing, because a verdict may hang on it.
func (r *run) affords(st *state, fn *link.Func) bool {
	cost := r.prog.Cost(fn)
	effects := r.prog.Effects(fn)
	atStake := r.concurrent || len(st.open) > 0 || effects.Has(link.Begins)
	if !atStake || !effects.Has(link.CUDA|link.Pins) || effects.Has(link.Deep) || r.summarising || r.spent+cost > allowance {
		return false
	}
	r.spent += cost
	return true
}

// canSkip reports whether the calls of a large function have nothing to collide
// with, now or later. If it holds a fault of its own, it is a root of its own.
func (r *run) canSkip(st *state, effects link.Effects, args []*Value) bool {
	if effects.Has(link.Destroys) && slices.ContainsFunc(args, func(v *Value) bool { return unwrap(v).kind == handle }) {
		return false
	}
	needed := link.Begins | link.Ends | link.Lends
	if r.prog.Effects(r.root).Has(link.Contested) {
		needed |= link.Overlaps
	}
	if r.prog.Effects(r.root).Has(link.Begins) {
		needed |= link.Creates | link.Pins
	}
	return !effects.Has(needed) &&
		!r.summarising && !r.concurrent && len(st.open) == 0 && st.history == nil
}

// givenWork reports whether an argument is a function that makes CUDA calls, or holds one.
func (r *run) givenWork(st *state, args []*Value) bool {
	return r.carries(st, args, link.CUDA|link.Lends)
}

func (r *run) carries(st *state, values []*Value, effects link.Effects) bool {
	return r.findWork(st, values, 0, func(fn *Value) bool { return r.prog.EffectsOf(fn.s).Has(effects) })
}

// findWork reports whether the values hold a function, not too deep, that match accepts.
func (r *run) findWork(st *state, values []*Value, depth int, match func(fn *Value) bool) bool {
	return depth < 4 && slices.ContainsFunc(values, func(v *Value) bool {
		switch v = v.identity(); v.kind {
		case closure:
			return match(v) || r.findWork(st, v.list, depth+1, match)
		case aggregate:
			return r.findWork(st, v.list, depth+1, match)
		case object:
			if c := st.heap.get(v.id); c != nil && r.findWork(st, []*Value{c.val}, depth+1, match) {
				return true
			}
			// A short slice of steps or a job counts; a large struct with a hook in it does not.
			return len(v.parts) <= maxAlternatives && slices.ContainsFunc(v.parts, func(p *Value) bool {
				c := st.heap.get(p.id)
				return c != nil && r.findWork(st, []*Value{c.val}, depth+2, match)
			})
		}
		return false
	})
}

// opaque stands in for a call that is not followed.
func (r *run) opaque(st *state, n *ir.Node, callee *Value, args []*Value) []*state {
	if out, ok := r.binder(st, n, args); ok {
		return out
	}
	if callee.kind != closure && callee.kind != proc {
		for _, v := range args {
			r.forgetSettings(st, v.identity())
		}
	}
	if callee.kind == method {
		args = append([]*Value{callee.a}, args...)
	}
	if callee.kind == closure && r.prog.EffectsOf(callee.s).Has(link.Ends) || r.carries(st, args, link.Ends) {
		r.loseTrack(st)
	}
	r.collectHandlers(st, n, callee, args)
	for _, v := range r.spread(st, n, args) {
		r.havoc(st, v, 0)
		if n.Int&ir.OutsideWorld == 0 || strings.Contains(callee.s, "sync") || strings.Contains(callee.s, "container/") {
			r.kept = append(r.kept, v)
			r.forgetMarks(st, v)
		}
	}
	results := make([]*Value, len(n.Kids[2].Kids))
	for i := range results {
		results[i] = r.unknownResult(n, i)
		if strings.Contains(callee.s, "time.") {
			results[i] = r.fresh(n, -1-i, stateful)
		}
	}
	if len(results) > 0 {
		results[len(results)-1] = r.verdict(n, callee, args, results[len(results)-1])
	}
	return returns(st, results...)
}

// verdict is the last result of an opaque call.
func (r *run) verdict(n *ir.Node, callee *Value, args []*Value, unknown *Value) *Value {
	all, tr := r.tuple(args)
	switch {
	case n.Int&ir.YieldsError != 0 && len(n.Kids[2].Kids) == 1 && slices.Contains(args, r.failure()):
		return r.failure()
	case n.Int&ir.YieldsBool != 0:
		return r.intern(valueKey{kind: derived, s: "call", a: callee, b: all}, tr|stateful)
	}
	return unknown
}
