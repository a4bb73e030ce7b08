package driver_test

import (
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a driver whose objects last until the end of one test, which has an OS
// thread to itself.
type rig struct {
	driver.Driver
	t    *testing.T
	k    gputest.Kernels
	cell uintptr // the first of four
}

func newRig(t *testing.T, d driver.Driver, k gputest.Kernels) *rig {
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	return &rig{Driver: d, t: t, k: k, cell: gputest.Cells(t, d, 4)}
}

// conform runs each case on the simulator and on the GPU.
func conform(t *testing.T, cases map[string]func(*rig)) {
	gputest.Each(t, func(t *testing.T, d driver.Driver) {
		k := gputest.Load(t, d)
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			t.Run(name, func(t *testing.T) { cases[name](newRig(t, d, k)) })
		}
	})
}

func (r *rig) ok(err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

func (r *rig) fails(code driver.Code, err error) {
	r.t.Helper()
	assert.Equal(r.t, code, driver.CodeOf(err), "the error is: %v", err)
}

func (r *rig) equal(want, got any) {
	r.t.Helper()
	assert.EqualValues(r.t, want, got)
}

func (r *rig) must(h uintptr, err error) uintptr {
	r.t.Helper()
	r.ok(err)
	return h
}

func second[T any](_ T, err error) error { return err }

func (r *rig) own(h uintptr, destroy func(uintptr) error) uintptr {
	r.t.Cleanup(func() { assert.NoError(r.t, destroy(h)) })
	return h
}

func (r *rig) streamWith(flags driver.StreamFlags) uintptr {
	return r.own(r.must(r.StreamCreate(flags)), func(s uintptr) error {
		// A failed test must not leave a capture to break the next one.
		if status, _ := r.StreamIsCapturing(s); status != driver.StatusNone {
			_, _ = r.StreamEndCapture(s)
		}
		return r.StreamDestroy(s)
	})
}

func (r *rig) stream() uintptr { return r.streamWith(driver.StreamNonBlocking) }

func (r *rig) event() uintptr {
	return r.own(r.must(r.EventCreate(driver.EventDisableTiming)), r.EventDestroy)
}

func (r *rig) graph() uintptr { return r.own(r.must(r.GraphCreate()), r.GraphDestroy) }

func (r *rig) exec(graph uintptr) uintptr {
	r.t.Helper()
	return r.own(r.must(r.GraphInstantiate(graph)), r.GraphExecDestroy)
}

func (r *rig) pinned(size int) []byte {
	mem, err := r.MemAllocHost(size)
	r.ok(err)
	r.t.Cleanup(func() { assert.NoError(r.t, r.MemFreeHost(mem)) })
	return mem
}

func (r *rig) begin(s uintptr) {
	r.t.Helper()
	r.ok(r.StreamBeginCapture(s, driver.ModeThreadLocal))
}

func (r *rig) end(s uintptr) uintptr {
	r.t.Helper()
	return r.own(r.must(r.StreamEndCapture(s)), r.GraphDestroy)
}

func (r *rig) launch(s uintptr, kernels ...driver.Kernel) {
	r.t.Helper()
	for _, k := range kernels {
		r.ok(r.LaunchKernel(k, s))
	}
}

// chain captures the kernels, one after the other.
func (r *rig) chain(kernels ...driver.Kernel) uintptr {
	r.t.Helper()
	s := r.stream()
	r.begin(s)
	r.launch(s, kernels...)
	return r.end(s)
}

// after makes later wait for earlier's work so far.
func (r *rig) after(later, earlier uintptr) {
	r.t.Helper()
	e := r.event()
	r.ok(r.EventRecord(e, earlier))
	r.ok(r.StreamWaitEvent(later, e))
}

func (r *rig) status(s uintptr) driver.CaptureStatus {
	r.t.Helper()
	status, err := r.StreamIsCapturing(s)
	r.ok(err)
	return status
}

func (r *rig) done(done bool, err error) bool {
	r.t.Helper()
	r.ok(err)
	return done
}

// holds checks the first cells, once the device is idle.
func (r *rig) holds(want ...uint32) {
	r.t.Helper()
	assert.Equal(r.t, want, gputest.Read(r.t, r, r.cell, len(want)))
}

// shape returns a graph's node types, and its edges as positions among them.
func (r *rig) shape(graph uintptr) (types []driver.NodeType, edges [][2]int) {
	r.t.Helper()
	nodes, err := r.GraphGetNodes(graph, nil)
	r.ok(err)
	index := map[uintptr]int{}
	for i, n := range nodes {
		kind, err := r.GraphNodeGetType(n)
		r.ok(err)
		types, index[n] = append(types, kind), i
	}
	from, to, err := r.GraphGetEdges(graph, nil, nil)
	r.ok(err)
	for i := range from {
		edges = append(edges, [2]int{index[from[i]], index[to[i]]})
	}
	return types, edges
}

// elsewhere runs f on another OS thread, and waits for it.
func elsewhere(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		f()
	}()
	<-done
}

// inMode runs f with the thread's capture mode switched.
func (r *rig) inMode(mode driver.CaptureMode, f func()) {
	previous, err := r.ThreadExchangeStreamCaptureMode(mode)
	assert.NoError(r.t, err)
	f()
	_, err = r.ThreadExchangeStreamCaptureMode(previous)
	assert.NoError(r.t, err)
}
