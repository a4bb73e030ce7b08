package cuda

import (
	"fmt"
	"sync"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// minVersion is the first with stream ids.
const minVersion = 12000

// library is the loaded and initialised driver. It is never unloaded.
type library struct {
	version int
	addrs   [symbolCount]uintptr
}

var systemLibrary = sync.OnceValues(func() (*library, error) { return loadLibrary(libraryName) })

func loadLibrary(name string) (*library, error) {
	lookup, err := openLibrary(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDriver, err)
	}
	l := &library{}
	for sym, name := range symbolNames {
		l.addrs[sym] = lookup(name)
	}
	if !l.has(cuDriverGetVersion) {
		return nil, fmt.Errorf("%w: %s is some other library", ErrNoDriver, name)
	}

	f := newFrame()
	defer f.free()
	if code := l.invoke(f, cuDriverGetVersion, f.out(0)); code != 0 {
		return nil, l.fail(cuDriverGetVersion, code, startupAdvice[code])
	}
	if l.version = int(int32(f.cells[0])); l.version < minVersion {
		return nil, l.fail(cuDriverGetVersion, driver.ErrInsufficientDriver, fmt.Sprintf(
			"the driver supports CUDA %s, and %s is needed: install driver 525 or later", versionString(l.version), versionString(minVersion)))
	}
	for sym := range symbolCount {
		if !l.has(sym) && !sym.optional() {
			return nil, l.fail(sym, driver.ErrInsufficientDriver, name+" lacks "+symbolNames[sym])
		}
	}
	if code := l.invoke(f, cuInit, 0); code != 0 {
		return nil, l.fail(cuInit, code, startupAdvice[code])
	}
	return l, nil
}

var startupAdvice = map[driver.Code]string{
	driver.ErrStubLibrary:          "this is the toolkit's stub, which is only for linking: take its folder off the library path, and install the NVIDIA driver",
	driver.ErrNoDevice:             "the driver sees no GPU: check CUDA_VISIBLE_DEVICES and, in a container, that it was given one",
	driver.ErrSystemDriverMismatch: "the library and the kernel module are of different versions: a reboot after an upgrade often mends it",
}

func versionString(v int) string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }

func (l *library) has(sym symbol) bool { return l.addrs[sym] != 0 }

// invoke is the bare call.
func (l *library) invoke(f *frame, sym symbol, args ...uintptr) driver.Code {
	// Passing on the frame's slice, and not args, saves an allocation.
	return driver.Code(int32(callC(l.addrs[sym], f.args[:copy(f.args[:], args)])))
}

func (l *library) check(sym symbol, code driver.Code) error {
	if code == 0 {
		return nil
	}
	return l.fail(sym, code, "")
}

func (l *library) fail(sym symbol, code driver.Code, detail string) error {
	err := driver.NewError(sym.String(), code, detail)
	if err.Name == "" && l.has(cuGetErrorName) {
		f := newFrame()
		defer f.free()
		if l.invoke(f, cuGetErrorName, uintptr(code), f.outPointer()) == 0 && f.pointer != nil {
			err.Name = goString(f.pointer)
		}
	}
	return err
}
