package runtimeguard

import (
	"context"

	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Begin is the first half of [Stream.Capture], for a binding whose begin and end are
// separate methods. It waits, pins the goroutine to its thread and starts the
// watchdog in the same way. All that the goroutine does from then until its
// [Stream.End] or [Stream.Abort] is the capture's body.
//
// Until then no other capture can begin in the process. So defer an Abort, which
// covers early returns and panics.
func (s *Stream) Begin(ctx context.Context, opts ...CaptureOption) (*Capture, error) {
	if me := goid.Get(); s.valid() && s.lock.Holder().G == me && bodyOn(me) == nil {
		return nil, s.guard.refuse(ruleid.CaptureLeak, ErrDeadlock, actions[toCapture], s.holding(s.lock.Holder()),
			"capture on %s from inside a call that is still using it, and that would give it up before the end", s.name())
	}
	return s.begin(ctx, opts, true)
}

// End ends the capture that the calling goroutine opened with [Stream.Begin], and
// returns the graph. Whether or not that succeeds, the capture is over.
//
// Any other call is refused and changes nothing: with [ErrInUse] if the capture is
// another goroutine's, and otherwise with [ErrNotCapturing].
func (s *Stream) End() (*Graph, error) {
	if !s.valid() {
		return nil, errNilHandle
	}
	if c := s.begun(); c != nil {
		return c.finish(true, nil)
	}
	const action = "end of capture"
	switch c := s.capture.Load(); {
	case c == nil:
		return nil, s.guard.refuse(ruleid.CaptureLeak, ErrNotCapturing, action, nil, "%s on %s, which is not capturing", action, s.name())
	case c.began.g != goid.Get():
		return nil, s.guard.refuse(ruleid.CaptureThread, ErrInUse, action, c.began,
			"%s on %s, which goroutine %d began: only that goroutine is on the capture's thread", action, s.name(), c.began.g)
	case c.stream != s:
		return nil, s.guard.refuse(ruleid.CaptureUnjoined, ErrNotCapturing, action, c.began,
			"%s on %s, which is only forked into the capture on %s", action, s.name(), c.stream.name())
	default:
		return nil, s.guard.refuse(ruleid.CaptureLeak, ErrNotCapturing, action, c.began,
			"%s on %s from inside Capture, which ends it by itself", action, s.name())
	}
}

// Abort is [Stream.End] for a capture that is not wanted: it destroys the graph. If
// the calling goroutine has no such capture open, as after End, it does nothing.
func (s *Stream) Abort() error {
	if c := s.begun(); c != nil {
		_, err := c.finish(false, nil)
		return err
	}
	return nil
}

// begun returns the capture that the caller has begun on the stream, or nil. It
// compares handles, since each lookup of the per-thread stream gives a new Stream.
func (s *Stream) begun() *Capture {
	c := Current()
	if c != nil && c.split && s.valid() && c.stream.guard == s.guard && c.stream.raw == s.raw {
		return c
	}
	return nil
}
