package callsite_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/rt/callsite"
)

func places(s callsite.Stack) (out []string) {
	for _, f := range s.Frames() {
		out = append(out, fmt.Sprintf("%s:%d", f.Function, f.Line))
	}
	return out
}

type probe struct{ got, want []string }

func callers() callsite.Stack {
	pcs := make([]uintptr, 100)
	return pcs[:runtime.Callers(2, pcs)]
}

func (p *probe) take(int) { p.got, p.want = places(callsite.Here()), places(callers()) }

func (p *probe) inlined() { p.take(0) }

func (p *probe) nested(n int) {
	if n == 0 {
		p.inlined()
		return
	}
	p.nested(n - 1)
}

func TestHereAgreesWithTheRuntime(t *testing.T) {
	for name, call := range map[string]func(p *probe){
		"inlined":      func(p *probe) { p.nested(3) },
		"method value": func(p *probe) { []func(int){p.take}[len(p.got)](0) },
		"deferred":     func(p *probe) { defer p.take(0) },
		"goroutine": func(p *probe) {
			done := make(chan int)
			go func(n int) { p.nested(n); done <- n }(1)
			<-done
		},
	} {
		var p probe
		call(&p)
		require.NotEmpty(t, p.got, name)
		assert.Equal(t, p.want, p.got, name)
	}
}

func TestDeepStackKeepsItsInnermostFrames(t *testing.T) {
	var p probe
	p.nested(60)
	assert.Less(t, len(p.got), len(p.want))
	assert.Equal(t, p.want[:30], p.got[:30])
}

func lent(uintptr) error { return nil }

func TestEntryNamesTheCallback(t *testing.T) {
	frames := callsite.At(callsite.Entry(lent)).Frames()
	require.Len(t, frames, 1)
	assert.Contains(t, frames[0].Function, ".lent")
}
