package runtimeguard

import (
	"cmp"
	"fmt"
	"time"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/rt/notes"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Watchdog watches a capture. Every capture has one, and a zero field is its default.
//
// It fires with [ErrCaptureTimeout] or [ErrCaptureInvalidated]. It then cancels
// the body's context, refuses the body's further calls, fails everyone who waits
// for the capture, and tells the handler. The capture ends when the body returns.
//
// It makes no call but IsCapturing, has stopped before the capture is ended, and
// does nothing for a nil or legacy stream. It does not poll the per-thread stream,
// which on its own thread would be another stream.
type Watchdog struct {
	// Poll is how often it asks whether the capture is still valid. The default is 1 s.
	Poll time.Duration
	// Timeout is how long the body may run. The default is 30 s.
	Timeout time.Duration
	// Stall is how long a poll may take before the driver counts as hung. The
	// default is 5 s. Such a poll cannot be interrupted, and is left behind.
	Stall time.Duration
	// ForceEnd makes it end the capture itself when it fires, as soon as the body
	// is not inside a submit, so that the process can go on capturing.
	//
	// This is safe only if the body submits through the guard alone. Work that it
	// gives to the driver directly is from then on really run, with no error.
	ForceEnd bool
	// Disabled turns the watchdog off, for instance under a debugger.
	Disabled bool
}

func (w *Watchdog) fill() error {
	if w.Poll < 0 || w.Timeout < 0 || w.Stall < 0 {
		return fmt.Errorf("runtimeguard: the watchdog has a negative duration: %+v", *w)
	}
	w.Poll = cmp.Or(w.Poll, time.Second)
	w.Timeout = cmp.Or(w.Timeout, 30*time.Second)
	w.Stall = cmp.Or(w.Stall, 5*time.Second)
	return nil
}

// sentry is a running Watchdog. Nearly every capture ends before the first poll,
// so until then it is only a timer.
type sentry struct {
	Watchdog
	c          *Capture
	deadline   time.Time
	timer      *time.Timer
	quit, done chan struct{}
	ending     arbiter.Lock // held while the capture is ended by force, so that a wait for its hooks is seen
}

// watch returns nil if there is nothing to do.
func (c *Capture) watch() *sentry {
	if c.config.watchdog.Disabled || c.stream.legacy() {
		return nil
	}
	w := &sentry{Watchdog: c.config.watchdog, c: c, quit: make(chan struct{}), done: make(chan struct{})}
	w.deadline = time.Now().Add(w.Timeout)
	w.timer = time.AfterFunc(min(w.Poll, w.Timeout), w.run)
	return w
}

// halt returns once the watchdog has stopped.
func (w *sentry) halt() {
	if w != nil && !w.timer.Stop() {
		close(w.quit)
		w.ending.LockFirmly(w.c.began.g)
		w.ending.Unlock()
		<-w.done
	}
}

func (w *sentry) run() {
	defer close(w.done)
	if v := w.await(); v != nil {
		w.fire(v)
	}
}

// await polls until something is wrong, or until it is told to quit.
func (w *sentry) await() *Violation {
	for {
		select {
		case <-w.quit:
			return nil
		default:
		}
		if time.Until(w.deadline) <= 0 {
			return w.violation(ruleid.CaptureLeak, ErrCaptureTimeout, "is still open after %v", w.Timeout)
		}
		if v := w.poll(); v != nil {
			return v
		}
		select {
		case <-w.quit:
		case <-time.After(min(w.Poll, time.Until(w.deadline))):
		}
	}
}

// poll heeds neither quit nor the deadline: the capture must not be ended under a call in flight.
func (w *sentry) poll() *Violation {
	s := w.c.stream
	if s.raw == perThreadStream {
		return nil
	}
	answer := make(chan Status, 1)
	go func() {
		// A failure is no evidence against the capture. Some bindings fail by
		// panicking, which on this goroutine the program could not recover from.
		status := StatusActive
		defer func() {
			_ = recover()
			answer <- status
		}()
		if now, err := s.guard.binding.IsCapturing(s.raw); err == nil {
			status = now
		}
	}()
	select {
	case <-time.After(w.Stall):
		return w.violation(ruleid.CaptureLeak, ErrCaptureTimeout, "is hung: the driver has not answered for %v", w.Stall)
	case status := <-answer:
		switch status {
		case StatusInvalidated:
			return w.violation(ruleid.CaptureUnsafe, ErrCaptureInvalidated, "was invalidated by a call that did not go through the guard")
		case StatusNone:
			return w.violation(ruleid.StreamWriter, ErrCaptureInvalidated, "was ended by a call that did not go through the guard")
		}
		return nil
	}
}

func (w *sentry) violation(rule string, kind error, format string, args ...any) *Violation {
	return &Violation{
		Rule: rule, Err: kind, Previous: w.c.Began(),
		Message: fmt.Sprintf("the capture on %s by goroutine %d ", w.c.stream.name(), w.c.began.g) + fmt.Sprintf(format, args...),
	}
}

func (w *sentry) fire(v *Violation) {
	c := w.c
	inCall := c.stop(v)
	arbiter.Fail(v)
	c.cancel(v)
	defer func() { // the handler may end this goroutine, as t.Fatal does
		if r := recover(); r != nil {
			panic(r)
		}
		w.endByForce(inCall)
	}()
	if h := c.stream.guard.handler; h != nil {
		h(v)
	}
}

func (w *sentry) endByForce(inCall bool) {
	c := w.c
	if !w.ForceEnd || c.stream.raw == perThreadStream {
		return
	}
	if inCall {
		select {
		case <-c.quiet:
		case <-w.quit:
		}
	}
	me := goid.Get()
	if !w.ending.Try(me, 0) { // the body has returned, and is in halt
		return
	}
	defer w.ending.Unlock()
	select {
	case <-w.quit: // the body has returned, and its own thread can do it better
	default:
		// The hooks run on this goroutine, and need the rights that the body had.
		var locks []*arbiter.Lock
		for _, s := range c.locks {
			locks = append(locks, &s.lock)
		}
		arbiter.TakeOver(me, locks...)
		defer c.release()
		notes.Send(notes.Abandon, uint64(c.stream.raw), 0) // or the watcher would report what follows
		_, _ = c.end(false)                                // unless it is relaxed, this is error 908, and ends it all the same
	}
}
