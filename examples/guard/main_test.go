package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
)

func check(t *testing.T, b *binding) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), b, &out))
	assert.Regexp(t, `(?s)stream-writer: .*Refused submit.*Previous capture.*capture-unsafe: cuMemAlloc .*replay wrote \[1 2\]`, out.String())
}

func TestOnTheSimulator(t *testing.T) { check(t, simulate(gputest.Sim(t))) }

func TestOnAGPU(t *testing.T) {
	gputest.GPU(t)
	b, err := load()
	require.NoError(t, err)
	check(t, b)
}
