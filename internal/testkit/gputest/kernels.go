package gputest

import (
	_ "embed"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// PTX is the test kernels' module.
//
//go:embed kernels.ptx
var PTX []byte

// ClusterPTX is the module of the kernel "cluster", which needs compute capability 9.0.
//
//go:embed cluster.ptx
var ClusterPTX []byte

// SkipWithoutClusters takes the error of loading [ClusterPTX].
func SkipWithoutClusters(tb testing.TB, err error) {
	tb.Helper()
	if driver.CodeOf(err) == driver.ErrInvalidPTX || driver.CodeOf(err) == driver.ErrNoBinaryForGPU {
		tb.Skipf("needs a GPU with clusters: %v", err)
	}
	require.NoError(tb, err)
}

// Affine is the argument of the kernel "affine", which sets the cell at P to cell*M + A.
type Affine struct {
	M uint8
	_ [7]byte // which Go adds by itself only where pointers have 64 bits
	P uint64
	A uint32
	_ [4]byte
}

// Register gives the simulator the twins of the kernels in [PTX].
func Register(s *sim.Driver) {
	cell := func(l *sim.Launch) *uint32 { return &sim.Mem[uint32](l, l.Args[0], 1)[0] }
	s.RegisterKernel("add", func(l *sim.Launch) {
		atomic.AddUint32(cell(l), uint32(l.Args[1])*uint32(l.Grid.Count()*l.Block.Count()))
	})
	s.RegisterKernel("store", func(l *sim.Launch) { *cell(l) = uint32(l.Args[1]) })
	s.RegisterKernel("muladd", func(l *sim.Launch) {
		p := cell(l)
		*p = *p*uint32(l.Args[1]) + uint32(l.Args[2])
	})
	s.RegisterKernel("affine", func(l *sim.Launch) {
		arg := sim.Param[Affine](l, 0)
		p := &sim.Mem[uint32](l, arg.P, 1)[0]
		*p = *p*uint32(arg.M) + arg.A
	})
	s.RegisterKernel("shared", func(l *sim.Launch) { *cell(l) = l.SharedMem })
	s.RegisterKernel("cluster", func(l *sim.Launch) { *cell(l) = uint32(l.Args[1]) * uint32(max(l.Cluster.Count(), 1)) })
	s.RegisterKernel("spin", func(l *sim.Launch) { time.Sleep(time.Duration(l.Args[0])) })
	s.RegisterKernel("saxpy", func(l *sim.Launch) {
		n, a := int(l.Args[0]), l.Float32(1)
		x, y := sim.Mem[float32](l, l.Args[2], n), sim.Mem[float32](l, l.Args[3], n)
		for i := range y {
			y[i] += float32(a * x[i]) // the conversion forbids a fused multiply-add
		}
	})
}

// Kernels makes launches of the test kernels. A cell is a uint32 on the device.
type Kernels struct{ add, store, mulAdd, spin, saxpy uintptr }

// Load loads the kernels until the test ends.
func Load(tb testing.TB, d driver.Driver) Kernels {
	tb.Helper()
	module, err := d.ModuleLoadData(PTX)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, d.ModuleUnload(module)) })
	get := func(name string) uintptr {
		f, err := d.ModuleGetFunction(module, name)
		require.NoError(tb, err)
		return f
	}
	return Kernels{get("add"), get("store"), get("muladd"), get("spin"), get("saxpy")}
}

func single(function uintptr, args ...uint64) driver.Kernel {
	return driver.Kernel{Func: function, Grid: driver.Dim3{X: 1}, Block: driver.Dim3{X: 1}, Args: args}
}

// Add adds v to a cell, atomically.
func (k Kernels) Add(cell uintptr, v uint32) driver.Kernel {
	return single(k.add, uint64(cell), uint64(v))
}

// Store sets a cell to v.
func (k Kernels) Store(cell uintptr, v uint32) driver.Kernel {
	return single(k.store, uint64(cell), uint64(v))
}

// MulAdd sets a cell to cell*m + a, so that the order of launches shows.
func (k Kernels) MulAdd(cell uintptr, m, a uint32) driver.Kernel {
	return single(k.mulAdd, uint64(cell), uint64(m), uint64(a))
}

// Spin keeps its stream busy for d.
func (k Kernels) Spin(d time.Duration) driver.Kernel { return single(k.spin, uint64(d)) }

// Saxpy adds a*x to y, both of n float32s.
func (k Kernels) Saxpy(n int, a float32, x, y uintptr) driver.Kernel {
	const block = 256
	return driver.Kernel{
		Func: k.saxpy, Grid: driver.Dim3{X: uint32((n + block - 1) / block)}, Block: driver.Dim3{X: block},
		Args: []uint64{uint64(n), driver.Float32(a), uint64(x), uint64(y)},
	}
}
