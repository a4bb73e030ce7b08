package lockedgraph

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/ruleid"
)

// resource is something that work may go on using after its user has closed it:
// memory, a module or an event. It is freed when the last reference goes.
type resource struct {
	dev    *Device // nil for pinned Go memory
	key    childKey
	refs   atomic.Int64
	closed atomic.Pointer[site]
	free   func()

	ordered bool     // it is memory from [Stream.Alloc]
	capture *Capture // that allocated it, and alone may use it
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

// Close drops the user's reference.
func (r *resource) Close() error {
	if r != nil && r.markClosed() {
		r.release()
	}
	return nil
}

// markClosed reports whether the user's reference has now passed to the caller.
func (r *resource) markClosed() bool {
	first := r.closed.Load() == nil && r.closed.CompareAndSwap(nil, here())
	if first {
		r.dev.remove(r.key, r)
	}
	return first
}

// acquire takes a reference for a new use, which a closed resource refuses.
func (r *resource) acquire() error {
	if r.capture != nil && r.closed.Load() == nil {
		return r.dev.refuse(ruleid.HandleEscape, ErrInCapture, "use", r.capture.guarded.Began(),
			"of a buffer outside the capture that allocated it: its memory exists only while that graph runs")
	}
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
