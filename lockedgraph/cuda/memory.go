package cuda

import (
	"fmt"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func badSize(sym symbol, size int) error { return invalid(sym, fmt.Sprintf("the size is %d", size)) }

func (d *device) MemAlloc(size int) (uintptr, error) {
	if size <= 0 {
		return 0, badSize(cuMemAlloc, size)
	}
	return d.create(newFrame(), cuMemAlloc, uintptr(size))
}

func (d *device) MemFree(addr uintptr) error { return d.call(cuMemFree, addr) }

func (d *device) MemAllocAsync(size int, stream uintptr) (uintptr, error) {
	if size <= 0 {
		return 0, badSize(cuMemAllocAsync, size)
	}
	return d.create(newFrame(), cuMemAllocAsync, uintptr(size), stream)
}

func (d *device) MemFreeAsync(addr, stream uintptr) error {
	return d.callOn(stream, cuMemFreeAsync, addr, stream)
}

func (d *device) MemAllocHost(size int) ([]byte, error) {
	if size <= 0 {
		return nil, badSize(cuMemAllocHost, size)
	}
	f := newFrame()
	defer f.free()
	if err := d.run(f, cuMemAllocHost, noStream, f.outPointer(), uintptr(size)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(f.pointer), size), nil
}

func (d *device) MemFreeHost(mem []byte) error {
	return d.call(cuMemFreeHost, uintptr(unsafe.Pointer(unsafe.SliceData(mem))))
}

func (d *device) MemGetInfo() (free, total uint64, err error) {
	f := newFrame()
	defer f.free()
	if err := d.run(f, cuMemGetInfo, noStream, f.out(0), f.out(1)); err != nil {
		return 0, 0, err
	}
	return f.cells[0], f.cells[1], nil
}

// onDevice makes a call whose first argument is the device's handle.
func (d *device) onDevice(f *frame, sym symbol, args ...uintptr) error {
	s := d.session.Load()
	if s == nil {
		return notOpen(sym)
	}
	return d.run(f, sym, noStream, append([]uintptr{s.handle}, args...)...)
}

func (d *device) DeviceGraphMemReserved() (uint64, error) {
	f := newFrame()
	defer f.free()
	err := d.onDevice(f, cuDeviceGetGraphMemAttribute, graphMemReserved, f.out(0))
	return f.cells[0], err
}

func (d *device) DeviceGraphMemTrim() error {
	f := newFrame()
	defer f.free()
	return d.onDevice(f, cuDeviceGraphMemTrim)
}

func (d *device) PointerIsAllocated(addr uintptr) (bool, error) {
	_, err := d.create(newFrame(), cuPointerGetAttribute, pointerMemoryType, addr)
	if driver.CodeOf(err) == driver.ErrInvalidValue {
		return false, nil
	}
	return err == nil, err
}

func checkCopy(sym symbol, c driver.Copy) error {
	if c.Check() != nil {
		return invalid(sym, fmt.Sprintf("a size of %d does not fit the host memory", c.Size))
	}
	return nil
}

// copyCalls is by direction: 1 for a source on the host, plus 2 for a destination there.
type copyCalls [4]symbol

func (d *device) Memcpy(c driver.Copy) error {
	// These take no stream, and ignore the extra argument.
	return d.copy(copyCalls{cuMemcpyDtoD, cuMemcpyHtoD, cuMemcpyDtoH, cuMemcpy}, c, 0)
}

func (d *device) MemcpyAsync(c driver.Copy, stream uintptr) error {
	return d.copy(copyCalls{cuMemcpyDtoDAsync, cuMemcpyHtoDAsync, cuMemcpyDtoHAsync, cuMemcpyAsync}, c, stream)
}

func (d *device) copy(calls copyCalls, c driver.Copy, stream uintptr) error {
	f := newFrame()
	defer f.free()
	direction, dst, src := 0, c.Dst, c.Src
	if c.SrcHost != nil {
		direction, src = 1, refSlice(f, c.SrcHost)
	}
	if c.DstHost != nil {
		direction, dst = direction+2, refSlice(f, c.DstHost)
	}
	if err := checkCopy(calls[direction], c); err != nil {
		return err
	}
	return d.run(f, calls[direction], stream, dst, src, uintptr(c.Size), stream)
}

func (d *device) MemsetD8(dst uintptr, value byte, size int) error {
	if size < 0 {
		return badSize(cuMemsetD8, size)
	}
	return d.call(cuMemsetD8, dst, uintptr(value), uintptr(size))
}

func (d *device) MemsetD8Async(dst uintptr, value byte, size int, stream uintptr) error {
	if size < 0 {
		return badSize(cuMemsetD8Async, size)
	}
	return d.callOn(stream, cuMemsetD8Async, dst, uintptr(value), uintptr(size), stream)
}
