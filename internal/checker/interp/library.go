package interp

import (
	"cmp"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// The standard library and x/sync are known by their API, not by their code.

const (
	errgroupGroup = "(*golang.org/x/sync/errgroup.Group)."
	weighted      = "(*golang.org/x/sync/semaphore.Weighted)."
	singleflight  = "(*golang.org/x/sync/singleflight.Group)."

	// Function values that library calls return.
	cancelFunc = "context.cancel"
	stopFunc   = "context.stop"
	onceFunc   = ir.OnceFunc

	doneOp     = "Done"
	readLocker = "sync.rlocker"
)

// library makes a call of a function that is known by name. The receiver is args[0].
func (r *run) library(st *state, n *ir.Node, fn string, args []*Value) ([]*state, bool) {
	arg := func(i int) *Value {
		if i < len(args) {
			return args[i].identity()
		}
		return r.fresh(n, -1, vague)
	}
	switch fn {
	case "(*sync.Mutex).Lock", "(*sync.RWMutex).Lock", "(*sync.RWMutex).RLock":
		r.lock(st, n, arg(0), strings.HasSuffix(fn, "RLock"))
	case "(*sync.Mutex).TryLock", "(*sync.RWMutex).TryLock", "(*sync.RWMutex).TryRLock":
		return r.tryLock(st, n, arg(0), strings.HasSuffix(fn, "RLock"), r.int(1), r.nul), true
	case "(*sync.Mutex).Unlock", "(*sync.RWMutex).Unlock", "(*sync.RWMutex).RUnlock", weighted + "Release":
		r.unlock(st, n, arg(0))
	case "runtime.LockOSThread":
		st.pins = min(st.pins+1, maxTracked)
	case "runtime.UnlockOSThread":
		r.unpin(st)
	case "close":
		r.closes[arg(0)] = true
		r.release(st, n, arg(0))
	case "(*sync.WaitGroup).Done", "(*sync.Cond).Signal", "(*sync.Cond).Broadcast":
		r.release(st, n, arg(0))
	case "(*sync.WaitGroup).Add":
		if delta, ok := r.number(st, arg(1)); ok && delta < 0 {
			r.release(st, n, arg(0))
		}
	case "(*sync.Cond).Wait":
		r.condWait(st, n, arg(0))
	case "(*sync.Map).Load":
		return returns(st, r.load(st, r.element(arg(0), arg(1))), r.fresh(n, 1, stateful)), true
	case "(*sync.Map).Store":
		r.set(st, r.element(arg(0), arg(1)), args[len(args)-1])
	case "(*sync.Map).Delete":
		r.set(st, r.element(arg(0), arg(1)), r.nul)
	case "(*testing.T).Run":
		return r.subtest(st, n, arg(2))
	case "(*testing.T).Parallel":
		r.parallel[r.thread.key] = true
		r.wait(st, &acquisition{token: r.name(testReturned, cmp.Or(r.thread.Parent, r.thread).key, nil)})
	case "(*sync.WaitGroup).Wait", errgroupGroup + "Wait":
		r.acquire(st, arg(0))
	case "sync.NewCond":
		cond := r.allocate(st, n, 0, r.zero)
		r.store(st, r.field(cond, "sync.Cond.L", 0), args[0])
		return returns(st, cond), true
	case "(*sync.WaitGroup).Go", errgroupGroup + "Go", errgroupGroup + "TryGo":
		l := launch{kind: Goroutine, callee: arg(1), done: arg(0)}
		if limit := st.heap.get(r.field(arg(0), ".limit", 0).id); limit != nil && (limit.val.kind != constant || limit.val.n == 1) && limit.val.kind != symbol {
			l.holds = r.field(arg(0), ".limit", 0)
		}
		r.spawn(st, n, l)
	case errgroupGroup + "SetLimit":
		r.store(st, r.field(arg(0), ".limit", 0), r.known(st, arg(1)))
	case "golang.org/x/sync/errgroup.WithContext":
		return returns(st, r.allocate(st, n, 0, r.zero), r.fresh(n, 1, 0)), true
	case "golang.org/x/sync/semaphore.NewWeighted":
		return returns(st, r.allocate(st, n, 0, arg(0))), true
	case weighted + "Acquire":
		return r.tryLock(st, n, arg(0), r.fitsTwice(st, arg(0), arg(2)), r.nul, r.failure()), true
	case weighted + "TryAcquire":
		return r.tryLock(st, n, arg(0), r.fitsTwice(st, arg(0), arg(1)), r.int(1), r.nul), true
	case singleflight + "Do":
		return r.callLocked(st, n, r.element(arg(0), arg(1)), arg(2)), true
	case singleflight + "DoChan":
		done := r.fresh(n, 0, 0)
		r.spawn(st, n, launch{kind: Goroutine, callee: arg(2), holds: r.element(arg(0), arg(1)), done: done})
		return returns(st, done), true
	case "(*sync.Once).Do", onceFunc:
		return r.once(st, n, arg(0), arg(1)), true
	case "sync.OnceFunc", "sync.OnceValue", "sync.OnceValues":
		return returns(st, r.closure(onceFunc, r.allocate(st, n, 0, r.zero), arg(0))), true
	case "runtime.SetFinalizer", "runtime.AddCleanup":
		r.finalize(st, n, fn, args)
	case "runtime.KeepAlive":
		r.keptAlive[arg(0).base()] = r.tick()
	case "(*runtime.Pinner).Pin":
		r.pin(st, arg(0), arg(1))
	case "(*runtime.Pinner).Unpin":
		for _, obj := range r.pinned[arg(0)] {
			r.write(st, r.field(obj, pinnedKey, 0), r.nul)
			r.keptAlive[obj] = r.tick()
		}
	case "(*sync.Pool).Get":
		item := r.intern(valueKey{kind: object, a: r.frame.scope, node: n}, vague)
		item.about = &about{made: r.site(n)}
		return returns(st, item), true
	case "(*sync.Pool).Put":
		r.keptAlive[arg(1).base()] = r.tick()
	case "(*sync.RWMutex).RLocker":
		return returns(st, r.intern(valueKey{kind: box, s: readLocker, a: arg(0)}, 0)), true
	case "(net/http.HandlerFunc).ServeHTTP":
		return r.invoke(st, n, arg(0), args[1:]), true
	case "errors.As":
		if r.truth(st, args[0]) == No {
			return returns(st, r.nul), true
		}
		return nil, false
	case "(*net/http.Server).Shutdown", "(*net/http/httptest.Server).Close":
		r.acquire(st, r.name(served, nil, nil))
	case "clear", "copy":
		whole := arg(0)
		for whole.kind == derived && whole.s == "slice" {
			whole = whole.a.identity()
		}
		r.forgetParts(st, whole)
		r.forgetMarks(st, whole)
	case "recover":
		u := r.unwinding
		if u == nil || !u.panicking || u.depth != r.frame.Depth-1 {
			return returns(st, r.nul), true
		}
		u.recovered = true
		return returns(st, r.failure()), true
	default:
		if r.isAtomic(fn) && len(args) > 0 {
			return r.atomic(st, n, fn, args)
		}
		if out, ok := r.timers(st, n, fn, arg); ok {
			return out, true
		}
		return r.runtimeHalf(st, n, fn, args)
	}
	return returns(st), true
}

// libraryMethod makes a call through an interface of, or to a type of, the standard library.
func (r *run) libraryMethod(st *state, n *ir.Node, m *Value, dynamic string, args []*Value) ([]*state, bool) {
	short, _, _ := strings.Cut(m.s, "/")
	recv := m.a.identity()
	switch {
	case dynamic == readLocker:
		return r.library(st, n, "(*sync.RWMutex).R"+short, []*Value{recv})
	case dynamic == "net/http.HandlerFunc":
		return r.invoke(st, n, recv, args), true
	case strings.HasPrefix(dynamic, "*sync."):
		return r.library(st, n, "("+dynamic+")."+short, append([]*Value{recv}, args...))
	case m.b.s == ir.StdInterface+"sync.Locker":
		return r.library(st, n, "(*sync.Mutex)."+short, []*Value{recv})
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
	if fn := r.prog.Func(body.s); body.kind != closure || fn == nil || !r.prog.Effects(fn).Has(link.Begins|link.Overlaps) {
		return nil, false
	}
	done := r.key(n, "subtest")
	if t := r.spawn(st, n, launch{kind: Goroutine, callee: body, done: done}); t == nil || !r.parallel[t.key] {
		r.acquire(st, done)
	} else {
		// What the test does from here on comes before the subtest, since no call of it has this in its past.
		token := r.name(testReturned, r.thread.key, nil)
		r.trace.releases[token] = append(r.trace.releases[token], &release{Moment: Moment{Thread: r.thread}, key: token})
	}
	return returns(st), true
}

// finalize runs a finalizer as a goroutine that may start at any time.
func (r *run) finalize(st *state, n *ir.Node, fn string, args []*Value) {
	if len(args) < 2 || args[1].identity().isZero() {
		return
	}
	l := launch{kind: Finalizer, callee: args[1], args: args[:1]}
	if fn == "runtime.AddCleanup" {
		l.args = args[2:]
	}
	concurrent, released, epoch, history, flags := r.concurrent, st.released, st.epoch, st.history, r.flags
	r.flags = map[*Value]*flag{}
	r.spawn(st, n, l)
	r.concurrent, st.released, st.epoch, st.history, r.flags = concurrent, released, epoch, history, flags
}
