package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// Traces runs the functions of the unit that could hold a fault, and passes each trace to read.
//
// Callers go first, and a function that has been run from a caller is not run
// again as a whole program: its caller's pin, lock and arguments count.
func (in *Interpreter) Traces(u *ir.Unit, read func(*Trace)) {
	ran, referenced := map[*link.Func]bool{}, map[*link.Func]bool{}
	unpinned := map[*link.Func]bool{} // true if a whole program calls it unpinned, and has not followed that call
	order := in.callersFirst(u)
	// In a program whose main pins itself, nothing else can call an exported function.
	mainPins := slices.ContainsFunc(order, func(fn *link.Func) bool { return fn.Flags&ir.Main != 0 && in.prog.Effects(fn).Has(effect.Pins) })
	for _, fn := range order {
		visited := ran[fn]
		for _, callee := range in.prog.Callees(fn) {
			referenced[callee] = referenced[callee] || callee != fn
		}
		exported := fn.Flags&ir.Exported != 0 && !mainPins
		if fn.Flags&ir.Foreign != 0 || !in.triggers(fn) || visited && !unpinned[fn] && (!exported || !in.prog.IsNarrow(fn) && !in.beginsCapture(fn)) {
			continue
		}
		t := in.interpret(fn)
		t.Called = visited
		// One that the package refers to, and was not seen to call, may have gone to a pinned executor.
		t.Whole = !visited && (!referenced[fn] && fn.Flags&ir.Literal == 0 || exported || fn.Flags&ir.Handler != 0) || unpinned[fn]
		for _, callee := range t.Entered {
			if ran[callee] = true; t.Whole {
				unpinned[callee] = false
			}
		}
		for _, s := range t.run.skips {
			if _, followed := unpinned[s.fn]; !followed && t.Whole && !s.pinned && in.prog.Effects(s.fn).Has(effect.Begins) {
				unpinned[s.fn] = true
			}
		}
		read(t)
	}
}

// Run runs one function as a root, whether or not it could hold a fault.
func (in *Interpreter) Run(fn *link.Func) *Trace { return in.interpret(fn) }

// beginsCapture reports whether fn begins a capture itself, or through a wrapper that does not end it.
func (in *Interpreter) beginsCapture(fn *link.Func) bool {
	return in.prog.Own(fn).Has(effect.Begins) || slices.ContainsFunc(in.prog.Callees(fn), func(g *link.Func) bool {
		return in.prog.Effects(g)&(effect.Begins|effect.Ends) == effect.Begins
	})
}

// triggers reports whether fn does something that a rule starts from.
func (in *Interpreter) triggers(fn *link.Func) bool {
	e := in.prog.Effects(fn)
	switch {
	case e.Has(effect.Begins | effect.Ends | effect.Lends):
		return true
	case !e.Has(effect.CUDA):
		return false
	case e.Has(effect.Contested) && (e.Has(effect.Overlaps) || fn.Flags&ir.Handler != 0):
		return true
	}
	local := effect.Destroys | effect.Finalizes | effect.SetsContext
	if fn.Flags&ir.InTest == 0 {
		local |= effect.Creates // for where the stream is kept
	}
	// What a broad function does of these is its own business, and does not concern its callers.
	return in.prog.Own(fn).Has(local) || slices.ContainsFunc(in.prog.Callees(fn), func(g *link.Func) bool {
		return in.prog.Effects(g).Has(local) && in.prog.IsNarrow(g)
	})
}

// callersFirst orders the unit's functions, with its tests last, so that what
// is found does not depend on whether the tests are there.
func (in *Interpreter) callersFirst(u *ir.Unit) []*link.Func {
	var order []*link.Func
	seen := map[*link.Func]bool{}
	var visit func(*link.Func)
	visit = func(fn *link.Func) {
		if fn == nil || seen[fn] || fn.Unit != u {
			return
		}
		seen[fn] = true
		for _, callee := range in.prog.Callees(fn) {
			visit(callee)
		}
		order = append(order, fn)
	}
	for _, fn := range slices.Backward(u.Funcs) {
		visit(in.prog.Func(fn.Name))
	}
	slices.Reverse(order)
	slices.SortStableFunc(order, func(a, b *link.Func) int { return int(a.Flags&ir.InTest) - int(b.Flags&ir.InTest) })
	return order
}

// useAsClient plays the program that the package is written for. If the root
// makes or starts an object and leaves goroutines running, the object's exported
// methods that capture are called while they run.
func (r *run) useAsClient(ends []*state, args []*Value) {
	if !r.concurrent || r.root.Flags&(ir.Exported|ir.InTest) != ir.Exported {
		return
	}
	st := slices.MaxFunc(ends, func(a, b *state) int { return a.released.count() - b.released.count() })
	typ, wanted := r.root.Yields, effect.CUDA
	var self *Value
	switch {
	case r.prog.Type(typ) != nil && st.results[0].identity().kind == object:
		self = st.results[0].identity()
	case r.root.Receiver != "" && !r.prog.Effects(r.root).Has(effect.Begins):
		typ, self, wanted = r.root.Receiver, args[0], effect.Begins
	}
	t := r.prog.Type(typ)
	if self == nil || t == nil || !t.Pointer || len(st.open) > 0 {
		return
	}
	for i, m := range t.Methods {
		fn := r.prog.Func(m.Callee.Str)
		if fn == nil || fn == r.root || fn.Flags&(ir.Exported|ir.Handler) != ir.Exported || !r.prog.Effects(fn).Has(wanted) || fn.Receiver != typ {
			continue
		}
		client := st.clone()
		client.results = nil
		r.frame.scope = r.intern(valueKey{kind: name, s: "client", n: int64(i)}, 0)
		r.invoke(client, outside, r.bindTo(client, m.Callee, self), r.parameters(fn, i+1)[1:])
	}
}

// callAgain calls a root that keeps a graph a second time, on the same receiver, as
// a step is called. Only its begins and launches are kept, since the package
// may never be used so.
func (r *run) callAgain(ends []*state, args []*Value) {
	i := slices.IndexFunc(ends, func(st *state) bool { return len(st.closed) > 0 && len(st.open) == 0 })
	if i < 0 || r.root.Flags&(ir.InTest|ir.Main|ir.Literal) != 0 || r.steps > limits.SecondCall || r.concurrent ||
		!slices.ContainsFunc(r.trace.Events, func(e *Event) bool { return e.Replays != nil && e.Previous == nil }) {
		return
	}
	again := r.parameters(r.root, 1)
	if r.root.Receiver != "" {
		again[0] = args[0]
	}
	first, second, tested := r.trace, *r.trace, r.tested
	second.Events, second.Exits, second.Unfollowed, second.Captures, second.Loans, second.Refusals, second.Limits = nil, nil, nil, nil, nil, nil, nil
	r.trace, r.tested, r.frame.scope = &second, map[*ir.Node]*Value{}, r.name("again", nil, nil)
	r.enter(ends[i].clone(), outside, r.root, again)
	r.trace, r.tested = first, tested
	first.SecondCall = slices.DeleteFunc(second.Events, func(e *Event) bool { return e.Call.Op != cudaapi.BeginCapture && e.Call.Op != cudaapi.Launch })
}
