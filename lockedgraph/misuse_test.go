package lockedgraph_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

// world is a rig with one of everything.
type world struct {
	*cacheRig
	side     *lockedgraph.Stream
	e        *lockedgraph.Event
	g        *lockedgraph.Graph
	x        *lockedgraph.Exec
	host     *lockedgraph.HostBuffer
	module   *lockedgraph.Module
	lease    *lockedgraph.Lease
	replayer replayRig
}

func newWorld(r *rig) *world {
	w := &world{cacheRig: withCache(r, lockedgraph.CacheConfig{}), side: r.stream(), e: r.event()}
	k := r.add(w.sum, 1)
	w.g, w.x, w.replayer = r.graph(k), r.exec(k), withReplayer(r, lockedgraph.ReplayConfig{}, launchingPart(k))
	var errs [3]error
	w.host, errs[0] = r.dev.AllocHost(r.ctx, gputest.CellSize)
	w.module, errs[1] = r.dev.LoadModule(r.ctx, gputest.PTX)
	w.lease, errs[2] = w.cache.Acquire(w.g, r.s, lockedgraph.CacheAlways)
	r.ok(errors.Join(errs[:]...))
	w.replayer.steps(0, 0)
	return w
}

// closers ends with the device.
func (w *world) closers() []io.Closer {
	return []io.Closer{w.replayer, w.cache, w.e, w.x, w.g, w.side, w.s, w.host, w.sum, w.module, w.dev}
}

// tryEverything calls every method of every object, and of more.
func (w *world) tryEverything(more ...any) {
	memory := w.sum.Slice(0, 0) // empty, or a copy on one stream would race with the other's kernels
	good := []any{w.ctx, w.side, w.e, w.g, memory, w.add(w.sum, 1), io.Discard, gputest.PTX, gputest.CellSize, "add"}
	for _, v := range append(more, w.dev, w.s, w.e, w.x, w.g, w.sum, w.host, w.module, w.cache, w.lease, w.replayer.Replayer) {
		gputest.CallWithZeros(w, v, good...)
	}
}

// places returns every way to have the package call fn on the caller's goroutine.
func (w *world) places(fn func()) map[string]func() error {
	none := func() error { fn(); return nil }
	lent := func(uintptr) error { return none() }
	work := launches(w.add(w.sum, 1))
	body := func(c *lockedgraph.Capture) error { return errors.Join(c.Fork(w.side), work(c), none()) }
	replay := func(calls int, p replayPart) func() error {
		return func() error {
			r := withReplayer(w.rig, lockedgraph.ReplayConfig{}, p)
			return repeat(calls, func(int) error { return r.Run(w.ctx, w.s, 0) })
		}
	}
	ifCaptured := func(then func() error) func(context.Context, *lockedgraph.Stream, int) error {
		return replayFunc(func() error {
			if runtimeguard.Current() != nil {
				return then()
			}
			return nil
		})
	}
	return map[string]func() error{
		"Stream.Do":   func() error { return w.s.Do(lent) },
		"Graph.Do":    func() error { return w.g.Do(lent) },
		"Exec.Do":     func() error { return w.x.Do(lent) },
		"Device.Do":   func() error { return w.dev.Do(w.ctx, "call", none) },
		"body":        func() error { return errOf(w.s.WithCapture(w.ctx, body)) },
		"cached body": func() error { return w.cache.Run(w.ctx, w.s, lockedgraph.CacheAlways, body) },
		"before":      func() error { return errOf(w.s.WithCapture(w.ctx, work, lockedgraph.WithHooks(none, nil))) },
		"after":       func() error { return errOf(w.s.WithCapture(w.ctx, work, lockedgraph.WithHooks(nil, fn))) },
		"Prepare":     replay(1, replayPart{Prepare: replayFunc(none), Run: ifCaptured(none)}),
		"warm-up":     replay(1, replayPart{Run: replayFunc(none)}),
		"part":        replay(2, replayPart{Run: ifCaptured(none)}),
		"Rollback":    replay(2, replayPart{Run: ifCaptured(w.s.Synchronize), Rollback: func(int) { fn() }}),
	}
}

