package driver_test

import (
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func TestConformStreams(t *testing.T) {
	conform(t, map[string]func(*rig){
		"work runs in order": func(r *rig) {
			r.launch(r.stream(), r.k.Store(r.cell, 1), r.k.MulAdd(r.cell, 10, 2), r.k.MulAdd(r.cell, 10, 3))
			r.holds(123)
		},
		"work is deferred": func(r *rig) {
			s, e := r.stream(), r.event()
			r.equal(true, r.done(r.EventQuery(e)))
			release := gputest.Block(r.t, r, s)
			r.ok(r.EventRecord(e, s))
			r.equal(false, r.done(r.StreamQuery(s)))
			r.equal(false, r.done(r.EventQuery(e)))
			release()
			r.ok(r.EventSynchronize(e))
			r.ok(r.StreamSynchronize(s))
			r.equal(true, r.done(r.StreamQuery(s)))
		},
		"an event orders two streams": func(r *rig) {
			a, b := r.stream(), r.stream()
			r.launch(a, r.k.Spin(2*time.Millisecond), r.k.Store(r.cell, 4))
			r.after(b, a)
			r.launch(b, r.k.MulAdd(r.cell, 10, 2))
			r.holds(42)
		},
		"the legacy stream takes turns with blocking ones": func(r *rig) {
			s := r.streamWith(driver.StreamBlocking)
			r.launch(s, r.k.Spin(2*time.Millisecond), r.k.Store(r.cell, 1))
			r.launch(0, r.k.Spin(2*time.Millisecond), r.k.MulAdd(r.cell, 10, 2))
			r.launch(s, r.k.MulAdd(r.cell, 10, 3))
			r.holds(123)
		},
		"the legacy stream ignores non-blocking ones": func(r *rig) {
			release := gputest.Block(r.t, r, r.stream())
			r.ok(r.StreamSynchronize(0))
			release()
		},
		"a handle is recycled, and an id is not": func(r *rig) {
			handles, ids := map[uintptr]bool{}, map[uint64]bool{}
			for range 100 {
				s := r.must(r.StreamCreate(driver.StreamNonBlocking))
				id, err := r.StreamGetID(s)
				r.ok(err)
				handles[s], ids[id] = true, true
				r.ok(r.StreamDestroy(s))
			}
			assert.Less(r.t, len(handles), 100)
			assert.Len(r.t, ids, 100)
		},
		"flags": func(r *rig) {
			for _, want := range []driver.StreamFlags{driver.StreamBlocking, driver.StreamNonBlocking} {
				got, err := r.StreamGetFlags(r.streamWith(want))
				r.ok(err)
				r.equal(want, got)
			}
			r.fails(driver.ErrInvalidValue, second(r.StreamCreate(0x100)))
			r.fails(driver.ErrInvalidValue, second(r.EventCreate(0x100)))
		},
		"work and its event outlive the stream": func(r *rig) {
			s, e := r.must(r.StreamCreate(driver.StreamNonBlocking)), r.event()
			release := gputest.Block(r.t, r, s)
			r.launch(s, r.k.Store(r.cell, 7))
			r.ok(r.EventRecord(e, s))
			r.ok(r.StreamDestroy(s))
			r.equal(false, r.done(r.EventQuery(e)))
			release()
			r.ok(r.EventSynchronize(e))
			r.holds(7)
		},
		"nil handles": func(r *rig) {
			r.fails(driver.ErrInvalidHandle, r.StreamDestroy(0))
			r.fails(driver.ErrInvalidHandle, r.EventDestroy(0))
			r.fails(driver.ErrInvalidValue, r.GraphDestroy(0))
			r.fails(driver.ErrInvalidValue, r.GraphExecDestroy(0))
			r.fails(driver.ErrInvalidValue, r.GraphLaunch(0, r.stream()))
			r.fails(driver.ErrInvalidValue, r.LaunchHostFunc(r.stream(), nil))
		},
		"any thread will do": func(r *rig) {
			s, e, x := r.stream(), r.event(), r.exec(r.chain(r.k.Add(r.cell, 1)))
			elsewhere(func() {
				assert.NoError(r.t, r.LaunchKernel(r.k.Add(r.cell, 1), s))
				assert.NoError(r.t, r.GraphLaunch(x, s))
				assert.NoError(r.t, r.GraphLaunch(x, 0))
				assert.NoError(r.t, r.EventRecord(e, s))
				assert.NoError(r.t, r.EventSynchronize(e))
			})
			r.holds(3)
		},
		"the context is lent and taken back": func(r *rig) {
			before := r.must(r.MakeCurrent())
			ours := r.must(r.MakeCurrent())
			assert.NotEqual(r.t, before, ours)
			r.ok(r.RestoreCurrent(ours))
			r.ok(r.RestoreCurrent(before))
			r.ok(r.CtxSynchronize())
			r.equal(before, r.must(r.MakeCurrent()))
			r.ok(r.RestoreCurrent(before))
		},
	})
}

func TestConformMemory(t *testing.T) {
	conform(t, map[string]func(*rig){
		"copies and fills": func(r *rig) {
			r.ok(r.Memcpy(driver.HostToDevice(r.cell, []uint32{1, 2})))
			r.ok(r.Memcpy(driver.DeviceToDevice(r.cell+8, r.cell, 8)))
			r.ok(r.MemsetD8(r.cell+4, 0xff, 2))
			r.holds(1, 0xffff, 1, 2)
			dst := make([]byte, 2)
			r.ok(r.Memcpy(driver.Copy{DstHost: dst, SrcHost: []byte{8, 9}, Size: 2}))
			r.equal([]byte{8, 9}, dst)
		},
		"page-locked memory is read when the copy runs": func(r *rig) {
			s, host := r.stream(), driver.View[uint32](r.pinned(4))
			host[0] = 1
			release := gputest.Block(r.t, r, s)
			r.ok(r.MemcpyAsync(driver.HostToDevice(r.cell, host), s))
			host[0] = 2
			release()
			r.holds(2)
		},
		"Go memory is read and written before the call returns": func(r *rig) {
			s, host := r.stream(), []uint32{1}
			r.launch(s, r.k.Spin(2*time.Millisecond))
			r.ok(r.MemcpyAsync(driver.HostToDevice(r.cell, host), s))
			host[0] = 2
			r.launch(s, r.k.Spin(2*time.Millisecond), r.k.Add(r.cell, 10))
			r.ok(r.MemcpyAsync(driver.DeviceToHost(host, r.cell), s))
			r.equal(11, host[0])
		},
		"stream-ordered memory": func(r *rig) {
			s := r.stream()
			addr := r.must(r.MemAllocAsync(4, s))
			r.launch(s, r.k.Store(addr, 5))
			r.ok(r.MemcpyAsync(driver.DeviceToDevice(r.cell, addr, 4), s))
			r.ok(r.MemFreeAsync(addr, s))
			r.holds(5)
		},
		"nothing to do": func(r *rig) {
			r.ok(r.Memcpy(driver.HostToDevice(r.cell, []byte(nil))))
			r.ok(r.MemsetD8(r.cell, 1, 0))
			r.ok(r.MemFree(0))
			r.ok(r.MemFreeHost(nil))
			r.holds(0)
		},
		"bad sizes and addresses": func(r *rig) {
			r.fails(driver.ErrInvalidValue, second(r.MemAlloc(0)))
			r.fails(driver.ErrInvalidValue, second(r.MemAllocHost(-1)))
			if huge := int64(1) << 40; huge <= math.MaxInt {
				r.fails(driver.ErrOutOfMemory, second(r.MemAlloc(int(huge))))
			}
			r.fails(driver.ErrInvalidValue, r.Memcpy(driver.HostToDevice(r.cell, make([]byte, 8<<20))))
			r.fails(driver.ErrInvalidValue, r.Memcpy(driver.Copy{Dst: r.cell, SrcHost: []byte{1}, Size: 2}))
			r.fails(driver.ErrInvalidValue, r.MemsetD8(r.cell, 0, -1))
			r.fails(driver.ErrInvalidValue, r.MemFree(r.cell+4))
			r.fails(driver.ErrInvalidValue, r.MemFreeHost(make([]byte, 8)))
		},
		"free and total": func(r *rig) {
			free, total, err := r.MemGetInfo()
			r.ok(err)
			assert.Less(r.t, free, total)
			assert.Positive(r.t, free)
		},
	})
}

func TestConformKernels(t *testing.T) {
	conform(t, map[string]func(*rig){
		"a grid with float arguments": func(r *rig) {
			const n = 1000
			x, y := gputest.Cells(r.t, r, n), gputest.Cells(r.t, r, n)
			in, want, got := make([]float32, n), make([]float32, n), make([]float32, n)
			for i := range in {
				in[i] = float32(i) / 7
				want[i] = in[i] + float32(0.3*in[i])
			}
			r.ok(r.Memcpy(driver.HostToDevice(x, in)))
			r.ok(r.Memcpy(driver.HostToDevice(y, in)))
			r.launch(0, r.k.Saxpy(n, 0.3, x, y))
			r.ok(r.Memcpy(driver.DeviceToHost(got, y)))
			r.equal(want, got)
		},
		"three dimensions": func(r *rig) {
			k := r.k.Add(r.cell, 1)
			k.Grid, k.Block = driver.Dim3{X: 2, Y: 3, Z: 5}, driver.Dim3{X: 7, Y: 11, Z: 13}
			r.launch(r.stream(), k)
			r.holds(30030)
		},
		"arguments are copied": func(r *rig) {
			s, k := r.stream(), r.k.Store(r.cell, 1)
			release := gputest.Block(r.t, r, s)
			r.launch(s, k)
			k.Args[1] = 2
			release()
			r.holds(1)
		},
		"bad launches": func(r *rig) {
			for _, spoil := range []func(*driver.Kernel){
				func(k *driver.Kernel) { k.Grid.X = 0 },
				func(k *driver.Kernel) { k.Block.X = 2048 },
				func(k *driver.Kernel) { k.Args = k.Args[:1] },
			} {
				k := r.k.Add(r.cell, 1)
				spoil(&k)
				r.fails(driver.ErrInvalidValue, r.LaunchKernel(k, 0))
			}
			r.fails(driver.ErrInvalidHandle, r.LaunchKernel(driver.Kernel{Grid: driver.Dim3{X: 1}, Block: driver.Dim3{X: 1}}, 0))
		},
		"bad modules": func(r *rig) {
			r.fails(driver.ErrInvalidImage, second(r.ModuleLoadData([]byte("not a module"))))
			r.fails(driver.ErrInvalidImage, second(r.ModuleLoadData(nil)))
			module := r.own(r.must(r.ModuleLoadData(gputest.PTX)), r.ModuleUnload)
			_, err := r.ModuleGetFunction(module, "absent")
			r.fails(driver.ErrNotFound, err)
			assert.ErrorContains(r.t, err, `"absent"`)
		},
		"a host function runs once, in order": func(r *rig) {
			s, host := r.stream(), driver.View[uint32](r.pinned(4))
			var sum atomic.Uint32
			r.launch(s, r.k.Store(r.cell, 9))
			r.ok(r.MemcpyAsync(driver.DeviceToHost(host, r.cell), s))
			r.ok(r.LaunchHostFunc(s, func() { sum.Add(host[0]) }))
			r.ok(r.StreamSynchronize(s))
			r.equal(9, sum.Load())
		},
	})
}
