package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/watchsim"
)

// serve runs the server in each mode, under the watcher.
func serve(t *testing.T, b backend, options watch.Options, requests int) {
	for mode, want := range map[string]string{
		"on": `[1-9]\d* replays, of which 0 verified`, "verify": `of which [1-9]\d* verified`, "off": ` 0 replays`,
	} {
		t.Run(mode, func(t *testing.T) {
			t.Setenv("GRAPHVET_REPLAY", mode)
			w, err := watch.Start(options)
			require.NoError(t, err)
			var out strings.Builder
			assert.NoError(t, run(t.Context(), &out, b, requests))
			assert.NoError(t, w.Stop())
			assert.Empty(t, w.Findings())
			assert.Contains(t, out.String(), "every result is right")
			assert.Regexp(t, want, out.String())
			t.Log(out.String())
		})
	}
}

func TestOnTheSimulator(t *testing.T) {
	s := newSimulator()
	serve(t, simulated(s), watch.Options{Source: watchsim.Source(s)}, 4)
	assert.NoError(t, s.Leaks())
}

func TestOnCuBLAS(t *testing.T) {
	gputest.BLAS(t, gputest.GPU(t)) // to skip without them
	serve(t, onGPU(), watch.Options{}, 25)
}

func TestAWrongResultIsNoticed(t *testing.T) {
	s := newSimulator()
	s.RegisterKernel("set", func(l *sim.Launch) { sim.Mem[int32](l, l.Args[0], 1)[0] = 0 })
	assert.ErrorContains(t, run(t.Context(), new(strings.Builder), simulated(s), 1), "wrong result")
	assert.ErrorContains(t, run(t.Context(), new(strings.Builder), simulated(s), 0), "at least 1")
	assert.NoError(t, s.Leaks())
}
