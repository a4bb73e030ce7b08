package lockedgraph

import (
	"context"
	"errors"
)

// replayTail is where a replayer's last call on one device ended. Its parts share
// their buffers from call to call, so the next call's work must come after that,
// whichever stream it is on.
type replayTail struct {
	stream *Stream
	event  *Event
	marked bool // the event follows the call
}

// follow orders the work that is about to be queued on s after that of earlier calls
// on the same GPU. The caller has the turn.
func (r *Replayer[K]) follow(ctx context.Context, s *Stream) error {
	for i := 0; i < len(r.tails); i++ {
		t := r.tails[i]
		d := t.stream.dev
		var err error
		switch {
		case t.stream == s:
		case d.life.Err() != nil: // it has been closed, and has waited for its work
			r.tails[i] = r.tails[len(r.tails)-1]
			r.tails, i = r.tails[:len(r.tails)-1], i-1
		case d != s.dev && (d.context == 0 || d.context != s.dev.context):
		case t.marked && retainIfLive(&t.event.res.refs):
			err = s.submit("replay", func(raw uintptr, _ *Capture) error { return s.dev.drv.StreamWaitEvent(raw, t.event.res.key.raw) })
			t.event.res.release()
		default:
			err = s.dev.Synchronize(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// markTail ends a call on s, however that went. If it fails, the call's work is queued
// all the same, so it is the next call on another stream that pays, with a wait.
func (r *Replayer[K]) markTail(s *Stream) {
	var t *replayTail
	for _, o := range r.tails {
		if o.stream.dev == s.dev {
			t = o
		}
	}
	if t == nil {
		t = new(replayTail)
		r.tails = append(r.tails, t)
	}
	t.stream, t.marked = s, false
	if s.closed.Load() || s.dev.closed.Load() != nil {
		return
	}
	if t.event == nil {
		t.event, _ = s.dev.NewEvent()
	}
	t.marked = t.event != nil && t.event.Record(s) == nil
}

// closeTails destroys the events, and gives back what the graphs allocated.
func closeTails(tails []*replayTail) (errs error) {
	for _, t := range tails {
		errs = errors.Join(errs, t.event.Close())
		t.stream.dev.trimGraphMemory()
	}
	return errs
}
