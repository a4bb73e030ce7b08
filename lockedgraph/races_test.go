package lockedgraph_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Each test here makes, through the package, a mistake that on the bare driver
// crashes, hangs, loses the capture or runs the wrong graph.

func TestRaceAddNodes(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, n := r.cell(), r.size(500, 50)
		g, err := r.dev.NewGraph()
		r.ok(err)
		r.inParallel(8, func(int) error {
			return repeat(n, func(int) error {
				_, err := g.AddKernel(r.add(cell, 1))
				return err
			})
		})
		x, err := g.Instantiate()
		r.ok(err)
		r.ok(x.Launch(r.s))
		assert.EqualValues(t, 8*n, r.read(cell))
	})
}

func TestRaceCloneAndInstantiate(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, n := r.cell(), r.size(500, 30)
		g := r.graph(r.add(cell, 1), r.add(cell, 2))
		r.inParallel(8, func(int) error {
			return repeat(n, func(int) error {
				clone, err := g.Clone()
				if err != nil {
					return err
				}
				x, xErr := g.Instantiate()
				y, yErr := clone.Instantiate()
				return errors.Join(xErr, yErr, x.Launch(r.s), y.Launch(r.s), x.Close(), y.Close(), clone.Close())
			})
		})
		assert.EqualValues(t, 8*n*6, r.read(cell))
	})
}

// Each goroutine has handles of its own, which the driver links to the others'.
func TestRaceRelatives(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, rounds := r.cell(), r.size(2000, 20)
		for range rounds {
			g, update := r.graph(r.add(cell, 1)), r.graph(r.add(cell, 1))
			var execs [3]*lockedgraph.Exec
			var errs [5]error
			for i := range execs {
				execs[i], errs[i] = g.Instantiate()
			}
			var clone, parent *lockedgraph.Graph
			clone, errs[3] = g.Clone()
			parent, errs[4] = r.dev.NewGraph()
			r.ok(errors.Join(errors.Join(errs[:]...), errOf(parent.AddGraph(g)), execs[1].Update(update)))
			calls := []func() error{
				g.Close, clone.Close, parent.Close, execs[0].Close, execs[1].Close,
				func() error {
					return errors.Join(execs[2].UpdateAndLaunch(update, r.s), update.Close(), execs[2].Close())
				},
			}
			r.inParallel(len(calls), func(i int) error { return calls[i]() })
		}
		assert.EqualValues(t, rounds, r.read(cell))
	})
}

func TestRaceLaunchOneExec(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, n := r.cell(), r.size(2000, 100)
		x := r.exec(r.add(cell, 1), r.add(cell, 1))
		r.inParallel(8, func(int) error {
			s, err := r.dev.NewStream()
			return errors.Join(err, repeat(n, func(int) error { return x.Launch(s) }))
		})
		assert.EqualValues(t, 8*n*2, r.read(cell))
	})
}

func TestRaceUpdateThenLaunch(t *testing.T) {
	steps := map[string]func(*lockedgraph.Exec, *lockedgraph.Graph, *lockedgraph.Stream) error{
		"one step": (*lockedgraph.Exec).UpdateAndLaunch,
		"two steps": func(x *lockedgraph.Exec, g *lockedgraph.Graph, s *lockedgraph.Stream) error {
			if err := x.Update(g); err != nil {
				return err
			}
			runtime.Gosched()
			return x.Launch(s)
		},
	}
	for name, step := range steps {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, r *rig) {
				const workers = 4
				var cells [workers]*lockedgraph.Buffer
				var graphs [workers]*lockedgraph.Graph
				var launched [workers]uint32
				for i := range workers {
					cells[i] = r.cell()
					graphs[i] = r.graph(r.add(cells[i], 1))
				}
				x, err := graphs[0].Instantiate()
				r.ok(err)
				n := r.size(2000, 200)
				r.inParallel(workers, func(i int) error {
					s, err := r.dev.NewStream()
					return errors.Join(err, repeat(n, func(int) error {
						err := step(x, graphs[i], s)
						if err == nil {
							launched[i]++
						} else if name == "two steps" && errors.Is(err, runtimeguard.ErrUpdateLost) {
							return nil
						}
						return err
					}))
				})
				for i := range workers {
					assert.Equal(t, launched[i], r.read(cells[i]), "a launch ran another goroutine's graph")
				}
				t.Logf("launched %v of %d each", launched, n)
			})
		})
	}
}

