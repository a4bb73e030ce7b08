package lockedgraph

import (
	"errors"
	"sync/atomic"
)

// childKind is also the order in which a device closes its children.
type childKind uint8

const (
	streamChild childKind = iota
	execChild
	graphChild
	eventChild
	bufferChild
	hostBufferChild
	moduleChild
	cacheChild
)

var childNames = [...]string{"stream", "executable", "graph", "event", "buffer", "host buffer", "module", "cache"}

type childKey struct {
	kind childKind
	raw  uintptr
}

// child is anything that Device.Close must close.
type child interface{ Close() error }

// add registers a new object, or closes it if the device has closed meanwhile.
func (d *Device) add(key childKey, c child) error {
	d.refs.Add(1) // the object's; the caller holds one already
	d.mu.Lock()
	closed := d.closed.Load()
	if closed == nil {
		d.children[key] = c
	}
	d.mu.Unlock()
	if closed == nil {
		return nil
	}
	d.noteFreeError(c.Close())
	return d.refuseClosed("device", closed)
}

// remove must come before the driver's destroy, after which the value may be reused.
func (d *Device) remove(key childKey, c child) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.children[key] == c {
		delete(d.children, key)
	}
}

func (d *Device) child(key childKey) child {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.children[key]
}

// object is what streams, graphs and executables have in common.
type object struct {
	dev      *Device
	key      childKey
	borrowed atomic.Bool // somebody else destroys the handle
	closed   atomic.Bool
}

// closeWith is Close. guarded is the guard's Destroy, destroy the driver's, and
// cleanup runs after it under the lock.
func (o *object) closeWith(self child, guarded func(func(uintptr) error) error, destroy func(uintptr) error, cleanup func()) error {
	if o.closed.Load() {
		return nil
	}
	if inHostFunc() {
		return ErrInHostFunc
	}
	if !o.dev.retain() { // the guard calls the driver before and after the callback
		return nil
	}
	defer o.dev.release()
	finish := func(raw uintptr) (err error) {
		if o.closed.Swap(true) {
			return nil
		}
		defer o.dev.release()
		defer cleanup()
		o.dev.remove(o.key, self)
		if o.borrowed.Load() {
			return nil
		}
		return destroy(raw)
	}
	err := guarded(finish)
	if !errors.Is(err, ErrClosed) {
		return err
	}
	if o.borrowed.Load() { // the guard may have seen its value recycled
		return finish(o.key.raw)
	}
	return nil
}

// abandon closes the object, if there is one, that has the value of a handle which
// the driver has just made. Its own handle was destroyed by another binding.
func (d *Device) abandon(key childKey) {
	if old, ok := d.child(key).(interface {
		child
		disown()
	}); ok {
		old.disown()
		d.noteFreeError(old.Close())
	}
}

func (o *object) disown() { o.borrowed.Store(true) }

// sameDevice checks an argument of a call on d.
func (d *Device) sameDevice(owner *Device, kind childKind) error {
	if owner != d {
		return invalid("the %s belongs to another Device", childNames[kind])
	}
	return nil
}

// unusable is the error for a nil or zero object, or for a call from a host function.
func unusable(missing bool, kind childKind) error {
	switch {
	case missing:
		return invalid("the %s is nil, or did not come from a Device", childNames[kind])
	case inHostFunc():
		return ErrInHostFunc
	}
	return nil
}
