package faults

import (
	"runtime"
	"time"
	"unsafe"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard/watch/arena"
)

func freedArgument(p *program) {
	scratch := p.made(p.MemAlloc(256))
	exec := p.captured(p.store(scratch, 7))
	if !p.fixed {
		p.ok(p.MemFree(scratch)) // second
	}
	p.cell = p.made(p.MemAlloc(256)) // most likely the same memory
	p.ok(p.MemsetD8Async(p.cell, 0, 4, p.stream))
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(0)
}

func freedInOrder(p *program) {
	scratch := p.made(p.MemAllocAsync(256, p.stream))
	exec := p.captured(p.store(scratch, 7))
	if !p.fixed {
		p.ok(p.MemFreeAsync(scratch, p.stream)) // second
	}
	p.cell = p.made(p.MemAllocAsync(256, p.stream)) // most likely the same memory
	p.ok(p.MemsetD8Async(p.cell, 0, 4, p.stream))
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(0)
}

func freedOperand(p *program) {
	defer p.pin()()
	blas, product := p.blas(p.stream), p.made(p.MemAlloc(256))
	p.gemm(blas, p.cell, product)
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed))
	p.gemm(blas, p.cell, product)
	exec := p.made(p.GraphInstantiate(p.made(p.StreamEndCapture(p.stream))))
	if !p.fixed {
		p.ok(p.MemFree(product)) // second
	}
	p.cell = p.made(p.MemAlloc(256)) // most likely the same memory
	p.ok(p.LaunchKernel(p.store(p.cell, 5), p.stream))
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(5)
}

func unloadedModule(p *program) {
	module, k := p.made(p.ModuleLoadData(gputest.PTX)), p.add(1)
	k.Func = p.made(p.ModuleGetFunction(module, "add"))
	exec := p.captured(k)
	if !p.fixed {
		p.ok(p.ModuleUnload(module)) // second
	}
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(1)
}

func arenaReset(p *program) {
	base, used := p.made(p.MemAlloc(4096)), 0
	take := func() uintptr {
		addr := base + uintptr(used)
		used += 64
		arena.HandOut(addr, 64)
		return addr
	}
	exec := p.captured(p.store(take(), 7))
	if !p.fixed {
		arena.TakeBack(base, used) // second
		used = 0
	}
	p.cell = take()
	p.ok(p.MemsetD8Async(p.cell, 0, 4, p.stream))
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(0)
}

var result *[64]uint32

func goArgument(p *program) {
	result = new([64]uint32)
	addr := uintptr(unsafe.Pointer(result))
	if p.fixed {
		addr = uintptr(unsafe.Pointer(&p.pinned(256)[0]))
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.store(addr, 7), p.stream))         // first
	graph := p.made(p.StreamEndCapture(p.stream))
	if !p.Info().Simulated { // whose kernels cannot reach the host's memory
		p.replay(graph, 0)
	}
}

func sharedBuffers(p *program) {
	other, done := p.made(p.StreamCreate(driver.StreamNonBlocking)), p.made(p.EventCreate(0))
	small := p.captured(p.store(p.cell, 1), p.spin(), p.launch("muladd", uint64(p.cell), 2, 0))
	large := p.captured(p.store(p.cell, 10))
	p.ok(p.GraphLaunch(small, p.stream)) // second
	if p.fixed {
		p.ok(p.EventRecord(done, p.stream))
		p.ok(p.StreamWaitEvent(other, done))
	}
	p.ok(p.GraphLaunch(large, other)) // first
	p.expect(10)
}

func lateCopy(p *program) {
	other, copied := p.made(p.StreamCreate(driver.StreamNonBlocking)), p.made(p.EventCreate(0))
	output := p.made(p.MemAlloc(256))
	p.ok(p.LaunchKernel(p.store(output, 0), p.stream))
	exec := p.captured(p.launch("muladd", uint64(output), 1, 1))
	p.ok(p.GraphLaunch(exec, p.stream))
	p.ok(p.LaunchKernel(p.spin(), p.stream))
	p.ok(p.MemcpyAsync(driver.DeviceToDevice(p.cell, output, 4), p.stream)) // second
	if p.fixed {
		p.ok(p.EventRecord(copied, p.stream))
		p.ok(p.StreamWaitEvent(other, copied))
	}
	p.ok(p.GraphLaunch(exec, other)) // first
	p.expect(1)
}

