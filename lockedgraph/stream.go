package lockedgraph

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Stream is a queue of work for the device.
//
// Its methods that queue work also serve inside a capture's body, where the work
// is recorded, so one function can run a step with or without capture. Another
// goroutine's work waits until the capture has ended.
type Stream struct {
	object
	guarded  *runtimeguard.Stream
	id       uint64
	progress progress
	waiter   waiter

	// Under the stream's lock, and reused so that queueing work allocates nothing.
	args  []uint64
	using holdings

	mu         sync.Mutex
	closeHooks map[*deviceCache]func()
}

// NewStream makes a stream that does not take turns with the legacy stream.
func (d *Device) NewStream() (*Stream, error) {
	return d.newStream(func() (uintptr, error) { return d.drv.StreamCreate(driver.StreamNonBlocking) })
}

// NewStreamWithPriority is [Device.NewStream] for a stream whose kernels start ahead
// of those of streams with a higher number. The default is 0, which is the lowest
// priority. A number outside the device's range counts as the nearest end of it.
func (d *Device) NewStreamWithPriority(priority int) (*Stream, error) {
	return d.newStream(func() (uintptr, error) { return d.drv.StreamCreateWithPriority(driver.StreamNonBlocking, priority) })
}

func (d *Device) newStream(create func() (uintptr, error)) (*Stream, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.release()
	raw, err := create()
	if err != nil {
		return nil, err
	}
	id, err := d.drv.StreamGetID(raw)
	if err != nil {
		return nil, errors.Join(err, d.drv.StreamDestroy(raw))
	}
	d.abandon(childKey{streamChild, raw})
	return d.addStream(raw, id, false)
}

// Adopt borrows another binding's stream, which must be of the device's primary
// context and not capturing. Close gives it back without destroying it. Until then,
// the other binding should use it only within [Stream.Do].
//
// Adopting a stream again returns the same Stream. Adopt waits for an open capture
// to end, and fails inside one.
func (d *Device) Adopt(raw uintptr) (s *Stream, err error) {
	if raw <= cudaapi.StreamPerThread {
		return nil, invalid("stream %d is a default stream, which is shared or differs by thread: create one", raw)
	}
	var id uint64
	if err := d.outside(context.Background(), "cuStreamGetId", func() (err error) {
		if err := d.checkNotCapturing(raw); err != nil {
			return err
		}
		id, err = d.drv.StreamGetID(raw)
		return err
	}); err != nil {
		return nil, err
	}
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.release()
	key := childKey{streamChild, raw}
	if old, ok := d.child(key).(*Stream); ok && old.id != id {
		old.disown()
		d.noteFreeError(old.Close())
	}
	d.adopting.Lock()
	defer d.adopting.Unlock()
	if same, ok := d.child(key).(*Stream); ok {
		return same, nil
	}
	return d.addStream(raw, id, true)
}

// checkNotCapturing protects a capture that another binding has open on its stream.
func (d *Device) checkNotCapturing(raw uintptr) error {
	status, err := d.drv.StreamIsCapturing(raw)
	if err == nil && status != driver.StatusNone {
		return fmt.Errorf("lockedgraph: another binding is capturing on stream %#x: %w", raw, runtimeguard.ErrInUse)
	}
	return err
}

func (d *Device) addStream(raw uintptr, id uint64, borrowed bool) (*Stream, error) {
	s := &Stream{object: object{dev: d, key: childKey{streamChild, raw}}, guarded: d.guard.Stream(raw), id: id, using: holdings{}}
	s.borrowed.Store(borrowed)
	if err := d.add(s.key, s); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Stream) check() error { return unusable(s == nil || s.dev == nil, streamChild) }

// ID returns a number that no other stream of the process ever has, unlike the
// handle's value. It makes no call to the driver.
func (s *Stream) ID() uint64 {
	if s == nil {
		return 0
	}
	return s.id
}

