package lockedgraph

import (
	"errors"
	"slices"
	"time"
)

// trimInterval is how often the cache looks again at entries that were too busy to drop.
const trimInterval = 10 * time.Millisecond

// sweep is one pass that drops idle entries.
type sweep struct {
	dc      *deviceCache
	dropped []*Exec
	err     error
}

// sweep runs fn under the lock, and then destroys what that has dropped.
func (dc *deviceCache) sweep(fn func(*sweep)) error {
	if !dc.dev.retain() {
		return nil
	}
	defer dc.dev.release()
	s := &sweep{dc: dc}
	err := dc.polling(func() error {
		dc.sweeps++
		if fn(s); s.err == nil { // a device that has failed is not polled for ever
			dc.trimLater()
		}
		return s.err
	})
	for _, x := range s.dropped {
		err = errors.Join(err, x.unshare())
	}
	return err
}

// drop removes the entry if it is idle.
func (s *sweep) drop(e *cacheEntry) bool {
	// A stream ends its launches in order, so those after a busy one are busy too,
	// and a long queue costs one query.
	lane := e.slot.lane
	if e.leased || s.err != nil || e.event != 0 && lane.busyIn == s.dc.sweeps && e.launch > lane.busyAt {
		return false
	}
	var done bool
	if done, s.err = s.dc.poll(e); !done {
		lane.busyIn, lane.busyAt = s.dc.sweeps, e.launch
		return false
	}
	s.dc.remove(e)
	s.dropped = append(s.dropped, e.exec)
	return true
}

// reclaim drops the idle entries among the doomed, from the one at start on.
func (s *sweep) reclaim(start int) {
	dc := s.dc
	left := slices.DeleteFunc(dc.doomed[start:], func(e *cacheEntry) bool {
		if e.use != nil && s.drop(e) {
			dc.cache.counts.reclaimed.Add(1)
		}
		return e.use == nil
	})
	dc.doomed = dc.doomed[:start+len(left)]
}

// evict drops the least recently used idle entries until the rest fit the budget.
func (s *sweep) evict() {
	dc := s.dc
	for at := dc.byUse.Front(); at != nil && dc.overBudget(); {
		e := at.Value.(*cacheEntry)
		at = at.Next()
		if !e.doomed && s.drop(e) {
			dc.cache.counts.evictions.Add(1)
		}
	}
}

func (dc *deviceCache) doom(e *cacheEntry) {
	if !e.doomed {
		dc.unlist(e)
		e.doomed, dc.doomed = true, append(dc.doomed, e)
	}
}

func (dc *deviceCache) trim() error {
	return dc.sweep(func(s *sweep) {
		s.reclaim(0)
		s.evict()
	})
}

func (dc *deviceCache) overBudget() bool {
	budget := dc.cache.config.Budget
	if budget == 0 {
		budget = defaultCacheBudget + min(dc.pooled.Load(), defaultPoolBudget)
	}
	return dc.bytes.Load() > budget
}

func (dc *deviceCache) trimIfOver() error {
	if !dc.overBudget() {
		return nil
	}
	return dc.trim()
}

func (dc *deviceCache) purge() error {
	defer dc.dev.trimGraphMemory()
	return dc.sweep(func(s *sweep) {
		for at := dc.byUse.Front(); at != nil; at = at.Next() {
			dc.doom(at.Value.(*cacheEntry))
		}
		s.reclaim(0)
	})
}

// closeLane gives up the entries of a stream that has been closed.
func (dc *deviceCache) closeLane(stream uint64) error {
	if dc.closed.Load() {
		return nil
	}
	return dc.sweep(func(s *sweep) {
		lane, start := dc.lanes[stream], len(dc.doomed)
		if lane == nil {
			return
		}
		delete(dc.lanes, stream)
		for _, slot := range lane.slots {
			for len(slot.entries) > 0 {
				dc.doom(slot.entries[0])
			}
		}
		s.reclaim(start)
	})
}

// trimLater sees to it that what cannot be dropped now will be. The caller has the lock.
func (dc *deviceCache) trimLater() {
	if dc.timer != nil || dc.closed.Load() || len(dc.doomed) == 0 && !dc.overBudget() {
		return
	}
	dc.timer = time.AfterFunc(trimInterval, func() {
		dc.mu.Lock()
		defer dc.mu.Unlock()
		if dc.timer = nil; !dc.closed.Load() {
			dc.dev.background(func() { dc.dev.noteFreeError(dc.trim()) })
		}
	})
}

// Close drops everything. The cache or the device calls it, whichever closes first.
//
// It does not wait for a sweep in progress, which may be waiting for a graph that the
// caller has borrowed. That sweep destroys what it has dropped, and Device.Close waits for it.
func (dc *deviceCache) Close() (errs error) {
	dc.mu.Lock()
	if dc.closed.Swap(true) {
		dc.mu.Unlock()
		return nil
	}
	if dc.timer != nil {
		dc.timer.Stop()
	}
	var idle []*Exec
	for dc.byUse.Len() > 0 {
		e := dc.byUse.Front().Value.(*cacheEntry)
		if dc.remove(e); !e.leased { // the end of its lease closes the others
			idle = append(idle, e.exec)
		}
	}
	lanes := dc.lanes
	dc.lanes, dc.doomed = nil, nil
	dc.mu.Unlock()

	defer dc.dev.release()
	dc.dev.remove(dc.key, dc)
	dc.cache.forget(dc)
	for _, lane := range lanes {
		lane.stream.forget(dc)
	}
	for _, x := range idle {
		errs = errors.Join(errs, x.unshare())
	}
	dc.dev.trimGraphMemory()
	return errs
}
