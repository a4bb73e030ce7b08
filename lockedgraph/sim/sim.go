// Package sim is a CUDA driver in pure Go, for testing without a GPU.
//
// Streams queue Go functions, which run later on other goroutines. Capture
// records them, instantiation takes a snapshot, and a launch queues them again.
// Capture modes, OS threads, recycled handles and error codes follow measurements
// of the real driver. Where that would crash, hang or do something undefined, the
// simulator reports a [Crash].
//
// It says nothing about speed, and it runs no PTX: see [Driver.RegisterKernel].
package sim

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Driver is one simulated device. It shares nothing with any other, and needs no
// Open before use.
type Driver struct {
	driver.Unsupported

	context uintptr

	mu       sync.Mutex
	progress sync.Cond // signalled when a task finishes
	opens    int
	sticky   error // an illegal access, which fails every later call
	hooks    hooks
	calls    uint64
	inFlight []*call
	threads  map[uint64]threadState

	queue     queue
	legacy    *stream
	perThread map[uint64]*stream
	captures  map[*capture]struct{}
	streams   table[stream]
	events    table[event]
	graphs    table[graph]
	execs     table[exec]
	modules   table[module]
	nodes     map[uintptr]nodeRef
	functions map[uintptr]*function
	kernels   map[string]func(*Launch)
	library   map[string]uintptr // the functions of EnqueueKernel
	memory    memory
}

var _ driver.Driver = (*Driver)(nil)

// threadState is what the driver keeps for an OS thread.
type threadState struct {
	mode     driver.CaptureMode
	context  uintptr
	onDevice bool // the thread is running a kernel or a host function
}

// New returns an idle device.
func New() *Driver {
	d := &Driver{
		context:   newHandle(),
		threads:   map[uint64]threadState{},
		legacy:    newStream(driver.StreamBlocking),
		perThread: map[uint64]*stream{},
		captures:  map[*capture]struct{}{},
		streams:   table[stream]{kind: "stream"},
		events:    table[event]{kind: "event"},
		graphs:    table[graph]{kind: "graph"},
		execs:     table[exec]{kind: "executable"},
		modules:   table[module]{kind: "module"},
		nodes:     map[uintptr]nodeRef{},
		functions: map[uintptr]*function{},
		library:   map[string]uintptr{},
		kernels:   map[string]func(*Launch){},
	}
	d.progress.L = &d.mu
	return d
}

func (d *Driver) changeThread(id uint64, change func(*threadState)) {
	t := d.threads[id]
	change(&t)
	if t == (threadState{}) {
		delete(d.threads, id)
	} else {
		d.threads[id] = t
	}
}

// Open implements [driver.Driver].
func (d *Driver) Open() error {
	return d.do(newCall(Call{Name: "cuDevicePrimaryCtxRetain"}), func() error {
		d.opens++
		return nil
	})
}

// Close implements [driver.Driver]. It destroys nothing, so that [Driver.Leaks]
// can tell what was left.
func (d *Driver) Close() error {
	return d.release(newCall(Call{Name: "cuDevicePrimaryCtxRelease"}), func() error {
		if d.opens == 0 {
			return refuse(driver.ErrInvalidContext, "the driver is not open")
		}
		d.opens--
		return nil
	})
}

// Info implements [driver.Driver].
func (d *Driver) Info() driver.Info {
	return driver.Info{Name: "simulator", Version: 13000, Simulated: true}
}

// PrimaryContext implements [driver.Driver].
func (d *Driver) PrimaryContext() (uintptr, error) { return d.context, nil }

// MakeCurrent implements [driver.Driver].
func (d *Driver) MakeCurrent() (previous uintptr, err error) {
	c := newCall(Call{Name: "cuCtxSetCurrent"})
	return d.create(c, func() (uintptr, error) {
		previous := d.threads[c.Thread].context
		d.changeThread(c.Thread, func(t *threadState) { t.context = d.context })
		return previous, nil
	})
}

// RestoreCurrent implements [driver.Driver].
func (d *Driver) RestoreCurrent(previous uintptr) error {
	c := newCall(Call{Name: "cuCtxSetCurrent"})
	return d.release(c, func() error {
		d.changeThread(c.Thread, func(t *threadState) { t.context = previous })
		return nil
	})
}

// IsCurrent reports whether the device's context is current on the calling thread,
// as another binding would need it to be.
func (d *Driver) IsCurrent() bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.threads[threadID()].context == d.context
}

// Counts is what has been made and not yet released.
type Counts struct {
	Streams, Events, Graphs, Execs, Modules int
	DeviceAllocs, HostAllocs                int
	Captures                                int // begun and not ended
	SwitchedThreads                         int // OS threads whose capture mode is not the default
}

// Live returns what exists now.
func (d *Driver) Live() Counts {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := Counts{
		Streams: len(d.streams.live), Events: len(d.events.live), Graphs: len(d.graphs.live),
		Execs: len(d.execs.live), Modules: len(d.modules.live),
		DeviceAllocs: d.memory.owned, HostAllocs: len(d.memory.host), Captures: len(d.captures),
	}
	for _, t := range d.threads {
		if t.mode != driver.ModeGlobal {
			n.SwitchedThreads++
		}
	}
	return n
}

// Leaks returns an error that lists what is live, or nil if nothing is.
func (d *Driver) Leaks() error {
	n := d.Live()
	var left []string
	for _, kind := range []struct {
		count int
		name  string
	}{
		{n.Streams, "streams"}, {n.Events, "events"}, {n.Graphs, "graphs"}, {n.Execs, "executables"},
		{n.Modules, "modules"}, {n.DeviceAllocs, "device allocations"}, {n.HostAllocs, "host allocations"},
		{n.Captures, "open captures"}, {n.SwitchedThreads, "threads with a switched capture mode"},
	} {
		if kind.count > 0 {
			left = append(left, fmt.Sprintf("%s: %d", kind.name, kind.count))
		}
	}
	if left == nil {
		return nil
	}
	return errors.New("sim: leaked " + strings.Join(left, ", "))
}
