package reach

import (
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// This file finds the functions that the standard library calls, without being given them as arguments.

// calledBack returns the targets of a call whose model CallsBack.
func (g *Graph) calledBack(fn *link.Func, call *ir.Node) *Targets {
	if receiver := call.Kids[0].Kids; len(receiver) > 0 {
		return g.poolMakers(holderOf(receiver[0]))
	}
	targets := &Targets{}
	for _, method := range call.Kids[1].Kids {
		if method.Op == ir.Method {
			targets.Funcs = append(targets.Funcs, g.methods(fn, method, g.flowTo).Funcs...)
		} else if f := g.prog.Func(method.Str); f != nil {
			targets.Funcs = append(targets.Funcs, f)
		}
	}
	return targets
}

// poolMakers returns the New functions of the sync.Pool in a field or a global. A program
// has many pools, so here alone the objects that share a field are told apart. A pool whose holder is "" may be any.
func (g *Graph) poolMakers(holder string) *Targets {
	v := variable{key: models.PoolNew + " of " + holder}
	if g.flows[v] != nil {
		return g.flows[v]
	}
	s := &search{Graph: g, Targets: &Targets{}, seen: map[variable]bool{}}
	g.flows[v] = s.Targets
	for _, w := range g.prog.Writers(models.PoolNew) {
		var visit func(n *ir.Node, of string)
		visit = func(n *ir.Node, of string) {
			var maker *ir.Node
			switch {
			case n.Op == ir.Store && n.Kids[0].Op == ir.Field && n.Kids[0].Str == models.PoolNew:
				maker, of = n.Kids[1], holderOf(n.Kids[0].Kids[0])
			case n.Op == ir.Member && n.Str == models.PoolNew:
				maker = n.Kids[0]
			case n.Op == ir.Store:
				of = holderOf(n.Kids[0])
			case n.Op == ir.Member:
				of = n.Str
			}
			if maker != nil && (of == holder || of == "" || holder == "") {
				s.value(w.Func, maker)
			}
			for _, k := range n.Kids {
				visit(k, of)
			}
		}
		visit(w.Code(), "")
	}
	return s.Targets
}
