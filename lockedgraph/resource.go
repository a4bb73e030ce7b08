package lockedgraph

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// resource is something that work may go on using after its user has closed it:
// memory, a module or an event. It is freed when the last reference goes.
type resource struct {
	dev    *Device // nil for pinned Go memory
	key    childKey
	refs   atomic.Int64
	closed atomic.Pointer[site]
	free   func()
}

// newResource registers a handle that the driver has just made.
func (d *Device) newResource(key childKey, free func()) (*resource, error) {
	r := &resource{dev: d, key: key, free: free}
	r.refs.Store(1)
	if err := d.add(key, r); err != nil {
		return nil, err
	}
	return r, nil
}

// freeLater returns the free function of a resource whose destroy call may wait for
// the device, and so must wait for captures. The driver keeps work in flight safe.
func (d *Device) freeLater(call string, destroy func() error) func() {
	return func() {
		d.freeing.Add(1)
		d.guard.Defer(func() {
			defer d.release()
			defer d.freeing.Add(-1)
			d.noteFreeError(d.relaxed(call, destroy)) // relaxed too, for other bindings' captures
		})
	}
}

// Close drops the user's reference.
func (r *resource) Close() error {
	if r != nil && r.closed.Load() == nil && r.closed.CompareAndSwap(nil, here()) {
		r.dev.remove(r.key, r)
		r.release()
	}
	return nil
}

// acquire takes a reference for a new use, which a closed resource refuses.
func (r *resource) acquire() error {
	if r.closed.Load() != nil || !retainIfLive(&r.refs) {
		return r.dev.refuseClosed(childNames[r.key.kind], r.closed.Load())
	}
	return nil
}

func (r *resource) release() {
	if r.refs.Add(-1) == 0 {
		r.free()
	}
}

// pinners keeps every Pinner reachable. The runtime panics if it collects one
// that still pins, and a program that forgets a Close should only leak.
var pinners sync.Map

// pin keeps the Go object at pointer in place while the resource has references.
func pin(pointer any) *resource {
	p := new(runtime.Pinner)
	p.Pin(pointer)
	pinners.Store(p, nil)
	r := &resource{free: func() {
		p.Unpin()
		pinners.Delete(p)
	}}
	r.refs.Store(1)
	return r
}

// holdings is a set of resources with one reference to each: all that a graph's
// work, or one call, uses.
type holdings map[*resource]struct{}

// has reports whether r is held already, and still open for new uses.
func (h holdings) has(r *resource) bool {
	_, held := h[r]
	return held && r.closed.Load() == nil
}

// hold adds a resource that the user has just named.
func (h holdings) hold(r *resource) error {
	if h.has(r) {
		return nil
	}
	if err := r.acquire(); err != nil {
		return err
	}
	h[r] = struct{}{}
	return nil
}

func (h holdings) pin(pointer any) { h[pin(pointer)] = struct{}{} }

// include adds references to all of other's, even those that the user has closed.
func (h holdings) include(other holdings) {
	for r := range other {
		if _, held := h[r]; !held {
			r.refs.Add(1)
			h[r] = struct{}{}
		}
	}
}

// share returns a copy with references of its own.
func (h holdings) share() holdings {
	shared := make(holdings, len(h))
	shared.include(h)
	return shared
}

// release drops every reference, and leaves the set empty.
func (h holdings) release() {
	for r := range h {
		r.release()
	}
	clear(h)
}

// pinsGoMemory reports whether releasing h must wait until its launches have ended.
func (h holdings) pinsGoMemory() bool {
	for r := range h {
		if r.dev == nil {
			return true
		}
	}
	return false
}

// releaseAfter releases held once event, from takeEvent, is done. It does not wait.
func (d *Device) releaseAfter(event uintptr, held holdings) {
	var done bool
	if err := d.relaxed("cuEventQuery", func() (err error) {
		done, err = d.drv.EventQuery(event)
		return err
	}); err == nil && done {
		d.putEvent(event)
		held.release()
		return
	}
	d.refs.Add(1)
	d.mu.Lock()
	d.retiring++
	d.mu.Unlock()
	go func() {
		if err := d.relaxed("cuEventSynchronize", func() error { return d.drv.EventSynchronize(event) }); err != nil {
			d.releaseAtClose(held)
		} else {
			held.release()
		}
		d.putEvent(event)
		d.release()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.retiring--
		d.retired.Broadcast()
	}()
}

// releaseAtClose keeps held until the device closes.
func (d *Device) releaseAtClose(held holdings) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.leftovers = append(d.leftovers, held)
}
