package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// follows decides whether a call of fn is run in place.
func (r *run) follows(st *state, n *ir.Node, fn *link.Func, args []*Value) bool {
	effects, cost := r.prog.Effects(fn), r.prog.Cost(fn)
	switch {
	case r.active[fn] > 0:
		return r.active[fn] < limits.Recursion && r.givenWork(st, args[min(fn.Captured, len(args)):])
	case cost <= limits.PlainCost:
		return true
	case effects.Has(effect.Dynamic|effect.Spawns|effect.Signals) && r.givenWork(st, args[min(fn.Captured, len(args)):]):
		return cost <= limits.TinyCost || r.runs[fn] < limits.NarrowRuns
	case !r.wants(st, fn, args):
		return false
	case cost <= limits.TinyCost, len(st.open) > 0 && effects.Has(effect.Ends) && !effects.Has(effect.Begins):
		return true
	case effects&(effect.Begins|effect.Ends) == effect.Begins:
		return r.runs[fn] < limits.NarrowRuns // a wrapper
	case r.isSpent(st):
		return false
	case r.prog.IsNarrow(fn) && (len(st.open) > 0 || r.isNearCapture()):
		return r.runs[fn] < limits.NarrowRuns
	}
	return r.runs[fn] < r.ration(st) && r.hangsOn(st, effects, args) && !r.isCheckedElsewhere(st, fn) && r.claims(st, n)
}

// isSpent reports whether the goroutine has had its share of a run over a large program. That
// never holds inside a capture which few roots have come to, since that is where the faults are.
func (r *run) isSpent(st *state) bool {
	if r.steps-r.firstStep < limits.FarSteps || r.prog.IsNarrow(r.root) {
		return false
	}
	if len(st.open) == 0 {
		return !r.beginsCapture(r.frame.Func)
	}
	return !st.open[0].fresh
}

// isCheckedElsewhere reports whether fn holds whole captures, and nothing here runs beside it. It is then
// left to its own package's roots, and to those that are no tests.
func (r *run) isCheckedElsewhere(st *state, fn *link.Func) bool {
	const whole = effect.Begins | effect.Ends
	foreign := fn.Unit != r.root.Unit || r.root.Flags&^fn.Flags&ir.InTest != 0
	return foreign && len(st.open) == 0 && !r.contested && r.prog.Effects(fn)&whole == whole && !r.prog.IsNarrow(fn)
}

// isFresh reports whether a begin is one of the first from its place, which is the innermost function that is no wrapper.
func (r *run) isFresh(begin *Event) bool {
	site := begin.Site
	for site.Frame.Depth > 1 && !r.prog.Effects(site.Frame.Func).Has(effect.Ends) {
		site = site.Frame.Caller
	}
	key := [2]*ir.Node{site.Node}
	if site.Frame.given {
		key[1] = site.Frame.Caller.Node // each caller has a body of its own
	}
	roots := r.beginners[key]
	if !slices.Contains(roots, r.root) && len(roots) < limits.RootsPerCapture {
		r.beginners[key] = append(roots, r.root)
	}
	return slices.Contains(r.beginners[key], r.root)
}

// ration is how often a function that is not a nearby helper may be run.
func (r *run) ration(st *state) int {
	if len(st.open) > 0 || r.contested || r.frame.Depth <= 1 || r.thread.Kind == Finalizer {
		return limits.BroadRuns
	}
	return limits.FarRuns
}

// isNearCapture reports whether the running function is a helper, or begins a capture itself.
// What such a one calls may be a capture's set-up. What a model's main loop calls is only its other work.
func (r *run) isNearCapture() bool {
	return r.prog.IsNarrow(r.frame.Func) || r.beginsCapture(r.frame.Func)
}

// wants reports whether the function could change any verdict.
func (r *run) wants(st *state, fn *link.Func, args []*Value) bool {
	effects, capturing := r.prog.Effects(fn), len(st.open) > 0
	switch {
	case effects.Has(effect.CUDA | effect.Lends),
		effects.Has(effect.Pins) && r.prog.Effects(r.root).Has(effect.Begins|effect.SetsContext),
		effects.Has(effect.Panics|effect.Native) && capturing,
		effects.Has(effect.Native) && r.contested && r.prog.Effects(r.root).Has(effect.Begins),
		effects.Has(effect.Locks|effect.Signals|effect.Spawns) && r.contested:
		return true
	}
	return effects.Has(effect.Dynamic) && (capturing && r.reach.Effects(fn).Has(effect.CUDA) || r.givenWork(st, args))
}

