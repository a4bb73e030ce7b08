package lockedgraph_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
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

type (
	replayPart  = lockedgraph.Part[int]
	replayStats = lockedgraph.ReplayStats
)

// replayFunc makes a part's function of one that needs no arguments.
func replayFunc(fn func() error) func(context.Context, *lockedgraph.Stream, int) error {
	return func(context.Context, *lockedgraph.Stream, int) error { return fn() }
}

// launchingPart is a part that launches one kernel.
func launchingPart(k lockedgraph.Kernel) replayPart {
	return replayPart{Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error { return s.Launch(k) }}
}

type replayRig struct {
	*rig
	*lockedgraph.Replayer[int]
}

func withReplayer(r *rig, config lockedgraph.ReplayConfig, parts ...replayPart) replayRig {
	replayer, err := lockedgraph.NewReplayer(config, parts...)
	r.ok(err)
	return replayRig{r, replayer}
}

func (r replayRig) steps(keys ...int) {
	r.Helper()
	for _, key := range keys {
		r.ok(r.Run(r.ctx, r.s, key))
	}
}

// counted returns the statistics without the fallbacks' errors.
func (r replayRig) counted() replayStats {
	stats := r.Stats()
	for i := range stats.Fallbacks {
		assert.Error(r, stats.Fallbacks[i].Err)
		stats.Fallbacks[i].Err = nil
	}
	return stats
}

func replayLog() (*slog.Logger, *strings.Builder) {
	text := new(strings.Builder)
	return slog.New(slog.NewTextHandler(text, &slog.HandlerOptions{Level: slog.LevelDebug})), text
}

func TestReplayWarmsUpCapturesAndReplays(t *testing.T) {
	each(t, func(t *testing.T, plain *rig) {
		cell, clock := plain.cell(), uint32(0)
		var captured []bool
		r := withReplayer(plain, lockedgraph.ReplayConfig{}, replayPart{
			Prepare: replayFunc(func() error { clock++; return plain.s.Launch(plain.digit(cell, clock)) }),
			Run: replayFunc(func() error {
				captured = append(captured, runtimeguard.Current() != nil)
				return plain.s.Launch(plain.digit(cell, 0))
			}),
		})
		r.steps(0, 0, 0, 0)
		assert.EqualValues(t, 10203040, r.read(cell))
		assert.Equal(t, []bool{false, true}, captured)
		assert.Equal(t, replayStats{Plain: 1, Captures: 1, Replays: 2, Keys: 1}, r.counted())
	})
}

// onlyWhenCaptured is a part's behaviour that a normal run does not have.
func onlyWhenCaptured(fn func() error) error {
	if runtimeguard.Current() == nil {
		return nil
	}
	return fn()
}

type uncapturable struct {
	reason lockedgraph.FallbackReason
	do     func(ctx context.Context, r *rig, scratch *lockedgraph.Buffer) error
}

// testFallback puts each part between two that can be captured.
func testFallback(t *testing.T, cases map[string]uncapturable) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			gputest.Each(t, func(t *testing.T, drv driver.Driver) {
				plain := newRig(t, drv, lockedgraph.OnViolation(runtimeguard.FailTest(t)))
				cell, scratch, hostState := plain.cell(), plain.cell(), 0
				logger, log := replayLog()
				r := withReplayer(plain, lockedgraph.ReplayConfig{Logger: logger}, launchingPart(plain.digit(cell, 1)), replayPart{
					Name: "awkward",
					Run: func(ctx context.Context, s *lockedgraph.Stream, _ int) error {
						hostState++
						if err := s.Launch(plain.digit(cell, 2)); err != nil {
							return err
						}
						return c.do(ctx, plain, scratch)
					},
					Rollback: func(int) { hostState-- },
				}, launchingPart(plain.digit(cell, 3)))
				r.steps(0, 0, 0)
				assert.EqualValues(t, 123123123, r.read(cell), "each part's work happens once for each call, in order")
				assert.Equal(t, 3, hostState)
				assert.Equal(t, replayStats{
					Plain: 5, Captures: 2, Replays: 2, Keys: 1, Fallbacks: []lockedgraph.Fallback{{Part: "awkward", Reason: c.reason}},
				}, r.counted())
				assert.Regexp(t, "^[^\n]*level=DEBUG.*part=awkward reason="+string(c.reason)+".*\n$", log.String())
				r.usable(r.s)
			})
		})
	}
}

