//go:build !linux || !(amd64 || arm64)

package gputest

import (
	"testing"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func cuBLAS(tb testing.TB, _ driver.Driver) Gemm {
	tb.Skip("the tests load cuBLAS only on Linux")
	return nil
}
