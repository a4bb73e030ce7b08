package interp

import (
	"cmp"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// eventAt returns an event for the statement, which is not yet of any call.
func (r *run) eventAt(st *state, n *ir.Node) *Event {
	e := &Event{
		Moment: r.now(st), Site: r.site(n), Open: st.open, Context: st.context, Executor: r.executor, Failing: r.unwinding.failing(),
		conditions: st.conditions, heap: st.heap, locals: st.locals, marks: st.marks,
	}
	if st.threadMode != nil {
		e.ThreadMode = r.modeOf(st, st.threadMode)
	}
	return e
}

func (r *run) newEvent(st *state, n *ir.Node, call cudaapi.Call) *Event {
	r.calls++
	e := r.eventAt(st, n)
	e.Call, e.Legacy = call, call.Op == cudaapi.Legacy && !call.PerThread
	return e
}

// record adds the event to the trace, unless only a panic leads to it.
func (r *run) record(e *Event) {
	r.last = e
	if r.unwinding.abandons(e.Open) {
		return
	}
	r.trace.Events = append(r.trace.Events, e)
	for t := r.thread; t != nil && !t.calls; t = t.Parent {
		t.calls = true
	}
}

// cuda makes a CUDA call.
func (r *run) cuda(st *state, n *ir.Node, call cudaapi.Call, args []*Value) []*state {
	e := r.newEvent(st, n, call.WithArity(len(args)))
	e.operands = args
	r.readOperands(st, e)
	r.checkAlive(st, e)
	st.creditOwner(e)
	r.record(e)

	var yields *Value
	switch out := e.operand(cudaapi.Out); e.Call.Op {
	case cudaapi.BeginCapture:
		return r.begin(st, e, e.operand(cudaapi.Mode))
	case cudaapi.IsCapturing, cudaapi.CaptureInfo:
		return r.askStatus(st, e, out)
	case cudaapi.EndCapture:
		yields = r.newHandle(e, nil)
		r.end(st, e, yields)
	case cudaapi.ExchangeMode:
		r.exchangeMode(st, out)
	case cudaapi.StreamCreate:
		yields = r.newStream(st, e)
	case cudaapi.EventCreate, cudaapi.GraphCreate, cudaapi.GraphClone, cudaapi.Instantiate, cudaapi.Alloc, cudaapi.AllocAsync:
		yields = r.newHandle(e, e.Graph)
	case cudaapi.StreamDestroy, cudaapi.GraphDestroy, cudaapi.ExecDestroy:
		if v := e.Victim(); v != nil {
			st.marks = st.marks.put(v.id, e)
			r.remember(st, r.key(n, "destroy"))
		}
	case cudaapi.Free, cudaapi.FreeAsync:
		r.free(st, e)
	case cudaapi.SetDevice, cudaapi.SetContext, cudaapi.PushContext, cudaapi.PopContext, cudaapi.CreateContext, cudaapi.RetainContext:
		yields = r.changeContext(st, e, e.operand(cudaapi.Device))
	case cudaapi.HandleCreate, cudaapi.HandleBind, cudaapi.HandleSettings:
		yields = r.changeHandle(st, e)
	default:
		r.noteRecorded(st, e)
		yields = r.changeGraph(e)
		for i, v := range args {
			if role := e.role(i); role == cudaapi.Other || role == cudaapi.Out || role == cudaapi.Result {
				r.havoc(st, v, 0)
			}
		}
	}
	if out := e.operand(cudaapi.Out); out != nil && yields != nil {
		r.set(st, out, yields)
	}
	r.trackExec(st, e)
	r.trackForks(st, e)
	return r.status(st, n, r.fresh(n, 0, errorish))
}

// status returns from a CUDA call. Some bindings add an errno, or other words.
func (r *run) status(st *state, n *ir.Node, code *Value) []*state {
	if n.Op == ir.Call && len(n.Kids[2].Kids) == 2 && n.Int&ir.YieldsError != 0 {
		return returns(st, code, code)
	}
	return returns(st, code)
}

// askStatus makes a call that asks whether a stream is capturing. Where the answer
// is known, the call fails only for a function that has a way to say so.
func (r *run) askStatus(st *state, e *Event, out *Value) (ends []*state) {
	n, answer := e.Site.Node, r.captureStatus(st, e)
	for _, v := range e.operands[min(2, len(e.operands)):] {
		r.havoc(st, v, 0)
	}
	code := r.fresh(n, 0, errorish)
	if answer.kind == constant {
		if code = r.nul; r.returnsError() && len(st.open) > 0 {
			refused := st.clone()
			r.addCondition(refused, n, OnStatus, nil, true)
			ends = r.status(refused, n, r.failure())
		}
	}
	if out != nil {
		r.set(st, out, answer)
	}
	return append(r.status(st, n, code), ends...)
}

// returnsError reports whether the innermost Go function returns an error.
func (r *run) returnsError() bool {
	fr := r.frame
	for fr.Depth > 1 && fr.Func.Flags&(ir.Foreign|ir.ReturnsError) == ir.Foreign {
		fr = fr.Caller.Frame
	}
	return fr.Func.Flags&ir.ReturnsError != 0
}

// newHandle returns what the event creates; from is the graph that it is made of.
func (r *run) newHandle(e *Event, from *Value) *Value {
	v := r.intern(valueKey{kind: handle, a: r.frame.scope, node: e.Site.Node}, 0)
	if v.about == nil {
		v.about = &about{made: e.Site}
	}
	v.about.at = e.Seq
	v.addSource(from)
	if c := r.origins[from]; c != nil && e.Call.Op != cudaapi.GraphUse {
		r.origins[v], c.Graphs = c, append(c.Graphs, v)
	}
	return v
}

func (v *Value) addSource(graph *Value) {
	if v != nil && v.about != nil && graph != nil && !slices.Contains(v.about.sources, graph) {
		v.about.sources = append(v.about.sources, graph)
	}
}

// Sources returns the graphs that a clone or an executable was made from, and those that a graph embeds.
func (v *Value) Sources() []*Value {
	if v == nil || v.about == nil {
		return nil
	}
	return v.about.sources
}

func (r *run) newStream(st *state, e *Event) *Value {
	stream := r.newHandle(e, nil)
	stream.about.blocking, stream.about.context = Yes, e.Context.identity()
	if flags := e.operand(cudaapi.Flags); flags != nil {
		bits, ok := r.number(st, flags)
		if stream.about.blocking = answer(bits&cudaapi.StreamNonBlocking == 0); !ok {
			stream.about.blocking = Maybe
		}
	}
	return stream
}

// changeGraph follows a call that builds a graph, and returns the node that it yields, or nil.
func (r *run) changeGraph(e *Event) *Value {
	if e.Call.Op != cudaapi.GraphUse {
		return nil
	}
	if e.Graph.addSource(e.Child); e.Graph == nil || e.operand(cudaapi.Out) == nil {
		return nil
	}
	return r.newHandle(e, e.Graph)
}

// The fields that a library's handle is taken to have.
const (
	boundStreamKey = ".stream"
	pointerModeKey = ".pointerMode"
)

// changeHandle makes or sets up a library's handle, and returns a new one, or nil.
func (r *run) changeHandle(st *state, e *Event) *Value {
	if e.Call.Op == cudaapi.HandleCreate {
		made := r.newHandle(e, nil)
		r.write(st, r.field(made, boundStreamKey, 0), r.nul)
		r.write(st, r.field(made, pointerModeKey, 0), r.nul)
		return made
	}
	key, v := boundStreamKey, e.operand(cudaapi.Stream)
	if e.Call.Op == cudaapi.HandleSettings {
		key, v = pointerModeKey, e.operand(cudaapi.Flags)
	}
	if e.Handle != nil && v != nil {
		r.set(st, r.field(e.Handle, key, 0), v)
	}
	return nil
}

func (r *run) checkAlive(st *state, e *Event) {
	for _, v := range [...]*Value{e.Exec, e.Graph, e.Child, e.Stream} {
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

// free marks memory that a graph holds. A free that a capture records is the graph's own.
func (r *run) free(st *state, e *Event) {
	memory := e.operand(cudaapi.Memory)
	if memory == nil || e.In() != nil {
		return
	}
	if whole := Allocation(memory); r.recorded[whole] {
		st.marks = st.marks.put(r.name("freed", whole, nil).id, e)
		r.remember(st, r.key(e.Site.Node, "free"))
	}
}

// trackExec links a launch to the capture, the update and the launch that came before it.
func (r *run) trackExec(st *state, e *Event) {
	if e.Exec == nil {
		return
	}
	launched := r.name("launched", e.Exec, nil).id
	switch e.Call.Op {
	case cudaapi.ExecUpdate:
		st.updates, st.marks = st.updates.put(e.Exec.id, e), st.marks.put(launched, nil)
		if r.origins[e.Exec] = r.origins[e.Graph]; e.Exec.about != nil {
			e.Exec.about.updated = true
		}
	case cudaapi.Launch:
		e.Replays, e.Previous = r.originOf(e.Exec), st.marks.get(launched)
		st.marks = st.marks.put(launched, e)
		for _, exec := range e.Exec.Alternatives() {
			if update := st.updates.get(exec.id); update != nil {
				e.Update, st.updates = update, st.updates.put(exec.id, nil)
			}
		}
	}
}

// originOf returns the capture that made an executable. One that the root may also have been
// given is taken to be what an earlier call captured in the same way.
func (r *run) originOf(exec *Value) *Capture {
	made := slices.DeleteFunc(exec.Alternatives(), func(v *Value) bool { return v.kind != handle })
	if len(made) != 1 {
		return nil
	}
	return r.origins[made[0]]
}

func (r *run) exchangeMode(st *state, addr *Value) {
	if addr == nil {
		return
	}
	old := cmp.Or(st.threadMode, r.nul)
	if st.threadMode = r.known(st, r.load(st, addr).unboxed()); st.threadMode.isZero() {
		st.threadMode = nil
	}
	r.set(st, addr, old)
}

// Updated reports whether the executable has been updated at any time.
func (v *Value) Updated() bool { return v.about != nil && v.about.updated }
