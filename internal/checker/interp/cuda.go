package interp

import (
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// operand returns the handle that the argument with the role is, or nil.
func (r *run) operand(call cudaapi.Call, args []*Value, role cudaapi.Role) *Value {
	i := call.Arg(role)
	if i < 0 || i >= len(args) {
		return nil
	}
	return unwrap(args[i])
}

// unwrap returns the handle in a struct that holds nothing else.
func unwrap(v *Value) *Value {
	for v = v.identity(); v.kind == aggregate && len(v.list) == 2; {
		v = v.list[1].identity()
	}
	return v
}

func asHandle(v *Value) *Value {
	if v == nil || v.isScalar() || v.kind == proc {
		return nil
	}
	return v
}

// setStream fills in the event's stream, which may be one of the two that have no handle.
func (r *run) setStream(e *Event, v *Value) {
	switch e.Stream = asHandle(v); {
	case v == nil || v.kind > zeroValue:
	case v.n == cudaapi.StreamPerThread || v.n == 0 && e.Call.PerThread:
		e.Stream = r.intern(valueKey{kind: handle, a: r.thread.key}, 0)
	case v.n == 0 || v.n == cudaapi.StreamLegacy:
		e.Legacy = true
	}
}

func (r *run) newEvent(st *state, n *ir.Node, call cudaapi.Call) *Event {
	r.calls++
	return &Event{
		Moment: r.now(st), Site: r.site(n), Call: call, Open: st.open, doubts: st.doubts, failing: r.unwinding.failing(),
		Relaxed: st.threadMode != nil && !st.threadMode.isZero(),
		Legacy:  call.Op == cudaapi.Legacy && !call.PerThread,
	}
}

// record adds the event to the trace, unless only a panic leads to it.
func (r *run) record(e *Event) {
	r.last = e
	if r.unwinding.inPanic() {
		return
	}
	r.trace.Events = append(r.trace.Events, e)
	for t := r.thread; t != nil && !t.calls; t = t.Parent {
		t.calls = true
	}
}

// cuda makes a CUDA call.
func (r *run) cuda(st *state, n *ir.Node, call cudaapi.Call, args []*Value) []*state {
	e := r.newEvent(st, n, call)
	e.operands = args
	r.setStream(e, r.operand(call, args, cudaapi.Stream))
	e.Event = asHandle(r.operand(call, args, cudaapi.Event))
	e.Graph = asHandle(r.operand(call, args, cudaapi.Graph))
	e.Exec = asHandle(r.operand(call, args, cudaapi.Exec))
	r.checkAlive(st, e)
	st.creditOwner(e)
	r.record(e)
	out := r.operand(call, args, cudaapi.Out)
	yield := func(v *Value) {
		if out != nil {
			r.set(st, out, v)
		}
	}

	switch call.Op {
	case cudaapi.BeginCapture:
		return r.begin(st, e, r.operand(call, args, cudaapi.Mode))
	case cudaapi.EndCapture:
		graph := r.newHandle(e, nil)
		r.end(st, e, graph)
		yield(graph)
	case cudaapi.IsCapturing, cudaapi.CaptureInfo:
		for _, v := range args[min(2, len(args)):] {
			r.havoc(st, v, 0)
		}
		answer := r.captureStatus(st, e)
		if yield(answer); answer.kind == constant {
			return r.status(st, n, r.nul)
		}
	case cudaapi.ExchangeMode:
		r.exchangeMode(st, out)
	case cudaapi.StreamCreate:
		stream := r.newHandle(e, nil)
		stream.about.blocking = Yes
		if flags := r.operand(call, args, cudaapi.Flags); flags != nil {
			bits, ok := r.number(st, flags)
			if stream.about.blocking = answer(bits&cudaapi.StreamNonBlocking == 0); !ok {
				stream.about.blocking = Maybe
			}
		}
		yield(stream)
	case cudaapi.EventCreate, cudaapi.GraphCreate, cudaapi.GraphClone, cudaapi.Instantiate, cudaapi.Alloc, cudaapi.AllocAsync:
		yield(r.newHandle(e, e.Graph))
	case cudaapi.StreamDestroy, cudaapi.GraphDestroy, cudaapi.ExecDestroy:
		if v := e.Victim(); v != nil {
			st.marks = st.marks.put(v.id, e)
			r.remember(st, r.key(n, "destroy"))
		}
	case cudaapi.WaitEvent:
		if flags := r.operand(call, args, cudaapi.Flags); flags != nil && r.truth(st, flags) != No {
			e.Event = nil // an external wait is a node like any other
		}
	default:
		for i, v := range args {
			if i >= len(call.Roles) || cudaapi.Role(call.Roles[i]) == cudaapi.Other {
				r.havoc(st, v, 0)
			}
		}
	}
	r.trackUpdates(st, e)
	r.trackForks(st, e)
	r.noteBuffers(e, args)
	return r.status(st, n, r.fresh(n, 0, errorish))
}

// status returns from a CUDA call. Some bindings add an errno, or other words.
func (r *run) status(st *state, n *ir.Node, code *Value) []*state {
	if n.Op == ir.Call && len(n.Kids[2].Kids) == 2 && n.Int&ir.YieldsError != 0 {
		return returns(st, code, code)
	}
	return returns(st, code)
}

// newHandle returns what the event creates; from is the graph that it is made of.
func (r *run) newHandle(e *Event, from *Value) *Value {
	v := r.intern(valueKey{kind: handle, a: r.frame.scope, node: e.Site.Node}, 0)
	if v.about == nil {
		v.about = &about{made: e.Site}
	}
	if c := r.origins[from]; c != nil {
		r.origins[v], c.graphs = c, append(c.graphs, v)
	}
	return v
}

func (r *run) checkAlive(st *state, e *Event) {
	for _, v := range [...]*Value{e.Exec, e.Graph, e.Stream} {
		if v == nil {
			continue
		}
		if mark := st.marks.get(v.id); mark != nil && mark.Victim() == v && e.Destroyed == nil {
			e.Destroyed = mark
		}
	}
}

// forgetMarks allows for code that is not followed putting new handles in what v points at.
func (r *run) forgetMarks(st *state, v *Value) {
	if v = v.identity(); st.marks == nil || v.isScalar() {
		return
	}
	st.marks.each(func(id int32, mark *Event) {
		for held := mark.Victim(); held != nil && (held.kind == content || held.kind == field || held.kind == element); held = held.a {
			if held.a == v {
				st.marks = st.marks.put(id, nil)
			}
		}
	})
}

func (r *run) trackUpdates(st *state, e *Event) {
	switch {
	case e.Exec == nil:
	case e.Call.Op == cudaapi.ExecUpdate:
		st.updates = st.updates.put(e.Exec.id, e)
	case e.Call.Op == cudaapi.Launch:
		for _, exec := range e.Exec.Alternatives() {
			if update := st.updates.get(exec.id); update != nil {
				e.Update, st.updates = update, st.updates.put(exec.id, nil)
			}
		}
	}
}

func (r *run) exchangeMode(st *state, addr *Value) {
	if addr == nil {
		return
	}
	old := st.threadMode
	if old == nil {
		old = r.nul
	}
	if st.threadMode = r.known(st, r.load(st, addr).unboxed()); st.threadMode.isZero() {
		st.threadMode = nil
	}
	r.set(st, addr, old)
}
