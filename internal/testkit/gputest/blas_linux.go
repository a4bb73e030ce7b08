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

func cuBLAS(tb testing.TB, d driver.Driver) Gemm {
	tb.Helper()
	lib, err := purego.Dlopen("libcublas.so.13", purego.RTLD_NOW)
	if err != nil {
		lib, err = purego.Dlopen("libcublas.so.12", purego.RTLD_NOW)
	}
	need(tb, "cuBLAS", err)
	var (
		create    func(handle *uintptr) int32
		destroy   func(handle uintptr) int32
		setStream func(handle, stream uintptr) int32
		sgemm     func(handle uintptr, transA, transB, m, n, k int, alpha *float32, a uintptr, lda int, b uintptr, ldb int, beta *float32, c uintptr, ldc int) int32
		handle    uintptr
	)
	purego.RegisterLibFunc(&create, lib, "cublasCreate_v2")
	purego.RegisterLibFunc(&destroy, lib, "cublasDestroy_v2")
	purego.RegisterLibFunc(&setStream, lib, "cublasSetStream_v2")
	purego.RegisterLibFunc(&sgemm, lib, "cublasSgemm_v2")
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
	return func(stream uintptr, n int, alpha float32, a, b, c uintptr) error {
		status := setStream(handle, stream)
		if status == 0 {
			status = sgemm(handle, 0, 0, n, n, n, &alpha, a, n, b, n, new(float32), c, n)
		}
		if status != 0 {
			return fmt.Errorf("cuBLAS status %d", status)
		}
		return nil
	}
}
