package interp

import "github.com/graphvet/graphvet/internal/checker/ir"

// This file tells a buffer that has to grow from one that only may.

// noteComparison remembers the largest constant that a branch has compared with something in memory.
func (r *run) noteComparison(n *ir.Node, cond *Value) {
	if size, ok := sizeAskedFor(cond); ok && size > r.largest[n].size {
		r.largest[n] = request{size, r.frame.scope}
	}
}

// request is a size that a buffer has been asked to have, and by which call.
type request struct {
	size  int64
	scope *Value
}

func sizeAskedFor(cond *Value) (int64, bool) {
	switch v, _ := tested(cond, true); {
	case v.kind != derived || v.s != opLess:
		return 0, false
	case v.a.kind == constant:
		return v.a.n, true
	default:
		return v.b.n, v.b.kind == constant
	}
}

// Outgrows reports whether all that a free depends on is that there is a buffer, and
// that more is asked of it than ever before.
func (t *Trace) Outgrows(free *Event) (grows bool) {
	for c := free.conditions; c != nil; c = c.next {
		if c.kind&OnMemory == 0 {
			continue
		}
		if c.cond == nil {
			return false
		}
		if v, nonzero := tested(c.cond, c.holds); v.kind == derived && v.s == opLess && c.largest {
			grows = true
		} else if !nonzero || v.kind == derived {
			return false
		}
	}
	return grows
}
