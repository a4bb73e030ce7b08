package interp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// This file finds, among a CUDA call's arguments, the handles and the memory that it works on.

func (e *Event) role(i int) cudaapi.Role {
	if i < len(e.Call.Roles) {
		return cudaapi.Role(e.Call.Roles[i])
	}
	return cudaapi.Other
}

// operand returns the argument with the role, or nil.
func (e *Event) operand(role cudaapi.Role) *Value {
	i := e.Call.Arg(role)
	if i < 0 || i >= len(e.operands) {
		return nil
	}
	return unwrap(e.operands[i])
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

func (r *run) readOperands(st *state, e *Event) {
	e.Event, e.Graph, e.Exec = asHandle(e.operand(cudaapi.Event)), asHandle(e.operand(cudaapi.Graph)), asHandle(e.operand(cudaapi.Exec))
	e.Child, e.Handle = asHandle(e.operand(cudaapi.Child)), asHandle(e.operand(cudaapi.Handle))
	if sources := e.operand(cudaapi.Node).Sources(); len(sources) > 0 {
		e.Graph = sources[0]
	}
	if last := asHandle(e.operand(cudaapi.LastEvent)); slices.ContainsFunc(st.open, func(o *Open) bool { return o.Holds(last) }) {
		e.Event = last
	}
	if flags := e.operand(cudaapi.Flags); flags != nil && (e.Call.Op == cudaapi.WaitEvent || e.Call.Op == cudaapi.EventRecord) {
		e.External = r.truth(st, flags) != No
	}
	switch config := e.operand(cudaapi.Config); {
	case !e.Call.UsesStream():
	case config != nil:
		r.setStream(st, e, r.configuredStream(st, config))
	case e.Handle != nil:
		r.setStream(st, e, unwrap(r.load(st, r.field(e.Handle, boundStreamKey, 0))))
	default:
		r.setStream(st, e, e.operand(cudaapi.Stream))
	}
	if e.Call.Op == cudaapi.HostResult && !r.resultGoesToHost(st, e) {
		e.Call.Op, e.Call.Hazard = cudaapi.Submit, cudaapi.Safe
	}
}

// setStream fills in the event's stream, which may be one of the two that have no handle.
func (r *run) setStream(st *state, e *Event, v *Value) {
	switch e.Stream = asHandle(v); {
	case v == nil:
	case v.kind > zeroValue && len(st.open) > 0:
		if alias := st.facts.get(r.name("alias", v, nil).id); alias != nil && alias.kind != failure {
			e.Stream = alias
		}
	case v.kind > zeroValue:
	case v.n == cudaapi.StreamPerThread || v.n == 0 && e.Call.PerThread:
		e.Stream = r.intern(valueKey{kind: handle, a: cmp.Or(r.executor, r.thread.key)}, 0)
	case v.n == 0 || v.n == cudaapi.StreamLegacy:
		e.Legacy = true
	}
}

// configuredStream returns the stream that a launch configuration names, or nil if it was not seen to be set.
func (r *run) configuredStream(st *state, config *Value) *Value {
	for _, part := range config.parts {
		if part.kind == field && strings.HasSuffix(strings.ToLower(part.s), "stream") && r.written(st, part) {
			return unwrap(r.load(st, part))
		}
	}
	return nil
}

// resultGoesToHost reports whether a library call that returns a number has to wait for it.
func (r *run) resultGoesToHost(st *state, e *Event) bool {
	if e.Handle != nil {
		if mode, ok := r.number(st, r.load(st, r.field(e.Handle, pointerModeKey, 0))); ok {
			return mode != cudaapi.PointerModeDevice
		}
	}
	result := e.operand(cudaapi.Result)
	return result != nil && (result.base().kind == object || result.kind == field || result.kind == element)
}

// Argument is a value that a graph keeps for its launches.
type Argument struct {
	*Value
	// Read is set if it is surely used as an address when the graph runs. A library may read it at once instead.
	Read bool
}

// noteRecorded lists the arguments that the call puts in a graph.
func (r *run) noteRecorded(st *state, e *Event) {
	in := e.In()
	if in != nil && e.Call.Op == cudaapi.Submit {
		r.frame.noteWork()
	}
	if in == nil && e.Call.Op != cudaapi.GraphUse || in != nil && e.Call.Op != cudaapi.Submit {
		return
	}
	var add func(v *Value, read bool)
	add = func(v *Value, read bool) {
		switch v = v.identity(); {
		case v.kind == aggregate:
			for i := 1; i < len(v.list); i += 2 {
				add(v.list[i], read)
			}
		case !v.isScalar() && v != e.Stream:
			e.Arguments = append(e.Arguments, Argument{v, read})
			if whole := Allocation(v); whole != nil {
				r.recorded[whole] = true
				st.marks = st.marks.put(r.name("freed", whole, nil).id, nil)
			}
		}
	}
	for i, v := range e.operands {
		switch role := e.role(i); {
		case role == cudaapi.Params:
			for _, addr := range r.kernelParameters(st, v) {
				add(r.load(st, addr), true)
			}
		case role == cudaapi.Host, role == cudaapi.Other && in != nil:
			add(v, role == cudaapi.Host)
		}
	}
}

// kernelParameters returns the addresses in a kernel's array of parameters, as far as they are known.
func (r *run) kernelParameters(st *state, first *Value) (addrs []*Value) {
	array := first.identity()
	if array.kind == element {
		array = array.a
	}
	for _, slot := range array.parts {
		if c := st.heap.get(slot.id); c != nil && slot.kind == element && !c.val.isScalar() && len(addrs) < limits.Arguments {
			addrs = append(addrs, c.val)
		}
	}
	return addrs
}

// closedLibrary takes a call of native code that was not read, if it is given a
// stream on which a capture begins, for work on that stream.
func (r *run) closedLibrary(st *state, n *ir.Node, callee *Value, args []*Value) ([]*state, bool) {
	name := callee.s[strings.LastIndexByte(callee.s, '.')+1:]
	switch {
	case n.Op != ir.Call || r.forwarding != nil || len(r.trace.Captures) == 0 && r.previous.sent == nil:
		return nil, false
	case n.Int&ir.RawVariadic != 0, callee.kind == proc:
	case callee.kind == closure && (!ir.IsC(callee.s) || cudaapi.IsOfCUDA(name)), callee.kind != closure && n.Int&ir.Callback != 0, callee.kind == param:
		return nil, false
	}
	args = r.spread(st, n, args)
	at := slices.IndexFunc(args, func(v *Value) bool { return unwrap(v).stream })
	// A value that takes only machine words may still be a Go function.
	if at < 0 || callee.kind != closure && callee.kind != proc && n.Int&ir.RawVariadic == 0 && len(r.reach.Targets(r.frame.Func, n).Funcs) > 0 {
		return nil, false
	}
	if callee.kind != closure || !ir.IsC(callee.s) {
		name = cmp.Or(n.Str, "a native function")
	}
	return r.cuda(st, n, cudaapi.Closed(name, at), args), true
}
