package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// message is one value that is sent on a channel.
type message struct {
	*release
	key, value *Value
}

// task says which message a goroutine is working on. Only one of the
// goroutines that could receive a message does.
type task struct {
	message  *Value
	receiver *Thread
	seq      int
}

// capacity returns that of the channel, or -1.
func (r *run) capacity(ch *Value) int64 {
	if ch.kind == channel {
		return ch.n
	}
	if made := r.slotOf(ch); made != nil && made.Op == ir.Chan {
		return made.Kids[0].Int
	}
	return -1
}

// asLock handles a channel that one goroutine both sends on and receives from:
// a semaphore if it sends first, and a pool of tokens if it receives first.
func (r *run) asLock(st *state, n *ir.Node, ch *Value) bool {
	capacity := r.capacity(ch)
	if key := [2]*Value{r.thread.key, ch}; r.thread.Parent != nil && capacity != 0 {
		if first, ok := r.firstUse[key]; !ok {
			r.firstUse[key] = n.Op
		} else if _, known := r.lockLike[ch]; first != n.Op && !known {
			r.lockLike[ch] = first
		}
	}
	takes, ok := r.previous.lockLike[ch]
	switch {
	case !ok:
		return false
	case n.Op != takes:
		r.unlock(st, n, ch)
	default:
		r.lock(st, n, ch, capacity > 1 && (takes != ir.Receive || !holdsDistinctObjects(r.previous.sent[ch])))
	}
	return true
}

// holdsDistinctObjects reports whether a pool is filled with objects, none of them twice.
func holdsDistinctObjects(sent []*message) bool {
	var filled []*Value
	for _, m := range sent {
		v := unwrap(m.value)
		if m.Thread.Parent == nil && len(m.Locks) == 0 && !v.isScalar() {
			if slices.Contains(filled, v) {
				return false
			}
			filled = append(filled, v)
		}
	}
	return slices.ContainsFunc(sent, func(m *message) bool { return !m.value.isScalar() })
}

func (r *run) send(st *state, n *ir.Node, ch, v *Value) {
	if r.isReplyChannel(st, ch) {
		r.write(st, r.field(ch, replyKey, 0), v)
		return
	}
	r.kept = append(r.kept, v)
	r.noteShared(st, n, v)
	key := r.key(n, "message")
	if st.task != nil { // every worker that could have taken the task sends the same message
		key = r.intern(valueKey{kind: name, s: "reply", a: st.task.message, b: ch, node: n}, 0)
	}
	m := &message{key: key, value: v}
	if r.asLock(st, n, ch) {
		m.release = &release{Moment: r.now(st), key: key, heap: st.heap, writes: r.thread.writes}
	} else {
		m.release = r.release(st, n, ch)
		switch capacity := r.capacity(ch); {
		case capacity == 0 || capacity < 0 && !v.isScalar():
			r.wait(st, &acquisition{token: r.name("taken", key, nil)})
		case v.isScalar():
			r.wait(st, &acquisition{token: r.name("drained", ch, nil), weak: capacity > 1})
		}
	}
	if r.trace.messages[key] != nil || r.unwinding.inPanic() {
		return
	}
	like := r.intern(valueKey{kind: name, s: r.workIn(st, v), a: ch, node: n}, 0)
	if r.taken[like]++; r.taken[like] > limits.AlikeMessages {
		r.closes[ch] = true // so that its last receive waits for all
		return
	}
	r.trace.messages[key] = m
	r.sent[ch] = append(r.sent[ch], m)
}

// workIn names the functions that a message carries, if they make CUDA calls.
func (r *run) workIn(st *state, v *Value) (names string) {
	r.findWork(st, []*Value{v}, 0, func(fn *Value) bool {
		if r.prog.EffectsOf(fn.s).Has(effect.CUDA) {
			names += fn.s
		}
		return false
	})
	return names
}

// receive gives a loop one message a turn, and any other receive the next that nobody has taken.
func (r *run) receive(st *state, n *ir.Node, ch *Value) (item, open *Value) {
	r.noteWaited()
	item, open = r.fresh(n, 0, stateful), r.fresh(n, 1, 0)
	if r.isReplyChannel(st, ch) {
		return r.load(st, r.field(ch, replyKey, 0)), open
	}
	r.noteWorker(st, ch)
	sent := r.sent[ch]
	if len(r.previous.sent[ch]) > len(sent) {
		sent = r.previous.sent[ch]
	}
	drawn := len(slices.DeleteFunc(slices.Clone(st.locks), func(l Lock) bool { return l.addr != ch }))
	if r.asLock(st, n, ch) {
		if drawn < len(sent) && !sent[drawn].value.isScalar() && (drawn == 0 || sent[drawn].Thread == sent[0].Thread) {
			r.handOver(st, sent[drawn].release)
			item = sent[drawn].value
		}
		return item, open
	}
	if ch.kind == derived && ch.s == doneOp {
		r.awaitCancel(st, ch.a)
		return item, open
	}
	r.release(st, n, r.name("drained", ch, nil))

	next := r.nextMessage(n, ch, len(sent))
	if next >= len(sent) {
		r.acquire(st, ch)
		if len(sent) > 0 && n.Int == ir.UntilClosed {
			open = r.nul
		}
		return item, open
	}
	m := sent[next]
	st.task = &task{m.key, r.thread, r.tick()}
	r.release(st, n, r.name("taken", m.key, nil))
	if r.cursor != nil && r.thread.Parent != nil && m.value.isScalar() && r.capacity(ch) == 0 {
		r.remember(st, m.key) // a handshake orders what follows it in the loop, but not the other cases
	}
	r.handOver(st, m.release)
	got := &acquisition{token: ch, message: m.key}
	if r.cursor != nil {
		open = r.int(1)
	}
	if (r.cursor == nil || next == len(sent)-1 && next >= limits.AlikeMessages-1) && (r.closes[ch] || r.previous.closes[ch]) {
		got.message = nil
	}
	r.wait(st, got)
	if v := m.value.unboxed(); v.isScalar() || v.traits&errorish != 0 {
		return r.intern(valueKey{kind: symbol, a: m.key}, v.traits&errorish), open
	}
	return m.value, open
}

func (r *run) nextMessage(n *ir.Node, ch *Value, count int) int {
	if r.cursor != nil {
		r.cursor.more = r.cursor.more || r.cursor.turn < count
		return r.cursor.turn
	}
	key := r.key(n, "receive")
	if _, ok := r.taken[key]; !ok {
		r.taken[key] = r.taken[ch]
		r.taken[ch]++
	}
	return r.taken[key]
}
