package lockedgraph

import (
	"context"
	"errors"
	"unsafe"

	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Memory is one side of a copy, the target of a fill, or a kernel's pointer: a
// [*Buffer], a [*HostBuffer] or a [Region].
type Memory interface{ region() Region }

// Region is a range of memory, from [Buffer.Slice], [HostBuffer.Slice], [Host] or
// [DeviceMemory]. A mistake in making one is reported by the call that uses it.
type Region struct {
	owner *resource // nil for Go memory and for another binding's
	addr  uintptr   // as the device sees it; 0 for Go memory
	host  []byte    // not nil for host memory
	size  int
	err   error
}

func (r Region) region() Region { return r }

// Host is the memory of a Go slice. A graph that uses it keeps it pinned, and
// reads or writes it at every launch.
func Host[T driver.Number](s []T) Region {
	bytes := driver.View[byte](s)
	return Region{host: bytes, size: len(bytes)}
}

// DeviceMemory is device memory from another binding. The caller keeps it
// allocated for as long as any work or graph uses it.
func DeviceMemory(addr uintptr, size int) Region {
	if addr == 0 || size < 0 {
		return Region{err: invalid("device memory of %d bytes at address %#x", size, addr)}
	}
	return Region{addr: addr, size: size}
}

func (r Region) slice(offset, size int) Region {
	if r.err != nil {
		return r
	}
	if offset < 0 || size < 0 || offset > r.size || size > r.size-offset {
		return Region{err: invalid("%d bytes at offset %d do not fit in a buffer of %d", size, offset, r.size)}
	}
	r.addr, r.size = r.addr+uintptr(offset), size
	if r.host != nil {
		r.host = r.host[offset : offset+size]
	}
	return r
}

func (r Region) isGo() bool { return r.host != nil && r.owner == nil }

// Buffer is device memory.
type Buffer struct{ all Region }

// Alloc allocates size bytes of device memory, whose contents are undefined. It
// waits and fails as [Device.Synchronize] does.
func (d *Device) Alloc(ctx context.Context, size int) (*Buffer, error) {
	all, err := d.allocate(ctx, "cuMemAlloc", size, func() (r Region, err error) {
		addr, err := d.drv.MemAlloc(size)
		if err != nil {
			return r, err
		}
		r.addr = addr
		r.owner, err = d.newResource(childKey{bufferChild, addr},
			d.freeLater(garbage{call: "cuMemFree", device: int64(size), free: func() error { return d.drv.MemFree(addr) }}))
		return r, err
	})
	if err != nil {
		return nil, err
	}
	return &Buffer{all}, nil
}

func (d *Device) allocate(ctx context.Context, call string, size int, alloc func() (Region, error)) (r Region, err error) {
	if size <= 0 {
		return r, invalid("cannot allocate %d bytes", size)
	}
	err = d.outside(ctx, call, func() error {
		return d.withRoom(ctx, call, func() (err error) {
			r, err = alloc()
			return err
		})
	})
	r.size = size
	return r, err
}

func (b *Buffer) region() Region {
	if b == nil || b.all.owner == nil {
		return Region{err: unusable(true, bufferChild)}
	}
	return b.all
}

// Len returns the size in bytes.
func (b *Buffer) Len() int { return b.region().size }

// Addr returns the device address, for another binding, or 0 once the buffer is
// closed. Asked by a capture's body, it also makes the graph keep the buffer. A graph
// does not know of an address that was taken earlier: see [Stream.DoWith].
func (b *Buffer) Addr() uintptr { return b.region().expose().addr }

// expose returns the region if it is open, for a use that this package cannot follow.
func (r Region) expose() Region {
	if r.owner == nil || r.owner.closed.Load() != nil {
		return Region{}
	}
	if c := r.owner.dev.capture.Load(); c != nil && c.body.Load() == goid.Get() && c.held.hold(r.owner) != nil {
		return Region{}
	}
	return r
}

// Slice returns size bytes of the buffer, from offset on.
func (b *Buffer) Slice(offset, size int) Region { return b.region().slice(offset, size) }

// Close gives up the buffer. It never blocks, so a finalizer or a capture's body
// may call it. The memory is freed once no graph uses it, at a moment when the
// device is idle, or earlier if [Device.Alloc] needs it.
func (b *Buffer) Close() error { return b.region().owner.Close() }

// HostBuffer is page-locked host memory, which the device copies to and from
// without holding up the caller.
type HostBuffer struct{ all Region }

// AllocHost allocates size bytes of page-locked memory, as [Device.Alloc] does device memory.
func (d *Device) AllocHost(ctx context.Context, size int) (*HostBuffer, error) {
	all, err := d.allocate(ctx, "cuMemAllocHost", size, func() (r Region, err error) {
		mem, err := d.drv.MemAllocHost(size)
		if err != nil {
			return r, err
		}
		r.host, r.addr = mem, uintptr(unsafe.Pointer(unsafe.SliceData(mem)))
		r.owner, err = d.newResource(childKey{hostBufferChild, r.addr},
			d.freeLater(garbage{call: "cuMemFreeHost", host: int64(size), free: func() error { return d.drv.MemFreeHost(mem) }}))
		return r, err
	})
	if err != nil {
		return nil, err
	}
	return &HostBuffer{all}, nil
}

func (b *HostBuffer) region() Region {
	if b == nil || b.all.owner == nil {
		return Region{err: unusable(true, hostBufferChild)}
	}
	return b.all
}

// Bytes returns the memory, or nil once the buffer is closed. It is outside Go's
// heap, and must not be touched after Close. [driver.View] gives it another element type.
func (b *HostBuffer) Bytes() []byte { return b.region().expose().host }

// Slice returns size bytes of the buffer, from offset on.
func (b *HostBuffer) Slice(offset, size int) Region { return b.region().slice(offset, size) }

// Close gives up the buffer, as [Buffer.Close] does.
func (b *HostBuffer) Close() error { return b.region().owner.Close() }

func regionOf(m Memory) Region {
	if p, isPointer := m.(*Region); m == nil || isPointer && p == nil {
		return Region{err: invalid("the memory is nil")}
	}
	r := m.region()
	if r.err == nil && r.addr == 0 && r.host == nil {
		r.err = invalid("the Region is zero")
	}
	return r
}

// holdRegion adds the memory to held, if it is this device's to use.
func (d *Device) holdRegion(held holdings, r Region) error {
	switch {
	case r.err != nil:
		return r.err
	case r.owner != nil:
		return d.holdResource(held, r.owner)
	case len(r.host) > 0:
		held.pin(&r.host[0])
	}
	return nil
}

func (d *Device) holdResource(held holdings, r *resource) error {
	if err := d.sameDevice(r.dev, r.key.kind); err != nil {
		return err
	}
	return held.hold(r)
}

func (d *Device) holdMemory(held holdings, mem []Memory) error {
	for _, m := range mem {
		if err := d.holdRegion(held, regionOf(m)); err != nil {
			return err
		}
	}
	return nil
}

// prepareCopy checks a copy, and adds both sides to held.
func (d *Device) prepareCopy(held holdings, dst, src Region) (driver.Copy, error) {
	if err := errors.Join(d.holdRegion(held, dst), d.holdRegion(held, src)); err != nil {
		return driver.Copy{}, err
	}
	if dst.size != src.size {
		return driver.Copy{}, invalid("a copy of %d bytes to a destination of %d: slice the larger side", src.size, dst.size)
	}
	c := driver.Copy{DstHost: dst.host, SrcHost: src.host, Size: src.size}
	if dst.host == nil {
		c.Dst = dst.addr
	}
	if src.host == nil {
		c.Src = src.addr
	}
	return c, nil
}

// prepareFill checks the target of a fill, and adds it to held.
func (d *Device) prepareFill(held holdings, dst Region) error {
	if dst.host != nil {
		return invalid("only device memory can be filled")
	}
	return d.holdRegion(held, dst)
}
