package gputest

import (
	"testing"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// Gemm queues c = alpha*a*b, for column-major matrices of n by n float32s. It is a
// library's call, which needs the context to be current. Calls must take turns.
type Gemm func(stream uintptr, n int, alpha float32, a, b, c uintptr) error

// Product is C = Alpha*A*B, where A is M by K and B is K by N, in column-major order.
type Product struct {
	Size    int // of a float: 2, 4 or 8 bytes
	M, N, K int
	Alpha   uint64 // the bits of such a float
	A, B, C uintptr

	Workspace     uintptr // if it is 0, cuBLAS allocates one where it needs to
	WorkspaceSize int
}

// BLAS returns cuBLAS's Gemm on a GPU, and a stand-in on the simulator. It waits for
// the device, so no capture may be open.
func BLAS(tb testing.TB, d driver.Driver) Gemm {
	tb.Helper()
	s, simulated := d.(*sim.Driver)
	if !simulated {
		multiply := CuBLAS(tb, d)
		return func(stream uintptr, n int, alpha float32, a, b, c uintptr) error {
			return multiply(stream, Product{Size: 4, M: n, N: n, K: n, Alpha: driver.Float32(alpha), A: a, B: b, C: c})
		}
	}
	s.RegisterKernel("gemm", func(l *sim.Launch) {
		n := int(l.Args[0])
		a, b, c := sim.Mem[float32](l, l.Args[2], n*n), sim.Mem[float32](l, l.Args[3], n*n), sim.Mem[float32](l, l.Args[4], n*n)
		for at := range c {
			var sum float32
			for k := range n {
				sum += a[at%n+k*n] * b[k+at/n*n]
			}
			c[at] = l.Float32(1) * sum
		}
	})
	return func(stream uintptr, n int, alpha float32, a, b, c uintptr) error {
		return s.EnqueueKernel(stream, "gemm", uint64(n), driver.Float32(alpha), uint64(a), uint64(b), uint64(c))
	}
}
