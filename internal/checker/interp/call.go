package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
	"github.com/graphvet/graphvet/internal/checker/reach"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

func (r *run) callStatement(n *ir.Node, st *state) []*state {
	var out []*state
	open := len(st.open)
	st.failed = false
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
			return r.callUnknown(st, n, callee, args)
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
				if !r.isPickedHere(n) {
					r.addChoice(path, n)
				}
				out = append(out, r.invoke(path, n, alt, args)...)
			}
		}
		return r.merge(out)
	}
	return append(out, r.callUnknown(st, n, callee, args)...)
}

// isPickedHere reports whether the call is of a local to which the function itself has
// given plain functions, as a switch for a feature does, and has asked nothing about a capture.
func (r *run) isPickedHere(n *ir.Node) bool {
	callee := n.Kids[0]
	picked := n.Op == ir.Call && callee.Op == ir.Load && callee.Kids[0].Op == ir.Local && n.Int&ir.Parameter == 0 && r.frame.tested&(status|captureFlag) == 0
	if picked {
		r.reach.Assigned(r.frame.Func, callee.Kids[0].Int, func(v *ir.Node, _ int) {
			picked = picked && (v.Op == ir.FuncRef || v.Op == ir.Const || v.Op == ir.Load && v.Kids[0].Op == ir.Local)
		})
	}
	return picked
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
	rest, _ := r.elements(st, args[len(args)-1], limits.Arguments)
	return slices.Concat(args[:len(args)-1], rest)
}

func (r *run) callFunction(st *state, n *ir.Node, callee *Value, args []*Value) []*state {
	if out, ok := r.trampoline(st, n, callee, args); ok {
		return out
	}
	fn := r.prog.Func(callee.s)
	if fn == nil {
		if out, ok := r.library(st, n, models.Of(callee.s), args); ok {
			return out
		}
	}
	if fn == nil || n.Int&ir.RawVariadic != 0 {
		if out, ok := r.closedLibrary(st, n, callee, args); ok {
			return out
		}
	}
	if fn != nil && r.follows(st, n, fn, args) {
		return r.enter(st, n, fn, args)
	}
	var callees []*link.Func // a function with no code may still call what it is given, as slices.SortFunc does
	if fn != nil {
		r.skipped(st, n, fn)
		callees = append(callees, fn)
	}
	if r.mayMeetCapture(st) {
		r.noteUnfollowed(st, n, callees, args, false)
	}
	return r.opaque(st, n, callee, args)
}

// callUnknown calls a function value that the run has not seen made. If it is in
// a capture and only one function can flow there, that is the one.
func (r *run) callUnknown(st *state, n *ir.Node, callee *Value, args []*Value) []*state {
	if out, ok := r.closedLibrary(st, n, callee, args); ok {
		return out
	}
	if r.mayMeetCapture(st) && !callee.isScalar() {
		targets := &reach.Targets{Open: true}
		if callee.kind != param && n.Op == ir.Call && n.Kids[0].Op != ir.FuncRef {
			targets = r.reach.Targets(r.frame.Func, n)
		}
		if len(targets.Funcs) == 1 && !targets.Open {
			fn := targets.Funcs[0]
			bound := make([]*Value, fn.Captured+len(fn.Params)-len(args))
			for i := range bound {
				bound[i] = r.intern(valueKey{kind: symbol, a: callee, n: int64(i)}, stateful|vague)
			}
			return r.callFunction(st, n, r.closure(fn.Name, bound...), slices.Concat(bound, args))
		}
		r.noteUnfollowed(st, n, targets.Funcs, args, targets.Open && n.Int&ir.Callback != 0)
	}
	if st.context == nil && n.Int&ir.Callback != 0 {
		st.context = &Context{Unsure: true}
	}
	return r.opaque(st, n, callee, args)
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
	if given := r.carries(st, args, effect.Ends); given || callee.kind == closure && r.prog.EffectsOf(callee.s).Has(effect.Ends) {
		r.loseTrack(st)
		for _, o := range st.open {
			o.EndHandedOn = o.EndHandedOn || given
		}
	}
	model := models.Of(callee.s)
	r.collectHandlers(st, n, model.Op, args)
	for _, v := range r.spread(st, n, args) {
		r.havoc(st, v, 0)
		if n.Int&ir.OutsideWorld == 0 || model.Op == models.Keeps {
			r.kept = append(r.kept, v)
			r.forgetMarks(st, v)
		}
	}
	results := make([]*Value, len(n.Kids[2].Kids))
	for i := range results {
		if results[i] = r.unknownResult(n, i); model.Op == models.NewObject {
			results[i] = r.fresh(n, -1-i, stateful)
		}
	}
	if len(results) > 0 {
		results[len(results)-1] = r.lastResult(st, n, callee, args, results[len(results)-1])
	}
	return returns(st, results...)
}

// lastResult is that of an opaque call, which is often the one that is tested.
func (r *run) lastResult(st *state, n *ir.Node, callee *Value, args []*Value, unknown *Value) *Value {
	all, tr := r.tuple(args)
	switch {
	case n.Int&ir.YieldsError != 0 && len(n.Kids[2].Kids) == 1 && slices.Contains(args, r.failure()):
		return r.failure()
	case len(st.open) > 0 && n.Op == ir.Call && callee.kind != param && r.reach.AsksStatus(r.reach.Targets(r.frame.Func, n).Funcs):
		return r.intern(valueKey{kind: derived, s: "status", a: unknown}, unknown.traits|captureFlag)
	case n.Int&ir.YieldsBool != 0:
		return r.intern(valueKey{kind: derived, s: opCall, a: callee, b: all}, tr|stateful)
	}
	return unknown
}
