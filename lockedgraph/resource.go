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
