package lockedgraph

import (
	"context"
	"sync/atomic"

	"github.com/graphvet/graphvet/runtimeguard"
)

// Synchronize waits for the work queued so far. Other goroutines can use the
// stream meanwhile. Inside a capture it fails with [ErrInCapture].
func (s *Stream) Synchronize() error { return s.SynchronizeContext(context.Background()) }

// SynchronizeContext is [Stream.Synchronize] that gives up when ctx ends, with an
// error that matches ctx's. The work goes on.
func (s *Stream) SynchronizeContext(ctx context.Context) error {
	return s.synchronizeAfter(ctx, func(uintptr) error { return nil })
}

// synchronizeAfter runs first under the lock, and then waits for an event rather
// than for the stream, on which a capture may begin as soon as the lock is free.
func (s *Stream) synchronizeAfter(ctx context.Context, first func(raw uintptr) error) error {
	if err := s.check(); err != nil {
		return err
	}
	if ctx == nil {
		return errNilContext
	}
	d := s.dev
	if !d.retain() {
		return d.refuseClosed("device", d.closed.Load())
	}
	defer d.release()
	event, err := d.takeEvent()
	if err != nil {
		return err
	}
	mark := &resource{dev: d, free: func() { d.putEvent(event) }}
	mark.refs.Store(1)
	defer mark.release()
	var count uint64
	if err := s.guarded.Wait(ctx, func(raw uintptr) error {
		if runtimeguard.Current() != nil {
			_, err := s.recorder("wait") // for its refusal, as the guard has refused a stream of the capture
			return err
		}
		if s.borrowed.Load() {
			if err := d.checkNotCapturing(raw); err != nil {
				return err
			}
		}
		if err := first(raw); err != nil {
			return err
		}
		count = s.progress.queued.Load()
		return d.drv.EventRecord(event, raw)
	}); err != nil {
		return err
	}
	if err := s.waiter.await(ctx, mark, event); err != nil {
		return err
	}
	s.progress.reach(count)
	return nil
}

// waiter waits for events on behalf of callers who may give up. The driver's wait
// cannot be interrupted, so it is made on another goroutine, and one at a time:
// a device that hangs then costs one thread, however often its callers time out.
type waiter struct{ turn atomic.Pointer[chan struct{}] }

// await waits for the event, which owner keeps alive.
func (w *waiter) await(ctx context.Context, owner *resource, event uintptr) error {
	d := owner.dev
	if ctx.Done() == nil {
		return d.awaitEvent(event)
	}
	var done bool
	if err := d.relaxed("cuEventQuery", func() (err error) {
		done, err = d.drv.EventQuery(event)
		return err
	}); err != nil || done {
		return err
	}
	turn := w.turn.Load()
	for ; turn == nil; turn = w.turn.Load() {
		w.turn.CompareAndSwap(nil, new(make(chan struct{}, 1)))
	}
	select {
	case *turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	result := make(chan error, 1)
	owner.refs.Add(1)
	d.background(func() {
		err := d.awaitEvent(event)
		owner.release()
		<-*turn
		result <- err
	})
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// restart keeps later waits from queueing behind those for other work.
func (w *waiter) restart() {
	if turn := w.turn.Load(); turn != nil && len(*turn) > 0 {
		w.turn.Store(nil)
	}
}
