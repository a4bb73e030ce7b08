// Package gpu calls the CUDA runtime through a .cu file that Go never compiles.
package gpu

/*
#cgo LDFLAGS: -Wl,--unresolved-symbols=ignore-all
#include "kernels.h"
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
	C.shimStreamCreateWithFlags(&h, 0)
	return Stream{h}
}

func NewNonBlockingStream() Stream {
	var h unsafe.Pointer
	C.shimStreamCreateWithFlags(&h, 1)
	return Stream{h}
}

func (s Stream) Begin(mode int) error {
	return check(int(C.shimStreamBeginCapture(s.h, C.size_t(mode))))
}

func (s Stream) End() (Graph, error) {
	var h unsafe.Pointer
	err := check(int(C.shimStreamEndCapture(s.h, &h)))
	return Graph{h}, err
}

func (s Stream) Query() error {
	return check(int(C.shimStreamQuery(s.h)))
}

func (s Stream) Sync() error {
	return check(int(C.shimStreamSynchronize(s.h)))
}

func (s Stream) Capturing() bool {
	var n uint32
	C.shimStreamIsCapturing(s.h, (*C.uint32_t)(&n))
	return n != 0
}

func (s Stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	C.shimStreamGetCaptureInfo(s.h, (*C.uint32_t)(&n), (*C.uint64_t)(&id))
	return id
}

func (s Stream) ID() uint64 {
	var id uint64
	C.shimStreamGetId(s.h, (*C.uint64_t)(&id))
	return id
}

func (s Stream) Flags() uint32 {
	var n uint32
	C.shimStreamGetFlags(s.h, (*C.uint32_t)(&n))
	return n
}

func (s Stream) Zero(m Mem) error {
	return check(int(C.shimMemsetAsync(m.h, 0, 4, s.h)))
}

func (s Stream) Fill(m Mem, v int) error {
	return check(int(C.shimMemsetAsync(m.h, C.size_t(v), 4, s.h)))
}

func (s Stream) Upload(m Mem, b []byte) error {
	return check(int(C.shimMemcpyAsync(m.h, unsafe.Pointer(&b[0]), C.size_t(len(b)), 1, s.h)))
}

func (s Stream) AllocAsync(size int) Mem {
	var h unsafe.Pointer
	C.shimMallocAsync(&h, C.size_t(size), s.h)
	return Mem{h}
}

func (s Stream) FreeAsync(m Mem) error {
	return check(int(C.shimFreeAsync(m.h, s.h)))
}

func (s Stream) Record(e Event) error {
	return check(int(C.shimEventRecord(e.h, s.h)))
}

func (s Stream) Wait(e Event) error {
	return check(int(C.shimStreamWaitEvent(s.h, e.h, 0)))
}

func (s Stream) Destroy() error {
	return check(int(C.shimStreamDestroy(s.h)))
}

func NewGraph() Graph {
	var h unsafe.Pointer
	C.shimGraphCreate(&h, 0)
	return Graph{h}
}

func (g Graph) AddNode() error {
	var h unsafe.Pointer
	return check(int(C.shimGraphAddEmptyNode(&h, g.h, 0, 0)))
}

func (g Graph) Clone() Graph {
	var h unsafe.Pointer
	C.shimGraphClone(&h, g.h)
	return Graph{h}
}

func (g Graph) Instantiate() Exec {
	var h unsafe.Pointer
	C.shimGraphInstantiateWithFlags(&h, g.h, 0)
	return Exec{h}
}

func (g Graph) Destroy() error {
	return check(int(C.shimGraphDestroy(g.h)))
}

func (x Exec) Launch(s Stream) error {
	return check(int(C.shimGraphLaunch(x.h, s.h)))
}

func (x Exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(C.shimGraphExecUpdate(x.h, g.h, unsafe.Pointer(&info))))
}

func (x Exec) Destroy() error {
	return check(int(C.shimGraphExecDestroy(x.h)))
}

func NewEvent() Event {
	var h unsafe.Pointer
	C.shimEventCreateWithFlags(&h, 2)
	return Event{h}
}

func (e Event) Query() error {
	return check(int(C.shimEventQuery(e.h)))
}

func (e Event) Await() error {
	return check(int(C.shimEventSynchronize(e.h)))
}

func Alloc(size int) Mem {
	var h unsafe.Pointer
	C.shimMalloc(&h, C.size_t(size))
	return Mem{h}
}

func (m Mem) Free() error {
	return check(int(C.shimFree(m.h)))
}

func (m Mem) Read(b []byte) error {
	return check(int(C.shimMemcpy(unsafe.Pointer(&b[0]), m.h, C.size_t(len(b)), 2)))
}

func SyncDevice() error {
	return check(int(C.shimDeviceSynchronize()))
}

func Use(device int) error {
	return check(int(C.shimSetDevice(C.int(device))))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	C.shimThreadExchangeStreamCaptureMode((*C.uint32_t)(&n))
	return int(n)
}
