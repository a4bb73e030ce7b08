package runtimeguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Capture is a capture in progress, as its body sees it.
type Capture struct {
	stream *Stream
	config captureConfig
	began  *record
	ctx    context.Context
	cancel context.CancelCauseFunc
	split  bool // it is from [Stream.Begin]
	dog    *sentry

	calls   atomic.Int64              // see startCall
	quiet   chan struct{}             // signalled when the last call of a stopped body returns
	stopped atomic.Pointer[Violation] // why the watchdog fired

	// These are the body's goroutine's. The watchdog uses them only to end the
	// capture by force, when the body is in no call and can start none.
	members  []*Stream // the streams whose capture field points here
	locks    []*Stream // the streams to unlock at the end
	after    []func()  // the hooks to run at the end
	released bool
}

type captureConfig struct {
	mode     Mode
	watchdog Watchdog
	hooks    []hook
}

type hook struct {
	before func() error
	after  func()
}

// CaptureOption configures one capture.
type CaptureOption func(*captureConfig)

// WithMode sets the capture mode. The default is [ThreadLocal], which no
// unguarded allocation on another thread can break.
func WithMode(m Mode) CaptureOption { return func(c *captureConfig) { c.mode = m } }

// WithWatchdog replaces the default [Watchdog].
func WithWatchdog(w Watchdog) CaptureOption { return func(c *captureConfig) { c.watchdog = w } }

// WithHooks runs before just ahead of the capture's begin, and after just past
// its end, however it ends. No other capture or gated call runs from the one to
// the other, so they can switch an allocator over for just this capture. They are
// outside the capture, and may call [Guard.Outside]. The watchdog does not time them,
// so they must not wait for another goroutine's gated call. Either may be nil.
//
// If before fails, the capture fails with its error and after is not run. Several
// pairs nest, the first outermost.
func WithHooks(before func() error, after func()) CaptureOption {
	return func(c *captureConfig) { c.hooks = append(c.hooks, hook{before, after}) }
}

// Context is the capture's context. It is cancelled when the watchdog fires, with
// the [*Violation] as its cause, and when the capture ends.
func (c *Capture) Context() context.Context {
	if c == nil || c.ctx == nil { // no capture is as good as one that has ended
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		return ctx
	}
	return c.ctx
}

// Holds reports whether s is the capturing stream or has been forked into the capture.
func (c *Capture) Holds(s *Stream) bool { return c != nil && s != nil && s.capture.Load() == c }

// Began says where and by whom the capture was begun.
func (c *Capture) Began() Access {
	if c == nil {
		return Access{}
	}
	return c.began.access()
}

// Current returns the capture whose body the calling goroutine is running, or nil.
func Current() *Capture {
	if bodies.list.Load() == nil { // inlined, so this case costs one load
		return nil
	}
	return current()
}

//go:noinline
func current() *Capture { return bodyOn(goid.Get()) }

// Capture records the work that body submits to the stream, and returns the graph.
//
// It waits until the stream is free and no other capture or gated call is in
// progress in the process, or until ctx ends. body runs on the calling goroutine,
// pinned to its thread, unless the begin fails. The capture is ended even if body
// panics or calls [runtime.Goexit]. If it does not succeed, the graph is destroyed,
// and the body's error is returned in preference to the end's.
//
// A capture inside another fails with [ErrNestedCapture]. So does one on another
// goroutine, if its ctx is derived from an open capture's.
func (s *Stream) Capture(ctx context.Context, body func(*Capture) error, opts ...CaptureOption) (graph *Graph, err error) {
	if body == nil {
		return nil, errNilFunc
	}
	c, err := s.begin(ctx, opts, false)
	if err != nil {
		return nil, err
	}
	returned := false
	defer func() { graph, err = c.finish(returned, err) }()
	err = body(c)
	returned = true
	return nil, err
}

// begin opens a capture, and makes the calling goroutine its body until finish.
func (s *Stream) begin(ctx context.Context, opts []CaptureOption, split bool) (*Capture, error) {
	if !s.valid() {
		return nil, errNilHandle
	}
	if ctx == nil {
		return nil, errNilContext
	}
	c := &Capture{stream: s, split: split, began: here(actions[toCapture]), config: captureConfig{mode: ThreadLocal}}
	for _, opt := range opts {
		if opt != nil {
			opt(&c.config)
		}
	}
	if err := c.config.check(); err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancelCause(context.WithValue(ctx, captureKey{}, c))
	open := false
	defer func() {
		if !open {
			c.cancel(nil)
		}
	}()
	if err := c.reserve(ctx); err != nil {
		return nil, err
	}
	runtime.LockOSThread()
	defer func() {
		if !open {
			c.unwind()
		}
	}()

	for _, h := range c.config.hooks {
		if h.before != nil {
			if err := h.before(); err != nil {
				return nil, err
			}
		}
		if h.after != nil {
			c.after = append(c.after, h.after)
		}
	}
	c.include(s)
	if err := s.guard.binding.BeginCapture(s.raw, c.config.mode); err != nil {
		return nil, fmt.Errorf("runtimeguard: beginning a capture on %s: %w", s.name(), err)
	}
	addBody(c)
	c.dog, open = c.watch(), true
	return c, nil
}

