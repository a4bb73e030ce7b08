// Package driver is the boundary between lockedgraph and a GPU: the CUDA driver
// API over raw handles. Package cuda implements it with the real driver, and
// package sim with a simulator.
//
// A Driver guards nothing. Each method is the CUDA call of the same name with
// the prefix "cu", and is exactly as dangerous during a capture.
//
// # Compatibility
//
// Later releases add methods to [Driver]. So that this breaks nobody, an
// implementation must embed [Unsupported] or another Driver. Only the structs that
// cannot be built without field names, such as [KernelEx], gain fields.
package driver

import "time"

// Driver is one device and its primary context.
//
// Its methods may be called from any goroutine, whichever context is current on
// the thread. Only these belong to an OS thread, and need [runtime.LockOSThread]:
// a capture that is not relaxed, from begin to end; the mode set by
// ThreadExchangeStreamCaptureMode; and the context set by MakeCurrent.
//
// A failed call returns an [*Error]. Stream 0 is the legacy stream.
type Driver interface {
	// Open loads the driver and retains the device's primary context. It must
	// come before any other call. Opens are counted, and each needs its Close.
	Open() error
	// Close undoes one Open.
	Close() error
	// Info describes the open device.
	Info() Info
	// PrimaryContext returns the handle of the open device's context. It makes no call.
	PrimaryContext() (uintptr, error)
	// MakeCurrent makes the device's context current on the calling thread, for
	// the sake of other bindings, and returns what to give to RestoreCurrent.
	MakeCurrent() (previous uintptr, err error)
	// RestoreCurrent undoes MakeCurrent, on the same thread.
	RestoreCurrent(previous uintptr) error
	// CtxSynchronize waits for all work on the device. It breaks every capture.
	CtxSynchronize() error

	// StreamCreate makes a stream. Handle values are recycled.
	StreamCreate(flags StreamFlags) (stream uintptr, err error)
	// StreamCreateWithPriority makes a stream whose kernels start ahead of those of
	// streams with a higher number. The default is 0, and a number outside the
	// device's range is moved to the nearest end of it.
	StreamCreateWithPriority(flags StreamFlags, priority int) (stream uintptr, err error)
	// StreamGetPriority returns the priority that the stream got.
	StreamGetPriority(stream uintptr) (int, error)
	// StreamDestroy returns at once. Queued work still runs.
	StreamDestroy(stream uintptr) error
	// StreamGetID returns a number that no other stream of the process ever has.
	// It breaks a capture of the stream.
	StreamGetID(stream uintptr) (id uint64, err error)
	// StreamGetFlags returns the creation flags. It breaks a capture of the stream.
	StreamGetFlags(stream uintptr) (StreamFlags, error)
	// StreamQuery reports whether all the stream's work is done.
	StreamQuery(stream uintptr) (done bool, err error)
	// StreamSynchronize waits for all the stream's work.
	StreamSynchronize(stream uintptr) error
	// StreamWaitEvent orders the stream's later work after the event's latest
	// record. If that was captured, the stream joins the capture.
	StreamWaitEvent(stream, event uintptr) error

	// StreamBeginCapture starts to record the stream's work instead of running it.
	StreamBeginCapture(stream uintptr, mode CaptureMode) error
	// StreamEndCapture ends the capture, even an invalidated one. The caller owns
	// the graph.
	StreamEndCapture(stream uintptr) (graph uintptr, err error)
	// StreamIsCapturing never harms a capture.
	StreamIsCapturing(stream uintptr) (CaptureStatus, error)
	// StreamGetCaptureInfo also returns the capture's unique id. It can crash the
	// driver while another thread begins or ends that capture.
	StreamGetCaptureInfo(stream uintptr) (status CaptureStatus, id uint64, err error)
	// ThreadExchangeStreamCaptureMode sets the calling thread's mode.
	ThreadExchangeStreamCaptureMode(mode CaptureMode) (previous CaptureMode, err error)

	// EventCreate makes an event, which counts as done until it is first recorded.
	EventCreate(flags EventFlags) (event uintptr, err error)
	// EventDestroy returns at once.
	EventDestroy(event uintptr) error
	// EventRecord makes the event stand for the stream's work so far. It goes on
	// doing so after the stream is destroyed.
	EventRecord(event, stream uintptr) error
	// EventQuery reports whether the recorded work is done.
	EventQuery(event uintptr) (done bool, err error)
	// EventSynchronize waits for the recorded work.
	EventSynchronize(event uintptr) error
	// EventElapsedTime returns the device's time from one event to another. Both
	// must have timing and have been recorded. Until both are done it fails with [ErrNotReady].
	EventElapsedTime(start, end uintptr) (time.Duration, error)

	// GraphCreate makes an empty graph.
	GraphCreate() (graph uintptr, err error)
	// GraphDestroy destroys a graph. Executables made from it live on.
	GraphDestroy(graph uintptr) error
	// GraphClone copies a graph.
	GraphClone(graph uintptr) (clone uintptr, err error)
	// GraphAddEmptyNode adds a node that does nothing, after deps.
	GraphAddEmptyNode(graph uintptr, deps []uintptr) (node uintptr, err error)
	// GraphAddKernelNode adds a kernel launch, after deps.
	GraphAddKernelNode(graph uintptr, deps []uintptr, k Kernel) (node uintptr, err error)
	// GraphAddKernelNodeEx is GraphAddKernelNode for a [KernelEx].
	GraphAddKernelNodeEx(graph uintptr, deps []uintptr, k KernelEx) (node uintptr, err error)
	// GraphAddHostNode adds a call of fn, after deps. fn must not call CUDA.
	GraphAddHostNode(graph uintptr, deps []uintptr, fn func()) (node uintptr, err error)
	// GraphAddMemcpyNode adds a copy, after deps. Host memory is read or written
	// at every launch, so the caller keeps it pinned for as long as there are any.
	GraphAddMemcpyNode(graph uintptr, deps []uintptr, c Copy) (node uintptr, err error)
	// GraphAddMemsetNode adds a fill of size bytes at dst, after deps.
	GraphAddMemsetNode(graph uintptr, deps []uintptr, dst uintptr, value byte, size int) (node uintptr, err error)
	// GraphAddChildGraphNode adds a copy of child as one node, after deps.
	GraphAddChildGraphNode(graph uintptr, deps []uintptr, child uintptr) (node uintptr, err error)
	// GraphGetNodes returns the nodes. It reuses buf's memory if there is enough;
	// buf may be nil.
	GraphGetNodes(graph uintptr, buf []uintptr) ([]uintptr, error)
	// GraphGetEdges returns the dependencies: to[i] runs after from[i]. It reuses
	// the buffers as GraphGetNodes does.
	GraphGetEdges(graph uintptr, fromBuf, toBuf []uintptr) (from, to []uintptr, err error)
	// GraphNodeGetType returns what kind of work a node is.
	GraphNodeGetType(node uintptr) (NodeType, error)
	// GraphNodeGetParams returns a copy of what a node does, whoever added it. For a
	// kernel's name and arguments that needs CUDA 12.4. An older driver returns the rest,
	// with [ErrNotSupported].
	GraphNodeGetParams(node uintptr) (NodeParams, error)
	// GraphSummarize reads a graph's clusters and allocations, in one pass over its nodes.
	GraphSummarize(graph uintptr) (GraphSummary, error)
	// GraphDebugDotPrint describes the graph in Graphviz's DOT language.
	GraphDebugDotPrint(graph uintptr, flags DotFlags) ([]byte, error)

	// GraphInstantiate makes an executable from a snapshot of the graph.
	GraphInstantiate(graph uintptr) (exec uintptr, err error)
	// GraphInstantiateWithFlags is GraphInstantiate with options.
	GraphInstantiateWithFlags(graph uintptr, flags InstantiateFlags) (exec uintptr, err error)
	// GraphExecUpdate gives the executable the graph's parameters, for later
	// launches. If the graph does not fit, the error is [ErrGraphExecUpdateFailure]
	// and the executable is as it was.
	GraphExecUpdate(exec, graph uintptr) error
	// GraphExecKernelNodeSetParams changes one kernel of the executable, for later
	// launches. node is of the graph that was instantiated, which must still exist.
	// The node keeps its cluster dimensions.
	GraphExecKernelNodeSetParams(exec, node uintptr, k KernelEx) error
	// GraphUpload queues the setup that the executable's first launch would otherwise do.
	GraphUpload(exec, stream uintptr) error
	// GraphLaunch queues the executable, after its own earlier launches on any stream.
	GraphLaunch(exec, stream uintptr) error
	// GraphExecDestroy destroys an executable. Launches in flight still finish.
	GraphExecDestroy(exec uintptr) error

	// MemAlloc allocates device memory, whose contents are undefined.
	MemAlloc(size int) (addr uintptr, err error)
	// MemFree frees device memory, and may wait for the device to do so.
	MemFree(addr uintptr) error
	// MemAllocAsync allocates device memory in stream order.
	MemAllocAsync(size int, stream uintptr) (addr uintptr, err error)
	// MemFreeAsync frees device memory in stream order.
	MemFreeAsync(addr, stream uintptr) error
	// MemAllocHost allocates page-locked host memory, outside Go's heap.
	MemAllocHost(size int) ([]byte, error)
	// MemFreeHost frees what MemAllocHost returned.
	MemFreeHost(mem []byte) error
	// MemGetInfo returns the device's free and total memory in bytes.
	MemGetInfo() (free, total uint64, err error)
	// DeviceGraphMemReserved returns how many bytes the driver holds for graphs that
	// allocate. It keeps them when those graphs are destroyed.
	DeviceGraphMemReserved() (uint64, error)
	// DeviceGraphMemTrim gives back those of them that no queued or running launch needs.
	DeviceGraphMemTrim() error
	// PointerIsAllocated reports whether addr is inside device or page-locked memory.
	PointerIsAllocated(addr uintptr) (bool, error)
	// Memcpy copies on the legacy stream.
	Memcpy(c Copy) error
	// MemcpyAsync queues a copy. The caller keeps host memory pinned until it is
	// done or, in a capture, for as long as the graph is launched.
	MemcpyAsync(c Copy, stream uintptr) error
	// MemsetD8 fills size bytes at dst on the legacy stream.
	MemsetD8(dst uintptr, value byte, size int) error
	// MemsetD8Async queues a fill of size bytes at dst.
	MemsetD8Async(dst uintptr, value byte, size int, stream uintptr) error

	// ModuleLoadData loads PTX text, a cubin or a fat binary.
	ModuleLoadData(image []byte) (module uintptr, err error)
	// ModuleUnload unloads a module, whose functions must not be used again.
	ModuleUnload(module uintptr) error
	// ModuleGetFunction finds a kernel by name.
	ModuleGetFunction(module uintptr, name string) (function uintptr, err error)
	// FuncGetParamSizes returns the size of each of a kernel's parameters. It needs
	// CUDA 12.4, and fails with [ErrNotSupported] before.
	FuncGetParamSizes(function uintptr) ([]int, error)
	// FuncGetAttribute returns one of a kernel's limits.
	FuncGetAttribute(function uintptr, attribute FuncAttribute) (int, error)
	// FuncSetAttribute changes one of a kernel's limits.
	FuncSetAttribute(function uintptr, attribute FuncAttribute, value int) error
	// LaunchKernel queues a kernel. Its arguments are copied before it returns.
	LaunchKernel(k Kernel, stream uintptr) error
	// LaunchKernelEx is LaunchKernel for a [KernelEx].
	LaunchKernelEx(k KernelEx, stream uintptr) error
	// LaunchHostFunc queues a call of fn, which must not call CUDA. The driver
	// keeps fn alive for as long as any graph or executable needs it.
	LaunchHostFunc(stream uintptr, fn func()) error

	embedsUnsupported()
}

// Info describes a device.
type Info struct {
	Name      string // such as "NVIDIA H100 80GB HBM3"
	Ordinal   int    // the device's number
	Version   int    // the CUDA version that the driver supports: 12040 is 12.4
	Simulated bool   // there is no GPU behind it
}
