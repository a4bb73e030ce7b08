package reach

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// This file follows the address of a function's own memory down to a call that a capture records.

// RecordsOwnMemory returns the way from c to a call that records the address of memory which c's
// function has made and does not keep, or nil. The way starts with c.
func (g *Graph) RecordsOwnMemory(c *Call) []*Call {
	if c.From.Flags&ir.Foreign != 0 {
		return nil
	}
	for i, arg := range c.Node.Kids[1].Kids {
		if o := g.origins(c.From, arg); len(o.made) > 0 {
			// A closed library most likely fills or reads a single variable at once, and hands an array on to its kernel.
			if way := g.records(c, i); way != nil && (o.array || len(way[len(way)-1].CUDA) > 0) && !g.keeps(c.From, o.made) {
				return way
			}
		}
	}
	return nil
}

// records returns the way by which a call has its argument i recorded as an address, or nil.
func (g *Graph) records(c *Call, i int) []*Call {
	switch {
	case c.Aware:
		return nil
	case len(c.CUDA) > 0 && c.CUDA[0].Op == cudaapi.Submit && c.CUDA[0].Arg(cudaapi.Host) >= 0, len(c.CUDA) == 0 && c.Launches:
		return []*Call{c}
	}
	for _, fn := range c.Callees {
		param := fn.Captured + len(fn.Params) - len(c.Node.Kids[1].Kids) + i
		if way := g.recordsParameter(variable{fn: fn, local: int64(param)}); way != nil {
			return append([]*Call{c}, way[max(0, len(way)-limits.Chain):]...)
		}
	}
	return nil
}

func (g *Graph) recordsParameter(p variable) []*Call {
	if way, ok := g.recorded[p]; ok {
		return way
	}
	g.recorded[p] = nil
	for _, c := range g.Calls(p.fn) {
		for i, arg := range c.Node.Kids[1].Kids {
			if slices.Contains(g.origins(p.fn, arg).params, p.local) {
				if g.recorded[p] = g.records(c, i); g.recorded[p] != nil {
					return g.recorded[p]
				}
			}
		}
	}
	return nil
}

// origins is what an address can point into.
type origins struct {
	made   []int64 // the locals that are such memory, or are given it when it is made
	array  bool    // that memory has elements
	params []int64
	seen   []int64
}

func (g *Graph) origins(fn *link.Func, e *ir.Node) (o origins) {
	var follow func(e *ir.Node)
	follow = func(e *ir.Node) {
		switch {
		case e.Op == ir.Local && int(e.Int) >= fn.Captured:
			o.made = append(o.made, e.Int)
		case e.Op == ir.Index, e.Op == ir.Unknown && e.Str == "slice":
			o.array = true
			follow(e.Kids[0])
		case e.Op == ir.Slice, e.Op == ir.Append: // as of a trampoline's words
			for _, k := range e.Kids {
				follow(k)
			}
		case e.Op == ir.Load && e.Kids[0].Op == ir.Local && !slices.Contains(o.seen, e.Kids[0].Int) && len(o.seen) < limits.Values:
			local := e.Kids[0].Int
			if o.seen = append(o.seen, local); int(local) < fn.Captured+len(fn.Params) {
				o.params = append(o.params, local)
			}
			for _, a := range g.assignments(fn)[local] {
				switch {
				case a.value == nil:
				case a.value.Op == ir.Slice, a.value.Op == ir.New:
					o.made, o.array = append(o.made, local), o.array || a.value.Op == ir.Slice
				default:
					follow(a.value)
				}
			}
		}
	}
	follow(e)
	return o
}

// keeps reports whether fn pins anything, or lets the memory in one of the locals outlive it.
func (g *Graph) keeps(fn *link.Func, made []int64) (kept bool) {
	results := fn.Captured + len(fn.Params)
	fn.Code().Walk(func(n *ir.Node) {
		var stored *ir.Node
		switch {
		case n.Op == ir.FuncRef && models.Of(n.Str).Op == models.PinObject:
			kept = true
		case n.Op == ir.Send, n.Op == ir.Store && (n.Kids[0].Op != ir.Local || int(n.Kids[0].Int) < results+fn.Results):
			stored = n.Kids[1]
		case n.Op == ir.Struct && len(n.Kids) > 0:
			stored = ir.Expr(ir.Slice)
			for _, m := range n.Kids {
				stored.Kids = append(stored.Kids, m.Kids[0])
			}
		}
		kept = kept || stored != nil && slices.ContainsFunc(g.origins(fn, stored).made, func(local int64) bool { return slices.Contains(made, local) })
	})
	return kept
}
