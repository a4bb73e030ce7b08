package gpu

import (
	"unsafe"

	"github.com/ebitengine/purego"
)

type cudaRuntime struct {
	streamCreateWithFlags           func(*uintptr, int) int32
	streamBeginCapture              func(uintptr, int) int32
	streamEndCapture                func(uintptr, *uintptr) int32
	streamQuery                     func(uintptr) int32
	streamSynchronize               func(uintptr) int32
	streamIsCapturing               func(uintptr, *uint32) int32
	streamGetCaptureInfo            func(uintptr, *uint32, *uint64) int32
	streamGetId                     func(uintptr, *uint64) int32
	streamGetFlags                  func(uintptr, *uint32) int32
	memsetAsync                     func(uintptr, int, int, uintptr) int32
	memcpyAsync                     func(uintptr, unsafe.Pointer, int, int, uintptr) int32
	mallocAsync                     func(*uintptr, int, uintptr) int32
	freeAsync                       func(uintptr, uintptr) int32
	eventRecord                     func(uintptr, uintptr) int32
	streamWaitEvent                 func(uintptr, uintptr, int) int32
	streamDestroy                   func(uintptr) int32
	graphCreate                     func(*uintptr, int) int32
	graphAddEmptyNode               func(*uintptr, uintptr, int, int) int32
	graphClone                      func(*uintptr, uintptr) int32
	graphInstantiateWithFlags       func(*uintptr, uintptr, int) int32
	graphDestroy                    func(uintptr) int32
	graphLaunch                     func(uintptr, uintptr) int32
	graphExecUpdate                 func(uintptr, uintptr, *[3]uintptr) int32
	graphExecDestroy                func(uintptr) int32
	eventCreateWithFlags            func(*uintptr, int) int32
	eventQuery                      func(uintptr) int32
	eventSynchronize                func(uintptr) int32
	malloc                          func(*uintptr, int) int32
	free                            func(uintptr) int32
	memcpy                          func(unsafe.Pointer, uintptr, int, int) int32
	deviceSynchronize               func() int32
	setDevice                       func(int) int32
	threadExchangeStreamCaptureMode func(*uint32) int32
}

func newRuntime(lib uintptr) *cudaRuntime {
	r := &cudaRuntime{}
	purego.RegisterLibFunc(&r.streamCreateWithFlags, lib, "cudaStreamCreateWithFlags")
	purego.RegisterLibFunc(&r.streamBeginCapture, lib, "cudaStreamBeginCapture")
	purego.RegisterLibFunc(&r.streamEndCapture, lib, "cudaStreamEndCapture")
	purego.RegisterLibFunc(&r.streamQuery, lib, "cudaStreamQuery")
	purego.RegisterLibFunc(&r.streamSynchronize, lib, "cudaStreamSynchronize")
	purego.RegisterLibFunc(&r.streamIsCapturing, lib, "cudaStreamIsCapturing")
	purego.RegisterLibFunc(&r.streamGetCaptureInfo, lib, "cudaStreamGetCaptureInfo")
	purego.RegisterLibFunc(&r.streamGetId, lib, "cudaStreamGetId")
	purego.RegisterLibFunc(&r.streamGetFlags, lib, "cudaStreamGetFlags")
	purego.RegisterLibFunc(&r.memsetAsync, lib, "cudaMemsetAsync")
	purego.RegisterLibFunc(&r.memcpyAsync, lib, "cudaMemcpyAsync")
	purego.RegisterLibFunc(&r.mallocAsync, lib, "cudaMallocAsync")
	purego.RegisterLibFunc(&r.freeAsync, lib, "cudaFreeAsync")
	purego.RegisterLibFunc(&r.eventRecord, lib, "cudaEventRecord")
	purego.RegisterLibFunc(&r.streamWaitEvent, lib, "cudaStreamWaitEvent")
	purego.RegisterLibFunc(&r.streamDestroy, lib, "cudaStreamDestroy")
	purego.RegisterLibFunc(&r.graphCreate, lib, "cudaGraphCreate")
	purego.RegisterLibFunc(&r.graphAddEmptyNode, lib, "cudaGraphAddEmptyNode")
	purego.RegisterLibFunc(&r.graphClone, lib, "cudaGraphClone")
	purego.RegisterLibFunc(&r.graphInstantiateWithFlags, lib, "cudaGraphInstantiateWithFlags")
	purego.RegisterLibFunc(&r.graphDestroy, lib, "cudaGraphDestroy")
	purego.RegisterLibFunc(&r.graphLaunch, lib, "cudaGraphLaunch")
	purego.RegisterLibFunc(&r.graphExecUpdate, lib, "cudaGraphExecUpdate")
	purego.RegisterLibFunc(&r.graphExecDestroy, lib, "cudaGraphExecDestroy")
	purego.RegisterLibFunc(&r.eventCreateWithFlags, lib, "cudaEventCreateWithFlags")
	purego.RegisterLibFunc(&r.eventQuery, lib, "cudaEventQuery")
	purego.RegisterLibFunc(&r.eventSynchronize, lib, "cudaEventSynchronize")
	purego.RegisterLibFunc(&r.malloc, lib, "cudaMalloc")
	purego.RegisterLibFunc(&r.free, lib, "cudaFree")
	purego.RegisterLibFunc(&r.memcpy, lib, "cudaMemcpy")
	purego.RegisterLibFunc(&r.deviceSynchronize, lib, "cudaDeviceSynchronize")
	purego.RegisterLibFunc(&r.setDevice, lib, "cudaSetDevice")
	purego.RegisterLibFunc(&r.threadExchangeStreamCaptureMode, lib, "cudaThreadExchangeStreamCaptureMode")
	return r
}

