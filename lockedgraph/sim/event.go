package sim

import (
	"time"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// event is its latest record: of queued work, or of a place in a capture.
type event struct {
	timed    bool
	at       *time.Time // when the work ended
	recorded bool
	task     *task
	capture  *capture
	tail     []int
}

// EventCreate implements [driver.Driver].
func (d *Driver) EventCreate(flags driver.EventFlags) (uintptr, error) {
	return d.create(newCall(Call{Name: "cuEventCreate", Flags: uint64(flags)}), func() (uintptr, error) {
		if flags&^(driver.EventBlockingSync|driver.EventDisableTiming) != 0 {
			return 0, refuse(driver.ErrInvalidValue, "unknown flags %#x", flags)
		}
		return d.events.add(&event{timed: flags&driver.EventDisableTiming == 0}), nil
	})
}

// EventDestroy implements [driver.Driver].
func (d *Driver) EventDestroy(handle uintptr) error {
	return d.release(newCall(Call{Name: "cuEventDestroy", Event: handle}), func() error {
		_, err := d.events.remove(handle)
		return err
	})
}

// EventRecord implements [driver.Driver].
func (d *Driver) EventRecord(handle, on uintptr) error {
	return d.onStream(newCall(Call{Name: "cuEventRecord", Event: handle, Stream: on}), func(s *stream) error {
		e, err := d.events.get(handle)
		if err != nil {
			return err
		}
		if s.capture == nil {
			*e = event{timed: e.timed, at: new(time.Now()), recorded: true, task: d.push(s, nil)}
			if e.task != nil {
				e.task.ended = e.at
			}
			return nil
		}
		if err := s.capture.check(); err != nil {
			return err
		}
		*e = event{timed: e.timed, recorded: true, capture: s.capture, tail: s.tail}
		return nil
	})
}

var errStaleEvent = refuse(driver.ErrInvalidValue, "the event was last recorded in a capture that is over")

// onEvent makes a call that queries or waits for its event.
func (d *Driver) onEvent(c *call, body func(*task) error) error {
	return d.do(c, func() error {
		e, err := d.events.get(c.Event)
		switch {
		case err != nil:
			return err
		case e.capture != nil && e.capture.over:
			return errStaleEvent
		case e.capture != nil:
			e.capture.invalidate(c)
			return refuse(driver.ErrCapturedEvent, "the event was recorded in a capture")
		}
		if err := d.breakByMode(c); err != nil {
			return err
		}
		return body(e.task)
	})
}

// EventQuery implements [driver.Driver].
func (d *Driver) EventQuery(handle uintptr) (done bool, err error) {
	err = d.onEvent(newCall(Call{Name: "cuEventQuery", Event: handle}), func(t *task) error {
		done = t.finished()
		return nil
	})
	return done, err
}

// EventSynchronize implements [driver.Driver].
func (d *Driver) EventSynchronize(handle uintptr) error {
	return d.onEvent(newCall(Call{Name: "cuEventSynchronize", Event: handle}), d.await)
}

// EventElapsedTime implements [driver.Driver]. It tells how long the twins took.
func (d *Driver) EventElapsedTime(start, end uintptr) (elapsed time.Duration, err error) {
	err = d.do(newCall(Call{Name: "cuEventElapsedTime", Event: end}), func() error {
		var at [2]time.Time
		for i, handle := range [...]uintptr{start, end} {
			e, err := d.events.get(handle)
			switch {
			case err != nil:
				return err
			case e.capture != nil && e.capture.over:
				return errStaleEvent
			case e.capture != nil:
				return refuse(driver.ErrCapturedEvent, "the event was recorded in a capture")
			case !e.timed || !e.recorded:
				return refuse(driver.ErrInvalidHandle, "the event has no timing, or was never recorded")
			case !e.task.finished():
				return refuse(driver.ErrNotReady, "the event is not done")
			}
			at[i] = *e.at
		}
		elapsed = at[1].Sub(at[0])
		return nil
	})
	return elapsed, err
}

// StreamWaitEvent implements [driver.Driver].
func (d *Driver) StreamWaitEvent(on, handle uintptr) error {
	c := newCall(Call{Name: "cuStreamWaitEvent", Stream: on, Event: handle})
	return d.onStream(c, func(s *stream) error {
		e, err := d.events.get(handle)
		switch {
		case err != nil:
			return err
		case e.capture != nil && e.capture.over:
			return errStaleEvent
		case e.capture != nil:
			return d.join(c, s, e)
		case s.capture == nil:
			d.push(s, nil, e.task)
			return nil
		}
		if err := s.capture.check(); err != nil || !e.recorded {
			return err
		}
		s.capture.invalidate(c)
		return refuse(driver.ErrStreamCaptureIsolation, "the event was recorded outside the capture")
	})
}
