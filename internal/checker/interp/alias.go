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
		end.heap.each(func(_ int32, c *cell) {
			if c.addr.kind != field && c.addr.kind != global || c.addr.n == ir.Wrapped || strings.HasPrefix(c.addr.s, ".") || strings.HasPrefix(c.addr.s, "C.") {
				return
			}
			if stream := r.wrapped(end, r.load(end, c.addr), 0); stream != nil && !slices.Contains(aliases[stream], c.addr.s) {
				if aliases[stream] == nil {
					order = append(order, stream)
				}
				aliases[stream] = append(aliases[stream], c.addr.s)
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

// wrapped returns the stream, or the unknown object, that v is or only wraps.
func (r *run) wrapped(st *state, v *Value, depth int) *Value {
	switch v = v.identity(); {
	case depth > limits.Depth:
		return nil
	case v.kind == handle, v.kind == symbol && v.node != nil && v.b == nil:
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
