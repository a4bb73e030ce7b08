package lockedgraph_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

var errBody = errors.New("the body failed")

func TestCaptureRunsNothingUntilLaunched(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig, mode lockedgraph.CaptureOption) {
		cell := r.cell()
		x, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
			assert.True(t, gputest.ThreadIsPinned())
			assert.Equal(t, runtimeguard.Capturing, r.s.Probe())
			return launches(r.digit(cell, 1), r.digit(cell, 2))(c)
		}, mode)
		r.ok(err)
		assert.Zero(t, r.read(cell))
		r.ok(repeat(3, func(int) error { return x.Launch(r.s) }))
		assert.EqualValues(t, 121212, r.read(cell))
	})
}

func TestCaptureModeReachesTheDriver(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var got []driver.CaptureMode
		defer r.sim.Observe(func(c sim.Call) {
			if c.Name == "cuStreamBeginCapture" && c.Done {
				got = append(got, c.Mode)
			}
		})()
		body := launches(r.add(r.cell(), 1))
		for _, opt := range []lockedgraph.CaptureOption{{}, lockedgraph.WithMode(lockedgraph.Global), lockedgraph.WithMode(lockedgraph.Relaxed)} {
			_, err := r.s.WithCapture(r.ctx, body, opt)
			r.ok(err)
		}
		assert.Equal(t, []driver.CaptureMode{driver.ModeThreadLocal, driver.ModeGlobal, driver.ModeRelaxed}, got)
	})
}

func TestFailedBodyLeavesStreamsClean(t *testing.T) {
	exits := map[string]func() error{
		"error":  func() error { return errBody },
		"panic":  func() error { panic(errBody) },
		"goexit": func() error { runtime.Goexit(); return nil },
	}
	for name, exit := range exits {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, r *rig, mode lockedgraph.CaptureOption) {
				cell, side, outcome := r.cell(), r.stream(), make(chan any, 1)
				go func() {
					var err error
					defer func() {
						assert.False(t, gputest.ThreadIsPinned())
						if p := recover(); p != nil {
							outcome <- p
						} else {
							outcome <- err
						}
					}()
					_, err = r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
						assert.NoError(t, errors.Join(r.s.Launch(r.add(cell, 1)), c.Fork(side), side.Launch(r.add(cell, 1))))
						return exit()
					}, mode)
				}()
				if got := <-outcome; name == "goexit" {
					assert.Nil(t, got)
				} else {
					assert.Equal(t, errBody, got)
				}
				assert.Zero(t, r.read(cell))
				if r.sim != nil {
					assert.Zero(t, r.sim.Live().Graphs)
				}
				r.usable(r.s, side)
			})
		})
	}
}

func TestCaptureErrorPrecedence(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		r.sim.FailNext("cuStreamBeginCapture", driver.ErrIllegalState)
		_, err := r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error { t.Error("the body ran"); return nil })
		var cudaErr *lockedgraph.Error
		require.ErrorAs(t, err, &cudaErr)
		assert.Equal(t, "CUDA_ERROR_ILLEGAL_STATE", cudaErr.Name)
		assert.EqualValues(t, 401, cudaErr.Code)

		r.sim.FailNext("cuStreamEndCapture", driver.ErrUnknown)
		_, err = r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error { return errBody })
		assert.Equal(t, errBody, err)

		r.sim.FailNext("cuStreamEndCapture", driver.ErrUnknown)
		_, err = r.s.WithCapture(r.ctx, launches(r.add(r.cell(), 1)))
		assert.ErrorIs(t, err, driver.ErrUnknown)
		r.usable(r.s)
	})
}

func TestEmptyCaptureIsReported(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		x, err := r.s.WithCapture(r.ctx, launches())
		assert.ErrorIs(t, err, lockedgraph.ErrEmptyGraph)
		assert.Nil(t, x)
		r.usable(r.s)
	})
}

