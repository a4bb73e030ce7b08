package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
)

// pinnedKey is a field that every object is taken to have: whether it is pinned.
const pinnedKey = ".pinned"

func (r *run) pin(st *state, pinner, pointer *Value) {
	obj := pointer.base()
	r.write(st, r.field(obj, pinnedKey, 0), r.int(1))
	r.pinned[pinner] = append(r.pinned[pinner], obj)
}

func (r *run) isPinned(st *state, obj *Value) bool {
	c := st.heap.get(r.field(obj, pinnedKey, 0).id)
	return c != nil && r.truth(st, c.val) != No
}

// noteBuffers remembers the Go memory whose address the call puts in a graph.
func (r *run) noteBuffers(e *Event, args []*Value) {
	in := e.In()
	if in == nil && e.Call.Op != cudaapi.GraphUse || r.unwinding.inPanic() {
		return
	}
	for i, v := range args {
		if i >= len(e.Call.Roles) || cudaapi.Role(e.Call.Roles[i]) != cudaapi.Host {
			continue
		}
		if obj := v.base(); obj.kind == object && obj.about != nil && !obj.about.cMemory {
			b := Buffer{Use: e, Made: obj.about.made, object: obj}
			if in != nil {
				b.in = in.Capture
			}
			r.trace.Buffers = append(r.trace.Buffers, b)
		}
	}
}

// settleBuffers drops the buffers that are pinned or that outlive their graph.
func (r *run) settleBuffers(ends []*state, alive map[*Value]bool) {
	r.trace.Buffers = slices.DeleteFunc(r.trace.Buffers, func(b Buffer) bool {
		graphs, last := []*Value{b.Use.Graph}, b.Use
		if b.in != nil && len(b.in.Ends) > 0 {
			graphs, last = b.in.graphs, b.in.Ends[len(b.in.Ends)-1]
		}
		if alive[b.object] || slices.ContainsFunc(ends, func(st *state) bool { return r.isPinned(st, b.object) }) {
			return true
		}
		if slices.ContainsFunc(graphs, func(g *Value) bool { return alive[g] }) {
			return false
		}
		for _, e := range r.trace.Events {
			if e.Call.Op == cudaapi.Launch && slices.Contains(graphs, e.Exec) {
				last = e
			}
		}
		return r.keptAlive[b.object] > last.Seq || usedAfter(b.object, last)
	})
	for i, b := range r.trace.Buffers {
		r.trace.Buffers[i].Name = b.object.Name()
	}
}

// usedAfter reports whether a variable that holds the object is still named after the event.
func usedAfter(object *Value, e *Event) bool {
	for _, step := range e.Site.Path() {
		for _, use := range object.about.holders {
			if use.SameFrame(step) && use.Node.Pos.Line > step.Node.Pos.Line {
				return true
			}
		}
	}
	return false
}