// submit runs fn under the stream's lock. c is the capture that records the work,
// or nil if the work will run.
func (s *Stream) submit(action string, fn func(raw uintptr, c *Capture) error) error {
	if err := s.check(); err != nil {
		return err
	}
	return s.guarded.Submit(func(raw uintptr) error {
		c, err := s.recorder(action)
		if err != nil {
			return err
		}
		if c != nil {
			c.mixed = true
		}
		return fn(raw, c)
	})
}

// recorder comes before work is queued, under the stream's lock. It returns the
// capture whose body is calling, if any.
// Work on a stream outside that capture is refused: it would run
// once, now, and be missing from the graph.
func (s *Stream) recorder(action string) (*Capture, error) {
	switch body := runtimeguard.Current(); {
	case body == nil:
		s.admit()
		return nil, nil
	case body.Holds(s.guarded):
		return s.dev.capture.Load(), nil
	default:
		return nil, s.dev.refuse(ruleid.CaptureUnsafe, ErrInCapture, action, body.Began(),
			"inside a capture, on a stream that is not part of it: it would be left out of the graph; fork the stream first")
	}
}

// queue is submit for a copy or a fill of size bytes, whose memory fn adds to held.
// That is held for the life of the graph, or else for the call.
func (s *Stream) queue(action string, size int, fn func(raw uintptr, held holdings) error) error {
	return s.submit(action, func(raw uintptr, c *Capture) error {
		if c == nil {
			defer s.using.release()
			return fn(raw, s.using)
		}
		err := fn(raw, c.held)
		if err == nil && size > 0 {
			c.plain++
		}
		return err
	})
}

// Do lends the raw handle to fn, for calls that this package does not wrap. fn has
// the stream to itself, and the device's context is current on its thread. It may
// queue work, and must not keep the handle. If that work uses memory, prefer [Stream.DoWith].
func (s *Stream) Do(fn func(stream uintptr) error) error { return s.DoWith(nil, fn) }

// DoWith is [Stream.Do] for work that uses the given memory, such as the operands
// of a cuBLAS call. That memory is treated as a kernel's arguments are: a closed
// buffer is refused, an open one lives as long as the work or its graph does, and
// closing it makes a [Replayer] capture again.
func (s *Stream) DoWith(uses []Memory, fn func(stream uintptr) error) error {
	if fn == nil {
		return errNilFunc
	}
	return s.submit("submit", func(raw uintptr, c *Capture) error {
		d := s.dev
		if c != nil {
			if err := d.holdMemory(c.held, uses); err != nil {
				return err
			}
			return fn(raw) // the body's thread is prepared already
		}
		defer s.progress.queued.Add(1) // fn may wait for the stream, and then queue more
		if len(uses) > 0 {
			held := holdings{} // not s.using, which a call from fn would empty
			defer s.releaseAfterWork(raw, held)
			if err := d.holdMemory(held, uses); err != nil {
				return err
			}
		}
		return d.current(func() error { return fn(raw) })
	})
}

// releaseAfterWork releases held once the stream's work so far no longer needs it.
func (s *Stream) releaseAfterWork(raw uintptr, held holdings) {
	d := s.dev
	if !held.pinsGoMemory() {
		held.release()
		return
	}
	event, err := d.takeEvent()
	if err == nil {
		if d.drv.EventRecord(event, raw) == nil {
			d.releaseAfter(event, held)
			return
		}
		d.putEvent(event)
	}
	d.releaseAtClose(held)
}

// Launch queues a kernel.
func (s *Stream) Launch(k Kernel) error {
	if err := s.check(); err != nil {
		return err
	}
	// This is submit, less three levels of calls, which a capture pays for each kernel.
	return s.guarded.Submit(func(raw uintptr) error {
		c, err := s.recorder("kernel launch")
		if err != nil {
			return err
		}
		held := s.using
		if c != nil {
			held = c.held
		} else {
			defer held.release()
		}
		var l launch
		if err := s.dev.prepareKernel(&l, held, &k, s.args); err != nil {
			return err
		}
		if s.args = l.Args; l.extended {
			err = s.dev.drv.LaunchKernelEx(l.ex(&k), raw)
		} else {
			err = s.dev.drv.LaunchKernel(l.Kernel, raw)
		}
		switch {
		case err != nil || c == nil:
		case k.Func.clusters() == Dim3{}:
			c.plain++
		default:
			c.mixed = true
		}
		return err
	})
}

