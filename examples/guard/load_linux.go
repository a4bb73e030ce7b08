//go:build amd64 || arm64

package main

import (
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// load binds the real driver.
func load() (*binding, error) {
	lib, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		return nil, fmt.Errorf("there is no NVIDIA driver: %w", err)
	}
	var (
		b          binding
		initialize func(flags uint32) result
		retain     func(context *uintptr, device int32) result
		setCurrent func(context uintptr) result
		context    uintptr
	)
	purego.RegisterLibFunc(&initialize, lib, "cuInit")
	purego.RegisterLibFunc(&retain, lib, "cuDevicePrimaryCtxRetain")
	purego.RegisterLibFunc(&setCurrent, lib, "cuCtxSetCurrent")
	purego.RegisterLibFunc(&b.streamCreate, lib, "cuStreamCreate")
	purego.RegisterLibFunc(&b.streamDestroy, lib, "cuStreamDestroy_v2")
	purego.RegisterLibFunc(&b.streamSynchronize, lib, "cuStreamSynchronize")
	purego.RegisterLibFunc(&b.beginCapture, lib, "cuStreamBeginCapture_v2")
	purego.RegisterLibFunc(&b.endCapture, lib, "cuStreamEndCapture")
	purego.RegisterLibFunc(&b.isCapturing, lib, "cuStreamIsCapturing")
	purego.RegisterLibFunc(&b.graphDestroy, lib, "cuGraphDestroy")
	purego.RegisterLibFunc(&b.instantiate, lib, "cuGraphInstantiateWithFlags")
	purego.RegisterLibFunc(&b.graphLaunch, lib, "cuGraphLaunch")
	purego.RegisterLibFunc(&b.execDestroy, lib, "cuGraphExecDestroy")
	purego.RegisterLibFunc(&b.malloc, lib, "cuMemAlloc_v2")
	purego.RegisterLibFunc(&b.free, lib, "cuMemFree_v2")
	purego.RegisterLibFunc(&b.memsetAsync, lib, "cuMemsetD8Async")
	purego.RegisterLibFunc(&b.memcpyToHost, lib, "cuMemcpyDtoH_v2")

	code := initialize(0)
	if code == 0 {
		code = retain(&context, 0)
	}
	if code != 0 {
		return nil, fmt.Errorf("opening device 0: CUDA error %d", code)
	}
	b.enter = func() func() {
		runtime.LockOSThread()
		setCurrent(context) // if this fails, so does the call that follows
		return runtime.UnlockOSThread
	}
	return &b, nil
}
