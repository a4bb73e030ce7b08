package interp

import (
	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// A loop is run twice, each turn with objects and goroutines of its own. That
// is enough to see two workers share a graph, and to see that they do not. A
// loop over a short known slice, or over a channel, gets a turn for each item.

// cursor is the progress of the innermost loop.
type cursor struct {
	turn int
	more bool // a channel has another message for it
}

func (r *run) loop(n *ir.Node, states []*state) []*state {
	fr, outerCursor, repeated := r.frame, r.cursor, r.repeated
	outer, here := fr.scope, &cursor{}
	r.cursor = here
	fr.loops++
	defer func() { fr.scope, fr.loops, r.cursor, r.repeated = outer, fr.loops-1, outerCursor, repeated }()

	turns := 1
	if r.matters(n) && repeated < limits.RepeatedLoops {
		turns = 2
	}
	endless := n.Kids[1].Op == ir.Const && n.Kids[1].Int != 0
	var done, skipped []*state
	for ; len(states) > 0; here.turn++ {
		fr.scope = r.intern(valueKey{kind: name, a: outer, node: n, n: int64(here.turn)}, 0)
		if here.turn == 1 {
			r.repeated++
		}
		asked := here.more && here.turn < limits.Messages
		if here.more && !asked {
			r.limit(limitMessages)
		}
		here.more = false
		var enter []*state
		for _, st := range r.exec(n.Kids[0], states) {
			cond := r.eval(st, n.Kids[1])
			t := r.loopTruth(st, cond)
			again := here.turn < turns || asked || t == Yes && n.Int == ir.Unrolled && turns > 1 && here.turn < limits.Elements
			switch {
			case t == No || !again && !endless:
				if t == Maybe {
					r.assume(st, cond, false)
				}
				if r.observe(st, cond, false, true); st.conditions != nil && st.conditions.Site.Node == n {
					st.conditions = st.conditions.next
				}
				done = append(done, st)
			case again:
				if t == Maybe && here.turn == 0 {
					skipped = append(skipped, st.clone())
					if len(st.open) > 0 && r.mayNotRun(cond) {
						r.addCondition(st, n, OnState, cond, true)
					}
				}
				enter = append(enter, st)
			}
		}
		states = r.exec(n.Kids[3], r.exec(n.Kids[2], enter))
	}
	// A loop is taken to run at least once, or "for range n { <-done }" would join nothing.
	if len(done) == 0 {
		done = skipped
	}
	return r.merge(done)
}

// mayNotRun reports whether a loop makes up for something that is missing, and
// does not just count from a constant through its work.
func (r *run) mayNotRun(cond *Value) bool {
	counts := cond.kind == derived && cond.s == opLess && cond.a.kind <= counter
	return cond.traits&stateful != 0 && !counts && cond.kind == derived || r.changesWhatItTests(r.frame.Func, cond)
}

// loopTruth is truth, with counters taken at their value.
func (r *run) loopTruth(st *state, cond *Value) Answer {
	switch {
	case cond.kind != derived:
	case cond.s == opNot:
		return r.loopTruth(st, cond.a).not()
	case cond.s == opAnd && (r.loopTruth(st, cond.a) == No || r.loopTruth(st, cond.b) == No):
		return No
	case cond.s == opLess:
		if x, y := r.known(st, cond.a), r.known(st, cond.b); x.kind <= counter && y.kind <= counter {
			return answer(x.n < y.n)
		}
	}
	return r.truth(st, cond)
}

// matters reports whether a second turn of the loop could show anything new.
func (r *run) matters(loop *ir.Node) bool {
	result, ok := r.loopMatters[loop]
	if !ok {
		loop.Walk(func(n *ir.Node) {
			switch n.Op {
			case ir.Go, ir.Send, ir.Receive, ir.Append:
				result = true
			case ir.Store:
				result = result || loop.Int == ir.Unrolled && n.Kids[0].Op == ir.Index && n.Kids[1].Op == ir.Index // the addresses of a kernel's arguments
			case ir.Call:
				callee := n.Kids[0]
				result = result || callee.Op != ir.FuncRef || n.Int&ir.RawVariadic != 0 ||
					r.prog.EffectsOf(callee.Str).Has(effect.Acts)
			}
		})
		r.loopMatters[loop] = result
	}
	return result
}
