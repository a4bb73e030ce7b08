package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// state is what is known at one point of one or more paths. Paths are kept
// apart only while they differ in something that a rule reads, which is what
// lets "if flag { begin }" agree with a later "if flag { end }". Its slices are
// never changed in place, so a shallow copy is a new state.
type state struct {
	locals *pmap[*Value] // of the current frame, by number plus one
	heap   *pmap[*cell]
	facts  *pmap[*Value] // what branches have shown about unknown values

	// Paths that differ in these are never merged.
	open       []*Open
	locks      []Lock
	pins       int
	threadMode *Value // nil until it is exchanged
	defers     *deferred
	panicked   *Site
	failed     bool // the latest call has returned an error, which has not been tested yet

	// Paths that differ in their history are merged only when there are many.
	history *Value

	closed     []*Capture    // those that have ended on some path
	marks      *pmap[*Event] // a handle's destruction, a stream's last end, an event's last record
	updates    *pmap[*Event] // an executable's update that has not been launched
	refused    *Capture      // the latest begin, if it failed on this path
	owned      []*ownership
	conditions *Condition
	acquired   *pmap[*acquisition]
	released   *pmap[bool]
	seen       *pmap[int] // how many of each thread's writes have been handed over
	epoch      *Value     // changes whenever another thread may start to write
	task       *task
	context    *Context // of the thread; nil until the goroutine sets one

	results []*Value // of the call that has just returned
}

// deferred is a list of deferred calls, the latest first.
type deferred struct {
	key    *Value
	node   *ir.Node
	callee *Value
	args   []*Value
	next   *deferred
}

func (st *state) clone() *state {
	c := *st
	return &c
}

// isOutside reports whether the path is in no capture, and not in the shadow of one whose begin has failed.
func (st *state) isOutside() bool { return len(st.open) == 0 && st.refused == nil }

func (st *state) sameShape(o *state) bool {
	if st.pins != o.pins || st.failed != o.failed || st.threadMode != o.threadMode || (st.panicked == nil) != (o.panicked == nil) ||
		!slices.EqualFunc(st.open, o.open, (*Open).same) ||
		!slices.EqualFunc(st.locks, o.locks, func(a, b Lock) bool { return a.addr == b.addr && a.shared == b.shared }) {
		return false
	}
	a, b := st.defers, o.defers
	for ; a != b; a, b = a.next, b.next {
		if a == nil || b == nil || a.key != b.key {
			return false
		}
	}
	return true
}

// merge joins the states that need not be kept apart.
func (r *run) merge(states []*state) []*state {
	if len(states) < 2 {
		return states
	}
	var out []*state
	for _, shape := range groupBy(states, (*state).sameShape) {
		histories := groupBy(shape, func(a, b *state) bool { return a.history == b.history })
		if len(histories) > limits.Histories {
			histories = [][]*state{shape}
		}
		for _, group := range histories {
			out = append(out, r.joinAll(group))
		}
	}
	if len(out) > limits.Paths {
		r.limit(limitPaths)
		out = out[:limits.Paths]
	}
	return out
}

// groupBy stops looking for a state's group after 2*limits.Paths of them, which is more than merge keeps.
func groupBy(states []*state, same func(a, b *state) bool) (groups [][]*state) {
	for _, st := range states {
		i := slices.IndexFunc(groups[:min(len(groups), 2*limits.Paths)], func(g []*state) bool { return same(g[0], st) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], st)
	}
	return groups
}

// joinAll joins neighbours first, since they differ least.
func (r *run) joinAll(states []*state) *state {
	if len(states) == 1 {
		return states[0]
	}
	half := len(states) / 2
	return r.joinStates(r.joinAll(states[:half]), r.joinAll(states[half:]))
}

func (r *run) joinStates(a, b *state) *state {
	r.steps++
	out := a.clone()
	out.heap = r.joinHeaps(a, b)
	out.locals = a.locals.merge(b.locals, keep, r.join)
	out.facts = a.facts.merge(b.facts, drop, func(x, y *Value) *Value {
		if x.isZero() || y.isZero() || x.kind == text || y.kind == text {
			return nil
		}
		return r.failure()
	})
	out.marks = a.marks.merge(b.marks, drop, func(x, _ *Event) *Event { return x })
	out.updates = a.updates.merge(b.updates, keep, func(x, _ *Event) *Event { return x })
	out.released = a.released.merge(b.released, keep, nil)
	out.seen = a.seen.merge(b.seen, keep, func(x, y int) int { return max(x, y) })
	// A path that started a goroutine and joined it must not lose the join to one that did neither.
	single := drop
	if a.history != b.history {
		single = keep
	}
	out.acquired = a.acquired.merge(b.acquired, single, func(x, y *acquisition) *acquisition {
		if x.seq > y.seq {
			return x
		}
		return y
	})
	if b.refused == nil {
		out.refused = nil
	}
	out.context = joinContexts(a.context, b.context)
	out.owned = joinOwned(a.owned, b.owned)
	out.conditions = joinConditions(a.conditions, b.conditions)
	for _, c := range b.closed {
		if !slices.Contains(out.closed, c) {
			out.closed = append(slices.Clip(out.closed), c)
		}
	}
	if len(a.results) == len(b.results) && len(a.results) > 0 {
		out.results = make([]*Value, len(a.results))
		for i := range out.results {
			out.results[i] = r.join(a.results[i], b.results[i])
		}
	}
	return out
}

// remember adds a step to the state's history.
func (r *run) remember(st *state, key *Value) { st.history = r.name("history", key, st.history) }
