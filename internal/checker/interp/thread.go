package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// A goroutine is run where it is started, on a copy of the state. What it
// needs from later code, such as messages and flags, comes from the pass before.

// launch describes a goroutine that is about to start.
type launch struct {
	kind    ThreadKind
	callee  *Value
	args    []*Value
	copy    int64  // tells apart goroutines that one statement starts
	waits   *Value // a token that it acquires first
	holds   *Value // a lock that it holds throughout
	done    *Value // a token that it releases last
	awaited bool   // it runs alone, unless it says otherwise
}

func (r *run) now(st *state) Moment {
	return Moment{Thread: r.thread, Seq: r.tick(), Locks: st.locks, released: st.released, acquired: st.acquired, task: st.task}
}

// spawn returns the goroutine, or nil if it is not followed.
func (r *run) spawn(st *state, n *ir.Node, l launch) *Thread {
	key := r.intern(valueKey{kind: name, s: "go", a: r.frame.scope, node: n, n: l.copy}, 0)
	callee := l.callee.identity()
	r.noteShared(st, n, append(slices.Clip(l.args), callee)...)
	effects := ^effect.Set(0)
	if callee.kind == closure && !r.givenProc(l.args) {
		effects = r.prog.EffectsOf(callee.s)
	}
	t := r.threads[key]
	switch {
	case t != nil:
	case !effects.Has(effect.Acts):
		r.havoc(st, callee, 0)
		return nil
	case len(r.threads) >= limits.Threads:
		if effects.Has(effect.CUDA) {
			r.limit(limitThreads)
		}
		return nil
	default:
		origin := r.now(st)
		t = &Thread{Kind: l.kind, Parent: r.thread, Start: r.site(n), key: key, origin: &origin}
		r.threads[key], r.concurrent = t, true
		r.contested = r.contested || !l.awaited && r.mayContest(callee, effects, l.args, st)
		r.runThread(st, n, t, l)
	}
	st.released, st.epoch = st.released.put(key.id, true), key
	if t.calls {
		r.remember(st, key)
	}
	return t
}

// mayContest reports whether a goroutine may make CUDA calls. In a small program that is not worth working out.
func (r *run) mayContest(callee *Value, effects effect.Set, args []*Value, st *state) bool {
	fn := r.prog.Func(callee.s)
	return r.prog.IsNarrow(r.root) || effects.Has(effect.CUDA|effect.Lends) || r.givenWork(st, append(slices.Clip(args), callee)) ||
		fn != nil && r.frame.Depth <= limits.Depth && r.reach.Effects(fn).Has(effect.CUDA)
}

func (r *run) runThread(parent *state, n *ir.Node, t *Thread, l launch) {
	st := &state{
		locals: parent.locals, heap: parent.heap, facts: parent.facts, marks: parent.marks, task: parent.task, owned: parent.owned,
		seen: parent.seen.put(r.thread.key.id, r.thread.writes), epoch: r.name("started", t.key, nil),
	}
	fr, outer, scope := r.frame, r.goroutine, r.frame.scope
	r.goroutine, fr.scope = goroutine{thread: t, active: map[*link.Func]int{}, repeated: outer.repeated, firstStep: r.steps}, t.key
	started := r.steps
	defer func() { outer.firstStep += r.steps - started; r.goroutine, fr.scope, fr.statement = outer, scope, n }()
	if r.nesting++; r.nesting > limits.ThreadNesting {
		r.nesting--
		return // a goroutine that starts itself
	}
	defer func() { r.nesting-- }()
	if l.waits != nil {
		r.acquire(st, l.waits)
	}
	if l.holds != nil {
		r.lock(st, n, l.holds, false)
	}
	for _, end := range r.invoke(st, n, l.callee, l.args) {
		if l.done != nil && end.panicked == nil {
			r.release(end, n, l.done)
		}
	}
}

// release is a point that other threads can order themselves after.
type release struct {
	Moment
	key    *Value
	heap   *pmap[*cell]
	writes int // how many its thread had made
}

// acquisition is the latest wait of a path on a token.
type acquisition struct {
	token   *Value
	seq     int
	message *Value // if set, its sender's later releases do not count
	weak    bool   // goroutines that are started later do not inherit it
}

func (r *run) release(st *state, n *ir.Node, token *Value) *release {
	if r.unwinding.inPanic() {
		return &release{Moment: r.now(st), key: token}
	}
	rel := &release{Moment: r.now(st), key: r.name("release", r.key(n, ""), token), heap: st.heap, writes: r.thread.writes}
	r.trace.releases[token] = append(r.trace.releases[token], rel)
	if token.traits&vague != 0 || r.closes[token] {
		r.trace.releases[nil] = append(r.trace.releases[nil], rel)
	}
	st.released = st.released.put(rel.key.id, true)
	return rel
}

func (r *run) acquire(st *state, token *Value) {
	r.noteWaited()
	r.wait(st, &acquisition{token: token})
	list := r.trace.releases[token]
	if len(r.previous.releases[token]) > len(list) {
		list = r.previous.releases[token]
	}
	for _, rel := range slices.Backward(list[max(0, len(list)-limits.HandOvers):]) {
		r.handOver(st, rel)
	}
}

func (r *run) wait(st *state, a *acquisition) {
	a.seq = r.tick()
	st.acquired = st.acquired.put(a.token.id, a)
}

// handOver shows the thread what others had written by the release.
func (r *run) handOver(st *state, rel *release) {
	if rel.Thread.key == r.thread.key || rel.writes <= st.seen.get(rel.Thread.key.id) {
		return
	}
	seen := st.seen
	st.heap = st.heap.merge(rel.heap, offer, func(mine, theirs *cell) *cell {
		if r.steps++; theirs.writer == r.thread.key || theirs.count <= seen.get(theirs.writer.id) && mine != nil {
			return mine
		}
		st.seen = st.seen.put(theirs.writer.id, max(theirs.count, st.seen.get(theirs.writer.id)))
		return theirs
	})
	st.seen = st.seen.put(rel.Thread.key.id, rel.writes)
}
