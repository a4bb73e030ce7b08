// Package reach is the call graph that may say too much, and never too little.
//
// A call through an interface leads to every implementation that can be in one
// executable with the caller. A call of a function value leads to whatever flows
// to it through variables, fields, slices, maps and channels. A function that is
// passed as an argument counts as called by the one that passes it, which keeps
// the callers of a generic helper apart. Nothing is cut off for its size.
// It lacks calls by reflection, and the methods of anonymous and local types.
//
// The interpreter confirms faults along the calls that it follows. Whatever a
// capture can reach beyond those, the rules take from this graph.
package reach

import (
	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// Graph is the call graph of a program. It is worked out as it is asked for.
type Graph struct {
	prog       *link.Program
	nodes      map[*link.Func]*node
	locals     map[*link.Func]map[int64][]assignment
	flows      map[variable]*Targets
	dispatches map[*ir.Node]*Targets
	flags      map[string]bool
	askers     map[*link.Func]bool
	ways       map[*link.Func]map[*ir.Node][2]Way
	recorded   map[variable][]*Call
	making     bool // see search.makers
}

type node struct {
	calls   []*Call
	effects effect.Set
}

// New returns the program's graph.
func New(prog *link.Program) *Graph {
	return &Graph{
		prog: prog, nodes: map[*link.Func]*node{}, locals: map[*link.Func]map[int64][]assignment{}, flows: map[variable]*Targets{},
		dispatches: map[*ir.Node]*Targets{}, flags: map[string]bool{}, askers: map[*link.Func]bool{}, ways: map[*link.Func]map[*ir.Node][2]Way{},
		recorded: map[variable][]*Call{},
	}
}

// Call is one call statement that may lead to CUDA.
type Call struct {
	From    *link.Func
	Node    *ir.Node
	Callees []*link.Func
	CUDA    []cudaapi.Call // that it makes itself
	// NullStream is set if it names the legacy stream by a constant.
	NullStream bool
	// Launches is set if it launches a kernel, or calls native code that may.
	Launches bool
	// Choice is set if it may lead to any of several functions.
	Choice bool
	// Unknown is set if nothing is known to flow to the function value that it calls.
	Unknown bool
	// Guard is the nearest branch on which it depends, or nil.
	Guard *ir.Node
	// Aware is set if it is made only after the program has found that no capture is open.
	Aware bool
}

// Calls returns those of fn's calls that may lead to CUDA, or whose callee is not known.
func (g *Graph) Calls(fn *link.Func) []*Call { return g.node(fn).calls }

// Effects returns what fn may do through any call, leaving out what lies behind the calls that are Aware.
// To learn whether it can harm a capture, use a [Search].
func (g *Graph) Effects(fn *link.Func) effect.Set { return g.node(fn).effects }

// node explores all that fn reaches, and then passes the effects back up.
func (g *Graph) node(fn *link.Func) *node {
	if n := g.nodes[fn]; n != nil {
		return n
	}
	callers := map[*node][]*node{}
	var changed []*node
	g.nodes[fn] = &node{}
	for queue := []*link.Func{fn}; len(queue) > 0; queue = queue[1:] {
		f := queue[0]
		n := g.nodes[f]
		changed = append(changed, n)
		if !g.prog.Effects(f).Has(effect.CUDA | effect.Dynamic | effect.Native) {
			continue
		}
		n.calls, n.effects = g.callsOf(f), g.prog.Own(f)
		for _, c := range n.calls {
			for _, call := range c.CUDA {
				n.effects |= effect.Of(call)
			}
			for _, callee := range c.Callees {
				if g.nodes[callee] == nil {
					g.nodes[callee], queue = &node{}, append(queue, callee)
				}
				if to := g.nodes[callee]; !c.Aware {
					callers[to], n.effects = append(callers[to], n), n.effects|to.effects
				}
			}
		}
	}
	for len(changed) > 0 {
		n := changed[len(changed)-1]
		changed = changed[:len(changed)-1]
		for _, caller := range callers[n] {
			if n.effects&^caller.effects != 0 {
				caller.effects, changed = caller.effects|n.effects, append(changed, caller)
			}
		}
	}
	return g.nodes[fn]
}