// Copy queues a copy. The two sides must be of one size.
//
// If a side is Go memory, Copy also waits until it is done, so that the slice is
// the caller's again. In a capture it does not wait: the slice stays pinned, and
// is read or written at every launch.
func (s *Stream) Copy(dst, src Memory) error {
	to, from := regionOf(dst), regionOf(src)
	issue := func(raw uintptr, held holdings) error {
		c, err := s.dev.prepareCopy(held, to, from)
		if err != nil || c.Size == 0 {
			return err
		}
		return s.dev.drv.MemcpyAsync(c, raw)
	}
	if !to.isGo() && !from.isGo() || runtimeguard.Current() != nil {
		return s.queue("copy", from.size, issue)
	}
	held, queued := holdings{}, false
	defer func() { held.release() }()
	err := s.synchronizeAfter(context.Background(), func(raw uintptr) error {
		s.admit()
		err := issue(raw, held)
		queued = err == nil
		return err
	})
	if queued && err != nil { // nobody knows when the copy ends
		s.dev.releaseAtClose(held)
		held = nil
	}
	return err
}

// Fill queues the setting of every byte of device memory to value.
func (s *Stream) Fill(dst Memory, value byte) error {
	to := regionOf(dst)
	return s.queue("fill", to.size, func(raw uintptr, held holdings) error {
		if err := s.dev.prepareFill(held, to); err != nil || to.size == 0 {
			return err
		}
		return s.dev.drv.MemsetD8Async(to.addr, value, to.size, raw)
	})
}

// Call queues a call of fn, on a thread of the driver's. The stream's later work
// waits for it. fn must not call CUDA: this package refuses with [ErrInHostFunc].
// It must return: on a driver's thread, a panic or [runtime.Goexit] ends the process.
func (s *Stream) Call(fn func()) error {
	if fn == nil {
		return errNilFunc
	}
	return s.submit("host function", func(raw uintptr, _ *Capture) error {
		return s.dev.drv.LaunchHostFunc(raw, asHostFunc(fn))
	})
}

// Probe says whether the stream is idle, busy, capturing or unavailable. It never
// waits and never harms a capture, and a closed stream is merely unavailable.
func (s *Stream) Probe() runtimeguard.State {
	if s.check() != nil {
		return runtimeguard.Unavailable
	}
	return s.guarded.Probe()
}

// Close destroys the stream, or gives back an adopted one. Queued work still runs.
func (s *Stream) Close() error {
	if s == nil || s.dev == nil {
		return nil
	}
	guarded := func(finish func(uintptr) error) error {
		return s.guarded.Destroy(func(raw uintptr) error {
			s.orphanWork()
			return finish(raw)
		})
	}
	err := s.closeWith(s, guarded, s.dev.drv.StreamDestroy, func() {})
	if s.closed.Load() {
		s.mu.Lock()
		hooks := s.closeHooks
		s.closeHooks = nil
		s.mu.Unlock()
		for _, hook := range hooks {
			hook()
		}
	}
	return err
}

// onClose has fn run once the stream is closed, at once if it is, with no lock held.
func (s *Stream) onClose(owner *deviceCache, fn func()) {
	s.mu.Lock()
	closed := s.closed.Load()
	if !closed && !owner.closed.Load() { // or its forget may have come already
		if s.closeHooks == nil {
			s.closeHooks = map[*deviceCache]func(){}
		}
		s.closeHooks[owner] = fn
	}
	s.mu.Unlock()
	if closed {
		fn()
	}
}

// forget undoes onClose.
func (s *Stream) forget(owner *deviceCache) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.closeHooks, owner)
}
