package lockedgraph_test

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

func lentNothing(uintptr) error { return nil }

func TestUseAfterClose(t *testing.T) {
	for _, how := range []string{"each", "device"} {
		t.Run(how, func(t *testing.T) {
			told := 0
			onSim(t, func(t *testing.T, r *rig) {
				cell, s, e := r.cell(), r.stream(), r.event()
				g, x := r.graph(r.add(cell, 1)), r.exec(r.add(cell, 1))
				m, err := r.dev.LoadModule(r.ctx, gputest.PTX)
				r.ok(err)
				if how == "device" {
					r.ok(r.dev.Close())
					r.ok(r.sim.Leaks())
				}
				for range 2 {
					r.ok(errors.Join(cell.Close(), s.Close(), e.Close(), g.Close(), x.Close(), m.Close()))
				}
				assert.Zero(t, told, "a second Close is no violation")

				errs := []error{
					s.Do(lentNothing), s.Launch(r.spin(0)), s.Call(func() {}), s.Synchronize(), errOf(s.WithCapture(r.ctx, launches())),
					r.s.Fill(cell, 0), errOf(readOn(r.s, cell)), r.s.Wait(e), e.Record(r.s), e.Synchronize(), errOf(e.Query()),
					g.Do(lentNothing), errOf(g.Clone()), errOf(g.Nodes()), errOf(g.Edges()), errOf(g.AddEmpty()),
					errOf(g.Instantiate()), g.WriteDOT(io.Discard), x.Launch(r.s), x.Update(g), x.UpdateAndLaunch(g, r.s),
					x.Do(lentNothing), errOf(m.Function(r.ctx, "add")),
				}
				if how == "device" {
					errs = append(errs, errOf(r.dev.NewStream()), errOf(r.dev.NewEvent()), errOf(r.dev.NewGraph()),
						errOf(r.dev.Alloc(r.ctx, 4)), errOf(r.dev.Adopt(0x1000)), errOf(r.dev.AdoptGraph(0x1000)), r.dev.Synchronize(r.ctx))
				}
				for _, err := range errs {
					violation(t, err, "use-after-destroy", lockedgraph.ErrClosed)
				}
				assert.Equal(t, len(errs), told)
			}, lockedgraph.OnViolation(func(*runtimeguard.Violation) { told++ }))
		})
	}
}

