package sim

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Call is one driver call, as hooks see it. Fields that do not apply are zero.
// [Driver.ObserveDetails] tells more about it.
type Call struct {
	Name   string // the CUDA driver's, without a version suffix: "cuStreamBeginCapture"
	Seq    uint64 // counts the device's calls from 1; the same on entry and on exit
	Thread uint64 // the calling OS thread

	Stream, Event, Graph, Exec uintptr
	Child                      uintptr // the graph that is added to Graph as a node
	Mode                       driver.CaptureMode
	Flags                      uint64  // of a new stream, event or executable
	Addr                       uintptr // device memory that is written or freed
	Src                        uintptr // device memory that is read
	Size                       int     // bytes allocated, copied or set

	Done bool    // false on entry, true on exit
	Out  uintptr // on exit: the new handle or address, the status, or the previous mode
	Err  error   // on exit
}

// do makes one call. The body runs under the lock.
func (d *Driver) do(c *call, body func() error) error { return d.doOr(c, body, nil) }

// create is do for a call whose result is a handle or a number.
func (d *Driver) create(c *call, body func() (uintptr, error)) (uintptr, error) {
	err := d.do(c, func() (err error) {
		c.Out, err = body()
		return err
	})
	return c.Out, err
}

// release is do for a call that gives something back. That happens even when the
// call is made to fail, since its caller could do nothing about a leak.
func (d *Driver) release(c *call, body func() error) error { return d.doOr(c, body, body) }

// doOr runs body or, if the call is made to fail, onFault.
func (d *Driver) doOr(c *call, body, onFault func() error) error {
	// A C call keeps its thread. Were this one to lose it, the thread's state could
	// become another goroutine's before the call has read it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	h, err := d.enter(c)
	err = d.perform(c, h, err, body, onFault)

	// Errors are made without knowing their call.
	if crash, ok := errors.AsType[*Crash](err); ok && crash.Call.Name == "" {
		crash.Call = c.Call
		if h.onCrash == nil {
			panic(crash)
		}
		h.onCrash(crash)
	} else if e, ok := err.(*driver.Error); ok && e.Call == "" { //nolint:errorlint // only our own, unwrapped
		err = driver.NewError(c.Name, e.Code, e.Detail)
	}
	c.Done, c.Err = true, err
	h.observe(c)
	return err
}

// enter marks the call as in flight, and refuses one that cannot be made now.
func (d *Driver) enter(c *call) (hooks, error) {
	c.Thread = threadID()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls++
	c.Seq = d.calls
	err := d.checkOverlap(c)
	if d.threads[c.Thread].onDevice {
		err = crashf("called from a kernel or a host function, which may not call CUDA")
	}
	if len(d.hooks.detailed) > 0 {
		d.describeCall(c)
	}
	d.inFlight = append(d.inFlight, c)
	return d.hooks, err
}

func (d *Driver) perform(c *call, h hooks, refusal error, body, onFault func() error) error {
	locked := false
	defer func() { // also when a hook panics or ends the test
		if !locked {
			d.mu.Lock()
		}
		d.inFlight = slices.DeleteFunc(d.inFlight, func(o *call) bool { return o == c })
		d.mu.Unlock()
	}()
	h.observe(c)
	if refusal != nil {
		return refusal
	}
	fault := h.fault(c.Call)
	d.mu.Lock()
	locked = true
	if fault == nil {
		fault = d.sticky
	}
	if fault == nil {
		return body()
	}
	if onFault != nil {
		if crash, ok := errors.AsType[*Crash](onFault()); ok {
			return crash
		}
	}
	return fault
}

// refuse returns the error that the real driver would, with the reason that it
// would not give.
func refuse(code driver.Code, format string, args ...any) error {
	return driver.NewError("", code, fmt.Sprintf(format, args...))
}
