package lower

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// Most of a numeric program is arithmetic, which no rule reads. Pruning it
// keeps facts small and the interpreter quick.

// prune removes stores that nothing reads, and the branches and loops that are left empty.
func prune(fn *ir.Func) {
	for range 3 {
		p := pruner{read: make([]bool, fn.Locals)}
		for i := range fn.Captured + len(fn.Params) + fn.Results {
			p.read[i] = true
		}
		p.markReads(fn.Body)
		if p.block(fn.Body); !p.changed {
			return
		}
	}
}

type pruner struct {
	read    []bool
	changed bool
}

func (p *pruner) markReads(n *ir.Node) {
	kids := n.Kids
	switch {
	case n.Op == ir.Local:
		p.read[n.Int] = true
	case n.Op == ir.Store && kids[0].Op == ir.Local:
		kids = kids[1:]
	}
	for _, k := range kids {
		p.markReads(k)
	}
}

func (p *pruner) block(b *ir.Node) {
	before := len(b.Kids)
	b.Kids = slices.DeleteFunc(b.Kids, p.useless)
	if last := len(b.Kids) - 1; last >= 0 && b.Kids[last].Op == ir.Jump && b.Kids[last].Int == b.Int {
		b.Kids = b.Kids[:last]
	}
	p.changed = p.changed || len(b.Kids) < before
}

func (p *pruner) useless(n *ir.Node) bool {
	switch n.Op {
	case ir.Store:
		return n.Kids[0].Op == ir.Local && !p.read[n.Kids[0].Int]
	case ir.Block:
		p.block(n)
		return len(n.Kids) == 0
	case ir.If:
		p.block(n.Kids[1])
		p.block(n.Kids[2])
		return len(n.Kids[1].Kids)+len(n.Kids[2].Kids) == 0
	case ir.Select:
		for _, arm := range n.Kids {
			p.block(arm)
		}
	case ir.Loop:
		p.block(n.Kids[0])
		p.block(n.Kids[2])
		p.block(n.Kids[3])
		if n.Kids[1].Op != ir.Const && len(n.Kids[0].Kids)+len(n.Kids[2].Kids) == 0 && n.Kids[1].Op == ir.Less && !hasCalls(n.Kids[3]) {
			forget := ir.Expr(ir.Block)
			n.Kids[3].Walk(func(s *ir.Node) {
				if s.Op == ir.Store {
					forget.Kids = append(forget.Kids, ir.Expr(ir.Store, s.Kids[0], unknown()))
				}
			})
			*n, p.changed = *forget, true
		}
	}
	return false
}

func hasCalls(n *ir.Node) bool {
	return n.Op == ir.Call || n.Op == ir.Receive || n.Op == ir.Send || n.Op == ir.Panic || n.Op == ir.FuncRef || n.Op == ir.Proc ||
		slices.ContainsFunc(n.Kids, hasCalls)
}

// worthKeeping is false for a large function that only computes.
func worthKeeping(fn *ir.Func) bool {
	if hasCalls(fn.Body) {
		return true
	}
	size := 0
	fn.Body.Walk(func(*ir.Node) { size++ })
	return size <= limits.PlainNodes && fn.Flags&ir.OnMainThread == 0
}
