package runtimeguard_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

func (r *rig) holdSubmit(s *runtimeguard.Stream) (finish func() error) {
	return hold(func(wait func() error) error { return s.Submit(func(uintptr) error { return wait() }) })
}

func TestSecondWriterIsRefused(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		x := r.exec(r.graph(1))
		finish := r.holdSubmit(r.s)
		for _, err := range []error{
			r.s.Submit(r.never), r.guard.Stream(r.raw).Submit(r.never), x.Launch(r.s, r.never2), r.s.Destroy(r.never), errOf(r.s.Claim()),
		} {
			v := r.refused(err, "stream-writer", runtimeguard.ErrInUse)
			assert.Equal(t, "submit", v.Previous.Action)
			assert.Contains(t, v.Previous.Stack[0].Function, "holdSubmit")
		}
		wait := async(func() error { return r.s.Wait(r.ctx, r.drv.StreamSynchronize) })
		assert.True(t, pending(wait), "a wait is no second writer")
		r.ok(errors.Join(finish(), <-wait))
		r.ok(r.s.Submit(func(uintptr) error { return r.s.Submit(r.add) }))
		assert.EqualValues(t, 1, r.read())
		assert.Equal(t, 5, r.reports())
	})
}

func TestCapturingStreamRefusesEveryoneElse(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		x := r.exec(r.graph(1))
		finish := r.holdCapture(r.s)
		calls := r.sim.Calls()
		end := func(s uintptr) error { return errOf(r.drv.StreamEndCapture(s)) }
		for _, v := range []runtimeguard.Violation{
			r.refused(r.s.Submit(r.add), "stream-writer", runtimeguard.ErrInUse),
			r.refused(r.s.Submit(end), "stream-writer", runtimeguard.ErrInUse),
			r.refused(r.s.Destroy(r.drv.StreamDestroy), "stream-writer", runtimeguard.ErrInUse),
			r.refused(r.s.Wait(r.ctx, r.drv.StreamSynchronize), "capture-probe", runtimeguard.ErrInUse),
			r.refused(x.Launch(r.s, r.drv.GraphLaunch), "capture-probe", runtimeguard.ErrInUse),
		} {
			assert.Equal(t, "capture", v.Previous.Action)
			assert.NotEqual(t, v.Previous.Goroutine, v.Current.Goroutine)
		}
		assert.Equal(t, runtimeguard.Capturing, r.s.Probe())
		assert.Equal(t, calls, r.sim.Calls())
		r.ok(finish())
	})
}

func TestCapturingStreamRefusesFatalCallsOfItsOwnBody(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		x := r.exec(r.graph(1))
		r.ok(r.capture(r.s, func(*runtimeguard.Capture) error {
			r.refused(r.s.Wait(r.ctx, r.never), "capture-probe", runtimeguard.ErrInCapture)
			r.refused(x.Launch(r.s, r.never2), "capture-probe", runtimeguard.ErrInCapture)
			r.refused(r.s.Destroy(r.never), "capture-leak", runtimeguard.ErrInCapture)
			return nil
		}))
	})
}

func TestTakeTurns(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		for _, holder := range []func() func() error{
			func() func() error { return r.holdSubmit(r.s) },
			func() func() error { return r.holdCapture(r.s) },
		} {
			finish := holder()
			submit := async(func() error { return r.s.Submit(r.add) })
			wait := async(func() error { return r.s.Wait(r.ctx, r.drv.StreamSynchronize) })
			assert.True(t, pending(submit) && pending(wait))
			r.ok(errors.Join(finish(), <-submit, <-wait))
		}
		assert.EqualValues(t, 2, r.read())
		assert.Zero(t, r.reports())
	}, runtimeguard.TakeTurns())
}

func TestDeadlockIsRefused(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		other := r.stream()
		var first <-chan error
		err := r.s.Submit(func(uintptr) error {
			first = async(func() error { return other.Submit(func(uintptr) error { return r.s.Submit(r.add) }) })
			synctest.Wait()
			return other.Submit(r.never)
		})
		r.refused(err, "stream-writer", runtimeguard.ErrDeadlock)
		r.ok(<-first)

		// One allocates in a call on a stream, which the other's capture wants.
		r.ok(r.capture(r.s, func(*runtimeguard.Capture) error {
			first = async(func() error {
				return other.Submit(func(uintptr) error { return r.guard.Outside(r.ctx, "cudaMalloc", nothing) })
			})
			synctest.Wait()
			r.refused(other.Submit(r.never), "stream-writer", runtimeguard.ErrDeadlock)
			return nil
		}))
		r.ok(<-first)
		assert.EqualValues(t, 1, r.read())
	}, runtimeguard.TakeTurns())
}

