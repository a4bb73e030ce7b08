package runtimeguard_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

func sleeps(d time.Duration) func(*runtimeguard.Capture) error {
	return func(*runtimeguard.Capture) error { time.Sleep(d); return nil }
}

func untilCancelled(c *runtimeguard.Capture) error {
	<-c.Context().Done()
	return c.Context().Err()
}

// delayPoll makes the next IsCapturing take d.
func (r *rig) delayPoll(d time.Duration) {
	var done atomic.Bool
	r.sim.Observe(func(c sim.Call) {
		if c.Name == "cuStreamIsCapturing" && !done.Swap(true) {
			time.Sleep(d)
		}
	})
}

// callLog returns a function that lists the driver calls that have returned.
func (r *rig) callLog() func() []string {
	var mu sync.Mutex
	var names []string
	r.sim.Observe(func(c sim.Call) {
		mu.Lock()
		defer mu.Unlock()
		if c.Done {
			names = append(names, c.Name)
		}
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return names
	}
}

func TestWatchdogPollsEverySecondWithIsCapturingOnly(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		log := r.callLog()
		r.sim.FailNext("cuStreamIsCapturing", driver.ErrUnknown) // no evidence against the capture
		r.ok(r.capture(r.s, sleeps(3500*time.Millisecond)))
		time.Sleep(time.Minute)
		const poll = "cuStreamIsCapturing" // the fourth is the end's own
		assert.Equal(t, []string{"cuStreamBeginCapture", poll, poll, poll, poll, "cuStreamEndCapture", "cuGraphDestroy"}, log())
		assert.Zero(t, r.reports())
	})
}

func TestWatchdogHasStoppedBeforeTheEnd(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		r.delayPoll(3 * time.Second)
		log, start := r.callLog(), time.Now()
		r.ok(r.capture(r.s, sleeps(2*time.Second)))
		assert.Equal(t, 4*time.Second, time.Since(start))
		assert.Equal(t, []string{"cuStreamIsCapturing", "cuStreamIsCapturing", "cuStreamEndCapture"}, log()[1:4])
	})
}

func TestWatchdogFires(t *testing.T) {
	for name, tc := range map[string]struct {
		harm     func(r *rig)
		watchdog runtimeguard.Watchdog
		after    time.Duration
		rule     string
		kind     error
	}{
		"timeout": {func(*rig) {}, runtimeguard.Watchdog{}, 30 * time.Second, "capture-leak", runtimeguard.ErrCaptureTimeout},
		"timeout below the poll": {func(*rig) {}, runtimeguard.Watchdog{Timeout: time.Millisecond},
			time.Millisecond, "capture-leak", runtimeguard.ErrCaptureTimeout},
		"stalled poll": {func(r *rig) { r.delayPoll(10 * time.Second) }, runtimeguard.Watchdog{},
			6 * time.Second, "capture-leak", runtimeguard.ErrCaptureTimeout},
		"invalidated": {func(r *rig) { _ = r.drv.StreamSynchronize(r.raw) }, runtimeguard.Watchdog{Poll: time.Second / 4},
			time.Second / 4, "capture-unsafe", runtimeguard.ErrCaptureInvalidated},
		"ended by another": {func(r *rig) {
			var other sync.WaitGroup
			other.Go(func() { _, _ = r.drv.StreamEndCapture(r.raw) }) // it ends the capture, whatever it returns
			other.Wait()
		}, runtimeguard.Watchdog{},
			time.Second, "stream-writer", runtimeguard.ErrCaptureInvalidated},
	} {
		t.Run(name, func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				g, other, start := r.graph(1), r.stream(), time.Now()
				var deferred atomic.Int32
				err := r.capture(r.s, func(c *runtimeguard.Capture) error {
					tc.harm(r)
					r.guard.Defer(func() { deferred.Add(1) })
					waits := []func() error{
						func() error { return r.guard.Outside(r.ctx, "cudaMalloc", nothing) },
						func() error { return r.capture(other, emptyBody) },
						func() error { return r.capture(r.s, emptyBody) },
					}
					var waiters []<-chan error
					for _, wait := range waits {
						waiters = append(waiters, async(wait))
					}
					<-c.Context().Done()
					synctest.Wait()
					assert.Equal(t, tc.after, time.Since(start))
					r.refused(context.Cause(c.Context()), tc.rule, tc.kind)
					assert.Equal(t, 1, r.reports(), "the handler is told at once")

					for _, err := range []error{r.s.Submit(r.never), other.Submit(r.never), other.Wait(r.ctx, r.never), g.Use(r.never), waits[0]()} {
						r.refused(err, tc.rule, tc.kind)
					}
					for i, waiter := range waiters {
						for _, err := range []error{<-waiter, <-async(waits[i])} { // those who wait, and those who come later
							assert.Equal(t, c.Began(), r.refused(err, tc.rule, tc.kind).Previous)
						}
					}
					assert.Zero(t, deferred.Load())
					return errBody
				}, runtimeguard.WithWatchdog(tc.watchdog))
				assert.ErrorIs(t, err, errBody)
				r.refused(err, tc.rule, tc.kind)
				time.Sleep(time.Minute)
				assert.Equal(t, 1, r.reports())
				assert.EqualValues(t, 1, deferred.Load())
				r.usable()
			})
		})
	}
}