// hangsOn reports whether a certain finding could hang on a broad function with the
// effects. What could only be a possible finding is left to package reach.
func (r *run) hangsOn(st *state, effects effect.Set, args []*Value) bool {
	shapes, root := effect.Begins|effect.Ends|effect.Lends, r.prog.Effects(r.root)
	if root.Has(effect.Contested) && r.frame.Depth <= limits.NearCalls {
		shapes |= effect.Overlaps
	}
	if root.Has(effect.Begins) && r.isNearCapture() {
		shapes |= effect.Creates | effect.Pins
	}
	switch {
	case effects.Has(shapes):
		return true
	case len(st.open) > 0:
		return r.guardOf(st.conditions, st.open[0].Begin, nil).Verdict == Unguarded
	case r.thread.Kind == Finalizer:
		return r.isNearFinalizer()
	case r.contested:
		return effects.Has(effect.Graphs|effect.Destroys) || r.hasSeenCapture() && effects.Has(effect.CUDA|effect.Native)
	case st.history != nil && r.isNearCapture():
		return effects.Has(effect.Graphs | effect.Destroys)
	}
	return effects.Has(effect.Destroys) && slices.ContainsFunc(args, func(v *Value) bool { return unwrap(v).kind == handle })
}

// hasSeenCapture reports whether there is a capture that the running goroutine's calls could meet.
func (r *run) hasSeenCapture() bool {
	return r.previous.captured || slices.ContainsFunc(r.trace.Captures, func(c *Capture) bool { return c.Begin.Thread != r.thread })
}

// callContext is a call, and what a verdict on it is most likely to turn on.
type callContext struct {
	call              *ir.Node
	pinned, contested bool
	mode              int
	from              *ir.Unit
}

// claims reports whether the root is one of the first to make the call in its context.
func (r *run) claims(st *state, n *ir.Node) bool {
	if len(st.open) > 0 && st.open[0].fresh || r.thread.Kind == Finalizer {
		return true
	}
	key := callContext{call: n, pinned: st.pins > 0, contested: r.contested, mode: noCapture}
	if len(st.open) > 0 {
		key.mode = st.open[0].Mode
	}
	if r.frame.Func.Unit == r.root.Unit {
		key.from = r.root.Unit // other packages' roots do not use up a package's share of its own calls
	}
	roots := r.followers[key]
	if !slices.Contains(roots, r.root) && len(roots) < limits.RootsPerCall && (key.from != nil || len(roots) == 0) {
		roots = append(roots, r.root)
		r.followers[key] = roots
	}
	return slices.Contains(roots, r.root)
}

// noCapture is no capture's mode.
const noCapture = ModeUnknown - 1

// skip is a call of a function whose code is known, but was not run.
type skip struct {
	fn     *link.Func
	at     int
	key    *Value
	pinned bool
}

// skipped notes that fn may have changed whatever it can write.
func (r *run) skipped(st *state, n *ir.Node, fn *link.Func) {
	r.skips = append(r.skips, skip{fn, r.tick(), r.key(n, "skip"), st.pins > 0})
	if r.prog.Effects(fn).Has(effect.SetsContext) {
		st.context = &Context{Unsure: true}
	}
}

// lastWrite is how many of the skips have been searched for a key, and the latest that may write it.
type lastWrite struct {
	searched int
	skip
}

// lastSkipWriting returns the latest skipped call that may have changed a field or a global. Its time is 0 if there is none.
func (r *run) lastSkipWriting(key string) skip {
	w := r.lastWrites[key]
	if w.searched < len(r.skips) {
		for _, s := range slices.Backward(r.skips[w.searched:]) {
			ofHandle := (key == boundStreamKey || key == pointerModeKey) && r.prog.Effects(s.fn).Has(effect.Binds)
			if ofHandle || r.prog.MayWrite(s.fn, key) {
				if ofHandle || r.prog.IsMutable(key) {
					w.skip = s
				}
				break
			}
		}
		w.searched = len(r.skips)
		r.lastWrites[key] = w
	}
	return w.skip
}

