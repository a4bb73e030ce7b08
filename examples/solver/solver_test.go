package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// onTheHost solves the same problem with no device, and counts the thermostat's switches.
func onTheHost(steps int) (u []float32, switches int) {
	u, next, tooHot := make([]float32, cells), make([]float32, cells), false
	spread := func() {
		for range sweeps {
			for i := 1; i < cells-1; i++ {
				next[i] = u[i] + float32(rate*(u[i-1]+u[i+1]-float32(2*u[i])))
			}
			u, next = next, u
		}
	}
	for step := 1; step <= steps; step++ {
		power := 1 + float32(step%64)/64
		if tooHot {
			power /= 16
		}
		u[heater] += power
		spread()
		if tooHot != (u[sensor] > setPoint) {
			tooHot = !tooHot
			switches++
		}
		spread()
	}
	return u, switches
}

func testSolver(t *testing.T, drv driver.Driver) {
	const steps = 300
	t.Setenv("GRAPHVET_REPLAY", "")
	want, switches := onTheHost(steps)
	require.Greater(t, switches, 2, "the part that is not captured must matter")
	for _, graphs := range []bool{false, true} {
		got, err := solve(t.Context(), drv, steps, graphs)
		require.NoError(t, err)
		assert.Equal(t, driver.View[uint32](want), driver.View[uint32](got.temperatures), "graphs: %v", graphs)
		assert.Equal(t, steps, got.readings)
		if !graphs {
			assert.Zero(t, got.stats.Captures)
			continue
		}
		assert.EqualValues(t, 2*(steps-2), got.stats.Replays)
		require.Len(t, got.stats.Fallbacks, 1)
		assert.Equal(t, "thermostat", got.stats.Fallbacks[0].Part)
		assert.Equal(t, lockedgraph.FallbackWaits, got.stats.Fallbacks[0].Reason)
	}
}

func TestOnTheSimulator(t *testing.T) {
	s := newSimulator()
	testSolver(t, s)
	assert.NoError(t, s.Leaks())
}

func TestOnTheGPU(t *testing.T) { testSolver(t, gputest.GPU(t)) }

func TestOutput(t *testing.T) {
	var out strings.Builder
	require.NoError(t, compare(t.Context(), &out, newSimulator(), 5))
	assert.Contains(t, out.String(), "bit-identical")
	assert.ErrorContains(t, compare(t.Context(), &out, newSimulator(), 0), "-steps")
}
