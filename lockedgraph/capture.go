package lockedgraph

import (
	"context"
	"errors"
	"reflect"

	"github.com/graphvet/graphvet/runtimeguard"
)

// Mode is a capture mode. It says whose unsafe calls through other bindings break
// a capture. This package's own calls are safe in every mode.
type Mode = runtimeguard.Mode

// The capture modes.
const (
	Global      = runtimeguard.Global      // any thread's
	ThreadLocal = runtimeguard.ThreadLocal // the capturing thread's; the default
	Relaxed     = runtimeguard.Relaxed     // nobody's
)

// Watchdog stops a capture that is stuck or broken. Every capture has one.
type Watchdog = runtimeguard.Watchdog

// CaptureOption configures one capture.
type CaptureOption struct {
	guard func(*Device) runtimeguard.CaptureOption
}

// WithMode sets the capture mode.
func WithMode(m Mode) CaptureOption {
	return CaptureOption{func(*Device) runtimeguard.CaptureOption { return runtimeguard.WithMode(m) }}
}

// WithWatchdog replaces the default watchdog, which allows 30 s.
func WithWatchdog(w Watchdog) CaptureOption {
	return CaptureOption{func(*Device) runtimeguard.CaptureOption { return runtimeguard.WithWatchdog(w) }}
}

// WithHooks runs before just ahead of the capture and after just past it, however
// it ends, to switch a capture-aware allocator on and off. No other capture or
// allocation runs from the one to the other, and the hooks themselves may allocate.
// Either may be nil. If before fails, so does the capture, and after is not run.
func WithHooks(before func() error, after func()) CaptureOption {
	return CaptureOption{func(d *Device) runtimeguard.CaptureOption {
		return runtimeguard.WithHooks(func() error {
			if before == nil {
				return nil
			}
			succeeded := false
			err := d.current(func() error {
				err := before()
				succeeded = err == nil
				return err
			})
			if succeeded && err != nil { // only the restore failed, and the guard will not call after
				d.currentAnyway(after)
			}
			return err
		}, func() { d.currentAnyway(after) })
	}}
}

// Capture is a capture in progress. Only the goroutine that runs its body may use
// it, and only until the body returns.
type Capture struct {
	stream  *Stream
	guarded *runtimeguard.Capture

	held     holdings
	forks    []*Stream
	events   []uintptr // taken from the device for this capture; the first is for links
	recorded map[*Event]recordedEvent
}

// WithCapture records the work that body queues, and returns it as an executable.
// None of it runs until that is launched.
//
// It waits, until ctx ends, for the stream and for any other capture in the
// process. body runs on the calling goroutine, pinned to its thread, with the
// device's context current. A failed begin skips it. However it ends, even by a
// panic, the capture is ended, nothing leaks and the stream can be used again.
// The body's error is returned in preference to any other. A capture that recorded
// nothing gives [ErrEmptyGraph].
func (s *Stream) WithCapture(ctx context.Context, body func(*Capture) error, opts ...CaptureOption) (*Exec, error) {
	graph, err := s.CaptureGraph(ctx, body, opts...)
	if err != nil {
		return nil, err
	}
	exec, err := graph.Instantiate()
	if err = errors.Join(err, graph.Close()); err != nil {
		return nil, errors.Join(err, exec.Close())
	}
	return exec, nil
}

// CaptureGraph is [Stream.WithCapture] without the instantiation, for a graph to
// inspect, add to, or update an executable from.
func (s *Stream) CaptureGraph(ctx context.Context, body func(*Capture) error, opts ...CaptureOption) (graph *Graph, err error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if body == nil {
		return nil, errNilFunc
	}
	d := s.dev
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.release()

	c := &Capture{stream: s, held: holdings{}}
	defer func() { c.finish(graph != nil) }()
	options := make([]runtimeguard.CaptureOption, 1, 1+len(opts))
	options[0] = runtimeguard.WithHooks(
		func() error { d.capture.Store(c); return nil },
		func() { d.capture.Store(nil) })
	for _, opt := range opts {
		if opt.guard != nil {
			options = append(options, opt.guard(d))
		}
	}
	guarded, err := s.guarded.Capture(ctx, func(guarded *runtimeguard.Capture) error {
		c.guarded = guarded
		return d.current(func() error { return body(c) })
	}, options...)
	if err != nil {
		return nil, err
	}
	return c.graph(guarded)
}

// graph takes over the result of the capture.
func (c *Capture) graph(guarded *runtimeguard.Graph) (*Graph, error) {
	d := c.stream.dev
	var key childKey
	if err := guarded.Use(func(raw uintptr) error {
		key = childKey{graphChild, raw}
		nodes, err := d.drv.GraphGetNodes(raw, nil)
		if err == nil && len(nodes) == 0 {
			return ErrEmptyGraph
		}
		return err
	}); err != nil {
		return nil, errors.Join(err, guarded.Destroy(d.drv.GraphDestroy))
	}
	d.abandon(key)
	held := c.held
	c.held = nil
	return d.addGraph(key.raw, held, false)
}

// finish gives back what the capture took. A failed one leaves no trace on events.
func (c *Capture) finish(succeeded bool) {
	c.held.release()
	c.stream.dev.putEvent(c.events...)
	if !succeeded {
		for e, r := range c.recorded {
			e.last.CompareAndSwap(r.now, r.before)
		}
	}
	c.held, c.forks, c.events, c.recorded = nil, nil, nil, nil // an Event may keep c reachable
}

// Context is cancelled when the watchdog fires, and when the capture ends.
func (c *Capture) Context() context.Context { return c.guarded.Context() }

// Stream returns the capturing stream. Work that the body queues on it is recorded.
func (c *Capture) Stream() *Stream { return c.stream }

// Do is [Stream.Do] on the capturing stream.
func (c *Capture) Do(fn func(stream uintptr) error) error {
	if err := c.check(); err != nil {
		return err
	}
	return c.stream.Do(fn)
}

// check refuses another goroutine, and a Capture that has outlived its body.
// Left to the stream, such work would run instead of being recorded.
func (c *Capture) check() error {
	if c == nil || c.guarded == nil {
		return invalid("the Capture is nil, or did not come from WithCapture")
	}
	if runtimeguard.Current() == c.guarded {
		return nil
	}
	return c.refuseOutsider()
}

// change runs fn as a call of the body, during which the capture cannot be ended.
func (c *Capture) change(fn func() error) error {
	if err := c.check(); err != nil {
		return err
	}
	return c.stream.guarded.Submit(func(uintptr) error { return fn() })
}

// Keep keeps memory alive, and Go memory pinned, for as long as the graph or any
// executable made from it can run. It is for memory whose address goes to the
// driver within [Capture.Do]. This package's own copies and launches need no Keep.
func (c *Capture) Keep(mem ...Memory) error {
	return c.change(func() error { return c.stream.dev.holdMemory(c.held, mem) })
}

// Pin is [Capture.Keep] for any Go object. It takes a pointer or a slice, and like
// [runtime.Pinner] does not pin what that object in turn points to.
func (c *Capture) Pin(pointer any) error {
	v := reflect.ValueOf(pointer)
	if k := v.Kind(); k != reflect.Pointer && k != reflect.UnsafePointer && k != reflect.Slice {
		return invalid("cannot pin a %T: it takes a pointer or a slice", pointer)
	}
	return c.change(func() error {
		if p := v.UnsafePointer(); p != nil {
			c.held.pin(p)
		}
		return nil
	})
}
