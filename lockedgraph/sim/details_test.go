package sim_test

import (
	"encoding/binary"
	"errors"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// observed is a simulator with a stream, and the details of its latest call.
type observed struct {
	*sim.Driver
	t           *testing.T
	stream      uintptr
	entry, exit sim.Details
}

func observe(t *testing.T) *observed {
	o := &observed{Driver: gputest.Sim(t), t: t}
	o.ObserveDetails(func(c sim.Call, d sim.Details) {
		if c.Done {
			o.exit = d
		} else {
			o.entry = d
		}
	})
	o.stream = o.must(o.StreamCreate(driver.StreamNonBlocking))
	t.Cleanup(func() { o.ok(o.StreamDestroy(o.stream)) })
	return o
}

func (o *observed) ok(err error) {
	o.t.Helper()
	require.NoError(o.t, err)
}

func (o *observed) must(h uintptr, err error) uintptr {
	o.t.Helper()
	o.ok(err)
	return h
}

func TestDetailsOfMemory(t *testing.T) {
	o := observe(t)
	device := sim.Span{Addr: o.must(o.MemAlloc(8)), Size: 8, Kind: sim.DeviceMemory}
	assert.Equal(t, device, o.exit.Dst)
	assert.Zero(t, o.exit.StreamContext)
	ordered := sim.Span{Addr: o.must(o.MemAllocAsync(8, o.stream)), Size: 8, Kind: sim.StreamOrdered}
	assert.Equal(t, ordered, o.exit.Dst)
	assert.NotZero(t, o.exit.Context)
	assert.Equal(t, o.exit.Context, o.exit.StreamContext)
	host, err := o.MemAllocHost(8)
	o.ok(err)
	locked := sim.Span{Addr: uintptr(unsafe.Pointer(&host[0])), Size: 8, Kind: sim.PageLocked}
	assert.Equal(t, locked, o.exit.Dst)

	o.ok(o.MemcpyAsync(driver.HostToDevice(ordered.Addr, host), o.stream))
	assert.Equal(t, []sim.Span{ordered, locked}, []sim.Span{o.entry.Dst, o.entry.Src})
	plain := make([]byte, 8)
	o.ok(o.Memcpy(driver.DeviceToHost(plain, device.Addr)))
	assert.Equal(t, []sim.Span{{Addr: uintptr(unsafe.Pointer(&plain[0])), Size: 8, Kind: sim.Pageable}, device}, []sim.Span{o.entry.Dst, o.entry.Src})
	assert.Equal(t, o.entry.Context, o.entry.StreamContext, "the legacy stream's")
	o.ok(o.MemsetD8Async(device.Addr+2, 0, 4, o.stream))
	assert.Equal(t, sim.Span{Addr: device.Addr + 2, Size: 4, Kind: sim.DeviceMemory}, o.entry.Dst)

	o.ok(o.MemFreeAsync(ordered.Addr, o.stream))
	assert.Equal(t, ordered, o.entry.Dst)
	o.ok(o.MemFreeHost(host))
	assert.Equal(t, locked, o.entry.Dst)
	o.ok(o.MemFree(device.Addr))
	assert.Equal(t, device, o.exit.Dst)
}

func TestDetailsOfKernelsAndNodes(t *testing.T) {
	o := observe(t)
	cell := gputest.Cells(t, o, 1)
	module := o.must(o.ModuleLoadData(gputest.PTX))
	assert.Equal(t, module, o.exit.Module)
	add := driver.Kernel{Func: o.must(o.ModuleGetFunction(module, "add")), Grid: driver.Dim3{X: 2}, Block: driver.Dim3{X: 3}, Args: []uint64{uint64(cell), 7}}
	want := &sim.Kernel{
		Name: "add", Func: add.Func, Module: module, Grid: add.Grid, Block: add.Block, Image: gputest.PTX,
		Params: [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(cell)), {7, 0, 0, 0}},
	}
	o.ok(o.StreamBeginCapture(o.stream, driver.ModeRelaxed))
	o.ok(o.LaunchKernel(add, o.stream))
	assert.Equal(t, want, o.entry.Kernel)
	first := o.exit.Node
	o.ok(o.MemsetD8Async(cell, 0, 4, o.stream))
	second := o.exit.Node
	assert.Equal(t, []uintptr{first}, o.exit.Deps)
	graph := o.must(o.StreamEndCapture(o.stream))

	third := o.must(o.GraphAddKernelNode(graph, []uintptr{first, second}, add))
	assert.Equal(t, want, o.entry.Kernel)
	assert.Equal(t, []uintptr{first, second}, o.entry.Deps)
	assert.Equal(t, third, o.exit.Node)
	_, err := o.GraphGetNodes(graph, nil)
	o.ok(err)
	assert.Equal(t, []uintptr{first, second, third}, o.exit.Nodes)
	exec := o.must(o.GraphInstantiate(graph))
	o.ok(o.GraphExecKernelNodeSetParams(exec, third, add.Ex()))
	assert.Equal(t, []any{want, third}, []any{o.entry.Kernel, o.entry.Node})
	o.ok(errors.Join(o.GraphExecDestroy(exec), o.GraphDestroy(graph), o.ModuleUnload(module)))
	assert.Equal(t, module, o.entry.Module)
}

func TestALibrarysKernel(t *testing.T) {
	o := observe(t)
	cell := gputest.Cells(t, o, 1)
	o.ok(o.EnqueueKernel(o.stream, "add", uint64(cell), 7))
	assert.Equal(t, "add", o.entry.Kernel.Name)
	assert.Equal(t, []byte{7, 0, 0, 0, 0, 0, 0, 0}, o.entry.Kernel.Params[1])
	assert.Nil(t, o.entry.Kernel.Image)
	assert.Equal(t, []uint32{7}, gputest.Read(t, o, cell, 1))
	assert.ErrorContains(t, o.EnqueueKernel(o.stream, "absent"), "no twin")
}
