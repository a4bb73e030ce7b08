package sim

import (
	"bytes"
	"cmp"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

const (
	totalMemory = 16 << 30
	alignment   = 256
	poison      = 0xCD // what new memory holds, so that reading it shows
)

// lastAddr only grows: an address is never used again, so a stale one is caught.
var lastAddr atomic.Uint64

type allocation struct {
	addr    uintptr
	size    int
	data    []byte // made on first use
	owned   bool   // the host has it and must free it
	mapped  bool   // the device can use it, which is decided in stream order
	ordered bool   // it was allocated in stream order
	inGraph bool   // a graph's node allocates it, anew at each launch
}

type memory struct {
	device []*allocation // by address
	host   map[*byte][]byte
	owned  int
	used   uint64
	pools  map[*stream]*graphPool
}

func (m *memory) free() uint64 { return totalMemory - min(m.used+m.reservedForGraphs(), totalMemory) }

func (m *memory) reserve(size int) (*allocation, error) {
	if size <= 0 {
		return nil, refuse(driver.ErrInvalidValue, "the size is %d", size)
	}
	if uint64(size) > m.free() {
		return nil, refuse(driver.ErrOutOfMemory, "%d bytes were asked for, and %d of %d are in use", size, totalMemory-m.free(), uint64(totalMemory))
	}
	span := (uint64(size)/alignment + 2) * alignment // with a gap, so that overruns are caught
	a := &allocation{addr: uintptr(1<<30 + lastAddr.Add(span) - span), size: size}
	m.device = append(m.device, a)
	return a, nil
}

func (m *memory) setOwned(a *allocation, owned bool) {
	switch {
	case owned && !a.owned:
		m.owned++
		m.used += uint64(a.size)
	case !owned && a.owned:
		m.owned--
		m.used -= uint64(a.size)
	}
	a.owned = owned
}

func (m *memory) search(addr uintptr) (int, bool) {
	return slices.BinarySearchFunc(m.device, addr, func(a *allocation, addr uintptr) int { return cmp.Compare(a.addr, addr) })
}

func (m *memory) unmap(a *allocation) {
	a.mapped, a.data = false, nil
	if i, ok := m.search(a.addr); ok && !a.inGraph {
		m.device = slices.Delete(m.device, i, i+1)
	}
}

// find returns the allocation that holds the whole range, or nil.
func (m *memory) find(addr uintptr, size int) *allocation {
	i, exact := m.search(addr)
	if !exact {
		i--
	}
	if i < 0 || size < 0 {
		return nil
	}
	if a := m.device[i]; size <= a.size && addr-a.addr <= uintptr(a.size-size) {
		return a
	}
	return nil
}

func (m *memory) checkRange(addr uintptr, size int) error {
	if m.find(addr, size) == nil {
		return refuse(driver.ErrInvalidValue, "%d bytes at %#x are not inside an allocation", size, addr)
	}
	return nil
}

// toFree returns the allocation that starts at addr.
func (m *memory) toFree(addr uintptr, capturing bool) (*allocation, error) {
	a := m.find(addr, 0)
	switch {
	case a == nil || a.addr != addr || !a.owned && !capturing:
		return nil, refuse(driver.ErrInvalidValue, "%#x is not a live allocation", addr)
	case capturing && !a.inGraph:
		return nil, refuse(driver.ErrInvalidValue, "a graph can free only memory that a graph allocates")
	}
	return a, nil
}

// launch does the host's side of an executable's memory nodes.
func (m *memory) launch(x *exec) error {
	for _, n := range x.nodes {
		if n.kind == driver.NodeMemAlloc && n.alloc.owned && !x.autoFree {
			return refuse(driver.ErrInvalidValue, "the previous launch's memory at %#x has not been freed", n.alloc.addr)
		}
	}
	for _, n := range x.nodes {
		if n.alloc != nil {
			m.setOwned(n.alloc, n.kind == driver.NodeMemAlloc)
		}
	}
	return nil
}

func (m *memory) pageLocked(at uintptr) bool {
	for base, block := range m.host {
		if at-uintptr(unsafe.Pointer(base)) < uintptr(len(block)) {
			return true
		}
	}
	return false
}

func poisoned(size int) []byte {
	// A length that is a multiple of 16 gets an address that suits every element type.
	return bytes.Repeat([]byte{poison}, (size+15)&^15)[:size:size]
}

// Memory returns size bytes of device memory in place. It is no driver call and
// waits for nothing: use it in a function given to [Driver.Enqueue], or once the
// device is idle.
func (d *Driver) Memory(addr uintptr, size int) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.memory.find(addr, size)
	if a == nil || !a.mapped {
		return nil, refuse(driver.ErrIllegalAddress, "%d bytes at %#x are not inside live device memory", size, addr)
	}
	if a.data == nil {
		a.data = poisoned(a.size)
	}
	offset := int(addr - a.addr)
	return a.data[offset : offset+size : offset+size], nil
}

// illegalAccess is the panic that ends the device's work at a bad address.
type illegalAccess struct{ err error }

// access is Memory for the device's own work.
func (d *Driver) access(addr uintptr, size int) []byte {
	b, err := d.Memory(addr, size)
	if err != nil {
		panic(illegalAccess{err})
	}
	return b
}

// locked returns work for the device that runs f under the lock.
func (d *Driver) locked(f func()) func() {
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		f()
	}
}

