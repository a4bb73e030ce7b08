//go:build linux

package watch_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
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

// sumPTX has a kernel with eight arguments, all pointers, as a compiler would write it.
func sumPTX() []byte {
	var params, loads []string
	for i := range 8 {
		params = append(params, fmt.Sprintf(".param .u64 p%d", i))
		access := "ld.global.f32 %v, [%p]; add.f32 %sum, %sum, %v;"
		if i == 7 {
			access = "st.global.f32 [%p], %sum;"
		}
		loads = append(loads, fmt.Sprintf("ld.param.u64 %%p, [p%d]; cvta.to.global.u64 %%p, %%p; add.s64 %%p, %%p, %%offset; %s", i, access))
	}
	return fmt.Appendf(nil, `.version 7.0
.target sm_52
.address_size 64
.visible .entry sum(%s) {
	.reg .u32 %%i, %%block, %%width, %%thread; .reg .u64 %%p, %%offset; .reg .f32 %%v, %%sum; .reg .pred %%outside;
	mov.u32 %%block, %%ctaid.x; mov.u32 %%width, %%ntid.x; mov.u32 %%thread, %%tid.x;
	mad.lo.s32 %%i, %%block, %%width, %%thread;
	setp.ge.s32 %%outside, %%i, %d; @%%outside ret;
	mul.wide.s32 %%offset, %%i, 4; mov.f32 %%sum, 0f00000000;
	%s
	ret;
}`, strings.Join(params, ", "), vector, strings.Join(loads, "\n\t"))
}

const vector = 256 // elements

// sums returns n launches of that kernel. Each writes an allocation of its own, and all read
// the same seven if shared is set, or else seven more each.
func sums(b *testing.B, d driver.Driver, n int, shared bool) (kernels []driver.Kernel) {
	module, err := d.ModuleLoadData(sumPTX())
	require.NoError(b, err)
	function, err := d.ModuleGetFunction(module, "sum")
	require.NoError(b, err)
	for i := range n {
		k := driver.Kernel{Func: function, Grid: driver.Dim3{X: 2}, Block: driver.Dim3{X: vector / 2}}
		if shared && i > 0 {
			k.Args = slices.Clone(kernels[0].Args[:7])
		}
		for len(k.Args) < 8 {
			addr, err := d.MemAlloc(4 * vector)
			require.NoError(b, err)
			k.Args = append(k.Args, uint64(addr))
		}
		kernels = append(kernels, k)
	}
	return kernels
}

// workloads makes all that the steps use. A watcher follows only what it has seen made.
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
	eight, fresh := sums(b, d, 64, false), make([]uint64, 8)
	require.NoError(b, d.StreamBeginCapture(stream, driver.ModeRelaxed))
	for _, k := range eight {
		require.NoError(b, d.LaunchKernel(k, stream))
	}
	large := must(d.GraphInstantiate(must(d.StreamEndCapture(stream))))
	return []workload{
		{"IsCapturing(unwatched)", 1, func() error { _, err := d.StreamIsCapturing(stream); return err }},
		{"EventRecord", 1, func() error { return d.EventRecord(event, stream) }},
		{"StreamQuery", 1, func() error { _, err := d.StreamQuery(stream); return err }},
		{"LaunchKernel", 1, func() error { return d.LaunchKernel(kernel, stream) }},
		{"Launch8Arguments", 1, func() error { return d.LaunchKernel(eight[0], stream) }},
		{"Launch8NewArguments", 1, func() error { // which the watcher cannot have remembered
			k := eight[0]
			for i := range fresh {
				fresh[i] = eight[rand.IntN(len(eight))].Args[i]
			}
			k.Args = fresh
			return d.LaunchKernel(k, stream)
		}},
		{"MemsetAsync", 1, func() error { return d.MemsetD8Async(cell, 0, 4, stream) }},
		{"GraphLaunch", 1, func() error { return d.GraphLaunch(exec, stream) }},
		{"ExecUpdate", 1, func() error { return d.GraphExecUpdate(exec, graph) }},
		{"EventCreateDestroy", 2, func() error { return d.EventDestroy(must(d.EventCreate(driver.EventDisableTiming))) }},
		{"AllocFreeAsync", 2, func() error { return d.MemFreeAsync(must(d.MemAllocAsync(256, stream)), stream) }},
		{"BeginEndDestroy", 3, capture(0)},
		{"Capture64Kernels", 67, capture(64)},
		{"Replay64Kernels", 1, func() error { return d.GraphLaunch(large, stream) }},
		{"CopyAndReplay64Kernels", 1, func() error {
			return errors.Join(d.MemcpyAsync(driver.DeviceToDevice(uintptr(eight[0].Args[0]), cell, 4), stream), d.GraphLaunch(large, stream))
		}},
	}
}

// BenchmarkCall times each step with and without a watcher, in turns, and reports
// the median of each for one call. The device is drained between bursts, so that a full
// queue does not set the pace.
func BenchmarkCall(b *testing.B) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	d := gputest.GPU(b)
	_, err := d.MakeCurrent()
	require.NoError(b, err)
	const bursts, burst = 20, 25
	round := func(times map[string][]float64) {
		for _, load := range workloads(b, d) {
			for i := range bursts + 1 {
				began := time.Now()
				for range burst {
					if err := load.step(); err != nil {
						b.Fatal(err)
					}
				}
				if i > 0 { // the first warms up
					times[load.name] = append(times[load.name], float64(time.Since(began))/float64(burst*load.calls))
				}
				require.NoError(b, d.CtxSynchronize())
			}
		}
	}
	plain, watched := map[string][]float64{}, map[string][]float64{}
	for b.Loop() {
		round(plain)
		w, err := watch.Start(watch.Options{})
		require.NoError(b, err)
		round(watched)
		require.NoError(b, w.Stop())
	}
	median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
	b.ReportMetric(0, "ns/op")
	for name := range plain {
		b.ReportMetric(median(plain[name]), name+"-plain-ns")
		b.ReportMetric(median(watched[name]), name+"-watched-ns")
	}
}

// heapGrowth reports the heap's growth over a million calls, after a tenth as many to warm up.
// step returns how many it made.
func heapGrowth(b *testing.B, step func() (calls int)) {
	heapAfter := func(calls int) float64 {
		for calls > 0 {
			calls -= step()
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
}

func BenchmarkMemory(b *testing.B) {
	watched := func(b *testing.B) driver.Driver {
		runtime.LockOSThread()
		b.Cleanup(runtime.UnlockOSThread)
		d := gputest.GPU(b)
		w, err := watch.Start(watch.Options{})
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, w.Stop()) })
		return d
	}
	// The streams share their inputs, and nobody waits for them, so every launch may still be running.
	b.Run("LaunchesOn8Streams", func(b *testing.B) {
		d := watched(b)
		kernels, streams := sums(b, d, 8, true), make([]uintptr, 8)
		for i := range streams {
			var err error
			streams[i], err = d.StreamCreate(driver.StreamNonBlocking)
			require.NoError(b, err)
		}
		heapGrowth(b, func() int {
			for i, stream := range streams {
				if err := d.LaunchKernel(kernels[i], stream); err != nil {
					b.Fatal(err)
				}
			}
			return len(streams)
		})
	})
	b.Run("MakeAndDestroy", func(b *testing.B) {
		loads := slices.DeleteFunc(workloads(b, watched(b)), func(load workload) bool { return load.calls < 2 || load.calls > 3 })
		heapGrowth(b, func() (calls int) {
			for _, load := range loads {
				if err := load.step(); err != nil {
					b.Fatal(err)
				}
				calls += load.calls
			}
			return calls
		})
	})
}
