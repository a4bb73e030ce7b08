package reach

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// This file says where a call's operands come from.

// Passes reports whether the call's receiver or an argument is read from the field or global with the key.
func (g *Graph) Passes(c *Call, key string) bool {
	seen := map[variable]bool{}
	var reads func(fn *link.Func, e *ir.Node, depth int) bool
	reads = func(fn *link.Func, e *ir.Node, depth int) bool {
		switch v := (variable{fn: fn, local: e.Int}); {
		case (e.Op == ir.Field || e.Op == ir.Member || e.Op == ir.Global) && e.Str == key:
			return true
		case e.Op == ir.Local && !seen[v]:
			seen[v] = true
			return slices.ContainsFunc(g.assignments(fn)[e.Int], func(a assignment) bool {
				if a.value != nil {
					return reads(fn, a.value, depth)
				}
				return reads(fn, a.call.Kids[0], depth) || reads(fn, a.call.Kids[1], depth) ||
					depth < limits.Getters && slices.ContainsFunc(g.Targets(fn, a.call).Funcs, func(f *link.Func) bool {
						return a.result < f.Results && reads(f, ir.Var(f.Captured+len(f.Params)+a.result), depth+1)
					})
			})
		}
		return slices.ContainsFunc(e.Kids, func(k *ir.Node) bool { return reads(fn, k, depth) })
	}
	return reads(c.From, c.Node.Kids[0], 0) || reads(c.From, c.Node.Kids[1], 0)
}
