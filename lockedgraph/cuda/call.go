package cuda

import (
	"math"
	"runtime"
	"sync"
	"unsafe"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// frame is the memory that one call shows to C. It is on the heap, where nothing
// moves, and is pooled, so that a call allocates nothing.
type frame struct {
	args    [11]uintptr
	cells   [3]uint64      // results, and values passed by address
	pointer unsafe.Pointer // a result that points to C memory
	current uintptr        // the context that was current
	kept    []unsafe.Pointer
	values  []uint64  // a kernel's arguments
	params  []uintptr // and their addresses
}

var frames = sync.Pool{New: func() any { return new(frame) }}

func newFrame() *frame { return frames.Get().(*frame) }

func (f *frame) free() {
	clear(f.kept)
	f.kept, f.pointer = f.kept[:0], nil
	frames.Put(f)
}

// out returns the address of cell i, zeroed so that a narrower result reads right.
func (f *frame) out(i int) uintptr { return f.inOut(i, 0) }

func (f *frame) inOut(i int, v uint64) uintptr {
	f.cells[i] = v
	return uintptr(unsafe.Pointer(&f.cells[i]))
}

func (f *frame) outPointer() uintptr { return uintptr(unsafe.Pointer(&f.pointer)) }

// ref returns the address of Go memory, and keeps that on the heap and alive until
// the frame is freed.
func (f *frame) ref(p unsafe.Pointer) uintptr {
	f.kept = append(f.kept, p)
	return uintptr(p)
}

func refSlice[T any](f *frame, s []T) uintptr {
	if len(s) == 0 {
		return 0
	}
	return f.ref(unsafe.Pointer(&s[0]))
}

// cInt passes the nearest value that a C int can hold.
func cInt(v int) uintptr { return uintptr(min(max(v, math.MinInt32), math.MaxInt32)) }

// goString copies a C string.
func goString(p unsafe.Pointer) string {
	n := 0
	for p != nil && *(*byte)(unsafe.Add(p, n)) != 0 {
		n++
	}
	return string(unsafe.Slice((*byte)(p), n))
}

func (f *frame) cString(s string) uintptr { return refSlice(f, append([]byte(s), 0)) }

func (s *session) makeCurrent(f *frame) (previous uintptr, code driver.Code) {
	code = s.invoke(f, cuCtxGetCurrent, uintptr(unsafe.Pointer(&f.current)))
	if code == 0 && f.current != s.context {
		code = s.invoke(f, cuCtxSetCurrent, s.context)
	}
	return f.current, code
}

// inContext makes the call with the device's context current, and leaves the
// thread as it was: other code may rely on its own context there.
func (s *session) inContext(f *frame, sym symbol, args []uintptr) driver.Code {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous, code := s.makeCurrent(f)
	if code != 0 {
		return code
	}
	code = s.invoke(f, sym, args...)
	if previous != s.context {
		// This fails only if that context is gone, and the call's result matters more.
		_ = s.invoke(f, cuCtxSetCurrent, previous)
	}
	return code
}

// noStream stands for the stream of a call that has none.
const noStream = ^uintptr(0)

// launchesInAnyContext is the oldest driver that is known to take a launch's context
// from its stream. Switching contexts is a fifth of a launch's cost.
const launchesInAnyContext = 13000

// code makes a call, in the device's context if that matters.
func (s *session) code(f *frame, sym symbol, stream uintptr, args []uintptr) driver.Code {
	// The default streams mean those of whichever context is current.
	launch := sym == cuLaunchKernel && s.version >= launchesInAnyContext
	if (launch || !sym.needsContext()) && stream > cudaapi.StreamPerThread {
		if code := s.invoke(f, sym, args...); code != driver.ErrInvalidContext && (!launch || code != driver.ErrInvalidHandle) {
			return code
		}
	}
	return s.inContext(f, sym, args)
}

// run makes a call whose arguments point into f. stream is the one among them.
func (d *device) run(f *frame, sym symbol, stream uintptr, args ...uintptr) error {
	s := d.session.Load()
	if s == nil {
		return notOpen(sym)
	}
	return s.check(sym, s.code(f, sym, stream, args))
}

// callOn makes a call on a stream whose arguments are all plain values.
func (d *device) callOn(stream uintptr, sym symbol, args ...uintptr) error {
	f := newFrame()
	err := d.run(f, sym, stream, args...)
	f.free()
	return err
}

func (d *device) call(sym symbol, args ...uintptr) error { return d.callOn(noStream, sym, args...) }

// create makes a call whose first argument points to its result, and frees f.
func (d *device) create(f *frame, sym symbol, args ...uintptr) (uintptr, error) {
	defer f.free()
	all := [len(f.args)]uintptr{f.out(0)}
	if err := d.run(f, sym, noStream, all[:1+copy(all[1:], args)]...); err != nil {
		return 0, err
	}
	return uintptr(f.cells[0]), nil
}

// get makes a call that takes a handle and points to its result. stream is the
// handle, if that is one.
func (d *device) get(sym symbol, stream, handle uintptr) (uint64, error) {
	f := newFrame()
	defer f.free()
	if err := d.run(f, sym, stream, handle, f.out(0)); err != nil {
		return 0, err
	}
	return f.cells[0], nil
}

// query makes a call for which "not ready" is an answer.
func (d *device) query(sym symbol, stream, handle uintptr) (bool, error) {
	s := d.session.Load()
	if s == nil {
		return false, notOpen(sym)
	}
	f := newFrame()
	defer f.free()
	code := s.code(f, sym, stream, []uintptr{handle})
	if code == driver.ErrNotReady {
		return false, nil
	}
	return code == 0, s.check(sym, code)
}

func invalid(sym symbol, detail string) error {
	return driver.NewError(sym.String(), driver.ErrInvalidValue, detail)
}

// explain adds a detail to the error of a call.
func explain(err error, detail string) error {
	if e, ok := err.(*driver.Error); ok && e.Detail == "" { //nolint:errorlint // made by this package, unwrapped
		e.Detail = detail
	}
	return err
}
