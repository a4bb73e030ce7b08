package runtimeguard_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

func TestBeginAndEndPinTheThread(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d driver.Driver) {
		r := newRig(t, d, bind(d))
		for range 20 {
			c, err := r.s.Begin(r.ctx)
			r.ok(err)
			assert.True(t, gputest.ThreadIsPinned())
			assert.Same(t, c, runtimeguard.Current())
			time.Sleep(50 * time.Microsecond) // a chance to change thread
			r.ok(r.s.Submit(r.add))
			g, err := r.s.End()
			r.ok(err)
			assert.False(t, gputest.ThreadIsPinned())
			r.ok(errors.Join(r.exec(g).Launch(r.s, d.GraphLaunch), g.Destroy(d.GraphDestroy), r.s.Abort()))
		}
		assert.EqualValues(t, 20, r.read())
	})
}

func TestBeginHoldsTheMutexAndTheStream(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		other := r.stream()
		r.ok(errOf(r.s.Begin(r.ctx)))
		second := async(func() error { return r.capture(other, emptyBody) })
		gated := async(func() error { return r.guard.Outside(r.ctx, "cuMemAlloc", nothing) })
		assert.True(t, pending(second) && pending(gated))
		r.refused(<-async(func() error { return r.s.Submit(r.never) }), "stream-writer", runtimeguard.ErrInUse)
		r.refused(errOf(r.s.Begin(r.ctx)), "capture-unsafe", runtimeguard.ErrNestedCapture)
		r.refused(r.guard.Outside(r.ctx, "cublasSdot", nothing), "capture-unsafe", runtimeguard.ErrInCapture)
		r.ok(errors.Join(r.s.Abort(), <-second, <-gated))
	})
}

func TestAnEndThatMatchesNoBeginIsRefused(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		end := func() error { return errOf(r.s.End()) }
		r.refused(end(), "capture-leak", runtimeguard.ErrNotCapturing)
		r.ok(r.capture(r.s, func(*runtimeguard.Capture) error {
			r.refused(end(), "capture-leak", runtimeguard.ErrNotCapturing)
			return r.s.Abort()
		}))
		r.refused(r.s.Submit(func(uintptr) error { return errOf(r.s.Begin(r.ctx)) }), "capture-leak", runtimeguard.ErrDeadlock)

		r.ok(errOf(r.s.Begin(r.ctx)))
		v := r.refused(<-async(end), "capture-thread", runtimeguard.ErrInUse)
		assert.Equal(t, "capture", v.Previous.Action)
		r.ok(<-async(r.s.Abort))
		assert.Equal(t, runtimeguard.Capturing, r.s.Probe(), "the capture goes on")
		r.ok(r.stream().Submit(func(uintptr) error { return r.s.Abort() }))
		r.usable()
	})
}

func TestADeferredAbortCoversEveryExit(t *testing.T) {
	for how, exit := range gputest.Exits {
		t.Run(how, func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				gputest.Survive(t, func() {
					assert.NoError(t, errOf(r.s.Begin(r.ctx)))
					defer func() { assert.NoError(t, r.s.Abort()) }()
					assert.NoError(t, r.s.Submit(r.add))
					exit()
				})
				r.usable()
			})
		})
	}
}

func TestBeginStartsTheWatchdog(t *testing.T) {
	for _, force := range []bool{false, true} {
		onSim(t, func(t *testing.T, r *rig) {
			c, err := r.s.Begin(r.ctx, runtimeguard.WithWatchdog(runtimeguard.Watchdog{Timeout: time.Second, ForceEnd: force}))
			r.ok(err)
			<-c.Context().Done()
			time.Sleep(time.Second)
			assert.Equal(t, force, r.sim.Live().Captures == 0)
			r.refused(errOf(r.s.End()), "capture-leak", runtimeguard.ErrCaptureTimeout)
			r.usable()
		})
	}
}

func TestEndFindsThePerThreadStreamAgain(t *testing.T) {
	onSim(t, func(_ *testing.T, r *rig) {
		r.ok(errOf(r.guard.Stream(cudaapi.StreamPerThread).Begin(r.ctx)))
		g, err := r.guard.Stream(cudaapi.StreamPerThread).End()
		r.ok(errors.Join(err, g.Destroy(r.drv.GraphDestroy)))
	})
}
