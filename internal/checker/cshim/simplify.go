package cshim

import "github.com/graphvet/graphvet/internal/checker/ir"

// simplifyRounds bounds the chains of dead stores that are removed.
const simplifyRounds = 6

// simplifier removes the statements of one function that nothing depends on.
type simplifier struct {
	read    map[int64]bool // locals
	jumped  map[int64]bool // labels
	changed bool
}

func simplify(f *ir.Func) {
	for range simplifyRounds {
		s := simplifier{read: map[int64]bool{}, jumped: map[int64]bool{}}
		if f.Results > 0 {
			s.read[int64(len(f.Params))] = true
		}
		s.mark(f.Body, -1)
		if f.Body.Kids = s.list(nil, f.Body.Kids); !s.changed {
			return
		}
	}
}

// mark finds the locals that are read, other than to compute the local self.
func (s *simplifier) mark(n *ir.Node, self int64) {
	switch {
	case n.Op == ir.Local && n.Int != self:
		s.read[n.Int] = true
	case n.Op == ir.Jump:
		s.jumped[n.Int] = true
	case n.Op == ir.Store && n.Kids[0].Op == ir.Local:
		s.mark(n.Kids[1], n.Kids[0].Int)
	default:
		for _, k := range n.Kids {
			s.mark(k, self)
		}
	}
}

// list appends what is left of the statements to out.
func (s *simplifier) list(out, stmts []*ir.Node) []*ir.Node {
	for _, n := range stmts {
		out = s.statement(out, n)
		if k := len(out); k > 0 && (out[k-1].Op == ir.Jump || out[k-1].Op == ir.Return || out[k-1].Op == ir.Exit) {
			break
		}
	}
	return out
}

func (s *simplifier) statement(out []*ir.Node, n *ir.Node) []*ir.Node {
	dead := false
	switch n.Op {
	case ir.Store:
		dead = n.Kids[0].Op == ir.Local && !s.read[n.Kids[0].Int] || n.Kids[0].Op == ir.Unknown
	case ir.Block:
		if !s.jumped[n.Int] {
			return s.list(out, n.Kids)
		}
		dead = s.block(n)
	case ir.If:
		if cond := n.Kids[0]; cond.Op == ir.Const {
			s.changed = true
			if cond.Int != 0 {
				return s.statement(out, n.Kids[1])
			}
			return s.statement(out, n.Kids[2])
		}
		n.Kids[0] = truth(n.Kids[0])
		then, otherwise := s.block(n.Kids[1]), s.block(n.Kids[2])
		dead = then && otherwise
	case ir.Loop:
		s.block(n.Kids[0])
		s.block(n.Kids[2])
		s.block(n.Kids[3])
		n.Kids[1] = truth(n.Kids[1])
		if stores, ok := onlyArithmetic(n); ok {
			s.changed = true
			return append(out, stores...)
		}
	}
	if dead {
		s.changed = true
		return out
	}
	return append(out, n)
}

// block simplifies b in place, and reports whether it is empty.
func (s *simplifier) block(b *ir.Node) bool {
	if b.Kids = s.list(nil, b.Kids); !s.jumped[b.Int] {
		b.Int = 0
	}
	if n := len(b.Kids); n > 0 && b.Kids[n-1].Op == ir.Jump && b.Kids[n-1].Int == b.Int {
		b.Kids, s.changed = b.Kids[:n-1], true
	}
	return len(b.Kids) == 0
}

// onlyArithmetic reports whether a loop only computes locals, and forgets their values.
func onlyArithmetic(loop *ir.Node) (stores []*ir.Node, ok bool) {
	seen := map[int64]bool{}
	var visit func(*ir.Node) bool
	visit = func(n *ir.Node) bool {
		switch n.Op {
		case ir.Store:
			if to := n.Kids[0]; to.Op == ir.Local && !seen[to.Int] {
				seen[to.Int] = true
				stores = append(stores, ir.Expr(ir.Store, to, unknown()))
			}
			return n.Kids[0].Op == ir.Local
		case ir.Block, ir.If, ir.Loop:
			for _, k := range n.Kids {
				if !visit(k) {
					return false
				}
			}
			return true
		}
		return n.Op < ir.Block
	}
	ok = visit(loop)
	return stores, ok
}

// renumber closes the holes among the locals, in a copy of the body that shares no node.
func renumber(f *ir.Func) {
	fixed := int64(len(f.Params) + f.Results)
	numbers := map[int64]int64{}
	var clone func(*ir.Node) *ir.Node
	clone = func(n *ir.Node) *ir.Node {
		c := &ir.Node{Op: n.Op, Int: n.Int, Str: n.Str, Pos: n.Pos}
		if n.Op == ir.Local && n.Int >= fixed {
			if _, ok := numbers[n.Int]; !ok {
				numbers[n.Int] = fixed + int64(len(numbers))
			}
			c.Int = numbers[n.Int]
		}
		for _, k := range n.Kids {
			c.Kids = append(c.Kids, clone(k))
		}
		return c
	}
	f.Body = clone(f.Body)
	f.Locals = int(fixed) + len(numbers)
}
