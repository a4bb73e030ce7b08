package lockedgraph

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/graphvet/graphvet/runtimeguard"
)

// retain keeps the driver open until release. The Device itself, each object and
// each call in progress hold a reference, and the last one out closes the driver.
func (d *Device) retain() bool { return retainIfLive(&d.refs) }

func retainIfLive(refs *atomic.Int64) bool {
	for n := refs.Load(); n > 0; n = refs.Load() {
		if refs.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (d *Device) release() {
	if d.refs.Add(-1) > 0 {
		return
	}
	d.unregister()
	for _, event := range append(d.spare, d.activity.orphans...) {
		d.noteFreeError(d.drv.EventDestroy(event))
	}
	d.noteFreeError(d.drv.Close())
}

// enter is retain for a user's call, which must find the device open.
func (d *Device) enter() error {
	if d == nil || d.drv == nil {
		return invalid("the device is nil, or did not come from Open")
	}
	if inHostFunc() {
		return ErrInHostFunc
	}
	if d.closed.Load() != nil || !d.retain() {
		return d.refuseClosed("device", d.closed.Load())
	}
	return nil
}

func (d *Device) noteFreeError(err error) {
	if err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.freeErrors = cmp.Or(d.freeErrors, err)
	}
}

// Close closes everything that was made from the device, waits for the device's
// work, and closes the driver. It also returns the first error of a deferred free.
//
// It is refused from inside a capture or a callback that has borrowed a handle,
// and fails if a capture is stuck. Calling it again then finishes the job. If
// another goroutine is still inside a call, the driver closes in the background,
// once that has returned and what it held has been freed.
func (d *Device) Close() error {
	if d == nil || d.drv == nil {
		return nil
	}
	if inHostFunc() {
		return ErrInHostFunc
	}
	ctx := context.Background()
	if runtimeguard.Current() != nil && !d.closing.Load() {
		return d.guard.Outside(ctx, "Device.Close", func() error { return nil }) // for its refusal
	}
	if !d.closing.CompareAndSwap(false, true) {
		return nil
	}
	done := false
	defer func() { d.closing.Store(done) }()

	errs, refused := d.closeChildren()
	if refused {
		return errs
	}
	if err := d.guard.Outside(ctx, "cuCtxSynchronize", func() error {
		errs = errors.Join(errs, d.drv.CtxSynchronize())
		return nil
	}); err != nil {
		return errors.Join(errs, err)
	}
	d.releaseLaunched()
	d.graphPool.untrimmed.Store(d.graphPool.used.Load())
	if err := d.guard.Outside(ctx, "Device.Close", func() error { return d.freeAll(ctx) }); err != nil {
		return errors.Join(errs, err)
	}
	done = true
	d.release()
	d.mu.Lock()
	defer d.mu.Unlock()
	return errors.Join(errs, d.freeErrors)
}

// closeChildren starts with the streams, so that no more work can be queued.
func (d *Device) closeChildren() (errs error, refused bool) {
	d.mu.Lock()
	d.closed.CompareAndSwap(nil, here())
	children := maps.Clone(d.children)
	d.mu.Unlock()
	for _, key := range slices.SortedFunc(maps.Keys(children), func(a, b childKey) int { return cmp.Compare(a.kind, b.kind) }) {
		err := children[key].Close()
		errs = errors.Join(errs, err)
		if _, ok := errors.AsType[*runtimeguard.Violation](err); ok {
			return errs, true
		}
	}
	return errs, false
}

// releaseLaunched gives up what launches have used, once the device is idle.
func (d *Device) releaseLaunched() {
	d.backlog.mu.Lock() // so that whatever is freed later sees it
	d.endLife()
	d.backlog.mu.Unlock()
	d.joinTasks()
	d.mu.Lock()
	leftovers := d.leftovers
	d.leftovers = nil
	d.mu.Unlock()
	for _, held := range leftovers {
		held.release()
	}
}
