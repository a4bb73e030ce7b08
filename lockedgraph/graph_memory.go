package lockedgraph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// graphMemory is the memory that a graph allocates at each launch, as cuBLAS makes
// one do for its workspace. The addresses belong to the graph, so it can have only
// one executable, and no two launches that use them may overlap.
type graphMemory struct {
	res   *resource // held by the graph and by the executables that have its nodes
	bytes atomic.Int64

	mu         sync.Mutex
	event      uintptr // follows the last launch, or is 0
	lastStream uint64
	closed     bool  // the graph is
	cached     *Exec // a cache's executable that has the graph's nodes
	outdated   bool  // the graph has changed since
}

// graphPoolUnit is the step in which the driver reserves memory for graphs, on an H100.
// So a workspace of a few kilobytes costs this much.
const graphPoolUnit = 32 << 20

// noteAllocations follows a scan.
func (g *Graph) noteAllocations(allocs []driver.Allocation) {
	if len(allocs) == 0 {
		return
	}
	m := g.memory.Load()
	if m == nil {
		d := g.dev
		m = new(graphMemory)
		m.res = &resource{dev: d, free: func() {
			if m.event != 0 {
				d.putEvent(m.event)
			}
		}}
		m.res.refs.Store(1)
		g.held[m.res] = struct{}{}
		g.memory.Store(m)
	}
	m.bytes.Store((covered(allocs) + graphPoolUnit - 1) / graphPoolUnit * graphPoolUnit)
}

// covered returns the size of the allocations' addresses. The driver gives the same ones
// to allocations whose lives do not overlap.
func covered(allocs []driver.Allocation) (bytes int64) {
	slices.SortFunc(allocs, func(a, b driver.Allocation) int { return cmp.Compare(a.Addr, b.Addr) })
	var counted uintptr // up to this address
	for _, a := range allocs {
		end := max(a.Addr+uintptr(a.Size), counted)
		bytes, counted = bytes+int64(end-max(a.Addr, counted)), end
	}
	return bytes
}

var errGraphAllocates = errors.New("a graph that allocates memory, as one with cuBLAS calls may,")

// explain adds the cause to the driver's bare refusal. The caller has the graph's lock.
func (g *Graph) explain(err error, raw uintptr, limit string) error {
	if errors.Is(err, driver.ErrNotSupported) && g.scan(raw) == nil && g.memory.Load() != nil {
		return fmt.Errorf("lockedgraph: %w %s: %w", errGraphAllocates, limit, err)
	}
	return err
}

// change runs fn under the lock, unless m is nil.
func (m *graphMemory) change(fn func()) {
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		fn()
	}
}

func (m *graphMemory) outdate() { m.change(func() { m.outdated = true }) }

func (g *Graph) closeMemory() {
	m := g.memory.Load()
	m.change(func() { m.closed, m.cached = true, nil })
}

func (m *graphMemory) size() int64 {
	if m == nil {
		return 0
	}
	return m.bytes.Load()
}

// launch queues an executable that uses the memory, after the last one that did. The
// driver orders only the launches of one executable, and that may have been replaced.
func (m *graphMemory) launch(exec uintptr, s *Stream, stream uintptr) (err error) {
	d := s.dev
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.event == 0 {
		m.event, err = d.takeEvent()
	} else if m.lastStream != s.id {
		err = d.drv.StreamWaitEvent(stream, m.event)
	}
	if err == nil {
		d.graphPool.used.Store(true)
		err = d.drv.GraphLaunch(exec, stream)
	}
	if err == nil { // the launch is queued, so it has succeeded whatever happens to the event
		d.noteFreeError(d.drv.EventRecord(m.event, stream))
		m.lastStream = s.id
	}
	return err
}

// graphPool is the driver's store of memory for a device's graphs. It keeps what a
// destroyed executable used until it is trimmed.
type graphPool struct {
	used      atomic.Bool // a graph that allocates has been launched
	untrimmed atomic.Bool // an executable that allocates has been closed, and may still count

	mu      sync.Mutex
	retired []*graphMemory // each with a reference, until its last launch has ended
	tended  bool
}

// GraphMemory returns how many bytes the driver holds for the allocations that graphs
// make, as those with cuBLAS calls may. It counts all the process's graphs on the GPU.
// Closing an executable gives its share back, once its last launch has ended.
func (d *Device) GraphMemory() (bytes int64, err error) {
	if err := d.enter(); err != nil {
		return 0, err
	}
	defer d.release()
	err = d.relaxed("cuDeviceGetGraphMemAttribute", func() error {
		reserved, err := d.drv.DeviceGraphMemReserved()
		bytes = int64(reserved)
		return err
	})
	return bytes, err
}

// trimPause spaces out trims. Each also takes the memory of idle executables, whose
// next launch must then map it again.
const trimPause = 100 * time.Millisecond

// retireGraphMemory has the pool trimmed once m's last launch has ended.
func (d *Device) retireGraphMemory(m *graphMemory) {
	p := &d.graphPool
	m.res.refs.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retired = append(p.retired, m)
	p.untrimmed.Store(true)
	if !p.tended {
		p.tended = true
		d.background(d.tendGraphPool)
	}
}

func (d *Device) tendGraphPool() {
	for p := &d.graphPool; ; d.pause(trimPause) {
		p.mu.Lock()
		retired := p.retired
		p.retired, p.tended = nil, len(retired) > 0
		p.untrimmed.Store(p.tended)
		p.mu.Unlock()
		if len(retired) == 0 {
			return
		}
		for _, m := range retired {
			var event uintptr
			if m.change(func() { event = m.event }); event != 0 {
				d.noteFreeError(d.awaitEvent(event))
			}
			m.res.release()
		}
		d.trimGraphMemory()
	}
}

// trimGraphMemory gives back at once what closed executables no longer need.
func (d *Device) trimGraphMemory() {
	if !d.graphPool.untrimmed.Load() || !d.retain() {
		return
	}
	defer d.release()
	if err := d.relaxed("cuDeviceGraphMemTrim", d.drv.DeviceGraphMemTrim); !errors.Is(err, driver.ErrNotSupported) {
		d.noteFreeError(err)
	}
}
