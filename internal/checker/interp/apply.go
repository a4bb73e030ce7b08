package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// application carries a summary's values over to one call of its function.
type application struct {
	*run
	entry    *state // the caller's memory, as the call found it
	args     []*Value
	scope    *Value
	values   map[*Value]*Value
	sections map[*section]*section
	captures map[*Capture]*Capture
	destroys []*Event // that every successful call makes
	events   map[*Event]*Event
}

func (r *run) apply(st *state, n *ir.Node, s *summary, args []*Value) []*state {
	r.visit(s.fn)
	r.steps += len(s.steps) + len(s.writes)
	a := &application{
		run: r, entry: st.clone(), args: args, scope: r.key(n, s.fn.Name), values: map[*Value]*Value{},
		sections: map[*section]*section{}, captures: map[*Capture]*Capture{}, events: map[*Event]*Event{},
	}
	var out []*state
	if s.panics != nil && r.followsPanics(st) {
		aborted := st.clone()
		aborted.panicked = &Site{Frame: r.frame, Node: n, Inner: s.panics}
		out = append(out, aborted)
	}
	r.coordinates = r.coordinates || s.coordinates
	for _, step := range s.steps {
		switch {
		case step.event != nil:
			a.replay(st, n, step.event).Murky = step.event.Murky || s.coordinates
		case step.releases:
			r.release(st, n, a.carry(step.token))
		default:
			r.acquire(st, a.carry(step.token))
		}
	}
	for _, e := range a.destroys {
		st.marks = st.marks.put(e.Victim().id, e)
	}
	for _, v := range args {
		r.kept = append(r.kept, v)
		if s.partial {
			r.havoc(st, v, 0)
			r.forgetMarks(st, v)
		}
	}
	for _, c := range s.writes {
		r.set(st, a.carry(c.addr), a.carry(c.val))
	}
	if !s.returns && len(s.trace.Limits) == 0 && s.panics != nil {
		return out
	}
	results := make([]*Value, len(s.results))
	for i, v := range s.results {
		if results[i] = a.carry(v); s.coordinates && v.kind != param && !v.isLocal() {
			results[i] = r.fresh(n, i, v.traits|vague) // it may have been taken out of where it was
		}
	}
	return append(out, returns(st, results...)...)
}

// replay records an event of the summary. It opens and ends no capture, since the
// paths that the events lie on are gone.
func (a *application) replay(st *state, n *ir.Node, inner *Event) *Event {
	e := a.newEvent(st, n, inner.Call)
	e.Site.Inner = &inner.Site
	e.Legacy, e.Relaxed = inner.Legacy, e.Relaxed || inner.Relaxed
	doubtful := inner.Doubts(0, 0) &^ OnFailure
	if inner.Stream != nil {
		a.setStream(e, a.carry(inner.Stream).identity())
	}
	for _, operand := range [...]struct {
		to   **Value
		from *Value
	}{{&e.Event, inner.Event}, {&e.Graph, inner.Graph}, {&e.Exec, inner.Exec}} {
		if operand.from != nil {
			*operand.to = asHandle(a.carry(operand.from).identity())
		}
	}
	for _, l := range inner.Locks {
		if a.sections[l.section] == nil {
			a.sections[l.section] = &section{}
		}
		e.Locks = append(slices.Clip(e.Locks), Lock{a.carry(l.addr).identity(), l.shared, a.sections[l.section]})
	}
	if doubtful != 0 {
		kind := OnState | doubtful&OnStatus
		if doubtful == OnArgument && !slices.ContainsFunc(a.args, func(v *Value) bool { return v.isScalar() || v.traits&stateful != 0 }) {
			kind = OnArgument // no argument here can have decided it
		}
		e.Hedged = kind != OnArgument
		e.doubts = &Doubt{kind: kind, seq: e.Seq, depth: a.frame.Depth + 1, next: st.doubts}
	}
	a.events[inner], e.Update = e, a.events[inner.Update]
	switch inner.Call.Op {
	case cudaapi.BeginCapture:
		var mode *Value
		if inner.Capture.Mode != ModeUnknown {
			mode = a.int(int64(inner.Capture.Mode))
		} else if inner.Capture.mode != nil {
			mode = a.carry(inner.Capture.mode)
		}
		c := a.newCapture(st, e, a.intern(valueKey{kind: name, a: a.scope, n: int64(inner.Seq)}, 0), mode)
		c.Pinned, c.Guarded = inner.Capture.Pinned || st.pins > 0, inner.Capture.Guarded
		a.captures[inner.Capture] = c
	case cudaapi.EndCapture:
		e.Capture, e.Unpinned = a.captures[inner.Capture], inner.Unpinned && st.pins == 0
		e.Capture.Ends = append(e.Capture.Ends, e)
	case cudaapi.WaitEvent, cudaapi.EventRecord:
		st.change(func(o *Open) { o.blurred = true })
	}
	a.checkAlive(st, e)
	st.creditOwner(e)
	a.record(e)
	if e.failing = inner.failing || inner.Doubts(0, 0)&OnFailure != 0; e.Victim() != nil && doubtful == 0 && !e.failing {
		a.destroys = append(a.destroys, e)
	}
	return e
}

