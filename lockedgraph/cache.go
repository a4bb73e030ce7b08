package lockedgraph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard"
)

const (
	defaultCacheBudget = 128 << 20
	// defaultPoolBudget comes on top, for what graphs allocate. It is enough for 16 streams
	// that use cuBLAS, of which the first number alone would hold three.
	defaultPoolBudget = 16 * graphPoolUnit
)

// CacheConfig configures a [Cache]. The zero value is the defaults.
type CacheConfig struct {
	// Budget is how many bytes of each device's memory the executables may take,
	// with the memory that their graphs allocate. The driver does not tell their size,
	// so it is estimated from their nodes. The default is 128 MiB, and up to 512 MiB
	// more for what graphs allocate.
	Budget int64
	// UpdateBusy lets a lookup update an executable whose last launch has not
	// ended, which the driver allows: the update affects only later launches. A
	// loop that runs ahead of the device then needs one executable, and not one
	// for each launch in flight.
	UpdateBusy bool
}

// CachePolicy says how one call uses the cache.
type CachePolicy uint8

// The policies.
const (
	CacheAlways    CachePolicy = iota // look up, and keep the executable of a miss
	CacheIfPresent                    // look up, and keep nothing new: for a shape that is unlikely to recur
	CacheNever                        // instantiate, launch and destroy
)

// Cache launches freshly captured graphs without instantiating each of them: it
// updates an executable that the same stream made for a graph of the same topology.
//
// It is safe for concurrent use, and serves any number of devices. It never waits
// for the device, never asks a stream for its state, and harms no capture. The zero
// Cache is ready to use, with the default configuration.
//
// An executable keeps the buffers and modules of its latest graph allocated, even
// closed ones, until it is updated or dropped: see [Cache.Purge].
type Cache struct {
	config CacheConfig
	counts cacheCounts

	mu      sync.Mutex // for changes to what follows
	closed  bool
	devices atomic.Pointer[map[*Device]*deviceCache] // replaced, never changed
}

var errCacheClosed = fmt.Errorf("lockedgraph: the cache or its device is closed: %w", ErrClosed)

// NewCache returns an empty cache.
func NewCache(config CacheConfig) (*Cache, error) {
	if config.Budget < 0 {
		return nil, invalid("the cache's budget is %d bytes", config.Budget)
	}
	return &Cache{config: config}, nil
}

// Run captures body on s as [Stream.CaptureGraph] does, and launches the result
// there through the cache.
func (c *Cache) Run(ctx context.Context, s *Stream, policy CachePolicy, body func(*Capture) error, opts ...CaptureOption) (err error) {
	if err := c.check(policy); err != nil {
		return err
	}
	g, err := s.CaptureGraph(ctx, body, opts...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }() // a violation's handler may panic
	return c.Launch(g, s, policy)
}

// Launch is [Cache.Acquire] and [Lease.Launch]. The caller still owns g.
func (c *Cache) Launch(g *Graph, s *Stream, policy CachePolicy) error {
	var l Lease
	if err := c.acquire(&l, g, s, policy); err != nil {
		return err
	}
	return l.Launch()
}

// Acquire returns a lease on an executable that runs g, for one launch on s. g may
// then be changed or closed.
//
// An update that the driver refuses is a miss. Any other failure is returned, and
// is counted as neither a hit nor a miss. Inside a capture it fails with [ErrInCapture].
func (c *Cache) Acquire(g *Graph, s *Stream, policy CachePolicy) (*Lease, error) {
	l := new(Lease)
	if err := c.acquire(l, g, s, policy); err != nil {
		return nil, err
	}
	return l, nil
}

func (c *Cache) check(policy CachePolicy) error {
	switch {
	case c == nil:
		return invalid("the cache is nil")
	case policy > CacheNever:
		return invalid("there is no cache policy %d", policy)
	}
	return nil
}

func (c *Cache) acquire(l *Lease, g *Graph, s *Stream, policy CachePolicy) error {
	if err := cmp.Or(c.check(policy), g.check(), s.check()); err != nil {
		return err
	}
	d := s.dev
	if err := d.sameDevice(g.dev, graphChild); err != nil {
		return err
	}
	if s.closed.Load() {
		return s.guarded.Submit(func(uintptr) error { return ErrClosed }) // for its report
	}
	if body := runtimeguard.Current(); body != nil {
		return d.refuse(ruleid.CaptureUnsafe, ErrInCapture, "cache lookup", body.Began(),
			"inside a capture, where nothing can be launched: queue the graph's work itself, or add the graph with AddGraph")
	}
	if err := d.enter(); err != nil {
		return err
	}
	defer d.release()
	dc, err := c.on(d)
	if err != nil {
		return err
	}
	l.stream = s
	return dc.acquire(l, g, policy)
}

func (c *Cache) deviceCaches() map[*Device]*deviceCache {
	if m := c.devices.Load(); m != nil {
		return *m
	}
	return nil
}

// on returns the part of the cache for a device that the caller has entered.
func (c *Cache) on(d *Device) (*deviceCache, error) {
	if dc := c.deviceCaches()[d]; dc != nil {
		return dc, nil
	}
	fresh := newDeviceCache(c, d)
	if err := d.add(fresh.key, fresh); err != nil {
		return nil, err
	}
	c.mu.Lock()
	dc := c.deviceCaches()[d]
	if dc == nil && !c.closed && !fresh.closed.Load() {
		dc = fresh
		c.changeDevices(func(m map[*Device]*deviceCache) { m[d] = dc })
	}
	c.mu.Unlock()
	if dc != fresh {
		d.noteFreeError(fresh.Close())
	}
	if dc == nil {
		return nil, errCacheClosed
	}
	return dc, nil
}

func (c *Cache) changeDevices(change func(map[*Device]*deviceCache)) {
	m := map[*Device]*deviceCache{}
	maps.Copy(m, c.deviceCaches())
	change(m)
	c.devices.Store(&m)
}

func (c *Cache) forget(dc *deviceCache) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deviceCaches()[dc.dev] == dc {
		c.changeDevices(func(m map[*Device]*deviceCache) { delete(m, dc.dev) })
	}
}

func (c *Cache) eachDevice(fn func(*deviceCache) error) (errs error) {
	if c == nil {
		return nil
	}
	if inHostFunc() {
		return ErrInHostFunc
	}
	for _, dc := range slices.Collect(maps.Values(c.deviceCaches())) {
		errs = errors.Join(errs, fn(dc))
	}
	return errs
}

// Trim does now what the cache otherwise does by itself within milliseconds. It
// drops the idle entries of closed streams, and evicts idle ones while a device is
// over the budget.
func (c *Cache) Trim() error {
	return c.eachDevice(func(dc *deviceCache) error {
		defer dc.dev.trimGraphMemory()
		return dc.trim()
	})
}

// Purge drops every entry, so that the memory it refers to can be freed: an idle
// one now, and a busy one when its launch ends. The cache can still be used.
func (c *Cache) Purge() error { return c.eachDevice((*deviceCache).purge) }

// Close destroys the executables. Launches in flight still finish, and a lease that
// is still held can no longer launch. Closing a device drops its entries likewise.
func (c *Cache) Close() error {
	if c != nil && !inHostFunc() {
		c.mu.Lock()
		c.closed = true
		c.mu.Unlock()
	}
	return c.eachDevice((*deviceCache).Close)
}
