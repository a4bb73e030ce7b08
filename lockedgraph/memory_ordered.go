package lockedgraph

import (
	"context"
	"errors"
	"slices"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Alloc allocates size bytes of device memory in stream order: work that follows on
// s may use it, and another stream's may after waiting for an event that follows.
// It waits neither for the device nor for another stream's capture.
//
// Inside a capture the graph allocates the memory anew at each launch. Only that
// capture can use the buffer, and its body must free or close it.
func (s *Stream) Alloc(size int) (*Buffer, error) {
	if size <= 0 {
		return nil, invalid("cannot allocate %d bytes", size)
	}
	const call = "cuMemAllocAsync"
	b := &Buffer{Region{size: size}}
	alloc := func() error {
		return s.submit(call, func(raw uintptr, c *Capture) (err error) {
			d := s.dev
			if c != nil {
				return c.alloc(b, raw)
			}
			if err := d.relaxed(call, func() (err error) {
				b.all.addr, err = d.drv.MemAllocAsync(size, raw)
				return err
			}); err != nil {
				return err
			}
			addr := b.all.addr
			free := d.afterDeviceWait(func() error { return d.drv.MemFree(addr) })
			b.all.owner, err = d.newResource(childKey{bufferChild, addr}, d.freeLater(garbage{call: "cuMemFree", device: int64(size), free: free}))
			if err == nil {
				b.all.owner.ordered = true
			}
			return err
		})
	}
	err := alloc()
	if errors.Is(err, driver.ErrOutOfMemory) && runtimeguard.Current() == nil {
		ctx := context.Background()
		if s.dev.outside(ctx, call, func() error { return s.dev.freeAll(ctx) }) == nil {
			err = alloc()
		}
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Free closes a buffer from [Stream.Alloc], and lets its memory be used again once the
// work queued on s so far has ended. If another stream uses the buffer, s must have
// waited for that work. A buffer that a graph still uses, or that is from
// [Device.Alloc], is freed as by [Buffer.Close].
//
// A capture can free only what it has allocated.
func (s *Stream) Free(b *Buffer) error {
	all := b.region()
	if all.err != nil {
		return all.err
	}
	const call = "cuMemFreeAsync"
	return s.submit(call, func(raw uintptr, c *Capture) error {
		d, r := s.dev, all.owner
		switch {
		case r.dev != d:
			return d.sameDevice(r.dev, bufferChild)
		case r.capture != c && c != nil && r.closed.Load() == nil:
			return d.refuse(ruleid.CaptureUnsafe, ErrInCapture, call, c.guarded.Began(),
				"inside a capture, of a buffer from outside it: every launch would free it again; use Close")
		case r.capture != c:
			return r.acquire() // for its refusal
		case !r.markClosed():
			return d.refuseClosed(childNames[bufferChild], r.closed.Load())
		case c != nil:
			return c.free(r, raw)
		case !r.ordered || !r.refs.CompareAndSwap(1, 0):
			r.release()
			return nil
		}
		defer d.release() // the buffer's
		return d.relaxed(call, func() error { return d.drv.MemFreeAsync(all.addr, raw) })
	})
}

func (c *Capture) alloc(b *Buffer, stream uintptr) error {
	d := c.stream.dev
	addr, err := d.drv.MemAllocAsync(b.all.size, stream)
	if err != nil {
		return err
	}
	r := &resource{dev: d, key: childKey{bufferChild, addr}, capture: c, free: func() {}}
	r.refs.Store(2) // the user's, and the capture's
	c.held[r], c.unfreed = struct{}{}, append(c.unfreed, r)
	b.all.addr, b.all.owner = addr, r
	return nil
}

func (c *Capture) free(r *resource, stream uintptr) error {
	err := c.stream.dev.drv.MemFreeAsync(r.key.raw, stream)
	if err == nil {
		c.unfreed = slices.DeleteFunc(c.unfreed, func(o *resource) bool { return o == r })
	}
	return err
}

var errKeepsMemory = errors.New("lockedgraph: the capture allocates memory that it does not free, so its graph could be launched only once")

// freeClosed ends the graph by freeing the buffers that the body has only closed.
func (c *Capture) freeClosed() error {
	if len(c.unfreed) == 0 {
		return nil
	}
	if slices.ContainsFunc(c.unfreed, func(r *resource) bool { return r.closed.Load() == nil }) {
		return errKeepsMemory
	}
	return c.stream.guarded.Submit(func(raw uintptr) error {
		err := c.joinAll()
		for _, r := range slices.Clone(c.unfreed) {
			err = errors.Join(err, c.free(r, raw))
		}
		return err
	})
}

// endBuffers closes the capture's own buffers, which its graph need not keep.
func (c *Capture) endBuffers() {
	for r := range c.held {
		if r.capture != nil {
			r.markClosed()
			delete(c.held, r)
		}
	}
	c.unfreed = nil
}
