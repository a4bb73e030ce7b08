package interp

import (
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// A slice is the address of its array, whose length is kept beside the elements.
const lengthKey = ".len"

func (r *run) newSlice(st *state, n *ir.Node, length *Value) *Value {
	obj := r.allocate(st, n, 0, r.zero)
	r.write(st, r.field(obj, lengthKey, 0), length)
	return obj
}

func (r *run) length(st *state, slice *Value) *Value {
	switch slice = slice.unboxed(); {
	case slice.isZero():
		return r.nul
	case slice.kind == object:
		if c := st.heap.get(r.field(slice, lengthKey, 0).id); c != nil {
			return c.val
		}
	}
	length := r.derive("len", slice, nil)
	if length.traits == 0 {
		length.traits = stateful
	}
	return length
}

// elements returns those of a short slice whose length is known.
func (r *run) elements(st *state, slice *Value, limit int64) (list []*Value, ok bool) {
	length := r.length(st, slice)
	if length.kind > counter || length.n > limit {
		return nil, false
	}
	for i := range length.n {
		list = append(list, r.load(st, r.element(slice, r.int(i))))
	}
	return list, true
}

func (r *run) appendTo(st *state, n *ir.Node) *Value {
	operands := r.evalAll(st, n.Kids)
	old, ok := r.elements(st, operands[0], limits.Elements)
	obj := r.newSlice(st, n, r.binary(st, ir.Add, r.length(st, operands[0]), r.int(int64(len(operands)-1))))
	for i, v := range append(old, operands[1:]...) {
		key := r.int(int64(i))
		if !ok {
			key = r.fresh(n, i, 0)
		}
		r.store(st, r.element(obj, key), v)
	}
	if !ok {
		r.write(st, r.field(obj, lengthKey, 0), r.fresh(n, -1, stateful))
		r.write(st, r.field(obj, ".old", 0), operands[0])
	}
	return obj
}