// inEachPlace has fn called back from each place, in a new world. run makes the call.
func inEachPlace(t *testing.T, fn func(*world), run func(w *world, call func() error), opts ...lockedgraph.Option) {
	var names map[string]func() error
	onSim(t, func(_ *testing.T, r *rig) { names = newWorld(r).places(nil) })
	for name := range names {
		t.Run(name, func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				w, called := newWorld(r), false
				run(w, w.places(func() { called = true; fn(w) })[name])
				assert.True(t, called)
			}, opts...)
		})
	}
}

func TestNoMethodPanicsOnNilOrZero(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		w := newWorld(r)
		var ended *lockedgraph.Capture
		r.ok(errOf(r.s.CaptureGraph(r.ctx, func(c *lockedgraph.Capture) error {
			gputest.CallWithZeros(t, c, w.side, w.sum)
			ended = c //graphvet:ignore handle-escape its use after the body is under test
			return launches(r.add(w.sum, 1))(c)
		})))
		w.tryEverything(slices.Concat([]any{ended}, nilAndZero[lockedgraph.Device](),
			nilAndZero[lockedgraph.Stream](), nilAndZero[lockedgraph.Event](), nilAndZero[lockedgraph.Graph](),
			nilAndZero[lockedgraph.Exec](), nilAndZero[lockedgraph.Buffer](), nilAndZero[lockedgraph.HostBuffer](),
			nilAndZero[lockedgraph.Module](), nilAndZero[lockedgraph.Capture](), nilAndZero[lockedgraph.Cache](),
			nilAndZero[lockedgraph.Lease](), nilAndZero[lockedgraph.Replayer[int]]())...)
		r.usable(r.s, w.side)
		for _, c := range w.closers() {
			r.ok(c.Close())
			w.tryEverything()
		}
	})
}

func nilAndZero[T any]() []any { return []any{(*T)(nil), new(T)} }

func TestNilArgumentsAreNamed(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var ctx context.Context
		w := newWorld(r)
		anyKey, err := lockedgraph.NewReplayer(lockedgraph.ReplayConfig{},
			lockedgraph.Part[any]{Run: func(context.Context, *lockedgraph.Stream, any) error { return nil }})
		r.ok(err)
		for want, errs := range map[string][]error{
			"context is nil":     {r.dev.Synchronize(ctx), errOf(r.s.WithCapture(ctx, launches())), w.replayer.Run(ctx, r.s, 0)},
			"driver is nil":      {errOf(lockedgraph.Open((*sim.Driver)(nil)))},
			"memory is nil":      {r.s.Fill((*lockedgraph.Region)(nil), 0)},
			"cannot be compared": {anyKey.Run(r.ctx, r.s, []int{1})},
		} {
			for _, err := range errs {
				require.ErrorIs(t, err, lockedgraph.ErrInvalidArgument)
				assert.ErrorContains(t, err, want)
			}
		}
	}, nil)
}

func TestEveryCallbackMayPanicOrGoexit(t *testing.T) {
	for how, exit := range gputest.Exits {
		t.Run(how, func(t *testing.T) {
			inEachPlace(t, func(*world) { exit() }, func(w *world, call func() error) {
				before := w.sim.Live()
				gputest.Survive(w, func() { _ = call() })
				after := w.sim.Live()
				after.Events = before.Events // the device keeps spare ones
				assert.Equal(w, before, after)
				w.ok(w.x.UpdateAndLaunch(w.g, w.s))
				w.usable(w.s, w.side)
			})
		})
	}
}

// A call that hangs fails the test, since the bubble is then deadlocked.
func TestEveryCallbackMayCallEverything(t *testing.T) {
	for name, handler := range map[string]runtimeguard.Handler{
		"no handler":            nil,
		"a handler that panics": func(*runtimeguard.Violation) { gputest.Exits["panic"]() },
	} {
		t.Run(name, func(t *testing.T) {
			inEachPlace(t, func(w *world) { w.tryEverything() }, func(w *world, call func() error) {
				_ = call()
				w.usable(w.s, w.side)
			}, lockedgraph.OnViolation(handler))
		})
	}
}

