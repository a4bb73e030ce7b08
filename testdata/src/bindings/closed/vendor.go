package gpu

import "unsafe"

// Dispatch is set by the library when it is loaded.
var Dispatch func(op int, args ...any) int32

//graphvet:cuda cudaStreamCreateWithFlags
func vendorStreamCreateWithFlags(a0 *uintptr, a1 int) int32 {
	return Dispatch(0, a0, a1)
}

//graphvet:cuda cudaStreamBeginCapture(a0, a1)
func vendorStreamBeginCapture(a0 uintptr, a1 int) int32 {
	return Dispatch(1, a0, a1)
}

//graphvet:cuda cudaStreamEndCapture
func vendorStreamEndCapture(a0 uintptr, a1 *uintptr) int32 {
	return Dispatch(2, a0, a1)
}

//graphvet:cuda cudaStreamQuery(a0)
func vendorStreamQuery(a0 uintptr) int32 {
	return Dispatch(3, a0)
}

//graphvet:cuda cudaStreamSynchronize
func vendorStreamSynchronize(a0 uintptr) int32 {
	return Dispatch(4, a0)
}

//graphvet:cuda cudaStreamIsCapturing(a0, a1)
func vendorStreamIsCapturing(a0 uintptr, a1 *uint32) int32 {
	return Dispatch(5, a0, a1)
}

//graphvet:cuda cudaStreamGetCaptureInfo
func vendorStreamGetCaptureInfo(a0 uintptr, a1 *uint32, a2 *uint64) int32 {
	return Dispatch(6, a0, a1, a2)
}

//graphvet:cuda cudaStreamGetId(a0, a1)
func vendorStreamGetId(a0 uintptr, a1 *uint64) int32 {
	return Dispatch(7, a0, a1)
}

//graphvet:cuda cudaStreamGetFlags
func vendorStreamGetFlags(a0 uintptr, a1 *uint32) int32 {
	return Dispatch(8, a0, a1)
}

//graphvet:cuda cudaMemsetAsync(a0, a1, a2, a3)
func vendorMemsetAsync(a0 uintptr, a1 int, a2 int, a3 uintptr) int32 {
	return Dispatch(9, a0, a1, a2, a3)
}

//graphvet:cuda cudaMemcpyAsync
func vendorMemcpyAsync(a0 uintptr, a1 unsafe.Pointer, a2 int, a3 int, a4 uintptr) int32 {
	return Dispatch(10, a0, a1, a2, a3, a4)
}

//graphvet:cuda cudaMallocAsync(a0, a1, a2)
func vendorMallocAsync(a0 *uintptr, a1 int, a2 uintptr) int32 {
	return Dispatch(11, a0, a1, a2)
}

//graphvet:cuda cudaFreeAsync
func vendorFreeAsync(a0 uintptr, a1 uintptr) int32 {
	return Dispatch(12, a0, a1)
}

//graphvet:cuda cudaEventRecord(a0, a1)
func vendorEventRecord(a0 uintptr, a1 uintptr) int32 {
	return Dispatch(13, a0, a1)
}

//graphvet:cuda cudaStreamWaitEvent
func vendorStreamWaitEvent(a0 uintptr, a1 uintptr, a2 int) int32 {
	return Dispatch(14, a0, a1, a2)
}

//graphvet:cuda cudaStreamDestroy(a0)
func vendorStreamDestroy(a0 uintptr) int32 {
	return Dispatch(15, a0)
}

//graphvet:cuda cudaGraphCreate
func vendorGraphCreate(a0 *uintptr, a1 int) int32 {
	return Dispatch(16, a0, a1)
}

//graphvet:cuda cudaGraphAddEmptyNode(a0, a1, a2, a3)
func vendorGraphAddEmptyNode(a0 *uintptr, a1 uintptr, a2 int, a3 int) int32 {
	return Dispatch(17, a0, a1, a2, a3)
}

//graphvet:cuda cudaGraphClone
func vendorGraphClone(a0 *uintptr, a1 uintptr) int32 {
	return Dispatch(18, a0, a1)
}

//graphvet:cuda cudaGraphInstantiateWithFlags(a0, a1, a2)
func vendorGraphInstantiateWithFlags(a0 *uintptr, a1 uintptr, a2 int) int32 {
	return Dispatch(19, a0, a1, a2)
}

//graphvet:cuda cudaGraphDestroy
func vendorGraphDestroy(a0 uintptr) int32 {
	return Dispatch(20, a0)
}

//graphvet:cuda cudaGraphLaunch(a0, a1)
func vendorGraphLaunch(a0 uintptr, a1 uintptr) int32 {
	return Dispatch(21, a0, a1)
}

//graphvet:cuda cudaGraphExecUpdate
func vendorGraphExecUpdate(a0 uintptr, a1 uintptr, a2 *[3]uintptr) int32 {
	return Dispatch(22, a0, a1, a2)
}

//graphvet:cuda cudaGraphExecDestroy(a0)
func vendorGraphExecDestroy(a0 uintptr) int32 {
	return Dispatch(23, a0)
}

//graphvet:cuda cudaEventCreateWithFlags
func vendorEventCreateWithFlags(a0 *uintptr, a1 int) int32 {
	return Dispatch(24, a0, a1)
}

//graphvet:cuda cudaEventQuery(a0)
func vendorEventQuery(a0 uintptr) int32 {
	return Dispatch(25, a0)
}

//graphvet:cuda cudaEventSynchronize
func vendorEventSynchronize(a0 uintptr) int32 {
	return Dispatch(26, a0)
}

//graphvet:cuda cudaMalloc(a0, a1)
func vendorMalloc(a0 *uintptr, a1 int) int32 {
	return Dispatch(27, a0, a1)
}

//graphvet:cuda cudaFree
func vendorFree(a0 uintptr) int32 {
	return Dispatch(28, a0)
}

//graphvet:cuda cudaMemcpy(a0, a1, a2, a3)
func vendorMemcpy(a0 unsafe.Pointer, a1 uintptr, a2 int, a3 int) int32 {
	return Dispatch(29, a0, a1, a2, a3)
}

//graphvet:cuda cudaDeviceSynchronize
func vendorDeviceSynchronize() int32 {
	return Dispatch(30)
}

//graphvet:cuda cudaSetDevice(a0)
func vendorSetDevice(a0 int) int32 {
	return Dispatch(30)
}

//graphvet:cuda cudaThreadExchangeStreamCaptureMode(a0)
func vendorThreadExchangeStreamCaptureMode(a0 *uint32) int32 {
	return Dispatch(31, a0)
}
