package interp

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// Aliases lists, for each stream that the run made, the fields and globals that hold it when the root returns.
func (t *Trace) Aliases() (sets [][]string) {
	r, ends := t.run, t.ends
	aliases := map[*Value][]string{}
	var order []*Value
	for _, end := range ends {
		r.eachHeld(end, func(stream *Value, holder string) {
			if aliases[stream] == nil {
				order = append(order, stream)
			}
			if !slices.Contains(aliases[stream], holder) {
				aliases[stream] = append(aliases[stream], holder)
			}
		})
	}
	for _, stream := range order {
		if len(aliases[stream]) > 1 {
			sets = append(sets, aliases[stream])
		}
	}
	return sets
}

// eachHeld visits the handles that are in fields and globals.
func (r *run) eachHeld(st *state, visit func(handle *Value, holder string)) {
	st.heap.each(func(_ int32, c *cell) {
		if c.addr.kind != field && c.addr.kind != global || c.addr.n == ir.Wrapped || strings.HasPrefix(c.addr.s, ".") || strings.HasPrefix(c.addr.s, "C.") {
			return
		}
		if handle := r.wrapped(st, r.load(st, c.addr), 0); handle != nil {
			visit(handle, c.addr.s)
		}
	})
}

// Holders returns the field or global that a handle was read from, or else those that hold it when the capture begins.
func (t *Trace) Holders(c *Capture, handle *Value) []string {
	if holder := handle.Holder(); holder != "" {
		return []string{holder}
	}
	if c.holders == nil {
		c.holders = map[*Value][]string{}
		t.run.eachHeld(&state{heap: c.Begin.heap}, func(held *Value, holder string) { c.holders[held] = append(c.holders[held], holder) })
	}
	return c.holders[handle]
}

// IsGiven reports whether the handle is one of the call's arguments. One that has no holders may also be anywhere within them.
func (t *Trace) IsGiven(u Unfollowed, handle *Value, holders []string) bool {
	r, st := t.run, &state{heap: u.heap}
	if len(holders) == 0 {
		return r.find(st, u.args, 0, func(v *Value) bool { return v.Overlaps(handle) || r.wrapped(st, v, 0) == handle || handle.comesFrom(v) })
	}
	return slices.ContainsFunc(u.args, func(v *Value) bool { return slices.Contains(holders, v.Holder()) || r.wrapped(st, v, 0) == handle })
}

// wrapped returns the stream, or the unknown object, that v is or only wraps.
func (r *run) wrapped(st *state, v *Value, depth int) *Value {
	switch v = v.identity(); {
	case depth > limits.Depth:
		return nil
	case v.kind == handle:
		return v
	case v.kind == symbol && v.node != nil && v.b == nil:
		if len(v.parts) == 1 && r.stored(st, v.parts[0]).kind == handle {
			return r.stored(st, v.parts[0]) // in an object of C's
		}
		return v
	case v.kind == derived && strings.HasPrefix(v.s, getterPrefix):
		return r.wrapped(st, v.a, depth+1)
	case v.kind == choice:
		for _, alt := range v.list {
			if stream := r.wrapped(st, alt, depth+1); stream != nil {
				return stream
			}
		}
	case v.kind == object:
		return r.wrapped(st, r.load(st, v), depth+1)
	case v.kind == aggregate && len(v.list) == 2:
		return r.wrapped(st, v.list[1], depth+1)
	}
	return nil
}
