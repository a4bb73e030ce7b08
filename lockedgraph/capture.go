package lockedgraph

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/rt/goid"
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
	return CaptureOption{guard: func(*Device) runtimeguard.CaptureOption { return runtimeguard.WithMode(m) }}
}

// WithWatchdog replaces the default watchdog, which allows 30 s.
func WithWatchdog(w Watchdog) CaptureOption {
	return CaptureOption{guard: func(*Device) runtimeguard.CaptureOption { return runtimeguard.WithWatchdog(w) }}
}

// WithHooks runs before just ahead of the capture and after just past it, however
// it ends, to switch a capture-aware allocator on and off. No other capture or
// allocation runs from the one to the other, and the hooks themselves may allocate.
// Either may be nil. If before fails, so does the capture, and after is not run.
func WithHooks(before func() error, after func()) CaptureOption {
	return CaptureOption{guard: func(d *Device) runtimeguard.CaptureOption {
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
	body    atomic.Uint64 // the body's goroutine, while it runs

	held     holdings
	unfreed  []*resource // what Stream.Alloc has recorded, and Stream.Free has not
	forks    []*Stream
	events   []uintptr // taken from the device for this capture; the first is for links
	recorded map[*Event]recordedEvent

	// These spare the driver questions about the graph.
	plain int  // how many copies, fills and kernels without clusters have been recorded
	mixed bool // it may be something other than a chain of such kernels

	result uintptr // the graph, once the capture has ended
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
func (s *Stream) WithCapture(ctx context.Context, body func(*Capture) error, opts ...CaptureOption) (exec *Exec, err error) {
	err = s.capture(ctx, body, opts, func(c *Capture, graph *runtimeguard.Graph) (err error) {
		d := s.dev
		g := &Graph{object: object{dev: d}, guarded: graph, held: c.held, plain: c.plain}
		exec, err = g.instantiate(0, false)
		g.closeMemory()
		if err = errors.Join(err, graph.Destroy(d.drv.GraphDestroy)); err != nil {
			err, exec = errors.Join(err, exec.Close()), nil
		}
		return err
	})
	return exec, err
}

// CaptureGraph is [Stream.WithCapture] without the instantiation, for a graph to
// inspect, add to, or update an executable from.
func (s *Stream) CaptureGraph(ctx context.Context, body func(*Capture) error, opts ...CaptureOption) (graph *Graph, err error) {
	err = s.capture(ctx, body, opts, func(c *Capture, _ *runtimeguard.Graph) (err error) {
		held := c.held
		c.held = nil
		if graph, err = s.dev.addGraph(c.result, held, false); err != nil {
			return err
		}
		if graph.plain = c.plain; !c.mixed {
			graph.chain.Store(int64(c.plain))
		}
		return nil
	})
	return graph, err
}

// capture runs a capture and, if it gives a graph with work in it, has keep take that over.
func (s *Stream) capture(ctx context.Context, body func(*Capture) error, opts []CaptureOption, keep func(*Capture, *runtimeguard.Graph) error) error {
	if err := s.check(); err != nil {
		return err
	}
	if body == nil {
		return errNilFunc
	}
	if ctx == nil {
		return errNilContext
	}
	d := s.dev
	if err := d.enter(); err != nil {
		return err
	}
	defer d.release()

	c := &Capture{stream: s, held: holdings{}}
	succeeded := false
	defer func() { c.finish(succeeded) }()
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
		c.body.Store(goid.Get())
		defer c.body.Store(0)
		defer c.endBuffers()
		return d.current(func() error {
			if err := body(c); err != nil {
				return err
			}
			return c.freeClosed()
		})
	}, options...)
	if err != nil {
		return err
	}
	d.abandon(childKey{graphChild, c.result})
	if err := c.checkNotEmpty(); err != nil {
		return errors.Join(err, guarded.Destroy(d.drv.GraphDestroy))
	}
	err = keep(c, guarded)
	succeeded = err == nil
	return err
}

// end is how the guard ends the capture, whatever became of its body.
func (c *Capture) end(stream uintptr) (graph uintptr, err error) {
	joinErr := c.joinAll()
	if c.result, err = c.stream.dev.drv.StreamEndCapture(stream); err != nil {
		return 0, errors.Join(err, joinErr)
	}
	return c.result, nil // if a join failed, the body had made it already
}

// checkNotEmpty needs no lock, since nobody else knows of the graph yet.
func (c *Capture) checkNotEmpty() error {
	if c.plain > 0 {
		return nil
	}
	nodes, err := c.stream.dev.drv.GraphGetNodes(c.result, nil)
	if err == nil && len(nodes) == 0 {
		return ErrEmptyGraph
	}
	return err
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
func (c *Capture) Context() context.Context {
	if c == nil {
		c = new(Capture)
	}
	return c.guarded.Context()
}

// Stream returns the capturing stream. Work that the body queues on it is recorded.
func (c *Capture) Stream() *Stream {
	if c == nil {
		return nil
	}
	return c.stream
}

// Do is [Stream.Do] on the capturing stream.
func (c *Capture) Do(fn func(stream uintptr) error) error { return c.DoWith(nil, fn) }

// DoWith is [Stream.DoWith] on the capturing stream.
func (c *Capture) DoWith(uses []Memory, fn func(stream uintptr) error) error {
	if err := c.check(); err != nil {
		return err
	}
	return c.stream.DoWith(uses, fn)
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
