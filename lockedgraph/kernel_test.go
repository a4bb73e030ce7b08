package lockedgraph_test

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// load adds a kernel to those that the rig knows.
func (r *rig) load(name string) *lockedgraph.Function {
	image := gputest.PTX
	if name == "cluster" {
		image = gputest.ClusterPTX
	}
	module, err := r.dev.LoadModule(r.ctx, image)
	if name == "cluster" {
		gputest.SkipWithoutClusters(r, err)
	}
	r.ok(err)
	r.funcs[name], err = module.Function(r.ctx, name)
	r.ok(err)
	return r.funcs[name]
}

func (r *rig) affine(cell *lockedgraph.Buffer, m uint8, a uint32) lockedgraph.Kernel {
	return r.kernel("affine", lockedgraph.Struct(gputest.Affine{M: m, P: uint64(cell.Addr()), A: a}, cell))
}

// everyWay runs the kernel as a launch, in a capture, as a node and as a change of one, and calls check after each.
func (r *rig) everyWay(k lockedgraph.Kernel, check func()) {
	r.Helper()
	g, err := r.dev.NewGraph()
	r.ok(err)
	node, err := g.AddKernel(k)
	r.ok(err)
	built, err := g.Instantiate()
	r.ok(err)
	for _, run := range []func(*lockedgraph.Stream) error{
		func(s *lockedgraph.Stream) error { return s.Launch(k) }, r.exec(k).Launch, built.Launch,
		func(s *lockedgraph.Stream) error {
			return built.SetAndLaunch(s, lockedgraph.NodeKernel{Node: node, Kernel: k})
		},
	} {
		r.ok(run(r.s))
		check()
	}
}

// holdsOnce checks a cell, and sets it back to 0.
func (r *rig) holdsOnce(cell *lockedgraph.Buffer, want uint32) func() {
	return func() {
		assert.Equal(r, want, r.read(cell))
		r.ok(r.s.Fill(cell, 0))
	}
}

func TestStructByValue(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.load("affine")
		cell := r.cell()
		k := r.affine(cell, 10, 7)
		r.everyWay(k, r.holdsOnce(cell, 7))
		r.ok(r.s.Launch(r.kernel("store", lockedgraph.Struct([1]uint64{uint64(cell.Addr())}, cell), lockedgraph.Struct([2]uint16{1, 1}))))
		assert.EqualValues(t, 0x10001, r.read(cell))

		for want, arg := range map[string]lockedgraph.Arg{
			"a struct of 16 bytes cannot be passed for a parameter of 24": lockedgraph.Struct([2]uint64{}),
			"the int32 5 cannot":     lockedgraph.Value[int32](5),
			"the zero Arg cannot":    {},
			"holds a *uint8":         lockedgraph.Struct(struct{ a [3]*byte }{}),
			"was given a *gputest":   lockedgraph.Struct(new(gputest.Affine)),
			"not empty":              lockedgraph.Struct(struct{}{}),
			"cannot reach Go memory": lockedgraph.Struct(gputest.Affine{}, lockedgraph.Host([]byte{0})),
			"the memory is nil":      lockedgraph.Struct(gputest.Affine{}, nil),
		} {
			err := r.s.Launch(r.kernel("affine", arg))
			assert.ErrorIs(t, err, lockedgraph.ErrInvalidArgument)
			assert.ErrorContains(t, err, want)
		}
		r.ok(cell.Close())
		violation(t, r.s.Launch(k), "use-after-destroy", lockedgraph.ErrClosed)
	})
}

func TestAStructsPaddingIsZero(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		type padded struct {
			a uint8
			b uint16
		}
		dirty := [2]uint16{0xff01, 2}
		cell := r.cell()
		r.ok(r.s.Launch(r.kernel("store", lockedgraph.Ptr(cell), lockedgraph.Struct(*(*padded)(unsafe.Pointer(&dirty))))))
		assert.EqualValues(t, 0x20001, r.read(cell))
		assert.Equal(t, padded{a: 1, b: 2}, *(*padded)(unsafe.Pointer(&dirty)))
	})
}

