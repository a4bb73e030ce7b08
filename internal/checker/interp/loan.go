package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// Loan is a value that lockedgraph or runtimeguard gives to a callback, and where it has gone.
type Loan struct {
	Call *Event // that lends it
	// IsCapture is set for a *Capture; otherwise it is a raw handle.
	IsCapture bool
	// Stores are those of the value, to memory older than the callback, that still hold it when the callback returns.
	Stores []*LoanStore
	// Shared is the goroutines, or the sends, that have it then and have not been waited for.
	Shared []*Event

	value  *Value
	stores []*LoanStore
	shared []*Event
}

// LoanStore is a store of a lent value.
type LoanStore struct {
	*Event
	// Cleared is the time at which a deferred call set the place to zero, or 0.
	Cleared int

	addr *Value
}

// UsesLentHandle reports whether the call is given a raw handle that was lent.
func (e *Event) UsesLentHandle() bool {
	return slices.ContainsFunc(e.operands, func(v *Value) bool { return v.kind == handle && v.s == rawKind })
}

// runLent runs a callback with its goroutine pinned and the locks held.
func (r *run) runLent(st *state, call *Event, body *Value, locks, lent []*Value) []*state {
	n, outer, first := call.Site.Node, r.loans, r.table.last
	for _, addr := range locks {
		r.lock(st, n, addr, false)
	}
	for _, v := range lent {
		r.loans = append(slices.Clip(r.loans), &Loan{Call: call, IsCapture: v.s == captureKind, value: v})
	}
	loans, heap := r.loans[len(outer):], st.heap
	st.pins++
	out := r.invoke(st, n, body, lent)
	r.loans, r.trace.Loans = outer, append(r.trace.Loans, loans...)
	for _, end := range out {
		end.pins, end.results, end.failed = max(end.pins-1, 0), nil, false
		for _, addr := range locks {
			r.unlock(end, n, addr)
		}
		for _, l := range loans {
			l.Shared = l.shared
			for _, s := range l.stores {
				whole := s.addr.base()
				older := whole.kind != object || whole.id <= first && heap.get(whole.id) != nil
				if older && r.holds(end, r.load(end, s.addr), l.value) && !slices.Contains(l.Stores, s) {
					l.Stores = append(l.Stores, s)
				}
			}
		}
	}
	return out
}

// holds reports whether v is the lent value, or contains it.
func (r *run) holds(st *state, v, lent *Value) bool {
	seen := map[*Value]bool{}
	var visit func(*Value) bool
	visit = func(v *Value) bool {
		if v = v.unboxed(); v == lent || seen[v] || len(seen) > limits.Values {
			return v == lent
		}
		seen[v] = true
		return slices.ContainsFunc(v.list, visit) && v.kind != object || v.kind == object && visit(r.load(st, v))
	}
	return visit(v)
}

// noteStored is told of each store that the program makes.
func (r *run) noteStored(st *state, addr, v *Value) {
	if v.isZero() && r.unwinding != nil {
		for _, l := range r.trace.Loans {
			for _, s := range l.Stores {
				if s.addr == addr && s.Cleared == 0 {
					s.Cleared = r.tick()
				}
			}
		}
	}
	for _, l := range r.loans {
		if !slices.ContainsFunc(l.stores, func(s *LoanStore) bool { return s.addr == addr }) && r.holds(st, v, l.value) {
			l.stores = append(l.stores, &LoanStore{Event: r.eventAt(st, r.frame.statement), addr: addr})
		}
	}
}

// noteShared is told of the values that a goroutine is started with, or sent.
func (r *run) noteShared(st *state, n *ir.Node, values ...*Value) {
	for _, l := range r.loans {
		if l.Call.Thread == r.thread && slices.ContainsFunc(values, func(v *Value) bool { return r.holds(st, v, l.value) }) {
			l.shared = append(l.shared, r.eventAt(st, n))
		}
	}
}

// noteWaited takes any wait to be for the goroutines that have a loan.
func (r *run) noteWaited() {
	for _, l := range r.loans {
		if l.Call.Thread == r.thread {
			l.shared = nil
		}
	}
}
