package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// runLent runs a callback with its goroutine pinned, and reports the lent values that outlive it.
func (r *run) runLent(st *state, call *Event, body *Value, locks, lent []*Value, what string) []*state {
	n, outer, first := call.Site.Node, r.loans, r.table.last
	for _, addr := range locks {
		r.lock(st, n, addr, false)
	}
	for _, v := range lent {
		r.loans = append(slices.Clip(r.loans), &loan{value: v, what: what, call: call, stores: map[*Value]*Event{}})
	}
	loans, heap := r.loans[len(outer):], st.heap
	st.pins++
	out := r.invoke(st, n, body, lent)
	r.loans = outer
	for _, end := range out {
		end.pins, end.results = max(end.pins-1, 0), nil
		for _, addr := range locks {
			r.unlock(end, n, addr)
		}
		for _, l := range loans {
			r.settle(end, l, func(whole *Value) bool { return whole.kind != object || whole.id <= first && heap.get(whole.id) != nil })
		}
	}
	return out
}

// settle reports the loan if memory that is older than the callback, or a goroutine, still holds it.
func (r *run) settle(st *state, l *loan, older func(*Value) bool) {
	var escape *Event
	var where *Value
	how := "is still in use by a goroutine"
	if len(l.shared) > 0 {
		escape = l.shared[0]
	}
	for addr, store := range l.stores {
		if older(addr.base()) && r.holds(st, r.load(st, addr), l.value) && (escape == nil || store.Seq < escape.Seq) {
			escape, where, how = store, addr, "is stored where it stays"
		}
	}
	if escape != nil {
		r.trace.Misuses = append(r.trace.Misuses, Misuse{Call: escape, Within: l.call, Escaped: l.what, How: how, addr: where})
	}
}

// holds reports whether v is the lent value, or contains it.
func (r *run) holds(st *state, v, lent *Value) bool {
	seen := map[*Value]bool{}
	var visit func(*Value) bool
	visit = func(v *Value) bool {
		if v = v.unboxed(); v == lent || seen[v] || len(seen) > maxWrites {
			return v == lent
		}
		seen[v] = true
		return slices.ContainsFunc(v.list, visit) && v.kind != object || v.kind == object && visit(r.load(st, v))
	}
	return visit(v)
}

// noteStored is told of each store that the program makes.
func (r *run) noteStored(st *state, addr, v *Value) {
	if v.isZero() && r.unwinding != nil { // the lender's caller clears it on its way out
		r.trace.Misuses = slices.DeleteFunc(r.trace.Misuses, func(m Misuse) bool { return m.addr == addr && !r.usedAfterLoan(m) })
	}
	for _, l := range r.loans {
		if l.stores[addr] == nil && r.holds(st, v, l.value) {
			l.stores[addr] = r.newEvent(st, r.frame.statement, cudaapi.Call{})
		}
	}
}

// usedAfterLoan reports whether the latest CUDA call was given a raw handle outside any loan.
func (r *run) usedAfterLoan(m Misuse) bool {
	e := r.last
	return e != nil && e.Seq > m.Call.Seq && len(e.Locks) == 0 && slices.ContainsFunc(e.operands, func(v *Value) bool { return v.kind == handle && v.s == "raw" })
}

// noteShared is told of the values that a goroutine is started with, or sent.
func (r *run) noteShared(st *state, n *ir.Node, values ...*Value) {
	for _, l := range r.loans {
		if l.call.Thread == r.thread && slices.ContainsFunc(values, func(v *Value) bool { return r.holds(st, v, l.value) }) {
			l.shared = append(l.shared, r.newEvent(st, n, cudaapi.Call{}))
		}
	}
}

// noteWaited takes any wait to be for the goroutines that have a loan.
func (r *run) noteWaited() {
	for _, l := range r.loans {
		if l.call.Thread == r.thread {
			l.shared = nil
		}
	}
}

// loan is a value that is good only until a callback returns.
type loan struct {
	value  *Value
	what   string
	call   *Event
	stores map[*Value]*Event // where it has been put, by address
	shared []*Event          // goroutines that have it and have not been waited for
}