func TestLargeSharedMemory(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.load("shared")
		cell := r.cell()
		k := r.kernel("shared", lockedgraph.Ptr(cell))
		k.SharedMem = 56 << 10
		first := r.exec(k) // the limit is raised inside the capture
		for _, k.SharedMem = range []uint32{64 << 10, 1 << 10} {
			r.everyWay(k, r.holdsOnce(cell, k.SharedMem))
		}
		k.SharedMem = 1 << 20
		assert.ErrorContains(t, r.s.Launch(k), `kernel "shared" 1048576 bytes of dynamic shared memory`)
		r.ok(first.Launch(r.s))
		assert.EqualValues(t, 56<<10, r.read(cell))
	})
}

func TestClusters(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		f, cell := r.load("cluster"), r.cell()
		k := r.kernel("cluster", lockedgraph.Ptr(cell), lockedgraph.Value(10))
		k.Grid.X = 16
		for _, blocks := range []uint32{2, 16} {
			k.Func = f.WithCluster(lockedgraph.Dim3{X: blocks})
			r.everyWay(k, r.holdsOnce(cell, 10*blocks))
		}
		g := r.graph(k)
		nodes, err := g.NodesOf(f)
		r.ok(err)
		x, err := g.Instantiate()
		r.ok(err)
		k.Func = f
		assert.ErrorContains(t, x.SetAndLaunch(r.s, lockedgraph.NodeKernel{Node: nodes[0], Kernel: k}), "cannot become")
		k.Func = f.WithCluster(lockedgraph.Dim3{X: 3})
		assert.ErrorContains(t, r.s.Launch(k), "do not divide")
	})
}

func TestAnUpdateNeverKeepsOldDimensions(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(_ *testing.T, r *cacheRig) {
		f := r.load("cluster")
		k := r.kernel("cluster", lockedgraph.Ptr(r.sum), lockedgraph.Value(10))
		k.Grid.X = 8
		for _, blocks := range []uint32{2, 4, 0, 2, 8} {
			k.Func = f.WithCluster(lockedgraph.Dim3{X: blocks})
			r.run(r.s, k)
			r.holdsOnce(r.sum, 10*max(blocks, 1))()
		}
		r.load("shared")
		k = r.kernel("shared", lockedgraph.Ptr(r.sum))
		for _, k.SharedMem = range []uint32{1 << 10, 64 << 10, 2 << 10} {
			r.run(r.s, k)
			r.holdsOnce(r.sum, k.SharedMem)()
		}
	})
}

func TestClustersThatAKernelsCodeRequires(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		r.load("cluster")
		kernels := map[uint32]lockedgraph.Kernel{}
		for blocks, directive := range map[uint32]string{1: "", 2: ".reqnctapercluster 2, 1, 1\n", 4: ".reqnctapercluster 4, 1, 1\n"} {
			module, err := r.dev.LoadModule(r.ctx, bytes.Replace(gputest.ClusterPTX, []byte("{"), []byte(directive+"{"), 1))
			r.ok(err)
			k := r.kernel("cluster", lockedgraph.Ptr(r.sum), lockedgraph.Value(10))
			k.Func, err = module.Function(r.ctx, "cluster")
			r.ok(err)
			k.Grid.X = 8
			kernels[blocks] = k
		}
		for _, blocks := range []uint32{4, 1, 2, 4, 1} {
			r.run(r.s, kernels[blocks])
			r.holdsOnce(r.sum, 10*blocks)()
		}
		g := r.graph(kernels[2])
		nodes, err := g.Nodes()
		r.ok(err)
		x, err := g.Instantiate()
		r.ok(err)
		assert.ErrorContains(t, x.SetAndLaunch(r.s, lockedgraph.NodeKernel{Node: nodes[0], Kernel: kernels[1]}), "cannot become")
		kernels[2].Args[1] = lockedgraph.Value(11)
		r.ok(x.SetAndLaunch(r.s, lockedgraph.NodeKernel{Node: nodes[0], Kernel: kernels[2]}))
		r.holdsOnce(r.sum, 22)()
	})
}

