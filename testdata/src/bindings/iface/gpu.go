// Package gpu calls the CUDA runtime through an interface.
package gpu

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

type backend interface {
	StreamCreateWithFlags(*uintptr, int) int32
	StreamBeginCapture(uintptr, int) int32
	StreamEndCapture(uintptr, *uintptr) int32
	StreamQuery(uintptr) int32
	StreamSynchronize(uintptr) int32
	StreamIsCapturing(uintptr, *uint32) int32
	StreamGetCaptureInfo(uintptr, *uint32, *uint64) int32
	StreamGetId(uintptr, *uint64) int32
	StreamGetFlags(uintptr, *uint32) int32
	MemsetAsync(uintptr, int, int, uintptr) int32
	MemcpyAsync(uintptr, unsafe.Pointer, int, int, uintptr) int32
	MallocAsync(*uintptr, int, uintptr) int32
	FreeAsync(uintptr, uintptr) int32
	EventRecord(uintptr, uintptr) int32
	StreamWaitEvent(uintptr, uintptr, int) int32
	StreamDestroy(uintptr) int32
	GraphCreate(*uintptr, int) int32
	GraphAddEmptyNode(*uintptr, uintptr, int, int) int32
	GraphClone(*uintptr, uintptr) int32
	GraphInstantiateWithFlags(*uintptr, uintptr, int) int32
	GraphDestroy(uintptr) int32
	GraphLaunch(uintptr, uintptr) int32
	GraphExecUpdate(uintptr, uintptr, *[3]uintptr) int32
	GraphExecDestroy(uintptr) int32
	EventCreateWithFlags(*uintptr, int) int32
	EventQuery(uintptr) int32
	EventSynchronize(uintptr) int32
	Malloc(*uintptr, int) int32
	Free(uintptr) int32
	Memcpy(unsafe.Pointer, uintptr, int, int) int32
	DeviceSynchronize() int32
	SetDevice(int) int32
	ThreadExchangeStreamCaptureMode(*uint32) int32
}

var active backend

func Load(lib uintptr) { active = newRuntime(lib) }

func check(code int) error {
	if code != 0 {
		return fmt.Errorf("gpu: error %d", code)
	}
	return nil
}

func DefaultStream() Stream { return Stream{0} }

func NewStream() Stream {
	var h uintptr
	active.StreamCreateWithFlags(&h, 0)
	return Stream{h}
}

func NewNonBlockingStream() Stream {
	var h uintptr
	active.StreamCreateWithFlags(&h, 1)
	return Stream{h}
}

func (s Stream) Begin(mode int) error {
	return check(int(active.StreamBeginCapture(s.h, mode)))
}

func (s Stream) End() (Graph, error) {
	var h uintptr
	err := check(int(active.StreamEndCapture(s.h, &h)))
	return Graph{h}, err
}

func (s Stream) Query() error {
	return check(int(active.StreamQuery(s.h)))
}

func (s Stream) Sync() error {
	return check(int(active.StreamSynchronize(s.h)))
}

func (s Stream) Capturing() bool {
	var n uint32
	active.StreamIsCapturing(s.h, &n)
	return n != 0
}

func (s Stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	active.StreamGetCaptureInfo(s.h, &n, &id)
	return id
}

func (s Stream) ID() uint64 {
	var id uint64
	active.StreamGetId(s.h, &id)
	return id
}

func (s Stream) Flags() uint32 {
	var n uint32
	active.StreamGetFlags(s.h, &n)
	return n
}

func (s Stream) Zero(m Mem) error {
	return check(int(active.MemsetAsync(m.h, 0, 4, s.h)))
}

func (s Stream) Fill(m Mem, v int) error {
	return check(int(active.MemsetAsync(m.h, v, 4, s.h)))
}

func (s Stream) Upload(m Mem, b []byte) error {
	return check(int(active.MemcpyAsync(m.h, unsafe.Pointer(&b[0]), len(b), 1, s.h)))
}

func (s Stream) AllocAsync(size int) Mem {
	var h uintptr
	active.MallocAsync(&h, size, s.h)
	return Mem{h}
}

func (s Stream) FreeAsync(m Mem) error {
	return check(int(active.FreeAsync(m.h, s.h)))
}

func (s Stream) Record(e Event) error {
	return check(int(active.EventRecord(e.h, s.h)))
}

func (s Stream) Wait(e Event) error {
	return check(int(active.StreamWaitEvent(s.h, e.h, 0)))
}

func (s Stream) Destroy() error {
	return check(int(active.StreamDestroy(s.h)))
}

func NewGraph() Graph {
	var h uintptr
	active.GraphCreate(&h, 0)
	return Graph{h}
}

func (g Graph) AddNode() error {
	var h uintptr
	return check(int(active.GraphAddEmptyNode(&h, g.h, 0, 0)))
}

func (g Graph) Clone() Graph {
	var h uintptr
	active.GraphClone(&h, g.h)
	return Graph{h}
}

func (g Graph) Instantiate() Exec {
	var h uintptr
	active.GraphInstantiateWithFlags(&h, g.h, 0)
	return Exec{h}
}

func (g Graph) Destroy() error {
	return check(int(active.GraphDestroy(g.h)))
}

func (x Exec) Launch(s Stream) error {
	return check(int(active.GraphLaunch(x.h, s.h)))
}

func (x Exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(active.GraphExecUpdate(x.h, g.h, &info)))
}

func (x Exec) Destroy() error {
	return check(int(active.GraphExecDestroy(x.h)))
}

func NewEvent() Event {
	var h uintptr
	active.EventCreateWithFlags(&h, 2)
	return Event{h}
}

func (e Event) Query() error {
	return check(int(active.EventQuery(e.h)))
}

func (e Event) Await() error {
	return check(int(active.EventSynchronize(e.h)))
}

func Alloc(size int) Mem {
	var h uintptr
	active.Malloc(&h, size)
	return Mem{h}
}

func (m Mem) Free() error {
	return check(int(active.Free(m.h)))
}

func (m Mem) Read(b []byte) error {
	return check(int(active.Memcpy(unsafe.Pointer(&b[0]), m.h, len(b), 2)))
}

func SyncDevice() error {
	return check(int(active.DeviceSynchronize()))
}

func Use(device int) error {
	return check(int(active.SetDevice(device)))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	active.ThreadExchangeStreamCaptureMode(&n)
	return int(n)
}
