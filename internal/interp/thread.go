package interp

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/ir"
	"github.com/graphvet/graphvet/internal/program"
)

// A goroutine is run where it is started, on a copy of the state. What it
// needs from later code, such as messages and flags, comes from the pass before.

// maxThreads is the most goroutines in one run.
const maxThreads = 400

// launch describes a goroutine that is about to start.
type launch struct {
	kind   ThreadKind
	callee *Value
	args   []*Value
	copy   int64  // tells apart goroutines that one statement starts
	waits  *Value // a token that it acquires first
	holds  *Value // a lock that it holds throughout
	done   *Value // a token that it releases last
}

func (r *run) now(st *state) Moment {
	return Moment{Thread: r.thread, Seq: r.tick(), Locks: st.locks, released: st.released, acquired: st.acquired, task: st.task}
}

func (r *run) spawn(st *state, n *ir.Node, l launch) {
	key := r.intern(valueKey{kind: name, s: "go", a: r.frame.scope, node: n, n: l.copy}, 0)
	callee := l.callee.identity()
	r.noteShared(st, n, append(slices.Clip(l.args), callee)...)
	effects := ^program.Effects(0)
	if callee.kind == closure && !r.givenProc(l.args) {
		effects = r.prog.EffectsOf(callee.s)
	}
	t := r.threads[key]
	switch {
	case t != nil:
	case !effects.Has(^program.Panics):
		r.havoc(st, callee, 0)
		return
	case len(r.threads) >= maxThreads:
		if effects.Has(program.CUDA) {
			r.limit(limitThreads)
		}
		return
	default:
		origin := r.now(st)
		t = &Thread{Kind: l.kind, Parent: r.thread, Start: r.site(n), key: key, origin: &origin}
		r.threads[key], r.concurrent = t, true
		r.runThread(st, n, t, l)
	}
	st.released, st.epoch = st.released.put(key.id, true), key
	if t.calls {
		r.remember(st, key)
	}
}

