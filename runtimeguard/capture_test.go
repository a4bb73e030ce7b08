package runtimeguard_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

var errBody = errors.New("the body failed")

func TestCaptureEndsOnEveryExit(t *testing.T) {
	exits := map[string]func() error{
		"error":  func() error { return errBody },
		"panic":  func() error { panic(errBody) },
		"goexit": func() error { runtime.Goexit(); return nil },
	}
	places := map[string]func(r *rig, exit func() error) error{
		"body": func(r *rig, exit func() error) error {
			return r.capture(r.s, func(*runtimeguard.Capture) error { return errors.Join(r.s.Submit(r.add), exit()) })
		},
		"submit": func(r *rig, exit func() error) error {
			return r.capture(r.s, func(*runtimeguard.Capture) error { return r.s.Submit(func(uintptr) error { return exit() }) })
		},
		"before hook": func(r *rig, exit func() error) error {
			return r.capture(r.s, emptyBody, runtimeguard.WithHooks(exit, func() { r.Error("after ran without its before") }))
		},
		"after hook": func(r *rig, exit func() error) error {
			return r.capture(r.s, func(*runtimeguard.Capture) error { return errBody }, runtimeguard.WithHooks(nil, func() { _ = exit() }))
		},
		"after hook of a sound capture": func(r *rig, exit func() error) error {
			return errors.Join(errBody, r.capture(r.s, emptyBody, runtimeguard.WithHooks(nil, func() { _ = exit() })))
		},
		"plain submit": func(r *rig, exit func() error) error { return r.s.Submit(func(uintptr) error { return exit() }) },
		"outside":      func(r *rig, exit func() error) error { return r.guard.Outside(r.ctx, "", exit) },
	}
	for how, exit := range exits {
		for where, call := range places {
			t.Run(how+" in "+where, func(t *testing.T) {
				onSim(t, func(t *testing.T, r *rig) {
					done := make(chan struct{})
					go func() {
						defer close(done)
						defer func() {
							assert.Equal(t, how == "panic", recover() != nil)
							assert.False(t, gputest.ThreadIsPinned())
							assert.Nil(t, runtimeguard.Current())
						}()
						assert.ErrorIs(t, call(r, exit), errBody)
					}()
					<-done
					assert.Zero(t, r.sim.Live().Graphs+r.sim.Live().Captures)
					assert.Zero(t, r.read())
					r.usable()
				})
			})
		}
	}
}

func TestCaptureBodySeesItsCapture(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var ctx context.Context
		r.ok(r.capture(r.s, func(c *runtimeguard.Capture) error {
			ctx = c.Context()
			assert.True(t, gputest.ThreadIsPinned())
			assert.Same(t, c, runtimeguard.Current())
			assert.True(t, c.Holds(r.s))
			assert.Contains(t, c.Began().Stack[1].Function, "rig).capture")
			return <-async(func() error { assert.Nil(t, runtimeguard.Current()); return ctx.Err() })
		}))
		assert.Error(t, ctx.Err())
	})
}

func TestFailedBeginSkipsTheBody(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var log []string
		hooks := func(name string) runtimeguard.CaptureOption {
			return runtimeguard.WithHooks(func() error { log = append(log, name); return nil }, func() { log = append(log, "/"+name) })
		}
		r.sim.FailNext("cuStreamBeginCapture", driver.ErrIllegalState)
		err := r.capture(r.s, func(*runtimeguard.Capture) error { return r.never(0) }, hooks("a"), hooks("b"))
		assert.ErrorIs(t, err, driver.ErrIllegalState)
		assert.Equal(t, []string{"a", "b", "/b", "/a"}, log)
		r.usable()
	})
}

func TestCapturesTakeTurnsAcrossGuards(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		d := gputest.Sim(t)
		other := newRig(t, d, bind(d))
		finish := r.holdCapture(r.s)
		sameStream := async(func() error { return r.capture(r.s, emptyBody) })
		otherGuard := async(func() error { return other.capture(other.s, emptyBody) })
		assert.True(t, pending(sameStream))
		assert.True(t, pending(otherGuard))

		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		free := r.stream()
		assert.ErrorIs(t, errOf(free.Capture(ctx, emptyBody)), context.DeadlineExceeded)
		r.ok(free.Submit(r.add)) // the abandoned wait gave the stream back

		r.ok(errors.Join(finish(), <-sameStream, <-otherGuard))
		assert.ErrorIs(t, errOf(free.Capture(ctx, emptyBody)), context.DeadlineExceeded)
		assert.EqualValues(t, 1, r.read())
		assert.Zero(t, r.reports())
	})
}

