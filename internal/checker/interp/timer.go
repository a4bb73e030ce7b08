package interp

import (
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// timers makes the calls of packages time and context.
func (r *run) timers(st *state, n *ir.Node, op models.Op, arg func(int) *Value) ([]*state, bool) {
	switch op {
	case models.Timer:
		timer := r.allocate(st, n, 0, r.zero)
		r.spawn(st, n, launch{kind: Timer, callee: arg(1), done: timer})
		return returns(st, timer), true
	case models.ContextCallback:
		l := launch{kind: ContextCallback, callee: arg(1), done: r.key(n, "callback")}
		if r.cancelsOnlyByHand(arg(0)) {
			l.waits = arg(0)
		}
		r.spawn(st, n, l)
		return returns(st, r.closure(models.StopFunc, l.done)), true
	case models.Stop:
		if len(n.Kids[2].Kids) == 0 {
			return returns(st), true
		}
		late := st.clone()
		r.wait(st, &acquisition{token: arg(0)}) // it never ran, so nothing overlaps it
		return append(returns(st, r.int(1)), returns(late, r.nul)...), true
	case models.Cancel:
		r.release(st, n, arg(0))
		r.noteCancelled(st, arg(0))
		return returns(st), true
	case models.Cause:
		return returns(st, r.contextError(st, n, arg(0))), true
	case models.Background:
		return returns(st, r.intern(valueKey{kind: object, s: byHand}, 0)), true
	case models.WithCancel, models.WithDeadline:
		key := valueKey{kind: object, a: r.frame.scope, node: n}
		if op == models.WithCancel && r.cancelsOnlyByHand(arg(0)) {
			key.s = byHand
		}
		ctx := r.intern(key, 0)
		return returns(st, ctx, r.closure(models.CancelFunc, ctx)), true
	}
	return nil, false
}

// byHand marks a context that nothing but its cancel function ends.
const byHand = "context"

func (r *run) cancelsOnlyByHand(ctx *Value) bool { return ctx.kind == object && ctx.s == byHand }

func (r *run) noteCancelled(st *state, ctx *Value) {
	st.facts = st.facts.put(r.name(doneOp, ctx, nil).id, r.failure())
}

func (r *run) contextError(st *state, n *ir.Node, ctx *Value) *Value {
	if r.cancelsOnlyByHand(ctx) && ctx.node == nil {
		return r.nul // nothing can cancel the background
	}
	if st.facts.get(r.name(doneOp, ctx, nil).id) != nil {
		return r.failure()
	}
	return r.fresh(n, 0, errorish)
}

// awaitCancel orders the path after the context's cancel, unless something else may end it first.
func (r *run) awaitCancel(st *state, ctx *Value) {
	r.noteCancelled(st, ctx)
	if r.cancelsOnlyByHand(ctx) || r.thread.Parent == nil {
		r.acquire(st, ctx)
	}
}
