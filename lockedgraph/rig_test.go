package lockedgraph_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

// rig is an open device with a stream and the test kernels.
type rig struct {
	testing.TB
	ctx   context.Context
	drv   driver.Driver
	sim   *sim.Driver // nil on a GPU
	dev   *lockedgraph.Device
	s     *lockedgraph.Stream
	funcs map[string]*lockedgraph.Function
}

func newRig(tb testing.TB, drv driver.Driver, opts ...lockedgraph.Option) *rig {
	dev, err := lockedgraph.Open(drv, opts...)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, dev.Close()) })
	r := &rig{TB: tb, ctx: tb.Context(), drv: drv, dev: dev, funcs: map[string]*lockedgraph.Function{}}
	r.sim, _ = drv.(*sim.Driver)
	r.s = r.stream()
	module, err := dev.LoadModule(r.ctx, gputest.PTX)
	require.NoError(tb, err)
	for _, name := range []string{"add", "store", "muladd", "spin", "saxpy"} {
		r.funcs[name], err = module.Function(r.ctx, name)
		require.NoError(tb, err)
	}
	return r
}

// closeAndDrain is for a device that may have been closed during other
// goroutines' calls, whose frees then finish in the background.
func (r *rig) closeAndDrain() {
	r.Helper()
	r.ok(r.dev.Close())
	if r.sim != nil && r.sim.Leaks() != nil {
		require.EventuallyWithT(r, func(c *assert.CollectT) { assert.NoError(c, r.sim.Leaks()) }, time.Minute, time.Millisecond)
	}
}

// each runs test on the simulator and on a GPU, and checks that it leaves nothing behind.
func each(t *testing.T, test func(t *testing.T, r *rig)) {
	gputest.Each(t, func(t *testing.T, drv driver.Driver) {
		before := goleak.IgnoreCurrent()
		t.Cleanup(func() {
			if drv.Info().Simulated { // a real driver's threads stay on as goroutines once they have called Go
				goleak.VerifyNone(t, before)
			}
		})
		test(t, newRig(t, drv))
		assert.False(t, gputest.ThreadIsPinned())
	})
}

// onSim runs test on the simulator with a fake clock. It fails if a goroutine is left.
func onSim(t *testing.T, test func(t *testing.T, r *rig), opts ...lockedgraph.Option) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, gputest.Sim(t), opts...)) })
}

// violation checks that err is a violation of this rule and kind.
func violation(tb testing.TB, err error, rule string, kind error) runtimeguard.Violation {
	tb.Helper()
	var v *runtimeguard.Violation
	require.ErrorAs(tb, err, &v)
	assert.Equal(tb, rule, v.Rule)
	assert.ErrorIs(tb, err, kind)
	return *v
}

// size is the full amount of work on a GPU, and less on the simulator, which CI runs.
func (r *rig) size(onGPU, onSim int) int {
	if r.sim != nil || testing.Short() {
		return onSim
	}
	return onGPU
}

func (r *rig) ok(err error) {
	r.Helper()
	require.NoError(r, err)
}

func (r *rig) stream() *lockedgraph.Stream {
	s, err := r.dev.NewStream()
	r.ok(err)
	return s
}

func (r *rig) event() *lockedgraph.Event {
	e, err := r.dev.NewEvent()
	r.ok(err)
	return e
}

// cell returns a uint32 on the device, set to 0.
func (r *rig) cell() *lockedgraph.Buffer {
	b, err := r.dev.Alloc(r.ctx, gputest.CellSize)
	r.ok(err)
	r.ok(r.s.Fill(b, 0))
	r.ok(r.s.Synchronize())
	return b
}

// read waits for the device and returns a cell.
func (r *rig) read(cell lockedgraph.Memory) uint32 {
	r.Helper()
	r.ok(r.dev.Synchronize(r.ctx))
	v, err := readOn(r.s, cell)
	r.ok(err)
	return v
}