type unfollowedKey struct {
	call    *ir.Node
	route   *Value
	thread  *Thread
	capture *Capture
}

// noteUnfollowed records a call that may harm a capture, and is not run: of the
// callees, and of the functions that it is given. If unknown is set, it may reach other code too.
func (r *run) noteUnfollowed(st *state, n *ir.Node, callees []*link.Func, args []*Value, unknown bool) {
	key := unfollowedKey{call: n, route: r.frame.route, thread: r.thread}
	if len(st.open) > 0 {
		key.capture = st.open[len(st.open)-1].Capture
	}
	if r.unwinding.abandons(st.open) {
		return
	}
	r.findWork(st, args, 0, func(given *Value) bool {
		if fn := r.prog.Func(given.s); fn != nil {
			callees = append(slices.Clip(callees), fn)
		}
		return false
	})
	callees = slices.DeleteFunc(slices.Clone(callees), func(fn *link.Func) bool {
		return !r.prog.Effects(fn).Has(effect.CUDA | effect.Dynamic | effect.Native)
	})
	if key.capture != nil && slices.ContainsFunc(callees, func(fn *link.Func) bool { return r.reach.Effects(fn).Has(effect.Works | effect.Native) }) {
		r.frame.noteWork()
	}
	if (len(callees) > 0 || unknown) && !r.unfollowed[key] {
		e := r.eventAt(st, n)
		// A later call that is less guarded says more.
		r.unfollowed[key] = key.capture == nil || r.guardOf(st.conditions, key.capture.Begin, nil).Verdict < Harmless
		r.trace.Unfollowed = append(r.trace.Unfollowed, Unfollowed{e, callees, unknown, args})
	}
}

// mayMeetCapture reports whether a call that is made now may be made during a capture.
func (r *run) mayMeetCapture(st *state) bool {
	if len(st.open) == 0 && r.thread.Kind == Finalizer {
		return r.isNearFinalizer()
	}
	return len(st.open) > 0 || r.contested && r.prog.Effects(r.root).Has(effect.Begins)
}

// isNearFinalizer reports whether the root is one of those near where the running finalizer is set, which check it.
func (r *run) isNearFinalizer() bool { return r.thread.Start.Frame.Depth <= limits.NearCalls }

// givenWork reports whether an argument is a function that makes CUDA calls, or holds one.
func (r *run) givenWork(st *state, args []*Value) bool {
	return r.carries(st, args, effect.CUDA|effect.Lends)
}

func (r *run) carries(st *state, values []*Value, effects effect.Set) bool {
	return r.findWork(st, values, 0, func(fn *Value) bool { return r.prog.EffectsOf(fn.s).Has(effects) })
}

// findWork reports whether the values hold a function, not too deep, that match accepts.
func (r *run) findWork(st *state, values []*Value, depth int, match func(fn *Value) bool) bool {
	return r.find(st, values, depth, func(v *Value) bool { return v.kind == closure && match(v) })
}

// find reports whether match accepts one of the values, or something that they hold.
func (r *run) find(st *state, values []*Value, depth int, match func(*Value) bool) bool {
	return depth < limits.Depth-2 && slices.ContainsFunc(values, func(v *Value) bool {
		switch v = v.identity(); {
		case match(v):
			return true
		case v.kind == closure, v.kind == aggregate:
			return r.find(st, v.list, depth+1, match)
		case v.kind != object:
			return false
		}
		if c := st.heap.get(v.id); c != nil && r.find(st, []*Value{c.val}, depth+1, match) {
			return true
		}
		// A short slice of steps or a job counts; a large struct with a hook in it does not.
		return len(v.parts) <= limits.Alternatives && slices.ContainsFunc(v.parts, func(p *Value) bool {
			c := st.heap.get(p.id)
			return c != nil && r.find(st, []*Value{c.val}, depth+2, match)
		})
	})
}
