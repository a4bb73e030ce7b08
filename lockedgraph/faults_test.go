package lockedgraph_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// tour uses every part of the package, stops at the first error, and returns what
// it computed. It closes only some of what it makes, and the device does the rest.
func tour(ctx context.Context, drv driver.Driver, foreignStream, foreignGraph uintptr, hooks *int) (_ uint32, err error) {
	dev, err := lockedgraph.Open(drv)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	var (
		r                    = &rig{funcs: map[string]*lockedgraph.Function{}}
		s, side              *lockedgraph.Stream
		e                    *lockedgraph.Event
		m                    *lockedgraph.Module
		cell, scratch        *lockedgraph.Buffer
		nodes                []lockedgraph.Node
		staging              *lockedgraph.HostBuffer
		g, clone, built, own *lockedgraph.Graph
		x, y                 *lockedgraph.Exec
		n                    lockedgraph.Node
		out                  = make([]uint32, 1)
	)
	inOrder := func(steps ...func() error) error { return repeat(len(steps), func(i int) error { return steps[i]() }) }
	body := func(c *lockedgraph.Capture) error {
		return inOrder(
			func() error { return s.Launch(r.digit(cell, 1)) },
			func() error { return c.Fork(side) },
			func() error { return side.Launch(r.digit(cell, 2)) },
			func() error { return e.Record(side) },
			func() error { return s.Wait(e) },
			func() error { return s.Copy(lockedgraph.Host(out), cell) },
			func() error { return c.Join(side) },
			func() error { return side.Call(func() {}) }, // left for the capture to join
			func() error { return c.Do(lentNothing) })
	}
	counting := lockedgraph.WithHooks(func() error { *hooks++; return nil }, func() { *hooks-- })
	err = inOrder(
		func() (err error) { s, err = dev.NewStream(); return },
		func() (err error) { side, err = dev.Adopt(foreignStream); return },
		func() (err error) { e, err = dev.NewEvent(); return },
		func() (err error) { m, err = dev.LoadModule(ctx, gputest.PTX); return },
		func() (err error) { r.funcs["muladd"], err = m.Function(ctx, "muladd"); return },
		func() (err error) { cell, err = dev.Alloc(ctx, 4); return },
		func() (err error) { staging, err = dev.AllocHost(ctx, 4); return },
		func() error { return s.Fill(cell, 0) },
		func() (err error) { x, err = s.WithCapture(ctx, body, counting); return },
		func() error { return x.Launch(s) },
		func() (err error) {
			g, err = s.CaptureGraph(ctx, body, lockedgraph.WithMode(lockedgraph.Global))
			return
		},
		func() (err error) { clone, err = g.Clone(); return },
		func() error { return x.UpdateAndLaunch(clone, s) },
		func() error { return x.Update(g) },
		func() error { return x.Launch(s) },
		func() error { return x.Close() },
		func() error {
			return errors.Join(errOf(g.Nodes()), errOf(g.Edges()), g.WriteDOT(io.Discard), g.Close())
		},
		func() (err error) { own, err = dev.AdoptGraph(foreignGraph); return },
		func() (err error) { built, err = dev.NewGraph(); return },
		func() (err error) { n, err = built.AddKernel(r.digit(cell, 3)); return },
		func() (err error) { n, err = built.AddGraph(own, n); return },
		func() (err error) { n, err = built.AddCopy(staging, cell, n); return },
		func() (err error) { n, err = built.AddFill(cell, 0, n); return },
		func() (err error) { n, err = built.AddEmpty(n); return },
		func() (err error) { n, err = built.AddCall(func() {}, n); return },
		func() (err error) { y, err = built.Instantiate(); return },
		func() error { return errors.Join(y.Upload(s), y.Launch(s)) },
		func() (err error) { scratch, err = s.Alloc(4); return },
		func() error { return s.DoWith([]lockedgraph.Memory{scratch, lockedgraph.Host(out)}, lentNothing) },
		func() error { return s.Free(scratch) },
		func() (err error) {
			g, err = s.CaptureGraph(ctx, func(*lockedgraph.Capture) error { return r.viaScratch(s, cell, 0, s.Free) })
			return
		},
		func() (err error) { nodes, err = g.NodesOf(r.funcs["muladd"]); return },
		func() (err error) { x, err = g.Instantiate(); return },
		func() error {
			return x.SetAndLaunch(s, lockedgraph.NodeKernel{Node: nodes[0], Kernel: r.digit(cell, 0)})
		},
		func() error { return errors.Join(x.Close(), s.SynchronizeContext(ctx)) },
		func() error { return errors.Join(s.Do(lentNothing), built.Do(lentNothing), y.Do(lentNothing)) },
		func() error { return e.Record(s) },
		func() error { return side.Wait(e) },
		func() error { s.Probe(); return errors.Join(errOf(e.Query()), e.Synchronize()) },
		func() error { return side.Copy(cell, staging) },
		func() error { return side.Copy(lockedgraph.Host(out), cell) },
		func() error { dev.Defer(func() {}); return errors.Join(cell.Close(), m.Close(), side.Synchronize()) },
		func() error {
			return errors.Join(dev.Synchronize(ctx), dev.Do(ctx, "call", func() error { return nil }), s.Close())
		})
	if err != nil {
		return 0, err
	}
	return out[0], nil
}

// TestFaultAtEachDriverCall fails the tour's first call, then its second, and so
// on. The bubble fails the test if a goroutine is left, or waits for a lost lock.
func TestFaultAtEachDriverCall(t *testing.T) {
	faults, failed, names := 0, 0, map[string]bool{}
	for injected := true; injected && !t.Failed(); faults++ {
		synctest.Test(t, func(t *testing.T) {
			s := gputest.Sim(t)
			stream, streamErr := s.StreamCreate(driver.StreamNonBlocking)
			graph, graphErr := s.GraphCreate()
			require.NoError(t, errors.Join(streamErr, graphErr, errOf(s.GraphAddEmptyNode(graph, nil))))

			var calls atomic.Int64
			var at string
			stop := s.Inject(func(c sim.Call) error {
				if calls.Add(1) != int64(faults)+1 {
					return nil
				}
				at = c.Name
				return driver.ErrUnknown
			})
			hooks := 0
			got, err := tour(t.Context(), s, stream, graph, &hooks)
			synctest.Wait()
			stop()
			injected, names[at] = at != "", true
			where := fmt.Sprintf("fault in call %d, %s", faults+1, at)

			if err != nil {
				failed++
				assert.ErrorIs(t, err, driver.ErrUnknown, where)
				assert.True(t, injected)
			} else {
				assert.EqualValues(t, 1212123, got, where)
			}
			assert.Zero(t, hooks, where)
			assert.False(t, gputest.ThreadIsPinned(), where)
			assert.False(t, s.IsCurrent(), where)
			require.NoError(t, errors.Join(s.StreamSynchronize(stream), s.StreamDestroy(stream), s.GraphDestroy(graph)), where)
			assert.NoError(t, s.Leaks(), where)

			after := newRig(t, s)
			after.usable(after.s)
		})
	}
	t.Logf("%d faults in %d kinds of call; %d gave an error, and the rest the right result", faults-1, len(names)-1, failed)
	assert.Greater(t, failed, 100)
}
