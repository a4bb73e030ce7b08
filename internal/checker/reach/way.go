package reach

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// Way is what is left for a function to do from some point on. It tells a
// check, whose other side gives up, from a choice between two ways to do a job.
type Way uint8

// The ways.
const (
	GoesOn  Way = iota // it does some work, or returns something of use
	GivesUp            // it does nothing more
	Fails              // it returns an error, or panics

	// returnsError is Fails, unless the error turns out to be the outcome of some work.
	returnsError
)

// Ways returns the ways of the two sides of an If in fn.
func (g *Graph) Ways(fn *link.Func, branch *ir.Node) [2]Way {
	if g.ways[fn] == nil {
		w := &wayFinder{g.prog, fn, map[*ir.Node][2]Way{}, map[int64]Way{}}
		w.before(fn.Code(), GivesUp)
		g.ways[fn] = w.sides
	}
	return g.ways[fn][branch]
}

// wayFinder walks a function backwards.
type wayFinder struct {
	prog   *link.Program
	fn     *link.Func
	sides  map[*ir.Node][2]Way
	labels map[int64]Way
}

// before returns the way at the start of n, given the way after it.
func (w *wayFinder) before(n *ir.Node, after Way) Way {
	switch n.Op {
	case ir.Block:
		w.labels[n.Int] = after
		for _, s := range slices.Backward(n.Kids) {
			after = w.before(s, after)
		}
		return after
	case ir.Jump:
		return w.labels[n.Int]
	case ir.Return:
		return GivesUp
	case ir.Panic, ir.Exit:
		return Fails
	case ir.If:
		yes, no := min(w.before(n.Kids[1], after), Fails), min(w.before(n.Kids[2], after), Fails)
		w.sides[n] = [2]Way{yes, no}
		return min(yes, no)
	case ir.Loop:
		w.before(n.Kids[0], GoesOn)
		w.before(n.Kids[2], GivesUp)
	case ir.Select:
		for _, arm := range n.Kids {
			w.before(arm, after)
		}
	case ir.Store:
		return w.beforeStore(n.Kids[0], n.Kids[1], after)
	case ir.Call:
		callee := n.Kids[0]
		if callee.Op == ir.FuncRef && models.Of(callee.Str).Op != models.None {
			return after
		}
		if after == returnsError && callee.Op == ir.FuncRef && !w.prog.EffectsOf(callee.Str).Has(effect.CUDA|effect.Dynamic) && !models.IsOfRuntime(callee.Str) && len(n.Kids[2].Kids) == 1 {
			return Fails // it makes the error
		}
	}
	if after == Fails {
		return Fails
	}
	return GoesOn
}

func (w *wayFinder) beforeStore(to, v *ir.Node, after Way) Way {
	first := int64(w.fn.Captured + len(w.fn.Params))
	isResult := to.Op == ir.Local && to.Int >= first && to.Int < first+int64(w.fn.Results)
	isLast := isResult && to.Int == first+int64(w.fn.Results)-1
	isZero := v.Op == ir.Const && v.Int == 0 || v.Op == ir.Struct && len(v.Kids) == 0
	switch {
	case after != GivesUp, to.Op == ir.Local && !isResult, isResult && isZero:
		return after
	case isLast && (v.Op == ir.Failure || v.Op == ir.Const && w.fn.Flags&ir.Foreign != 0):
		return Fails
	case isLast && w.fn.Flags&ir.ReturnsError != 0:
		return returnsError
	case isResult && v.Op == ir.Const:
		return GivesUp
	}
	return GoesOn
}
