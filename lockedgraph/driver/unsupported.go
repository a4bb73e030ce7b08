package driver

import "time"

// Unsupported is a [Driver] whose every call fails with [ErrNotSupported], except
// Open and Close. Embed it in an implementation, so that methods added to Driver
// by later releases do not break the build.
type Unsupported struct{}

var _ Driver = Unsupported{}

func (Unsupported) embedsUnsupported() {}

func unsupported(method string) error {
	return NewError("cu"+method, ErrNotSupported, "this driver does not implement it")
}

// Open does nothing.
func (Unsupported) Open() error { return nil }

// Close does nothing.
func (Unsupported) Close() error { return nil }

// Info is empty.
func (Unsupported) Info() Info { return Info{} }

// PrimaryContext is not supported.
func (Unsupported) PrimaryContext() (uintptr, error) {
	return 0, unsupported("DevicePrimaryCtxRetain")
}

// MakeCurrent is not supported.
func (Unsupported) MakeCurrent() (uintptr, error) {
	return 0, unsupported("CtxSetCurrent")
}

// RestoreCurrent is not supported.
func (Unsupported) RestoreCurrent(previous uintptr) error {
	return unsupported("CtxSetCurrent")
}

// CtxSynchronize is not supported.
func (Unsupported) CtxSynchronize() error {
	return unsupported("CtxSynchronize")
}

// StreamCreate is not supported.
func (Unsupported) StreamCreate(flags StreamFlags) (uintptr, error) {
	return 0, unsupported("StreamCreate")
}

// StreamDestroy is not supported.
func (Unsupported) StreamDestroy(stream uintptr) error {
	return unsupported("StreamDestroy")
}

// StreamGetID is not supported.
func (Unsupported) StreamGetID(stream uintptr) (uint64, error) {
	return 0, unsupported("StreamGetId")
}

// StreamGetFlags is not supported.
func (Unsupported) StreamGetFlags(stream uintptr) (StreamFlags, error) {
	return 0, unsupported("StreamGetFlags")
}

// StreamQuery is not supported.
func (Unsupported) StreamQuery(stream uintptr) (bool, error) {
	return false, unsupported("StreamQuery")
}

// StreamSynchronize is not supported.
func (Unsupported) StreamSynchronize(stream uintptr) error {
	return unsupported("StreamSynchronize")
}

// StreamWaitEvent is not supported.
func (Unsupported) StreamWaitEvent(stream, event uintptr) error {
	return unsupported("StreamWaitEvent")
}

// StreamBeginCapture is not supported.
func (Unsupported) StreamBeginCapture(stream uintptr, mode CaptureMode) error {
	return unsupported("StreamBeginCapture")
}

// StreamEndCapture is not supported.
func (Unsupported) StreamEndCapture(stream uintptr) (uintptr, error) {
	return 0, unsupported("StreamEndCapture")
}

// StreamIsCapturing is not supported.
func (Unsupported) StreamIsCapturing(stream uintptr) (CaptureStatus, error) {
	return 0, unsupported("StreamIsCapturing")
}

// StreamGetCaptureInfo is not supported.
func (Unsupported) StreamGetCaptureInfo(stream uintptr) (CaptureStatus, uint64, error) {
	return 0, 0, unsupported("StreamGetCaptureInfo")
}

// ThreadExchangeStreamCaptureMode is not supported.
func (Unsupported) ThreadExchangeStreamCaptureMode(mode CaptureMode) (CaptureMode, error) {
	return 0, unsupported("ThreadExchangeStreamCaptureMode")
}

// EventCreate is not supported.
func (Unsupported) EventCreate(flags EventFlags) (uintptr, error) {
	return 0, unsupported("EventCreate")
}

// EventDestroy is not supported.
func (Unsupported) EventDestroy(event uintptr) error {
	return unsupported("EventDestroy")
}

// EventRecord is not supported.
func (Unsupported) EventRecord(event, stream uintptr) error {
	return unsupported("EventRecord")
}

// EventQuery is not supported.
func (Unsupported) EventQuery(event uintptr) (bool, error) {
	return false, unsupported("EventQuery")
}

// EventSynchronize is not supported.
func (Unsupported) EventSynchronize(event uintptr) error {
	return unsupported("EventSynchronize")
}

// GraphCreate is not supported.
func (Unsupported) GraphCreate() (uintptr, error) {
	return 0, unsupported("GraphCreate")
}

