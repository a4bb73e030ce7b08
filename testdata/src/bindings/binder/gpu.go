// Package gpu calls the CUDA runtime through functions that a generic binder returns.
package gpu

import (
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"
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

var lib, _ = purego.Dlopen("libcudart.so", purego.RTLD_NOW)

func bind[F any](lib uintptr, name string) F {
	var f F
	purego.RegisterLibFunc(&f, lib, name)
	return f
}

var (
	streamCreateWithFlags           = bind[func(*uintptr, int) int32](lib, "cudaStreamCreateWithFlags")
	streamBeginCapture              = bind[func(uintptr, int) int32](lib, "cudaStreamBeginCapture")
	streamEndCapture                = bind[func(uintptr, *uintptr) int32](lib, "cudaStreamEndCapture")
	streamQuery                     = bind[func(uintptr) int32](lib, "cudaStreamQuery")
	streamSynchronize               = bind[func(uintptr) int32](lib, "cudaStreamSynchronize")
	streamIsCapturing               = bind[func(uintptr, *uint32) int32](lib, "cudaStreamIsCapturing")
	streamGetCaptureInfo            = bind[func(uintptr, *uint32, *uint64) int32](lib, "cudaStreamGetCaptureInfo")
	streamGetId                     = bind[func(uintptr, *uint64) int32](lib, "cudaStreamGetId")
	streamGetFlags                  = bind[func(uintptr, *uint32) int32](lib, "cudaStreamGetFlags")
	memsetAsync                     = bind[func(uintptr, int, int, uintptr) int32](lib, "cudaMemsetAsync")
	memcpyAsync                     = bind[func(uintptr, unsafe.Pointer, int, int, uintptr) int32](lib, "cudaMemcpyAsync")
	mallocAsync                     = bind[func(*uintptr, int, uintptr) int32](lib, "cudaMallocAsync")
	freeAsync                       = bind[func(uintptr, uintptr) int32](lib, "cudaFreeAsync")
	eventRecord                     = bind[func(uintptr, uintptr) int32](lib, "cudaEventRecord")
	streamWaitEvent                 = bind[func(uintptr, uintptr, int) int32](lib, "cudaStreamWaitEvent")
	streamDestroy                   = bind[func(uintptr) int32](lib, "cudaStreamDestroy")
	graphCreate                     = bind[func(*uintptr, int) int32](lib, "cudaGraphCreate")
	graphAddEmptyNode               = bind[func(*uintptr, uintptr, int, int) int32](lib, "cudaGraphAddEmptyNode")
	graphClone                      = bind[func(*uintptr, uintptr) int32](lib, "cudaGraphClone")
	graphInstantiateWithFlags       = bind[func(*uintptr, uintptr, int) int32](lib, "cudaGraphInstantiateWithFlags")
	graphDestroy                    = bind[func(uintptr) int32](lib, "cudaGraphDestroy")
	graphLaunch                     = bind[func(uintptr, uintptr) int32](lib, "cudaGraphLaunch")
	graphExecUpdate                 = bind[func(uintptr, uintptr, *[3]uintptr) int32](lib, "cudaGraphExecUpdate")
	graphExecDestroy                = bind[func(uintptr) int32](lib, "cudaGraphExecDestroy")
	eventCreateWithFlags            = bind[func(*uintptr, int) int32](lib, "cudaEventCreateWithFlags")
	eventQuery                      = bind[func(uintptr) int32](lib, "cudaEventQuery")
	eventSynchronize                = bind[func(uintptr) int32](lib, "cudaEventSynchronize")
	malloc                          = bind[func(*uintptr, int) int32](lib, "cudaMalloc")
	free                            = bind[func(uintptr) int32](lib, "cudaFree")
	memcpy                          = bind[func(unsafe.Pointer, uintptr, int, int) int32](lib, "cudaMemcpy")
	deviceSynchronize               = bind[func() int32](lib, "cudaDeviceSynchronize")
	setDevice                       = bind[func(int) int32](lib, "cudaSetDevice")
	threadExchangeStreamCaptureMode = bind[func(*uint32) int32](lib, "cudaThreadExchangeStreamCaptureMode")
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
	streamCreateWithFlags(&h, 0)
	return Stream{h}
}

func NewNonBlockingStream() Stream {
	var h uintptr
	streamCreateWithFlags(&h, 1)
	return Stream{h}
}

func (s Stream) Begin(mode int) error {
	return check(int(streamBeginCapture(s.h, mode)))
}

func (s Stream) End() (Graph, error) {
	var h uintptr
	err := check(int(streamEndCapture(s.h, &h)))
	return Graph{h}, err
}

func (s Stream) Query() error {
	return check(int(streamQuery(s.h)))
}

func (s Stream) Sync() error {
	return check(int(streamSynchronize(s.h)))
}

func (s Stream) Capturing() bool {
	var n uint32
	streamIsCapturing(s.h, &n)
	return n != 0
}

func (s Stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	streamGetCaptureInfo(s.h, &n, &id)
	return id
}

func (s Stream) ID() uint64 {
	var id uint64
	streamGetId(s.h, &id)
	return id
}

func (s Stream) Flags() uint32 {
	var n uint32
	streamGetFlags(s.h, &n)
	return n
}

func (s Stream) Zero(m Mem) error {
	return check(int(memsetAsync(m.h, 0, 4, s.h)))
}

func (s Stream) Fill(m Mem, v int) error {
	return check(int(memsetAsync(m.h, v, 4, s.h)))
}

func (s Stream) Upload(m Mem, b []byte) error {
	return check(int(memcpyAsync(m.h, unsafe.Pointer(&b[0]), len(b), 1, s.h)))
}

func (s Stream) AllocAsync(size int) Mem {
	var h uintptr
	mallocAsync(&h, size, s.h)
	return Mem{h}
}

func (s Stream) FreeAsync(m Mem) error {
	return check(int(freeAsync(m.h, s.h)))
}

func (s Stream) Record(e Event) error {
	return check(int(eventRecord(e.h, s.h)))
}

func (s Stream) Wait(e Event) error {
	return check(int(streamWaitEvent(s.h, e.h, 0)))
}

func (s Stream) Destroy() error {
	return check(int(streamDestroy(s.h)))
}

func NewGraph() Graph {
	var h uintptr
	graphCreate(&h, 0)
	return Graph{h}
}

func (g Graph) AddNode() error {
	var h uintptr
	return check(int(graphAddEmptyNode(&h, g.h, 0, 0)))
}

func (g Graph) Clone() Graph {
	var h uintptr
	graphClone(&h, g.h)
	return Graph{h}
}

func (g Graph) Instantiate() Exec {
	var h uintptr
	graphInstantiateWithFlags(&h, g.h, 0)
	return Exec{h}
}

func (g Graph) Destroy() error {
	return check(int(graphDestroy(g.h)))
}

func (x Exec) Launch(s Stream) error {
	return check(int(graphLaunch(x.h, s.h)))
}

func (x Exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(graphExecUpdate(x.h, g.h, &info)))
}

func (x Exec) Destroy() error {
	return check(int(graphExecDestroy(x.h)))
}

func NewEvent() Event {
	var h uintptr
	eventCreateWithFlags(&h, 2)
	return Event{h}
}

func (e Event) Query() error {
	return check(int(eventQuery(e.h)))
}

func (e Event) Await() error {
	return check(int(eventSynchronize(e.h)))
}

func Alloc(size int) Mem {
	var h uintptr
	malloc(&h, size)
	return Mem{h}
}

func (m Mem) Free() error {
	return check(int(free(m.h)))
}

func (m Mem) Read(b []byte) error {
	return check(int(memcpy(unsafe.Pointer(&b[0]), m.h, len(b), 2)))
}

func SyncDevice() error {
	return check(int(deviceSynchronize()))
}

func Use(device int) error {
	return check(int(setDevice(device)))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	threadExchangeStreamCaptureMode(&n)
	return int(n)
}
