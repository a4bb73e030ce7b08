package lockedgraph

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// Lease is the sole use of an executable, from [Cache.Acquire] until its launch is
// queued. Meanwhile nobody else can update, launch or evict it. Launch or Release
// ends it, on any goroutine.
type Lease struct {
	cache  *deviceCache
	stream *Stream
	entry  *cacheEntry
	hit    bool
	ended  atomic.Bool
}

// Hit reports whether the executable came from the cache.
func (l *Lease) Hit() bool { return l != nil && l.hit }

// Launch queues the executable on the stream that it was acquired for, and ends the
// lease whether or not that succeeds. The driver's failure to track the launch or to
// evict is returned too, so an error does not prove that nothing was queued.
func (l *Lease) Launch() (err error) {
	if l == nil || l.entry == nil {
		return invalid("the lease is nil, or did not come from Acquire")
	}
	if inHostFunc() {
		return ErrInHostFunc
	}
	if l.ended.Swap(true) {
		return fmt.Errorf("lockedgraph: the lease has ended: %w", ErrClosed)
	}
	dc, e, s := l.cache, l.entry, l.stream
	d := dc.dev
	if !d.retain() {
		return errCacheClosed
	}
	defer d.release()

	var end leaseEnd
	defer func() { err = errors.Join(err, dc.endLease(e, end), dc.trimIfOver()) }() // a violation's handler may panic
	if dc.closed.Load() {
		return errCacheClosed
	}
	if e.slot == nil {
		return e.exec.Launch(s)
	}
	// One turn on the stream, so that no capture can begin before the record.
	return s.submit("launch", func(stream uintptr, _ *Capture) error {
		event, err := d.takeEvent()
		if err != nil {
			return err
		}
		defer func() {
			if end.event == 0 {
				d.putEvent(event)
			}
		}()
		if err := e.exec.Launch(s); err != nil {
			return err
		}
		if err := d.drv.EventRecord(event, stream); err != nil {
			end.untracked = true
			return fmt.Errorf("lockedgraph: the graph was launched, but its end cannot be tracked: %w", err)
		}
		end.event, end.launch = event, dc.launches.Add(1)
		return nil
	})
}

// Release ends the lease without a launch. After Launch it does nothing, so it can be deferred.
func (l *Lease) Release() error {
	if l == nil || l.entry == nil || l.ended.Load() {
		return nil
	}
	if inHostFunc() {
		return ErrInHostFunc
	}
	if l.ended.Swap(true) || !l.cache.dev.retain() {
		return nil
	}
	defer l.cache.dev.release()
	return errors.Join(l.cache.endLease(l.entry, leaseEnd{}), l.cache.trimIfOver())
}
