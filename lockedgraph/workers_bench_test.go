package lockedgraph_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// workload is a kind of step.
type workload struct {
	name      string
	kernels   int  // small ones, each with an argument that changes
	gemms     bool // a small cuBLAS product comes before each
	workspace bool // cuBLAS is given a workspace, and so its graphs allocate none
	ahead     bool // a worker waits only after all its steps
}

var workloads = []workload{
	{name: "64-kernels", kernels: benchKernels},
	{name: "64-kernels-ahead", kernels: benchKernels, ahead: true},
	{name: "8-kernels", kernels: 8},
	{name: "cublas", kernels: 8, gemms: true},
	{name: "cublas-workspace", kernels: 8, gemms: true, workspace: true},
}

// worker is a client of a server, with a stream and memory of its own.
type worker struct {
	*rig
	workload
	stream   *lockedgraph.Stream
	cell     *lockedgraph.Buffer
	gemm     func(stream uintptr) error
	replayer *lockedgraph.Replayer[int]
	raw      bare
	rawExec  uintptr
}

func newWorkers(r *rig, load workload, n int) (workers []*worker) {
	for range n {
		w := &worker{rig: r, workload: load, stream: r.stream(), cell: r.cell(), raw: newBare(r)}
		if load.gemms {
			w.addCuBLAS()
		}
		w.replayer = withReplayer(r, lockedgraph.ReplayConfig{}, replayPart{
			Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error { return w.queue(s, 1) },
		}).Replayer
		r.ok(errors.Join(w.queue(w.stream, 0), w.stream.Synchronize()))
		graph, err := w.raw.record(w.queueBare)
		r.ok(err)
		w.rawExec, err = r.drv.GraphInstantiate(graph)
		r.ok(errors.Join(err, r.drv.GraphDestroy(graph)))
		r.Cleanup(func() { r.ok(r.drv.GraphExecDestroy(w.rawExec)) })
		workers = append(workers, w)
	}
	return workers
}

func (w *worker) addCuBLAS() {
	const n, size = 32, 4 << 20
	b, err := w.dev.Alloc(w.ctx, 2*size)
	w.ok(errors.Join(err, w.stream.Fill(b, 0)))
	p := gputest.Product{Size: 4, M: n, N: n, K: n, Alpha: driver.Float32(1), A: b.Addr(), B: b.Addr(), C: b.Addr() + 4*n*n}
	if w.workspace {
		p.Workspace, p.WorkspaceSize = b.Addr()+size, size
	}
	multiply := gputest.CuBLAS(w, w.drv)
	w.gemm = func(stream uintptr) error { return multiply(stream, p) }
}

func (w *worker) queue(s *lockedgraph.Stream, v uint32) error {
	k := w.add(w.cell, v)
	return repeat(w.kernels, func(int) error {
		if w.gemms {
			return errors.Join(s.Do(w.gemm), s.Launch(k))
		}
		return s.Launch(k)
	})
}

func (w *worker) queueBare(stream uintptr) error {
	return repeat(w.kernels, func(int) error {
		if w.gemms {
			return errors.Join(w.gemm(stream), w.drv.LaunchKernel(w.raw.kernel, stream))
		}
		return w.drv.LaunchKernel(w.raw.kernel, stream)
	})
}

// recapture is what the cache does for a step, through the driver alone and with no lock.
func (w *worker) recapture(v uint32) error {
	w.raw.kernel.Args[1] = uint64(v)
	return w.stream.Do(func(stream uintptr) error {
		graph, err := w.raw.record(w.queueBare)
		if err != nil {
			return err
		}
		return errors.Join(w.drv.GraphExecUpdate(w.rawExec, graph), w.drv.GraphLaunch(w.rawExec, stream), w.drv.GraphDestroy(graph))
	})
}

// BenchmarkWorkers has each worker queue a step and wait for it, again and again. For
// each way to queue it, it reports the median time until the call returns ("host"), and
// the time for a step with all workers' steps counted ("step").
func BenchmarkWorkers(b *testing.B) {
	for _, load := range workloads {
		for _, n := range []int{1, 2, 8} {
			b.Run(fmt.Sprintf("%s/workers=%d", load.name, n), func(b *testing.B) { benchWorkers(b, load, n) })
		}
	}
}

func benchWorkers(b *testing.B, load workload, n int) {
	steps := 96 / n
	r := benchCache(b, lockedgraph.CacheConfig{})
	workers := newWorkers(r.rig, load, n)
	ways := []struct {
		name string
		step func(w *worker, v uint32) error
	}{
		{"plain", func(w *worker, v uint32) error { return w.queue(w.stream, v) }},
		{"replayer", func(w *worker, _ uint32) error { return w.replayer.Run(r.ctx, w.stream, 0) }},
		{"shared-replayer", func(w *worker, _ uint32) error { return workers[0].replayer.Run(r.ctx, w.stream, 0) }},
		{"cache", func(w *worker, v uint32) error {
			return r.cache.Run(r.ctx, w.stream, lockedgraph.CacheAlways, func(*lockedgraph.Capture) error { return w.queue(w.stream, v) })
		}},
		{"bare-cache", (*worker).recapture},
	}
	var rivals []rival
	host := make([][][]time.Duration, len(ways))
	for i, way := range ways {
		host[i] = make([][]time.Duration, n)
		rivals = append(rivals, rival{way.name + "-step", func(timed func(func() error)) {
			timed(func() error {
				r.inParallel(n, func(id int) error {
					return repeat(steps, func(step int) error {
						start := time.Now()
						err := way.step(workers[id], uint32(step))
						host[i][id] = append(host[i][id], time.Since(start))
						if load.ahead && step < steps-1 {
							return err
						}
						return errors.Join(err, workers[id].stream.Synchronize())
					})
				})
				return nil
			})
		}})
	}
	medians(b, n*steps, rivals)
	for i, way := range ways {
		times := slices.Sorted(slices.Values(slices.Concat(host[i]...)))
		b.ReportMetric(times[len(times)/2].Seconds()*1e6, way.name+"-host-us")
	}
}

// BenchmarkLaunchBesideAFree is the slowest of 20 launches on an idle stream, a millisecond
// apart, while another stream runs a kernel of 100 ms: with no free, just after the
// driver's own, and just after Buffer.Close.
func BenchmarkLaunchBesideAFree(b *testing.B) {
	const size = 64 << 20
	r := newRig(b, gputest.GPU(b))
	other, k := r.stream(), r.add(r.cell(), 1)
	r.ok(errors.Join(other.Launch(k), r.s.Launch(r.spin(0))))
	slowest := map[string][]time.Duration{}
	for b.Loop() {
		for _, name := range []string{"nothing", "driver", "Close"} {
			buffer, err := r.dev.Alloc(r.ctx, size)
			r.ok(err)
			addr, err := r.drv.MemAlloc(size)
			r.ok(errors.Join(err, r.s.Launch(r.spin(100*time.Millisecond))))
			free := sync.OnceValue(func() error { return r.drv.MemFree(addr) })
			switch name {
			case "driver":
				async(free)
			case "Close":
				r.ok(buffer.Close())
			}
			var worst time.Duration
			for range 20 {
				time.Sleep(time.Millisecond)
				start := time.Now()
				r.ok(other.Launch(k))
				worst = max(worst, time.Since(start))
			}
			slowest[name] = append(slowest[name], worst)
			r.ok(errors.Join(free(), buffer.Close(), r.dev.Synchronize(r.ctx)))
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, times := range slowest {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1e6, name+"-us")
	}
}
