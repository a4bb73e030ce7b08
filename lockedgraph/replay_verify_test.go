package lockedgraph_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

func verifying(n int) lockedgraph.ReplayConfig {
	return lockedgraph.ReplayConfig{Logger: slog.New(slog.DiscardHandler), VerifyEvery: n}
}

// frozen returns the message of the one violation that verifying has found.
func (r replayRig) frozen() string {
	r.Helper()
	fallbacks := r.Stats().Fallbacks
	require.Len(r, fallbacks, 1)
	assert.Equal(r, lockedgraph.FallbackFrozen, fallbacks[0].Reason)
	v := violation(r, fallbacks[0].Err, "capture-frozen", lockedgraph.ErrFrozen)
	assert.Equal(r, []string{"replay", "capture"}, []string{v.Current.Action, v.Previous.Action})
	r.Log(v.Message)
	return v.Message
}

func TestVerifyFindsWhatWasFrozen(t *testing.T) {
	type scene struct {
		*rig
		a, b *lockedgraph.Buffer
	}
	pick := func(changed bool, before, after lockedgraph.Kernel) lockedgraph.Kernel {
		if changed {
			return after
		}
		return before
	}
	// Once it has changed, each part leaves 2 in the cell b.
	for name, c := range map[string]struct {
		run  func(s scene, changed bool) error
		want string // with the addresses of a and b
	}{
		"a scalar": {
			func(s scene, changed bool) error { return s.s.Launch(pick(changed, s.store(s.b, 1), s.store(s.b, 2))) },
			`argument 1 of kernel "store" \(node 0\) is 1 in the graph, and 2 now`,
		},
		"a float": {func(s scene, changed bool) error {
			scale := func(a float32) lockedgraph.Kernel {
				return s.kernel("saxpy", lockedgraph.Value(1), lockedgraph.Value(a), lockedgraph.Ptr(s.a), lockedgraph.Ptr(s.a))
			}
			return errors.Join(s.s.Launch(s.store(s.b, 2)), s.s.Launch(pick(changed, scale(0.5), scale(0.25))))
		}, `argument 1 of kernel "saxpy" \(node 1\) is 0.5 in the graph, and 0.25 now`},
		"a pointer": {
			func(s scene, changed bool) error { return s.s.Launch(pick(changed, s.store(s.a, 2), s.store(s.b, 2))) },
			`argument 0 of kernel "store" \(node 0\) is ADDR_A in the graph, and ADDR_B now`,
		},
		"a field": {
			func(s scene, changed bool) error {
				return s.s.Launch(pick(changed, s.affine(s.b, 0, 1), s.affine(s.b, 0, 2)))
			},
			`argument 0, at byte 16, of kernel "affine" \(node 0\) is 1 in the graph, and 2 now`,
		},
		"a kernel": {
			func(s scene, changed bool) error { return s.s.Launch(pick(changed, s.add(s.b, 0), s.store(s.b, 2))) },
			`node 0 is kernel "add" in the graph, and kernel "store" now`,
		},
		"a grid": {func(s scene, changed bool) error {
			wide := s.add(s.b, 1)
			wide.Grid.X = 2
			return errors.Join(s.s.Fill(s.b, 0), s.s.Launch(pick(changed, s.add(s.b, 1), wide)))
		}, `the grid of kernel "add" \(node 1\) is {1 1 1} in the graph, and {2 1 1} now`},
		"a copy": {func(s scene, changed bool) error {
			if !changed {
				return errors.Join(s.s.Launch(s.store(s.a, 2)), s.s.Copy(s.b.Slice(1, 1), s.a.Slice(1, 1)))
			}
			return errors.Join(s.s.Launch(s.store(s.a, 2)), s.s.Copy(s.b.Slice(0, 1), s.a.Slice(0, 1)))
		}, `the destination of memcpy \(node 1\) is 0x\w+ in the graph, and ADDR_B now`},
		"a fill": {func(s scene, changed bool) error {
			return s.s.Fill(s.b.Slice(0, 1), map[bool]byte{false: 1, true: 2}[changed])
		}, `the value of memset \(node 0\) is 1 in the graph, and 2 now`},
		"a length": {func(s scene, changed bool) error {
			err := s.s.Launch(s.store(s.b, 1))
			if changed {
				err = errors.Join(err, s.s.Launch(s.add(s.b, 1)))
			}
			return err
		}, "the graph has 1 nodes, and the part now queues 2"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, r *rig) {
				r.load("affine")
				s, changed := scene{r, r.cell(), r.cell()}, false
				step := withReplayer(r, verifying(1), replayPart{Name: "step", Run: replayFunc(func() error { return c.run(s, changed) })})
				step.steps(5, 5, 5, 5)
				assert.EqualValues(t, 2, step.Verified())
				assert.Empty(t, step.Stats().Fallbacks)

				changed = true
				for range 2 {
					step.steps(5)
					r.holdsOnce(s.b, 2)()
				}
				addresses := strings.NewReplacer("ADDR_A", fmt.Sprintf("%#x", s.a.Addr()), "ADDR_B", fmt.Sprintf("%#x", s.b.Addr()))
				assert.Regexp(t, `^part "step", for key 5, differs from its graph: `+addresses.Replace(c.want), step.frozen())
			})
		})
	}
}

