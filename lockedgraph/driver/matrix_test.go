package driver_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// world is what a row's call may use. All of it exists before the capture begins.
type world struct {
	*rig
	capturing, idle        uintptr
	outside, inside        uintptr // events, recorded before the capture and in it
	model, spareGraph      uintptr
	instance, spareExec    uintptr
	spareMem, spareAsync   uintptr
	pinnedMem, sparePinned []byte
	pageable               []uint32
}

func newWorld(r *rig, flags driver.StreamFlags) *world {
	w := &world{rig: r, capturing: r.streamWith(flags), idle: r.stream(), outside: r.event(), inside: r.event()}
	w.model = r.chain(r.k.Add(r.cell, 1))
	w.instance, w.pinnedMem, w.pageable = r.exec(w.model), r.pinned(4), make([]uint32, 1)
	w.spareGraph, w.spareExec = r.must(r.GraphClone(w.model)), r.must(r.GraphInstantiate(w.model))
	w.spareMem, w.spareAsync = r.must(r.MemAlloc(256)), r.must(r.MemAllocAsync(256, w.idle))
	var err error
	w.sparePinned, err = r.MemAllocHost(256)
	r.ok(err)
	r.t.Cleanup(func() {
		assert.NoError(r.t, errors.Join(r.CtxSynchronize(), spend(&w.spareGraph, r.GraphDestroy), spend(&w.spareExec, r.GraphExecDestroy),
			spend(&w.spareMem, r.MemFree), spend(&w.spareAsync, r.MemFree), w.freePinned()))
	})
	r.ok(r.EventRecord(w.outside, w.idle))
	r.ok(r.CtxSynchronize())
	return w
}

// spend releases a spare, unless that has been done.
func spend(spare *uintptr, release func(uintptr) error) (err error) {
	if *spare != 0 {
		if err = release(*spare); err == nil {
			*spare = 0
		}
	}
	return err
}

func (w *world) freePinned() (err error) {
	if w.sparePinned != nil {
		if err = w.MemFreeHost(w.sparePinned); err == nil {
			w.sparePinned = nil
		}
	}
	return err
}

func (w *world) freeAsync(s uintptr) error {
	return spend(&w.spareAsync, func(addr uintptr) error { return w.MemFreeAsync(addr, s) })
}

// keep has what a call made, if anything, released at the end.
func (w *world) keep(release func(uintptr) error) func(uintptr, error) error {
	return func(h uintptr, err error) error {
		if err == nil {
			w.own(h, release)
		}
		return err
	}
}

func (w *world) bump(s uintptr) error { return w.LaunchKernel(w.k.Add(w.cell, 1), s) }

func (w *world) fork() error { return w.StreamWaitEvent(w.idle, w.inside) }

func createAndDestroy(h uintptr, err error) func(func(uintptr) error) error {
	return func(destroy func(uintptr) error) error {
		if err != nil {
			return err
		}
		return destroy(h)
	}
}

const legacy = 1

