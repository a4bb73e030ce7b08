// Package gpu calls HIP through an array of addresses that an enumeration indexes.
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

type symbol int

const (
	symStreamCreateWithFlags symbol = iota
	symStreamBeginCapture
	symStreamEndCapture
	symStreamQuery
	symStreamSynchronize
	symStreamIsCapturing
	symStreamGetCaptureInfo
	symStreamGetId
	symStreamGetFlags
	symMemsetAsync
	symMemcpyAsync
	symMallocAsync
	symFreeAsync
	symEventRecord
	symStreamWaitEvent
	symStreamDestroy
	symGraphCreate
	symGraphAddEmptyNode
	symGraphClone
	symGraphInstantiateWithFlags
	symGraphDestroy
	symGraphLaunch
	symGraphExecUpdate
	symGraphExecDestroy
	symEventCreateWithFlags
	symEventQuery
	symEventSynchronize
	symMalloc
	symFree
	symMemcpy
	symDeviceSynchronize
	symSetDevice
	symThreadExchangeStreamCaptureMode
	symbolCount
)

var symbolNames = [symbolCount]string{
	symStreamCreateWithFlags:           "hipStreamCreateWithFlags",
	symStreamBeginCapture:              "hipStreamBeginCapture",
	symStreamEndCapture:                "hipStreamEndCapture",
	symStreamQuery:                     "hipStreamQuery",
	symStreamSynchronize:               "hipStreamSynchronize",
	symStreamIsCapturing:               "hipStreamIsCapturing",
	symStreamGetCaptureInfo:            "hipStreamGetCaptureInfo",
	symStreamGetId:                     "hipStreamGetId",
	symStreamGetFlags:                  "hipStreamGetFlags",
	symMemsetAsync:                     "hipMemsetAsync",
	symMemcpyAsync:                     "hipMemcpyAsync",
	symMallocAsync:                     "hipMallocAsync",
	symFreeAsync:                       "hipFreeAsync",
	symEventRecord:                     "hipEventRecord",
	symStreamWaitEvent:                 "hipStreamWaitEvent",
	symStreamDestroy:                   "hipStreamDestroy",
	symGraphCreate:                     "hipGraphCreate",
	symGraphAddEmptyNode:               "hipGraphAddEmptyNode",
	symGraphClone:                      "hipGraphClone",
	symGraphInstantiateWithFlags:       "hipGraphInstantiateWithFlags",
	symGraphDestroy:                    "hipGraphDestroy",
	symGraphLaunch:                     "hipGraphLaunch",
	symGraphExecUpdate:                 "hipGraphExecUpdate",
	symGraphExecDestroy:                "hipGraphExecDestroy",
	symEventCreateWithFlags:            "hipEventCreateWithFlags",
	symEventQuery:                      "hipEventQuery",
	symEventSynchronize:                "hipEventSynchronize",
	symMalloc:                          "hipMalloc",
	symFree:                            "hipFree",
	symMemcpy:                          "hipMemcpy",
	symDeviceSynchronize:               "hipDeviceSynchronize",
	symSetDevice:                       "hipSetDevice",
	symThreadExchangeStreamCaptureMode: "hipThreadExchangeStreamCaptureMode",
}

var addresses [symbolCount]uintptr

func Load(lib uintptr) {
	for i, name := range symbolNames {
		addresses[i], _ = purego.Dlsym(lib, name)
	}
}

//go:uintptrescapes
func call(sym symbol, args ...uintptr) uintptr {
	r, _, _ := purego.SyscallN(addresses[sym], args...)
	return r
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
	call(symStreamCreateWithFlags, uintptr(unsafe.Pointer(&h)), 0)
	return Stream{h}
}

func NewNonBlockingStream() Stream {
	var h uintptr
	call(symStreamCreateWithFlags, uintptr(unsafe.Pointer(&h)), 1)
	return Stream{h}
}

func (s Stream) Begin(mode int) error {
	return check(int(call(symStreamBeginCapture, s.h, uintptr(mode))))
}

func (s Stream) End() (Graph, error) {
	var h uintptr
	err := check(int(call(symStreamEndCapture, s.h, uintptr(unsafe.Pointer(&h)))))
	return Graph{h}, err
}