func TestVerifyLooksIntoALibrarysCalls(t *testing.T) {
	for name, change := range map[string]func(l *layer) (want string){
		"an operand": func(l *layer) string {
			old := l.weight.Addr()
			l.weight = l.matrix(2)
			return fmt.Sprintf("is %#x in the graph, and %#x now", old, l.weight.Addr())
		},
		"alpha": func(l *layer) string {
			l.alpha = 2
			return "is 0x3f800000 (1 as a float) in the graph, and 0x40000000 (2 as a float) now"
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, r *rig) {
				l := newLayer(r)
				step := withReplayer(r, verifying(1), replayPart{Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error { return s.Do(l.multiply) }})
				for range 12 { // from other threads and on other streams, which changes nothing
					s := r.stream()
					r.ok(<-async(func() error { return errors.Join(step.Run(r.ctx, s, 0), s.Synchronize()) }))
				}
				require.Empty(t, step.Stats().Fallbacks)
				want := change(l)
				step.steps(0)
				assert.EqualValues(t, 2, l.factor())
				assert.Contains(t, step.frozen(), want)
			})
		})
	}
}

// cuBLAS picks other kernels for other shapes and precisions, and some of them take large
// structs, a workspace or host addresses.
func TestVerifyKnowsCuBLASInEveryShape(t *testing.T) {
	r := newRig(t, gputest.GPU(t))
	multiply, one := gputest.CuBLAS(t, r.drv), map[int]uint64{2: 0x3c00, 4: driver.Float32(1), 8: driver.Float64(1)}
	var matrices [4]*lockedgraph.Buffer
	for i := range matrices {
		b, err := r.dev.Alloc(r.ctx, 32<<20)
		r.ok(errors.Join(err, r.s.Fill(b, 0), r.s.Synchronize()))
		matrices[i] = b
	}
	for _, size := range []int{2, 4, 8} {
		for _, shape := range [][3]int{{16, 16, 16}, {33, 7, 65}, {2048, 1, 2048}, {2048, 8, 2048}, {64, 64, 32768}, {1024, 1024, 1024}} {
			t.Run(fmt.Sprint(size, shape), func(t *testing.T) {
				p := gputest.Product{
					Size: size, M: shape[0], N: shape[1], K: shape[2], Alpha: one[size],
					A: matrices[0].Addr(), B: matrices[1].Addr(), C: matrices[2].Addr(),
				}
				step := withReplayer(r, verifying(1), replayPart{
					Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error {
						return s.Do(func(stream uintptr) error { return multiply(stream, p) })
					},
				})
				step.rig = &rig{TB: t, ctx: r.ctx, s: r.s}
				defer func() { assert.NoError(t, errors.Join(step.Close(), r.dev.Synchronize(r.ctx))) }() // the next has the same matrices
				for range 10 {
					s := r.stream()
					require.NoError(t, <-async(func() error { return errors.Join(step.Run(r.ctx, s, 0), s.Close()) }))
				}
				require.Empty(t, step.Stats().Fallbacks)
				assert.EqualValues(t, 8, step.Verified())
				p.A = matrices[3].Addr()
				step.steps(0)
				step.frozen()
			})
		}
	}
}

