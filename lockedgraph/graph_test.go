package lockedgraph_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

func TestExplicitGraph(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, out := r.cell(), make([]uint32, 1)
		var calls atomic.Int32
		g, err := r.dev.NewGraph()
		r.ok(err)
		var chain []lockedgraph.Node
		then := func(n lockedgraph.Node, err error) lockedgraph.Node {
			r.ok(err)
			chain = append(chain, n)
			return n
		}
		n := then(g.AddFill(cell, 0))
		n = then(g.AddKernel(r.digit(cell, 1), n))
		n = then(g.AddGraph(r.graph(r.digit(cell, 2)), n))
		n = then(g.AddEmpty(n))
		n = then(g.AddCopy(lockedgraph.Host(out), cell, n))
		then(g.AddCall(func() { calls.Add(1) }, n))

		nodes, err := g.Nodes()
		r.ok(err)
		assert.ElementsMatch(t, chain, nodes)
		assert.Equal(t, driver.NodeKernel, chain[1].Type())
		edges, err := g.Edges()
		r.ok(err)
		require.Len(t, edges, len(chain)-1)
		for i := range edges {
			assert.Contains(t, edges, lockedgraph.Edge{From: chain[i], To: chain[i+1]})
		}
		var dot strings.Builder
		r.ok(g.WriteDOT(&dot))
		assert.Contains(t, dot.String(), "digraph")
		assert.Contains(t, dot.String(), "muladd")

		clone, err := g.Clone()
		r.ok(err)
		assert.ErrorIs(t, errOf(clone.AddEmpty(chain[0])), lockedgraph.ErrInvalidArgument)
		r.ok(errors.Join(errOf(g.AddKernel(r.digit(cell, 9), chain[1])), g.Close()))
		x, err := clone.InstantiateWithFlags(driver.InstantiateUseNodePriority)
		r.ok(errors.Join(err, clone.Close(), x.Launch(r.s), x.Launch(r.s), r.s.Synchronize()))
		assert.EqualValues(t, 12, out[0])
		assert.EqualValues(t, 2, calls.Load())
	})
}

func TestUpdate(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell := r.cell()
		x, misfit := r.exec(r.digit(cell, 1)), r.graph(r.digit(cell, 8), r.digit(cell, 9))
		r.ok(errors.Join(x.Launch(r.s), x.Update(r.graph(r.digit(cell, 2))), x.Launch(r.s)))
		r.ok(x.UpdateAndLaunch(r.graph(r.digit(cell, 3)), r.s))
		assert.ErrorIs(t, x.UpdateAndLaunch(misfit, r.s), driver.ErrGraphExecUpdateFailure)
		r.ok(x.Launch(r.s))

		mine, theirs := r.graph(r.digit(cell, 4)), r.graph(r.digit(cell, 5))
		r.ok(x.Update(mine))
		r.ok(<-async(func() error { return x.UpdateAndLaunch(theirs, r.s) }))
		violation(t, x.Launch(r.s), "update-launch", runtimeguard.ErrUpdateLost)
		assert.EqualValues(t, 12335, r.read(cell))
	})
}

func TestGraphsAddedToEachOtherDoNotDeadlock(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		k := r.add(r.cell(), 1)
		for range 50 {
			pair := [2]*lockedgraph.Graph{r.graph(k), r.graph(k)}
			r.inParallel(2, func(i int) error { return errOf(pair[i].AddGraph(pair[1-i])) })
		}
	})
}

func TestAdoptGraph(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		raw, err := r.drv.GraphCreate()
		r.ok(err)
		g, err := r.dev.AdoptGraph(raw)
		r.ok(err)
		again, err := r.dev.AdoptGraph(raw)
		r.ok(err)
		assert.Same(t, g, again)

		cell := r.cell()
		r.ok(errors.Join(g.Keep(cell), g.Do(func(lent uintptr) error {
			assert.Equal(t, raw, lent)
			return errOf(r.drv.GraphAddMemsetNode(lent, nil, cell.Addr(), 1, 4))
		})))
		x, err := g.Instantiate()
		r.ok(errors.Join(err, g.Close()))
		r.ok(r.drv.GraphDestroy(raw)) // still the lender's
		r.ok(x.Do(func(exec uintptr) error {
			return r.s.Do(func(stream uintptr) error { return r.drv.GraphLaunch(exec, stream) })
		}))
		assert.EqualValues(t, 0x01010101, r.read(cell))
	})
}

func TestAdoptedGraphDestroyedBehindOurBack(t *testing.T) {
	makers := map[string]func(r *rig) *lockedgraph.Graph{
		"captured": func(r *rig) *lockedgraph.Graph { return r.graph(r.spin(0)) },
		"new": func(r *rig) *lockedgraph.Graph {
			g, err := r.dev.NewGraph()
			r.ok(err)
			return g
		},
	}
	for name, makeGraph := range makers {
		t.Run(name, func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				raw, err := r.drv.GraphCreate()
				r.ok(err)
				stale, err := r.dev.AdoptGraph(raw)
				r.ok(errors.Join(err, r.drv.GraphDestroy(raw)))
				fresh := makeGraph(r)
				r.ok(fresh.Do(func(lent uintptr) error { assert.Equal(t, raw, lent); return nil }))
				assert.ErrorIs(t, errOf(stale.Nodes()), lockedgraph.ErrClosed)
				r.ok(errors.Join(stale.Close(), errOf(fresh.Nodes())))
			})
		})
	}
}