var matrixCalls = map[string]func(w *world) error{
	"none":                         func(*world) error { return nil },
	"StreamQuery(capturing)":       func(w *world) error { return second(w.StreamQuery(w.capturing)) },
	"StreamSynchronize(capturing)": func(w *world) error { return w.StreamSynchronize(w.capturing) },
	"StreamIsCapturing(capturing)": func(w *world) error { return second(w.StreamIsCapturing(w.capturing)) },
	"StreamGetCaptureInfo(capturing)": func(w *world) error {
		_, _, err := w.StreamGetCaptureInfo(w.capturing)
		return err
	},
	"StreamGetId(capturing)":        func(w *world) error { return second(w.StreamGetID(w.capturing)) },
	"StreamGetFlags(capturing)":     func(w *world) error { return second(w.StreamGetFlags(w.capturing)) },
	"StreamBeginCapture(capturing)": func(w *world) error { return w.StreamBeginCapture(w.capturing, driver.ModeRelaxed) },
	"LaunchKernel(capturing)":       func(w *world) error { return w.bump(w.capturing) },
	"GraphLaunch(capturing)":        func(w *world) error { return w.GraphLaunch(w.instance, w.capturing) },
	"LaunchHostFunc(capturing)":     func(w *world) error { return w.LaunchHostFunc(w.capturing, func() {}) },
	"MemcpyAsyncPinned(capturing)": func(w *world) error {
		return w.MemcpyAsync(driver.HostToDevice(w.cell, w.pinnedMem), w.capturing)
	},
	"MemcpyAsyncPageable(capturing)": func(w *world) error {
		return w.MemcpyAsync(driver.HostToDevice(w.cell, w.pageable), w.capturing)
	},
	"MemsetAsync(capturing)":                   func(w *world) error { return w.MemsetD8Async(w.cell, 0, 4, w.capturing) },
	"MallocAsync(capturing)":                   func(w *world) error { return second(w.MemAllocAsync(256, w.capturing)) },
	"FreeAsyncOfOutsideMemory(capturing)":      func(w *world) error { return w.freeAsync(w.capturing) },
	"StreamWaitEvent(capturing,outside-event)": func(w *world) error { return w.StreamWaitEvent(w.capturing, w.outside) },
	"StreamWaitEvent(idle,captured-event)":     (*world).fork,
	"ForkWithoutJoin":                          func(w *world) error { return errors.Join(w.fork(), w.bump(w.idle)) },
	"ForkAndJoin": func(w *world) error {
		return errors.Join(w.fork(), w.bump(w.idle), w.EventRecord(w.inside, w.idle), w.StreamWaitEvent(w.capturing, w.inside))
	},
	"StreamQuery(forked)":              func(w *world) error { return errors.Join(w.fork(), second(w.StreamQuery(w.idle))) },
	"StreamEndCapture(forked)":         func(w *world) error { return errors.Join(w.fork(), second(w.StreamEndCapture(w.idle))) },
	"EventQuery(captured-event)":       func(w *world) error { return second(w.EventQuery(w.inside)) },
	"EventSynchronize(captured-event)": func(w *world) error { return w.EventSynchronize(w.inside) },
	"EventQuery(outside-event)":        func(w *world) error { return second(w.EventQuery(w.outside)) },
	"EventSynchronize(outside-event)":  func(w *world) error { return w.EventSynchronize(w.outside) },
	"EventRecord(idle)":                func(w *world) error { return w.EventRecord(w.outside, w.idle) },
	"EventCreateAndDestroy":            func(w *world) error { return createAndDestroy(w.EventCreate(0))(w.EventDestroy) },
	"StreamQuery(idle)":                func(w *world) error { return second(w.StreamQuery(w.idle)) },
	"StreamSynchronize(idle)":          func(w *world) error { return w.StreamSynchronize(w.idle) },
	"LaunchKernel(idle)":               func(w *world) error { return w.bump(w.idle) },
	"GraphLaunch(idle)":                func(w *world) error { return w.GraphLaunch(w.instance, w.idle) },
	"MemcpyAsyncPageable(idle)":        func(w *world) error { return w.MemcpyAsync(driver.DeviceToHost(w.pageable, w.cell), w.idle) },
	"MallocAsync(idle)":                func(w *world) error { return w.keep(w.MemFree)(w.MemAllocAsync(256, w.idle)) },
	"FreeAsync(idle)":                  func(w *world) error { return w.freeAsync(w.idle) },
	"StreamCreateAndDestroy": func(w *world) error {
		return createAndDestroy(w.StreamCreate(driver.StreamBlocking))(w.StreamDestroy)
	},
	"LaunchKernel(legacy)":      func(w *world) error { return w.bump(legacy) },
	"StreamQuery(legacy)":       func(w *world) error { return second(w.StreamQuery(legacy)) },
	"StreamSynchronize(legacy)": func(w *world) error { return w.StreamSynchronize(legacy) },
	"StreamIsCapturing(legacy)": func(w *world) error { return second(w.StreamIsCapturing(legacy)) },
	"Memcpy":                    func(w *world) error { return w.Memcpy(driver.DeviceToHost(w.pageable, w.cell)) },
	"Memset":                    func(w *world) error { return w.MemsetD8(w.cell, 0, 4) },
	"DeviceSynchronize":         func(w *world) error { return w.CtxSynchronize() },
	"Malloc":                    func(w *world) error { return w.keep(w.MemFree)(w.MemAlloc(256)) },
	"Free":                      func(w *world) error { return spend(&w.spareMem, w.MemFree) },
	"MallocHost": func(w *world) error {
		mem, err := w.MemAllocHost(256)
		w.t.Cleanup(func() { assert.NoError(w.t, w.MemFreeHost(mem)) })
		return err
	},
	"FreeHost": (*world).freePinned,
	"MemGetInfo": func(w *world) error {
		_, _, err := w.MemGetInfo()
		return err
	},
	"SetDevice":                   func(w *world) error { return createAndDestroy(w.MakeCurrent())(w.RestoreCurrent) },
	"GraphInstantiate":            func(w *world) error { return w.keep(w.GraphExecDestroy)(w.GraphInstantiate(w.model)) },
	"GraphExecUpdate":             func(w *world) error { return w.GraphExecUpdate(w.instance, w.model) },
	"GraphDestroy":                func(w *world) error { return spend(&w.spareGraph, w.GraphDestroy) },
	"GraphExecDestroy":            func(w *world) error { return spend(&w.spareExec, w.GraphExecDestroy) },
	"StreamEndCapture(capturing)": func(w *world) error { return w.keep(w.GraphDestroy)(w.StreamEndCapture(w.capturing)) },
}

