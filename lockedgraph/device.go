package lockedgraph

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Device is an open GPU or simulator, and owns everything that is made from it.
type Device struct {
	drv     driver.Driver
	guard   *runtimeguard.Guard
	handler runtimeguard.Handler
	context uintptr // the driver's handle, or 0

	life    context.Context // ends when Close has waited for the device
	endLife context.CancelFunc

	capture atomic.Pointer[Capture] // the open capture, from its first hook to its last
	refs    atomic.Int64            // see retain
	closed  atomic.Pointer[site]    // set under mu
	closing atomic.Bool             // a Close is in progress, or has finished

	backlog   backlog
	activity  activity
	graphPool graphPool
	kernels   sync.Map // the handle of each Function, to its *kernelInfo

	adopting sync.Mutex // makes "not adopted yet, so adopt it" one step

	mu         sync.Mutex
	children   map[childKey]child
	spare      []uintptr // events for the library's own use
	tasks      map[*task]struct{}
	leftovers  []holdings // memory whose last launch could not be tracked
	freeErrors error      // the first failure that had no caller to go to
}

// Option configures a [Device].
type Option func(*Device)

// OnViolation has h told of each refused call, and of each capture that the
// watchdog stops. If h returns, the call still returns its error.
func OnViolation(h runtimeguard.Handler) Option { return func(d *Device) { d.handler = h } }

// Open opens the driver. Its error says why if there is no usable one.
func Open(drv driver.Driver, opts ...Option) (*Device, error) {
	if v := reflect.ValueOf(drv); drv == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, invalid("the driver is nil")
	}
	d := &Device{drv: drv, children: map[childKey]child{}, tasks: map[*task]struct{}{}}
	d.refs.Store(1)
	for _, opt := range opts {
		if opt != nil {
			opt(d)
		}
	}
	err := drv.Open()
	if err != nil {
		return nil, fmt.Errorf("lockedgraph: opening the device: %w", err)
	}
	if handle, err := drv.PrimaryContext(); err == nil { // otherwise it may be any GPU
		d.context = handle
	}
	d.guard, err = runtimeguard.New(d.binding(), runtimeguard.TakeTurns(), runtimeguard.OnViolation(d.report), runtimeguard.ForContext(d.context))
	if err != nil {
		return nil, errors.Join(err, drv.Close())
	}
	d.life, d.endLife = context.WithCancel(context.Background())
	d.register()
	return d, nil
}

func (d *Device) binding() runtimeguard.Binding {
	return runtimeguard.Binding{
		BeginCapture: func(stream uintptr, m Mode) error {
			return d.drv.StreamBeginCapture(stream, driver.CaptureMode(m))
		},
		EndCapture: func(stream uintptr) (uintptr, error) { return d.capture.Load().end(stream) },
		IsCapturing: func(stream uintptr) (runtimeguard.Status, error) {
			status, err := d.drv.StreamIsCapturing(stream)
			return runtimeguard.Status(status), err
		},
		ExchangeMode: func(m Mode) (Mode, error) {
			previous, err := d.drv.ThreadExchangeStreamCaptureMode(driver.CaptureMode(m))
			return Mode(previous), err
		},
		DestroyGraph: d.drv.GraphDestroy,
		Query:        d.drv.StreamQuery,
	}
}

// Info describes the device.
func (d *Device) Info() driver.Info {
	if d == nil || d.drv == nil {
		return driver.Info{}
	}
	return d.drv.Info()
}

// Synchronize waits for all work on the device, and for the frees of closed
// buffers. That would break any capture, so it first waits, until ctx ends, for an
// open one to end. Inside a capture it fails with [ErrInCapture].
func (d *Device) Synchronize(ctx context.Context) error {
	return d.outside(ctx, "cuCtxSynchronize", func() error {
		return errors.Join(d.drv.CtxSynchronize(), d.freeAll(ctx))
	})
}

// Do runs fn while no capture is open, with the device's context current. It is
// for another binding's calls that would break one, such as creating a cuBLAS
// handle. call names it for reports. It waits and fails as [Device.Synchronize] does.
//
// Another GPU may begin a capture while fn runs. For a call that uses two GPUs, nest
// the Do of one in that of the other.
func (d *Device) Do(ctx context.Context, call string, fn func() error) error {
	if fn == nil {
		return errNilFunc
	}
	return d.outside(ctx, call, func() error { return d.current(fn) })
}

// Defer is [Device.Do] for finalizers: it never blocks. fn runs exactly once, on
// another goroutine, while the device has no capture open. The device's context is current
// unless the device has been closed.
func (d *Device) Defer(fn func()) {
	if d == nil || d.drv == nil || fn == nil {
		return
	}
	if !d.retain() {
		d.guard.Defer(fn)
		return
	}
	d.guard.Defer(func() {
		defer d.release()
		d.currentAnyway(fn)
	})
}

// outside runs fn behind the gate, on a device that is open.
func (d *Device) outside(ctx context.Context, call string, fn func() error) error {
	if ctx == nil {
		return errNilContext
	}
	if err := d.enter(); err != nil {
		return err
	}
	defer d.release()
	return d.guard.Outside(ctx, call, fn)
}

// relaxed runs driver calls that would otherwise break a capture, depending on its mode.
func (d *Device) relaxed(call string, fn func() error) error {
	return d.guard.Relaxed(context.Background(), call, fn)
}

// awaitEvent waits for an event of the library's, or one that no capture recorded.
func (d *Device) awaitEvent(event uintptr) error {
	return d.relaxed("cuEventSynchronize", func() error { return d.drv.EventSynchronize(event) })
}

// current runs the user's fn on a thread where the device's context is current.
func (d *Device) current(fn func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous, err := d.drv.MakeCurrent()
	if err != nil {
		return err
	}
	defer func() {
		if restoreErr := d.drv.RestoreCurrent(previous); err == nil {
			err = restoreErr
		}
	}()
	return fn()
}

// currentAnyway is current for cleaning up, which must happen whatever the driver
// says. fn may be nil.
func (d *Device) currentAnyway(fn func()) {
	if fn == nil {
		return
	}
	ran := false
	d.noteFreeError(d.current(func() error { ran = true; fn(); return nil }))
	if !ran {
		fn()
	}
}

// takeEvent returns an event that is the caller's alone until putEvent.
func (d *Device) takeEvent() (uintptr, error) {
	d.mu.Lock()
	if n := len(d.spare); n > 0 {
		event := d.spare[n-1]
		d.spare = d.spare[:n-1]
		d.mu.Unlock()
		return event, nil
	}
	d.mu.Unlock()
	return d.drv.EventCreate(driver.EventDisableTiming)
}

func (d *Device) putEvent(events ...uintptr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spare = append(d.spare, events...)
}