func TestReplayFallsBack(t *testing.T) {
	testFallback(t, map[string]uncapturable{
		"allocates": {lockedgraph.FallbackAllocates, func(ctx context.Context, r *rig, _ *lockedgraph.Buffer) error {
			b, err := r.dev.Alloc(ctx, 16)
			return errors.Join(err, b.Close())
		}},
		"waits for the stream": {lockedgraph.FallbackWaits, func(_ context.Context, r *rig, _ *lockedgraph.Buffer) error {
			return r.s.Synchronize()
		}},
		"waits for the device": {lockedgraph.FallbackWaits, func(ctx context.Context, r *rig, _ *lockedgraph.Buffer) error {
			return r.dev.Synchronize(ctx)
		}},
		"waits for an event": {lockedgraph.FallbackWaits, func(_ context.Context, r *rig, _ *lockedgraph.Buffer) error {
			e := r.event()
			return errors.Join(e.Record(r.s), e.Synchronize(), e.Close())
		}},
		"waits, and ignores the error": {lockedgraph.FallbackWaits, func(_ context.Context, r *rig, _ *lockedgraph.Buffer) error {
			_ = r.s.Synchronize()
			return nil
		}},
		"waits, and panics on the error": {lockedgraph.FallbackWaits, func(_ context.Context, r *rig, _ *lockedgraph.Buffer) error {
			if err := r.s.Synchronize(); err != nil {
				panic(err)
			}
			return nil
		}},
		"reads a result": {lockedgraph.FallbackWaits, func(_ context.Context, r *rig, scratch *lockedgraph.Buffer) error {
			_, err := readOn(r.s, scratch)
			return err
		}},
		"uses another stream": {lockedgraph.FallbackUnsafeCall, func(_ context.Context, r *rig, scratch *lockedgraph.Buffer) error {
			return r.stream().Launch(r.add(scratch, 1))
		}},
		"keeps stream-ordered memory": {lockedgraph.FallbackAllocates, func(_ context.Context, r *rig, _ *lockedgraph.Buffer) error {
			return onlyWhenCaptured(func() error {
				return r.s.Do(func(raw uintptr) error {
					_, err := r.drv.MemAllocAsync(16, raw)
					return err
				})
			})
		}},
		"is a library that declines": {lockedgraph.FallbackFailed, func(context.Context, *rig, *lockedgraph.Buffer) error {
			return onlyWhenCaptured(func() error { return errors.New("status 9") })
		}},
	})
}

// These parts really break the capture, through the bare driver.
func TestUnguardedReplayFallsBack(t *testing.T) {
	testFallback(t, map[string]uncapturable{
		"allocates": {lockedgraph.FallbackAllocates, func(_ context.Context, r *rig, _ *lockedgraph.Buffer) error {
			addr, err := r.drv.MemAlloc(16)
			if err != nil {
				return err
			}
			return r.drv.MemFree(addr)
		}},
		"waits": {lockedgraph.FallbackWaits, func(_ context.Context, r *rig, _ *lockedgraph.Buffer) error {
			return r.s.Do(r.drv.StreamSynchronize)
		}},
		"waits, and ignores the error": {lockedgraph.FallbackUnsafeCall, func(_ context.Context, r *rig, _ *lockedgraph.Buffer) error {
			_ = r.s.Do(r.drv.StreamSynchronize)
			return nil
		}},
	})
}

