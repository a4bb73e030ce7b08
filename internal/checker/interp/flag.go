package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
)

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
		if token := r.name("flag", addr, r.bool(nonzero)); r.previous.watched[token] && t != answer(!nonzero) {
			r.release(st, r.frame.statement, token)
		}
	}
}

// sharedFlag returns what another thread writes to addr, or nil.
func (r *run) sharedFlag(addr *Value) *flag {
	if f := r.previous.flags[addr]; f != nil && (len(f.writers) > 1 || f.writers[0] != r.thread.key) {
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
	outcomes, sole := []bool{nonzero}, true
	switch {
	case v.kind == derived && v.s == opAnd && nonzero:
		r.observe(st, v.a, true, spun)
		r.observe(st, v.b, true, spun)
		return
	case v.kind == derived && (v.s == opEq || v.s == opLess):
		sole = v.a.n <= 1 && v.b.n <= 1 // a higher bound admits several
		if outcomes = []bool{false, true}; v.a.kind == content || v.a.s == counted {
			v = v.a
		} else {
			v = v.b
		}
	}
	if v.kind == symbol && v.s == counted && !spun && sole {
		r.wait(st, &acquisition{token: r.name(counted, v.b, nil)}) // as the last holder of a reference does
		if r.known(st, v).kind == constant {
			r.own(st, nil, Lock{addr: v.b, section: &section{}}, false) // one goroutine alone gets this count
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

// counted marks the result of an atomic addition, which differs in each goroutine.
const counted = "counted"

func (r *run) atomic(st *state, n *ir.Node, op models.Op, args []*Value) []*state {
	addr, last := args[0].identity(), args[len(args)-1]
	old := r.read(st, addr)
	held := slices.ContainsFunc(st.locks, func(l Lock) bool { return l.addr == addr })
	switch {
	case op == models.AtomicLoad:
		return returns(st, old)
	case op == models.AtomicAdd:
		sum := r.binary(st, ir.Add, old, last)
		if r.set(st, addr, sum); r.concurrent {
			r.release(st, n, r.name(counted, addr, nil))
			sum = r.intern(valueKey{kind: symbol, s: counted, a: r.frame.scope, b: addr, node: n}, stateful)
		}
		return returns(st, sum)
	case held:
		r.set(st, addr, last)
		r.unlock(st, n, addr)
		return returns(st, r.int(1))
	case op == models.AtomicStore:
		r.set(st, addr, last)
		return returns(st)
	}
	// A swap away from zero that succeeds is a lock, whether or not it is ever given back.
	won, lost, expected := r.nul, last, r.nul
	if op == models.AtomicCompareAndSwap && len(args) == 3 {
		won, lost, expected = r.int(1), r.nul, args[1]
	} else if op != models.AtomicSwap || last.kind != constant || last.isZero() {
		r.own(st, old, Lock{addr: addr, section: &section{}}, true)
		r.set(st, addr, last)
		return returns(st, old)
	}
	var out []*state
	same := r.equal(st, old, expected)
	if same != Yes {
		out = returns(st.clone(), lost)
	}
	if same != No {
		if r.set(st, addr, last); r.concurrent {
			r.lock(st, n, addr, false)
		}
		out = append(out, returns(st, won)...)
	}
	return out
}
