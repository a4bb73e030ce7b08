// Package gpu calls the CUDA runtime through addresses held in Go and a trampoline in C.
package gpu

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
typedef uintptr_t word;
static int call5(void *fn, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e) {
  return ((int (*)(word, word, word, word, word))fn)(a, b, c, d, e);
}
*/
import "C"

import (
	"fmt"
	"unsafe"
)

const (
	Global = iota
	ThreadLocal
	Relaxed
)

type (
	Stream struct{ h uintptr }
	Graph  struct{ h uintptr }
	Exec   struct{ h uintptr }
	Event  struct{ h uintptr }
	Mem    struct{ h uintptr }
)

var (
	streamCreateWithFlags           unsafe.Pointer
	streamBeginCapture              unsafe.Pointer
	streamEndCapture                unsafe.Pointer
	streamQuery                     unsafe.Pointer
	streamSynchronize               unsafe.Pointer
	streamIsCapturing               unsafe.Pointer
	streamGetCaptureInfo            unsafe.Pointer
	streamGetId                     unsafe.Pointer
	streamGetFlags                  unsafe.Pointer
	memsetAsync                     unsafe.Pointer
	memcpyAsync                     unsafe.Pointer
	mallocAsync                     unsafe.Pointer
	freeAsync                       unsafe.Pointer
	eventRecord                     unsafe.Pointer
	streamWaitEvent                 unsafe.Pointer
	streamDestroy                   unsafe.Pointer
	graphCreate                     unsafe.Pointer
	graphAddEmptyNode               unsafe.Pointer
	graphClone                      unsafe.Pointer
	graphInstantiateWithFlags       unsafe.Pointer
	graphDestroy                    unsafe.Pointer
	graphLaunch                     unsafe.Pointer
	graphExecUpdate                 unsafe.Pointer
	graphExecDestroy                unsafe.Pointer
	eventCreateWithFlags            unsafe.Pointer
	eventQuery                      unsafe.Pointer
	eventSynchronize                unsafe.Pointer
	malloc                          unsafe.Pointer
	free                            unsafe.Pointer
	memcpy                          unsafe.Pointer
	deviceSynchronize               unsafe.Pointer
	setDevice                       unsafe.Pointer
	threadExchangeStreamCaptureMode unsafe.Pointer
)

func symbol(lib unsafe.Pointer, name string) unsafe.Pointer {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return C.dlsym(lib, text)
}

func Load(lib unsafe.Pointer) {
	streamCreateWithFlags = symbol(lib, "cudaStreamCreateWithFlags")
	streamBeginCapture = symbol(lib, "cudaStreamBeginCapture")
	streamEndCapture = symbol(lib, "cudaStreamEndCapture")
	streamQuery = symbol(lib, "cudaStreamQuery")
	streamSynchronize = symbol(lib, "cudaStreamSynchronize")
	streamIsCapturing = symbol(lib, "cudaStreamIsCapturing")
	streamGetCaptureInfo = symbol(lib, "cudaStreamGetCaptureInfo")
	streamGetId = symbol(lib, "cudaStreamGetId")
	streamGetFlags = symbol(lib, "cudaStreamGetFlags")
	memsetAsync = symbol(lib, "cudaMemsetAsync")
	memcpyAsync = symbol(lib, "cudaMemcpyAsync")
	mallocAsync = symbol(lib, "cudaMallocAsync")
	freeAsync = symbol(lib, "cudaFreeAsync")
	eventRecord = symbol(lib, "cudaEventRecord")
	streamWaitEvent = symbol(lib, "cudaStreamWaitEvent")
	streamDestroy = symbol(lib, "cudaStreamDestroy")
	graphCreate = symbol(lib, "cudaGraphCreate")
	graphAddEmptyNode = symbol(lib, "cudaGraphAddEmptyNode")
	graphClone = symbol(lib, "cudaGraphClone")
	graphInstantiateWithFlags = symbol(lib, "cudaGraphInstantiateWithFlags")
	graphDestroy = symbol(lib, "cudaGraphDestroy")
	graphLaunch = symbol(lib, "cudaGraphLaunch")
	graphExecUpdate = symbol(lib, "cudaGraphExecUpdate")
	graphExecDestroy = symbol(lib, "cudaGraphExecDestroy")
	eventCreateWithFlags = symbol(lib, "cudaEventCreateWithFlags")
	eventQuery = symbol(lib, "cudaEventQuery")
	eventSynchronize = symbol(lib, "cudaEventSynchronize")
	malloc = symbol(lib, "cudaMalloc")
	free = symbol(lib, "cudaFree")
	memcpy = symbol(lib, "cudaMemcpy")
	deviceSynchronize = symbol(lib, "cudaDeviceSynchronize")
	setDevice = symbol(lib, "cudaSetDevice")
	threadExchangeStreamCaptureMode = symbol(lib, "cudaThreadExchangeStreamCaptureMode")
}

//go:uintptrescapes
func call(fn unsafe.Pointer, a, b, c, d, e uintptr) C.int {
	return C.call5(fn, C.uintptr_t(a), C.uintptr_t(b), C.uintptr_t(c), C.uintptr_t(d), C.uintptr_t(e))
}

func check(code int) error {
	if code != 0 {
		return fmt.Errorf("gpu: error %d", code)
	}
	return nil
}

func DefaultStream() Stream { return Stream{0} }

func NewStream() Stream {
	var h uintptr
	call(streamCreateWithFlags, uintptr(unsafe.Pointer(&h)), 0, 0, 0, 0)
	return Stream{h}
}