func TestOwnershipIsHandedOver(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		owner, err := r.s.Claim()
		r.ok(err)
		r.ok(r.s.Submit(r.add))
		r.refused(errOf(r.s.Claim()), "stream-writer", runtimeguard.ErrInUse)
		r.ok(<-async(func() error {
			v := r.refused(r.s.Submit(r.never), "stream-writer", runtimeguard.ErrInUse)
			assert.Equal(t, "claim", v.Previous.Action)
			r.refused(r.capture(r.s, emptyBody), "stream-writer", runtimeguard.ErrInUse)
			r.refused(r.s.Destroy(r.never), "stream-writer", runtimeguard.ErrInUse)
			return r.s.Wait(r.ctx, r.drv.StreamSynchronize)
		}))
		r.ok(r.capture(r.s, func(*runtimeguard.Capture) error {
			r.refused(<-async(owner.Take), "stream-writer", runtimeguard.ErrInUse)
			return nil
		}))

		r.ok(<-async(func() error { return errors.Join(owner.Take(), r.s.Submit(r.add)) }))
		r.refused(r.s.Submit(r.never), "stream-writer", runtimeguard.ErrInUse)
		owner.Release()
		next, err := r.s.Claim()
		r.ok(err)
		owner.Release() // not next's claim
		assert.ErrorContains(t, owner.Take(), "released")
		r.refused(<-async(func() error { return r.s.Submit(r.never) }), "stream-writer", runtimeguard.ErrInUse)
		next.Release()
		assert.EqualValues(t, 2, r.read())
		assert.ErrorContains(t, errOf(r.guard.Stream(0).Claim()), "legacy")
	})
}

func TestDestroyedHandleIsRefusedWhenItsValueIsRecycled(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		g := r.graph(1)
		x := r.exec(g)
		old, oldRaw := r.newStream()
		r.ok(errors.Join(old.Destroy(r.drv.StreamDestroy), g.Destroy(r.drv.GraphDestroy), x.Destroy(r.ctx, r.drv.GraphExecDestroy)))
		fresh, freshRaw := r.newStream()
		assert.Equal(t, oldRaw, freshRaw)
		live := r.exec(r.graph(1))

		calls := r.sim.Calls()
		for _, err := range []error{
			old.Submit(r.never), old.Wait(r.ctx, r.never), old.Destroy(r.never), r.capture(old, emptyBody), errOf(old.Claim()),
			live.Launch(old, r.never2), live.Update(g, r.never2), g.Use(r.never), g.Destroy(r.never),
			errOf(g.Instantiate(r.ctx, r.drv.GraphInstantiate)), x.Use(r.never), x.Launch(fresh, r.never2), x.Destroy(r.ctx, r.never),
		} {
			v := r.refused(err, "use-after-destroy", runtimeguard.ErrDestroyed)
			assert.Contains(t, v.Previous.Stack[1].Function, "TestDestroyedHandle")
		}
		assert.Equal(t, runtimeguard.Unavailable, old.Probe())
		assert.Equal(t, calls, r.sim.Calls())
		r.ok(live.Launch(fresh, r.drv.GraphLaunch))
		assert.EqualValues(t, 1, r.read())
	})
}

func TestDestroyWhileLentIsRefused(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		g := r.graph(1)
		r.refused(r.s.Submit(func(uintptr) error { return r.s.Destroy(r.never) }), "use-after-destroy", runtimeguard.ErrDeadlock)
		r.refused(g.Use(func(uintptr) error { return g.Destroy(r.never) }), "use-after-destroy", runtimeguard.ErrDeadlock)
		r.usable()
	})
}

func TestProbe(t *testing.T) {
	for name, binding := range map[string]func(driver.Driver) runtimeguard.Binding{"gated": bind, "relaxed": bindWithExchange} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := gputest.Sim(t)
				r := newRig(t, d, binding(d))
				assert.Equal(t, "idle", r.s.Probe().String())

				release := d.Hold()
				r.ok(r.s.Submit(r.add))
				assert.Equal(t, "busy", r.s.Probe().String())
				release()
				synctest.Wait()
				finish := r.holdSubmit(r.s)
				assert.Equal(t, runtimeguard.Busy, r.s.Probe())
				r.ok(finish())

				// A query of an unrelated stream breaks a capture in global mode.
				want := map[string]runtimeguard.State{"gated": runtimeguard.Unavailable, "relaxed": runtimeguard.Idle}[name]
				r.ok(r.capture(r.stream(), func(*runtimeguard.Capture) error {
					assert.Equal(t, want, r.s.Probe())
					assert.Equal(t, runtimeguard.Unavailable, r.guard.Stream(0).Probe())
					return <-async(func() error { assert.Equal(t, want, r.s.Probe()); return nil })
				}, runtimeguard.WithMode(runtimeguard.Global)))

				r.ok(d.StreamBeginCapture(r.raw, driver.ModeRelaxed))
				assert.Equal(t, "capturing", r.s.Probe().String())
				graph, err := d.StreamEndCapture(r.raw)
				r.ok(errors.Join(err, d.GraphDestroy(graph)))

				for _, call := range []string{"cuStreamIsCapturing", "cuStreamQuery"} {
					d.FailNext(call, driver.ErrIllegalAddress)
					assert.Equal(t, "unavailable", r.s.Probe().String())
				}
				assert.Zero(t, r.reports())
			})
		})
	}
}

func TestProbeNeverGetsAWriterRefused(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		finish := hold(func(wait func() error) error {
			defer r.sim.Observe(func(c sim.Call) {
				if c.Name == "cuStreamQuery" && !c.Done {
					_ = wait()
				}
			})()
			r.s.Probe()
			return nil
		})
		submit := async(func() error { return r.s.Submit(r.add) })
		capture := async(func() error { return r.capture(r.stream(), emptyBody) })
		assert.True(t, pending(submit) && pending(capture))
		r.ok(errors.Join(finish(), <-submit, <-capture))
		assert.EqualValues(t, 1, r.read())
	})
}

func TestPerThreadStreamIsNotShared(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		finish := r.holdSubmit(r.guard.Stream(2))
		r.ok(errors.Join(r.guard.Stream(2).Submit(func(uintptr) error { return nil }), finish()))
	})
}
