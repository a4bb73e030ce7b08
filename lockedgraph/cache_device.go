package lockedgraph

import (
	"container/list"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// deviceCache is one device's entries. Its lock covers bookkeeping and event
// queries. Updates, instantiations, launches and destroys happen outside it.
type deviceCache struct {
	cache    *Cache
	dev      *Device
	key      childKey
	closed   atomic.Bool  // set under mu
	bytes    atomic.Int64 // changed under mu
	pooled   atomic.Int64 // the part of them that graphs allocate
	launches atomic.Uint64

	mu         sync.Mutex
	lanes      map[uint64]*cacheLane // by stream id
	topologies map[topology]int      // how many slots each has
	byUse      list.List             // of every *cacheEntry, the least recently acquired first
	doomed     []*cacheEntry         // those that no lookup can find, to be dropped once idle
	sweeps     uint64
	timer      *time.Timer // not nil while a trim is due
}

// cacheLane is one stream's entries.
type cacheLane struct {
	stream     *Stream
	allocating map[int64]int // how many of its entries allocate so many bytes
	slots      map[topology]*cacheSlot
	busyIn     uint64 // the last sweep that found a launch in flight
	busyAt     uint64 // that launch
}

// cacheSlot is a stream's entries of one topology, the latest launched last. There
// are several if one was busy, or refused a graph.
type cacheSlot struct {
	lane     *cacheLane
	topology topology
	entries  []*cacheEntry
}

type cacheEntry struct {
	exec      *Exec
	slot      *cacheSlot    // nil if the executable is for one launch only
	use       *list.Element // nil once it has left the cache
	event     uintptr       // follows the last launch; 0 once that is known to have ended
	launch    uint64        // that launch's place in its stream's order
	allocates int64         // the most that any of its graphs has
	leased    bool
	doomed    bool
}

var lastDeviceCache atomic.Uintptr

func newDeviceCache(c *Cache, d *Device) *deviceCache {
	return &deviceCache{
		cache: c, dev: d, key: childKey{cacheChild, lastDeviceCache.Add(1)},
		lanes: map[uint64]*cacheLane{}, topologies: map[topology]int{},
	}
}

// maxRefusals is how many entries one lookup offers its graph to. The last of so
// many refusers is dropped, so graphs that never update cannot fill the cache.
const maxRefusals = 8

// maxConflicts is how often a lookup starts again because its graph has an executable
// already. Each time means that another goroutine has just made or dropped one.
const maxConflicts = 16

// acquire fills in the lease.
func (dc *deviceCache) acquire(l *Lease, g *Graph, policy CachePolicy) error {
	result, err := dc.find(l, g, policy)
	for i := 0; i < maxConflicts && errors.Is(err, errGraphAllocates); i++ {
		if err = dc.makeWay(g); err == nil {
			result, err = dc.find(l, g, policy)
		}
	}
	if err != nil {
		return err
	}
	if policy == CacheNever {
		result = outcomeBypassed
	}
	l.cache, l.hit = dc, result == outcomeHit
	dc.cache.counts.outcomes[result].Add(1)
	return nil
}

// find gives the lease its entry.
func (dc *deviceCache) find(l *Lease, g *Graph, policy CachePolicy) (result outcome, err error) {
	if x := g.borrow(); x != nil {
		l.entry = &cacheEntry{exec: x, leased: true}
		return outcomeHit, nil
	}
	var t topology
	if policy != CacheNever {
		if t, err = g.topology(); err != nil {
			return 0, err
		}
		if l.entry, result, err = dc.lookUp(g, l.stream, t); err != nil || l.entry != nil {
			return result, err
		}
	}
	x, err := g.instantiate(0, true)
	if err != nil {
		return 0, err
	}
	l.entry = &cacheEntry{exec: x, leased: true, allocates: x.memory.Load().size()}
	if policy == CacheAlways {
		if err := dc.insert(l.entry, l.stream, t); err != nil {
			return 0, errors.Join(err, dc.endLease(l.entry, leaseEnd{}))
		}
	}
	return result, nil
}

// lookUp returns an entry that is leased and has been updated from g, or why there is none.
func (dc *deviceCache) lookUp(g *Graph, s *Stream, t topology) (hit *cacheEntry, result outcome, err error) {
	tried := make([]*cacheEntry, 0, maxRefusals) // leased, and so not picked again
	defer func() {
		for i, e := range tried {
			if e != hit {
				end := leaseEnd{doom: i == maxRefusals-1 && err == nil}
				dc.dev.noteFreeError(dc.endLease(e, end))
			}
		}
	}()
	for len(tried) < maxRefusals {
		e, result, err := dc.pick(s.id, t)
		if err != nil || e == nil && len(tried) == 0 {
			return nil, result, err
		}
		if e == nil {
			break
		}
		tried = append(tried, e)
		err = e.update(g, s)
		if err != nil && !errors.Is(err, driver.ErrGraphExecUpdateFailure) {
			return nil, 0, err
		}
		dc.cache.counts.updates.Add(1)
		if err == nil {
			dc.touch(e)
			return e, outcomeHit, nil
		}
	}
	return nil, outcomeRefused, nil
}

// update is the first half of [Exec.UpdateAndLaunch]. [Exec.Update] would expect this
// goroutine to launch next, but a lease may change hands or be released.
func (e *cacheEntry) update(g *Graph, s *Stream) error {
	x := e.exec
	return x.guarded.UpdateAndLaunch(g.guarded, s.guarded, func(exec, graph, _ uintptr) error { return x.update(exec, graph, g) })
}

// polling runs fn under the lock, on a thread that may query events.
func (dc *deviceCache) polling(fn func() error) error {
	return dc.dev.relaxed("cuEventQuery", func() error {
		dc.mu.Lock()
		defer dc.mu.Unlock()
		return fn()
	})
}

// poll reports whether the entry's last launch has ended.
func (dc *deviceCache) poll(e *cacheEntry) (bool, error) {
	if e.event == 0 {
		return true, nil
	}
	done, err := dc.dev.drv.EventQuery(e.event)
	if done {
		dc.setEvent(e, 0)
	}
	return done, err
}

func (dc *deviceCache) setEvent(e *cacheEntry, event uintptr) {
	if e.event != 0 {
		dc.dev.putEvent(e.event)
	}
	e.event = event
}

// pick leases the slot's latest entry that may be updated, or says why there is none.
func (dc *deviceCache) pick(stream uint64, t topology) (picked *cacheEntry, why outcome, err error) {
	pick := func() (err error) {
		var slot *cacheSlot
		if lane := dc.lanes[stream]; lane != nil {
			slot = lane.slots[t]
		}
		switch {
		case dc.closed.Load():
			return errCacheClosed
		case slot != nil:
			why = outcomeBusy
			if picked, err = dc.latestFree(slot.entries); picked != nil {
				picked.leased = true
			}
		case dc.topologies[t] > 0:
			why = outcomeOtherStream
		default:
			why = outcomeNewTopology
		}
		return err
	}
	if dc.cache.config.UpdateBusy { // nothing is polled
		dc.mu.Lock()
		defer dc.mu.Unlock()
		err = pick()
	} else {
		err = dc.polling(pick)
	}
	return picked, why, err
}

func (e *cacheEntry) available() bool { return !e.leased && !e.exec.spokenFor() }

func (dc *deviceCache) latestFree(entries []*cacheEntry) (free *cacheEntry, err error) {
	next := 0
	for i, e := range slices.Backward(entries) {
		if e.available() && (e.event == 0 || dc.cache.config.UpdateBusy) {
			free, next = e, i+1
			break
		}
	}
	// A stream ends its launches in order, so the first busy one settles the rest.
	for _, e := range entries[next:] {
		if !e.available() {
			continue
		}
		done, err := dc.poll(e)
		if err != nil {
			return nil, err
		}
		if !done {
			break
		}
		free = e
	}
	return free, nil
}

func (dc *deviceCache) touch(e *cacheEntry) {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	if e.use == nil {
		return
	}
	dc.byUse.MoveToBack(e.use)
	if size := e.exec.memory.Load().size(); size > e.allocates {
		dc.account(e, -1)
		e.allocates = size
		dc.account(e, +1)
	}
}

// insert adds a leased entry, and makes room for it.
func (dc *deviceCache) insert(e *cacheEntry, s *Stream, t topology) error {
	dc.mu.Lock()
	if dc.closed.Load() {
		dc.mu.Unlock()
		return errCacheClosed
	}
	lane, known := dc.lanes[s.id]
	if !known {
		lane = &cacheLane{stream: s, allocating: map[int64]int{}, slots: map[topology]*cacheSlot{}}
		dc.lanes[s.id] = lane
	}
	if e.slot = lane.slots[t]; e.slot == nil {
		e.slot = &cacheSlot{lane: lane, topology: t}
		lane.slots[t] = e.slot
		dc.topologies[t]++
	}
	e.slot.entries, e.use = append(e.slot.entries, e), dc.byUse.PushBack(e)
	dc.account(e, +1)
	dc.mu.Unlock()

	if id := s.id; !known {
		s.onClose(dc, func() { dc.dev.noteFreeError(dc.closeLane(id)) })
	}
	return dc.trimIfOver()
}

func (dc *deviceCache) account(e *cacheEntry, sign int64) {
	size := sign * e.slot.topology.estimatedBytes()
	if lane := e.slot.lane; e.allocates > 0 {
		before := lane.pooled()
		if lane.allocating[e.allocates] += int(sign); lane.allocating[e.allocates] == 0 {
			delete(lane.allocating, e.allocates)
		}
		growth := lane.pooled() - before
		dc.pooled.Add(growth)
		size += growth
	}
	dc.bytes.Add(size)
	dc.cache.counts.bytes.Add(size)
	dc.cache.counts.entries.Add(sign)
}

// pooled is what the driver holds for the lane's graphs that allocate. One stream's
// launches never overlap, so it gives them all the same memory.
func (lane *cacheLane) pooled() (most int64) {
	for size := range lane.allocating {
		most = max(most, size)
	}
	return most
}

// leaseEnd is what became of a leased entry.
type leaseEnd struct {
	event     uintptr // it was launched, and this follows the launch
	launch    uint64  // its place in the stream's order
	untracked bool    // it was launched, and nothing follows the launch
	doom      bool
}

// endLease gives an entry back. The caller holds a reference to the device.
func (dc *deviceCache) endLease(e *cacheEntry, end leaseEnd) error {
	dc.mu.Lock()
	e.leased = false
	if end.event != 0 {
		dc.setEvent(e, end.event)
		e.launch = end.launch
	}
	switch {
	case e.use == nil || end.untracked: // destroying it is safe even in flight
		dc.remove(e)
		dc.mu.Unlock()
		return e.exec.unshare()
	case end.doom:
		dc.doom(e)
	case end.event != 0 && !e.doomed:
		if entries := e.slot.entries; entries[len(entries)-1] != e {
			e.slot.entries = append(without(entries, e), e)
		}
	}
	dc.trimLater()
	dc.mu.Unlock()
	return nil
}

func without(entries []*cacheEntry, e *cacheEntry) []*cacheEntry {
	i := slices.Index(entries, e)
	return slices.Delete(entries, i, i+1)
}

// unlist takes an entry out of the reach of lookups.
func (dc *deviceCache) unlist(e *cacheEntry) {
	slot := e.slot
	if slot.entries = without(slot.entries, e); len(slot.entries) > 0 {
		return
	}
	delete(slot.lane.slots, slot.topology)
	if dc.topologies[slot.topology]--; dc.topologies[slot.topology] == 0 {
		delete(dc.topologies, slot.topology)
	}
}

// remove takes an entry out of the cache, if it is in it. The caller closes the executable.
func (dc *deviceCache) remove(e *cacheEntry) {
	dc.setEvent(e, 0)
	if e.use == nil {
		return
	}
	if !e.doomed {
		dc.unlist(e)
	}
	dc.byUse.Remove(e.use)
	e.use = nil
	dc.account(e, -1)
}
