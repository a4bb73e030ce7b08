package faults

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func cublasCreate(p *program) {
	defer p.pin()()
	var blas uintptr
	create := func() {
		p.call("cublas", "cublasCreate_v2", uintptr(unsafe.Pointer(&blas))) // first
	}
	if p.fixed {
		create()
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeGlobal)) // second
	if !p.fixed {
		create()
	}
	if blas != 0 {
		const n = 4
		one, a := float32(1), p.cell+64
		p.call("cublas", "cublasSetStream_v2", blas, p.stream)
		p.call("cublas", "cublasSgemm_v2", blas, 0, 0, n, n, n, uintptr(unsafe.Pointer(&one)), a, n, a, n, uintptr(unsafe.Pointer(&one)), a+64, n)
	}
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2)
}

func runtimeCopy(p *program) {
	defer p.pin()()
	const deviceToDevice = 3
	var rows, pitch, graph, exec uintptr
	p.call("cudart", "cudaMallocPitch", uintptr(unsafe.Pointer(&rows)), uintptr(unsafe.Pointer(&pitch)), 16, 4)
	p.call("cudart", "cudaStreamBeginCapture", p.stream, 0)
	p.call("cudart", "cudaMemcpy2DAsync", rows+pitch, pitch, p.cell, 16, 16, 2, deviceToDevice, p.stream)
	p.call("cudart", "cudaStreamEndCapture", p.stream, uintptr(unsafe.Pointer(&graph)))
	p.call("cudart", "cudaGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&exec)), graph, 0)
	if !p.fixed {
		p.call("cudart", "cudaFree", rows) // second
	}
	p.call("cudart", "cudaGraphLaunch", exec, p.stream) // first
	p.expect(0)
}

func cThread(p *program) {
	wait := func() {
		var thread uintptr
		p.call("c", "pthread_create", uintptr(unsafe.Pointer(&thread)), 0, p.symbol("cudart", "cudaDeviceSynchronize"), 0)
		p.call("c", "pthread_join", thread, 0)
	}
	if p.fixed {
		wait()
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	if !p.fixed {
		wait()
	}
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2)
}

// setLimit makes a call that is in no table, so it is reported once the driver refuses it.
func setLimit(p *program) {
	defer p.pin()()
	const stackSize = 0
	raise := func() {
		p.call("cudart", "cudaDeviceSetLimit", stackSize, 8192) // first
	}
	if p.fixed {
		raise()
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeGlobal)) // second
	if !p.fixed {
		raise()
	}
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2)
}

// pin keeps the goroutine on one thread, with the device's context current.
func (p *program) pin() (unpin func()) {
	runtime.LockOSThread()
	p.made(p.MakeCurrent())
	return runtime.UnlockOSThread
}

func (p *program) symbol(library, name string) uintptr {
	for _, version := range []string{".13", ".12", ".6", ".1", ""} {
		if lib, err := purego.Dlopen("lib"+library+".so"+version, purego.RTLD_NOW); err == nil {
			if fn, err := purego.Dlsym(lib, name); err == nil {
				return fn
			}
		}
	}
	panic(fmt.Sprintf("cannot find %s in lib%s.so", name, library))
}

//go:uintptrescapes
func (p *program) call(library, name string, args ...uintptr) {
	if r, _, _ := purego.SyscallN(p.symbol(library, name), args...); int32(r) != 0 {
		p.ok(fmt.Errorf("%s: error %d", name, int32(r)))
	}
}