func TestReplayFallsBackOnTheWatchdog(t *testing.T) {
	gputest.Each(t, func(t *testing.T, drv driver.Driver) {
		plain := newRig(t, drv, lockedgraph.OnViolation(runtimeguard.FailTest(t)))
		cell := plain.cell()
		watchdog := lockedgraph.WithWatchdog(lockedgraph.Watchdog{Timeout: time.Millisecond})
		r := withReplayer(plain, lockedgraph.ReplayConfig{Capture: []lockedgraph.CaptureOption{watchdog}}, replayPart{
			Run: func(ctx context.Context, s *lockedgraph.Stream, _ int) error {
				return errors.Join(s.Launch(plain.add(cell, 1)), onlyWhenCaptured(func() error { <-ctx.Done(); return ctx.Err() }))
			},
		})
		r.steps(0, 0, 0)
		assert.EqualValues(t, 3, r.read(cell))
		assert.Equal(t, []lockedgraph.Fallback{{Part: "#0", Reason: lockedgraph.FallbackTimeout}}, r.counted().Fallbacks)
		r.usable(r.s)
	})
}

func TestReplayDoesNotRepeatWorkThatWentElsewhere(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		cell, runs := plain.cell(), 0
		r := withReplayer(plain, lockedgraph.ReplayConfig{}, replayPart{
			Run: func(_ context.Context, s *lockedgraph.Stream, key int) error {
				if key > 0 {
					return s.Launch(plain.add(cell, 1))
				}
				runs++
				return nil
			},
			Rollback: func(int) { t.Error("there is nothing to undo") },
		})
		r.steps(0, 0, 0, 1, 1, 1)
		assert.Equal(t, 3, runs)
		assert.EqualValues(t, 3, r.read(cell))
		assert.Equal(t, replayStats{
			Plain: 4, Captures: 1, Replays: 1, Keys: 2, Fallbacks: []lockedgraph.Fallback{{Part: "#0", Reason: lockedgraph.FallbackEmpty}},
		}, r.counted(), "and another key is still captured")
	})
}

func TestReplayReturnsThePartsOwnError(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		cell, own := plain.cell(), errors.New("own")
		var runErr, prepareErr error
		r := withReplayer(plain, lockedgraph.ReplayConfig{}, replayPart{
			Name:    "first",
			Prepare: replayFunc(func() error { return prepareErr }),
			Run: replayFunc(func() error {
				if runErr != nil {
					return runErr
				}
				return plain.s.Launch(plain.digit(cell, 1))
			}),
		}, launchingPart(plain.digit(cell, 2)))
		for _, cause := range []*error{&runErr, &runErr, &prepareErr} { // in the warm-up, the capture and a replay
			*cause = own
			err := r.Run(r.ctx, r.s, 0)
			require.ErrorIs(t, err, own)
			require.ErrorContains(t, err, `"first"`)
			*cause = nil
			r.steps(0)
		}
		assert.EqualValues(t, 121212, r.read(cell))
		assert.Equal(t, replayStats{Plain: 4, Captures: 2, Replays: 2, Keys: 1}, r.counted())
	})
}

func TestReplayPassesOnAPanic(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		cell, calls, rollbacks := plain.cell(), 0, 0
		r := withReplayer(plain, lockedgraph.ReplayConfig{}, replayPart{
			Run: replayFunc(func() error {
				if calls++; calls == 2 {
					panic("own")
				}
				return plain.s.Launch(plain.add(cell, 1))
			}),
			Rollback: func(int) { rollbacks++ },
		})
		r.steps(0)
		assert.PanicsWithValue(t, "own", func() { r.steps(0) })
		r.steps(0, 0)
		assert.Equal(t, 1, rollbacks)
		assert.EqualValues(t, 3, r.read(cell))
		assert.Empty(t, r.Stats().Fallbacks)
	})
}

