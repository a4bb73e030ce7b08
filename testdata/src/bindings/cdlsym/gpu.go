// Package gpu calls the CUDA runtime through function pointers that its preamble loads.
package gpu

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#define CALLS(X) \
  X(StreamCreateWithFlags, (void **a0, size_t a1), (a0, a1)) \
  X(StreamBeginCapture, (void *a0, size_t a1), (a0, a1)) \
  X(StreamEndCapture, (void *a0, void **a1), (a0, a1)) \
  X(StreamQuery, (void *a0), (a0)) \
  X(StreamSynchronize, (void *a0), (a0)) \
  X(StreamIsCapturing, (void *a0, uint32_t *a1), (a0, a1)) \
  X(StreamGetCaptureInfo, (void *a0, uint32_t *a1, uint64_t *a2), (a0, a1, a2)) \
  X(StreamGetId, (void *a0, uint64_t *a1), (a0, a1)) \
  X(StreamGetFlags, (void *a0, uint32_t *a1), (a0, a1)) \
  X(MemsetAsync, (void *a0, size_t a1, size_t a2, void *a3), (a0, a1, a2, a3)) \
  X(MemcpyAsync, (void *a0, void *a1, size_t a2, size_t a3, void *a4), (a0, a1, a2, a3, a4)) \
  X(MallocAsync, (void **a0, size_t a1, void *a2), (a0, a1, a2)) \
  X(FreeAsync, (void *a0, void *a1), (a0, a1)) \
  X(EventRecord, (void *a0, void *a1), (a0, a1)) \
  X(StreamWaitEvent, (void *a0, void *a1, size_t a2), (a0, a1, a2)) \
  X(StreamDestroy, (void *a0), (a0)) \
  X(GraphCreate, (void **a0, size_t a1), (a0, a1)) \
  X(GraphAddEmptyNode, (void **a0, void *a1, size_t a2, size_t a3), (a0, a1, a2, a3)) \
  X(GraphClone, (void **a0, void *a1), (a0, a1)) \
  X(GraphInstantiateWithFlags, (void **a0, void *a1, size_t a2), (a0, a1, a2)) \
  X(GraphDestroy, (void *a0), (a0)) \
  X(GraphLaunch, (void *a0, void *a1), (a0, a1)) \
  X(GraphExecUpdate, (void *a0, void *a1, void *a2), (a0, a1, a2)) \
  X(GraphExecDestroy, (void *a0), (a0)) \
  X(EventCreateWithFlags, (void **a0, size_t a1), (a0, a1)) \
  X(EventQuery, (void *a0), (a0)) \
  X(EventSynchronize, (void *a0), (a0)) \
  X(Malloc, (void **a0, size_t a1), (a0, a1)) \
  X(Free, (void *a0), (a0)) \
  X(Memcpy, (void *a0, void *a1, size_t a2, size_t a3), (a0, a1, a2, a3)) \
  X(DeviceSynchronize, (void), ()) \
  X(SetDevice, (int a0), (a0)) \
  X(ThreadExchangeStreamCaptureMode, (uint32_t *a0), (a0))

