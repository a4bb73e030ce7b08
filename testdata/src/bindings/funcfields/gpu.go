// Package gpu calls the CUDA runtime through a struct of functions, loaded on first use.
package gpu

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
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

	stream struct{ h uintptr }
	graph  struct{ h uintptr }
	exec   struct{ h uintptr }
	event  struct{ h uintptr }
	mem    struct{ h uintptr }
)

type library struct {
	StreamCreateWithFlags           func(*uintptr, int) int32
	StreamBeginCapture              func(uintptr, int) int32
	StreamEndCapture                func(uintptr, *uintptr) int32
	StreamQuery                     func(uintptr) int32
	StreamSynchronize               func(uintptr) int32
	StreamIsCapturing               func(uintptr, *uint32) int32
	StreamGetCaptureInfo            func(uintptr, *uint32, *uint64) int32
	StreamGetId                     func(uintptr, *uint64) int32
	StreamGetFlags                  func(uintptr, *uint32) int32
	MemsetAsync                     func(uintptr, int, int, uintptr) int32
	MemcpyAsync                     func(uintptr, unsafe.Pointer, int, int, uintptr) int32
	MallocAsync                     func(*uintptr, int, uintptr) int32
	FreeAsync                       func(uintptr, uintptr) int32
	EventRecord                     func(uintptr, uintptr) int32
	StreamWaitEvent                 func(uintptr, uintptr, int) int32
	StreamDestroy                   func(uintptr) int32
	GraphCreate                     func(*uintptr, int) int32
	GraphAddEmptyNode               func(*uintptr, uintptr, int, int) int32
	GraphClone                      func(*uintptr, uintptr) int32
	GraphInstantiateWithFlags       func(*uintptr, uintptr, int) int32
	GraphDestroy                    func(uintptr) int32
	GraphLaunch                     func(uintptr, uintptr) int32
	GraphExecUpdate                 func(uintptr, uintptr, *[3]uintptr) int32
	GraphExecDestroy                func(uintptr) int32
	EventCreateWithFlags            func(*uintptr, int) int32
	EventQuery                      func(uintptr) int32
	EventSynchronize                func(uintptr) int32
	Malloc                          func(*uintptr, int) int32
	Free                            func(uintptr) int32
	Memcpy                          func(unsafe.Pointer, uintptr, int, int) int32
	DeviceSynchronize               func() int32
	SetDevice                       func(int) int32
	ThreadExchangeStreamCaptureMode func(*uint32) int32
}

var api = sync.OnceValue(func() *library {
	handle, _ := purego.Dlopen("libcudart.so", purego.RTLD_NOW)
	l := new(library)
	for name, target := range map[string]any{
		"cudaStreamCreateWithFlags":           &l.StreamCreateWithFlags,
		"cudaStreamBeginCapture":              &l.StreamBeginCapture,
		"cudaStreamEndCapture":                &l.StreamEndCapture,
		"cudaStreamQuery":                     &l.StreamQuery,
		"cudaStreamSynchronize":               &l.StreamSynchronize,
		"cudaStreamIsCapturing":               &l.StreamIsCapturing,
		"cudaStreamGetCaptureInfo":            &l.StreamGetCaptureInfo,
		"cudaStreamGetId":                     &l.StreamGetId,
		"cudaStreamGetFlags":                  &l.StreamGetFlags,
		"cudaMemsetAsync":                     &l.MemsetAsync,
		"cudaMemcpyAsync":                     &l.MemcpyAsync,
		"cudaMallocAsync":                     &l.MallocAsync,
		"cudaFreeAsync":                       &l.FreeAsync,
		"cudaEventRecord":                     &l.EventRecord,
		"cudaStreamWaitEvent":                 &l.StreamWaitEvent,
		"cudaStreamDestroy":                   &l.StreamDestroy,
		"cudaGraphCreate":                     &l.GraphCreate,
		"cudaGraphAddEmptyNode":               &l.GraphAddEmptyNode,
		"cudaGraphClone":                      &l.GraphClone,
		"cudaGraphInstantiateWithFlags":       &l.GraphInstantiateWithFlags,
		"cudaGraphDestroy":                    &l.GraphDestroy,
		"cudaGraphLaunch":                     &l.GraphLaunch,
		"cudaGraphExecUpdate":                 &l.GraphExecUpdate,
		"cudaGraphExecDestroy":                &l.GraphExecDestroy,
		"cudaEventCreateWithFlags":            &l.EventCreateWithFlags,
		"cudaEventQuery":                      &l.EventQuery,
		"cudaEventSynchronize":                &l.EventSynchronize,
		"cudaMalloc":                          &l.Malloc,
		"cudaFree":                            &l.Free,
		"cudaMemcpy":                          &l.Memcpy,
		"cudaDeviceSynchronize":               &l.DeviceSynchronize,
		"cudaSetDevice":                       &l.SetDevice,
		"cudaThreadExchangeStreamCaptureMode": &l.ThreadExchangeStreamCaptureMode,
	} {
		purego.RegisterLibFunc(target, handle, name)
	}
	return l
})