func readOn(s *lockedgraph.Stream, cell lockedgraph.Memory) (uint32, error) {
	v := make([]uint32, 1)
	err := s.Copy(lockedgraph.Host(v), cell)
	return v[0], err
}

func (r *rig) kernel(name string, args ...lockedgraph.Arg) lockedgraph.Kernel {
	one := lockedgraph.Dim3{X: 1}
	return lockedgraph.Kernel{Func: r.funcs[name], Grid: one, Block: one, Args: args}
}

func (r *rig) add(cell lockedgraph.Memory, v uint32) lockedgraph.Kernel {
	return r.kernel("add", lockedgraph.Ptr(cell), lockedgraph.Value(v))
}

func (r *rig) store(cell lockedgraph.Memory, v uint32) lockedgraph.Kernel {
	return r.kernel("store", lockedgraph.Ptr(cell), lockedgraph.Value(v))
}

// digit appends a decimal digit to a cell, so that the order of kernels shows.
func (r *rig) digit(cell lockedgraph.Memory, d uint32) lockedgraph.Kernel {
	return r.kernel("muladd", lockedgraph.Ptr(cell), lockedgraph.Value[uint32](10), lockedgraph.Value(d))
}

func (r *rig) spin(d time.Duration) lockedgraph.Kernel { return r.kernel("spin", lockedgraph.Value(d)) }

// launches is the body of a capture of these kernels.
func launches(kernels ...lockedgraph.Kernel) func(*lockedgraph.Capture) error {
	return func(c *lockedgraph.Capture) error {
		for _, k := range kernels {
			if err := c.Stream().Launch(k); err != nil {
				return err
			}
		}
		return nil
	}
}

func (r *rig) exec(kernels ...lockedgraph.Kernel) *lockedgraph.Exec {
	x, err := r.s.WithCapture(r.ctx, launches(kernels...))
	r.ok(err)
	return x
}

func (r *rig) graph(kernels ...lockedgraph.Kernel) *lockedgraph.Graph {
	g, err := r.s.CaptureGraph(r.ctx, launches(kernels...))
	r.ok(err)
	return g
}

// usable checks that each stream runs work, and captures and replays it.
func (r *rig) usable(streams ...*lockedgraph.Stream) {
	r.Helper()
	for _, s := range streams {
		cell := r.cell()
		r.ok(s.Launch(r.digit(cell, 1)))
		x, err := s.WithCapture(r.ctx, launches(r.digit(cell, 2)))
		r.ok(err)
		r.ok(x.Launch(s))
		assert.EqualValues(r, 12, r.read(cell))
	}
}

// inParallel runs fn on n goroutines, and fails the test for each error.
func (r *rig) inParallel(n int, fn func(i int) error) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { assert.NoError(r, fn(i)) })
	}
	wg.Wait()
}

// meanwhile calls fn again and again on another goroutine, until stop returns.
func (r *rig) meanwhile(fn func() error) (stop func() (calls int)) {
	quit, done := make(chan struct{}), make(chan int)
	go func() {
		calls := 0
		defer func() { done <- calls }()
		for assert.NoError(r, fn()) {
			calls++
			select {
			case <-quit:
				return
			default:
				runtime.Gosched()
			}
		}
	}()
	return func() int { close(quit); return <-done }
}

// async runs fn on another goroutine.
func async(fn func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	return result
}

// repeat calls fn n times, or until it fails.
func repeat(n int, fn func(i int) error) error {
	for i := range n {
		if err := fn(i); err != nil {
			return err
		}
	}
	return nil
}

var modes = map[string]lockedgraph.Mode{
	"global": lockedgraph.Global, "thread-local": lockedgraph.ThreadLocal, "relaxed": lockedgraph.Relaxed,
}

func eachMode(t *testing.T, test func(t *testing.T, r *rig, mode lockedgraph.CaptureOption)) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, r *rig) { test(t, r, lockedgraph.WithMode(mode)) })
		})
	}
}
