package runtimeguard_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

func TestGatedCallsWaitForTheCapture(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		legacy := r.guard.Stream(0)
		finish := r.holdCapture(r.s, runtimeguard.WithMode(runtimeguard.Global))
		results := []<-chan error{
			async(func() error { return r.guard.Outside(r.ctx, "cuCtxSynchronize", r.drv.CtxSynchronize) }),
			async(func() error { return legacy.Submit(r.add) }),
			async(func() error { return legacy.Wait(r.ctx, r.drv.StreamSynchronize) }),
		}
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		assert.ErrorIs(t, r.guard.Outside(ctx, "cuMemAlloc", func() error { return r.never(0) }), context.DeadlineExceeded)
		for _, result := range results {
			assert.True(t, pending(result))
		}
		r.ok(finish())
		for _, result := range results {
			r.ok(<-result)
		}
		assert.EqualValues(t, 1, r.read())
		assert.Zero(t, r.reports())
	})
}

func TestGatedCallsFailInsideTheCaptureWithTheReason(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var detached <-chan error
		r.ok(r.capture(r.s, func(c *runtimeguard.Capture) error {
			for call, reason := range map[string]string{
				"cudaMemcpy": "legacy stream", "cuMemAlloc_v2": "allocate before",
				"hipFree": "may use the memory", "cublasCreate": "would invalidate", "": "call inside",
			} {
				//graphvet:ignore capture-unsafe the refusal is under test
				err := r.guard.Outside(r.ctx, call, func() error { return r.never(0) })
				assert.Contains(t, r.refused(err, "capture-unsafe", runtimeguard.ErrInCapture).Message, reason)
			}
			//graphvet:ignore capture-probe the refusal is under test
			wait := r.guard.Outside(r.ctx, "cudaDeviceSynchronize", r.drv.CtxSynchronize)
			assert.Contains(t, r.refused(wait, "capture-probe", runtimeguard.ErrInCapture).Message, "whole device")
			assert.ErrorContains(t, r.guard.Stream(1).Submit(r.never), "left out of its graph")
			r.refused(r.guard.Flush(r.ctx), "capture-unsafe", runtimeguard.ErrInCapture)
			r.refused(<-async(func() error { return r.guard.Outside(c.Context(), "", nothing) }), "capture-unsafe", runtimeguard.ErrInCapture)
			outliving := context.WithoutCancel(c.Context())
			detached = async(func() error { return r.guard.Outside(outliving, "", nothing) })
			assert.True(t, pending(detached))
			return nil
		}))
		r.ok(<-detached)
	})
}

func TestNeitherSideOfTheGateStarves(t *testing.T) {
	// Four goroutines of one kind, each busy for a second at a time, leave no gap.
	gated := func(r *rig, _ *runtimeguard.Stream, busy func() error) error { return r.guard.Outside(r.ctx, "", busy) }
	capture := func(r *rig, s *runtimeguard.Stream, busy func() error) error {
		return r.capture(s, func(*runtimeguard.Capture) error { return busy() })
	}
	type call = func(*rig, *runtimeguard.Stream, func() error) error
	for name, sides := range map[string][2]call{"a capture": {gated, capture}, "a gated call": {capture, gated}} {
		t.Run(name, func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				var crowd []<-chan error
				for range 4 {
					s := r.stream()
					crowd = append(crowd, async(func() (err error) {
						for range 20 {
							err = errors.Join(err, sides[0](r, s, func() error { time.Sleep(time.Second); return nil }))
						}
						return err
					}))
					time.Sleep(time.Second / 4)
				}
				start := time.Now()
				r.ok(sides[1](r, r.s, nothing))
				assert.LessOrEqual(t, time.Since(start), 4*time.Second)
				for _, result := range crowd {
					r.ok(<-result)
				}
			})
		})
	}
}