func TestInvalidArguments(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		other := newRig(t, gputest.Sim(t))
		cell, goMem := r.cell(), lockedgraph.Host(make([]uint32, 2))
		g, x := r.graph(r.add(cell, 1)), r.exec(r.add(cell, 1))
		var (
			noDevice *lockedgraph.Device
			noStream *lockedgraph.Stream
			noGraph  *lockedgraph.Graph
			noExec   *lockedgraph.Exec
			noEvent  *lockedgraph.Event
			noBuffer *lockedgraph.Buffer
			noModule *lockedgraph.Module
		)
		for want, errs := range map[string][]error{
			"is nil": {
				errOf(lockedgraph.Open(nil)), errOf(noDevice.NewStream()), errOf(new(lockedgraph.Device).Alloc(r.ctx, 1)),
				noStream.Synchronize(), new(lockedgraph.Stream).Launch(r.spin(0)), errOf(noStream.WithCapture(r.ctx, launches())),
				errOf(noGraph.Instantiate()), errOf(noGraph.AddEmpty()), errOf(g.AddGraph(nil)), noExec.Launch(r.s), x.Launch(nil), x.Update(nil),
				noEvent.Record(r.s), r.event().Record(nil), r.s.Wait(nil), r.s.Fill(noBuffer, 0), r.s.Copy(cell, nil),
				errOf(noModule.Function(r.ctx, "add")), r.s.Do(nil), r.s.Call(nil), g.Do(nil), x.Do(nil), errOf(g.AddCall(nil)),
				r.dev.Do(r.ctx, "", nil), errOf(r.s.WithCapture(r.ctx, nil)), r.s.Launch(lockedgraph.Kernel{}), g.WriteDOT(nil),
				new(lockedgraph.Capture).Do(lentNothing),
			},
			"another Device": {
				x.Launch(other.s), x.Update(other.graph(other.spin(0))), r.s.Launch(other.spin(0)), r.s.Launch(r.add(other.cell(), 1)),
				r.s.Wait(other.event()), other.s.Fill(cell, 0), errOf(g.AddGraph(other.graph(other.spin(0)))),
				errOf(r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error { return c.Fork(other.s) })),
			},
			"do not fit":             {r.s.Fill(cell.Slice(2, 4), 0), r.s.Launch(r.add(cell.Slice(-1, 1), 1))},
			"slice the larger side":  {r.s.Copy(cell, goMem), errOf(g.AddCopy(goMem, cell))},
			"cannot reach Go memory": {r.s.Launch(r.add(goMem, 1))},
			"only device memory":     {r.s.Fill(goMem, 0)},
			"Region is zero":         {r.s.Fill(lockedgraph.Region{}, 0)},
			"at address 0x0":         {r.s.Fill(lockedgraph.DeviceMemory(0, 4), 0)},
			"cannot allocate":        {errOf(r.dev.Alloc(r.ctx, 0)), errOf(r.dev.AllocHost(r.ctx, -1))},
			"no threads":             {r.s.Launch(lockedgraph.Kernel{Func: r.funcs["spin"]})},
			"image is empty":         {errOf(r.dev.LoadModule(r.ctx, nil))},
			"default stream":         {errOf(r.dev.Adopt(0)), errOf(r.dev.Adopt(2))},
			"handle is 0":            {errOf(r.dev.AdoptGraph(0))},
			"added to itself":        {errOf(g.AddGraph(g))},
			"not a node":             {errOf(g.AddEmpty(lockedgraph.Node{}))},
			"cannot pin a int":       {errOf(r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error { return c.Pin(1) }))},
		} {
			for i, err := range errs {
				assert.ErrorIs(t, err, lockedgraph.ErrInvalidArgument, "%s, case %d", want, i)
				assert.ErrorContains(t, err, want, "case %d", i)
			}
		}
		r.ok(errors.Join(noDevice.Close(), noStream.Close(), noGraph.Close(), noExec.Close(), noEvent.Close(), noBuffer.Close(), noModule.Close()))
		assert.Equal(t, runtimeguard.Unavailable, noStream.Probe())
		r.usable(r.s)
	})
}

func TestOpenReportsTheDriversError(t *testing.T) {
	_, err := lockedgraph.Open(stubDriver{})
	assert.ErrorIs(t, err, driver.ErrStubLibrary)
}

type stubDriver struct{ driver.Unsupported }

func (stubDriver) Open() error { return driver.NewError("cuInit", driver.ErrStubLibrary, "") }

func TestContextIsCurrentInEveryCallback(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		calls := 0
		check := func() error {
			calls++
			assert.True(t, r.sim.IsCurrent())
			assert.True(t, gputest.ThreadIsPinned())
			return nil
		}
		lend := func(uintptr) error { return check() }
		g, err := r.s.CaptureGraph(r.ctx, func(c *lockedgraph.Capture) error {
			return errors.Join(check(), c.Do(lend), r.s.Launch(r.spin(0)))
		}, lockedgraph.WithHooks(check, func() { _ = check() }))
		r.ok(errors.Join(err, r.s.Do(lend), g.Do(lend), r.exec(r.spin(0)).Do(lend), r.dev.Do(r.ctx, "call", check)))
		r.dev.Defer(func() { _ = check() })
		synctest.Wait()
		assert.Equal(t, 9, calls)
		assert.False(t, r.sim.IsCurrent())
	})
}

func TestDeferAfterCloseStillRuns(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		r.ok(r.dev.Close())
		runs := 0
		r.dev.Defer(func() { runs++ })
		synctest.Wait()
		assert.Equal(t, 1, runs)
	})
}