func (r *run) runThread(parent *state, n *ir.Node, t *Thread, l launch) {
	st := &state{
		locals: parent.locals, heap: parent.heap, facts: parent.facts, marks: parent.marks, task: parent.task,
		seen: parent.seen.put(r.thread.key.id, r.thread.writes), epoch: r.name("started", t.key, nil),
	}
	fr, outer, scope := r.frame, r.goroutine, r.frame.scope
	r.goroutine, fr.scope = goroutine{thread: t, active: map[*program.Func]int{}, repeated: outer.repeated}, t.key
	defer func() { r.goroutine, fr.scope, fr.statement = outer, scope, n }()
	if r.nesting++; r.nesting > maxNesting {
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

// maxNesting is how deep goroutines that start goroutines are followed.
const maxNesting = 4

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
	if token.traits&vague != 0 {
		r.trace.releases[nil] = append(r.trace.releases[nil], rel)
	}
	r.signals = append(r.signals, signal{token, true, len(r.trace.Events), r.thread})
	st.released = st.released.put(rel.key.id, true)
	return rel
}

// maxHandOvers is how many of a token's latest releases show their writes to an acquire.
const maxHandOvers = 4

func (r *run) acquire(st *state, token *Value) {
	r.noteWaited()
	r.wait(st, &acquisition{token: token})
	list := r.trace.releases[token]
	if len(r.before.releases[token]) > len(list) {
		list = r.before.releases[token]
	}
	for _, rel := range slices.Backward(list[max(0, len(list)-maxHandOvers):]) {
		r.handOver(st, rel)
	}
}

func (r *run) wait(st *state, a *acquisition) {
	a.seq = r.tick()
	st.acquired = st.acquired.put(a.token.id, a)
	r.signals = append(r.signals, signal{a.token, false, len(r.trace.Events), r.thread})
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

// flag is what the threads write to one address while they overlap.
type flag struct {
	writers       []*Value
	zero, nonzero bool
}

// share notes a write that another thread may see, and makes it a release for
// any thread that branches on the value.
func (r *run) share(st *state, addr, v *Value) {
	if !r.concurrent {
		return
	}
	if v.kind == aggregate {
		for i := 0; i < len(v.list); i += 2 {
			r.share(st, r.part(addr, v.list[i]), v.list[i+1])
		}
		return
	}
	f := r.flags[addr]
	if f == nil {
		f = &flag{}
		r.flags[addr] = f
	}
	if !slices.Contains(f.writers, r.thread.key) && len(f.writers) < 2 {
		f.writers = append(f.writers, r.thread.key)
	}
	t := r.truth(st, v)
	f.zero, f.nonzero = f.zero || t != Yes, f.nonzero || t != No
	for _, nonzero := range [...]bool{false, true} {
		if token := r.name("flag", addr, r.bool(nonzero)); r.before.watched[token] && t != answer(!nonzero) {
			r.release(st, r.frame.statement, token)
		}
	}
}

// sharedFlag returns what another thread writes to addr, or nil.
func (r *run) sharedFlag(addr *Value) *flag {
	if f := r.before.flags[addr]; f != nil && (len(f.writers) > 1 || f.writers[0] != r.thread.key) {
		return f
	}
	return nil
}

// volatile reports whether another thread may have changed addr since this one learnt its value.
func (r *run) volatile(st *state, addr *Value) bool {
	if st.epoch == nil || r.sharedFlag(addr) == nil {
		return false
	}
	c := st.heap.get(addr.id)
	return c == nil || c.epoch != st.epoch
}

func (r *run) isOneWayFlag(v *Value) bool {
	if v.kind != content {
		return false
	}
	f := r.sharedFlag(v.a)
	return f != nil && f.zero != f.nonzero
}

// observe orders a path after the write of a flag that it has branched on. A
// flag that goes both ways proves nothing, unless a lock holds it still or the
// thread spun until it changed.
func (r *run) observe(st *state, cond *Value, holds, spun bool) {
	if !r.concurrent {
		return
	}
	v, nonzero := tested(cond, holds)
	outcomes := []bool{nonzero}
	switch {
	case v.kind == derived && v.s == opAnd && nonzero:
		r.observe(st, v.a, true, spun)
		r.observe(st, v.b, true, spun)
		return
	case v.kind == derived && (v.s == opEq || v.s == opLess):
		if outcomes = []bool{false, true}; v.a.kind == content {
			v = v.a
		} else {
			v = v.b
		}
	}
	if v.kind != content || r.sharedFlag(v.a) == nil || len(st.locks) == 0 && !r.isOneWayFlag(v) && len(outcomes) == 1 && !spun {
		return
	}
	for _, nonzero := range outcomes {
		token := r.name("flag", v.a, r.bool(nonzero))
		r.watched[token] = true
		r.wait(st, &acquisition{token: token})
	}
}

func (r *run) lock(st *state, n *ir.Node, addr *Value, shared bool) {
	key := r.name("section", r.key(n, ""), addr)
	if r.sections[key] == nil {
		r.sections[key] = &section{}
	}
	if len(st.locks) < maxAlternatives*2 {
		st.locks = append(slices.Clip(st.locks), Lock{addr, shared, r.sections[key]})
	}
	if handed := len(r.trace.releases[addr])+len(r.before.releases[addr]) > 0; handed {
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
		r.unbalanced = r.unbalanced || r.thread.Parent == nil && n.Op == ir.Call
		return
	}
	if now, s := r.now(st), st.locks[i].section; !r.unwinding.inPanic() && len(s.unlocks) < maxTracked {
		s.unlocks = append(s.unlocks, &now)
	}
	st.locks = slices.Delete(slices.Clone(st.locks), i, i+1)
}

func (r *run) unpin(st *state) {
	if st.pins == 0 {
		r.unbalanced = true
	} else if st.pins--; st.pins == 0 {
		st.change(func(o *Open) { o.unpinned = true })
	}
}

// handler is an HTTP handler that has been registered, and where.
type handler struct {
	callee *Value
	node   *ir.Node
}

// collectHandlers keeps the handlers that an opaque call is given. They start when something serves.
func (r *run) collectHandlers(st *state, n *ir.Node, callee *Value, args []*Value) {
	fromHTTP := strings.Contains(callee.s, "net/http")
	for _, v := range args {
		if v = v.present(); v.kind == object && fromHTTP {
			v = r.load(st, r.field(v, "net/http.Server.Handler", 0)).present()
		}
		if t := r.prog.Type(v.s); v.kind == box && t != nil && fromHTTP && program.MethodOf(t, program.ServeHTTP) != nil {
			v = r.intern(valueKey{kind: method, s: program.ServeHTTP, a: v, b: r.intern(valueKey{kind: text}, 0)}, 0)
		} else if fn := r.prog.Func(v.unboxed().s); v.unboxed().kind != closure || fn == nil || fn.Flags&ir.Handler == 0 {
			continue
		}
		if !slices.ContainsFunc(r.handlers, func(h handler) bool { return h.callee == v }) {
			r.handlers = append(r.handlers, handler{v, n})
		}
	}
	if short := callee.s[strings.LastIndexByte(callee.s, '.')+1:]; fromHTTP && strings.Contains(short, "Serve") && short != "NewServeMux" && short != "ServeHTTP" {
		r.serve(st, n)
	}
}

// serve starts two requests to each handler.
func (r *run) serve(st *state, n *ir.Node) {
	handlers := r.handlers
	r.handlers = nil
	for i, h := range handlers {
		for request := range 2 {
			id := 2*i + request
			r.spawn(st, n, launch{kind: Handler, callee: h.callee, copy: int64(id), args: []*Value{r.fresh(n, -2*id-2, stateful), r.fresh(n, -2*id-3, stateful)}})
		}
	}
}
