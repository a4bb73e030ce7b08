package cuda_test

import (
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/cuda"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// What the real driver has in common with the simulator is tested in package driver.

// oneKernel returns a stream, and an executable that adds 1 to the cell.
func oneKernel(tb testing.TB, d driver.Driver, cell uintptr) (stream, exec uintptr) {
	k := gputest.Load(tb, d)
	stream, err := d.StreamCreate(driver.StreamNonBlocking)
	require.NoError(tb, err)
	graph, err := d.GraphCreate()
	require.NoError(tb, err)
	_, err = d.GraphAddKernelNode(graph, nil, k.Add(cell, 1))
	require.NoError(tb, err)
	exec, err = d.GraphInstantiate(graph)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		assert.NoError(tb, d.StreamSynchronize(stream))
		assert.NoError(tb, d.GraphExecDestroy(exec))
		assert.NoError(tb, d.GraphDestroy(graph))
		assert.NoError(tb, d.StreamDestroy(stream))
	})
	return stream, exec
}

var foreign uintptr // a global, so that C can write to it

func TestGPUAnotherContextIsCurrent(t *testing.T) {
	d := gputest.GPU(t)
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	require.Zero(t, cuda.Raw("cuCtxCreate_v2")(uintptr(unsafe.Pointer(&foreign)), 0, 0))
	t.Cleanup(func() { assert.Zero(t, cuda.Raw("cuCtxDestroy_v2")(foreign)) })

	cell := gputest.Cells(t, d, 1)
	stream, exec := oneKernel(t, d, cell)
	event, err := d.EventCreate(0)
	require.NoError(t, err)
	require.NoError(t, d.GraphLaunch(exec, stream))
	require.NoError(t, d.EventRecord(event, stream))
	require.NoError(t, d.StreamWaitEvent(0, event))
	require.NoError(t, d.GraphLaunch(exec, 0))
	require.NoError(t, d.EventSynchronize(event))
	require.NoError(t, d.EventDestroy(event))
	require.NoError(t, d.LaunchKernel(gputest.Load(t, d).Add(cell, 10), stream))
	assert.Equal(t, []uint32{12}, gputest.Read(t, d, cell, 1))

	previous, err := d.MakeCurrent()
	require.NoError(t, err)
	assert.Equal(t, foreign, previous, "the thread keeps its own context")
	require.NoError(t, d.RestoreCurrent(previous))
}

func TestGPUHostFuncsAreReleased(t *testing.T) {
	d := gputest.GPU(t)
	stream, _ := oneKernel(t, d, gputest.Cells(t, d, 1))
	require.NoError(t, d.LaunchHostFunc(stream, func() {}))
	require.NoError(t, d.StreamBeginCapture(stream, driver.ModeRelaxed))
	require.NoError(t, d.LaunchHostFunc(stream, func() {}))
	graph, err := d.StreamEndCapture(stream)
	require.NoError(t, err)
	_, err = d.GraphAddHostNode(graph, nil, func() {})
	require.NoError(t, err)
	exec, err := d.GraphInstantiate(graph)
	require.NoError(t, err)
	require.NoError(t, d.GraphDestroy(graph))
	require.NoError(t, d.GraphLaunch(exec, stream))
	require.NoError(t, d.StreamSynchronize(stream))
	assert.Equal(t, 2, cuda.HeldHostFuncs(), "the executable's")

	require.NoError(t, d.GraphExecDestroy(exec))
	require.NoError(t, d.CtxSynchronize())
	assert.Eventually(t, func() bool { return cuda.HeldHostFuncs() == 0 }, 10*time.Second, time.Millisecond)
}

func TestGPUBadPTXShowsTheCompilersLog(t *testing.T) {
	_, err := gputest.GPU(t).ModuleLoadData([]byte(".version 7.0\n.target sm_52\n.address_size 64\n.entry k() { frobnicate; }\n"))
	require.ErrorIs(t, err, driver.ErrInvalidPTX)
	assert.ErrorContains(t, err, "frobnicate")
}

func TestGPUWideParameterIsRefused(t *testing.T) {
	d := gputest.GPU(t)
	if d.Info().Version < 12040 {
		t.Skip("the driver cannot describe parameters")
	}
	module, err := d.ModuleLoadData([]byte(".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry k(.param .align 8 .b8 s[32]) { ret; }\n"))
	require.NoError(t, err)
	defer d.ModuleUnload(module) //nolint:errcheck // not under test
	function, err := d.ModuleGetFunction(module, "k")
	require.NoError(t, err)
	err = d.LaunchKernel(driver.Kernel{Func: function, Grid: driver.Dim3{X: 1}, Block: driver.Dim3{X: 1}, Args: []uint64{0}}, 0)
	assert.ErrorContains(t, err, "32 bytes")
}

func TestGPUNoSuchDevice(t *testing.T) {
	t.Logf("device 0 is %+v", gputest.GPU(t).Info())
	err := cuda.Driver(4096).Open()
	require.ErrorIs(t, err, driver.ErrInvalidDevice)
	assert.ErrorContains(t, err, "no device 4096")
}

// BenchmarkGraphLaunch sets the Driver's method beside the entry point itself.
func BenchmarkGraphLaunch(b *testing.B) {
	d := gputest.GPU(b)
	stream, exec := oneKernel(b, d, gputest.Cells(b, d, 1))
	raw, args := cuda.Raw("cuGraphLaunch"), []uintptr{exec, stream}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous, err := d.MakeCurrent()
	require.NoError(b, err)
	defer d.RestoreCurrent(previous) //nolint:errcheck // not under test

	const batch = 64 // too few to fill the device's queue
	var bare, ours time.Duration
	timed := func(total *time.Duration, launch func() bool) {
		start := time.Now()
		for range batch {
			if !launch() {
				b.Fatal("a launch failed")
			}
		}
		*total += time.Since(start)
		require.NoError(b, d.StreamSynchronize(stream))
	}
	for b.Loop() {
		timed(&bare, func() bool { return raw(args...) == 0 })
		timed(&ours, func() bool { return d.GraphLaunch(exec, stream) == nil })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(bare)/float64(b.N*batch), "bare-ns")
	b.ReportMetric(float64(ours)/float64(b.N*batch), "driver-ns")
}
