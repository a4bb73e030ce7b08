package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

func (r *run) lock(st *state, n *ir.Node, addr *Value, shared bool) {
	key := r.name("section", r.key(n, ""), addr)
	if r.sections[key] == nil {
		r.sections[key] = &section{}
	}
	if len(st.locks) < limits.HeldLocks {
		st.locks = append(slices.Clip(st.locks), Lock{addr, shared, r.sections[key]})
	}
	if handed := len(r.trace.releases[addr])+len(r.previous.releases[addr]) > 0; handed {
		r.wait(st, &acquisition{token: addr, weak: shared})
	}
}

// unlock releases a lock. One that another goroutine took is handed back, which orders the two.
func (r *run) unlock(st *state, n *ir.Node, addr *Value) {
	i := slices.IndexFunc(st.locks, func(l Lock) bool { return l.addr == addr })
	if i < 0 && r.thread.Parent == nil {
		i = slices.IndexFunc(st.locks, func(l Lock) bool { return l.addr.traits&addr.traits&vague != 0 })
	}
	if i < 0 {
		r.release(st, n, addr)
		return
	}
	if now, s := r.now(st), st.locks[i].section; !r.unwinding.inPanic() && len(s.unlocks) < limits.Elements {
		s.unlocks = append(s.unlocks, &now)
	}
	st.locks = slices.Delete(slices.Clone(st.locks), i, i+1)
}

func (r *run) unpin(st *state) {
	if st.pins == 1 {
		st.change(func(o *Open) { o.unpinned = o.unpinned || o.Begin.Executor == nil })
		st.context = st.context.loosened()
	}
	st.pins = max(st.pins-1, 0)
}

func (r *run) tryLock(st *state, n *ir.Node, addr *Value, shared bool, got, refused *Value) []*state {
	other := st.clone()
	r.lock(st, n, addr, shared)
	if len(n.Kids[2].Kids) == 0 {
		return returns(st)
	}
	return append(returns(st, got), returns(other, refused)...)
}

// fitsTwice reports whether two holders of the weight are known to fit in the semaphore.
func (r *run) fitsTwice(st *state, sem, weight *Value) bool {
	size, knownSize := r.number(st, r.stored(st, sem))
	w, knownWeight := r.number(st, weight)
	return knownSize && knownWeight && 2*w <= size
}

func (r *run) callLocked(st *state, n *ir.Node, addr, fn *Value) []*state {
	r.lock(st, n, addr, false)
	out := r.invoke(st, n, fn, nil)
	for _, end := range out {
		r.unlock(end, n, addr)
	}
	return out
}

// once runs fn on each path that has not seen it run. Every goroutine does so
// in the same scope, so they all make the same objects.
func (r *run) once(st *state, n *ir.Node, addr, fn *Value) []*state {
	if addr.base().kind == global && !r.carries(st, []*Value{fn}, effect.CUDA|effect.Spawns) {
		return returns(st) // it has most likely run already
	}
	ran := r.field(addr, ".ran", 0)
	if c := st.heap.get(ran.id); c != nil && r.truth(st, c.val) != No && (c.val.kind != choice || len(st.open) == 0) {
		r.acquire(st, addr)
		return returns(st, r.load(st, r.field(addr, ".result", 0)))
	}
	if r.write(st, ran, r.int(1)); st.isOutside() {
		r.tested[n] = ran
	}
	scope := r.frame.scope
	r.frame.scope = r.name("once", addr, nil)
	pins, conditions := st.pins, st.conditions
	if !addr.isLocal() {
		r.addCondition(st, n, OnFlag, nil, true) // it may have run before
	}
	out := r.callLocked(st, n, addr, fn)
	r.frame.scope = scope
	for _, end := range out {
		if end.conditions = conditions; r.thread.Parent != nil {
			end.pins = pins // only the first goroutine would have it
		}
		if len(end.results) > 0 {
			r.store(end, r.field(addr, ".result", 0), end.results[0])
		}
		r.release(end, n, addr)
		r.wait(end, &acquisition{token: addr})
	}
	return out
}

// condWait gives up the latest lock and takes it again, which ends its critical section.
func (r *run) condWait(st *state, n *ir.Node, cond *Value) {
	if len(st.locks) > 0 {
		held := st.locks[len(st.locks)-1]
		r.unlock(st, n, held.addr)
		r.lock(st, n, held.addr, held.shared)
	}
	r.acquire(st, cond)
}
