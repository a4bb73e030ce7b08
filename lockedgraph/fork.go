package lockedgraph

import (
	"errors"
	"slices"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Fork brings another stream into the capture. What the body then queues on it is
// recorded to run after the capturing stream's work so far, and alongside what
// follows. The capture holds the stream, and at its end joins it if the body has not.
func (c *Capture) Fork(side *Stream) error {
	if err := c.check(); err != nil {
		return err
	}
	return c.link(c.stream, side)
}

// Join orders the capturing stream's later work after a forked stream's work so far.
func (c *Capture) Join(side *Stream) error {
	if err := c.check(); err != nil {
		return err
	}
	return c.link(side, c.stream)
}

// link makes to wait for from, which is part of the capture.
func (c *Capture) link(from, to *Stream) error {
	d := c.stream.dev
	for _, s := range [...]*Stream{from, to} {
		if err := s.check(); err != nil {
			return err
		}
		if err := d.sameDevice(s.dev, streamChild); err != nil {
			return err
		}
	}
	if err := from.submit("join", func(raw uintptr, _ *Capture) error {
		if err := c.reserveEvents(1); err != nil {
			return err
		}
		return d.drv.EventRecord(c.events[0], raw)
	}); err != nil {
		return err
	}
	return to.guarded.Submit(func(raw uintptr) error { return c.waitFor(c.events[0], to, raw) })
}

func (c *Capture) reserveEvents(n int) error {
	for len(c.events) < n {
		event, err := c.stream.dev.takeEvent()
		if err != nil {
			return err
		}
		c.events = append(c.events, event)
	}
	return nil
}

// waitFor makes s, whose lock the caller has, wait for a captured event.
func (c *Capture) waitFor(event uintptr, s *Stream, raw uintptr) error {
	if err := s.dev.drv.StreamWaitEvent(raw, event); err != nil {
		return err
	}
	if s != c.stream && !slices.Contains(c.forks, s) {
		c.forks = append(c.forks, s)
	}
	return nil
}

// joinAll runs just before the end, which fails if a fork has work that is not
// joined. Joining one that is adds nothing to the graph.
func (c *Capture) joinAll() (errs error) {
	drv := c.stream.dev.drv
	for _, s := range c.forks {
		err := drv.EventRecord(c.events[0], s.key.raw)
		if err == nil {
			err = drv.StreamWaitEvent(c.stream.key.raw, c.events[0])
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

// recordedEvent is an event's record in a capture, and the one that it replaced.
type recordedEvent struct{ now, before *eventRecord }

// record records e's stand-in on a stream of the capture.
func (c *Capture) record(e *Event, stream uintptr) error {
	r, known := c.recorded[e]
	if !known {
		if err := c.reserveEvents(max(len(c.events), 1) + 1); err != nil {
			return err
		}
		r = recordedEvent{now: &eventRecord{capture: c, standIn: c.events[len(c.events)-1]}, before: e.last.Load()}
		if c.recorded == nil {
			c.recorded = map[*Event]recordedEvent{}
		}
		c.recorded[e] = r
	}
	if err := c.stream.dev.drv.EventRecord(r.now.standIn, stream); err != nil {
		return err
	}
	e.last.Store(r.now)
	return nil
}

func (c *Capture) refuseOutsider() error {
	d, began := c.stream.dev, c.guarded.Began()
	if d.capture.Load() == c {
		return d.refuse(ruleid.StreamWriter, runtimeguard.ErrInUse, "use", began,
			"of a Capture by a goroutine other than the one that runs its body")
	}
	return d.refuse(ruleid.HandleEscape, ErrClosed, "use", began, "of a Capture after its body has returned")
}
