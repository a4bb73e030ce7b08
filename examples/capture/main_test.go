package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

func check(t *testing.T, drv driver.Driver) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), drv, &out))
	assert.Contains(t, out.String(), "captured 4 nodes")
	assert.Contains(t, out.String(), "replay 3: [372 497 622 747 872 997 1122 1247]\nok\n")
}

func TestOnTheSimulator(t *testing.T) {
	s := simulator()
	check(t, s)
	assert.NoError(t, s.Leaks())
}

func TestOnAGPU(t *testing.T) { check(t, gputest.GPU(t)) }

func TestWrongResultIsAnError(t *testing.T) {
	s := simulator()
	s.RegisterKernel("sum", func(*sim.Launch) {})
	assert.ErrorContains(t, run(t.Context(), s, new(strings.Builder)), "should be")
}