// carry returns the caller's value for one of the summary's.
func (a *application) carry(v *Value) *Value {
	if v == nil {
		return nil
	}
	out := a.values[v]
	if out == nil {
		out = a.translate(v)
		a.values[v] = out
	}
	return out
}

func (a *application) carryAll(list []*Value) []*Value {
	out := make([]*Value, len(list))
	for i, v := range list {
		out[i] = a.carry(v)
	}
	return out
}

func (a *application) translate(v *Value) *Value {
	switch v.kind {
	case constant, zeroValue, counter, text, failure, proc, global:
		return a.intern(v.valueKey, v.traits)
	case param:
		if int(v.n) < len(a.args) {
			return a.args[v.n]
		}
	case field:
		return a.field(a.carry(v.a), v.s, v.n)
	case element:
		return a.element(a.carry(v.a), a.carry(v.b))
	case content:
		if v.a.isLocal() {
			return a.content(a.carry(v.a))
		}
		return a.load(a.entry, a.carry(v.a))
	case member:
		return a.member(a.carry(v.a), a.intern(valueKey{kind: name, s: v.s, b: a.carry(v.b), n: v.n}, 0))
	case box, method:
		return a.intern(valueKey{kind: v.kind, s: v.s, n: v.n, a: a.carry(v.a), b: a.carry(v.b)}, v.traits)
	case derived:
		if v.b == nil || v.b.kind != name {
			return a.derive(v.s, a.carry(v.a), a.carry(v.b))
		}
	case closure:
		return a.closure(v.s, a.carryAll(v.list)...)
	case choice:
		out := a.carry(v.list[0])
		for _, alt := range v.list[1:] {
			out = a.join(out, a.carry(alt))
		}
		return out
	case aggregate:
		out := a.unique(valueKey{kind: aggregate, a: a.carry(v.a)}, 0)
		for i := 0; i < len(v.list); i += 2 {
			sel := v.list[i]
			out.list = append(out.list, a.intern(valueKey{kind: name, s: sel.s, b: a.carry(sel.b), n: sel.n}, 0), a.carry(v.list[i+1]))
		}
		return out
	case object, handle, channel:
		key := valueKey{kind: v.kind, s: v.s, a: a.scope, b: a.int(int64(v.id)), n: v.n}
		out := a.intern(key, v.traits)
		if out.about == nil && v.about != nil {
			out.about = &about{blocking: v.about.blocking, made: Site{Frame: a.frame, Node: a.frame.statement, Inner: &v.about.made}, cMemory: true}
		}
		return out
	}
	return a.intern(valueKey{kind: symbol, a: a.scope, n: int64(v.id)}, v.traits&^fromParam)
}
