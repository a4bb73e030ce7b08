//go:build !linux || !(amd64 || arm64)

package gputest

import (
	"testing"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// CuBLAS skips the test.
func CuBLAS(tb testing.TB, _ driver.Driver) func(stream uintptr, p Product) error {
	tb.Skip("the tests load cuBLAS only on Linux")
	return nil
}
