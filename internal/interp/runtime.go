package interp

import "github.com/graphvet/graphvet/internal/ir"

type loan struct{}

// Misuse is.
type Misuse struct{}

func (r *run) runtimeHalf(st *state, n *ir.Node, fn string, args []*Value) ([]*state, bool) {
	return nil, false
}
