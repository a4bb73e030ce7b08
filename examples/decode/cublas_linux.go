//go:build amd64 || arm64

package main

import (
	"fmt"

	"github.com/ebitengine/purego"
)

// status is a cublasStatus_t.
type status int32

func (s status) check(call string) error {
	if s != 0 {
		return fmt.Errorf("%s failed with status %d", call, s)
	}
	return nil
}

// newCuBLAS loads the library and makes a handle, in the context that is current.
func newCuBLAS() (blas, error) {
	lib, err := purego.Dlopen("libcublas.so.13", purego.RTLD_NOW)
	if err != nil {
		lib, _ = purego.Dlopen("libcublas.so.12", purego.RTLD_NOW)
	}
	if lib == 0 {
		return blas{}, fmt.Errorf("there is no cuBLAS on the library path: %w", err)
	}
	var (
		create    func(handle *uintptr) status
		destroy   func(handle uintptr) status
		setStream func(handle, stream uintptr) status
		sgemm     func(handle uintptr, transA, transB, m, n, k int, alpha *float32, a uintptr, lda int,
			b uintptr, ldb int, beta *float32, c uintptr, ldc int) status
		handle uintptr
	)
	purego.RegisterLibFunc(&create, lib, "cublasCreate_v2")
	purego.RegisterLibFunc(&destroy, lib, "cublasDestroy_v2")
	purego.RegisterLibFunc(&setStream, lib, "cublasSetStream_v2")
	purego.RegisterLibFunc(&sgemm, lib, "cublasSgemm_v2")
	if err := create(&handle).check("cublasCreate"); err != nil {
		return blas{}, err
	}
	return blas{
		multiply: func(stream, weight, state, product uintptr, columns int) error {
			// The handle keeps its stream, so it is bound anew to the one that each call is lent.
			if err := setStream(handle, stream).check("cublasSetStream"); err != nil {
				return err
			}
			var alpha, beta float32 = 1, 0
			return sgemm(handle, 0, 0, width, columns, width, &alpha, weight, width, state, width, &beta, product, width).check("cublasSgemm")
		},
		destroy: func() error { return destroy(handle).check("cublasDestroy") },
	}, nil
}
