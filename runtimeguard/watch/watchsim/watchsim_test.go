package watchsim_test

import (
	"io"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/watchsim"
)

func start(t *testing.T, devices ...*sim.Driver) (w *watch.Watcher, must func(uintptr, error) uintptr) {
	w, err := watch.Start(watch.Options{Source: watchsim.Devices(devices...), Output: io.Discard})
	require.NoError(t, err)
	t.Cleanup(func() { _ = w.Stop() })
	return w, func(handle uintptr, err error) uintptr {
		require.NoError(t, err)
		return handle
	}
}

func TestTwoDevices(t *testing.T) {
	a, b := sim.New(), sim.New()
	w, must := start(t, a, b, a)
	here, there := must(a.StreamCreate(driver.StreamBlocking)), must(b.StreamCreate(driver.StreamBlocking))
	require.NoError(t, a.StreamBeginCapture(here, driver.ModeRelaxed))
	var wg sync.WaitGroup
	wg.Go(func() {
		assert.NoError(t, b.Enqueue(0, func() {}))
		assert.NoError(t, b.CtxSynchronize())
	})
	wg.Wait()
	must(a.StreamEndCapture(here))
	require.Empty(t, w.Findings(), "another goroutine's use of the other device")

	require.NoError(t, a.StreamBeginCapture(here, driver.ModeRelaxed))
	require.NoError(t, b.Enqueue(there, func() {}))
	must(a.StreamEndCapture(here))
	require.Len(t, w.Findings(), 1)
	assert.Regexp(t, "another context or device .* which is empty", w.Findings()[0].Message)
}

func TestLibraryKernelIsKnownByItsName(t *testing.T) {
	const name = "_Z4copyPfPKf"
	device := sim.New()
	device.RegisterKernel(name, func(*sim.Launch) {})
	w, must := start(t, device)
	weights, first, second := must(device.MemAlloc(64)), must(device.MemAlloc(64)), must(device.MemAlloc(64))
	launch := func(out, in uintptr) {
		require.NoError(t, device.EnqueueKernel(must(device.StreamCreate(driver.StreamNonBlocking)), name, uint64(out), uint64(in)))
	}
	launch(first, weights)
	launch(second, weights)
	require.Empty(t, w.Findings())
	launch(must(device.MemAlloc(64)), second)
	require.Len(t, w.Findings(), 1)
	assert.Equal(t, ruleid.BufferRace, w.Findings()[0].Rule)
}

func TestInjectedLackOfContext(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	device := sim.New()
	w, must := start(t, device)
	must(device.MakeCurrent())
	device.FailNext("cuMemAlloc", driver.ErrInvalidContext)
	var wg sync.WaitGroup
	wg.Go(func() {
		_, err := device.MemAlloc(64)
		assert.Error(t, err)
	})
	wg.Wait()
	require.ErrorIs(t, w.Stop(), watch.ErrFindings)
	f := w.Findings()[0]
	assert.Equal(t, ruleid.ThreadContext, f.Rule)
	assert.Equal(t, "cuCtxSetCurrent", f.Sides[1].Call)
}

func TestNoDevice(t *testing.T) {
	for _, source := range []watch.Source{watchsim.Source(nil), watchsim.Devices(), watchsim.Devices(sim.New(), nil)} {
		_, err := watch.Start(watch.Options{Source: source, Output: io.Discard})
		assert.ErrorIs(t, err, watch.ErrNotWatching)
	}
}