func TestCloseFromInsideACallbackIsRefusedAndCanBeRepeated(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		r.ok(r.s.Do(func(uintptr) error {
			violation(t, r.s.Close(), "use-after-destroy", runtimeguard.ErrDeadlock)
			violation(t, r.dev.Close(), "use-after-destroy", runtimeguard.ErrDeadlock)
			return nil
		}))
		r.ok(r.dev.Close())
		r.ok(r.sim.Leaks())
	})
}

func TestAdoptStream(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		raw, err := r.drv.StreamCreate(driver.StreamBlocking)
		r.ok(err)
		s, err := r.dev.Adopt(raw)
		r.ok(err)
		again, err := r.dev.Adopt(raw)
		r.ok(err)
		assert.Same(t, s, again)
		r.usable(s)

		// The lender's own capture is not harmed.
		r.ok(r.drv.StreamBeginCapture(raw, driver.ModeRelaxed))
		assert.Equal(t, runtimeguard.Capturing, s.Probe())
		assert.ErrorIs(t, s.Synchronize(), runtimeguard.ErrInUse)
		assert.ErrorIs(t, errOf(r.dev.Adopt(raw)), runtimeguard.ErrInUse)
		graph, err := r.drv.StreamEndCapture(raw)
		r.ok(errors.Join(err, r.drv.GraphDestroy(graph)))

		r.ok(s.Close())
		r.ok(errors.Join(r.drv.StreamSynchronize(raw), r.drv.StreamDestroy(raw)))
	})
}

func TestAdoptedStreamDestroyedBehindOurBack(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		var stale []*lockedgraph.Stream
		for range 2 {
			raw, err := r.drv.StreamCreate(driver.StreamNonBlocking)
			r.ok(err)
			s, err := r.dev.Adopt(raw)
			r.ok(errors.Join(err, r.drv.StreamDestroy(raw)))
			stale = append(stale, s)
		}
		fresh := r.stream()
		for _, s := range stale {
			assert.ErrorIs(t, s.Do(lentNothing), lockedgraph.ErrClosed)
		}
		r.usable(fresh)
	})
}

func TestWaitingHoldsUpNobody(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		cell, e, other := r.cell(), r.event(), r.stream()
		assert.Equal(t, runtimeguard.Idle, r.s.Probe())
		release := r.sim.Hold()
		r.ok(errors.Join(r.s.Launch(r.digit(cell, 1)), e.Record(r.s), other.Wait(e), other.Launch(r.digit(cell, 2))))
		waits := []<-chan error{async(r.s.Synchronize), async(e.Synchronize)}
		synctest.Wait()

		assert.Equal(t, runtimeguard.Busy, r.s.Probe())
		done, err := e.Query()
		r.ok(err)
		assert.False(t, done)
		r.ok(errors.Join(r.exec(r.digit(cell, 3)).Launch(other), e.Close()))
		release()
		for _, wait := range waits {
			r.ok(<-wait)
		}
		assert.EqualValues(t, 123, r.read(cell))
	})
}

func TestEventOutlivesItsStream(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell, e, s := r.cell(), r.event(), r.stream()
		r.ok(errors.Join(s.Wait(e), s.Launch(r.spin(5e6)), s.Launch(r.add(cell, 1)), e.Record(s), s.Close(), e.Synchronize()))
		got, err := readOn(r.s, cell)
		r.ok(err)
		assert.EqualValues(t, 1, got)
	})
}

func TestHostFunctionCannotCallCUDA(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		e, results := r.event(), make(chan []error, 1)
		r.ok(r.s.Call(func() {
			results <- []error{r.s.Synchronize(), r.s.Launch(r.spin(0)), r.dev.Synchronize(r.ctx), e.Synchronize(), e.Close(), r.s.Close(), r.dev.Close()}
		}))
		for _, err := range <-results {
			require.ErrorIs(t, err, lockedgraph.ErrInHostFunc)
		}
		r.usable(r.s)
	})
}
