package lockedgraph_test

import (
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

// closables makes each of the things that the driver frees only after a wait for the device.
var closables = map[string]func(r *rig) (io.Closer, error){
	"Buffer":     func(r *rig) (io.Closer, error) { return r.dev.Alloc(r.ctx, 64<<20) },
	"HostBuffer": func(r *rig) (io.Closer, error) { return r.dev.AllocHost(r.ctx, r.size(8<<20, 4)) },
	"Module":     func(r *rig) (io.Closer, error) { return r.dev.LoadModule(r.ctx, gputest.PTX) },
}

// watchFrees counts the frees, and fails the test for one that waits for the device:
// on a GPU that holds up every launch.
func (r *rig) watchFrees() *atomic.Int64 {
	var (
		frees atomic.Int64
		began atomic.Pointer[time.Time]
	)
	stop := r.sim.Observe(func(c sim.Call) {
		switch c.Name {
		case "cuMemFree", "cuMemFreeHost", "cuModuleUnload", "cuCtxSynchronize":
			if !c.Done {
				began.Store(new(time.Now()))
			} else if assert.Zero(r, time.Since(*began.Load()), "%s waited", c.Name); c.Name != "cuCtxSynchronize" {
				frees.Add(1)
			}
		}
	})
	r.Cleanup(stop)
	return &frees
}

func TestFreeNeverWaitsForRunningWork(t *testing.T) {
	const kernel = 250 * time.Millisecond
	for where, run := range map[string]func(r *rig){
		"on a stream": func(r *rig) { r.ok(r.s.Launch(r.spin(kernel))) },
		"in a graph":  func(r *rig) { r.ok(r.exec(r.spin(kernel)).Launch(r.s)) },
		"on a closed stream": func(r *rig) {
			s := r.stream()
			r.ok(errors.Join(s.Launch(r.spin(kernel)), s.Close()))
		},
		"on an adopted stream": func(r *rig) {
			raw, err := r.drv.StreamCreate(driver.StreamNonBlocking)
			r.ok(err)
			s, err := r.dev.Adopt(raw)
			r.ok(errors.Join(err, s.Launch(r.spin(kernel)), r.drv.StreamDestroy(raw)))
		},
		"of another Device on the GPU": func(r *rig) {
			other := newRig(r.TB, r.drv)
			r.ok(other.s.Launch(other.spin(kernel)))
		},
		"that keeps coming": func(r *rig) {
			streams := []*lockedgraph.Stream{r.s, r.stream()}
			r.ok(r.s.Launch(r.spin(kernel)))
			go func() {
				for i := range 8 {
					time.Sleep(kernel / 2)
					assert.NoError(r, streams[(i+1)%2].Launch(r.spin(kernel)))
				}
			}()
		},
	} {
		for what, create := range closables {
			t.Run(what+"/"+where, func(t *testing.T) {
				onSim(t, func(t *testing.T, r *rig) {
					c, err := create(r)
					r.ok(err)
					run(r)
					frees := r.watchFrees()
					r.ok(c.Close())
					time.Sleep(2 * time.Second)
					assert.EqualValues(t, 1, frees.Load(), "it is freed once the device is idle")
				})
			})
		}
	}
}

// The order of two events shows a stall, with no need for a clock: the free must not
// keep a launch and a capture back until the long kernel has ended.
func TestFreeDelaysNoLaunch(t *testing.T) {
	for what, create := range closables {
		t.Run(what, func(t *testing.T) {
			each(t, func(t *testing.T, r *rig) {
				if r.sim != nil {
					t.Skip("the simulator's free holds nobody up: see TestFreeNeverWaitsForRunningWork")
				}
				other, k := r.stream(), r.add(r.cell(), 1)
				c, err := create(r)
				r.ok(errors.Join(err, other.Launch(k), r.s.Launch(r.spin(0)), r.dev.Synchronize(r.ctx)))
				r.ok(errors.Join(r.s.Launch(r.spin(500*time.Millisecond)), c.Close()))
				var slowest time.Duration
				for range 20 {
					time.Sleep(time.Millisecond)
					start := time.Now()
					r.ok(other.Launch(k))
					slowest = max(slowest, time.Since(start))
				}
				r.ok(errOf(other.CaptureGraph(r.ctx, launches(k))))
				assert.Equal(t, runtimeguard.Busy, r.s.Probe(), "the long kernel has ended")
				t.Logf("the slowest launch took %v", slowest)
			})
		})
	}
}

func TestALaunchCannotSlipInAheadOfAFree(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		cell := r.cell()
		var launch <-chan error
		defer r.sim.Observe(func(c sim.Call) {
			if c.Name == "cuMemFree" && !c.Done {
				launch = async(func() error { return r.s.Launch(r.spin(time.Second)) })
				time.Sleep(time.Microsecond)
				assert.Empty(t, launch)
			}
		})()
		r.ok(cell.Close())
		time.Sleep(time.Millisecond)
		synctest.Wait()
		assert.Zero(t, r.sim.Live().DeviceAllocs)
		r.ok(<-launch)
	})
}

func TestOneDevicesWorkDelaysNoOther(t *testing.T) {
	for name, wait := range map[string]func(r *rig, c io.Closer) error{
		"a free":      func(_ *rig, c io.Closer) error { return c.Close() },
		"Synchronize": func(r *rig, _ io.Closer) error { return r.dev.Synchronize(r.ctx) },
		"Close":       func(r *rig, _ io.Closer) error { return r.dev.Close() },
		"Do":          func(r *rig, _ io.Closer) error { return r.dev.Do(r.ctx, "cublasDestroy", r.drv.CtxSynchronize) },
		"Defer": func(r *rig, _ io.Closer) error {
			r.dev.Defer(func() { assert.NoError(r, r.drv.CtxSynchronize()) })
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSim(t, func(t *testing.T, busy *rig) {
				other, cell, k := newRig(t, gputest.Sim(t)), busy.cell(), busy.spin(0)
				start := time.Now()
				busy.ok(busy.s.Launch(busy.spin(time.Second)))
				waiting := async(func() error { return wait(busy, cell) })
				synctest.Wait()
				queued := async(func() error { return errOf(busy.s.CaptureGraph(busy.ctx, launches(k))) }) // ahead of the other's
				synctest.Wait()

				other.usable(other.s)
				other.ok(other.dev.Close())
				assert.Zero(t, time.Since(start))
				busy.ok(<-waiting)
				if err := <-queued; name != "Close" {
					busy.ok(err)
				}
			})
		})
	}
}

func TestABusyDevicesBacklogIsBounded(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		const size = 1 << 30
		_, total, err := r.drv.MemGetInfo()
		r.ok(err)
		for range 40 {
			b, err := r.dev.Alloc(r.ctx, size)
			r.ok(errors.Join(err, r.s.Launch(r.spin(time.Second)), b.Close()))
			free, _, err := r.drv.MemGetInfo()
			r.ok(err)
			assert.GreaterOrEqual(t, free, total/2-size)
		}
	})
}
