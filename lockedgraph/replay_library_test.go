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

// cuBLAS picks its kernel by the shape, and some of those have clusters. Most are a
// graph of one node, so they meet in one slot of the cache.
func TestCacheIsRightForCuBLASInEveryShape(t *testing.T) {
	const size, halfOne = 4096, 0x3c00
	r := withCache(newRig(t, gputest.GPU(t)), lockedgraph.CacheConfig{})
	multiply := gputest.CuBLAS(t, r.drv)
	ones, err := r.dev.Alloc(r.ctx, 2*size*size)
	r.ok(errors.Join(err, r.s.Copy(ones, lockedgraph.Host(slices.Repeat([]uint16{halfOne}, size*size)))))
	out, err := r.dev.Alloc(r.ctx, 2*size*size)
	r.ok(err)
	for range 2 {
		for _, shape := range [][2]int{{16, 16}, {1024, 1024}, {4096, 4096}, {4096, 8}, {256, 4096}, {2048, 512}, {4096, 128}, {33, 7}} {
			const k, want = 256, 0x5c00 // 256 as a half
			p := gputest.Product{Size: 2, M: shape[0], N: shape[1], K: k, Alpha: halfOne, A: ones.Addr(), B: ones.Addr(), C: out.Addr()}
			r.ok(errors.Join(r.s.Fill(out, 0), r.cache.Run(r.ctx, r.s, lockedgraph.CacheAlways, func(c *lockedgraph.Capture) error {
				return c.DoWith([]lockedgraph.Memory{ones, out}, func(stream uintptr) error { return multiply(stream, p) })
			})))
			got := make([]uint16, p.M*p.N)
			r.ok(r.s.Copy(lockedgraph.Host(got), out.Slice(0, 2*len(got))))
			got = slices.Compact(got)
			assert.Equal(t, []uint16{want}, got[:min(len(got), 4)], "shape %v", shape)
		}
	}
	t.Log(r.cache)
}

func TestReplayKnowsABufferWhoseAddressThePartTakes(t *testing.T) {
	each(t, func(_ *testing.T, r *rig) {
		l := newLayer(r)
		l.checkReplacedWeight(func(_ context.Context, s *lockedgraph.Stream, _ int) error { return s.Do(l.multiply) }, func() {})
	})
}