// The safe probe stands in for polling IsCapturing or GetCaptureInfo, and for
// "check, then query".
func TestRaceOnLookersDuringCaptures(t *testing.T) {
	onlookers := map[string]func(r *rig) func() error{
		"probe": func(r *rig) func() error {
			return func() error { r.s.Probe(); return nil }
		},
		"stream wait": func(r *rig) func() error { return r.s.Synchronize },
		"device wait": func(r *rig) func() error {
			return func() error { return r.dev.Synchronize(r.ctx) }
		},
		"earlier event": func(r *rig) func() error {
			e := r.event()
			r.ok(e.Record(r.s))
			return func() error {
				_, err := e.Query()
				return errors.Join(err, e.Synchronize())
			}
		},
		"new objects": func(r *rig) func() error {
			return func() error {
				s, sErr := r.dev.NewStream()
				e, eErr := r.dev.NewEvent()
				return errors.Join(sErr, eErr, e.Record(s), s.Synchronize(), e.Close(), s.Close())
			}
		},
	}
	for name, onlooker := range onlookers {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, r *rig, mode lockedgraph.CaptureOption) {
				body := launches(r.add(r.cell(), 1))
				stop := r.meanwhile(onlooker(r))
				assert.NoError(t, repeat(r.size(20_000, 150), func(int) error {
					g, err := r.s.CaptureGraph(r.ctx, body, mode)
					return errors.Join(err, g.Close())
				}))
				assert.Positive(t, stop())
			})
		})
	}
}

func TestRaceSeparateCapturesAndInstantiations(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig, mode lockedgraph.CaptureOption) {
		cell, n := r.cell(), r.size(500, 10)
		kernels := make([]lockedgraph.Kernel, 64)
		for i := range kernels {
			kernels[i] = r.add(cell, 1)
		}
		r.inParallel(4, func(int) error {
			s, err := r.dev.NewStream()
			return errors.Join(err, repeat(n, func(int) error {
				x, err := s.WithCapture(r.ctx, launches(kernels...), mode)
				return errors.Join(err, x.Launch(s), x.Close())
			}))
		})
		assert.EqualValues(t, 4*n*64, r.read(cell))
	})
}

func TestRaceForeignKernel(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		mine, theirs := r.cell(), r.cell()
		var foreign <-chan error
		x, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
			started := make(chan struct{})
			foreign = async(func() error { close(started); return r.s.Launch(r.add(theirs, 1)) })
			<-started
			violation(t, <-async(func() error { return c.Do(func(uintptr) error { return nil }) }), "stream-writer", runtimeguard.ErrInUse)
			return r.s.Launch(r.add(mine, 1))
		})
		r.ok(err)
		r.ok(<-foreign)
		r.ok(repeat(3, func(int) error { return x.Launch(r.s) }))
		assert.EqualValues(t, 3, r.read(mine))
		assert.EqualValues(t, 1, r.read(theirs), "it runs once, after the capture, and not at each replay")
	})
}

func TestRaceRecycledStream(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, recycled := r.cell(), 0
		rawOf := func(s *lockedgraph.Stream) (name string) {
			r.ok(s.Do(func(raw uintptr) error { name = fmt.Sprint(raw); return nil }))
			return name
		}
		for range r.size(1000, 20) {
			old := r.stream()
			oldRaw := rawOf(old)
			r.ok(old.Close())
			fresh := r.stream()
			if rawOf(fresh) == oldRaw {
				recycled++
			}
			assert.NotEqual(t, old.ID(), fresh.ID())
			violation(t, old.Launch(r.add(cell, 1)), "use-after-destroy", lockedgraph.ErrClosed)
			assert.Equal(t, runtimeguard.Unavailable, old.Probe())
			r.ok(old.Close())
			r.ok(fresh.Launch(r.add(cell, 0)))
			r.ok(fresh.Close())
		}
		assert.Positive(t, recycled, "no value was recycled, so nothing was shown")
		assert.Zero(t, r.read(cell))
	})
}

// A sleep in the body lets the scheduler move an unpinned goroutine to another
// thread, which loses about 70% of captures to error 908.
func TestRaceGoroutineMigration(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig, mode lockedgraph.CaptureOption) {
		cell, n := r.cell(), r.size(250, 10)
		r.inParallel(8, func(int) error {
			s, err := r.dev.NewStream()
			return errors.Join(err, repeat(n, func(int) error {
				x, err := s.WithCapture(r.ctx, func(*lockedgraph.Capture) error {
					defer time.Sleep(50 * time.Microsecond)
					return s.Launch(r.add(cell, 1))
				}, mode)
				return errors.Join(err, x.Launch(s), x.Close())
			}))
		})
		assert.EqualValues(t, 8*n, r.read(cell))
	})
}