func TestAnUpdateToOtherClustersIsRefused(t *testing.T) {
	for name, wrap := range map[string]func(r *rig, k lockedgraph.Kernel) *lockedgraph.Graph{
		"captured": func(r *rig, k lockedgraph.Kernel) *lockedgraph.Graph { return r.graph(k) },
		"cloned": func(r *rig, k lockedgraph.Kernel) *lockedgraph.Graph {
			g, err := r.graph(k).Clone()
			r.ok(err)
			return g
		},
		"added later": func(r *rig, k lockedgraph.Kernel) *lockedgraph.Graph {
			g := r.graph(r.spin(0))
			r.ok(errors.Join(errOf(g.Instantiate()), errOf(g.AddKernel(k))))
			return g
		},
		"in a child": func(r *rig, k lockedgraph.Kernel) *lockedgraph.Graph {
			g := r.graph(r.spin(0))
			r.ok(errOf(g.AddGraph(r.graph(k))))
			return g
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, r *rig) {
				f, cell := r.load("cluster"), r.cell()
				graph := func(blocks, v uint32) *lockedgraph.Graph {
					k := r.kernel("cluster", lockedgraph.Ptr(cell), lockedgraph.Value(v))
					k.Func, k.Grid.X = f.WithCluster(lockedgraph.Dim3{X: blocks}), 4
					return wrap(r, k)
				}
				for _, blocks := range []uint32{0, 2} {
					x, err := graph(blocks, 1).Instantiate()
					r.ok(err)
					assert.ErrorIs(t, x.Update(graph(4, 1)), driver.ErrGraphExecUpdateFailure)
					assert.ErrorIs(t, x.UpdateAndLaunch(graph(2-blocks, 1), r.s), driver.ErrGraphExecUpdateFailure)
					r.ok(x.UpdateAndLaunch(graph(blocks, 10), r.s))
					r.holdsOnce(cell, 10*max(blocks, 1))()
				}
			})
		})
	}
}

func TestSetAndLaunchIsOneStep(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		const workers = 4
		unused, rounds := r.cell(), r.size(500, 25)
		g := r.graph(r.add(unused, 1), r.spin(0), r.add(unused, 1))
		nodes, err := g.NodesOf(r.funcs["add"])
		r.ok(err)
		require.Len(t, nodes, 2)
		x, err := g.Instantiate()
		r.ok(err)
		var cells [workers]*lockedgraph.Buffer
		var streams [workers]*lockedgraph.Stream
		for i := range workers {
			cells[i], streams[i] = r.cell(), r.stream()
		}
		r.inParallel(workers, func(i int) error {
			return repeat(rounds, func(int) error {
				return x.SetAndLaunch(streams[i], lockedgraph.NodeKernel{Node: nodes[0], Kernel: r.add(cells[i], uint32(i))},
					lockedgraph.NodeKernel{Node: nodes[1], Kernel: r.add(cells[i], 1)})
			})
		})
		for i, cell := range cells {
			assert.EqualValues(t, rounds*(i+1), r.read(cell))
		}
		assert.Zero(t, r.read(unused))
	})
}

func TestSetAndLaunchKeepsWhatItUses(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		first, second := r.cell(), r.cell()
		g := r.graph(r.add(first, 1))
		r.ok(errOf(g.AddEmpty()))
		nodes, err := g.Nodes()
		r.ok(err)
		x, err := g.Instantiate()
		r.ok(err)
		set := func(n lockedgraph.Node, k lockedgraph.Kernel) lockedgraph.NodeKernel {
			return lockedgraph.NodeKernel{Node: n, Kernel: k}
		}
		good := set(nodes[0], r.add(second, 10))
		for _, bad := range []lockedgraph.NodeKernel{{}, set(nodes[1], good.Kernel), set(nodes[0], r.kernel("add"))} {
			assert.ErrorIs(t, x.SetAndLaunch(r.s, good, bad), lockedgraph.ErrInvalidArgument)
		}
		assert.ErrorIs(t, r.exec(good.Kernel).SetAndLaunch(r.s, good), lockedgraph.ErrInvalidArgument)
		r.ok(x.Launch(r.s))
		assert.EqualValues(t, 1, r.read(first), "a refusal changes nothing")

		third := r.cell()
		r.ok(errors.Join(x.SetAndLaunch(r.s, set(nodes[0], r.add(third, 1))), third.Close(), r.dev.Synchronize(r.ctx), x.Launch(r.s)))
		assert.Equal(t, 3, r.sim.Live().DeviceAllocs)
		r.ok(errors.Join(x.SetAndLaunch(r.s, good), x.Launch(r.s)))
		assert.EqualValues(t, 20, r.read(second))
		assert.Equal(t, 2, r.sim.Live().DeviceAllocs)
		r.ok(g.Close())
		violation(t, x.SetAndLaunch(r.s, good), "use-after-destroy", lockedgraph.ErrClosed)
	})
}

