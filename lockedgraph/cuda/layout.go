package cuda

import (
	"structs"
	"unsafe"
)

// The driver's parameter blocks, each under its name in cuda.h.

// kernelNodeParams is CUDA_KERNEL_NODE_PARAMS_v1.
type kernelNodeParams struct {
	_           structs.HostLayout
	function    uintptr
	grid, block [3]uint32
	sharedMem   uint32
	params      uintptr
	_           uintptr // extra
}

// kernelNodeResult is CUDA_KERNEL_NODE_PARAMS_v2, as the driver fills it in.
type kernelNodeResult struct {
	_             structs.HostLayout
	function      uintptr
	grid, block   [3]uint32
	sharedMem     uint32
	params, extra *unsafe.Pointer // C arrays, of which one is nil
	kernel        uintptr
	_             uintptr // context
}

// launchConfig is CUlaunchConfig.
type launchConfig struct {
	_           structs.HostLayout
	grid, block [3]uint32
	sharedMem   uint32
	stream      uintptr
	attributes  uintptr
	count       uint32
}

// launchAttribute is CUlaunchAttribute.
type launchAttribute struct {
	_     structs.HostLayout
	id    uint32
	value attributeValue
}

// attributeValue is the union CUlaunchAttributeValue.
type attributeValue struct {
	_       structs.HostLayout
	_       [0]uint64
	cluster [3]uint32
	_       [52]byte
}

// allocNodeParams is CUDA_MEM_ALLOC_NODE_PARAMS.
type allocNodeParams struct {
	_          structs.HostLayout
	_          [13]uint64 // the pool's properties, and who has access
	size, addr uintptr
}

// hostNodeParams is CUDA_HOST_NODE_PARAMS.
type hostNodeParams struct {
	_        structs.HostLayout
	fn, data uintptr
}

// memsetNodeParams is CUDA_MEMSET_NODE_PARAMS.
type memsetNodeParams struct {
	_                  structs.HostLayout
	dst                uintptr
	pitch              uintptr
	value, elementSize uint32
	width, height      uintptr
}

// memcpy3D is CUDA_MEMCPY3D.
type memcpy3D struct {
	_                    structs.HostLayout
	src, dst             memcpySide
	width, height, depth uintptr
}

type memcpySide struct {
	_             structs.HostLayout
	origin        [4]uintptr // x, y, z, level of detail
	memoryType    uint32
	host, device  uintptr
	array         uintptr
	_             uintptr // reserved
	pitch, height uintptr
}

const (
	memoryTypeHost   = 1
	memoryTypeDevice = 2

	attributeCluster  = 4
	graphMemReserved  = 2
	pointerMemoryType = 2

	extraEnd    = 0
	extraBuffer = 1

	jitErrorLog     = 5
	jitErrorLogSize = 6

	userObjectNoDestructorSync = 1
	graphUserObjectMove        = 1
)