func TestCallsRefusedInsideACapture(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig, mode lockedgraph.CaptureOption) {
		cell, other, before, inside := r.cell(), r.stream(), r.event(), r.event()
		g, ready := r.graph(r.add(cell, 100)), r.exec(r.add(cell, 100))
		r.ok(before.Record(other))
		x, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
			r.ok(inside.Record(r.s))
			for _, call := range []struct {
				rule string
				err  error
			}{
				//graphvet:ignore capture-unsafe the refusal is under test
				{"capture-unsafe", errOf(r.dev.Alloc(r.ctx, 4))},
				{"capture-unsafe", errOf(r.dev.AllocHost(r.ctx, 4))},
				{"capture-unsafe", errOf(r.dev.LoadModule(r.ctx, []byte("x")))},
				{"capture-unsafe", errOf(r.dev.Adopt(0x1000))},
				//graphvet:ignore capture-probe the refusal is under test
				{"capture-probe", r.dev.Synchronize(r.ctx)},
				{"capture-unsafe", r.dev.Do(r.ctx, "cublasCreate", func() error { return nil })},
				{"capture-unsafe", r.dev.Close()},
				{"capture-unsafe", errOf(other.WithCapture(r.ctx, launches()))},
				{"capture-unsafe", <-async(func() error { return errOf(other.WithCapture(c.Context(), launches())) })},
				{"capture-unsafe", <-async(func() error { return errOf(r.dev.Alloc(c.Context(), 4)) })},
				{"capture-unsafe", other.Launch(r.add(cell, 100))},
				{"capture-unsafe", other.Synchronize()},
				{"capture-unsafe", c.Join(other)},
				{"capture-unsafe", ready.Launch(other)},
				{"capture-unsafe", ready.UpdateAndLaunch(g, other)},
				{"capture-unjoined", r.s.Wait(before)},
				{"capture-unsafe", before.Synchronize()},
				{"capture-probe", r.s.Synchronize()},
				{"capture-probe", ready.Launch(r.s)},
				{"capture-probe", errOf(inside.Query())},
				{"capture-probe", inside.Synchronize()},
				{"capture-leak", r.s.Close()},
			} {
				v := violation(t, call.err, call.rule, lockedgraph.ErrInCapture)
				assert.Equal(t, "capture", v.Previous.Action)
			}
			return r.s.Launch(r.add(cell, 1))
		}, mode)
		r.ok(err)
		r.ok(x.Launch(r.s))
		assert.EqualValues(t, 1, r.read(cell))
	})
}

func errOf[T any](_ T, err error) error { return err }

func TestCallsAllowedInsideACapture(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig, mode lockedgraph.CaptureOption) {
		cell, spare, other, before := r.cell(), r.cell(), r.stream(), r.event()
		g := r.graph(r.add(cell, 100))
		r.ok(before.Record(r.s))
		x, err := r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error {
			made, err := g.Instantiate()
			assert.Equal(t, runtimeguard.Idle, other.Probe())
			return errors.Join(err, made.Update(g), made.Close(), g.Close(), spare.Close(), errOf(before.Query()),
				r.stream().Close(), r.event().Close(), r.s.Launch(r.add(cell, 1)))
		}, mode)
		r.ok(err)
		r.ok(x.Launch(r.s))
		assert.EqualValues(t, 1, r.read(cell))
	})
}

func TestForkAndJoin(t *testing.T) {
	ways := map[string]func(r *rig, c *lockedgraph.Capture, side *lockedgraph.Stream) (fork, join func() error){
		"Fork and Join": func(_ *rig, c *lockedgraph.Capture, side *lockedgraph.Stream) (_, _ func() error) {
			return func() error { return c.Fork(side) }, func() error { return c.Join(side) }
		},
		"events": func(r *rig, _ *lockedgraph.Capture, side *lockedgraph.Stream) (_, _ func() error) {
			e := r.event()
			return func() error { return errors.Join(e.Record(r.s), side.Wait(e)) },
				func() error { return errors.Join(e.Record(side), r.s.Wait(e)) }
		},
	}
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, r *rig) {
				cell, aside, side := r.cell(), r.cell(), r.stream()
				g, err := r.s.CaptureGraph(r.ctx, func(c *lockedgraph.Capture) error {
					fork, join := way(r, c, side)
					return errors.Join(
						r.s.Launch(r.digit(cell, 1)), fork(),
						side.Launch(r.digit(cell, 2)), r.s.Launch(r.add(aside, 1)),
						join(), r.s.Launch(r.digit(cell, 3)))
				})
				r.ok(err)
				nodes, err := g.Nodes()
				edges, edgesErr := g.Edges()
				r.ok(errors.Join(err, edgesErr))
				assert.Len(t, nodes, 4)
				assert.Len(t, edges, 4, "a diamond")
				x, err := g.Instantiate()
				r.ok(errors.Join(err, x.Launch(side)))
				assert.EqualValues(t, 123, r.read(cell))
				r.usable(r.s, side)
			})
		})
	}
}

