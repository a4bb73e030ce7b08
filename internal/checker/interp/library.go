package interp

import (
	"cmp"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
)

const (
	doneOp     = "Done"
	readLocker = "sync.rlocker"
)

// library makes a call of a function that package models knows. The receiver is args[0].
func (r *run) library(st *state, n *ir.Node, m models.Model, args []*Value) ([]*state, bool) {
	arg := func(i int) *Value {
		if i < len(args) {
			return args[i].identity()
		}
		return r.fresh(n, -1, vague)
	}
	switch {
	case m.Op == models.None:
		return nil, false
	case m.Guard != nil:
		return r.callGuarded(st, n, m, args)
	case m.Op.IsAtomic() && len(args) > 0:
		return r.atomic(st, n, m.Op, args), true
	}
	if m.Op.CallsBack() && n.Op == ir.Call && r.mayMeetCapture(st) {
		r.noteUnfollowed(st, n, r.reach.Targets(r.frame.Func, n).Funcs, nil, false)
	}
	switch m.Op {
	case models.CallMethods:
	case models.Lock:
		r.lock(st, n, arg(0), m.Shared)
	case models.TryLock:
		return r.tryLock(st, n, arg(0), m.Shared, r.int(1), r.nul), true
	case models.Unlock:
		r.unlock(st, n, arg(0))
	case models.ReadLocker:
		return returns(st, r.intern(valueKey{kind: box, s: readLocker, a: arg(0)}, 0)), true
	case models.Pin:
		st.pins = min(st.pins+1, limits.Elements)
	case models.Unpin:
		r.unpin(st)
	case models.NewSemaphore:
		return returns(st, r.allocate(st, n, 0, arg(0))), true
	case models.AcquireSemaphore:
		return r.tryLock(st, n, arg(0), r.fitsTwice(st, arg(0), arg(2)), r.nul, r.failure()), true
	case models.TrySemaphore:
		return r.tryLock(st, n, arg(0), r.fitsTwice(st, arg(0), arg(1)), r.int(1), r.nul), true
	case models.Once:
		return r.once(st, n, arg(0), arg(1)), true
	case models.NewOnceFunc:
		return returns(st, r.closure(models.OnceFunc, r.allocate(st, n, 0, r.zero), arg(0))), true
	case models.Singleflight:
		return r.callLocked(st, n, r.element(arg(0), arg(1)), arg(2)), true
	case models.SingleflightChan:
		done := r.fresh(n, 0, 0)
		r.spawn(st, n, launch{kind: Goroutine, callee: arg(2), holds: r.element(arg(0), arg(1)), done: done})
		return returns(st, done), true

	case models.Close:
		r.closes[arg(0)] = true
		r.release(st, n, arg(0))
	case models.Release:
		r.release(st, n, arg(0))
	case models.AddToGroup:
		if delta, ok := r.number(st, arg(1)); ok && delta < 0 {
			r.release(st, n, arg(0))
		}
	case models.Wait:
		r.acquire(st, arg(0))
	case models.NewCond:
		cond := r.allocate(st, n, 0, r.zero)
		r.store(st, r.field(cond, "sync.Cond.L", 0), args[0])
		return returns(st, cond), true
	case models.CondWait:
		r.condWait(st, n, arg(0))
	case models.Shutdown:
		r.acquire(st, r.name(served, nil, nil))

	case models.MapLoad:
		return returns(st, r.load(st, r.element(arg(0), arg(1))), r.fresh(n, 1, stateful)), true
	case models.MapStore:
		r.set(st, r.element(arg(0), arg(1)), args[len(args)-1])
	case models.MapDelete:
		r.set(st, r.element(arg(0), arg(1)), r.nul)

	case models.GroupGo:
		l := launch{kind: Goroutine, callee: arg(1), done: arg(0)}
		if limit := st.heap.get(r.field(arg(0), ".limit", 0).id); limit != nil && (limit.val.kind != constant || limit.val.n == 1) && limit.val.kind != symbol {
			l.holds = r.field(arg(0), ".limit", 0)
		}
		r.spawn(st, n, l)
	case models.GroupLimit:
		r.store(st, r.field(arg(0), ".limit", 0), r.known(st, arg(1)))
	case models.NewGroup:
		return returns(st, r.allocate(st, n, 0, r.zero), r.fresh(n, 1, 0)), true
	case models.Subtest:
		return r.subtest(st, n, arg(2))
	case models.Parallel:
		r.parallel[r.thread.key], r.contested = true, true
		r.wait(st, &acquisition{token: r.name(testReturned, cmp.Or(r.thread.Parent, r.thread).key, nil)})
	case models.CallHandler:
		return r.invoke(st, n, arg(0), args[1:]), true
	case models.SetFinalizer, models.AddCleanup:
		r.finalize(st, n, m.Op, args)

	case models.KeepAlive:
		r.keptAlive[arg(0).base()] = r.tick()
	case models.PinObject:
		r.pin(st, arg(0), arg(1))
	case models.UnpinObjects:
		for _, obj := range r.pinned[arg(0)] {
			r.write(st, r.field(obj, pinnedKey, 0), r.nul)
			r.keptAlive[obj] = r.tick()
		}
	case models.PoolGet:
		item := r.intern(valueKey{kind: object, a: r.frame.scope, node: n}, vague)
		item.about = &about{made: r.site(n)}
		return returns(st, item), true
	case models.PoolPut:
		r.keptAlive[arg(1).base()] = r.tick()
	case models.Overwrite:
		whole := arg(0)
		for whole.kind == derived && whole.s == "slice" {
			whole = whole.a.identity()
		}
		r.forgetParts(st, whole)
		r.forgetMarks(st, whole)
	case models.NewHandle:
		r.havoc(st, arg(0), 0)
		r.forgetMarks(st, arg(0))
		r.kept = append(r.kept, arg(0))
		fallthrough
	case models.HandleValue:
		return returns(st, args[:min(1, len(args))]...), true
	case models.ErrorsAs:
		if r.truth(st, args[0]) == No {
			return returns(st, r.nul), true
		}
		return nil, false
	case models.Recover:
		u := r.unwinding
		if u == nil || !u.panicking || u.depth != r.frame.Depth-1 {
			return returns(st, r.nul), true
		}
		u.recovered = true
		return returns(st, r.failure()), true
	default:
		return r.timers(st, n, m.Op, arg)
	}
	return returns(st), true
}