func (r *cudaRuntime) StreamCreateWithFlags(a0 *uintptr, a1 int) int32 {
	return r.streamCreateWithFlags(a0, a1)
}

func (r *cudaRuntime) StreamBeginCapture(a0 uintptr, a1 int) int32 {
	return r.streamBeginCapture(a0, a1)
}

func (r *cudaRuntime) StreamEndCapture(a0 uintptr, a1 *uintptr) int32 {
	return r.streamEndCapture(a0, a1)
}

func (r *cudaRuntime) StreamQuery(a0 uintptr) int32 {
	return r.streamQuery(a0)
}

func (r *cudaRuntime) StreamSynchronize(a0 uintptr) int32 {
	return r.streamSynchronize(a0)
}

func (r *cudaRuntime) StreamIsCapturing(a0 uintptr, a1 *uint32) int32 {
	return r.streamIsCapturing(a0, a1)
}

func (r *cudaRuntime) StreamGetCaptureInfo(a0 uintptr, a1 *uint32, a2 *uint64) int32 {
	return r.streamGetCaptureInfo(a0, a1, a2)
}

func (r *cudaRuntime) StreamGetId(a0 uintptr, a1 *uint64) int32 {
	return r.streamGetId(a0, a1)
}

func (r *cudaRuntime) StreamGetFlags(a0 uintptr, a1 *uint32) int32 {
	return r.streamGetFlags(a0, a1)
}

func (r *cudaRuntime) MemsetAsync(a0 uintptr, a1 int, a2 int, a3 uintptr) int32 {
	return r.memsetAsync(a0, a1, a2, a3)
}

func (r *cudaRuntime) MemcpyAsync(a0 uintptr, a1 unsafe.Pointer, a2 int, a3 int, a4 uintptr) int32 {
	return r.memcpyAsync(a0, a1, a2, a3, a4)
}

func (r *cudaRuntime) MallocAsync(a0 *uintptr, a1 int, a2 uintptr) int32 {
	return r.mallocAsync(a0, a1, a2)
}

func (r *cudaRuntime) FreeAsync(a0 uintptr, a1 uintptr) int32 {
	return r.freeAsync(a0, a1)
}

func (r *cudaRuntime) EventRecord(a0 uintptr, a1 uintptr) int32 {
	return r.eventRecord(a0, a1)
}

func (r *cudaRuntime) StreamWaitEvent(a0 uintptr, a1 uintptr, a2 int) int32 {
	return r.streamWaitEvent(a0, a1, a2)
}

func (r *cudaRuntime) StreamDestroy(a0 uintptr) int32 {
	return r.streamDestroy(a0)
}

func (r *cudaRuntime) GraphCreate(a0 *uintptr, a1 int) int32 {
	return r.graphCreate(a0, a1)
}

func (r *cudaRuntime) GraphAddEmptyNode(a0 *uintptr, a1 uintptr, a2 int, a3 int) int32 {
	return r.graphAddEmptyNode(a0, a1, a2, a3)
}

func (r *cudaRuntime) GraphClone(a0 *uintptr, a1 uintptr) int32 {
	return r.graphClone(a0, a1)
}

func (r *cudaRuntime) GraphInstantiateWithFlags(a0 *uintptr, a1 uintptr, a2 int) int32 {
	return r.graphInstantiateWithFlags(a0, a1, a2)
}

func (r *cudaRuntime) GraphDestroy(a0 uintptr) int32 {
	return r.graphDestroy(a0)
}

func (r *cudaRuntime) GraphLaunch(a0 uintptr, a1 uintptr) int32 {
	return r.graphLaunch(a0, a1)
}

func (r *cudaRuntime) GraphExecUpdate(a0 uintptr, a1 uintptr, a2 *[3]uintptr) int32 {
	return r.graphExecUpdate(a0, a1, a2)
}

func (r *cudaRuntime) GraphExecDestroy(a0 uintptr) int32 {
	return r.graphExecDestroy(a0)
}

func (r *cudaRuntime) EventCreateWithFlags(a0 *uintptr, a1 int) int32 {
	return r.eventCreateWithFlags(a0, a1)
}

func (r *cudaRuntime) EventQuery(a0 uintptr) int32 {
	return r.eventQuery(a0)
}

func (r *cudaRuntime) EventSynchronize(a0 uintptr) int32 {
	return r.eventSynchronize(a0)
}

func (r *cudaRuntime) Malloc(a0 *uintptr, a1 int) int32 {
	return r.malloc(a0, a1)
}

func (r *cudaRuntime) Free(a0 uintptr) int32 {
	return r.free(a0)
}

func (r *cudaRuntime) Memcpy(a0 unsafe.Pointer, a1 uintptr, a2 int, a3 int) int32 {
	return r.memcpy(a0, a1, a2, a3)
}

func (r *cudaRuntime) DeviceSynchronize() int32 {
	return r.deviceSynchronize()
}

func (r *cudaRuntime) SetDevice(a0 int) int32 {
	return r.setDevice(a0)
}

func (r *cudaRuntime) ThreadExchangeStreamCaptureMode(a0 *uint32) int32 {
	return r.threadExchangeStreamCaptureMode(a0)
}