#define DEFINE(name, params, args) \
  static int (*p##name) params; \
  static int dyn##name params { return p##name args; }
CALLS(DEFINE)

#define LOAD(name, params, args) if (!(*(void **)&p##name = dlsym(lib, "cuda" #name))) return 1;
static int load(void) {
  void *lib = dlopen("libcudart.so", RTLD_NOW);
  if (!lib) return 1;
  CALLS(LOAD)
  return 0;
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
	Stream struct{ h unsafe.Pointer }
	Graph  struct{ h unsafe.Pointer }
	Exec   struct{ h unsafe.Pointer }
	Event  struct{ h unsafe.Pointer }
	Mem    struct{ h unsafe.Pointer }
)

func check(code int) error {
	if code != 0 {
		return fmt.Errorf("gpu: error %d", code)
	}
	return nil
}

func DefaultStream() Stream { return Stream{nil} }

func NewStream() Stream {
	var h unsafe.Pointer
	C.dynStreamCreateWithFlags(&h, 0)
	return Stream{h}
}

func NewNonBlockingStream() Stream {
	var h unsafe.Pointer
	C.dynStreamCreateWithFlags(&h, 1)
	return Stream{h}
}

func (s Stream) Begin(mode int) error {
	return check(int(C.dynStreamBeginCapture(s.h, C.size_t(mode))))
}

func (s Stream) End() (Graph, error) {
	var h unsafe.Pointer
	err := check(int(C.dynStreamEndCapture(s.h, &h)))
	return Graph{h}, err
}

func (s Stream) Query() error {
	return check(int(C.dynStreamQuery(s.h)))
}

func (s Stream) Sync() error {
	return check(int(C.dynStreamSynchronize(s.h)))
}

func (s Stream) Capturing() bool {
	var n uint32
	C.dynStreamIsCapturing(s.h, (*C.uint32_t)(&n))
	return n != 0
}

func (s Stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	C.dynStreamGetCaptureInfo(s.h, (*C.uint32_t)(&n), (*C.uint64_t)(&id))
	return id
}

func (s Stream) ID() uint64 {
	var id uint64
	C.dynStreamGetId(s.h, (*C.uint64_t)(&id))
	return id
}

func (s Stream) Flags() uint32 {
	var n uint32
	C.dynStreamGetFlags(s.h, (*C.uint32_t)(&n))
	return n
}

func (s Stream) Zero(m Mem) error {
	return check(int(C.dynMemsetAsync(m.h, 0, 4, s.h)))
}

func (s Stream) Fill(m Mem, v int) error {
	return check(int(C.dynMemsetAsync(m.h, C.size_t(v), 4, s.h)))
}

func (s Stream) Upload(m Mem, b []byte) error {
	return check(int(C.dynMemcpyAsync(m.h, unsafe.Pointer(&b[0]), C.size_t(len(b)), 1, s.h)))
}

func (s Stream) AllocAsync(size int) Mem {
	var h unsafe.Pointer
	C.dynMallocAsync(&h, C.size_t(size), s.h)
	return Mem{h}
}

func (s Stream) FreeAsync(m Mem) error {
	return check(int(C.dynFreeAsync(m.h, s.h)))
}

func (s Stream) Record(e Event) error {
	return check(int(C.dynEventRecord(e.h, s.h)))
}

func (s Stream) Wait(e Event) error {
	return check(int(C.dynStreamWaitEvent(s.h, e.h, 0)))
}

func (s Stream) Destroy() error {
	return check(int(C.dynStreamDestroy(s.h)))
}

func NewGraph() Graph {
	var h unsafe.Pointer
	C.dynGraphCreate(&h, 0)
	return Graph{h}
}

func (g Graph) AddNode() error {
	var h unsafe.Pointer
	return check(int(C.dynGraphAddEmptyNode(&h, g.h, 0, 0)))
}

func (g Graph) Clone() Graph {
	var h unsafe.Pointer
	C.dynGraphClone(&h, g.h)
	return Graph{h}
}

func (g Graph) Instantiate() Exec {
	var h unsafe.Pointer
	C.dynGraphInstantiateWithFlags(&h, g.h, 0)
	return Exec{h}
}

func (g Graph) Destroy() error {
	return check(int(C.dynGraphDestroy(g.h)))
}

func (x Exec) Launch(s Stream) error {
	return check(int(C.dynGraphLaunch(x.h, s.h)))
}

func (x Exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(C.dynGraphExecUpdate(x.h, g.h, unsafe.Pointer(&info))))
}

func (x Exec) Destroy() error {
	return check(int(C.dynGraphExecDestroy(x.h)))
}

func NewEvent() Event {
	var h unsafe.Pointer
	C.dynEventCreateWithFlags(&h, 2)
	return Event{h}
}

func (e Event) Query() error {
	return check(int(C.dynEventQuery(e.h)))
}

func (e Event) Await() error {
	return check(int(C.dynEventSynchronize(e.h)))
}

func Alloc(size int) Mem {
	var h unsafe.Pointer
	C.dynMalloc(&h, C.size_t(size))
	return Mem{h}
}

func (m Mem) Free() error {
	return check(int(C.dynFree(m.h)))
}

func (m Mem) Read(b []byte) error {
	return check(int(C.dynMemcpy(unsafe.Pointer(&b[0]), m.h, C.size_t(len(b)), 2)))
}

func SyncDevice() error {
	return check(int(C.dynDeviceSynchronize()))
}

func Use(device int) error {
	return check(int(C.dynSetDevice(C.int(device))))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	C.dynThreadExchangeStreamCaptureMode((*C.uint32_t)(&n))
	return int(n)
}

func Load() error { return check(int(C.load())) }