// GraphDestroy is not supported.
func (Unsupported) GraphDestroy(graph uintptr) error {
	return unsupported("GraphDestroy")
}

// GraphClone is not supported.
func (Unsupported) GraphClone(graph uintptr) (uintptr, error) {
	return 0, unsupported("GraphClone")
}

// GraphAddEmptyNode is not supported.
func (Unsupported) GraphAddEmptyNode(graph uintptr, deps []uintptr) (uintptr, error) {
	return 0, unsupported("GraphAddEmptyNode")
}

// GraphAddKernelNode is not supported.
func (Unsupported) GraphAddKernelNode(graph uintptr, deps []uintptr, k Kernel) (uintptr, error) {
	return 0, unsupported("GraphAddKernelNode")
}

// GraphAddHostNode is not supported.
func (Unsupported) GraphAddHostNode(graph uintptr, deps []uintptr, fn func()) (uintptr, error) {
	return 0, unsupported("GraphAddHostNode")
}

// GraphAddMemcpyNode is not supported.
func (Unsupported) GraphAddMemcpyNode(graph uintptr, deps []uintptr, c Copy) (uintptr, error) {
	return 0, unsupported("GraphAddMemcpyNode")
}

// GraphAddMemsetNode is not supported.
func (Unsupported) GraphAddMemsetNode(graph uintptr, deps []uintptr, dst uintptr, value byte, size int) (uintptr, error) {
	return 0, unsupported("GraphAddMemsetNode")
}

// GraphAddChildGraphNode is not supported.
func (Unsupported) GraphAddChildGraphNode(graph uintptr, deps []uintptr, child uintptr) (uintptr, error) {
	return 0, unsupported("GraphAddChildGraphNode")
}

// GraphGetNodes is not supported.
func (Unsupported) GraphGetNodes(graph uintptr, buf []uintptr) ([]uintptr, error) {
	return nil, unsupported("GraphGetNodes")
}

// GraphGetEdges is not supported.
func (Unsupported) GraphGetEdges(graph uintptr, fromBuf, toBuf []uintptr) ([]uintptr, []uintptr, error) {
	return nil, nil, unsupported("GraphGetEdges")
}

// GraphNodeGetType is not supported.
func (Unsupported) GraphNodeGetType(node uintptr) (NodeType, error) {
	return 0, unsupported("GraphNodeGetType")
}

// GraphDebugDotPrint is not supported.
func (Unsupported) GraphDebugDotPrint(graph uintptr, flags DotFlags) ([]byte, error) {
	return nil, unsupported("GraphDebugDotPrint")
}

// GraphInstantiate is not supported.
func (Unsupported) GraphInstantiate(graph uintptr) (uintptr, error) {
	return 0, unsupported("GraphInstantiate")
}

// GraphInstantiateWithFlags is not supported.
func (Unsupported) GraphInstantiateWithFlags(graph uintptr, flags InstantiateFlags) (uintptr, error) {
	return 0, unsupported("GraphInstantiateWithFlags")
}

// GraphExecUpdate is not supported.
func (Unsupported) GraphExecUpdate(exec, graph uintptr) error {
	return unsupported("GraphExecUpdate")
}

// GraphLaunch is not supported.
func (Unsupported) GraphLaunch(exec, stream uintptr) error {
	return unsupported("GraphLaunch")
}

// GraphExecDestroy is not supported.
func (Unsupported) GraphExecDestroy(exec uintptr) error {
	return unsupported("GraphExecDestroy")
}

// MemAlloc is not supported.
func (Unsupported) MemAlloc(size int) (uintptr, error) {
	return 0, unsupported("MemAlloc")
}

// MemFree is not supported.
func (Unsupported) MemFree(addr uintptr) error {
	return unsupported("MemFree")
}

// MemAllocAsync is not supported.
func (Unsupported) MemAllocAsync(size int, stream uintptr) (uintptr, error) {
	return 0, unsupported("MemAllocAsync")
}

// MemFreeAsync is not supported.
func (Unsupported) MemFreeAsync(addr, stream uintptr) error {
	return unsupported("MemFreeAsync")
}

// MemAllocHost is not supported.
func (Unsupported) MemAllocHost(size int) ([]byte, error) {
	return nil, unsupported("MemAllocHost")
}

// MemFreeHost is not supported.
func (Unsupported) MemFreeHost(mem []byte) error {
	return unsupported("MemFreeHost")
}

// MemGetInfo is not supported.
func (Unsupported) MemGetInfo() (uint64, uint64, error) {
	return 0, 0, unsupported("MemGetInfo")
}

