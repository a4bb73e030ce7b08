package runtimeguard_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/runtimeguard"
)

func TestOverlappingCallsOnAGraphAreRefused(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		g := r.graph(1)
		x := r.exec(g)
		finish := hold(func(wait func() error) error { return g.Use(func(uintptr) error { return wait() }) })
		for _, err := range []error{g.Use(r.never), g.Destroy(r.never), errOf(g.Instantiate(r.ctx, r.drv.GraphInstantiate)), x.Update(g, r.never2)} {
			r.refused(err, "graph-race", runtimeguard.ErrInUse)
		}
		r.ok(finish())

		finish = hold(func(wait func() error) error { return x.Launch(r.stream(), func(_, _ uintptr) error { return wait() }) })
		for _, err := range []error{x.Use(r.never), x.Launch(r.s, r.never2), x.Update(g, r.never2), x.Destroy(r.ctx, r.never)} {
			assert.Equal(t, "launch", r.refused(err, "graph-race", runtimeguard.ErrInUse).Previous.Action)
		}
		r.ok(errors.Join(finish(), x.Update(g, r.drv.GraphExecUpdate), x.Launch(r.s, r.drv.GraphLaunch)))
		assert.EqualValues(t, 1, r.read())
	})
}

func TestRelativesTakeTurns(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		g, stranger, parent := r.graph(1), r.graph(1), r.graph(1)
		x, sibling, updated := r.exec(g), r.exec(g), r.exec(r.graph(1))
		clone, err := g.Clone(r.drv.GraphClone)
		r.ok(errors.Join(err, updated.Update(g, r.drv.GraphExecUpdate), parent.Embed(clone, func(graph, child uintptr) error {
			return errOf(r.drv.GraphAddChildGraphNode(graph, nil, child))
		})))

		finish := hold(func(wait func() error) error { return g.Use(func(uintptr) error { return wait() }) })
		waiting := []<-chan error{
			async(func() error { return sibling.Destroy(r.ctx, r.drv.GraphExecDestroy) }),
			async(func() error { return updated.Destroy(r.ctx, r.drv.GraphExecDestroy) }),
			async(func() error { return clone.Destroy(r.drv.GraphDestroy) }),
			async(func() error { return parent.Destroy(r.drv.GraphDestroy) }),
		}
		for _, result := range waiting {
			assert.True(t, pending(result))
		}
		r.ok(errors.Join(x.Launch(r.s, r.drv.GraphLaunch), r.exec(stranger).Destroy(r.ctx, r.drv.GraphExecDestroy), finish()))
		for _, result := range waiting {
			r.ok(<-result)
		}
		assert.EqualValues(t, 1, r.read())
		assert.Zero(t, r.reports())
	})
}

func (r *rig) updateAndLaunch(exec, graph, stream uintptr) error {
	if err := r.drv.GraphExecUpdate(exec, graph); err != nil {
		return err
	}
	return r.drv.GraphLaunch(exec, stream)
}

func TestLostUpdateIsRefused(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		mine, theirs := r.graph(1), r.graph(100)
		x := r.exec(mine)
		update := func(g *runtimeguard.Graph) func() error {
			return func() error { return x.Update(g, r.drv.GraphExecUpdate) }
		}
		r.ok(errors.Join(update(mine)(), <-async(update(theirs))))
		v := r.refused(x.Launch(r.s, r.never2), "update-launch", runtimeguard.ErrUpdateLost)
		assert.Equal(t, "update", v.Previous.Action)

		// Neither is a mistake: one goroutine updates for another, and a whole step follows a bare update.
		r.ok(errors.Join(<-async(update(mine)), x.Launch(r.s, r.drv.GraphLaunch)))
		r.ok(errors.Join(update(mine)(), <-async(update(theirs)), x.UpdateAndLaunch(mine, r.s, r.updateAndLaunch)))
		assert.EqualValues(t, 2, r.read())
	})
}

func TestGraphDestroyedBehindTheGuardsBack(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		raw, err := r.drv.GraphCreate()
		r.ok(err)
		stale := r.guard.Graph(raw)
		r.ok(r.drv.GraphDestroy(raw))
		assert.Same(t, r.graph(1), r.guard.Graph(raw))
		r.refused(stale.Use(r.never), "use-after-destroy", runtimeguard.ErrDestroyed)
	})
}

func TestModeDependentCallsHarmNoGlobalCapture(t *testing.T) {
	calls := func(r *rig, g *runtimeguard.Graph, s *runtimeguard.Stream) error {
		x, err := g.Instantiate(r.ctx, r.drv.GraphInstantiate)
		if err != nil {
			return err
		}
		return errors.Join(x.Destroy(r.ctx, r.drv.GraphExecDestroy), s.Wait(r.ctx, r.drv.StreamSynchronize))
	}
	global := runtimeguard.WithMode(runtimeguard.Global)
	t.Run("they wait without ExchangeMode", func(t *testing.T) {
		onSim(t, func(t *testing.T, r *rig) {
			g, other := r.graph(1), r.stream()
			finish := r.holdCapture(r.s, global)
			result := async(func() error { return calls(r, g, other) })
			assert.True(t, pending(result))
			r.ok(errors.Join(finish(), <-result))
			r.refused(r.capture(r.s, func(*runtimeguard.Capture) error { return calls(r, g, other) }), "capture-unsafe", runtimeguard.ErrInCapture)
		})
	})
	t.Run("they run at once with it", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			d := gputest.Sim(t)
			r := newRig(t, d, bindWithExchange(d))
			g, other := r.graph(1), r.stream()
			finish := r.holdCapture(r.s, global)
			r.ok(errors.Join(calls(r, g, other), finish()))
			r.ok(r.capture(r.s, func(*runtimeguard.Capture) error { return calls(r, g, other) }, global))
		})
	})
}