func TestCapturedEvent(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		e, other, k := r.event(), r.stream(), r.add(r.cell(), 1)
		r.ok(e.Record(r.s))
		_, err := r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error { return errors.Join(e.Record(r.s), errBody) })
		require.ErrorIs(t, err, errBody)
		r.ok(e.Synchronize()) // a failed capture leaves no trace

		_, err = r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error {
			r.ok(e.Record(r.s))
			violation(t, <-async(func() error { return other.Wait(e) }), "capture-probe", lockedgraph.ErrCapturedEvent)
			violation(t, <-async(e.Synchronize), "capture-probe", lockedgraph.ErrCapturedEvent)
			return r.s.Launch(k)
		})
		r.ok(err)
		violation(t, errOf(e.Query()), "capture-probe", lockedgraph.ErrCapturedEvent)
		r.ok(errors.Join(e.Record(r.s), other.Wait(e), e.Synchronize()))
	})
}

func TestCaptureOutlivesItsBody(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var kept *lockedgraph.Capture
		k := r.add(r.cell(), 1)
		//graphvet:ignore handle-escape the refusal of a kept Capture is under test
		_, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error { kept = c; return r.s.Launch(k) })
		r.ok(err)
		for _, err := range []error{
			kept.Do(func(uintptr) error { t.Error("it ran"); return nil }),
			kept.Fork(r.stream()), kept.Join(r.s), kept.Keep(r.cell()), kept.Pin(new(int)),
		} {
			violation(t, err, "handle-escape", lockedgraph.ErrClosed)
		}
		assert.Error(t, kept.Context().Err())
	})
}

func TestHooksSwitchAnAllocator(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		var log []string
		var arena *lockedgraph.Buffer
		hooks := lockedgraph.WithHooks(func() (err error) {
			log = append(log, "on")
			arena, err = r.dev.Alloc(r.ctx, 4)
			return err
		}, func() {
			log = append(log, "off")
			assert.NotEqual(t, runtimeguard.Capturing, r.s.Probe())
		})
		for _, result := range []error{nil, errBody} {
			log = nil
			_, err := r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error {
				log = append(log, "body")
				return errors.Join(r.s.Launch(r.store(arena, 1)), result)
			}, hooks, lockedgraph.WithHooks(nil, nil))
			assert.ErrorIs(t, err, result)
			assert.Equal(t, []string{"on", "body", "off"}, log)
		}
	})
}

func TestWatchdogFailsAHelperThatTheBodyWaitsFor(t *testing.T) {
	var told []*runtimeguard.Violation
	onSim(t, func(t *testing.T, r *rig) {
		cell, start := r.cell(), time.Now()
		_, err := r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error {
			return <-async(func() error { return r.s.Launch(r.add(cell, 1)) })
		})
		v := violation(t, err, "capture-leak", lockedgraph.ErrCaptureTimeout)
		assert.Equal(t, "submit", v.Current.Action)
		assert.Equal(t, 30*time.Second, time.Since(start))
		assert.Len(t, told, 1)
		assert.Zero(t, r.read(cell))
		r.usable(r.s)
	}, lockedgraph.OnViolation(func(v *runtimeguard.Violation) { told = append(told, v) }))
}

