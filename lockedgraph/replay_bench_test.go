package lockedgraph_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
)

// replayContest sets a replayer of the kernels beside plain launches of them. The
// baseline is the bare driver's, with the context already current.
func replayContest(b *testing.B, plain *rig, kernels []lockedgraph.Kernel, bare func(stream uintptr) error, timeTheDevice bool) {
	r := withReplayer(plain, lockedgraph.ReplayConfig{}, replayPart{Run: replayFunc(func() error {
		return repeat(len(kernels), func(i int) error { return plain.s.Launch(kernels[i]) })
	})})
	r.steps(0, 0, 0)
	const steps = 4 // too few to fill the driver's queue, which would make the host wait
	round := func(step func() error) func(func(func() error)) {
		return func(timed func(func() error)) {
			r.ok(r.s.Synchronize())
			timed(func() error {
				err := repeat(steps, func(int) error { return step() })
				if timeTheDevice {
					err = errors.Join(err, r.s.Synchronize())
				}
				return err
			})
		}
	}
	contest(b, steps, rival{"plain", round(func() error { return r.s.Do(bare) })},
		rival{"replay", round(func() error { return r.Run(r.ctx, r.s, 0) })})
}

// BenchmarkReplayHostTime is the host's time for a step of 64 small kernels.
func BenchmarkReplayHostTime(b *testing.B) {
	d := gputest.GPU(b)
	k, r := gputest.Load(b, d), newRig(b, d)
	cell := r.cell()
	bare := k.Add(cell.Addr(), 1)
	replayContest(b, r, slices.Repeat([]lockedgraph.Kernel{r.add(cell, 1)}, 64), func(stream uintptr) error {
		return repeat(64, func(int) error { return d.LaunchKernel(bare, stream) })
	}, false)
}

// BenchmarkReplayLargeKernels is the whole time for a step of four kernels that each
// stream 768 MiB.
func BenchmarkReplayLargeKernels(b *testing.B) {
	const n = 64 << 20
	d := gputest.GPU(b)
	k, r := gputest.Load(b, d), newRig(b, d)
	xy, err := r.dev.Alloc(r.ctx, 8*n)
	r.ok(err)
	r.ok(r.s.Fill(xy, 0))
	bare := k.Saxpy(n, 2, xy.Addr(), xy.Addr()+4*n)
	saxpy := r.kernel("saxpy", lockedgraph.Value[uint32](n), lockedgraph.Value[float32](2), lockedgraph.Ptr(xy), lockedgraph.Ptr(xy.Slice(4*n, 4*n)))
	saxpy.Grid, saxpy.Block = bare.Grid, bare.Block
	replayContest(b, r, slices.Repeat([]lockedgraph.Kernel{saxpy}, 4), func(stream uintptr) error {
		return repeat(4, func(int) error { return d.LaunchKernel(bare, stream) })
	}, true)
}
