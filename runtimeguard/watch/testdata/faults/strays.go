package faults

import (
	"runtime"
	"unsafe"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func otherStream(p *program) {
	kept := p.made(p.StreamCreate(driver.StreamNonBlocking))
	if p.fixed {
		kept = p.stream
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	p.ok(p.LaunchKernel(p.add(10), kept)) // first
	p.replay(p.made(p.StreamEndCapture(p.stream)), 22)
}

func staleHandle(p *program) {
	defer p.pin()()
	blas, zeros := p.blas(p.made(p.StreamCreate(driver.StreamNonBlocking))), p.cell+128
	if p.fixed {
		p.call("cublas", "cublasSetStream_v2", blas, p.stream)
	}
	p.gemm(blas, zeros, p.cell)
	p.ok(p.CtxSynchronize())
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	p.gemm(blas, zeros, p.cell) // first
	graph := p.made(p.StreamEndCapture(p.stream))
	p.ok(p.CtxSynchronize())
	p.replay(graph, 0)
}

// otherContext has two contexts of one device stand in for two devices.
func otherContext(p *program) {
	defer p.pin()()
	var context, stream, cell, graph, exec uintptr
	var got uint32
	p.call("cuda", "cuCtxCreate_v2", uintptr(unsafe.Pointer(&context)), 0, 0)
	p.call("cuda", "cuStreamCreate", uintptr(unsafe.Pointer(&stream)), 1)
	p.call("cuda", "cuMemAlloc_v2", uintptr(unsafe.Pointer(&cell)), 4)
	if p.fixed {
		p.stream = stream
	}
	p.call("cuda", "cuStreamBeginCapture_v2", p.stream, 2) // second
	p.call("cuda", "cuMemsetD32Async", cell, 7, 1, stream) // first
	p.call("cuda", "cuStreamEndCapture", p.stream, uintptr(unsafe.Pointer(&graph)))
	p.call("cuda", "cuGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&exec)), graph, 0)
	p.call("cuda", "cuMemsetD32Async", cell, 0, 1, stream)
	p.call("cuda", "cuStreamSynchronize", stream)
	p.call("cuda", "cuGraphLaunch", exec, p.stream)
	p.call("cuda", "cuStreamSynchronize", p.stream)
	p.call("cuda", "cuMemcpyDtoH_v2", uintptr(unsafe.Pointer(&got)), cell, 4)
	p.compare(got, 7)
}

func emptyGraph(p *program) {
	cached := !p.fixed
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	if !cached {
		p.ok(p.LaunchKernel(p.add(1), p.stream))
	}
	exec := p.made(p.GraphInstantiate(p.made(p.StreamEndCapture(p.stream))))
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(1)
}

func noContext(p *program) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	p.call("cuda", "cuCtxSetCurrent", p.made(p.PrimaryContext())) // second
	p.onNewThread(func() {
		if p.fixed {
			p.call("cuda", "cuCtxSetCurrent", p.made(p.PrimaryContext()))
		}
		var addr uintptr
		p.call("cuda", "cuMemAlloc_v2", uintptr(unsafe.Pointer(&addr)), gputest.CellSize) // first
	})
}

// rareFinalizer goes wrong only if the collector happens to run inside the capture.
func rareFinalizer(p *program) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	queued, tensor := make(chan uintptr, 1), new([64]byte)
	runtime.AddCleanup(tensor, func(addr uintptr) {
		if p.fixed {
			queued <- addr
		} else {
			p.ok(p.MemFree(addr)) // first
		}
	}, p.made(p.MemAlloc(256)))
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeGlobal)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	runtime.KeepAlive(tensor)
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2)
}