func TestReplayIsNotPutOffByAnotherCapture(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		cell, other, gate := plain.cell(), plain.stream(), make(chan struct{})
		r := withReplayer(plain, lockedgraph.ReplayConfig{}, launchingPart(plain.add(cell, 1)))
		r.steps(0)
		stuck := async(func() error {
			_, err := other.CaptureGraph(r.ctx, func(*lockedgraph.Capture) error { <-gate; return nil })
			return err
		})
		synctest.Wait()
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		r.ok(r.Run(ctx, r.s, 0)) // gives up waiting, and runs normally
		r.steps(0)               // likewise once the other's watchdog has fired
		close(gate)
		require.ErrorIs(t, <-stuck, lockedgraph.ErrCaptureTimeout)
		r.steps(0)
		assert.EqualValues(t, 4, r.read(cell))
		assert.Equal(t, replayStats{Plain: 3, Captures: 1, Keys: 1}, r.counted())
	})
}

func TestReplayKeepsABoundedSetOfKeys(t *testing.T) {
	each(t, func(t *testing.T, plain *rig) {
		cell := plain.cell()
		r := withReplayer(plain, lockedgraph.ReplayConfig{MaxKeys: 2}, replayPart{
			Run: func(_ context.Context, s *lockedgraph.Stream, key int) error {
				return s.Launch(plain.digit(cell, uint32(key)))
			},
		})
		r.steps(1, 1, 2, 2, 1, 3, 3, 1, 2) // 3 pushes out 2, and 2 then 3
		assert.EqualValues(t, 112213312, r.read(cell))
		assert.Equal(t, replayStats{Plain: 4, Captures: 3, Replays: 2, Evictions: 2, Keys: 2}, r.counted())
		if r.sim != nil {
			assert.Equal(t, 1, r.sim.Live().Execs)
		}
	})
}

func TestReplayCapturesAgain(t *testing.T) {
	for name, tell := range map[string]func(r replayRig, old *lockedgraph.Buffer) error{
		"when told of all keys":   func(r replayRig, _ *lockedgraph.Buffer) error { return r.Invalidate() },
		"when told of its key":    func(r replayRig, _ *lockedgraph.Buffer) error { return r.Invalidate(5, 7) },
		"when a buffer is closed": func(_ replayRig, old *lockedgraph.Buffer) error { return old.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, plain *rig) {
				target, next, swap := plain.cell(), plain.cell(), false
				var r replayRig
				r = withReplayer(plain, lockedgraph.ReplayConfig{}, replayPart{
					Prepare: replayFunc(func() (err error) {
						if swap {
							err, target, swap = tell(r, target), next, false
						}
						return err
					}),
					Run: replayFunc(func() error { return plain.s.Launch(plain.add(target, 1)) }),
				})
				r.steps(7, 7)
				r.ok(r.Invalidate(8))
				r.steps(7)
				swap = true
				r.steps(7, 7, 7)
				assert.EqualValues(t, 3, r.read(next))
				assert.Equal(t, replayStats{Plain: 2, Captures: 2, Replays: 2, Keys: 1}, r.counted())
			})
		})
	}
}

func TestReplayWithForksAndEvents(t *testing.T) {
	each(t, func(t *testing.T, plain *rig) {
		cell, side, reader, fork, done := plain.cell(), plain.stream(), plain.stream(), plain.event(), plain.event()
		r := withReplayer(plain, lockedgraph.ReplayConfig{}, replayPart{
			Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error {
				return errors.Join(fork.Record(s), side.Wait(fork), side.Launch(plain.spin(time.Millisecond)), side.Launch(plain.add(cell, 1)),
					done.Record(side), s.Wait(done))
			},
		})
		for step := range 4 {
			r.steps(0)
			r.ok(reader.Wait(done))
			got, err := readOn(reader, cell)
			r.ok(err)
			assert.EqualValues(t, step+1, got, "the part's event follows every run")
		}
		assert.EqualValues(t, 2, r.Stats().Replays)
	})
}

