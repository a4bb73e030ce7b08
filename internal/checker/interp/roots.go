package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// Traces runs the functions of the unit that could hold a fault, and passes each trace to read.
//
// Callers go first, and a function that has been run from a caller is not run
// again as a whole program: its caller's pin, lock and arguments count.
func (in *Interpreter) Traces(u *ir.Unit, read func(*Trace)) {
	ran := map[*link.Func]bool{}
	told, referenced := map[*summary]bool{}, map[*link.Func]bool{}
	for _, fn := range in.callersFirst(u) {
		visited := ran[fn]
		for _, callee := range in.prog.Callees(fn) {
			referenced[callee] = referenced[callee] || callee != fn
		}
		exposed := fn.Flags&ir.Exported != 0 && in.prog.Cost(fn) <= link.InlineLimit
		if fn.Flags&ir.Foreign != 0 || !in.triggers(fn) || visited && !exposed {
			continue
		}
		out := in.interpret(fn, false)
		out.trace.Called = visited
		// One that the package refers to, and was not seen to call, may have gone to a pinned executor.
		out.trace.Whole = !visited && (!referenced[fn] && fn.Flags&ir.Literal == 0 || fn.Flags&(ir.Exported|ir.Handler) != 0)
		read(out.trace)
		for pending := out.entered; len(pending) > 0; pending = pending[1:] {
			callee := pending[0]
			ran[callee] = true
			if s := in.summaries[callee]; s != nil && s.usable && !told[s] {
				if told[s], pending = true, append(pending, s.entered...); callee.Unit == u {
					read(s.trace)
				}
			}
		}
	}
}

// triggers reports whether fn does something that a rule starts from.
func (in *Interpreter) triggers(fn *link.Func) bool {
	e := in.prog.Effects(fn)
	switch {
	case e.Has(link.Begins | link.Ends | link.Lends):
		return true
	case !e.Has(link.CUDA):
		return false
	case e.Has(link.Contested) && (e.Has(link.Overlaps) || fn.Flags&ir.Handler != 0):
		return true
	}
	local := link.Destroys | link.Finalizes
	if fn.Flags&ir.InTest == 0 {
		local |= link.Creates // for where the stream is kept
	}
	// What a large function does of these is its own business, and does not concern its callers.
	return in.prog.Own(fn).Has(local) || slices.ContainsFunc(in.prog.Callees(fn), func(g *link.Func) bool {
		return in.prog.Effects(g).Has(local) && in.prog.Cost(g) <= link.InlineLimit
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
	typ, wanted := r.root.Yields, link.CUDA
	var self *Value
	switch {
	case r.prog.Type(typ) != nil && st.results[0].identity().kind == object:
		self = st.results[0].identity()
	case r.root.Receiver != "" && !r.prog.Effects(r.root).Has(link.Begins):
		typ, self, wanted = r.root.Receiver, args[0], link.Begins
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
