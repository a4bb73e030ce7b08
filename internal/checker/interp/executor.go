package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// An executor is one goroutine that runs the jobs that it receives. Many bindings
// post each CUDA call to a pinned one, and wait for the reply. To its sender such a
// job is a plain call that happens to be made on another thread, so it is run
// where it is sent, under a lock that stands for the executor.

// replyKey is a field that every channel is taken to have: the reply of a job that has been run.
const replyKey = ".reply"

// worker is a goroutine that receives from a channel in a loop.
type worker struct {
	thread *Value // its key
	pinned bool
	plain  bool // it takes no lock of its own around a job
}

func (r *run) noteWorker(st *state, ch *Value) {
	if r.cursor != nil && r.thread.Parent != nil && !slices.ContainsFunc(r.workers[ch], func(w worker) bool { return w.thread == r.thread.key }) {
		r.workers[ch] = append(r.workers[ch], worker{r.thread.key, st.pins > 0, !takesLocks(r.frame.Func)})
	}
}

func takesLocks(fn *link.Func) bool { return callsModel(fn, models.Lock) }

func callsModel(fn *link.Func, op models.Op) bool {
	return slices.ContainsFunc(fn.Unit.Digest(fn.Func).Kids, func(n *ir.Node) bool { return n.Op == ir.FuncRef && models.Of(n.Str).Op == op })
}

// awaitsGroup reports whether the running function only posts one job, and waits for it with a wait group.
func (r *run) awaitsGroup() bool {
	return r.frame.loops == 0 && !r.prog.Effects(r.frame.Func).Has(effect.Contested) && callsModel(r.frame.Func, models.Wait)
}

// executorOf returns the one worker of a channel. If the run has started none, it is looked for in the code.
func (r *run) executorOf(ch *Value, job *link.Func, bound int) (w worker, ok bool) {
	started := r.workers[ch]
	if len(r.previous.workers[ch]) > len(started) {
		started = r.previous.workers[ch]
	}
	if len(started) > 0 {
		return started[0], len(started) == 1 && started[0].plain && job.Captured+len(job.Params) == bound
	}
	if ch.kind == channel || ch.Holder() == "" {
		return worker{}, false
	}
	pinned, single := r.reach.Worker(ch.Holder())
	return worker{pinned: pinned}, single
}

// post runs the job that a message carries, if the channel leads to an executor.
func (r *run) post(st *state, n *ir.Node, ch, message *Value) ([]*state, bool) {
	var job *Value
	var replies []*Value
	r.find(st, []*Value{message}, 0, func(v *Value) bool {
		switch {
		case v.kind == closure && job == nil && r.prog.Func(v.s) != nil:
			job = v
		case v.kind == channel && v != ch && v.n <= 1:
			replies = append(replies, v)
		}
		return false
	})
	if job == nil || r.executor != nil || len(replies) == 0 && !r.executors[ch] && !r.previous.executors[ch] && !r.awaitsGroup() || !r.carries(st, []*Value{job}, effect.CUDA|effect.Native) {
		return nil, false
	}
	fn := r.prog.Func(job.s)
	w, ok := r.executorOf(ch, fn, len(job.list))
	if !ok {
		return nil, false
	}
	r.executors[ch] = true
	if w.thread != nil {
		r.acquire(st, r.name("drained", ch, nil)) // what the worker did before its loop
	}
	call := r.standIn(n)
	for _, reply := range replies {
		r.write(st, r.field(reply, replyKey, 0), r.fresh(call, 0, stateful))
	}
	args := make([]*Value, fn.Captured+len(fn.Params)-len(job.list))
	for i := range args {
		args[i] = r.intern(valueKey{kind: symbol, a: ch, n: int64(i)}, stateful)
	}

	pins, mode, context, turn := st.pins, st.threadMode, st.context, r.name("executor", ch, nil)
	st.pins, st.threadMode, st.context, r.executor = 0, nil, &Context{Unsure: true}, ch
	if w.pinned {
		st.pins = 1
	}
	r.lock(st, call, turn, false)
	out := slices.DeleteFunc(r.invoke(st, call, job, args), func(end *state) bool { return end.panicked != nil })
	r.executor = nil
	for _, end := range out {
		r.unlock(end, call, turn)
		for _, reply := range replies {
			if len(end.results) == 1 {
				r.write(end, r.field(reply, replyKey, 0), end.results[0])
			}
		}
		end.pins, end.threadMode, end.context, end.results = pins, mode, context, nil
	}
	return out, true
}

// isReplyChannel reports whether ch was sent with a job that has been run, or is being run.
func (r *run) isReplyChannel(st *state, ch *Value) bool {
	return ch.kind == channel && len(ch.parts) > 0 && st.heap.get(r.field(ch, replyKey, 0).id) != nil
}

// standIn returns a call with one result that stands where n does, for a call that the source does not spell out.
func (r *run) standIn(n *ir.Node) *ir.Node {
	if r.standIns[n] == nil {
		r.standIns[n] = ir.NewCall(n.Pos, ir.Expr(ir.Unknown), nil, []*ir.Node{ir.Expr(ir.Unknown)})
	}
	return r.standIns[n]
}