func TestWaitingCaptureCausesNoDeadlock(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var capture <-chan error
		other := r.stream()
		r.ok(r.guard.Outside(r.ctx, "", func() error {
			capture = async(func() error { return r.capture(r.s, emptyBody) })
			assert.True(t, pending(capture))
			r.ok(r.guard.Outside(r.ctx, "", nothing)) // not behind the capture, which waits for us
			r.ok(r.s.Submit(r.add))                   // the capture lets go of its stream

			// This call is queued behind the capture, and holds a stream that we want.
			inner := async(func() error { return other.Submit(func(uintptr) error { return r.guard.Outside(r.ctx, "", nothing) }) })
			synctest.Wait()
			return errors.Join(other.Submit(r.add), <-inner)
		}))
		r.ok(<-capture)
		assert.EqualValues(t, 2, r.read())
	}, runtimeguard.TakeTurns())
}

func TestDeferRunsOnceAfterTheCapture(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var ran []int
		later := func(i int) {
			r.guard.Defer(func() {
				assert.NoError(t, r.drv.CtxSynchronize())
				ran = append(ran, i)
			})
		}
		r.ok(r.capture(r.s, func(*runtimeguard.Capture) error {
			later(1)
			r.guard.Defer(nil)
			r.guard.Defer(runtime.Goexit)
			r.ok(<-async(func() error { later(2); return nil }))
			r.guard.Defer(func() {
				later(3)
				assert.NoError(t, r.guard.Flush(r.ctx))
			})
			time.Sleep(time.Second)
			assert.Empty(t, ran)
			return nil
		}))
		synctest.Wait()
		assert.Equal(t, []int{1, 2, 3}, ran)
	})
}

func TestDeferNeverBlocksAndFlushWaits(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var ran atomic.Int32
		start := time.Now()
		for range 3 {
			r.guard.Defer(func() { time.Sleep(time.Second); ran.Add(1) })
		}
		assert.Zero(t, time.Since(start))
		synctest.Wait()
		ctx, cancel := context.WithTimeout(r.ctx, time.Second/2)
		defer cancel()
		assert.ErrorIs(t, r.guard.Flush(ctx), context.DeadlineExceeded)
		r.ok(r.guard.Flush(r.ctx))
		assert.EqualValues(t, 3, ran.Load())
	})
}

func TestEndlessDeferredWorkLetsCapturesIn(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var stop atomic.Bool
		var again func()
		again = func() {
			if time.Sleep(time.Second); !stop.Load() {
				r.guard.Defer(again)
			}
		}
		r.guard.Defer(again)
		synctest.Wait()
		r.ok(r.capture(r.s, func(*runtimeguard.Capture) error { stop.Store(true); return nil }))
		r.ok(r.guard.Flush(r.ctx))
	})
}

func TestAGuardForOneContextHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rigFor := func(d driver.Driver) *rig {
			handle, err := d.PrimaryContext()
			require.NoError(t, err)
			return newRig(t, d, bindWithExchange(d), runtimeguard.ForContext(handle))
		}
		a, b := rigFor(gputest.Sim(t)), rigFor(gputest.Sim(t))
		finish := hold(func(wait func() error) error { return a.guard.Outside(a.ctx, "cuCtxSynchronize", wait) })
		assert.Equal(t, 1, a.sim.Live().SwitchedThreads, "or it could break a global capture")
		onA := async(func() error { return a.capture(a.s, emptyBody) })
		assert.True(t, pending(onA))
		b.usable()
		a.ok(errors.Join(finish(), <-onA))

		a.sim.FailNext("cuThreadExchangeStreamCaptureMode", driver.ErrUnknown)
		finish = hold(func(wait func() error) error { return a.guard.Outside(a.ctx, "cuMemAlloc", wait) })
		onB := async(func() error { return b.capture(b.s, emptyBody) })
		assert.True(t, pending(onB), "a thread that is not relaxed keeps every capture out")
		a.ok(errors.Join(finish(), <-onB))

		assert.ErrorContains(t, errOf(runtimeguard.New(bind(a.drv), runtimeguard.ForContext(1))), "ExchangeMode")
	})
}

// A capture takes its stream and then the gate. Without ExchangeMode a wait takes
// them the other way round, and the capture gives way.
func TestACaptureYieldsItsStreamToAGatedWait(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var capture <-chan error
		r.ok(r.guard.Outside(r.ctx, "call", func() error {
			capture = async(func() error { return r.capture(r.s, emptyBody) })
			assert.True(t, pending(capture))
			return r.s.Wait(r.ctx, r.drv.StreamSynchronize)
		}))
		r.ok(<-capture)
	}, runtimeguard.TakeTurns())
}