func TestVerifyTellsALibrarysHostAddressesFromItsNumbers(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux can it ask whether an address is mapped")
	}
	onSim(t, func(t *testing.T, r *rig) {
		var alphas []*[64]float32
		var seen []uint64
		sizes := uint64(2048<<32 | 8) // two ints in one word
		r.sim.RegisterKernel("library", func(l *sim.Launch) { seen = append(seen, l.Args[0]) })
		step := withReplayer(r, verifying(1), replayPart{Run: replayFunc(func() error {
			alphas = append(alphas, new([64]float32))
			alpha := uint64(uintptr(unsafe.Pointer(alphas[len(alphas)-1])))
			return r.s.Do(func(stream uintptr) error { return r.sim.EnqueueKernel(stream, "library", alpha, sizes) })
		})})
		step.steps(0, 0, 0, 0, 0)
		assert.Equal(t, replayStats{Plain: 1, Captures: 1, Replays: 3, Keys: 1}, step.counted())
		assert.EqualValues(t, 3, step.Verified())
		r.ok(r.s.Synchronize())
		assert.Len(t, slices.Compact(seen), 5, "each launch has its own address")
		sizes++
		step.steps(0)
		assert.Contains(t, step.frozen(), `argument 1 of kernel "library"`)
	})
}

func TestVerifyChoosesItsCalls(t *testing.T) {
	runs := func(t *testing.T, config lockedgraph.ReplayConfig) (n int) {
		onSim(t, func(t *testing.T, r *rig) {
			cell := r.cell()
			step := withReplayer(r, config, replayPart{Run: replayFunc(func() error { n++; return r.s.Launch(r.add(cell, 1)) })})
			step.steps(0, 0, 0, 0, 0, 0, 0, 0)
			assert.EqualValues(t, 8, r.read(cell))
			assert.Equal(t, replayStats{Plain: 1, Captures: 1, Replays: 6, Keys: 1}, step.counted())
			assert.EqualValues(t, n-2, step.Verified())
		})
		return n
	}
	assert.Equal(t, []int{2, 8, 4}, []int{runs(t, verifying(0)), runs(t, verifying(1)), runs(t, verifying(3))})
	t.Setenv("GRAPHVET_REPLAY", "verify")
	assert.Equal(t, []int{8, 8}, []int{runs(t, lockedgraph.ReplayConfig{}), runs(t, verifying(3))})

	_, err := lockedgraph.NewReplayer(verifying(-1), launchingPart(lockedgraph.Kernel{}))
	assert.ErrorIs(t, err, lockedgraph.ErrInvalidArgument)
}

func TestAFrozenValueIsNeverKeptQuiet(t *testing.T) {
	var told []*runtimeguard.Violation
	for _, handler := range []runtimeguard.Handler{nil, func(v *runtimeguard.Violation) { told = append(told, v) }} {
		onSim(t, func(t *testing.T, r *rig) {
			config, cell, calls := verifying(1), r.cell(), 0
			logger, log := replayLog()
			config.Logger = logger
			step := withReplayer(r, config, replayPart{Run: replayFunc(func() error {
				if calls++; calls > 2 {
					return nil
				}
				return r.s.Launch(r.add(cell, 1))
			})})
			step.steps(0, 0, 0, 0)
			assert.EqualValues(t, 2, r.read(cell))
			assert.Contains(t, step.frozen(), "it now queues nothing")
			assert.Equal(t, handler == nil, strings.Contains(log.String(), "level=ERROR"))
		}, lockedgraph.OnViolation(handler))
	}
	assert.Len(t, told, 1)
}

func TestADriverThatCannotVerifySaysSoAndIsStillRight(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		defer r.sim.Inject(func(c sim.Call) error {
			if c.Name == "cuGraphNodeGetParams" {
				return driver.ErrNotSupported
			}
			return nil
		})()
		config, cell, n := verifying(1), r.cell(), uint32(0)
		logger, log := replayLog()
		config.Logger = logger
		step := withReplayer(r, config, replayPart{Run: replayFunc(func() error { n++; return r.s.Launch(r.digit(cell, n)) })})
		step.steps(0, 0, 0, 0)
		assert.EqualValues(t, 1234, r.read(cell))
		assert.Zero(t, step.Verified())
		assert.Equal(t, 1, strings.Count(log.String(), "level=WARN"))
	})
}