func TestReplayCanBeTurnedOff(t *testing.T) {
	for name, c := range map[string]struct {
		env         string
		whole, part bool
		captures    int64
	}{
		"on": {env: "ON", captures: 2}, "one part": {part: true, captures: 1}, "one replayer": {whole: true}, "the process": {env: "off"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GRAPHVET_REPLAY", c.env)
			onSim(t, func(t *testing.T, plain *rig) {
				cell := plain.cell()
				first := launchingPart(plain.digit(cell, 1))
				first.Disabled = c.part
				r := withReplayer(plain, lockedgraph.ReplayConfig{Disabled: c.whole}, first, launchingPart(plain.digit(cell, 2)))
				r.steps(0, 0, 0)
				assert.EqualValues(t, 121212, r.read(cell))
				assert.Equal(t, c.captures, r.Stats().Captures)
				assert.Empty(t, r.Stats().Fallbacks)
			})
		})
	}
	t.Setenv("GRAPHVET_REPLAY", "of")
	_, err := lockedgraph.NewReplayer(lockedgraph.ReplayConfig{}, launchingPart(lockedgraph.Kernel{}))
	assert.ErrorContains(t, err, `GRAPHVET_REPLAY is "of"`)
}

func TestReplayWithoutGraphSupport(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		cell, begins := plain.cell(), 0
		plain.sim.Inject(func(c sim.Call) error {
			if c.Name != "cuStreamBeginCapture" {
				return nil
			}
			begins++
			return driver.ErrNotSupported
		})
		logger, log := replayLog()
		r := withReplayer(plain, lockedgraph.ReplayConfig{Name: "step", Logger: logger}, launchingPart(plain.digit(cell, 1)), launchingPart(plain.digit(cell, 2)))
		r.steps(0, 0, 0)
		assert.EqualValues(t, 121212, r.read(cell))
		assert.Equal(t, 1, begins)
		assert.Regexp(t, "^[^\n]*level=DEBUG.*does not support graphs.*replayer=step.*\n$", log.String())
		assert.Equal(t, []lockedgraph.Fallback{
			{Part: "#0", Reason: lockedgraph.FallbackUnsupported}, {Part: "#1", Reason: lockedgraph.FallbackUnsupported},
		}, r.counted().Fallbacks)
	})
}

func TestReplayInsideAnother(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		cell, clock := plain.cell(), uint32(0)
		part := launchingPart(plain.digit(cell, 0))
		part.Prepare = replayFunc(func() error { clock++; return plain.s.Launch(plain.digit(cell, clock)) })
		inner := withReplayer(plain, lockedgraph.ReplayConfig{}, part)
		outer := withReplayer(plain, lockedgraph.ReplayConfig{}, replayPart{Run: inner.Run})
		outer.steps(0, 0, 0)
		assert.EqualValues(t, 102030, plain.read(cell), "the inner hook runs every time")
		assert.EqualValues(t, 1, inner.Stats().Replays)
		assert.Len(t, outer.Stats().Fallbacks, 1)
	})
}

func TestReplayFromManyGoroutines(t *testing.T) {
	each(t, func(t *testing.T, plain *rig) {
		const goroutines, calls = 8, 200
		cell, prepared := plain.cell(), 0
		r := withReplayer(plain, lockedgraph.ReplayConfig{MaxKeys: 3}, replayPart{
			Prepare: replayFunc(func() error { prepared++; return nil }),
			Run: func(_ context.Context, s *lockedgraph.Stream, key int) error {
				return s.Launch(plain.add(cell, uint32(key)))
			},
		})
		r.inParallel(goroutines, func(me int) error {
			s := r.stream()
			return repeat(calls, func(i int) error {
				if i%50 == me {
					assert.NoError(t, r.Invalidate())
				}
				return r.Run(r.ctx, s, 1+i/50)
			})
		})
		assert.EqualValues(t, goroutines*50*(1+2+3+4), r.read(cell))
		assert.Equal(t, goroutines*calls, prepared)
	})
}

