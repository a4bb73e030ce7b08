package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/ir"
	"github.com/graphvet/graphvet/internal/program"
)

// Traces runs the functions of the unit that could hold a fault, and passes each trace to read.
//
// Callers go first, and a function that has been run from a caller is not run
// again as a whole program: its caller's pin, lock and arguments count.
func (in *Interpreter) Traces(u *ir.Unit, read func(*Trace)) {
	in.visited = map[*program.Func]bool{}
	told := map[*summary]bool{}
	for _, fn := range in.callersFirst(u) {
		visited := in.visited[fn]
		exposed := fn.Flags&ir.Exported != 0 && in.prog.Cost(fn) <= program.InlineLimit
		if fn.Flags&ir.Foreign != 0 || !in.triggers(fn) || visited && !exposed {
			continue
		}
		out := in.interpret(fn, false)
		out.trace.Called = visited
		out.trace.Whole = !visited && (fn.Flags&ir.Literal == 0 || fn.Flags&ir.Handler != 0)
		read(out.trace)
		for pending := out.entered; len(pending) > 0; pending = pending[1:] {
			callee := pending[0]
			in.visited[callee] = true
			if s := in.summaries[callee]; s != nil && s.usable && !told[s] {
				if told[s], pending = true, append(pending, s.entered...); callee.Unit == u {
					read(s.trace)
				}
			}
		}
	}
}

// triggers reports whether fn does something that a rule starts from.
func (in *Interpreter) triggers(fn *program.Func) bool {
	e := in.prog.Effects(fn)
	switch {
	case e.Has(program.Begins | program.Ends | program.Creates | program.Overlaps | program.Lends):
		return true
	case !e.Has(program.CUDA):
		return false
	case fn.Flags&ir.Handler != 0, in.prog.Own(fn).Has(program.Finalizes):
		return true
	}
	// A destroy, or a finalizer, that is a large function's own business does not concern its callers.
	return e.Has(program.Destroys|program.Finalizes) && (in.prog.Own(fn).Has(program.Destroys) || slices.ContainsFunc(in.prog.Callees(fn), func(g *program.Func) bool {
		return in.prog.Effects(g).Has(program.Destroys|program.Finalizes) && in.prog.Cost(g) <= program.InlineLimit
	}))
}

// callersFirst orders the unit's functions, with its tests last, so that what
// is found does not depend on whether the tests are there.
func (in *Interpreter) callersFirst(u *ir.Unit) []*program.Func {
	var order []*program.Func
	seen := map[*program.Func]bool{}
	var visit func(*program.Func)
	visit = func(fn *program.Func) {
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
	slices.SortStableFunc(order, func(a, b *program.Func) int { return int(a.Flags&ir.InTest) - int(b.Flags&ir.InTest) })
	return order
}
