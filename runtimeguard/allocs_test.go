//go:build (amd64 || arm64) && gc && !purego

package runtimeguard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/runtimeguard"
)

func TestHotPathsAllocateNothing(t *testing.T) {
	d := gputest.Sim(t)
	r := newRig(t, d, bind(d))
	x, calls := r.exec(r.graph(1)), 0
	submit := func() { _ = r.s.Submit(func(uintptr) error { calls++; return nil }) }
	assert.Zero(t, testing.AllocsPerRun(9, submit))
	assert.Zero(t, testing.AllocsPerRun(9, func() { _ = x.Launch(r.s, func(_, _ uintptr) error { calls++; return nil }) }))
	r.ok(r.capture(r.s, func(*runtimeguard.Capture) error {
		assert.Zero(t, testing.AllocsPerRun(9, submit))
		return nil
	}))
	assert.Equal(t, 30, calls)
}
