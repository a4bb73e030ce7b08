package lockedgraph_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/ebitengine/purego"

	"github.com/graphvet/graphvet/internal/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

const benchKernels = 64

// contender is one way to do the same work.
type contender struct {
	name string
	run  func() error
}

// compare times batches of each contender in turn, so that drift hits all alike,
// and reports each one's median per call and its ratio to the first. idle runs,
// untimed, after every batch.
func compare(b *testing.B, batch int, idle func() error, contenders ...contender) {
	times := make([][]float64, len(contenders))
	for round := 0; b.Loop(); round++ {
		for j := range contenders {
			i := (round + j) % len(contenders)
			run, start := contenders[i].run, time.Now()
			for range batch {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
			times[i] = append(times[i], float64(time.Since(start))/float64(batch))
			if err := idle(); err != nil {
				b.Fatal(err)
			}
		}
	}
	median := func(i int) float64 { slices.Sort(times[i]); return times[i][len(times[i])/2] }
	b.ReportMetric(0, "ns/op")
	for i, c := range contenders {
		b.ReportMetric(median(i), c.name+"-ns")
		if i > 0 {
			b.ReportMetric(median(i)/median(0), c.name+"/"+contenders[0].name)
		}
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

func (b bare) capture() (exec uintptr, err error) {
	if err := errors.Join(b.drv.StreamBeginCapture(b.stream, driver.ModeThreadLocal), b.launchAll(b.stream)); err != nil {
		return 0, err
	}
	graph, err := b.drv.StreamEndCapture(b.stream)
	if err != nil {
		return 0, err
	}
	exec, err = b.drv.GraphInstantiateWithFlags(graph, 0)
	return exec, errors.Join(err, b.drv.GraphDestroy(graph))
}

// onPreparedThread runs fn where the context is current, as a bare C call expects.
func onPreparedThread(r *rig, fn func()) {
	r.ok(r.stream().Do(func(uintptr) error { fn(); return nil }))
}

// BenchmarkLaunch launches one 64-kernel executable on one stream: by calling the
// C function through purego, through package cuda, and with Exec.Launch.
func BenchmarkLaunch(b *testing.B) {
	r := newRig(b, gputest.GPU(b))
	lib, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	r.ok(err)
	cuGraphLaunch, err := purego.Dlsym(lib, "cuGraphLaunch")
	r.ok(err)
	x := r.exec(slices.Repeat([]lockedgraph.Kernel{r.add(r.cell(), 1)}, benchKernels)...)
	args := make([]uintptr, 2) // the same handles for all three, since no two executables cost quite the same
	r.ok(errors.Join(
		//graphvet:ignore handle-escape the baseline is the bare call, and no other goroutine has these
		x.Do(func(raw uintptr) error { args[0] = raw; return nil }),
		//graphvet:ignore handle-escape as above
		r.s.Do(func(raw uintptr) error { args[1] = raw; return nil })))

	contenders := []contender{
		{"bare", func() error {
			if code, _, _ := purego.SyscallN(cuGraphLaunch, args...); int32(code) != 0 {
				return driver.Code(code)
			}
			return nil
		}},
		{"driver", func() error { return r.drv.GraphLaunch(args[0], args[1]) }},
		{"locked", func() error { return x.Launch(r.s) }},
	}
	// The first launches after a wait find the processor's caches cold.
	b.Run("bursts-of-16", func(b *testing.B) { onPreparedThread(r, func() { compare(b, 16, r.s.Synchronize, contenders...) }) })
	b.Run("bursts-of-128", func(b *testing.B) { onPreparedThread(r, func() { compare(b, 128, r.s.Synchronize, contenders...) }) })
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