// Memcpy is not supported.
func (Unsupported) Memcpy(c Copy) error {
	return unsupported("Memcpy")
}

// MemcpyAsync is not supported.
func (Unsupported) MemcpyAsync(c Copy, stream uintptr) error {
	return unsupported("MemcpyAsync")
}

// MemsetD8 is not supported.
func (Unsupported) MemsetD8(dst uintptr, value byte, size int) error {
	return unsupported("MemsetD8")
}

// MemsetD8Async is not supported.
func (Unsupported) MemsetD8Async(dst uintptr, value byte, size int, stream uintptr) error {
	return unsupported("MemsetD8Async")
}

// ModuleLoadData is not supported.
func (Unsupported) ModuleLoadData(image []byte) (uintptr, error) {
	return 0, unsupported("ModuleLoadData")
}

// ModuleUnload is not supported.
func (Unsupported) ModuleUnload(module uintptr) error {
	return unsupported("ModuleUnload")
}

// ModuleGetFunction is not supported.
func (Unsupported) ModuleGetFunction(module uintptr, name string) (uintptr, error) {
	return 0, unsupported("ModuleGetFunction")
}

// LaunchKernel is not supported.
func (Unsupported) LaunchKernel(k Kernel, stream uintptr) error {
	return unsupported("LaunchKernel")
}

// LaunchHostFunc is not supported.
func (Unsupported) LaunchHostFunc(stream uintptr, fn func()) error {
	return unsupported("LaunchHostFunc")
}

// StreamCreateWithPriority is not supported.
func (Unsupported) StreamCreateWithPriority(flags StreamFlags, priority int) (uintptr, error) {
	return 0, unsupported("StreamCreateWithPriority")
}

// StreamGetPriority is not supported.
func (Unsupported) StreamGetPriority(stream uintptr) (int, error) {
	return 0, unsupported("StreamGetPriority")
}

// EventElapsedTime is not supported.
func (Unsupported) EventElapsedTime(start, end uintptr) (time.Duration, error) {
	return 0, unsupported("EventElapsedTime")
}

// GraphAddKernelNodeEx is not supported.
func (Unsupported) GraphAddKernelNodeEx(graph uintptr, deps []uintptr, k KernelEx) (uintptr, error) {
	return 0, unsupported("GraphAddKernelNode")
}

// GraphSummarize is not supported.
func (Unsupported) GraphSummarize(graph uintptr) (GraphSummary, error) {
	return GraphSummary{}, unsupported("GraphSummarize")
}

// GraphNodeGetParams is not supported.
func (Unsupported) GraphNodeGetParams(node uintptr) (NodeParams, error) {
	return NodeParams{}, unsupported("GraphNodeGetParams")
}

// GraphExecKernelNodeSetParams is not supported.
func (Unsupported) GraphExecKernelNodeSetParams(exec, node uintptr, k KernelEx) error {
	return unsupported("GraphExecKernelNodeSetParams")
}

// GraphUpload is not supported.
func (Unsupported) GraphUpload(exec, stream uintptr) error {
	return unsupported("GraphUpload")
}

// DeviceGraphMemReserved is not supported.
func (Unsupported) DeviceGraphMemReserved() (uint64, error) {
	return 0, unsupported("DeviceGetGraphMemAttribute")
}

// DeviceGraphMemTrim is not supported.
func (Unsupported) DeviceGraphMemTrim() error {
	return unsupported("DeviceGraphMemTrim")
}

// PointerIsAllocated is not supported.
func (Unsupported) PointerIsAllocated(addr uintptr) (bool, error) {
	return false, unsupported("PointerGetAttribute")
}

// FuncGetParamSizes is not supported.
func (Unsupported) FuncGetParamSizes(function uintptr) ([]int, error) {
	return nil, unsupported("FuncGetParamInfo")
}

// FuncGetAttribute is not supported.
func (Unsupported) FuncGetAttribute(function uintptr, attribute FuncAttribute) (int, error) {
	return 0, unsupported("FuncGetAttribute")
}

// FuncSetAttribute is not supported.
func (Unsupported) FuncSetAttribute(function uintptr, attribute FuncAttribute, value int) error {
	return unsupported("FuncSetAttribute")
}

// LaunchKernelEx is not supported.
func (Unsupported) LaunchKernelEx(k KernelEx, stream uintptr) error {
	return unsupported("LaunchKernelEx")
}
