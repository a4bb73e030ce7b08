package lockedgraph

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Event marks a point in a stream's work, for the host or another stream to wait
// for. Within one capture, recording and waiting fork and join streams.
type Event struct {
	res    *resource
	timed  bool
	waiter waiter
	last   atomic.Pointer[eventRecord] // nil until it is first recorded
}

// eventRecord is where an event was last recorded. A capture records a stand-in
// and never the event's own handle, so no query or wait in flight can break it.
type eventRecord struct {
	capture *Capture // nil outside any
	standIn uintptr
}

var recordedOutside = new(eventRecord)

// NewEvent makes an event, which counts as done until it is first recorded.
func (d *Device) NewEvent() (*Event, error) { return d.newEvent(driver.EventDisableTiming) }

// NewTimingEvent makes an event that also notes the device's time: see [Event.Since].
// It cannot be recorded inside a capture, where it would stand for no time.
func (d *Device) NewTimingEvent() (*Event, error) { return d.newEvent(0) }

func (d *Device) newEvent(flags driver.EventFlags) (*Event, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.release()
	raw, err := d.drv.EventCreate(flags)
	if err != nil {
		return nil, err
	}
	res, err := d.newResource(childKey{eventChild, raw}, func() {
		defer d.release()
		d.noteFreeError(d.drv.EventDestroy(raw))
	})
	if err != nil {
		return nil, err
	}
	return &Event{res: res, timed: flags&driver.EventDisableTiming == 0}, nil
}

// use runs fn while the event cannot be destroyed. s is the call's stream, if it has one.
func (e *Event) use(s *Stream, fn func(d *Device, raw uintptr) error) error {
	if err := unusable(e == nil || e.res == nil, eventChild); err != nil {
		return err
	}
	if s != nil {
		if err := s.dev.sameDevice(e.res.dev, eventChild); err != nil {
			return err
		}
	}
	if err := e.res.acquire(); err != nil {
		return err
	}
	defer e.res.release()
	return fn(e.res.dev, e.res.key.raw)
}

// Record makes the event stand for the work queued on s so far.
func (e *Event) Record(s *Stream) error {
	return s.submit("event record", func(stream uintptr, c *Capture) error {
		return e.use(s, func(d *Device, raw uintptr) error {
			if c != nil && e.timed {
				return d.refuse(ruleid.CaptureUnsafe, ErrInCapture, "timing event record", c.guarded.Began(),
					"inside a capture: a graph would note no time; record it before and after the launch")
			}
			if c != nil {
				return c.record(e, stream)
			}
			if err := d.drv.EventRecord(raw, stream); err != nil {
				return err
			}
			e.last.Store(recordedOutside)
			e.waiter.restart()
			return nil
		})
	})
}

// Wait makes the stream's later work wait for the event's latest record.
//
// Inside a capture, that record must have been made in the capture too, and s is
// forked into the capture if it is not part of it yet.
func (s *Stream) Wait(e *Event) error {
	if err := s.check(); err != nil {
		return err
	}
	const action = "event wait"
	return s.guarded.Submit(func(stream uintptr) error {
		return e.use(s, func(d *Device, raw uintptr) error {
			body, last := runtimeguard.Current(), e.last.Load()
			switch {
			case last == nil:
				return nil
			case last.capture != nil && last.capture.guarded == body:
				return last.capture.waitFor(last.standIn, s, stream)
			case last.capture != nil:
				return d.refuseCapturedEvent(action, last.capture)
			case body != nil:
				return d.refuse(ruleid.CaptureUnjoined, ErrInCapture, action, body.Began(),
					"inside a capture, for an event recorded outside it: a graph cannot depend on that; wait before the launch")
			}
			s.admit()
			return d.drv.StreamWaitEvent(stream, raw)
		})
	})
}

func (d *Device) refuseCapturedEvent(action string, c *Capture) error {
	return d.refuse(ruleid.CaptureProbe, ErrCapturedEvent, action, c.guarded.Began(),
		"on an event that was last recorded in a capture, and so stands for no work that runs; record it again after the launch")
}

// Query reports whether the recorded work is done. It never waits for the device,
// and harms no capture.
func (e *Event) Query() (done bool, err error) {
	err = e.observe("event query", func(d *Device, raw uintptr) error {
		return d.relaxed("event query", func() (err error) {
			done, err = d.drv.EventQuery(raw)
			return err
		})
	})
	return done, err
}

// Synchronize waits for the recorded work, and holds up nobody meanwhile. Inside a
// capture it fails with [ErrInCapture].
func (e *Event) Synchronize() error { return e.SynchronizeContext(context.Background()) }

// SynchronizeContext is [Event.Synchronize] that gives up when ctx ends, with ctx's error.
func (e *Event) SynchronizeContext(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	const action = "event synchronize"
	return e.observe(action, func(d *Device, raw uintptr) error {
		if body := runtimeguard.Current(); body != nil {
			return d.refuse(ruleid.CaptureUnsafe, ErrInCapture, action, body.Began(),
				"inside a capture: a wait on the host would be left out of the graph")
		}
		return e.waiter.await(ctx, e.res, raw)
	})
}

// Since returns the device's time from start to e. Both must be from
// [Device.NewTimingEvent], and have been recorded. It does not wait: until both
// are done, the error matches driver.ErrNotReady.
func (e *Event) Since(start *Event) (elapsed time.Duration, err error) {
	err = e.use(nil, func(d *Device, end uintptr) error {
		return start.use(nil, func(owner *Device, begin uintptr) error {
			switch {
			case owner != d:
				return d.sameDevice(owner, eventChild)
			case !e.timed || !start.timed:
				return invalid("the event has no timing: make it with NewTimingEvent")
			case e.last.Load() == nil || start.last.Load() == nil:
				return invalid("the event has never been recorded")
			}
			return d.relaxed("cuEventElapsedTime", func() (err error) {
				elapsed, err = d.drv.EventElapsedTime(begin, end)
				return err
			})
		})
	})
	return elapsed, err
}

func (e *Event) observe(action string, fn func(d *Device, raw uintptr) error) error {
	return e.use(nil, func(d *Device, raw uintptr) error {
		if last := e.last.Load(); last != nil && last.capture != nil {
			if body := runtimeguard.Current(); body == last.capture.guarded {
				return d.refuse(ruleid.CaptureProbe, ErrInCapture, action, body.Began(),
					"inside the capture that recorded the event: the driver would invalidate the capture")
			}
			return d.refuseCapturedEvent(action, last.capture)
		}
		return fn(d, raw)
	})
}

// Close destroys the event, once no call is using it. It never blocks.
func (e *Event) Close() error {
	if e == nil || e.res == nil {
		return nil
	}
	if inHostFunc() {
		return ErrInHostFunc
	}
	return e.res.Close()
}
