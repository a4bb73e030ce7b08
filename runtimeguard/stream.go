package runtimeguard

import (
	"context"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/callsite"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
)

const perThreadStream = cudaapi.StreamPerThread

// Stream is a CUDA stream with one writer at a time. Get it from [Guard.Stream].
type Stream struct{ handle }

func (s *Stream) valid() bool { return s != nil && s.guard != nil }

func (s *Stream) legacy() bool { return s.raw <= cudaapi.StreamLegacy }

// Submit lends the stream to fn, to queue work that a capture could record:
// kernels, asynchronous copies, event records and event waits.
//
// It is refused while another goroutine is submitting to the stream, has claimed
// it, or is capturing on it. Inside a capture's body it is how work is recorded.
// If fn there forks this stream into the capture, by making it wait for a captured
// event, the capture holds the stream until it ends.
func (s *Stream) Submit(fn func(stream uintptr) error) error { return s.submit(fn, 0) }

// submit names callback in reports, or fn if that is 0.
func (s *Stream) submit(fn func(uintptr) error, callback uintptr) error {
	if !s.valid() {
		return errNilHandle
	}
	if fn == nil {
		return errNilFunc
	}
	if callback == 0 {
		callback = callsite.Entry(fn)
	}
	// The common cases call nothing that is not inlined: after a call into the
	// driver the processor's predictors are cold, and each level of calls shows.
	me := goid.Get()
	if c := s.capture.Load(); c != nil {
		if c.began.g == me && !c.config.watchdog.ForceEnd && c.stopped.Load() == nil {
			return fn(s.raw) // nobody but the caller can end this capture
		}
	} else if bodyOn(me) == nil && s.lock.Try(me, toSubmit) {
		if s.plain(me) {
			s.note(me, callback)
			defer func() {
				if !s.lock.TryUnlock(me, toSubmit) {
					s.lock.Unlock()
				}
			}()
			return fn(s.raw)
		}
		s.lock.Unlock()
	}
	return s.submitSlowly(me, fn, callback)
}

// plain reports whether goroutine me, which has the lock and is in no capture, may
// write to the stream with no more ado. Every other case is left to enter.
func (s *Stream) plain(me uint64) bool {
	c := s.claim.Load()
	return (c == nil || c.by.g == me) && s.destroyed.Load() == nil && !s.legacy()
}

func (s *Stream) submitSlowly(me uint64, fn func(uintptr) error, callback uintptr) error {
	var t turn
	if err := s.enter(&t, me, toSubmit, callback); err != nil {
		return err
	}
	defer s.leave(&t)
	return fn(s.raw)
}

// turn is what a writer must give back.
type turn struct {
	body  *Capture // the capture whose body made the call
	gated uint64   // the goroutine that entered the gate, for the legacy stream
	took  bool
}

// enter starts a submit or a launch. If it succeeds, leave must follow.
func (s *Stream) enter(t *turn, me uint64, action arbiter.Tag, callback uintptr) (err error) {
	if c := bodyOn(me); c != nil {
		return s.enterFromBody(t, c, action, callback)
	}
	if s.legacy() {
		t.gated = me
		return s.guard.enterGate(context.Background(), me, arbiter.Everywhere, legacyCall)
	}
	t.took, err = s.acquireToWrite(context.Background(), me, action, callback)
	return err
}

func (s *Stream) enterFromBody(t *turn, c *Capture, action arbiter.Tag, callback uintptr) (err error) {
	if err := c.refuseIfStopped(actions[action]); err != nil {
		return err
	}
	switch member := s.capture.Load() == c; {
	case member && action == toLaunch:
		return s.refuseOwnCapture(c, action)
	case member:
	case s.legacy():
		return s.guard.refuseInCapture(c, legacyCall)
	default:
		if t.took, err = s.acquireToWrite(c.ctx, c.began.g, action, callback); err != nil {
			return err
		}
	}
	if !c.startCall() {
		s.release(t.took)
		return c.refuseIfStopped(actions[action])
	}
	t.body = c
	return nil
}

func (s *Stream) leave(t *turn) {
	switch {
	case t.body != nil:
		defer t.body.finishCall()
		if t.took || s.capture.Load() != t.body {
			t.body.keepIfForked(s, t.took)
		}
	case t.gated != 0:
		arbiter.Leave(t.gated, arbiter.Everywhere)
	case t.took:
		s.lock.Unlock()
	}
}

// acquireToWrite is acquire for the actions that a claim reserves.
func (s *Stream) acquireToWrite(ctx context.Context, me uint64, action arbiter.Tag, callback uintptr) (bool, error) {
	took, err := s.acquire(ctx, me, action, callback)
	if err != nil {
		return false, err
	}
	if c := s.claim.Load(); c != nil && c.by.g != me {
		s.release(took)
		return false, s.refuseClaimed(action, c)
	}
	return took, nil
}

func (s *Stream) refuseOwnCapture(c *Capture, action arbiter.Tag) error {
	return s.guard.refuse(ruleid.CaptureProbe, ErrInCapture, actions[action], c.began,
		"%s on %s inside its own capture: the driver would invalidate the capture", actions[action], s.name())
}

// Wait lends the stream to fn, to query it, synchronize it or read its id or
// flags. Each of those breaks a capture of the stream, so Wait is refused during
// one. It harms no other capture: see [Guard.Relaxed].
//
// Any goroutine may wait on a stream, even a claimed one. Submits take turns with
// it, so to wait without holding them up, wait for an event.
func (s *Stream) Wait(ctx context.Context, fn func(stream uintptr) error) error {
	if !s.valid() {
		return errNilHandle
	}
	if fn == nil {
		return errNilFunc
	}
	if ctx == nil {
		return errNilContext
	}
	if s.legacy() {
		return s.guard.Outside(ctx, legacyCall, func() error { return fn(s.raw) })
	}
	me := goid.Get()
	if err := admitCall(me, toWait); err != nil {
		return err
	}
	switch c := s.capture.Load(); {
	case c == nil:
	case c == inside(ctx, me):
		return s.refuseOwnCapture(c, toWait)
	case !s.guard.queues:
		return s.refuseInUse(toWait, arbiter.Holder{G: c.began.g, Tag: toCapture})
	}
	return s.guard.Relaxed(ctx, actions[toWait], func() error {
		took, err := s.acquire(ctx, me, toWait, callsite.Entry(fn))
		if err != nil {
			return err
		}
		defer s.release(took)
		return fn(s.raw)
	})
}

// Destroy calls fn to destroy the stream, and refuses every later use of s,
// whatever fn returns. It is itself refused as a submit would be, and from inside
// a call or a capture on the stream.
func (s *Stream) Destroy(fn func(stream uintptr) error) error {
	if !s.valid() {
		return errNilHandle
	}
	if fn == nil {
		return errNilFunc
	}
	me := goid.Get()
	if c := s.capture.Load(); c != nil && c.began.g == me {
		return s.guard.refuse(ruleid.CaptureLeak, ErrInCapture, actions[toDestroy], c.began,
			"destroy on %s inside its own capture, which could then never be ended", s.name())
	}
	took, err := s.acquireToWrite(context.Background(), me, toDestroy, callsite.Entry(fn))
	if err != nil {
		return err
	}
	defer s.release(took)
	return s.destroy(took, func() { s.guard.streams.forget(s) }, fn)
}