func (s Stream) Query() error {
	return check(int(call(symStreamQuery, s.h)))
}

func (s Stream) Sync() error {
	return check(int(call(symStreamSynchronize, s.h)))
}

func (s Stream) Capturing() bool {
	var n uint32
	call(symStreamIsCapturing, s.h, uintptr(unsafe.Pointer(&n)))
	return n != 0
}

func (s Stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	call(symStreamGetCaptureInfo, s.h, uintptr(unsafe.Pointer(&n)), uintptr(unsafe.Pointer(&id)))
	return id
}

func (s Stream) ID() uint64 {
	var id uint64
	call(symStreamGetId, s.h, uintptr(unsafe.Pointer(&id)))
	return id
}

func (s Stream) Flags() uint32 {
	var n uint32
	call(symStreamGetFlags, s.h, uintptr(unsafe.Pointer(&n)))
	return n
}

func (s Stream) Zero(m Mem) error {
	return check(int(call(symMemsetAsync, m.h, 0, 4, s.h)))
}

func (s Stream) Fill(m Mem, v int) error {
	return check(int(call(symMemsetAsync, m.h, uintptr(v), 4, s.h)))
}

func (s Stream) Upload(m Mem, b []byte) error {
	return check(int(call(symMemcpyAsync, m.h, uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), 1, s.h)))
}

func (s Stream) AllocAsync(size int) Mem {
	var h uintptr
	call(symMallocAsync, uintptr(unsafe.Pointer(&h)), uintptr(size), s.h)
	return Mem{h}
}

func (s Stream) FreeAsync(m Mem) error {
	return check(int(call(symFreeAsync, m.h, s.h)))
}

func (s Stream) Record(e Event) error {
	return check(int(call(symEventRecord, e.h, s.h)))
}

func (s Stream) Wait(e Event) error {
	return check(int(call(symStreamWaitEvent, s.h, e.h, 0)))
}

func (s Stream) Destroy() error {
	return check(int(call(symStreamDestroy, s.h)))
}

func NewGraph() Graph {
	var h uintptr
	call(symGraphCreate, uintptr(unsafe.Pointer(&h)), 0)
	return Graph{h}
}

func (g Graph) AddNode() error {
	var h uintptr
	return check(int(call(symGraphAddEmptyNode, uintptr(unsafe.Pointer(&h)), g.h, 0, 0)))
}

func (g Graph) Clone() Graph {
	var h uintptr
	call(symGraphClone, uintptr(unsafe.Pointer(&h)), g.h)
	return Graph{h}
}

func (g Graph) Instantiate() Exec {
	var h uintptr
	call(symGraphInstantiateWithFlags, uintptr(unsafe.Pointer(&h)), g.h, 0)
	return Exec{h}
}

func (g Graph) Destroy() error {
	return check(int(call(symGraphDestroy, g.h)))
}

func (x Exec) Launch(s Stream) error {
	return check(int(call(symGraphLaunch, x.h, s.h)))
}

func (x Exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(call(symGraphExecUpdate, x.h, g.h, uintptr(unsafe.Pointer(&info)))))
}

func (x Exec) Destroy() error {
	return check(int(call(symGraphExecDestroy, x.h)))
}

func NewEvent() Event {
	var h uintptr
	call(symEventCreateWithFlags, uintptr(unsafe.Pointer(&h)), 2)
	return Event{h}
}

func (e Event) Query() error {
	return check(int(call(symEventQuery, e.h)))
}

func (e Event) Await() error {
	return check(int(call(symEventSynchronize, e.h)))
}

func Alloc(size int) Mem {
	var h uintptr
	call(symMalloc, uintptr(unsafe.Pointer(&h)), uintptr(size))
	return Mem{h}
}

func (m Mem) Free() error {
	return check(int(call(symFree, m.h)))
}

func (m Mem) Read(b []byte) error {
	return check(int(call(symMemcpy, uintptr(unsafe.Pointer(&b[0])), m.h, uintptr(len(b)), 2)))
}

func SyncDevice() error {
	return check(int(call(symDeviceSynchronize)))
}

func Use(device int) error {
	return check(int(call(symSetDevice, uintptr(device))))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	call(symThreadExchangeStreamCaptureMode, uintptr(unsafe.Pointer(&n)))
	return int(n)
}
