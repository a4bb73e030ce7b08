package lockedgraph_test

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

func TestCopiesAndKernelArguments(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		both, err := r.dev.Alloc(r.ctx, 24)
		r.ok(err)
		staging, err := r.dev.AllocHost(r.ctx, 16)
		r.ok(err)
		assert.Equal(t, 24, both.Len())
		x, y := both.Slice(0, 12), lockedgraph.DeviceMemory(both.Addr()+12, 12)

		saxpy := r.kernel("saxpy", lockedgraph.Value[int32](3), lockedgraph.Value[float32](-0.5), lockedgraph.Ptr(x), lockedgraph.Ptr(y))
		saxpy.Block.X = 32
		r.ok(errors.Join(
			r.s.Copy(x, lockedgraph.Host([]float32{2, 4, 6})),
			r.s.Copy(y, x),
			r.s.Launch(saxpy),
			r.s.Fill(both.Slice(20, 4), 0),
			r.s.Copy(both.Slice(0, 0), lockedgraph.Host([]byte(nil))),
			r.s.Copy(staging.Slice(4, 12), y),
			r.s.Synchronize()))
		assert.Equal(t, []float32{1, 2, 0}, driver.View[float32](staging.Bytes())[1:])

		r.ok(errors.Join(both.Close(), staging.Close()))
		assert.Zero(t, both.Addr())
		assert.Nil(t, staging.Bytes())
	})
}

func TestGraphReadsGoMemoryAtEachLaunch(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, in, out := r.cell(), make([]uint32, 1), make([]uint32, 1)
		x, err := r.s.WithCapture(r.ctx, func(*lockedgraph.Capture) error {
			return errors.Join(r.s.Copy(cell, lockedgraph.Host(in)), r.s.Launch(r.add(cell, 1)), r.s.Copy(lockedgraph.Host(out), cell))
		})
		r.ok(err)
		r.ok(cell.Close()) // the executable keeps it
		for i := range uint32(3) {
			in[0] = 10 * i
			r.ok(errors.Join(r.dev.Synchronize(r.ctx), x.Launch(r.s), r.s.Synchronize()))
			assert.Equal(t, 10*i+1, out[0])
		}
	})
}

func collected[T any](p weak.Pointer[T]) bool {
	for range 3 { // an unpinned object survives the cycle that is in progress
		runtime.GC()
	}
	return p.Value() == nil
}

func TestGoMemoryIsPinnedUntilTheLastLaunchEnds(t *testing.T) {
	type block = [256]uint32
	ways := map[string]func(c *lockedgraph.Capture, b *block) error{
		"Keep":        func(c *lockedgraph.Capture, b *block) error { return c.Keep(lockedgraph.Host(b[:])) },
		"Pin pointer": func(c *lockedgraph.Capture, b *block) error { return c.Pin(b) },
		"Pin slice":   func(c *lockedgraph.Capture, b *block) error { return c.Pin(b[:]) },
	}
	for name, pin := range ways {
		for _, end := range []string{"close", "update"} {
			t.Run(name+"/"+end, func(t *testing.T) {
				onSim(t, func(t *testing.T, r *rig) {
					k := r.add(r.cell(), 1)
					plain := r.graph(k)
					var mem weak.Pointer[block]
					x, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
						b := new(block)
						mem = weak.Make(b)
						return errors.Join(pin(c, b), r.s.Launch(k))
					})
					r.ok(err)
					assert.False(t, collected(mem), "the executable is open")

					release := r.sim.Hold()
					r.ok(x.Launch(r.s))
					if end == "close" {
						r.ok(x.Close())
					} else {
						r.ok(x.Update(plain))
					}
					synctest.Wait()
					assert.False(t, collected(mem), "a launch is in flight")
					release()
					synctest.Wait()
					assert.True(t, collected(mem))
				})
			})
		}
	}
}

func TestClosedBufferLivesWhileAnyGraphUsesIt(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		allocated := func() int {
			r.ok(r.dev.Synchronize(r.ctx))
			return r.sim.Live().DeviceAllocs
		}
		cell := r.cell()
		g := r.graph(r.add(cell, 1))
		clone, err := g.Clone()
		r.ok(err)
		parent, err := r.dev.NewGraph()
		r.ok(errors.Join(err, errOf(parent.AddGraph(clone))))
		x, err := parent.Instantiate()
		r.ok(err)

		r.ok(cell.Close())
		v := violation(t, r.s.Launch(r.add(cell, 1)), "use-after-destroy", lockedgraph.ErrClosed)
		assert.Equal(t, "close", v.Previous.Action)
		violation(t, errOf(g.AddFill(cell, 0)), "use-after-destroy", lockedgraph.ErrClosed)
		for _, user := range []interface{ Close() error }{g, clone, parent, x} {
			r.ok(x.Launch(r.s))
			assert.Equal(t, 1, allocated())
			r.ok(user.Close())
		}
		assert.Zero(t, allocated())
	})
}

// This is what makes it safe to release device memory without tracking launches.
func TestFreeWaitsForWorkInFlight(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		const size = 64 << 20 // too large to share its pages with another allocation
		for _, kind := range []string{"device", "host"} {
			result := r.cell()
			var temp interface {
				Slice(offset, size int) lockedgraph.Region
				Close() error
			}
			var err error
			if kind == "device" {
				temp, err = r.dev.Alloc(r.ctx, r.size(size, 4))
			} else {
				temp, err = r.dev.AllocHost(r.ctx, r.size(size, 4))
			}
			r.ok(err)
			r.ok(errors.Join(r.s.Launch(r.store(result, 7)), r.s.Launch(r.spin(20*time.Millisecond)),
				r.s.Copy(temp.Slice(0, 4), result), r.s.Fill(result, 0), r.s.Copy(result, temp.Slice(0, 4)), temp.Close()))
			r.ok(r.s.Synchronize())
			assert.EqualValues(t, 7, r.read(result), kind)
		}
	})
}

func TestAllocWaitsForPendingFreesWhenMemoryIsShort(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		only := r.cell()
		defer r.sim.Inject(func(c sim.Call) error {
			if c.Name == "cuMemFree" {
				time.Sleep(time.Second)
			}
			if c.Name == "cuMemAlloc" && r.sim.Live().DeviceAllocs > 0 {
				return driver.ErrOutOfMemory
			}
			return nil
		})()
		require.ErrorIs(t, errOf(r.dev.Alloc(r.ctx, 4)), driver.ErrOutOfMemory)
		r.ok(only.Close())
		r.ok(errOf(r.dev.Alloc(r.ctx, 4)))
	})
}

func TestFailedDeferredFreeIsReturnedByClose(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		r.sim.FailNext("cuMemFree", driver.ErrUnknown)
		r.ok(r.cell().Close())
		assert.ErrorIs(t, r.dev.Close(), driver.ErrUnknown)
	})
}
