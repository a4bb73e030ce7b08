package cuda

import "structs"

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

// hostNodeParams is CUDA_HOST_NODE_PARAMS.
type hostNodeParams struct {
	_        structs.HostLayout
	fn, data uintptr
}

// memsetNodeParams is CUDA_MEMSET_NODE_PARAMS.
type memsetNodeParams struct {
	_                  structs.HostLayout
	dst                uintptr
	_                  uintptr // pitch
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
	_            structs.HostLayout
	_            [4]uintptr // x, y, z, level of detail
	memoryType   uint32
	host, device uintptr
	_            [4]uintptr // array, reserved, pitch, height
}

const (
	memoryTypeHost   = 1
	memoryTypeDevice = 2

	jitErrorLog     = 5
	jitErrorLogSize = 6

	userObjectNoDestructorSync = 1
	graphUserObjectMove        = 1
)
