// Package gpu calls a closed library, whose functions are described by directives.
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

func check(code int) error {
	if code != 0 {
		return fmt.Errorf("gpu: error %d", code)
	}
	return nil
}

func DefaultStream() Stream { return Stream{0} }

func NewStream() Stream {
	var h uintptr
	vendorStreamCreateWithFlags(&h, 0)
	return Stream{h}
}

func NewNonBlockingStream() Stream {
	var h uintptr
	vendorStreamCreateWithFlags(&h, 1)
	return Stream{h}
}

func (s Stream) Begin(mode int) error {
	return check(int(vendorStreamBeginCapture(s.h, mode)))
}

func (s Stream) End() (Graph, error) {
	var h uintptr
	err := check(int(vendorStreamEndCapture(s.h, &h)))
	return Graph{h}, err
}

func (s Stream) Query() error {
	return check(int(vendorStreamQuery(s.h)))
}

func (s Stream) Sync() error {
	return check(int(vendorStreamSynchronize(s.h)))
}

func (s Stream) Capturing() bool {
	var n uint32
	vendorStreamIsCapturing(s.h, &n)
	return n != 0
}

func (s Stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	vendorStreamGetCaptureInfo(s.h, &n, &id)
	return id
}

func (s Stream) ID() uint64 {
	var id uint64
	vendorStreamGetId(s.h, &id)
	return id
}

func (s Stream) Flags() uint32 {
	var n uint32
	vendorStreamGetFlags(s.h, &n)
	return n
}

func (s Stream) Zero(m Mem) error {
	return check(int(vendorMemsetAsync(m.h, 0, 4, s.h)))
}

func (s Stream) Fill(m Mem, v int) error {
	return check(int(vendorMemsetAsync(m.h, v, 4, s.h)))
}

func (s Stream) Upload(m Mem, b []byte) error {
	return check(int(vendorMemcpyAsync(m.h, unsafe.Pointer(&b[0]), len(b), 1, s.h)))
}

func (s Stream) AllocAsync(size int) Mem {
	var h uintptr
	vendorMallocAsync(&h, size, s.h)
	return Mem{h}
}

func (s Stream) FreeAsync(m Mem) error {
	return check(int(vendorFreeAsync(m.h, s.h)))
}

func (s Stream) Record(e Event) error {
	return check(int(vendorEventRecord(e.h, s.h)))
}

func (s Stream) Wait(e Event) error {
	return check(int(vendorStreamWaitEvent(s.h, e.h, 0)))
}

func (s Stream) Destroy() error {
	return check(int(vendorStreamDestroy(s.h)))
}

func NewGraph() Graph {
	var h uintptr
	vendorGraphCreate(&h, 0)
	return Graph{h}
}

func (g Graph) AddNode() error {
	var h uintptr
	return check(int(vendorGraphAddEmptyNode(&h, g.h, 0, 0)))
}

func (g Graph) Clone() Graph {
	var h uintptr
	vendorGraphClone(&h, g.h)
	return Graph{h}
}

func (g Graph) Instantiate() Exec {
	var h uintptr
	vendorGraphInstantiateWithFlags(&h, g.h, 0)
	return Exec{h}
}

func (g Graph) Destroy() error {
	return check(int(vendorGraphDestroy(g.h)))
}

func (x Exec) Launch(s Stream) error {
	return check(int(vendorGraphLaunch(x.h, s.h)))
}

func (x Exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(vendorGraphExecUpdate(x.h, g.h, &info)))
}

func (x Exec) Destroy() error {
	return check(int(vendorGraphExecDestroy(x.h)))
}

func NewEvent() Event {
	var h uintptr
	vendorEventCreateWithFlags(&h, 2)
	return Event{h}
}

func (e Event) Query() error {
	return check(int(vendorEventQuery(e.h)))
}

func (e Event) Await() error {
	return check(int(vendorEventSynchronize(e.h)))
}

func Alloc(size int) Mem {
	var h uintptr
	vendorMalloc(&h, size)
	return Mem{h}
}

func (m Mem) Free() error {
	return check(int(vendorFree(m.h)))
}

func (m Mem) Read(b []byte) error {
	return check(int(vendorMemcpy(unsafe.Pointer(&b[0]), m.h, len(b), 2)))
}

func SyncDevice() error {
	return check(int(vendorDeviceSynchronize()))
}

func Use(device int) error {
	return check(int(vendorSetDevice(device)))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	vendorThreadExchangeStreamCaptureMode(&n)
	return int(n)
}