func TestWaitForACaptureHonoursTheContext(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		k, other := r.add(r.cell(), 1), r.stream()
		first := async(func() error {
			return errOf(r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error {
				time.Sleep(10 * time.Second)
				return r.s.Launch(k)
			}))
		})
		synctest.Wait()
		for _, wait := range []func(context.Context) error{
			r.dev.Synchronize,
			func(ctx context.Context) error { return errOf(r.dev.Alloc(ctx, 4)) },
			func(ctx context.Context) error { return errOf(r.s.WithCapture(ctx, launches(k))) },
			func(ctx context.Context) error { return errOf(other.WithCapture(ctx, launches(k))) },
		} {
			ctx, cancel := context.WithTimeout(r.ctx, time.Second)
			assert.ErrorIs(t, wait(ctx), context.DeadlineExceeded)
			cancel()
		}
		r.ok(<-first)
		r.usable(r.s, other)
	})
}

// The tests named TestUnguarded do on purpose what the watcher reports.

func TestUnguardedCallInvalidatesTheCapture(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig, mode lockedgraph.CaptureOption) {
		cell, side := r.cell(), r.stream()
		_, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
			r.ok(errors.Join(c.Fork(side), side.Launch(r.add(cell, 1))))
			return c.Do(func(raw uintptr) error {
				assert.Error(t, r.drv.StreamSynchronize(raw))
				return nil
			})
		}, mode)
		assert.ErrorIs(t, err, lockedgraph.ErrCaptureInvalidated)
		assert.ErrorIs(t, err, driver.ErrStreamCaptureInvalidated)
		assert.Zero(t, r.read(cell))
		r.usable(r.s, side)
	})
}

// On the bare driver, the launches after a forced end succeed and really run.
func TestUnguardedForcedEnd(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig, mode lockedgraph.CaptureOption) {
		runtime.LockOSThread() // so that what follows the capture tries the same thread
		defer runtime.UnlockOSThread()
		cell, side, ended := r.cell(), r.stream(), make(chan struct{})
		_, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
			_ = errors.Join(r.s.Launch(r.add(cell, 1)), c.Fork(side), side.Launch(r.add(cell, 1))) // a slow machine may be too late
			<-ended
			r.ok(<-async(func() error { // the process can go on
				for errors.Is(r.dev.Synchronize(r.ctx), lockedgraph.ErrCaptureTimeout) {
					runtime.Gosched()
				}
				return errOf(side.WithCapture(r.ctx, launches(r.add(cell, 1))))
			}))
			assert.ErrorIs(t, r.s.Launch(r.add(cell, 1)), lockedgraph.ErrCaptureTimeout)
			assert.ErrorIs(t, side.Launch(r.add(cell, 1)), lockedgraph.ErrCaptureTimeout)
			return nil
		}, mode, lockedgraph.WithHooks(nil, func() { close(ended) }),
			lockedgraph.WithWatchdog(lockedgraph.Watchdog{Timeout: 20 * time.Millisecond, ForceEnd: true}))
		assert.ErrorIs(t, err, lockedgraph.ErrCaptureTimeout)
		assert.Zero(t, r.read(cell))
		r.usable(r.s, side)

		addr, err := r.drv.MemAlloc(4)
		if assert.NoError(t, err, "the driver still thinks that this thread is capturing") {
			r.ok(r.drv.MemFree(addr))
		}
	})
}

func TestTheAfterHookMayAllocateWhenTheCaptureIsEndedByForce(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		after := make(chan error, 1)
		_, err := r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error { time.Sleep(time.Minute); return nil },
			lockedgraph.WithWatchdog(lockedgraph.Watchdog{ForceEnd: true}),
			lockedgraph.WithHooks(nil, func() {
				b, err := r.dev.Alloc(r.ctx, 4)
				after <- errors.Join(err, r.s.Fill(b, 0), r.s.Synchronize())
			}))
		assert.ErrorIs(t, err, lockedgraph.ErrCaptureTimeout)
		r.ok(<-after)
		r.usable(r.s)
	})
}