func TestStoppedCaptureFailsEvenIfItsBodySucceeds(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		assert.ErrorIs(t, r.capture(r.s, sleeps(time.Minute)), runtimeguard.ErrCaptureTimeout)
		assert.ErrorIs(t, r.capture(r.s, untilCancelled), runtimeguard.ErrCaptureTimeout)
		assert.Zero(t, r.sim.Live().Graphs)
	})
}

func TestInvalidationBetweenPollsIsFoundAtTheEnd(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		err := r.capture(r.s, func(*runtimeguard.Capture) error { _ = r.drv.CtxSynchronize(); return nil })
		assert.ErrorIs(t, err, runtimeguard.ErrCaptureInvalidated)
		assert.ErrorIs(t, err, driver.ErrStreamCaptureInvalidated)
		r.usable()
	})
}

func TestWatchdogDoesNothingWhenDisabledOrForANilStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A program built for per-thread default streams can capture on stream 0.
		asked := 0
		guard, err := runtimeguard.New(runtimeguard.Binding{
			BeginCapture: func(uintptr, runtimeguard.Mode) error { return nil },
			EndCapture:   func(uintptr) (uintptr, error) { return 0x10, nil },
			IsCapturing:  func(uintptr) (runtimeguard.Status, error) { asked++; return runtimeguard.StatusActive, nil },
			DestroyGraph: func(uintptr) error { return nil },
		}, runtimeguard.OnViolation(runtimeguard.FailTest(t)))
		require.NoError(t, err)
		for raw, watchdog := range map[uintptr]runtimeguard.Watchdog{0: {}, 0x20: {Disabled: true}} {
			s := guard.Stream(raw)
			assert.NoError(t, errOf(s.Capture(t.Context(), func(*runtimeguard.Capture) error {
				time.Sleep(time.Hour)
				return s.Submit(func(uintptr) error { return nil })
			}, runtimeguard.WithWatchdog(watchdog))))
		}
		assert.Equal(t, 2, asked, "once at each end")
	})
}

func TestForceEnd(t *testing.T) {
	force := runtimeguard.WithWatchdog(runtimeguard.Watchdog{ForceEnd: true})
	for _, mode := range []runtimeguard.Mode{runtimeguard.Global, runtimeguard.ThreadLocal, runtimeguard.Relaxed} {
		onSim(t, func(t *testing.T, r *rig) {
			afters := 0
			finish := hold(func(wait func() error) error {
				return r.capture(r.s, func(*runtimeguard.Capture) error {
					return errors.Join(r.s.Submit(r.add), wait(), r.s.Submit(r.never))
				}, force, runtimeguard.WithMode(mode), runtimeguard.WithHooks(nil, func() { afters++ }))
			})
			time.Sleep(31 * time.Second)
			synctest.Wait()
			assert.Equal(t, 1, afters)
			assert.Zero(t, r.read())
			r.usable()

			// The old body wakes up in the middle of someone else's capture, and spoils nothing.
			next := r.holdCapture(r.s)
			assert.ErrorIs(t, finish(), runtimeguard.ErrCaptureTimeout)
			assert.Equal(t, runtimeguard.Capturing, r.s.Probe())
			r.ok(next())
			assert.Equal(t, 1, afters)
		})
	}
}

func TestForceEndWaitsForASubmitInProgress(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		err := r.capture(r.s, func(*runtimeguard.Capture) error {
			r.ok(r.s.Submit(func(s uintptr) error { time.Sleep(time.Minute); return r.add(s) }))
			synctest.Wait()
			assert.Zero(t, r.sim.Live().Captures)
			return nil
		}, runtimeguard.WithMode(runtimeguard.Relaxed), runtimeguard.WithWatchdog(runtimeguard.Watchdog{ForceEnd: true}))
		assert.ErrorIs(t, err, runtimeguard.ErrCaptureTimeout)
		assert.Zero(t, r.read(), "the late kernel was recorded, and not run")
	})
}

func TestForceEndGivesTheHooksTheirRights(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		ran := make(chan error, 1)
		err := r.capture(r.s, func(*runtimeguard.Capture) error { return <-ran },
			runtimeguard.WithWatchdog(runtimeguard.Watchdog{ForceEnd: true}),
			runtimeguard.WithHooks(nil, func() {
				err := errors.Join(r.guard.Outside(r.ctx, "cuMemAlloc", nothing), r.s.Submit(r.add))
				assert.NoError(t, err)
				assert.Error(t, <-async(func() error { return r.guard.Outside(r.ctx, "cuMemAlloc", nothing) }), "nobody else has them")
				ran <- nil
			}))
		assert.ErrorIs(t, err, runtimeguard.ErrCaptureTimeout)
		assert.EqualValues(t, 1, r.read())
	})
}

func TestAForcedHookCannotHangTheBody(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		g := r.graph(1)
		var inHook error
		err := g.Use(func(uintptr) error {
			return r.capture(r.s, func(*runtimeguard.Capture) error { time.Sleep(time.Minute); return nil },
				runtimeguard.WithWatchdog(runtimeguard.Watchdog{ForceEnd: true}),
				runtimeguard.WithHooks(nil, func() { inHook = g.Use(r.never) }))
		})
		assert.ErrorIs(t, err, runtimeguard.ErrCaptureTimeout)
		assert.ErrorIs(t, inHook, runtimeguard.ErrDeadlock)
	}, runtimeguard.TakeTurns())
}
