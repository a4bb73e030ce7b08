// Package cuda is the real CUDA driver as a [driver.Driver].
//
// It loads libcuda.so.1, or nvcuda.dll, when it is opened. Building needs neither
// cgo nor the CUDA toolkit, and running needs only an NVIDIA driver for CUDA 12.0
// or later. It works in the device's primary context, which it shares with the
// CUDA runtime and libraries such as cuBLAS, so their handles can be mixed with its own.
package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// ErrNoDriver means that the NVIDIA driver's library could not be loaded.
var ErrNoDriver = errors.New("cuda: no NVIDIA driver")

// Driver returns the driver of the device with this number, counted from 0.
//
// Nothing is loaded until its Open, which lockedgraph.Open calls. That fails with
// [ErrNoDriver], [driver.ErrStubLibrary], [driver.ErrInsufficientDriver],
// [driver.ErrNoDevice] or [driver.ErrInvalidDevice] on a machine that lacks
// what it needs.
func Driver(ordinal int) driver.Driver { return &device{ordinal: ordinal, load: systemLibrary} }

type device struct {
	driver.Unsupported

	ordinal int
	load    func() (*library, error)

	mu      sync.Mutex // serialises Open and Close
	opens   int
	session atomic.Pointer[session] // nil unless open
	library atomic.Pointer[library] // from the first Open on
}

// session is an open device.
type session struct {
	*library
	handle  uintptr // the CUdevice
	context uintptr
	info    driver.Info
}

func (d *device) Open() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.opens == 0 {
		lib, err := d.load()
		if err != nil {
			return err
		}
		s, err := openSession(lib, d.ordinal)
		if err != nil {
			return err
		}
		d.library.Store(lib)
		d.session.Store(s)
	}
	d.opens++
	return nil
}

func openSession(lib *library, ordinal int) (*session, error) {
	f := newFrame()
	defer f.free()
	if code := lib.invoke(f, cuDeviceGetCount, f.out(0)); code != 0 {
		return nil, lib.fail(cuDeviceGetCount, code, "")
	}
	if count := int(int32(f.cells[0])); ordinal < 0 || ordinal >= count {
		return nil, lib.fail(cuDeviceGet, driver.ErrInvalidDevice, fmt.Sprintf("there is no device %d: the driver sees %d", ordinal, count))
	}
	if code := lib.invoke(f, cuDeviceGet, f.out(0), uintptr(ordinal)); code != 0 {
		return nil, lib.fail(cuDeviceGet, code, "")
	}
	s := &session{library: lib, handle: uintptr(f.cells[0])}
	name := make([]byte, 256)
	if code := lib.invoke(f, cuDeviceGetName, f.ref(unsafe.Pointer(&name[0])), uintptr(len(name)), s.handle); code != 0 {
		return nil, lib.fail(cuDeviceGetName, code, "")
	}
	if code := lib.invoke(f, cuDevicePrimaryCtxRetain, f.out(0), s.handle); code != 0 {
		return nil, lib.fail(cuDevicePrimaryCtxRetain, code, "")
	}
	s.context = uintptr(f.cells[0])
	s.info = driver.Info{Name: untilNUL(name), Ordinal: ordinal, Version: lib.version}
	return s, nil
}

func untilNUL(b []byte) string {
	b, _, _ = bytes.Cut(b, []byte{0})
	return string(b)
}

func (d *device) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.opens == 0 {
		return notOpen(cuDevicePrimaryCtxRelease)
	}
	if d.opens--; d.opens > 0 {
		return nil
	}
	defer d.session.Store(nil)
	return d.call(cuDevicePrimaryCtxRelease, d.session.Load().handle)
}

func notOpen(sym symbol) error {
	return driver.NewError(sym.String(), driver.ErrNotInitialized, "the driver is not open")
}

func (d *device) Info() driver.Info {
	if s := d.session.Load(); s != nil {
		return s.info
	}
	return driver.Info{Ordinal: d.ordinal}
}

func (d *device) PrimaryContext() (uintptr, error) {
	if context := d.context(); context != 0 {
		return context, nil
	}
	return 0, notOpen(cuDevicePrimaryCtxRetain)
}

func (d *device) context() uintptr {
	if s := d.session.Load(); s != nil {
		return s.context
	}
	return 0
}

func (d *device) MakeCurrent() (uintptr, error) {
	s := d.session.Load()
	if s == nil {
		return 0, notOpen(cuCtxSetCurrent)
	}
	f := newFrame()
	defer f.free()
	previous, code := s.makeCurrent(f)
	return previous, s.check(cuCtxSetCurrent, code)
}

func (d *device) RestoreCurrent(previous uintptr) error {
	if s := d.session.Load(); s != nil && previous == s.context {
		return nil
	}
	return d.call(cuCtxSetCurrent, previous)
}

func (d *device) CtxSynchronize() error { return d.call(cuCtxSynchronize) }
