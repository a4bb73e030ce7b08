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
