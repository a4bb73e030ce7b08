//go:build amd64 || arm64

package cuda

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// TestLayouts has a C compiler check the parameter blocks and constants against
// the cuda.h in the folder named by CUDA_INCLUDE.
func TestLayouts(t *testing.T) {
	include := os.Getenv("CUDA_INCLUDE")
	if include == "" {
		t.Skip("needs CUDA_INCLUDE, the folder of cuda.h")
	}
	var (
		k kernelNodeParams
		h hostNodeParams
		s memsetNodeParams
		c memcpy3D
		r kernelNodeResult
		l launchConfig
		a launchAttribute
		m allocNodeParams
	)
	dst := unsafe.Offsetof(c.dst)
	source := "#include <stddef.h>\n#include <cuda.h>\n"
	for expr, value := range map[string]uintptr{
		"sizeof(CUDA_KERNEL_NODE_PARAMS_v1)":                   unsafe.Sizeof(k),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v1, gridDimX)":       unsafe.Offsetof(k.grid),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v1, blockDimX)":      unsafe.Offsetof(k.block),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v1, sharedMemBytes)": unsafe.Offsetof(k.sharedMem),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v1, kernelParams)":   unsafe.Offsetof(k.params),
		"sizeof(CUDA_HOST_NODE_PARAMS)":                        unsafe.Sizeof(h),
		"offsetof(CUDA_HOST_NODE_PARAMS, userData)":            unsafe.Offsetof(h.data),
		"sizeof(CUDA_MEMSET_NODE_PARAMS)":                      unsafe.Sizeof(s),
		"offsetof(CUDA_MEMSET_NODE_PARAMS, value)":             unsafe.Offsetof(s.value),
		"offsetof(CUDA_MEMSET_NODE_PARAMS, width)":             unsafe.Offsetof(s.width),
		"sizeof(CUDA_MEMCPY3D)":                                unsafe.Sizeof(c),
		"offsetof(CUDA_MEMCPY3D, srcMemoryType)":               unsafe.Offsetof(c.src.memoryType),
		"offsetof(CUDA_MEMCPY3D, srcHost)":                     unsafe.Offsetof(c.src.host),
		"offsetof(CUDA_MEMCPY3D, dstDevice)":                   dst + unsafe.Offsetof(c.dst.device),
		"offsetof(CUDA_MEMCPY3D, WidthInBytes)":                unsafe.Offsetof(c.width),
		"sizeof(CUgraphExecUpdateResultInfo)":                  unsafe.Sizeof(frame{}.cells),
		"sizeof(CUgraphEdgeData)":                              unsafe.Sizeof(frame{}.params[0]),
		"sizeof(CUDA_KERNEL_NODE_PARAMS_v2)":                   unsafe.Sizeof(r),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, extra)":          unsafe.Offsetof(r.extra),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kern)":           unsafe.Offsetof(r.kernel),
		"sizeof(CUlaunchConfig)":                               unsafe.Sizeof(l),
		"offsetof(CUlaunchConfig, hStream)":                    unsafe.Offsetof(l.stream),
		"offsetof(CUlaunchConfig, numAttrs)":                   unsafe.Offsetof(l.count),
		"sizeof(CUlaunchAttribute)":                            unsafe.Sizeof(a),
		"offsetof(CUlaunchAttribute, value.clusterDim)":        unsafe.Offsetof(a.value) + unsafe.Offsetof(a.value.cluster),
		"sizeof(CUkernelNodeAttrValue)":                        unsafe.Sizeof(a.value),
		"sizeof(CUDA_MEM_ALLOC_NODE_PARAMS)":                   unsafe.Sizeof(m),
		"offsetof(CUDA_MEM_ALLOC_NODE_PARAMS, bytesize)":       unsafe.Offsetof(m.size),
		"offsetof(CUDA_MEM_ALLOC_NODE_PARAMS, dptr)":           unsafe.Offsetof(m.addr),
		"offsetof(CUDA_MEMSET_NODE_PARAMS, pitch)":             unsafe.Offsetof(s.pitch),
		"offsetof(CUDA_MEMCPY3D, srcArray)":                    unsafe.Offsetof(c.src.array),
		"offsetof(CUDA_MEMCPY3D, srcPitch)":                    unsafe.Offsetof(c.src.pitch),
		"CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION":                attributeCluster,
		"CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT":               graphMemReserved,
		"CU_POINTER_ATTRIBUTE_MEMORY_TYPE":                     pointerMemoryType,
		"CU_LAUNCH_PARAM_END_AS_INT":                           extraEnd,
		"CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT":                extraBuffer,
		"CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES":      uintptr(driver.FuncMaxDynamicSharedMem),
		"CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED":  uintptr(driver.FuncLargeClusters),
		"CUDA_ERROR_INVALID_CLUSTER_SIZE":                      uintptr(driver.ErrInvalidClusterSize),
		"CU_MEMORYTYPE_HOST":                                   memoryTypeHost,
		"CU_MEMORYTYPE_DEVICE":                                 memoryTypeDevice,
		"CU_JIT_ERROR_LOG_BUFFER":                              jitErrorLog,
		"CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES":                   jitErrorLogSize,
		"CU_USER_OBJECT_NO_DESTRUCTOR_SYNC":                    userObjectNoDestructorSync,
		"CU_GRAPH_USER_OBJECT_MOVE":                            graphUserObjectMove,
	} {
		source += fmt.Sprintf("_Static_assert(%s == %d, %[1]q);\n", expr, value)
	}
	cc := exec.Command("cc", "-fsyntax-only", "-I", include, "-xc", "-")
	cc.Stdin = strings.NewReader(source)
	out, err := cc.CombinedOutput()
	require.NoError(t, err, "%s", out)
}
