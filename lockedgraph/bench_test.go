package lockedgraph_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

const benchKernels = 64

// rival is one side of a comparison. It makes one round, and times what counts.
type rival struct {
	name  string
	round func(timed func(func() error))
}

// medians lets the rivals take turns, so that drift hits all alike. It reports and
// returns each one's median round, in microseconds for an operation.
func medians(b *testing.B, opsPerRound int, rivals []rival) (us []float64) {
	rounds := make([][]time.Duration, len(rivals))
	for order := rand.New(rand.NewPCG(0, 0)); b.Loop(); {
		for _, i := range order.Perm(len(rivals)) { // or the driver's periodic work could always hit the same one
			var total time.Duration
			rivals[i].round(func(fn func() error) {
				start := time.Now()
				err := fn()
				total += time.Since(start)
				if err != nil {
					b.Fatal(err)
				}
			})
			rounds[i] = append(rounds[i], total)
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, times := range rounds {
		slices.Sort(times)
		us = append(us, times[len(times)/2].Seconds()*1e6/float64(opsPerRound))
		b.ReportMetric(us[i], rivals[i].name+"-us")
	}
	return us
}

// contest also reports how many times faster than the first each other rival is.
func contest(b *testing.B, opsPerRound int, rivals ...rival) {
	us := medians(b, opsPerRound, rivals)
	for i, c := range rivals[1:] {
		b.ReportMetric(us[0]/us[i+1], c.name+"-speedup")
	}
}

// contender is one way to make a call.
type contender struct {
	name string
	run  func() error
}

// compare times batches of calls, and reports each contender's ratio to the first.
// idle runs, untimed, after every batch.
func compare(b *testing.B, batch int, idle func() error, contenders ...contender) {
	var rivals []rival
	for _, c := range contenders {
		rivals = append(rivals, rival{c.name, func(timed func(func() error)) {
			timed(func() (err error) {
				for i := 0; i < batch && err == nil; i++ {
					err = c.run()
				}
				return err
			})
			if err := idle(); err != nil {
				b.Fatal(err)
			}
		}})
	}
	us := medians(b, batch, rivals)
	for i, c := range contenders[1:] {
		b.ReportMetric(us[i+1]/us[0], c.name+"/"+contenders[0].name)
	}
}

// bare is a stream and a kernel that only the driver knows of, on a thread where
// the context is current already.
type bare struct {
	drv    driver.Driver
	stream uintptr
	kernel driver.Kernel
}

func newBare(r *rig) bare {
	runtime.LockOSThread()
	previous, err := r.drv.MakeCurrent()
	r.ok(err)
	stream, err := r.drv.StreamCreate(driver.StreamNonBlocking)
	r.ok(err)
	r.Cleanup(func() {
		defer runtime.UnlockOSThread()
		r.ok(errors.Join(r.drv.StreamDestroy(stream), r.drv.RestoreCurrent(previous)))
	})
	return bare{r.drv, stream, gputest.Load(r, r.drv).Add(gputest.Cells(r, r.drv, 1), 1)}
}

func (b bare) launchAll(stream uintptr) error {
	return repeat(benchKernels, func(int) error { return b.drv.LaunchKernel(b.kernel, stream) })
}

// record returns the graph of what queue queues.
func (b bare) record(queue func(stream uintptr) error) (graph uintptr, err error) {
	if err := b.drv.StreamBeginCapture(b.stream, driver.ModeThreadLocal); err != nil {
		return 0, err
	}
	queueErr := queue(b.stream)
	graph, err = b.drv.StreamEndCapture(b.stream)
	return graph, errors.Join(queueErr, err)
}

func (b bare) capture() (exec uintptr, err error) {
	graph, err := b.record(b.launchAll)
	if err != nil {
		return 0, err
	}
	exec, err = b.drv.GraphInstantiateWithFlags(graph, 0)
	return exec, errors.Join(err, b.drv.GraphDestroy(graph))
}

// BenchmarkWithCapture captures and instantiates 64 kernels: with the driver alone,
// with Stream.Launch for each, and with one Capture.Do round all of them.
func BenchmarkWithCapture(b *testing.B) {
	r := newRig(b, gputest.GPU(b))
	raw := newBare(r)
	destroy := func() error { return nil }
	withCapture := func(body func(*lockedgraph.Capture) error) func() error {
		return func() error {
			x, err := r.s.WithCapture(r.ctx, body)
			destroy = x.Close
			return err
		}
	}
	compare(b, 1, func() error { return destroy() },
		contender{"bare", func() error {
			exec, err := raw.capture()
			destroy = func() error { return r.drv.GraphExecDestroy(exec) }
			return err
		}},
		contender{"launch", withCapture(launches(slices.Repeat([]lockedgraph.Kernel{r.add(r.cell(), 1)}, benchKernels)...))},
		contender{"do", withCapture(func(c *lockedgraph.Capture) error { return c.Do(raw.launchAll) })})
}
