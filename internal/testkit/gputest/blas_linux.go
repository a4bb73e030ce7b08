//go:build amd64 || arm64

package gputest

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// CuBLAS makes a cuBLAS handle on a GPU, and returns its matrix product. It waits for
// the device, so no capture may be open.
func CuBLAS(tb testing.TB, d driver.Driver) func(stream uintptr, p Product) error {
	tb.Helper()
	lib, err := purego.Dlopen("libcublas.so.13", purego.RTLD_NOW)
	if err != nil {
		lib, err = purego.Dlopen("libcublas.so.12", purego.RTLD_NOW)
	}
	need(tb, "cuBLAS", err)
	type gemm = func(handle uintptr, transA, transB, m, n, k int, alpha *uint64, a uintptr, lda int, b uintptr, ldb int, beta *uint64, c uintptr, ldc int) int32
	var (
		create       func(handle *uintptr) int32
		destroy      func(handle uintptr) int32
		setStream    func(handle, stream uintptr) int32
		setWorkspace func(handle, addr uintptr, size int) int32
		gemms        [9]gemm // by the size of an element
		handle       uintptr
	)
	purego.RegisterLibFunc(&create, lib, "cublasCreate_v2")
	purego.RegisterLibFunc(&destroy, lib, "cublasDestroy_v2")
	purego.RegisterLibFunc(&setStream, lib, "cublasSetStream_v2")
	purego.RegisterLibFunc(&setWorkspace, lib, "cublasSetWorkspace_v2")
	for size, name := range map[int]string{2: "cublasHgemm", 4: "cublasSgemm_v2", 8: "cublasDgemm_v2"} {
		purego.RegisterLibFunc(&gemms[size], lib, name)
	}
	inContext := func(call func() int32) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		previous, err := d.MakeCurrent()
		require.NoError(tb, err)
		require.Zero(tb, call())
		require.NoError(tb, d.RestoreCurrent(previous))
	}
	inContext(func() int32 { return create(&handle) })
	tb.Cleanup(func() { inContext(func() int32 { return destroy(handle) }) })
	return func(stream uintptr, p Product) error {
		status := setStream(handle, stream)
		if status == 0 && p.Workspace != 0 { // setting the stream has reset it
			status = setWorkspace(handle, p.Workspace, p.WorkspaceSize)
		}
		if status == 0 {
			status = gemms[p.Size](handle, 0, 0, p.M, p.N, p.K, &p.Alpha, p.A, p.M, p.B, p.K, new(uint64), p.C, p.M)
		}
		if status != 0 {
			return fmt.Errorf("cuBLAS status %d", status)
		}
		return nil
	}
}
