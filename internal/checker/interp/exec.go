package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/reach"
)

// exec runs a statement in each of the states, which it may change, and returns
// those that reach the next statement. The others wait in the frame.
func (r *run) exec(n *ir.Node, states []*state) []*state {
	if r.steps += len(states); len(states) == 0 {
		return nil
	} else if r.steps > r.budget {
		r.limit(limitSteps)
		return nil
	}
	fr := r.frame
	fr.statement = n
	switch n.Op {
	case ir.Block:
		return r.block(n, states)
	case ir.Store:
		for _, st := range states {
			r.storeStatement(st, n)
		}
		return states
	case ir.If:
		return r.branch(n, states)
	case ir.Loop:
		return r.loop(n, r.mergeOutcomes(states))
	case ir.Select:
		var out []*state
		for _, arm := range n.Kids {
			out = append(out, r.exec(arm, cloneAll(states))...)
		}
		return r.merge(out)
	case ir.Jump:
		if fr.jumps == nil {
			fr.jumps = map[int64][]*state{}
		}
		fr.jumps[n.Int], fr.jumped = append(fr.jumps[n.Int], states...), fr.jumped+1
		return nil
	case ir.Return:
		for _, st := range states {
			r.leave(st, n)
		}
		return nil
	case ir.Exit:
		return nil
	}
	if len(states) > 1 && n.Op == ir.Call && !r.passesErrorOn(n) {
		states = r.mergeOutcomes(states)
	}
	var out []*state
	for _, st := range states {
		fr.statement = n
		out = append(out, r.effect(n, st)...)
	}
	if len(states) > 1 {
		out = r.merge(out)
	}
	return out
}

func (r *run) effect(n *ir.Node, st *state) []*state {
	if ch := n.Kids; (n.Op == ir.Send || n.Op == ir.Receive) && ch[0].Op == ir.Load && ch[0].Kids[0].Op == ir.Local && r.eval(st, ch[0]).isZero() {
		return nil // a nil channel switches a case off
	}
	switch n.Op {
	case ir.Call:
		return r.callStatement(n, st)
	case ir.Go:
		call := n.Kids[0]
		r.spawn(st, call, launch{kind: Goroutine, callee: r.eval(st, call.Kids[0]), args: r.evalAll(st, call.Kids[1].Kids)})
	case ir.Defer:
		r.deferCall(st, n.Kids[0])
	case ir.Send:
		ch, v := r.eval(st, n.Kids[0]).identity(), r.eval(st, n.Kids[1])
		if out, ok := r.post(st, n, ch, v); ok {
			return out
		}
		r.send(st, n, ch, v)
	case ir.Receive:
		item, open := r.receive(st, n, r.eval(st, n.Kids[0]).identity())
		r.assign(st, n.Kids[1], item, false)
		r.assign(st, n.Kids[2], open, false)
	case ir.Panic:
		if len(st.open) > 0 {
			site := r.site(n)
			st.panicked = &site
			r.leave(st, n)
		}
		return nil
	}
	return []*state{st}
}

// passesErrorOn reports whether the call is of a small helper, which may well be given the latest error.
func (r *run) passesErrorOn(call *ir.Node) bool {
	fn := r.prog.Func(call.Kids[0].Str)
	return call.Kids[0].Op == ir.FuncRef && (fn == nil || r.prog.Cost(fn) <= limits.PlainCost)
}

// mergeOutcomes joins the paths that were apart only because a call failed on some of them.
func (r *run) mergeOutcomes(states []*state) []*state {
	if !slices.ContainsFunc(states, func(st *state) bool { return st.failed }) {
		return states
	}
	for _, st := range states {
		st.failed = false
	}
	return r.merge(states)
}

func cloneAll(states []*state) []*state {
	out := make([]*state, len(states))
	for i, st := range states {
		out[i] = st.clone()
	}
	return out
}

func (r *run) block(n *ir.Node, states []*state) []*state {
	fr := r.frame
	for _, s := range n.Kids {
		if states = r.exec(s, states); len(states) == 0 {
			break
		}
	}
	jumped := fr.jumps[n.Int]
	if len(jumped) == 0 {
		return states
	}
	delete(fr.jumps, n.Int)
	return r.merge(append(slices.Clip(states), jumped...))
}

