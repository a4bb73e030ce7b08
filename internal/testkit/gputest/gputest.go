// Package gputest lets one test run on the simulator and on a real GPU.
package gputest

import (
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/lockedgraph/cuda"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// gpu stays open, since making a context takes far longer than most tests.
var gpu = sync.OnceValues(func() (driver.Driver, error) {
	d := cuda.Driver(0)
	return d, d.Open()
})

// GPU returns device 0, open. If there is none it skips the test, or fails it
// when GRAPHVET_REQUIRE_GPU is 1.
func GPU(tb testing.TB) driver.Driver {
	tb.Helper()
	d, err := gpu()
	need(tb, "a GPU", err)
	return d
}

// need skips or fails the test if err says that something is missing.
func need(tb testing.TB, what string, err error) {
	tb.Helper()
	if err != nil && os.Getenv("GRAPHVET_REQUIRE_GPU") == "1" {
		tb.Fatalf("GRAPHVET_REQUIRE_GPU=1, but the test lacks %s: %v", what, err)
	}
	if err != nil {
		tb.Skipf("needs %s: %v", what, err)
	}
}

// Sim returns a new simulator that knows the test kernels. The test fails if it
// leaves anything live there.
func Sim(tb testing.TB) *sim.Driver {
	s := sim.New()
	Register(s)
	tb.Cleanup(func() {
		if err := s.Leaks(); err != nil && !tb.Failed() {
			tb.Error(err)
		}
	})
	return s
}

// Each runs test as the subtests "sim" and "gpu".
func Each(t *testing.T, test func(t *testing.T, d driver.Driver)) {
	t.Run("sim", func(t *testing.T) { test(t, Sim(t)) })
	t.Run("gpu", func(t *testing.T) { test(t, GPU(t)) })
}

// CellSize is the distance between cells.
const CellSize = 4

// Cells returns n zeroed cells, which are freed when the test ends. It waits for
// the device, so no capture may be open.
func Cells(tb testing.TB, d driver.Driver, n int) uintptr {
	tb.Helper()
	addr, err := d.MemAlloc(n * CellSize)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, d.MemFree(addr)) })
	require.NoError(tb, d.MemsetD8(addr, 0, n*CellSize))
	require.NoError(tb, d.CtxSynchronize())
	return addr
}

// Read waits for the device, so no capture may be open, and returns n cells.
func Read(tb testing.TB, d driver.Driver, addr uintptr, n int) []uint32 {
	tb.Helper()
	require.NoError(tb, d.CtxSynchronize())
	cells := make([]uint32, n)
	require.NoError(tb, d.Memcpy(driver.DeviceToHost(cells, addr)))
	return cells
}

// Block keeps the stream's later work from starting until release is called, which
// the end of the test does too. On a GPU, block one stream at a time: the driver
// runs host functions on a single thread.
func Block(tb testing.TB, d driver.Driver, stream uintptr) (release func()) {
	tb.Helper()
	gate := make(chan struct{})
	release = sync.OnceFunc(func() { close(gate) })
	tb.Cleanup(release)
	require.NoError(tb, d.LaunchHostFunc(stream, func() { <-gate }))
	return release
}
