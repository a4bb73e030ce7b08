package watch_test

import (
	"io"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard/watch"
)

// The capture matrix does not have these calls, so the driver itself is asked: the
// watcher must report each on entry if, and only if, the capture is then lost.
func TestPredictionsOnGPU(t *testing.T) {
	d := gputest.GPU(t)
	must := func(handle uintptr, err error) uintptr {
		require.NoError(t, err)
		return handle
	}
	kernel := gputest.Load(t, d).Add(gputest.Cells(t, d, 1), 1)
	idle, graph := must(d.StreamCreate(driver.StreamNonBlocking)), must(d.GraphCreate())
	must(d.GraphAddKernelNode(graph, nil, kernel))
	exec := must(d.GraphInstantiate(graph))
	require.NoError(t, d.LaunchKernel(kernel, idle))
	elsewhere := func(fn func()) {
		var wg sync.WaitGroup
		wg.Go(func() {
			runtime.LockOSThread() // for good, so that its mode goes with it
			fn()
		})
		wg.Wait()
	}

	type handles struct{ stream, fresh, outside, stale uintptr }
	const legacy, global, relaxed = 0, driver.ModeGlobal, driver.ModeRelaxed
	for _, c := range []struct {
		name string
		mode driver.CaptureMode
		call func(h handles)
	}{
		{"query a fresh event", global, func(h handles) { _, _ = d.EventQuery(h.fresh) }},
		{"query an event of an earlier capture", relaxed, func(h handles) { _, _ = d.EventQuery(h.stale) }},
		{"wait for a fresh event", relaxed, func(h handles) { _ = d.StreamWaitEvent(h.stream, h.fresh) }},
		{"free nothing", global, func(handles) { _ = d.MemFree(0) }},
		{"record on the legacy stream", relaxed, func(h handles) { _ = d.EventRecord(h.fresh, legacy) }},
		{"wait on the legacy stream", relaxed, func(h handles) { _ = d.StreamWaitEvent(legacy, h.outside) }},
		{"launch a graph on the legacy stream", relaxed, func(handles) { _ = d.GraphLaunch(exec, legacy) }},
		{"allocate on the legacy stream", relaxed, func(handles) { _, _ = d.MemAllocAsync(4, legacy) }},
		{"allocate on a thread in thread-local mode", global, func(handles) {
			elsewhere(func() {
				_, _ = d.ThreadExchangeStreamCaptureMode(driver.ModeThreadLocal)
				_, _ = d.MemAlloc(4)
			})
		}},
		{"allocate in another capture", global, func(handles) {
			elsewhere(func() {
				_ = d.StreamBeginCapture(idle, relaxed)
				_, _ = d.MemAllocAsync(4, idle)
				_, _ = d.StreamEndCapture(idle)
			})
		}},
		{"wait for another capture", relaxed, func(h handles) {
			_ = d.StreamBeginCapture(idle, relaxed)
			_ = d.EventRecord(h.fresh, idle)
			_ = d.StreamWaitEvent(h.stream, h.fresh)
			_, _ = d.StreamEndCapture(idle)
		}},
		{"destroy a joined fork", relaxed, func(h handles) {
			fork := must(d.StreamCreate(driver.StreamNonBlocking))
			_ = d.EventRecord(h.fresh, h.stream)
			_ = d.StreamWaitEvent(fork, h.fresh)
			_ = d.LaunchKernel(kernel, fork)
			_ = d.EventRecord(h.fresh, fork)
			_ = d.StreamWaitEvent(h.stream, h.fresh)
			_ = d.StreamDestroy(fork)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			w, err := watch.Start(watch.Options{Output: io.Discard})
			require.NoError(t, err)
			h := handles{must(d.StreamCreate(driver.StreamBlocking)), must(d.EventCreate(0)), must(d.EventCreate(0)), must(d.EventCreate(0))}
			require.NoError(t, d.EventRecord(h.outside, idle))
			require.NoError(t, d.StreamBeginCapture(idle, relaxed))
			require.NoError(t, d.EventRecord(h.stale, idle))
			must(d.StreamEndCapture(idle))

			require.NoError(t, d.StreamBeginCapture(h.stream, c.mode))
			require.NoError(t, d.LaunchKernel(kernel, h.stream))
			c.call(h)
			_, lost := d.StreamEndCapture(h.stream)
			t.Log("the end returned", lost)
			assert.Equal(t, lost != nil, w.Stop() != nil, "%v", w.Findings())
			for _, f := range w.Findings() {
				assert.NotRegexp(t, "refused|does not see", f.Message)
			}
			require.NoError(t, d.StreamDestroy(h.stream))
		})
	}
}
