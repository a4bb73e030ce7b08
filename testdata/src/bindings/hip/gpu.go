// Package gpu calls HIP through cgo, under names that a header's macros make neutral.
package gpu

/*
#cgo LDFLAGS: -Wl,--unresolved-symbols=ignore-all
#include "portable.h"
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
	Stream = *stream
	Graph  = *graph
	Exec   = *exec
	Event  = *event
	Mem    = *mem

	stream struct{ h unsafe.Pointer }
	graph  struct{ h unsafe.Pointer }
	exec   struct{ h unsafe.Pointer }
	event  struct{ h unsafe.Pointer }
	mem    struct{ h unsafe.Pointer }
)

func check(code int) error {
	if code != 0 {
		return fmt.Errorf("gpu: error %d", code)
	}
	return nil
}

func DefaultStream() Stream { return &stream{h: nil} }

func NewStream() Stream {
	var h unsafe.Pointer
	C.gpuStreamCreateWithFlags(&h, 0)
	return &stream{h: h}
}

func NewNonBlockingStream() Stream {
	var h unsafe.Pointer
	C.gpuStreamCreateWithFlags(&h, 1)
	return &stream{h: h}
}

func (s *stream) Begin(mode int) error {
	return check(int(C.gpuStreamBeginCapture(s.h, C.size_t(mode))))
}

func (s *stream) End() (Graph, error) {
	var h unsafe.Pointer
	err := check(int(C.gpuStreamEndCapture(s.h, &h)))
	return &graph{h: h}, err
}

func (s *stream) Query() error {
	return check(int(C.gpuStreamQuery(s.h)))
}

func (s *stream) Sync() error {
	return check(int(C.gpuStreamSynchronize(s.h)))
}

func (s *stream) Capturing() bool {
	var n uint32
	C.gpuStreamIsCapturing(s.h, (*C.uint32_t)(&n))
	return n != 0
}

func (s *stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	C.gpuStreamGetCaptureInfo(s.h, (*C.uint32_t)(&n), (*C.uint64_t)(&id))
	return id
}

func (s *stream) ID() uint64 {
	var id uint64
	C.gpuStreamGetId(s.h, (*C.uint64_t)(&id))
	return id
}

func (s *stream) Flags() uint32 {
	var n uint32
	C.gpuStreamGetFlags(s.h, (*C.uint32_t)(&n))
	return n
}

func (s *stream) Zero(m Mem) error {
	return check(int(C.gpuMemsetAsync(m.h, 0, 4, s.h)))
}

func (s *stream) Fill(m Mem, v int) error {
	return check(int(C.gpuMemsetAsync(m.h, C.size_t(v), 4, s.h)))
}

func (s *stream) Upload(m Mem, b []byte) error {
	return check(int(C.gpuMemcpyAsync(m.h, unsafe.Pointer(&b[0]), C.size_t(len(b)), 1, s.h)))
}

func (s *stream) AllocAsync(size int) Mem {
	var h unsafe.Pointer
	C.gpuMallocAsync(&h, C.size_t(size), s.h)
	return &mem{h: h}
}

func (s *stream) FreeAsync(m Mem) error {
	return check(int(C.gpuFreeAsync(m.h, s.h)))
}

func (s *stream) Record(e Event) error {
	return check(int(C.gpuEventRecord(e.h, s.h)))
}

func (s *stream) Wait(e Event) error {
	return check(int(C.gpuStreamWaitEvent(s.h, e.h, 0)))
}

func (s *stream) Destroy() error {
	return check(int(C.gpuStreamDestroy(s.h)))
}

func NewGraph() Graph {
	var h unsafe.Pointer
	C.gpuGraphCreate(&h, 0)
	return &graph{h: h}
}

func (g *graph) AddNode() error {
	var h unsafe.Pointer
	return check(int(C.gpuGraphAddEmptyNode(&h, g.h, 0, 0)))
}

func (g *graph) Clone() Graph {
	var h unsafe.Pointer
	C.gpuGraphClone(&h, g.h)
	return &graph{h: h}
}

func (g *graph) Instantiate() Exec {
	var h unsafe.Pointer
	C.gpuGraphInstantiateWithFlags(&h, g.h, 0)
	return &exec{h: h}
}

func (g *graph) Destroy() error {
	return check(int(C.gpuGraphDestroy(g.h)))
}

func (x *exec) Launch(s Stream) error {
	return check(int(C.gpuGraphLaunch(x.h, s.h)))
}

func (x *exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(C.gpuGraphExecUpdate(x.h, g.h, unsafe.Pointer(&info))))
}

func (x *exec) Destroy() error {
	return check(int(C.gpuGraphExecDestroy(x.h)))
}

func NewEvent() Event {
	var h unsafe.Pointer
	C.gpuEventCreateWithFlags(&h, 2)
	return &event{h: h}
}

func (e *event) Query() error {
	return check(int(C.gpuEventQuery(e.h)))
}

func (e *event) Await() error {
	return check(int(C.gpuEventSynchronize(e.h)))
}

func Alloc(size int) Mem {
	var h unsafe.Pointer
	C.gpuMalloc(&h, C.size_t(size))
	return &mem{h: h}
}

func (m *mem) Free() error {
	return check(int(C.gpuFree(m.h)))
}

func (m *mem) Read(b []byte) error {
	return check(int(C.gpuMemcpy(unsafe.Pointer(&b[0]), m.h, C.size_t(len(b)), 2)))
}

func SyncDevice() error {
	return check(int(C.gpuDeviceSynchronize()))
}

func Use(device int) error {
	return check(int(C.gpuSetDevice(C.int(device))))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	C.gpuThreadExchangeStreamCaptureMode((*C.uint32_t)(&n))
	return int(n)
}
