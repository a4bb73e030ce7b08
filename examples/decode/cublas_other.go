//go:build !linux || !(amd64 || arm64)

package main

import "errors"

func newCuBLAS() (blas, error) {
	return blas{}, errors.New("this example loads cuBLAS only on 64-bit Linux")
}
