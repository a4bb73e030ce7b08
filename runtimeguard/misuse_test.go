package runtimeguard_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/runtimeguard"
)

func TestNoMethodPanicsOnNilOrZero(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		g := r.graph(1)
		x := r.exec(g)
		good := []any{r.ctx, r.s, g}
		for _, v := range []any{
			r.guard, fakeGuard(t).Stream(0x10), g, x, // a stream whose captures and claim can be left
			(*runtimeguard.Guard)(nil), (*runtimeguard.Stream)(nil), (*runtimeguard.Graph)(nil), (*runtimeguard.Exec)(nil),
			(*runtimeguard.Capture)(nil), (*runtimeguard.Owner)(nil),
			new(runtimeguard.Guard), new(runtimeguard.Stream), new(runtimeguard.Graph), new(runtimeguard.Exec),
			new(runtimeguard.Capture), new(runtimeguard.Owner),
		} {
			gputest.CallWithZeros(t, v, good...)
		}
		r.usable()
	})
}

func fakeGuard(tb testing.TB) *runtimeguard.Guard {
	guard, err := runtimeguard.New(runtimeguard.Binding{
		BeginCapture: func(uintptr, runtimeguard.Mode) error { return nil },
		EndCapture:   func(uintptr) (uintptr, error) { return 0x30, nil },
		IsCapturing:  func(uintptr) (runtimeguard.Status, error) { return runtimeguard.StatusActive, nil },
		DestroyGraph: func(uintptr) error { return nil },
	}, nil)
	require.NoError(tb, err)
	return guard
}

func TestEveryCallbackMayPanicOrGoexit(t *testing.T) {
	for how, exit := range gputest.Exits {
		t.Run(how, func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				g, child, side := r.graph(1), r.graph(1), r.stream()
				x := r.exec(g)
				none := func() error { exit(); return nil }
				one := func(uintptr) error { return none() }
				two := func(_, _ uintptr) error { return none() }
				makes := func(uintptr) (uintptr, error) { return 0, none() }
				adds := func(*runtimeguard.Capture) error { return r.s.Submit(r.add) }
				for name, call := range map[string]func() error{
					"Submit":          func() error { return r.s.Submit(one) },
					"legacy Submit":   func() error { return r.guard.Stream(0).Submit(one) },
					"Wait":            func() error { return r.s.Wait(r.ctx, one) },
					"Destroy":         func() error { return r.guard.Stream(0x10).Destroy(one) },
					"Outside":         func() error { return r.guard.Outside(r.ctx, "call", none) },
					"Relaxed":         func() error { return r.guard.Relaxed(r.ctx, "call", none) },
					"Graph.Use":       func() error { return g.Use(one) },
					"Clone":           func() error { return errOf(g.Clone(makes)) },
					"Embed":           func() error { return g.Embed(child, two) },
					"Instantiate":     func() error { return errOf(g.Instantiate(r.ctx, makes)) },
					"Exec.Use":        func() error { return x.Use(one) },
					"Launch":          func() error { return x.Launch(r.s, two) },
					"Update":          func() error { return x.Update(g, two) },
					"UpdateAndLaunch": func() error { return x.UpdateAndLaunch(g, r.s, func(_, _, _ uintptr) error { return none() }) },
					"before":          func() error { return r.capture(r.s, adds, runtimeguard.WithHooks(none, nil)) },
					"after":           func() error { return r.capture(r.s, adds, runtimeguard.WithHooks(nil, exit)) },
					"Submit in a body": func() error {
						return r.capture(r.s, func(*runtimeguard.Capture) error { return side.Submit(one) })
					},
				} {
					t.Log(name)
					gputest.Survive(t, func() { _ = call() })
					r.ok(errors.Join(side.Submit(r.add), x.UpdateAndLaunch(child, r.s, func(_, _, _ uintptr) error { return nil })))
					r.usable()
				}
			})
		})
	}
}

// Some bindings panic on every error.
func TestBindingThatPanics(t *testing.T) {
	for name, test := range map[string]func(r *rig, fail func()){
		"at the end": func(r *rig, fail func()) {
			gputest.Survive(r, func() { _ = r.capture(r.s, func(*runtimeguard.Capture) error { fail(); return nil }) })
		},
		"after a submit on another stream": func(r *rig, fail func()) {
			side := r.stream()
			gputest.Survive(r, func() {
				_ = r.capture(r.s, func(*runtimeguard.Capture) error { fail(); return side.Submit(r.add) })
			})
			r.ok(side.Submit(r.add))
		},
		"in the watchdog's poll": func(r *rig, fail func()) {
			r.ok(r.capture(r.s, func(*runtimeguard.Capture) error { fail(); time.Sleep(time.Minute / 4); return nil }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var armed atomic.Bool
				d := gputest.Sim(t)
				b := bind(d)
				isCapturing := b.IsCapturing
				b.IsCapturing = func(s uintptr) (runtimeguard.Status, error) {
					if armed.Swap(false) {
						gputest.Exits["panic"]()
					}
					return isCapturing(s)
				}
				r := newRig(t, d, b)
				test(r, func() { armed.Store(true) })
				assert.False(t, armed.Load())
				r.usable()
			})
		})
	}
}

func TestForceEndSurvivesAHandlersGoexit(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		finish := r.holdCapture(r.s, runtimeguard.WithWatchdog(runtimeguard.Watchdog{ForceEnd: true}))
		time.Sleep(time.Minute)
		assert.Zero(t, r.sim.Live().Captures)
		assert.ErrorIs(t, finish(), runtimeguard.ErrCaptureTimeout)
	}, runtimeguard.OnViolation(func(*runtimeguard.Violation) { gputest.Exits["Goexit"]() }))
}