func pageableUpload(p *program) {
	values := make([]uint32, 1<<18)
	values[len(values)-1] = 5
	buffer := p.made(p.MemAlloc(4 * len(values)))
	p.cell = buffer + uintptr(4*len(values)-4)
	exec := p.captured(p.launch("muladd", uint64(p.cell), 2, 1))
	p.ok(p.Memcpy(driver.HostToDevice(buffer, values))) // second
	if p.fixed {
		p.ok(p.StreamSynchronize(0))
	}
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(11)
}

func rewrittenUpload(p *program) {
	staging := p.pinned(4)
	staging[0] = 1
	p.ok(p.LaunchKernel(p.spin(), p.stream))
	p.ok(p.MemcpyAsync(driver.HostToDevice(p.cell, staging), p.stream)) // second
	if p.fixed {
		p.ok(p.StreamSynchronize(p.stream))
	}
	staging[0] = 2
	p.ok(p.MemcpyAsync(driver.HostToDevice(p.cell+4, staging), p.stream)) // first
	p.expect(1)
}

func parallelBranches(p *program) {
	fork, event := p.made(p.StreamCreate(driver.StreamNonBlocking)), p.made(p.EventCreate(0))
	follow := func(from, to uintptr) {
		p.ok(p.EventRecord(event, from))
		p.ok(p.StreamWaitEvent(to, event))
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed))
	follow(p.stream, fork)
	p.ok(p.LaunchKernel(p.spin(), p.stream))
	p.ok(p.LaunchKernel(p.store(p.cell, 1), p.stream)) // second
	if p.fixed {
		follow(p.stream, fork)
	}
	p.ok(p.LaunchKernel(p.store(p.cell, 2), fork)) // first
	follow(fork, p.stream)
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2)
}

func overwrittenOperand(p *program) {
	defer p.pin()()
	blas, other, input := p.blas(p.stream), p.made(p.StreamCreate(driver.StreamNonBlocking)), p.made(p.MemAlloc(256))
	p.ok(p.MemsetD8Async(input, 0, 256, p.stream))
	p.gemm(blas, input, p.cell)
	p.ok(p.CtxSynchronize())
	p.ok(p.LaunchKernel(p.spin(), p.stream))
	p.gemm(blas, input, p.cell) // second
	if p.fixed {
		p.ok(p.StreamSynchronize(p.stream))
	}
	p.ok(p.MemsetD8Async(input, 0x40, 256, other)) // first
	p.expect(0)
}

// captured returns an executable that runs the kernels in turn.
func (p *program) captured(kernels ...driver.Kernel) uintptr {
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed))
	for _, k := range kernels {
		p.ok(p.LaunchKernel(k, p.stream))
	}
	return p.made(p.GraphInstantiate(p.made(p.StreamEndCapture(p.stream))))
}

func (p *program) launch(name string, args ...uint64) driver.Kernel {
	return driver.Kernel{Func: p.made(p.ModuleGetFunction(p.module, name)), Grid: driver.Dim3{X: 1}, Block: driver.Dim3{X: 1}, Args: args}
}

func (p *program) store(addr uintptr, n uint64) driver.Kernel {
	return p.launch("store", uint64(addr), n)
}

// spin holds its stream up, so that the race is lost.
func (p *program) spin() driver.Kernel { return p.launch("spin", uint64(20*time.Millisecond)) }

func (p *program) pinned(size int) []byte {
	memory, err := p.MemAllocHost(size)
	if p.ok(err); err != nil {
		return make([]byte, size)
	}
	clear(memory)
	return memory
}

// blas returns a cuBLAS handle that works on the stream.
func (p *program) blas(stream uintptr) (handle uintptr) {
	p.call("cublas", "cublasCreate_v2", uintptr(unsafe.Pointer(&handle)))
	p.call("cublas", "cublasSetStream_v2", handle, stream)
	p.ok(p.CtxSynchronize())
	return handle
}

// gemm queues c = a*a, for matrices of 4 by 4.
func (p *program) gemm(blas, a, c uintptr) {
	const n = 4
	one, zero := float32(1), float32(0)
	p.call("cublas", "cublasSgemm_v2", blas, 0, 0, n, n, n, uintptr(unsafe.Pointer(&one)), a, n, a, n, uintptr(unsafe.Pointer(&zero)), c, n)
}

// onNewThread runs fn on a thread that has made no call yet, and waits.
func (p *program) onNewThread(fn func()) {
	concurrently(func() {
		runtime.LockOSThread() // for good, so that the thread ends
		var current uintptr
		if p.call("cuda", "cuCtxGetCurrent", uintptr(unsafe.Pointer(&current))); current != 0 {
			p.onNewThread(fn)
		} else {
			fn()
		}
	})
}
