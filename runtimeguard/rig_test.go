package runtimeguard_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bind treats a driver as the program's own binding.
func bind(d driver.Driver) runtimeguard.Binding {
	return runtimeguard.Binding{
		BeginCapture: func(s uintptr, m runtimeguard.Mode) error { return d.StreamBeginCapture(s, driver.CaptureMode(m)) },
		EndCapture:   d.StreamEndCapture,
		IsCapturing: func(s uintptr) (runtimeguard.Status, error) {
			status, err := d.StreamIsCapturing(s)
			return runtimeguard.Status(status), err
		},
		DestroyGraph: d.GraphDestroy,
		Query:        d.StreamQuery,
	}
}

func bindWithExchange(d driver.Driver) runtimeguard.Binding {
	b := bind(d)
	b.ExchangeMode = func(m runtimeguard.Mode) (runtimeguard.Mode, error) {
		previous, err := d.ThreadExchangeStreamCaptureMode(driver.CaptureMode(m))
		return runtimeguard.Mode(previous), err
	}
	return b
}

// rig is a guard round a driver, with one stream.
type rig struct {
	*testing.T
	ctx   context.Context
	drv   driver.Driver
	sim   *sim.Driver // nil on a GPU
	guard *runtimeguard.Guard
	s     *runtimeguard.Stream
	raw   uintptr // the handle of s, for calls that bypass the guard
	k     gputest.Kernels
	cell  uintptr

	mu   sync.Mutex
	told []*runtimeguard.Violation
}

func newRig(t *testing.T, d driver.Driver, b runtimeguard.Binding, opts ...runtimeguard.Option) *rig {
	r := &rig{T: t, ctx: t.Context(), drv: d, k: gputest.Load(t, d), cell: gputest.Cells(t, d, 1)}
	r.sim, _ = d.(*sim.Driver)
	var err error
	r.guard, err = runtimeguard.New(b, append([]runtimeguard.Option{runtimeguard.OnViolation(func(v *runtimeguard.Violation) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.told = append(r.told, v)
	})}, opts...)...)
	r.ok(err)
	r.s, r.raw = r.newStream()
	return r
}

// onSim runs test with a fake clock, and a binding that has no ExchangeMode.
func onSim(t *testing.T, test func(t *testing.T, r *rig), opts ...runtimeguard.Option) {
	synctest.Test(t, func(t *testing.T) {
		d := gputest.Sim(t)
		test(t, newRig(t, d, bind(d), opts...))
		assert.False(t, gputest.ThreadIsPinned())
	})
}

func (r *rig) ok(err error) {
	r.Helper()
	require.NoError(r, err)
}

func (r *rig) reports() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.told)
}

// refused checks that err is a violation of this rule and kind.
func (r *rig) refused(err error, rule string, kind error) runtimeguard.Violation {
	r.Helper()
	var v *runtimeguard.Violation
	require.ErrorAs(r, err, &v)
	assert.Equal(r, rule, v.Rule)
	assert.ErrorIs(r, err, kind)
	return *v
}

// destroyLater runs destroy at the end of the test, unless the test has done it.
func (r *rig) destroyLater(destroy func() error) {
	r.Cleanup(func() {
		defer func() { _ = recover() }() // the Panic handler, told of a second destroy
		if err := destroy(); err != nil {
			assert.ErrorIs(r, err, runtimeguard.ErrDestroyed)
		}
	})
}

func (r *rig) newStream() (*runtimeguard.Stream, uintptr) {
	raw, err := r.drv.StreamCreate(driver.StreamNonBlocking)
	r.ok(err)
	s := r.guard.Stream(raw)
	r.destroyLater(func() error { return s.Destroy(r.drv.StreamDestroy) })
	return s, raw
}

func (r *rig) stream() *runtimeguard.Stream {
	s, _ := r.newStream()
	return s
}

// add is a callback that adds 1 to the cell.
func (r *rig) add(stream uintptr) error { return r.drv.LaunchKernel(r.k.Add(r.cell, 1), stream) }

func (r *rig) read() uint32 { return gputest.Read(r, r.drv, r.cell, 1)[0] }

// capture captures body on s, and destroys the graph.
func (r *rig) capture(s *runtimeguard.Stream, body func(*runtimeguard.Capture) error, opts ...runtimeguard.CaptureOption) error {
	g, err := s.Capture(r.ctx, body, opts...)
	if err != nil {
		assert.Nil(r, g)
		return err
	}
	return g.Destroy(r.drv.GraphDestroy)
}

// graph returns a graph that adds n to the cell.
func (r *rig) graph(n uint32) *runtimeguard.Graph {
	g, err := r.s.Capture(r.ctx, func(*runtimeguard.Capture) error {
		return r.s.Submit(func(s uintptr) error { return r.drv.LaunchKernel(r.k.Add(r.cell, n), s) })
	})
	r.ok(err)
	r.destroyLater(func() error { return g.Destroy(r.drv.GraphDestroy) })
	return g
}

func (r *rig) exec(g *runtimeguard.Graph) *runtimeguard.Exec {
	x, err := g.Instantiate(r.ctx, r.drv.GraphInstantiate)
	r.ok(err)
	r.destroyLater(func() error { return x.Destroy(context.Background(), r.drv.GraphExecDestroy) })
	return x
}

// usable checks that the stream captures and replays.
func (r *rig) usable() {
	r.Helper()
	before := r.read()
	r.ok(r.exec(r.graph(5)).Launch(r.s, r.drv.GraphLaunch))
	assert.Equal(r, before+5, r.read())
}

// hold starts call on another goroutine, and returns once that has called wait.
// finish lets it go on, and returns its error.
func hold(call func(wait func() error) error) (finish func() error) {
	entered, release := make(chan struct{}), make(chan struct{})
	result := async(func() error {
		return call(func() error { close(entered); <-release; return nil })
	})
	<-entered
	return func() error { close(release); return <-result }
}

// holdCapture keeps a capture open on s, with one kernel in it.
func (r *rig) holdCapture(s *runtimeguard.Stream, opts ...runtimeguard.CaptureOption) (finish func() error) {
	return hold(func(wait func() error) error {
		return r.capture(s, func(*runtimeguard.Capture) error {
			assert.NoError(r, s.Submit(r.add))
			return wait()
		}, opts...)
	})
}

func async(fn func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	return result
}

// pending reports whether an async call is still blocked.
func pending(result <-chan error) bool {
	synctest.Wait()
	return len(result) == 0
}

func errOf[T any](_ T, err error) error { return err }

func nothing() error { return nil }

func emptyBody(*runtimeguard.Capture) error { return nil }

// never is the callback of a call that must be refused.
func (r *rig) never(uintptr) error {
	r.Error("a refused call reached the driver")
	return nil
}

func (r *rig) never2(a, _ uintptr) error { return r.never(a) }
