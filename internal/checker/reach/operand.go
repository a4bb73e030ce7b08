package reach

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// This file says where a call's operands come from.

// Passes reports whether the call's receiver or an argument is read from the field or global with the key.
func (g *Graph) Passes(c *Call, key string) bool {
	r := reader{g, key, map[variable]bool{}}
	return r.operand(c.From, c.Node, 0)
}

// reader looks for a read of one field or global. A depth counts the getters that it has entered.
type reader struct {
	*Graph
	key  string
	seen map[variable]bool
}

func (r reader) operand(fn *link.Func, call *ir.Node, depth int) bool {
	return r.value(fn, call.Kids[0], depth) || r.value(fn, call.Kids[1], depth)
}

func (r reader) value(fn *link.Func, e *ir.Node, depth int) bool {
	switch v := (variable{fn: fn, local: e.Int}); {
	case (e.Op == ir.Field || e.Op == ir.Member || e.Op == ir.Global) && e.Str == r.key:
		return true
	case e.Op == ir.Local && !r.seen[v]:
		r.seen[v] = true
		return slices.ContainsFunc(r.assignments(fn)[e.Int], func(a assignment) bool {
			return a.value != nil && r.value(fn, a.value, depth) || a.value == nil && r.result(fn, a, depth)
		})
	}
	return slices.ContainsFunc(e.Kids, func(k *ir.Node) bool { return r.value(fn, k, depth) })
}

// result follows a call that only gets or converts a handle. What an operation returns is its output.
func (r reader) result(fn *link.Func, a assignment, depth int) bool {
	if len(a.call.Kids[1].Kids) > 1 {
		return false
	}
	funcs := r.Targets(fn, a.call).Funcs
	works := slices.ContainsFunc(funcs, func(f *link.Func) bool { return r.prog.Effects(f).Has(effect.Works | effect.Native) })
	return !works && r.operand(fn, a.call, depth) || depth < limits.Getters && slices.ContainsFunc(funcs, func(f *link.Func) bool {
		return a.result < f.Results && r.value(f, ir.Var(f.Captured+len(f.Params)+a.result), depth+1)
	})
}