func TestRaceForksOntoEachOthersStreams(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, n := r.cell(), r.size(1000, 100)
		streams := []*lockedgraph.Stream{r.stream(), r.stream(), r.stream()}
		r.inParallel(len(streams), func(i int) error {
			s, side := streams[i], streams[(i+1)%len(streams)]
			return repeat(n, func(int) error {
				x, err := s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
					return errors.Join(c.Fork(side), side.Launch(r.add(cell, 1)))
				})
				return errors.Join(err, x.Launch(s), x.Close())
			})
		})
		assert.EqualValues(t, len(streams)*n, r.read(cell))
	})
}

func TestRaceCloseDuringUse(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		for range r.size(100, 20) {
			round := newRig(t, r.drv)
			k := round.add(round.cell(), 1)
			out := make([]uint32, 1)
			r.inParallel(6, func(i int) error {
				if i < 2 {
					return round.dev.Close()
				}
				s, err := round.dev.NewStream()
				for err == nil {
					var x *lockedgraph.Exec
					var b *lockedgraph.Buffer
					if b, err = round.dev.Alloc(r.ctx, 4); err != nil {
						break
					}
					if x, err = s.WithCapture(r.ctx, func(*lockedgraph.Capture) error {
						return errors.Join(s.Launch(k), s.Copy(b, lockedgraph.Host(out)))
					}); err == nil {
						err = errors.Join(x.Launch(s), x.Close(), b.Close())
					}
				}
				if !errors.Is(err, lockedgraph.ErrClosed) {
					return err
				}
				return nil
			})
		}
		r.closeAndDrain()
	})
}

// tensor stands for a user's value whose finalizer frees device memory.
type tensor struct{ buf *lockedgraph.Buffer }

// TestStress has 32 goroutines make 100,000 captures (fewer on the simulator), in
// all three modes, amid everything that breaks an unguarded one.
func TestStress(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		const workers = 32
		perWorker := r.size(100_000, 1600) / workers
		var streams [workers]*lockedgraph.Stream
		var cells [workers]*lockedgraph.Buffer
		for i := range workers {
			streams[i], cells[i] = r.stream(), r.cell()
		}
		side := r.stream()

		var made, finalized, probes, checked atomic.Int64
		stopAllocs := r.meanwhile(func() error {
			b, err := r.dev.Alloc(r.ctx, 1024)
			h, hErr := r.dev.AllocHost(r.ctx, 1024)
			return errors.Join(err, hErr, b.Close(), h.Close())
		})
		stopWaits := r.meanwhile(func() error { return r.dev.Synchronize(r.ctx) })
		stopProbes := r.meanwhile(func() error {
			streams[probes.Add(1)%workers].Probe()
			return nil
		})
		stopFinalizers := r.meanwhile(func() error {
			b, err := r.dev.Alloc(r.ctx, 1024)
			if err != nil {
				return err
			}
			runtime.SetFinalizer(&tensor{b}, func(x *tensor) {
				assert.NoError(t, x.buf.Close())
				r.dev.Defer(func() { finalized.Add(1) })
			})
			if made.Add(1)%16 == 0 {
				runtime.GC()
			}
			return nil
		})

		start := time.Now()
		r.inParallel(workers, func(w int) error {
			s, cell := streams[w], cells[w]
			return repeat(perWorker, func(i int) error {
				seed := uint32(w*perWorker + i) // no other capture has it
				x, err := s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
					if err := s.Launch(r.store(cell, seed)); err != nil || i%4 != 0 {
						return errors.Join(err, s.Launch(r.digit(cell, 1)), s.Launch(r.digit(cell, 2)))
					}
					return errors.Join(c.Fork(side), side.Launch(r.digit(cell, 1)), c.Join(side), s.Launch(r.digit(cell, 2)))
				}, lockedgraph.WithMode(lockedgraph.Mode(seed%3)))
				if err = errors.Join(err, x.Launch(s), x.Close()); err != nil {
					return err
				}
				got, err := readOn(s, cell)
				if want := seed*100 + 12; err == nil && got != want {
					err = fmt.Errorf("capture %d gave %d, want %d", seed, got, want)
				}
				if err == nil {
					checked.Add(1)
				}
				return err
			})
		})
		elapsed := time.Since(start)
		allocs, waits := stopAllocs(), stopWaits()
		stopProbes()
		stopFinalizers()

		assert.EqualValues(t, workers*perWorker, checked.Load())
		require.Eventually(t, func() bool {
			runtime.GC()
			return finalized.Load() == made.Load()
		}, time.Minute, time.Millisecond)
		t.Logf("%d captures checked in %v, amid %d allocations, %d device waits, %d probes and %d finalizers",
			checked.Load(), elapsed.Round(time.Millisecond), 2*allocs+int(made.Load()), waits, probes.Load(), finalized.Load())
	})
}
