package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// lockedgraph and runtimeguard are known by their API: see models.Guard.

// The kinds of handle that they give to callbacks.
const (
	rawKind     = "raw"
	captureKind = "capture"
)

// Refusal is a call of lockedgraph or runtimeguard that is made in the body of a capture, and so refused.
type Refusal struct {
	Call  *Event // its Op is what it would have done
	Begin *Event
}

// callGuarded makes a call of lockedgraph or runtimeguard.
func (r *run) callGuarded(st *state, n *ir.Node, m models.Model, args []*Value) ([]*state, bool) {
	g := m.Guard
	if len(args) == 0 || len(g.Objects) > 0 && slices.Max(g.Objects) >= len(args) {
		return nil, false
	}
	call := r.eventAt(st, n)
	call.Call = cudaapi.Call{Name: g.Name, Op: g.Refused}
	if i := slices.IndexFunc(st.open, func(o *Open) bool { return o.Guarded }); i >= 0 {
		if g.Waits && st.open[i].Holds(r.rawHandle(r.guarded(args[slices.Max(g.Objects)]))) {
			call.Call.Op = cudaapi.StreamWait
		}
		if slices.ContainsFunc(args, namesDeviceWait) {
			call.Call.Op = cudaapi.DeviceWait
		}
		if call.Call.Op != cudaapi.OpNone {
			r.trace.Refusals = append(r.trace.Refusals, Refusal{call, st.open[i].Begin})
			return returns(st), true
		}
	}
	switch body := slices.IndexFunc(args, func(v *Value) bool { return v.identity().kind == closure }); {
	case m.Op == models.PinObject:
		r.pin(st, args[0].identity(), args[len(args)-1])
		return returns(st), true
	case m.Op == models.CaptureStream:
		return returns(st, r.guarded(args[0])), true
	case m.Op == models.Lend && body > 0:
		return r.lend(st, call, g, args, args[body]), true
	case m.Op == models.Capture && body > g.Objects[0]:
		return r.guardedCapture(st, call, r.guarded(args[g.Objects[0]]), args[body], args[len(args)-1]), true
	}
	return nil, false
}

// namesDeviceWait reports whether v is the name that a gated call gives itself, and is that of a device-wide wait.
func namesDeviceWait(v *Value) bool {
	call, _ := cudaapi.Lookup(v.s)
	return v.kind == text && call.Op == cudaapi.DeviceWait
}

// guarded returns the object that v stands for: a *Capture stands for its stream.
func (r *run) guarded(v *Value) *Value {
	if v = v.identity(); v.kind == handle && v.s == captureKind {
		return v.b
	}
	return v
}

func (r *run) rawHandle(object *Value) *Value {
	return r.intern(valueKey{kind: handle, s: rawKind, b: object}, object.traits&vague)
}

func (r *run) gate() *Value { return r.intern(valueKey{kind: global, s: "runtimeguard.gate"}, 0) }

func (r *run) lend(st *state, call *Event, g *models.Guard, args []*Value, body *Value) []*state {
	var locks, lent []*Value
	for _, i := range g.Objects {
		locks, lent = append(locks, r.guarded(args[i])), append(lent, r.rawHandle(r.guarded(args[i])))
	}
	if g.Gated {
		locks = append(locks, r.gate())
	}
	mode := st.threadMode
	if g.Relaxed {
		st.threadMode = r.int(cudaapi.ModeRelaxed)
	}
	out := r.runLent(st, call, body, locks, lent)
	for _, end := range out {
		end.threadMode = mode
	}
	return out
}

func (r *run) guardedCapture(st *state, call *Event, stream, body, options *Value) []*state {
	n := call.Site.Node
	mode := r.int(cudaapi.ModeThreadLocal)
	if r.truth(st, r.length(st, options)) != No {
		mode = nil // an option may set it
	}
	r.lock(st, n, r.gate(), false)
	r.lock(st, n, stream, false)
	begin := r.newEvent(st, n, call.Call)
	begin.Stream = r.rawHandle(stream)
	c := r.newCapture(st, begin, r.key(n, "capture"), mode)
	c.Guarded = true
	r.record(begin)
	st.open = append(slices.Clip(st.open), &Open{Capture: c, members: []strand{{value: begin.Stream}}, blurred: true})

	token := r.intern(valueKey{kind: handle, s: captureKind, a: r.frame.scope, node: n, b: stream}, 0)
	graph := r.newHandle(begin, nil)
	c.Graphs = append(c.Graphs, graph)
	out := r.runLent(st, call, body, nil, []*Value{token})
	for _, st := range out {
		end := r.newEvent(st, n, cudaapi.Call{Name: call.Call.Name, Op: cudaapi.EndCapture})
		end.Stream, end.Capture, c.Ends = begin.Stream, c, append(c.Ends, end)
		r.record(end)
		st.close(c)
		r.unlock(st, n, stream)
		r.unlock(st, n, r.gate())
		st.results = []*Value{graph}
	}
	return out
}
