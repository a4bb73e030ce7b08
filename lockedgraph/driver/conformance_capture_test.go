package driver_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func TestConformCapture(t *testing.T) {
	conform(t, map[string]func(*rig){
		"captured work runs only when launched": func(r *rig) {
			s, x := r.stream(), r.exec(r.chain(r.k.MulAdd(r.cell, 10, 1), r.k.MulAdd(r.cell, 10, 2)))
			r.holds(0)
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphLaunch(x, s))
			r.holds(1212)
		},
		"an empty capture": func(r *rig) {
			g := r.chain()
			types, _ := r.shape(g)
			assert.Empty(r.t, types)
			r.ok(r.GraphLaunch(r.exec(g), r.stream()))
		},
		"fork and join make a diamond": func(r *rig) {
			main, side, k := r.stream(), r.stream(), r.k.Add(r.cell, 1)
			r.begin(main)
			r.launch(main, k)
			r.after(side, main)
			r.equal(driver.StatusActive, r.status(side))
			r.launch(main, k)
			r.launch(side, k)
			r.after(main, side)
			r.launch(main, k)
			g := r.end(main)
			r.equal(driver.StatusNone, r.status(side))
			_, edges := r.shape(g)
			assert.ElementsMatch(r.t, [][2]int{{0, 1}, {0, 2}, {1, 3}, {2, 3}}, edges)
			r.ok(r.GraphLaunch(r.exec(g), side))
			r.holds(4)
		},
		"a join onto an idle origin": func(r *rig) {
			main, side, k := r.stream(), r.stream(), r.k.Add(r.cell, 1)
			r.begin(main)
			r.launch(main, k)
			r.after(side, main)
			r.launch(side, k)
			r.after(main, side)
			r.launch(main, k)
			_, edges := r.shape(r.end(main))
			assert.ElementsMatch(r.t, [][2]int{{0, 1}, {0, 2}, {1, 2}}, edges)
		},
		"an unjoined fork leaves both streams clean": func(r *rig) {
			main, side := r.stream(), r.stream()
			r.begin(main)
			r.after(side, main)
			r.launch(side, r.k.Add(r.cell, 100))
			r.fails(driver.ErrStreamCaptureUnjoined, second(r.StreamEndCapture(main)))
			r.equal(driver.StatusNone, r.status(side))
			r.launch(side, r.k.Add(r.cell, 1))
			r.holds(1)
		},
		"streams of one capture share its id": func(r *rig) {
			main, side := r.stream(), r.stream()
			id := func(s uintptr) uint64 {
				_, id, err := r.StreamGetCaptureInfo(s)
				r.ok(err)
				return id
			}
			r.equal(0, id(main))
			r.begin(main)
			r.after(side, main)
			first := id(main)
			r.equal(first, id(side))
			r.end(main)
			r.begin(main)
			assert.NotEqual(r.t, first, id(main))
			r.end(main)
		},
		"an invalidated capture refuses work until it is ended": func(r *rig) {
			s, e := r.stream(), r.event()
			r.begin(s)
			r.fails(driver.ErrStreamCaptureUnsupported, r.StreamSynchronize(s))
			r.fails(driver.ErrStreamCaptureInvalidated, r.LaunchKernel(r.k.Add(r.cell, 100), s))
			r.fails(driver.ErrStreamCaptureInvalidated, r.LaunchHostFunc(s, func() {}))
			r.fails(driver.ErrStreamCaptureInvalidated, r.EventRecord(e, s))
			r.fails(driver.ErrStreamCaptureUnsupported, r.StreamSynchronize(s))
			r.fails(driver.ErrIllegalState, r.StreamBeginCapture(s, driver.ModeRelaxed))
			r.fails(driver.ErrStreamCaptureInvalidated, second(r.StreamEndCapture(s)))
			r.launch(s, r.k.Add(r.cell, 1))
			r.holds(1)
		},
		"the legacy stream cannot be captured": func(r *rig) {
			r.fails(driver.ErrStreamCaptureUnsupported, r.StreamBeginCapture(0, driver.ModeRelaxed))
		},
		"the legacy stream cannot join": func(r *rig) {
			s, e := r.stream(), r.event()
			r.begin(s)
			r.ok(r.EventRecord(e, s))
			r.fails(driver.ErrStreamCaptureImplicit, r.StreamWaitEvent(0, e))
			r.fails(driver.ErrStreamCaptureInvalidated, second(r.StreamEndCapture(s)))
		},
		"the per-thread stream can be captured": func(r *rig) {
			const perThread = 2
			r.begin(perThread)
			r.launch(perThread, r.k.Add(r.cell, 1))
			r.ok(r.GraphLaunch(r.exec(r.end(perThread)), perThread))
			r.holds(1)
		},
		"an unknown mode": func(r *rig) {
			r.fails(driver.ErrInvalidValue, r.StreamBeginCapture(r.stream(), 7))
			r.fails(driver.ErrInvalidValue, second(r.ThreadExchangeStreamCaptureMode(7)))
		},
		"two captures cannot merge": func(r *rig) {
			a, b, e := r.stream(), r.stream(), r.event()
			r.begin(a)
			r.begin(b)
			r.ok(r.EventRecord(e, a))
			r.fails(driver.ErrStreamCaptureMerge, r.StreamWaitEvent(b, e))
			r.fails(driver.ErrStreamCaptureInvalidated, second(r.StreamEndCapture(a)))
			r.fails(driver.ErrStreamCaptureInvalidated, second(r.StreamEndCapture(b)))
		},
		"waiting for an event that was never recorded is harmless": func(r *rig) {
			s, e := r.stream(), r.event()
			r.begin(s)
			r.ok(r.StreamWaitEvent(s, e))
			r.end(s)
		},
		"a captured event is useless until it is recorded again": func(r *rig) {
			s, e := r.stream(), r.event()
			r.begin(s)
			r.ok(r.EventRecord(e, s))
			r.end(s)
			r.fails(driver.ErrInvalidValue, second(r.EventQuery(e)))
			r.fails(driver.ErrInvalidValue, r.StreamWaitEvent(s, e))
			r.ok(r.EventRecord(e, s))
			r.ok(r.EventSynchronize(e))
		},
		"the mode belongs to the thread": func(r *rig) {
			mode := func() driver.CaptureMode {
				previous, err := r.ThreadExchangeStreamCaptureMode(driver.ModeGlobal)
				assert.NoError(r.t, err)
				return previous
			}
			r.inMode(driver.ModeRelaxed, func() {
				elsewhere(func() { r.equal(driver.ModeGlobal, mode()) })
				r.equal(driver.ModeRelaxed, mode())
			})
		},
		"a thread-local thread heeds only its own capture": func(r *rig) {
			s, e := r.stream(), r.event()
			r.ok(r.EventRecord(e, s))
			r.ok(r.StreamBeginCapture(s, driver.ModeGlobal))
			elsewhere(func() { r.inMode(driver.ModeThreadLocal, func() { r.fails(0, second(r.EventQuery(e))) }) })
			r.inMode(driver.ModeThreadLocal, func() { r.fails(driver.ErrStreamCaptureUnsupported, second(r.EventQuery(e))) })
			r.fails(driver.ErrStreamCaptureInvalidated, second(r.StreamEndCapture(s)))
		},
		"another thread's kernel lands in the capture": func(r *rig) {
			s := r.stream()
			r.begin(s)
			elsewhere(func() { assert.NoError(r.t, r.LaunchKernel(r.k.Add(r.cell, 1), s)) })
			x := r.exec(r.end(s))
			r.holds(0)
			r.ok(r.GraphLaunch(x, s))
			r.holds(1)
		},
		"legacy work is left out of the graph": func(r *rig) {
			s := r.stream()
			r.begin(s)
			r.launch(0, r.k.Add(r.cell, 1))
			types, _ := r.shape(r.end(s))
			assert.Empty(r.t, types)
			r.holds(1)
		},
		"a captured copy reads host memory at each launch": func(r *rig) {
			s, host := r.stream(), []uint32{1}
			r.begin(s)
			r.ok(r.MemcpyAsync(driver.HostToDevice(r.cell, host), s))
			x := r.exec(r.end(s))
			host[0] = 2
			r.ok(r.GraphLaunch(x, s))
			r.holds(2)
			r.equal(2, host[0]) // which also keeps it alive
		},
		"destroying the origin ends the capture": func(r *rig) {
			main, side := r.must(r.StreamCreate(driver.StreamNonBlocking)), r.stream()
			r.begin(main)
			r.after(side, main)
			r.ok(r.StreamDestroy(main))
			r.equal(driver.StatusNone, r.status(side))
			r.holds(0)
		},
		"loading a module is harmless": func(r *rig) {
			s := r.stream()
			r.begin(s)
			module := r.own(r.must(r.ModuleLoadData(gputest.PTX)), r.ModuleUnload)
			r.must(r.ModuleGetFunction(module, "add"))
			r.end(s)
		},
		"unloading a module breaks the thread's own capture": func(r *rig) {
			s, module := r.stream(), r.own(r.must(r.ModuleLoadData(gputest.PTX)), r.ModuleUnload)
			r.begin(s)
			r.fails(driver.ErrStreamCaptureUnsupported, r.ModuleUnload(module))
			r.fails(driver.ErrStreamCaptureInvalidated, second(r.StreamEndCapture(s)))
		},
		"unloading a module is harmless from a relaxed thread": func(r *rig) {
			s, module := r.stream(), r.must(r.ModuleLoadData(gputest.PTX))
			r.begin(s)
			r.inMode(driver.ModeRelaxed, func() { r.fails(0, r.ModuleUnload(module)) })
			r.end(s)
		},
	})
}
