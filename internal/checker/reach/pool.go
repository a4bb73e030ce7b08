package reach

import (
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
)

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

// holderOf returns the field or global that is at an address, or that holds the address, or "".
func holderOf(addr *ir.Node) string { return ir.Container(ir.Expr(ir.Index, addr)) }