// unwind gives back all that begin took.
func (c *Capture) unwind() {
	defer runtime.UnlockOSThread()
	defer c.release()
	c.cancel(nil)
}

func (c *captureConfig) check() error {
	if c.mode < Global || c.mode > Relaxed {
		return fmt.Errorf("runtimeguard: there is no capture mode %d", c.mode)
	}
	return c.watchdog.fill()
}

// reserve takes the stream and then the gate. In that order, a capture whose
// stream is busy holds up nobody else.
func (c *Capture) reserve(ctx context.Context) error {
	s, me, action := c.stream, c.began.g, actions[toCapture]
	if outer := inside(ctx, me); outer != nil {
		return s.guard.refuse(ruleid.CaptureUnsafe, ErrNestedCapture, action, outer.began,
			"capture on %s inside the capture on %s: captures do not nest", s.name(), outer.stream.name())
	}
	for {
		if err := ctx.Err(); err != nil {
			return s.guard.waitFailed(err, ruleid.CaptureUnsafe, action, theGate, nil)
		}
		took, err := s.acquireToWrite(ctx, me, toCapture, 0)
		if err != nil {
			return err
		}
		var offers *arbiter.Lock
		if took {
			offers = &s.lock
		}
		if err = arbiter.Close(ctx, me, s.guard.scope, offers); err == nil {
			if took {
				c.locks = append(c.locks, s)
			}
			return nil
		}
		s.release(took)
		if !errors.Is(err, arbiter.ErrYield) {
			return s.guard.waitFailed(err, ruleid.CaptureUnsafe, action, theGate, nil)
		}
	}
}

// finish ends a capture whose body is over. It delivers the graph if that is wanted
// and the body had no error.
func (c *Capture) finish(wanted bool, bodyErr error) (*Graph, error) {
	defer c.unwind()
	c.dog.halt()
	removeBody(c)
	err := bodyErr
	if stopped := c.stopped.Load(); stopped != nil && !errors.Is(err, stopped.Err) {
		err = errors.Join(err, stopped)
	}
	if c.released { // by force
		return nil, err
	}
	raw, endErr := c.end(wanted && err == nil)
	if raw == 0 {
		return nil, cmp.Or(err, endErr)
	}
	return c.deliver(raw), nil
}

// deliver releases a capture that has succeeded, and returns its graph. Should a
// hook panic, nobody would get the graph, so it is destroyed.
func (c *Capture) deliver(raw uintptr) (graph *Graph) {
	g := c.stream.guard
	defer func() {
		if graph == nil {
			_ = g.binding.DestroyGraph(raw) // the panic is what the caller hears of
		}
	}()
	c.release()
	return g.graphs.created(g, graphKind, raw, nil)
}

// end ends the capture. It returns the graph only if that is wanted and sound.
func (c *Capture) end(wanted bool) (graph uintptr, err error) {
	s := c.stream
	b := &s.guard.binding
	asked := false
	defer func() {
		if !asked { // the binding panicked, and the capture must end all the same
			if lost, err := b.EndCapture(s.raw); err == nil && lost != 0 {
				_ = b.DestroyGraph(lost) // the panic is what the caller hears of
			}
		}
	}()
	status, statusErr := b.IsCapturing(s.raw)
	asked = true
	graph, err = b.EndCapture(s.raw)
	switch {
	case err != nil && statusErr == nil && status != StatusActive:
		return 0, fmt.Errorf("runtimeguard: %w on %s, by a call that did not go through the guard: %w",
			ErrCaptureInvalidated, s.name(), err)
	case err != nil:
		return 0, fmt.Errorf("runtimeguard: ending the capture on %s: %w", s.name(), err)
	case graph == 0:
		return 0, fmt.Errorf("runtimeguard: ending the capture on %s gave neither a graph nor an error", s.name())
	case !wanted:
		return 0, b.DestroyGraph(graph)
	}
	return graph, nil
}

// release runs the hooks and gives back the streams and the gate, once.
func (c *Capture) release() {
	if c.released {
		return
	}
	c.released = true
	for _, s := range c.members {
		s.capture.Store(nil)
	}
	defer func() {
		// The gate first: a stream's next user must not find a stuck capture there.
		arbiter.Open()
		for _, s := range slices.Backward(c.locks) {
			s.lock.Unlock()
		}
	}()
	for _, after := range c.after {
		defer after()
	}
}

func (c *Capture) include(s *Stream) {
	c.members = append(c.members, s)
	s.capture.Store(c)
}

// keepIfForked finishes the body's call on a stream that was not in the capture
// when the call started. If the driver cannot say, holding it is the safe guess.
func (c *Capture) keepIfForked(s *Stream, took bool) {
	forked := !c.released // the call may have ended the capture
	defer func() {        // the binding may panic
		if !forked {
			s.release(took)
			return
		}
		if !c.Holds(s) {
			c.include(s)
		}
		if took {
			c.locks = append(c.locks, s)
		}
	}()
	if forked && !c.Holds(s) {
		status, err := s.guard.binding.IsCapturing(s.raw)
		forked = err != nil || status != StatusNone
	}
}