func check(code int) error {
	if code != 0 {
		return fmt.Errorf("gpu: error %d", code)
	}
	return nil
}

func DefaultStream() Stream { return &stream{h: 0} }

func NewStream() Stream {
	var h uintptr
	api().StreamCreateWithFlags(&h, 0)
	return &stream{h: h}
}

func NewNonBlockingStream() Stream {
	var h uintptr
	api().StreamCreateWithFlags(&h, 1)
	return &stream{h: h}
}

func (s *stream) Begin(mode int) error {
	return check(int(api().StreamBeginCapture(s.h, mode)))
}

func (s *stream) End() (Graph, error) {
	var h uintptr
	err := check(int(api().StreamEndCapture(s.h, &h)))
	return &graph{h: h}, err
}

func (s *stream) Query() error {
	return check(int(api().StreamQuery(s.h)))
}

func (s *stream) Sync() error {
	return check(int(api().StreamSynchronize(s.h)))
}

func (s *stream) Capturing() bool {
	var n uint32
	api().StreamIsCapturing(s.h, &n)
	return n != 0
}

func (s *stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	api().StreamGetCaptureInfo(s.h, &n, &id)
	return id
}

func (s *stream) ID() uint64 {
	var id uint64
	api().StreamGetId(s.h, &id)
	return id
}

func (s *stream) Flags() uint32 {
	var n uint32
	api().StreamGetFlags(s.h, &n)
	return n
}

func (s *stream) Zero(m Mem) error {
	return check(int(api().MemsetAsync(m.h, 0, 4, s.h)))
}

func (s *stream) Fill(m Mem, v int) error {
	return check(int(api().MemsetAsync(m.h, v, 4, s.h)))
}

func (s *stream) Upload(m Mem, b []byte) error {
	return check(int(api().MemcpyAsync(m.h, unsafe.Pointer(&b[0]), len(b), 1, s.h)))
}

func (s *stream) AllocAsync(size int) Mem {
	var h uintptr
	api().MallocAsync(&h, size, s.h)
	return &mem{h: h}
}

func (s *stream) FreeAsync(m Mem) error {
	return check(int(api().FreeAsync(m.h, s.h)))
}

func (s *stream) Record(e Event) error {
	return check(int(api().EventRecord(e.h, s.h)))
}

func (s *stream) Wait(e Event) error {
	return check(int(api().StreamWaitEvent(s.h, e.h, 0)))
}

func (s *stream) Destroy() error {
	return check(int(api().StreamDestroy(s.h)))
}

func NewGraph() Graph {
	var h uintptr
	api().GraphCreate(&h, 0)
	return &graph{h: h}
}

func (g *graph) AddNode() error {
	var h uintptr
	return check(int(api().GraphAddEmptyNode(&h, g.h, 0, 0)))
}

func (g *graph) Clone() Graph {
	var h uintptr
	api().GraphClone(&h, g.h)
	return &graph{h: h}
}

func (g *graph) Instantiate() Exec {
	var h uintptr
	api().GraphInstantiateWithFlags(&h, g.h, 0)
	return &exec{h: h}
}

func (g *graph) Destroy() error {
	return check(int(api().GraphDestroy(g.h)))
}

func (x *exec) Launch(s Stream) error {
	return check(int(api().GraphLaunch(x.h, s.h)))
}

func (x *exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(api().GraphExecUpdate(x.h, g.h, &info)))
}

func (x *exec) Destroy() error {
	return check(int(api().GraphExecDestroy(x.h)))
}

func NewEvent() Event {
	var h uintptr
	api().EventCreateWithFlags(&h, 2)
	return &event{h: h}
}

func (e *event) Query() error {
	return check(int(api().EventQuery(e.h)))
}

func (e *event) Await() error {
	return check(int(api().EventSynchronize(e.h)))
}

func Alloc(size int) Mem {
	var h uintptr
	api().Malloc(&h, size)
	return &mem{h: h}
}

func (m *mem) Free() error {
	return check(int(api().Free(m.h)))
}

func (m *mem) Read(b []byte) error {
	return check(int(api().Memcpy(unsafe.Pointer(&b[0]), m.h, len(b), 2)))
}

func SyncDevice() error {
	return check(int(api().DeviceSynchronize()))
}

func Use(device int) error {
	return check(int(api().SetDevice(device)))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	api().ThreadExchangeStreamCaptureMode(&n)
	return int(n)
}
