package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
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
		return r.loop(n, states)
	case ir.Select:
		var out []*state
		for _, arm := range n.Kids {
			out = append(out, r.exec(arm, cloneAll(states))...)
		}
		return r.merge(out)
	case ir.Jump:
		fr.jumps = append(fr.jumps, jump{n.Int, states})
		return nil
	case ir.Return:
		for _, st := range states {
			r.leave(st, n)
		}
		return nil
	case ir.Exit:
		return nil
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
		r.send(st, n, r.eval(st, n.Kids[0]).identity(), r.eval(st, n.Kids[1]))
	case ir.Receive:
		item, open := r.receive(st, n, r.eval(st, n.Kids[0]).identity())
		r.assign(st, n.Kids[1], item, false)
		r.assign(st, n.Kids[2], open, false)
	case ir.Panic:
		if r.followsPanics(st) {
			site := r.site(n)
			st.panicked = &site
			r.leave(st, n)
		}
		return nil
	}
	return []*state{st}
}

// followsPanics reports whether a panic now could matter to a capture.
func (r *run) followsPanics(st *state) bool {
	return len(st.open) > 0 || r.summarising && r.panics == nil && r.thread.Parent == nil
}

func cloneAll(states []*state) []*state {
	out := make([]*state, len(states))
	for i, st := range states {
		out[i] = st.clone()
	}
	return out
}

// jump is the states that wait for the end of a labelled Block.
type jump struct {
	label  int64
	states []*state
}

func (r *run) block(n *ir.Node, states []*state) []*state {
	fr := r.frame
	earlier := len(fr.jumps)
	for _, s := range n.Kids {
		if states = r.exec(s, states); len(states) == 0 {
			break
		}
	}
	if n.Int == 0 || len(fr.jumps) == earlier {
		return states
	}
	pending := slices.DeleteFunc(fr.jumps[earlier:], func(j jump) bool {
		if j.label == n.Int {
			states = append(slices.Clip(states), j.states...)
		}
		return j.label == n.Int
	})
	fr.jumps = fr.jumps[:earlier+len(pending)]
	return r.merge(states)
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
	if n.Int == ir.Declares && n.Pos.Line > 0 && holder.about != nil && len(holder.about.holders) < maxTracked {
		holder.about.holders = append(holder.about.holders, r.site(n))
	}
}

func (r *run) branch(n *ir.Node, states []*state) []*state {
	var out []*state
	var sure [2][]*state
	for _, st := range states {
		cond := r.eval(st, n.Kids[0])
		switch t := r.truth(st, cond); {
		case t == Maybe && r.testsLostStatus(st, cond, states):
			out = append(out, r.splitOnLostStatus(n, st, cond)...)
		case t == Maybe:
			out = append(out, r.split(n, st, cond)...)
		default:
			r.observe(st, cond, t == Yes, false)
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
	if slices.ContainsFunc(st.open, func(o *Open) bool { return o.mayRestate(cond) }) {
		r.loseTrack(st)
	}
	before, open := st.doubts, st.open
	var sides [2][]*state
	var added [2]*Doubt
	var fails [2]bool
	for i, side := range [...]*state{st.clone(), st} {
		r.assume(side, cond, i == 0)
		r.observe(side, cond, i == 0, false)
		kind, on := r.doubtOf(cond, i == 0)
		r.addDoubt(side, kind, on)
		added[i] = side.doubts
		successes, jumps := fr.successes, len(fr.jumps)
		sides[i] = r.exec(n.Kids[1+i], []*state{side})
		fails[i] = len(sides[i]) == 0 && fr.successes == successes && len(fr.jumps) == jumps
	}
	for i, side := range sides {
		for _, s := range side {
			// What follows a check that rejects bad input is not in doubt.
			if fails[1-i] && s.doubts == added[i] && validates(cond) {
				s.doubts = before
			}
		}
	}
	if cond.traits&(stateful|status|counting) != 0 && cond.traits&errorish == 0 {
		r.trustConditionalEnd(open, sides)
	}
	return append(sides[0], sides[1]...)
}