// libraryMethod makes a call through an interface of, or to a type of, the standard library.
func (r *run) libraryMethod(st *state, n *ir.Node, m *Value, dynamic string, args []*Value) ([]*state, bool) {
	short, _, _ := strings.Cut(m.s, "/")
	recv := m.a.identity()
	switch {
	case dynamic == readLocker:
		return r.library(st, n, models.Of("(*sync.RWMutex).R"+short), []*Value{recv})
	case dynamic == "net/http.HandlerFunc":
		return r.invoke(st, n, recv, args), true
	case models.Of("("+dynamic+")."+short).Op != models.None:
		return r.library(st, n, models.Of("("+dynamic+")."+short), append([]*Value{recv}, args...))
	case m.b.s == link.Locker:
		return r.library(st, n, models.Of("(*sync.Mutex)."+short), []*Value{recv})
	case m.b.s == ir.StdInterface+"context.Context" && short == doneOp:
		return returns(st, r.derive(doneOp, recv, nil)), true
	case m.b.s == ir.StdInterface+"context.Context" && short == "Err":
		return returns(st, r.contextError(st, n, recv)), true
	}
	return nil, false
}

// testReturned is the token for which a parallel subtest waits.
const testReturned = "test returned"

// subtest runs a goroutine and waits for it, unless it asks to run beside its siblings.
func (r *run) subtest(st *state, n *ir.Node, body *Value) ([]*state, bool) {
	if fn := r.prog.Func(body.s); body.kind != closure || fn == nil || !r.prog.Effects(fn).Has(effect.Begins|effect.Overlaps) {
		return nil, false
	}
	done := r.key(n, "subtest")
	if t := r.spawn(st, n, launch{kind: Goroutine, callee: body, done: done, awaited: true}); t == nil || !r.parallel[t.key] {
		r.acquire(st, done)
	} else {
		// What the test does from here on comes before the subtest, since no call of it has this in its past.
		token := r.name(testReturned, r.thread.key, nil)
		r.trace.releases[token] = append(r.trace.releases[token], &release{Moment: Moment{Thread: r.thread}, key: token})
	}
	return returns(st), true
}

// finalize runs a finalizer as a goroutine that may start at any time.
func (r *run) finalize(st *state, n *ir.Node, op models.Op, args []*Value) {
	if len(args) < 2 || args[1].identity().isZero() {
		return
	}
	l := launch{kind: Finalizer, callee: args[1], args: args[:1]}
	if op == models.AddCleanup {
		l.args = args[2:]
	}
	concurrent, released, epoch, history, flags := r.concurrent, st.released, st.epoch, st.history, r.flags
	contested := r.contested
	r.flags = map[*Value]*flag{}
	r.spawn(st, n, l)
	r.contested = contested
	r.concurrent, st.released, st.epoch, st.history, r.flags = concurrent, released, epoch, history, flags
}