func TestNestedCaptureIsAnError(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		other := r.stream()
		r.ok(r.capture(r.s, func(c *runtimeguard.Capture) error {
			r.refused(r.capture(r.s, emptyBody), "capture-unsafe", runtimeguard.ErrNestedCapture)
			r.refused(r.capture(other, emptyBody), "capture-unsafe", runtimeguard.ErrInCapture)
			r.refused(<-async(func() error { return errOf(other.Capture(c.Context(), emptyBody)) }), "capture-unsafe", runtimeguard.ErrNestedCapture)
			return nil
		}, runtimeguard.WithHooks(func() error {
			r.refused(r.capture(other, emptyBody), "capture-unsafe", runtimeguard.ErrDeadlock)
			return nil
		}, nil)))
		r.refused(r.guard.Outside(r.ctx, "cudaMalloc", func() error { return r.capture(r.s, emptyBody) }), "capture-unsafe", runtimeguard.ErrDeadlock)
		r.ok(r.s.Submit(func(uintptr) error { return r.capture(r.s, emptyBody) })) // the stream is the caller's already
		r.usable()
	})
}

func TestCaptureHoldsOnlyTheStreamsThatItForks(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		forked, unrelated := r.stream(), r.stream()
		event, err := r.drv.EventCreate(0)
		r.ok(err)
		defer func() { r.ok(r.drv.EventDestroy(event)) }()
		record := func(s uintptr) error { return r.drv.EventRecord(event, s) }
		wait := func(s uintptr) error { return r.drv.StreamWaitEvent(s, event) }

		r.ok(r.capture(r.s, func(c *runtimeguard.Capture) error {
			r.ok(errors.Join(r.s.Submit(record), unrelated.Submit(r.add),
				forked.Submit(func(uintptr) error { return forked.Submit(wait) }), forked.Submit(r.add)))
			assert.True(t, c.Holds(forked))
			assert.False(t, c.Holds(unrelated))
			r.refused(<-async(func() error { return forked.Submit(r.never) }), "stream-writer", runtimeguard.ErrInUse)
			r.refused(<-async(func() error { return forked.Wait(r.ctx, r.never) }), "capture-probe", runtimeguard.ErrInUse)
			r.ok(<-async(func() error { return unrelated.Submit(r.add) }))
			return errors.Join(forked.Submit(record), r.s.Submit(wait))
		}))
		r.ok(<-async(func() error { return forked.Submit(r.add) }))
		assert.EqualValues(t, 3, r.read())
	})
}

func TestBadInput(t *testing.T) {
	_, err := runtimeguard.New(runtimeguard.Binding{DestroyGraph: func(uintptr) error { return nil }})
	assert.ErrorContains(t, err, "no BeginCapture, EndCapture, IsCapturing")

	onSim(t, func(t *testing.T, r *rig) {
		var (
			s *runtimeguard.Stream
			g *runtimeguard.Graph
			x *runtimeguard.Exec
			o *runtimeguard.Owner
		)
		graph := r.graph(1)
		exec := r.exec(graph)
		for i, err := range []error{
			s.Submit(r.never), s.Wait(r.ctx, r.never), s.Destroy(r.never), errOf(s.Claim()), errOf(s.Capture(r.ctx, emptyBody)),
			new(runtimeguard.Stream).Submit(r.never), o.Take(),
			g.Use(r.never), g.Destroy(r.never), errOf(g.Instantiate(r.ctx, r.drv.GraphInstantiate)),
			x.Use(r.never), x.Destroy(r.ctx, r.never), exec.Launch(s, r.never2), exec.Update(g, r.never2), x.UpdateAndLaunch(graph, r.s, nil),
			r.s.Submit(nil), r.s.Wait(r.ctx, nil), r.s.Destroy(nil), errOf(r.s.Capture(r.ctx, nil)),
			graph.Use(nil), graph.Destroy(nil), errOf(graph.Instantiate(r.ctx, nil)),
			exec.Destroy(r.ctx, nil), exec.Launch(r.s, nil), exec.Update(graph, nil), exec.UpdateAndLaunch(graph, r.s, nil),
			r.guard.Outside(r.ctx, "", nil), r.guard.Relaxed(r.ctx, "", nil),
		} {
			assert.ErrorContains(t, err, "is nil", "case %d", i)
		}
		assert.Equal(t, runtimeguard.Unavailable, s.Probe())
		assert.ErrorContains(t, r.capture(r.s, emptyBody, runtimeguard.WithMode(3)), "no capture mode 3")
		assert.ErrorContains(t, r.capture(r.s, emptyBody, runtimeguard.WithWatchdog(runtimeguard.Watchdog{Poll: -1})), "negative")
		r.usable()
	})
}