func TestReplayMisuse(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		part := launchingPart(plain.add(plain.cell(), 1))
		named := part
		named.Name = "twice"
		create := func(config lockedgraph.ReplayConfig, parts ...replayPart) error {
			_, err := lockedgraph.NewReplayer(config, parts...)
			return err
		}
		floats, err := lockedgraph.NewReplayer(lockedgraph.ReplayConfig{}, lockedgraph.Part[float64]{
			Run: func(context.Context, *lockedgraph.Stream, float64) error { return nil },
		})
		plain.ok(err)
		var r replayRig
		r = withReplayer(plain, lockedgraph.ReplayConfig{}, part, replayPart{Run: func(ctx context.Context, s *lockedgraph.Stream, key int) error {
			switch key {
			case 1:
				return r.Run(ctx, s, 0)
			case 2:
				return r.Close()
			}
			return nil
		}})
		for _, err := range []error{
			create(lockedgraph.ReplayConfig{}), create(lockedgraph.ReplayConfig{}, replayPart{}), create(lockedgraph.ReplayConfig{}, named, named),
			create(lockedgraph.ReplayConfig{MaxKeys: -1}, part), r.Run(r.ctx, nil, 0),
			new(lockedgraph.Replayer[int]).Run(r.ctx, r.s, 0), floats.Run(r.ctx, r.s, math.NaN()),
		} {
			require.ErrorIs(t, err, lockedgraph.ErrInvalidArgument)
		}
		cancelled, cancel := context.WithCancel(r.ctx)
		cancel()
		require.ErrorIs(t, r.Run(cancelled, r.s, 0), context.Canceled)
		require.ErrorIs(t, r.Run(r.ctx, r.s, 1), runtimeguard.ErrDeadlock)
		r.steps(0, 0, 2)
		assert.Zero(t, r.sim.Live().Execs)
		require.ErrorIs(t, r.Run(r.ctx, r.s, 0), lockedgraph.ErrClosed)
		r.ok(r.Close())
	})
}

func TestReplayRunsWorkOnceWhateverFails(t *testing.T) {
	faultAtEachCall(t, func(plain *rig) func() {
		var device, host int
		r := withReplayer(plain, lockedgraph.ReplayConfig{}, replayPart{
			Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error {
				host++
				return s.Do(func(raw uintptr) error { return plain.sim.Enqueue(raw, func() { device++ }) })
			},
			Rollback: func(int) { host-- },
		})
		return func() {
			succeeded := 0
			for range 3 {
				if r.Run(r.ctx, r.s, 0) == nil {
					succeeded++
				}
			}
			if r.drv.CtxSynchronize() != nil {
				r.ok(r.drv.CtxSynchronize())
			}
			assert.GreaterOrEqual(t, succeeded, 2)
			assert.GreaterOrEqual(t, device, succeeded, "no work is lost")
			assert.LessOrEqual(t, device, 3, "and none is repeated")
			stats := r.Stats()
			assert.EqualValues(t, stats.Plain+stats.Captures, host, "failed attempts are rolled back")
		}
	})
}

func ExampleReplayer() {
	ctx, simulator := context.Background(), sim.New()
	dev, _ := lockedgraph.Open(simulator)
	defer dev.Close()
	s, _ := dev.NewStream()

	step, _ := lockedgraph.NewReplayer(lockedgraph.ReplayConfig{}, lockedgraph.Part[int]{
		Name: "layers",
		Run: func(_ context.Context, s *lockedgraph.Stream, batch int) error {
			return s.Do(func(stream uintptr) error { return simulator.Enqueue(stream, func() {}) })
		},
	}, lockedgraph.Part[int]{
		Name: "sample",
		Run:  func(_ context.Context, s *lockedgraph.Stream, batch int) error { return s.Synchronize() },
	})
	defer step.Close()
	for range 10 {
		if err := step.Run(ctx, s, 8); err != nil {
			panic(err)
		}
	}
	stats := step.Stats()
	fmt.Println(stats.Captures, "capture,", stats.Replays, "replays;", stats.Fallbacks[0].Part, stats.Fallbacks[0].Reason)
	// Output: 1 capture, 8 replays; sample waits
}
