package runtimeguard_test

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Each test here makes, through the guard and with no lock of its own, a mistake
// that on the bare driver crashes, hangs, loses the capture or runs the wrong graph.

// racing runs test on the simulator and on a GPU. rounds is how often to try.
func racing(t *testing.T, test func(t *testing.T, r *rig, rounds int)) {
	for name, binding := range map[string]func(driver.Driver) runtimeguard.Binding{"gated": bind, "relaxed": bindWithExchange} {
		t.Run(name, func(t *testing.T) {
			gputest.Each(t, func(t *testing.T, d driver.Driver) {
				rounds := 500
				if d.Info().Simulated {
					rounds = 25
				}
				test(t, newRig(t, d, binding(d), runtimeguard.OnViolation(nil)), rounds)
			})
		})
	}
}

// race has n goroutines each call fn until it has succeeded rounds times. Any
// error but a refusal of a conflict fails the test.
func (r *rig) race(n, rounds int, fn func(i int) error) {
	var wg sync.WaitGroup
	var refusals atomic.Int64
	for i := range n {
		wg.Go(func() {
			for done := 0; done < rounds; runtime.Gosched() {
				switch err := fn(i); {
				case errors.Is(err, runtimeguard.ErrInUse) || errors.Is(err, runtimeguard.ErrUpdateLost):
					refusals.Add(1)
				case assert.NoError(r, err):
					done++
				default:
					return
				}
			}
		})
	}
	wg.Wait()
	r.Logf("%d calls succeeded and %d were refused", n*rounds, refusals.Load())
}

func (r *rig) streams(n int) []*runtimeguard.Stream {
	streams := make([]*runtimeguard.Stream, n)
	for i := range streams {
		streams[i] = r.stream()
	}
	return streams
}

func TestRaceOnOneGraph(t *testing.T) {
	racing(t, func(t *testing.T, r *rig, rounds int) {
		g := r.graph(0)
		r.race(8, rounds, func(i int) error {
			switch i % 4 {
			case 0:
				clone, err := g.Clone(r.drv.GraphClone)
				if err != nil {
					return err
				}
				return clone.Destroy(r.drv.GraphDestroy)
			case 1:
				x, err := g.Instantiate(r.ctx, r.drv.GraphInstantiate)
				if err != nil {
					return err
				}
				return x.Destroy(r.ctx, r.drv.GraphExecDestroy)
			}
			return g.Use(func(graph uintptr) error { return errOf(r.drv.GraphAddEmptyNode(graph, nil)) })
		})
		r.ok(g.Use(func(graph uintptr) error {
			nodes, err := r.drv.GraphGetNodes(graph, nil)
			assert.Len(t, nodes, 1+4*rounds)
			return err
		}))
	})
}

func TestRaceUpdateThenLaunch(t *testing.T) {
	racing(t, func(t *testing.T, r *rig, rounds int) {
		// Each adds to a byte of its own, so a launch of another's graph shows in the sum.
		rounds = min(rounds, 255)
		graphs := []*runtimeguard.Graph{r.graph(1), r.graph(1 << 8), r.graph(1 << 16), r.graph(1 << 24)}
		x, streams := r.exec(graphs[0]), r.streams(4)
		r.race(4, rounds, func(i int) error {
			if i == 0 {
				return x.UpdateAndLaunch(graphs[i], streams[i], r.updateAndLaunch)
			}
			if err := x.Update(graphs[i], r.drv.GraphExecUpdate); err != nil {
				return err
			}
			runtime.Gosched()
			return x.Launch(streams[i], r.drv.GraphLaunch)
		})
		assert.EqualValues(t, uint32(rounds)*0x01010101, r.read())
	})
}

func TestRaceOnACapturingStream(t *testing.T) {
	racing(t, func(t *testing.T, r *rig, rounds int) {
		rounds *= 10
		calls := []func() error{
			func() error {
				g, err := r.s.Capture(r.ctx, func(*runtimeguard.Capture) error { return r.s.Submit(r.add) }, runtimeguard.WithMode(runtimeguard.Global))
				if err != nil {
					t.Errorf("a capture was lost: %v", err)
					return nil
				}
				return errors.Join(g.Use(func(graph uintptr) error {
					nodes, err := r.drv.GraphGetNodes(graph, nil)
					assert.Len(t, nodes, 1, "another goroutine's kernel is in the graph")
					return err
				}), g.Destroy(r.drv.GraphDestroy))
			},
			func() error { return r.s.Submit(r.add) },
			func() error { r.s.Probe(); return nil },
			func() error { return r.guard.Outside(r.ctx, "cuCtxSynchronize", r.drv.CtxSynchronize) },
			func() error {
				return r.s.Wait(r.ctx, func(s uintptr) error {
					if status, _, err := r.drv.StreamGetCaptureInfo(s); err != nil || status != driver.StatusNone {
						return err
					}
					return errOf(r.drv.StreamQuery(s))
				})
			},
		}
		r.race(len(calls), rounds, func(i int) error { return calls[i]() })
		assert.EqualValues(t, rounds, r.read())
	})
}

func TestRaceIntruderNeverGetsTheOwnerRefused(t *testing.T) {
	racing(t, func(t *testing.T, r *rig, rounds int) {
		owner, err := r.s.Claim()
		r.ok(err)
		defer owner.Release()
		var done atomic.Bool
		intruder := async(func() error {
			for !done.Load() && errors.Is(r.s.Submit(r.never), runtimeguard.ErrInUse) {
				runtime.Gosched()
			}
			return nil
		})
		for range 1000 * rounds {
			if !assert.NoError(t, r.s.Submit(func(uintptr) error { return nil })) {
				break
			}
		}
		done.Store(true)
		assert.NoError(t, <-intruder)
	})
}

// The sleep lets the scheduler move an unpinned goroutine to another thread.
func TestRaceSeparateCaptures(t *testing.T) {
	racing(t, func(t *testing.T, r *rig, rounds int) {
		rounds /= 10
		streams := r.streams(8)
		for _, mode := range []runtimeguard.Mode{runtimeguard.Global, runtimeguard.ThreadLocal, runtimeguard.Relaxed} {
			r.race(8, rounds, func(i int) error {
				s := streams[i]
				g, err := s.Capture(r.ctx, func(*runtimeguard.Capture) error {
					defer time.Sleep(50 * time.Microsecond)
					return s.Submit(r.add)
				}, runtimeguard.WithMode(mode))
				x, instErr := g.Instantiate(r.ctx, r.drv.GraphInstantiate)
				return errors.Join(err, instErr, x.Launch(s, r.drv.GraphLaunch),
					x.Destroy(r.ctx, r.drv.GraphExecDestroy), g.Destroy(r.drv.GraphDestroy))
			})
		}
		assert.EqualValues(t, 3*8*rounds, r.read())
	})
}