func (d *Driver) allocNow(c *call, ordered bool) (uintptr, error) {
	if err := d.breakByMode(c); err != nil {
		return 0, err
	}
	a, err := d.memory.reserve(c.Size)
	if err != nil {
		return 0, err
	}
	a.mapped, a.ordered = true, ordered
	c.details.Dst = d.memory.deviceSpan(a.addr, a.size)
	d.memory.setOwned(a, true)
	return a.addr, nil
}

// MemAlloc implements [driver.Driver].
func (d *Driver) MemAlloc(size int) (uintptr, error) {
	c := newCall(Call{Name: "cuMemAlloc", Size: size})
	return d.create(c, func() (uintptr, error) { return d.allocNow(c, false) })
}

// MemFree implements [driver.Driver]. It waits for the device.
func (d *Driver) MemFree(addr uintptr) error {
	return d.releaseByMode(newCall(Call{Name: "cuMemFree", Addr: addr}).with(d.describeFree(addr)), func() error {
		if addr == 0 {
			return nil
		}
		a, err := d.memory.toFree(addr, false)
		if err != nil {
			return err
		}
		d.memory.setOwned(a, false)
		defer d.memory.unmap(a)
		return d.awaitAll()
	})
}

// MemAllocAsync implements [driver.Driver].
func (d *Driver) MemAllocAsync(size int, on uintptr) (uintptr, error) {
	c := newCall(Call{Name: "cuMemAllocAsync", Size: size, Stream: on})
	err := d.onStream(c, func(s *stream) (err error) {
		if s.capture == nil {
			c.Out, err = d.allocNow(c, true)
			return err
		}
		if err := s.capture.check(); err != nil {
			return err
		}
		a, err := d.memory.reserve(size)
		if err != nil {
			return err
		}
		a.ordered, a.inGraph, c.Out = true, true, a.addr
		c.details.Dst = d.memory.deviceSpan(a.addr, size)
		params := driver.NodeParams{Dst: a.addr, Size: size}
		return d.submit(c, s, work{kind: driver.NodeMemAlloc, params: params, alloc: a, run: d.locked(func() { a.mapped, a.data = true, nil })})
	})
	return c.Out, err
}

// MemFreeAsync implements [driver.Driver].
func (d *Driver) MemFreeAsync(addr, on uintptr) error {
	c := newCall(Call{Name: "cuMemFreeAsync", Addr: addr, Stream: on}).with(d.describeFree(addr))
	free := func(byMode bool) error {
		s, err := d.streamOf(c)
		if err == nil && s == d.legacy && byMode {
			err = d.breakBlocking(c)
		}
		if err == nil && s.capture == nil && byMode {
			err = d.breakByMode(c)
		}
		if err != nil {
			return err
		}
		a, err := d.memory.toFree(addr, s.capture != nil)
		if err != nil {
			return err
		}
		if s.capture == nil {
			d.memory.setOwned(a, false)
		}
		params := driver.NodeParams{Dst: addr}
		return d.submit(c, s, work{kind: driver.NodeMemFree, params: params, alloc: a, run: d.locked(func() { d.memory.unmap(a) })})
	}
	return d.doOr(c, func() error { return free(true) }, func() error { return free(false) })
}

// MemAllocHost implements [driver.Driver].
func (d *Driver) MemAllocHost(size int) (mem []byte, err error) {
	c := newCall(Call{Name: "cuMemAllocHost", Size: size})
	err = d.do(c, func() error {
		if err := d.breakByMode(c); err != nil {
			return err
		}
		if size <= 0 {
			return refuse(driver.ErrInvalidValue, "the size is %d", size)
		}
		if uint64(size) > totalMemory {
			return refuse(driver.ErrOutOfMemory, "the size is %d", size)
		}
		if d.memory.host == nil {
			d.memory.host = map[*byte][]byte{}
		}
		mem = poisoned(size)
		d.memory.host[&mem[0]] = mem
		c.details.Dst = Span{addressOf(mem), size, PageLocked}
		return nil
	})
	return mem, err
}

// MemFreeHost implements [driver.Driver]. It waits for the device.
func (d *Driver) MemFreeHost(mem []byte) error {
	c := newCall(Call{Name: "cuMemFreeHost"}).with(func(t *Details) {
		if block := d.memory.host[unsafe.SliceData(mem)]; block != nil {
			t.Dst = Span{addressOf(block), len(block), PageLocked}
		}
	})
	return d.releaseByMode(c, func() error {
		if mem == nil {
			return nil
		}
		base := unsafe.SliceData(mem)
		if d.memory.host[base] == nil {
			return refuse(driver.ErrInvalidValue, "the memory is not a live result of MemAllocHost")
		}
		delete(d.memory.host, base)
		return d.awaitAll()
	})
}

// PointerIsAllocated implements [driver.Driver].
func (d *Driver) PointerIsAllocated(addr uintptr) (allocated bool, err error) {
	err = d.do(newCall(Call{Name: "cuPointerGetAttribute"}), func() error {
		allocated = d.memory.find(addr, 1) != nil || d.memory.pageLocked(addr)
		return nil
	})
	return allocated, err
}

// MemGetInfo implements [driver.Driver].
func (d *Driver) MemGetInfo() (free, total uint64, err error) {
	err = d.do(newCall(Call{Name: "cuMemGetInfo"}), func() error {
		free, total = d.memory.free(), totalMemory
		return nil
	})
	return free, total, err
}