func NewNonBlockingStream() Stream {
	var h uintptr
	call(streamCreateWithFlags, uintptr(unsafe.Pointer(&h)), 1, 0, 0, 0)
	return Stream{h}
}

func (s Stream) Begin(mode int) error {
	return check(int(call(streamBeginCapture, s.h, uintptr(mode), 0, 0, 0)))
}

func (s Stream) End() (Graph, error) {
	var h uintptr
	err := check(int(call(streamEndCapture, s.h, uintptr(unsafe.Pointer(&h)), 0, 0, 0)))
	return Graph{h}, err
}

func (s Stream) Query() error {
	return check(int(call(streamQuery, s.h, 0, 0, 0, 0)))
}

func (s Stream) Sync() error {
	return check(int(call(streamSynchronize, s.h, 0, 0, 0, 0)))
}

func (s Stream) Capturing() bool {
	var n uint32
	call(streamIsCapturing, s.h, uintptr(unsafe.Pointer(&n)), 0, 0, 0)
	return n != 0
}

func (s Stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	call(streamGetCaptureInfo, s.h, uintptr(unsafe.Pointer(&n)), uintptr(unsafe.Pointer(&id)), 0, 0)
	return id
}

func (s Stream) ID() uint64 {
	var id uint64
	call(streamGetId, s.h, uintptr(unsafe.Pointer(&id)), 0, 0, 0)
	return id
}

func (s Stream) Flags() uint32 {
	var n uint32
	call(streamGetFlags, s.h, uintptr(unsafe.Pointer(&n)), 0, 0, 0)
	return n
}

func (s Stream) Zero(m Mem) error {
	return check(int(call(memsetAsync, m.h, 0, 4, s.h, 0)))
}

func (s Stream) Fill(m Mem, v int) error {
	return check(int(call(memsetAsync, m.h, uintptr(v), 4, s.h, 0)))
}

func (s Stream) Upload(m Mem, b []byte) error {
	return check(int(call(memcpyAsync, m.h, uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), 1, s.h)))
}

func (s Stream) AllocAsync(size int) Mem {
	var h uintptr
	call(mallocAsync, uintptr(unsafe.Pointer(&h)), uintptr(size), s.h, 0, 0)
	return Mem{h}
}

func (s Stream) FreeAsync(m Mem) error {
	return check(int(call(freeAsync, m.h, s.h, 0, 0, 0)))
}

func (s Stream) Record(e Event) error {
	return check(int(call(eventRecord, e.h, s.h, 0, 0, 0)))
}

func (s Stream) Wait(e Event) error {
	return check(int(call(streamWaitEvent, s.h, e.h, 0, 0, 0)))
}

func (s Stream) Destroy() error {
	return check(int(call(streamDestroy, s.h, 0, 0, 0, 0)))
}

func NewGraph() Graph {
	var h uintptr
	call(graphCreate, uintptr(unsafe.Pointer(&h)), 0, 0, 0, 0)
	return Graph{h}
}

func (g Graph) AddNode() error {
	var h uintptr
	return check(int(call(graphAddEmptyNode, uintptr(unsafe.Pointer(&h)), g.h, 0, 0, 0)))
}

func (g Graph) Clone() Graph {
	var h uintptr
	call(graphClone, uintptr(unsafe.Pointer(&h)), g.h, 0, 0, 0)
	return Graph{h}
}

func (g Graph) Instantiate() Exec {
	var h uintptr
	call(graphInstantiateWithFlags, uintptr(unsafe.Pointer(&h)), g.h, 0, 0, 0)
	return Exec{h}
}

func (g Graph) Destroy() error {
	return check(int(call(graphDestroy, g.h, 0, 0, 0, 0)))
}

func (x Exec) Launch(s Stream) error {
	return check(int(call(graphLaunch, x.h, s.h, 0, 0, 0)))
}

func (x Exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(call(graphExecUpdate, x.h, g.h, uintptr(unsafe.Pointer(&info)), 0, 0)))
}

func (x Exec) Destroy() error {
	return check(int(call(graphExecDestroy, x.h, 0, 0, 0, 0)))
}

func NewEvent() Event {
	var h uintptr
	call(eventCreateWithFlags, uintptr(unsafe.Pointer(&h)), 2, 0, 0, 0)
	return Event{h}
}

func (e Event) Query() error {
	return check(int(call(eventQuery, e.h, 0, 0, 0, 0)))
}

func (e Event) Await() error {
	return check(int(call(eventSynchronize, e.h, 0, 0, 0, 0)))
}

func Alloc(size int) Mem {
	var h uintptr
	call(malloc, uintptr(unsafe.Pointer(&h)), uintptr(size), 0, 0, 0)
	return Mem{h}
}

func (m Mem) Free() error {
	return check(int(call(free, m.h, 0, 0, 0, 0)))
}

func (m Mem) Read(b []byte) error {
	return check(int(call(memcpy, uintptr(unsafe.Pointer(&b[0])), m.h, uintptr(len(b)), 2, 0)))
}

func SyncDevice() error {
	return check(int(call(deviceSynchronize, 0, 0, 0, 0, 0)))
}

func Use(device int) error {
	return check(int(call(setDevice, uintptr(device), 0, 0, 0, 0)))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	call(threadExchangeStreamCaptureMode, uintptr(unsafe.Pointer(&n)), 0, 0, 0, 0)
	return int(n)
}