// simOnlyCalls are not part of the Driver interface.
var simOnlyCalls = map[string]func(w *world) error{
	"StreamGetPriority(capturing)": func(w *world) error { return second(w.Driver.(*sim.Driver).StreamGetPriority(w.capturing)) },
	"StreamAddCallback(capturing)": func(w *world) error { return w.Driver.(*sim.Driver).StreamAddCallback(w.capturing, func() {}) },
}

// outcome makes the call during a capture, and returns the row's last five columns.
func outcome(r *rig, call func(*world) error, mode, streamKind, caller string) string {
	w := newWorld(r, map[string]driver.StreamFlags{"blocking": driver.StreamBlocking, "non-blocking": driver.StreamNonBlocking}[streamKind])
	modes := map[string]driver.CaptureMode{"global": driver.ModeGlobal, "thread-local": driver.ModeThreadLocal, "relaxed": driver.ModeRelaxed}
	r.ok(r.StreamBeginCapture(w.capturing, modes[mode]))
	r.ok(w.bump(w.capturing))
	r.ok(r.EventRecord(w.inside, w.capturing))

	var result error
	act := func() { result = call(w) }
	if strings.HasSuffix(caller, "-relaxed") {
		act = func() { r.inMode(driver.ModeRelaxed, func() { result = call(w) }) }
	}
	if strings.HasPrefix(caller, "other-thread") {
		elsewhere(act)
	} else {
		act()
	}

	status := r.status(w.capturing)
	graph, end := r.StreamEndCapture(w.capturing)
	var nodes []driver.NodeType
	if end == nil {
		nodes, _ = r.shape(r.own(graph, r.GraphDestroy))
	}
	return fmt.Sprintf("%d %v %d %d %v", driver.CodeOf(result), status, driver.CodeOf(end), len(nodes), r.status(w.capturing))
}

// TestCaptureMatrix repeats each measurement of what one call does during a capture.
func TestCaptureMatrix(t *testing.T) {
	file, err := os.Open("testdata/capture-matrix.tsv")
	require.NoError(t, err)
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	require.NoError(t, err)
	rows = rows[1:]
	require.Len(t, rows, 1344)

	gputest.Each(t, func(t *testing.T, d driver.Driver) {
		k := gputest.Load(t, d)
		for _, row := range rows {
			call, simOnly := simOnlyCalls[row[0]]
			if !simOnly {
				call = matrixCalls[row[0]]
			} else if !d.Info().Simulated {
				continue
			}
			require.NotNil(t, call, "no call named %s", row[0])
			t.Run(strings.Join(row[:4], ","), func(t *testing.T) {
				assert.Equal(t, strings.Join(row[4:], " "), outcome(newRig(t, d, k), call, row[1], row[2], row[3]),
					"result, status, result of the end, nodes, status after the end")
			})
		}
	})
}
