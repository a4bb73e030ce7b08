package lockedgraph_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
)

const side = 16 // of a matrix

// layer is out = alpha * weight * in, by cuBLAS on a GPU.
type layer struct {
	*rig
	gemm            gputest.Gemm
	alpha           float32
	weight, in, out *lockedgraph.Buffer
}

func newLayer(r *rig) *layer {
	l := &layer{rig: r, gemm: gputest.BLAS(r, r.drv), alpha: 1}
	l.weight, l.in, l.out = l.matrix(1), l.matrix(1), l.matrix(0)
	return l
}

func (l *layer) matrix(v float32) *lockedgraph.Buffer {
	b, err := l.dev.Alloc(l.ctx, 4*side*side)
	l.ok(errors.Join(err, l.s.Copy(b, lockedgraph.Host(slices.Repeat([]float32{v}, side*side)))))
	return b
}

func (l *layer) multiply(stream uintptr) error {
	return l.gemm(stream, side, l.alpha, l.weight.Addr(), l.in.Addr(), l.out.Addr())
}

// factor is alpha times the weight that the last step used.
func (l *layer) factor() float32 {
	first := make([]float32, 1)
	l.ok(l.s.Copy(lockedgraph.Host(first), l.out.Slice(0, 4)))
	return first[0] / side
}

// checkReplacedWeight replaces the weight under a part that replays, and gives the old one's memory to someone else.
func (l *layer) checkReplacedWeight(run func(context.Context, *lockedgraph.Stream, int) error, replaced func()) {
	step := withReplayer(l.rig, lockedgraph.ReplayConfig{}, replayPart{Run: run})
	step.steps(0, 0, 0)
	assert.EqualValues(l, 1, l.factor())
	old := l.weight
	l.weight = l.matrix(2)
	replaced()
	l.ok(errors.Join(old.Close(), l.dev.Synchronize(l.ctx)))
	l.matrix(99)
	for range 3 {
		step.steps(0)
		assert.EqualValues(l, 2, l.factor())
	}
	assert.Equal(l, replayStats{Plain: 2, Captures: 2, Replays: 2, Keys: 1}, step.counted())
}

func TestReplayKnowsABufferWhoseAddressThePartTakes(t *testing.T) {
	each(t, func(_ *testing.T, r *rig) {
		l := newLayer(r)
		l.checkReplacedWeight(func(_ context.Context, s *lockedgraph.Stream, _ int) error { return s.Do(l.multiply) }, func() {})
	})
}
