package lockedgraph_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/lockedgraph"
)

func TestReplayKnowsTheBuffersThatAPartNames(t *testing.T) {
	each(t, func(_ *testing.T, r *rig) {
		l := newLayer(r)
		weight, in, out := l.weight.Addr(), l.in.Addr(), l.out.Addr() // as a tensor type would keep them
		l.checkReplacedWeight(func(_ context.Context, s *lockedgraph.Stream, _ int) error {
			return s.DoWith([]lockedgraph.Memory{l.weight, l.in, l.out}, func(stream uintptr) error {
				return l.gemm(stream, side, 1, weight, in, out)
			})
		}, func() { weight = l.weight.Addr() })
	})
}

func TestNamedMemoryIsTreatedAsAnArgument(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		cell := r.cell()
		addr, uses := cell.Addr(), []lockedgraph.Memory{cell.Slice(0, 4)}
		fill := func(stream uintptr) error { return r.drv.MemsetD8Async(addr, 1, 4, stream) }
		x, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error { return c.DoWith(uses, fill) })
		r.ok(errors.Join(err, cell.Close(), r.dev.Synchronize(r.ctx), x.Launch(r.s), r.s.Synchronize()))
		assert.Equal(t, 1, r.sim.Live().DeviceAllocs)

		violation(t, r.s.DoWith(uses, func(uintptr) error { panic("it ran") }), "use-after-destroy", lockedgraph.ErrClosed)
		assert.ErrorIs(t, r.s.DoWith([]lockedgraph.Memory{nil}, fill), lockedgraph.ErrInvalidArgument)
		r.ok(errors.Join(x.Close(), r.dev.Synchronize(r.ctx)))
		assert.Zero(t, r.sim.Live().DeviceAllocs)
	})
}

func TestNamedGoMemoryIsPinnedUntilTheWorkEnds(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		release := r.sim.Hold()
		mem := make([]uint32, 64)
		first := weak.Make(&mem[0])
		r.ok(r.s.DoWith([]lockedgraph.Memory{lockedgraph.Host(mem)}, func(stream uintptr) error { return r.sim.Enqueue(stream, func() {}) }))
		runtime.GC()
		assert.NotNil(t, first.Value())
		release()
		synctest.Wait()
		runtime.GC()
		assert.Nil(t, first.Value())
	})
}
