package lockedgraph_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/lockedgraph"
)

// viaScratch appends a digit to the cell, by way of memory that it allocates on s and gives to free.
func (r *rig) viaScratch(s *lockedgraph.Stream, cell *lockedgraph.Buffer, d uint32, free func(*lockedgraph.Buffer) error) error {
	b, err := s.Alloc(4)
	if err != nil {
		return err
	}
	return errors.Join(s.Copy(b, cell), s.Launch(r.digit(b, d)), s.Copy(cell, b), free(b))
}

func TestAllocInStreamOrder(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, side := r.cell(), r.stream()
		r.ok(r.viaScratch(r.s, cell, 1, r.s.Free))
		r.ok(r.viaScratch(r.s, cell, 2, (*lockedgraph.Buffer).Close))
		x, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
			return errors.Join(r.viaScratch(r.s, cell, 3, r.s.Free), c.Fork(side), r.viaScratch(side, cell, 4, (*lockedgraph.Buffer).Close))
		})
		r.ok(errors.Join(err, x.Launch(r.s), x.Launch(r.s)))
		assert.EqualValues(t, 123434, r.read(cell))
	})
}

func TestAllocInStreamOrderWaitsForNothing(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		cell, other, start := r.cell(), r.stream(), time.Now()
		r.ok(other.Launch(r.spin(time.Second)))
		r.ok(errOf(r.s.CaptureGraph(r.ctx, func(*lockedgraph.Capture) error {
			return errors.Join(r.s.Launch(r.spin(0)), <-async(func() error { return r.viaScratch(other, cell, 1, other.Free) }))
		}, lockedgraph.WithMode(lockedgraph.Global))))
		assert.Zero(t, time.Since(start))
		assert.Equal(t, 1, r.sim.Live().DeviceAllocs)
	})
}

func TestFreeLeavesWhatIsStillInUse(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		b, err := r.s.Alloc(4)
		r.ok(err)
		x := r.exec(r.store(b, 1))
		r.ok(errors.Join(r.s.Free(b), r.s.Free(r.cell()), x.Launch(r.s), r.dev.Synchronize(r.ctx)))
		assert.Equal(t, 1, r.sim.Live().DeviceAllocs)
		violation(t, r.s.Free(b), "use-after-destroy", lockedgraph.ErrClosed)
		r.ok(errors.Join(x.Close(), r.dev.Synchronize(r.ctx)))
		assert.Zero(t, r.sim.Live().DeviceAllocs)
	})
}

func TestACapturesBufferStaysInIt(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		older, other, g := r.cell(), r.stream(), r.graph(r.spin(0))
		var b *lockedgraph.Buffer
		_, err := r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) (err error) {
			violation(t, r.s.Free(older), "capture-unsafe", lockedgraph.ErrInCapture)
			b, err = r.s.Alloc(4)
			violation(t, errOf(g.AddFill(b, 0)), "handle-escape", lockedgraph.ErrInCapture)
			violation(t, <-async(func() error { return other.Fill(b, 0) }), "handle-escape", lockedgraph.ErrInCapture)
			violation(t, <-async(func() error { return other.Free(b) }), "handle-escape", lockedgraph.ErrInCapture)
			return err
		})
		assert.ErrorContains(t, err, "does not free")
		violation(t, r.s.Fill(b, 0), "use-after-destroy", lockedgraph.ErrClosed)
		r.usable(r.s)
	})
}

func TestReplayWithScratchMemory(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell := r.cell()
		step := withReplayer(r, verifying(2),
			replayPart{Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error { return r.viaScratch(s, cell, 1, s.Free) }},
			replayPart{Name: "keeps", Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error { return errOf(s.Alloc(4)) }})
		step.steps(0, 0, 0, 0, 0)
		assert.EqualValues(t, 11111, r.read(cell))
		assert.Equal(t, replayStats{
			Plain: 6, Captures: 1, Replays: 3, Keys: 1, Fallbacks: []lockedgraph.Fallback{{Part: "keeps", Reason: lockedgraph.FallbackAllocates}},
		}, step.counted())
		assert.EqualValues(t, 1, step.Verified(), "each capture's own addresses are no difference")
	})
}