func TestEveryCallbackMayCloseEverything(t *testing.T) {
	inEachPlace(t, func(w *world) {
		for _, c := range w.closers() {
			if err := c.Close(); err != nil {
				assert.ErrorAs(w, err, new(*runtimeguard.Violation))
			}
		}
	}, func(w *world, call func() error) {
		_ = call()
		w.ok(w.dev.Close())
		synctest.Wait()
		w.ok(w.sim.Leaks())
	})
}

func TestDeferredWorkAndHostFunctionsMayCallEverything(t *testing.T) {
	for name, queue := range map[string]func(*world, func()){
		"Defer": func(w *world, fn func()) { w.dev.Defer(fn) },
		"Call":  func(w *world, fn func()) { w.ok(w.s.Call(fn)) },
	} {
		t.Run(name, func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				w, done := newWorld(r), make(chan struct{})
				queue(w, func() {
					defer close(done)
					w.tryEverything()
					for _, c := range w.closers() {
						_ = c.Close()
					}
				})
				<-done
				synctest.Wait()
			})
		})
	}
}

func TestDeviceMayBeClosedDuringEveryCallback(t *testing.T) {
	inEachPlace(t, func(w *world) {
		go func() { assert.NoError(w, w.dev.Close()) }()
		time.Sleep(time.Second)
	}, func(w *world, call func() error) {
		if err := call(); err != nil && !errors.Is(err, lockedgraph.ErrEmptyGraph) {
			assert.ErrorIs(w, err, lockedgraph.ErrClosed)
		}
		synctest.Wait()
		w.ok(w.sim.Leaks())
	})
}

func TestReplayerRefusesADeadlock(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		cell := r.cell()
		step := withReplayer(r, lockedgraph.ReplayConfig{}, launchingPart(r.add(cell, 1)))
		var other <-chan error
		err := r.s.Do(func(uintptr) error {
			other = async(func() error { return step.Run(r.ctx, r.s, 0) })
			synctest.Wait() // it has the replayer's turn, and waits for the stream
			return step.Run(r.ctx, r.s, 0)
		})
		require.ErrorIs(t, err, runtimeguard.ErrDeadlock)
		r.ok(<-other)
		assert.EqualValues(t, 1, r.read(cell))
	})
}

func TestReplayerCallOutwaitsAnothersTimeout(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		cell := r.cell()
		step := withReplayer(r, lockedgraph.ReplayConfig{}, replayPart{Run: replayFunc(func() error {
			time.Sleep(time.Minute)
			return r.s.Launch(r.add(cell, 1))
		})})
		r.inParallel(3, func(int) error { return step.Run(r.ctx, r.s, 0) })
		assert.EqualValues(t, 3, r.read(cell))
		assert.Equal(t, lockedgraph.FallbackTimeout, step.Stats().Fallbacks[0].Reason)
	})
}

func TestCacheIsRefusedInsideACapture(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		w := newWorld(r)
		before := w.cache.Stats()
		r.ok(errOf(r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
			violation(t, errOf(w.cache.Acquire(w.g, r.s, lockedgraph.CacheAlways)), "capture-unsafe", lockedgraph.ErrInCapture)
			return launches(r.add(w.sum, 1))(c)
		})))
		assert.Equal(t, before, w.cache.Stats())
	})
}

func TestCacheRunClosesItsGraphOnAPanic(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		w := newWorld(r)
		before := r.sim.Live().Graphs
		defer r.sim.Observe(func(c sim.Call) {
			if c.Name == "cuGraphInstantiateWithFlags" {
				gputest.Exits["panic"]()
			}
		})()
		gputest.Survive(t, func() { _ = w.cache.Run(r.ctx, r.s, lockedgraph.CacheNever, launches(r.add(w.sum, 1))) })
		assert.Equal(t, before, r.sim.Live().Graphs)
	})
}
