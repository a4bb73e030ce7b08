//go:build linux

package watch_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard/watch"
)

// workload is a step on the GPU, and the number of watched calls in it.
type workload struct {
	name  string
	calls int
	step  func() error
}

func workloads(b *testing.B, d driver.Driver) []workload {
	must := func(handle uintptr, err error) uintptr {
		require.NoError(b, err)
		return handle
	}
	kernel := gputest.Load(b, d).Add(gputest.Cells(b, d, 1), 1)
	cell, stream, event := gputest.Cells(b, d, 1), must(d.StreamCreate(driver.StreamNonBlocking)), must(d.EventCreate(driver.EventDisableTiming))
	graph := must(d.GraphCreate())
	must(d.GraphAddKernelNode(graph, nil, kernel))
	exec := must(d.GraphInstantiate(graph))
	capture := func(kernels int) func() error {
		return func() error {
			err := d.StreamBeginCapture(stream, driver.ModeThreadLocal)
			for i := 0; i < kernels && err == nil; i++ {
				err = d.LaunchKernel(kernel, stream)
			}
			if err != nil {
				return err
			}
			return d.GraphDestroy(must(d.StreamEndCapture(stream)))
		}
	}
	return []workload{
		{"IsCapturing(unwatched)", 1, func() error { _, err := d.StreamIsCapturing(stream); return err }},
		{"EventRecord", 1, func() error { return d.EventRecord(event, stream) }},
		{"StreamQuery", 1, func() error { _, err := d.StreamQuery(stream); return err }},
		{"LaunchKernel", 1, func() error { return d.LaunchKernel(kernel, stream) }},
		{"MemsetAsync", 1, func() error { return d.MemsetD8Async(cell, 0, 4, stream) }},
		{"GraphLaunch", 1, func() error { return d.GraphLaunch(exec, stream) }},
		{"ExecUpdate", 1, func() error { return d.GraphExecUpdate(exec, graph) }},
		{"EventCreateDestroy", 2, func() error { return d.EventDestroy(must(d.EventCreate(driver.EventDisableTiming))) }},
		{"AllocFreeAsync", 2, func() error { return d.MemFreeAsync(must(d.MemAllocAsync(256, stream)), stream) }},
		{"BeginEndDestroy", 3, capture(0)},
		{"Capture64Kernels", 67, capture(64)},
	}
}

// BenchmarkCall times each step with and without a watcher, in turns, and reports
// the difference for one call. The device is drained between bursts, so that a full
// queue does not set the pace.
func BenchmarkCall(b *testing.B) {
	d := gputest.GPU(b)
	for _, load := range workloads(b, d) {
		b.Run(load.name, func(b *testing.B) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			_, err := d.MakeCurrent()
			require.NoError(b, err)
			const bursts, burst = 20, 100
			timed := func() (spent time.Duration) {
				for i := range bursts + 1 {
					began := time.Now()
					for range burst {
						if err := load.step(); err != nil {
							b.Fatal(err)
						}
					}
					if i > 0 { // the first warms up
						spent += time.Since(began)
					}
					require.NoError(b, d.CtxSynchronize())
				}
				return spent
			}
			var plain, watched time.Duration
			for b.Loop() {
				plain += timed()
				w, err := watch.Start(watch.Options{})
				require.NoError(b, err)
				watched += timed()
				require.NoError(b, w.Stop())
			}
			calls := float64(b.N * bursts * burst * load.calls)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(plain)/calls, "plain-ns/call")
			b.ReportMetric(float64(watched)/calls, "watched-ns/call")
			b.ReportMetric(float64(watched-plain)/calls, "extra-ns/call")
		})
	}
}

// BenchmarkMemory reports the heap's growth over a million watched calls that keep
// making and destroying objects, after a tenth as many to warm up.
func BenchmarkMemory(b *testing.B) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	d := gputest.GPU(b)
	w, err := watch.Start(watch.Options{})
	require.NoError(b, err)
	loads := workloads(b, d)[1:10]
	heapAfter := func(calls int) float64 {
		for calls > 0 {
			for _, load := range loads {
				require.NoError(b, load.step())
				calls -= load.calls
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before := heapAfter(100_000)
		b.ReportMetric(before, "heap-B-before")
		b.ReportMetric(heapAfter(1_000_000)-before, "growth-B/million-calls")
	}
	require.NoError(b, w.Stop())
}
