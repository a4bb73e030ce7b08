// Package gpu calls the CUDA driver or HIP, through whichever of several names the library has.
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

var (
	streamCreateWithFlags           func(*uintptr, int) int32
	streamBeginCapture              func(uintptr, int) int32
	streamEndCapture                func(uintptr, *uintptr) int32
	streamQuery                     func(uintptr) int32
	streamSynchronize               func(uintptr) int32
	streamIsCapturing               func(uintptr, *uint32) int32
	streamGetCaptureInfo            func(uintptr, *uint32, *uint64) int32
	streamGetId                     func(uintptr, *uint64) int32
	streamGetFlags                  func(uintptr, *uint32) int32
	memsetAsync                     func(uintptr, int, int, uintptr) int32
	memcpyAsync                     func(uintptr, unsafe.Pointer, int, uintptr) int32
	mallocAsync                     func(*uintptr, int, uintptr) int32
	freeAsync                       func(uintptr, uintptr) int32
	eventRecord                     func(uintptr, uintptr) int32
	streamWaitEvent                 func(uintptr, uintptr, int) int32
	streamDestroy                   func(uintptr) int32
	graphCreate                     func(*uintptr, int) int32
	graphAddEmptyNode               func(*uintptr, uintptr, int, int) int32
	graphClone                      func(*uintptr, uintptr) int32
	graphInstantiateWithFlags       func(*uintptr, uintptr, int) int32
	graphDestroy                    func(uintptr) int32
	graphLaunch                     func(uintptr, uintptr) int32
	graphExecUpdate                 func(uintptr, uintptr, *[3]uintptr) int32
	graphExecDestroy                func(uintptr) int32
	eventCreateWithFlags            func(*uintptr, int) int32
	eventQuery                      func(uintptr) int32
	eventSynchronize                func(uintptr) int32
	malloc                          func(*uintptr, int) int32
	free                            func(uintptr) int32
	memcpy                          func(unsafe.Pointer, uintptr, int) int32
	deviceSynchronize               func() int32
	setDevice                       func(int) int32
	threadExchangeStreamCaptureMode func(*uint32) int32
)

func register(target any, lib uintptr, names ...string) {
	for _, name := range names {
		if addr, err := purego.Dlsym(lib, name); err == nil {
			purego.RegisterFunc(target, addr)
			return
		}
	}
}

func Load(lib uintptr) {
	register(&streamCreateWithFlags, lib, "cuStreamCreate", "hipStreamCreateWithFlags")
	register(&streamBeginCapture, lib, "cuStreamBeginCapture_v2", "hipStreamBeginCapture")
	register(&streamEndCapture, lib, "cuStreamEndCapture", "hipStreamEndCapture")
	register(&streamQuery, lib, "cuStreamQuery", "hipStreamQuery")
	register(&streamSynchronize, lib, "cuStreamSynchronize", "hipStreamSynchronize")
	register(&streamIsCapturing, lib, "cuStreamIsCapturing", "hipStreamIsCapturing")
	register(&streamGetCaptureInfo, lib, "cuStreamGetCaptureInfo", "hipStreamGetCaptureInfo")
	register(&streamGetId, lib, "cuStreamGetId", "hipStreamGetId")
	register(&streamGetFlags, lib, "cuStreamGetFlags", "hipStreamGetFlags")
	register(&memsetAsync, lib, "cuMemsetD8Async")
	register(&memcpyAsync, lib, "cuMemcpyHtoDAsync_v2", "cuMemcpyHtoDAsync")
	register(&mallocAsync, lib, "cuMemAllocAsync", "hipMallocAsync")
	register(&freeAsync, lib, "cuMemFreeAsync", "hipFreeAsync")
	register(&eventRecord, lib, "cuEventRecord", "hipEventRecord")
	register(&streamWaitEvent, lib, "cuStreamWaitEvent", "hipStreamWaitEvent")
	register(&streamDestroy, lib, "cuStreamDestroy_v2", "cuStreamDestroy", "hipStreamDestroy")
	register(&graphCreate, lib, "cuGraphCreate", "hipGraphCreate")
	register(&graphAddEmptyNode, lib, "cuGraphAddEmptyNode", "hipGraphAddEmptyNode")
	register(&graphClone, lib, "cuGraphClone", "hipGraphClone")
	register(&graphInstantiateWithFlags, lib, "cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags")
	register(&graphDestroy, lib, "cuGraphDestroy", "hipGraphDestroy")
	register(&graphLaunch, lib, "cuGraphLaunch", "hipGraphLaunch")
	register(&graphExecUpdate, lib, "cuGraphExecUpdate_v2", "cuGraphExecUpdate", "hipGraphExecUpdate")
	register(&graphExecDestroy, lib, "cuGraphExecDestroy", "hipGraphExecDestroy")
	register(&eventCreateWithFlags, lib, "cuEventCreate", "hipEventCreateWithFlags")
	register(&eventQuery, lib, "cuEventQuery", "hipEventQuery")
	register(&eventSynchronize, lib, "cuEventSynchronize", "hipEventSynchronize")
	register(&malloc, lib, "cuMemAlloc_v2", "cuMemAlloc", "hipMalloc")
	register(&free, lib, "cuMemFree_v2", "cuMemFree", "hipFree")
	register(&memcpy, lib, "cuMemcpyDtoH_v2", "cuMemcpyDtoH")
	register(&deviceSynchronize, lib, "cuCtxSynchronize", "hipDeviceSynchronize")
	register(&setDevice, lib, "cuCtxSetCurrent", "hipCtxSetCurrent")
	register(&threadExchangeStreamCaptureMode, lib, "cuThreadExchangeStreamCaptureMode", "hipThreadExchangeStreamCaptureMode")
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
	return check(int(memcpyAsync(m.h, unsafe.Pointer(&b[0]), len(b), s.h)))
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
	return check(int(memcpy(unsafe.Pointer(&b[0]), m.h, len(b))))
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