func (r *run) storeStatement(st *state, n *ir.Node) {
	to, v := n.Kids[0], r.eval(st, n.Kids[1])
	r.assign(st, to, v, n.Int == ir.Declares)
	holder := v.base()
	if to.Op == ir.Local && r.frame.Func.Addressed(to.Int) && holder.kind != object {
		holder = r.localAddress(st, to.Int)
	}
	if n.Str != "" {
		r.label(st, v, n.Str, 0)
		r.label(st, holder, n.Str, 0)
	}
	if n.Int == ir.Declares && n.Pos.Line > 0 && holder.about != nil && len(holder.about.holders) < limits.Elements {
		holder.about.holders = append(holder.about.holders, r.site(n))
	}
}

func (r *run) branch(n *ir.Node, states []*state) []*state {
	var out []*state
	var sure [2][]*state
	for _, st := range states {
		failed := st.failed
		st.failed = false
		cond := r.eval(st, n.Kids[0])
		if st.isOutside() && n.Pos.Line > 0 {
			r.tested[n] = cond
		}
		if cond.kind == derived && n.Pos.Line > 0 {
			r.noteComparison(n, cond)
		}
		switch t := r.truth(st, cond); {
		case t == Maybe && r.testsLostStatus(st, cond, states):
			out = append(out, r.splitOnLostStatus(n, st, cond)...)
		case t == Maybe:
			out = append(out, r.split(n, st, cond)...)
		default:
			if r.observe(st, cond, t == Yes, false); failed && len(states) > 1 {
				r.addCondition(st, n, OnFailure, cond, t == Yes)
			}
			sure[t-Yes] = append(sure[t-Yes], st)
		}
	}
	out = append(out, r.exec(n.Kids[1], sure[0])...)
	return r.merge(append(out, r.exec(n.Kids[2], sure[1])...))
}

// split runs both sides of a branch on an unknown condition.
func (r *run) split(n *ir.Node, st *state, cond *Value) []*state {
	fr := r.frame
	fr.tested |= cond.traits
	before, open := st.conditions, st.open
	restates := slices.ContainsFunc(st.open, func(o *Open) bool { return o.mayRestate(cond) })
	if restates {
		r.loseTrack(st)
	}
	var sides [2][]*state
	var added [2]*Condition
	var fails, returned [2]bool
	for i, side := range [...]*state{st.clone(), st} {
		r.assume(side, cond, i == 0)
		r.observe(side, cond, i == 0, false)
		kind := r.kindOf(side, cond, i == 0)
		if r.addCondition(side, n, kind, cond, i == 0); kind&OnCaptureFlag != 0 {
			fr.tested |= captureFlag
		}
		added[i] = side.conditions
		successes, jumped := fr.successes, fr.jumped
		sides[i] = r.exec(n.Kids[1+i], []*state{side})
		fails[i] = len(sides[i]) == 0 && fr.successes == successes && fr.jumped == jumped
		returned[i] = len(sides[i]) == 0 && fr.successes > successes && fr.jumped == jumped
	}
	for i, c := range added {
		if c != before && returned[1-i] && c.kind&OnMemory != 0 && len(open) > 0 {
			c.lasting = true
		}
	}
	for i, side := range sides {
		for _, s := range side {
			// What follows a check that rejects bad input does not depend on it.
			if fails[1-i] && s.conditions == added[i] && added[i] != before && added[i].kind&OnCaptureFlag == 0 && validates(cond) && r.rejects(n, 1-i) {
				s.conditions = before
			}
		}
	}
	if cond.traits&(stateful|status|counting) != 0 && cond.traits&errorish == 0 {
		r.trustConditionalEnd(open, sides)
	}
	out := append(sides[0], sides[1]...) //nolint:gocritic // the sides are not used again
	if restates && len(sides[0]) > 0 && len(sides[1]) > 0 {
		regainTrack(open, out)
	}
	return out
}

// rejects reports whether a side of the branch, which does not succeed, is an error and not just an answer of "no".
func (r *run) rejects(branch *ir.Node, side int) bool {
	fn := r.frame.Func
	return fn.Flags&(ir.ReturnsBool|ir.ReturnsRef) == 0 || r.reach.Ways(fn, branch)[side] != reach.GoesOn
}