func TestUpload(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell := r.cell()
		x := r.exec(r.add(cell, 1))
		r.ok(errors.Join(x.Upload(r.s), x.Launch(r.stream())))
		assert.EqualValues(t, 1, r.read(cell))
		//graphvet:ignore capture-probe the mistake is made to test its refusal
		violation(t, errOf(r.s.CaptureGraph(r.ctx, func(*lockedgraph.Capture) error { return x.Upload(r.s) })), "capture-probe", lockedgraph.ErrInCapture)
	})
}

func TestPriority(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		s, err := r.dev.NewStreamWithPriority(-1)
		r.ok(errors.Join(err, s.Do(func(raw uintptr) error {
			priority, err := r.drv.StreamGetPriority(raw)
			assert.Equal(t, -1, priority)
			return err
		})))
		r.usable(s)
	})
}

func TestTiming(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		start, err := r.dev.NewTimingEvent()
		r.ok(err)
		end, err := r.dev.NewTimingEvent()
		r.ok(err)
		assert.ErrorContains(t, errOf(end.Since(start)), "never been recorded")
		assert.ErrorContains(t, errOf(end.Since(r.event())), "no timing")
		x := r.exec(r.spin(3 * time.Millisecond))
		release := (&cacheRig{rig: r}).stall(r.s)
		r.ok(errors.Join(start.Record(r.s), x.Launch(r.s), end.Record(r.s)))
		assert.ErrorIs(t, errOf(end.Since(start)), driver.ErrNotReady)
		release()
		r.ok(end.Synchronize())
		r.ok(errOf(r.s.CaptureGraph(r.ctx, func(c *lockedgraph.Capture) error {
			violation(t, end.Record(r.s), "capture-unsafe", lockedgraph.ErrInCapture)
			elapsed, err := end.Since(start)
			assert.Greater(t, elapsed, 2*time.Millisecond)
			return errors.Join(err, r.s.Launch(r.spin(0)))
		}, lockedgraph.WithMode(lockedgraph.Global))))
	})
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		e, cell := r.event(), r.cell()
		release := (&cacheRig{rig: r}).stall(r.s)
		r.ok(errors.Join(r.s.Launch(r.add(cell, 1)), e.Record(r.s)))
		for _, wait := range []func(context.Context) error{r.s.SynchronizeContext, e.SynchronizeContext} {
			ctx, cancel := context.WithTimeout(r.ctx, time.Millisecond)
			assert.ErrorIs(t, wait(ctx), context.DeadlineExceeded)
			cancel()
		}
		waiting := async(func() error { return errors.Join(e.SynchronizeContext(r.ctx), r.s.SynchronizeContext(r.ctx)) })
		r.ok(errOf(r.s.CaptureGraph(r.ctx, launches(r.spin(0)), lockedgraph.WithMode(lockedgraph.Global))))
		release()
		r.ok(<-waiting)
		assert.EqualValues(t, 1, r.read(cell))
	})
}

func TestWaitsThatTimeOutLeaveOneThreadBehind(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var inDriver atomic.Int64
		defer r.sim.Observe(func(c sim.Call) {
			if c.Name == "cuEventSynchronize" && !c.Done {
				inDriver.Add(1)
			}
		})()
		e, idle := r.event(), r.stream()
		r.ok(errors.Join(r.s.Launch(r.spin(time.Hour)), e.Record(r.s)))
		for range 50 {
			ctx, cancel := context.WithTimeout(r.ctx, time.Second)
			assert.Error(t, r.s.SynchronizeContext(ctx))
			cancel()
		}
		assert.EqualValues(t, 1, inDriver.Load())

		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		assert.Error(t, e.SynchronizeContext(ctx))
		start := time.Now()
		r.ok(errors.Join(idle.Launch(r.spin(time.Second)), e.Record(idle), e.SynchronizeContext(r.ctx)))
		assert.Equal(t, time.Second, time.Since(start), "a new record is not behind the old one")
	})
}
