// Package gpu calls the CUDA runtime through a map from symbol names to addresses.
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

var procs = map[string]uintptr{}

func Load(lib uintptr) error {
	for _, name := range []string{
		"cudaStreamCreateWithFlags",
		"cudaStreamBeginCapture",
		"cudaStreamEndCapture",
		"cudaStreamQuery",
		"cudaStreamSynchronize",
		"cudaStreamIsCapturing",
		"cudaStreamGetCaptureInfo",
		"cudaStreamGetId",
		"cudaStreamGetFlags",
		"cudaMemsetAsync",
		"cudaMemcpyAsync",
		"cudaMallocAsync",
		"cudaFreeAsync",
		"cudaEventRecord",
		"cudaStreamWaitEvent",
		"cudaStreamDestroy",
		"cudaGraphCreate",
		"cudaGraphAddEmptyNode",
		"cudaGraphClone",
		"cudaGraphInstantiateWithFlags",
		"cudaGraphDestroy",
		"cudaGraphLaunch",
		"cudaGraphExecUpdate",
		"cudaGraphExecDestroy",
		"cudaEventCreateWithFlags",
		"cudaEventQuery",
		"cudaEventSynchronize",
		"cudaMalloc",
		"cudaFree",
		"cudaMemcpy",
		"cudaDeviceSynchronize",
		"cudaSetDevice",
		"cudaThreadExchangeStreamCaptureMode",
	} {
		addr, err := purego.Dlsym(lib, name)
		if err != nil {
			return err
		}
		procs[name] = addr
	}
	return nil
}

//go:uintptrescapes
func call(fn uintptr, args ...uintptr) uintptr {
	r, _, _ := purego.SyscallN(fn, args...)
	return r
}

func check(code int) error {
	if code != 0 {
		return fmt.Errorf("gpu: error %d", code)
	}
	return nil
}

func DefaultStream() Stream { return &stream{h: 0} }

func NewStream() Stream {
	var h uintptr
	call(procs["cudaStreamCreateWithFlags"], uintptr(unsafe.Pointer(&h)), 0)
	return &stream{h: h}
}

func NewNonBlockingStream() Stream {
	var h uintptr
	call(procs["cudaStreamCreateWithFlags"], uintptr(unsafe.Pointer(&h)), 1)
	return &stream{h: h}
}

func (s *stream) Begin(mode int) error {
	return check(int(call(procs["cudaStreamBeginCapture"], s.h, uintptr(mode))))
}

func (s *stream) End() (Graph, error) {
	var h uintptr
	err := check(int(call(procs["cudaStreamEndCapture"], s.h, uintptr(unsafe.Pointer(&h)))))
	return &graph{h: h}, err
}

func (s *stream) Query() error {
	return check(int(call(procs["cudaStreamQuery"], s.h)))
}

func (s *stream) Sync() error {
	return check(int(call(procs["cudaStreamSynchronize"], s.h)))
}

func (s *stream) Capturing() bool {
	var n uint32
	call(procs["cudaStreamIsCapturing"], s.h, uintptr(unsafe.Pointer(&n)))
	return n != 0
}

func (s *stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	call(procs["cudaStreamGetCaptureInfo"], s.h, uintptr(unsafe.Pointer(&n)), uintptr(unsafe.Pointer(&id)))
	return id
}

func (s *stream) ID() uint64 {
	var id uint64
	call(procs["cudaStreamGetId"], s.h, uintptr(unsafe.Pointer(&id)))
	return id
}

func (s *stream) Flags() uint32 {
	var n uint32
	call(procs["cudaStreamGetFlags"], s.h, uintptr(unsafe.Pointer(&n)))
	return n
}

func (s *stream) Zero(m Mem) error {
	return check(int(call(procs["cudaMemsetAsync"], m.h, 0, 4, s.h)))
}

func (s *stream) Fill(m Mem, v int) error {
	return check(int(call(procs["cudaMemsetAsync"], m.h, uintptr(v), 4, s.h)))
}

func (s *stream) Upload(m Mem, b []byte) error {
	return check(int(call(procs["cudaMemcpyAsync"], m.h, uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), 1, s.h)))
}

func (s *stream) AllocAsync(size int) Mem {
	var h uintptr
	call(procs["cudaMallocAsync"], uintptr(unsafe.Pointer(&h)), uintptr(size), s.h)
	return &mem{h: h}
}

func (s *stream) FreeAsync(m Mem) error {
	return check(int(call(procs["cudaFreeAsync"], m.h, s.h)))
}

func (s *stream) Record(e Event) error {
	return check(int(call(procs["cudaEventRecord"], e.h, s.h)))
}

func (s *stream) Wait(e Event) error {
	return check(int(call(procs["cudaStreamWaitEvent"], s.h, e.h, 0)))
}

func (s *stream) Destroy() error {
	return check(int(call(procs["cudaStreamDestroy"], s.h)))
}

func NewGraph() Graph {
	var h uintptr
	call(procs["cudaGraphCreate"], uintptr(unsafe.Pointer(&h)), 0)
	return &graph{h: h}
}

func (g *graph) AddNode() error {
	var h uintptr
	return check(int(call(procs["cudaGraphAddEmptyNode"], uintptr(unsafe.Pointer(&h)), g.h, 0, 0)))
}

func (g *graph) Clone() Graph {
	var h uintptr
	call(procs["cudaGraphClone"], uintptr(unsafe.Pointer(&h)), g.h)
	return &graph{h: h}
}

func (g *graph) Instantiate() Exec {
	var h uintptr
	call(procs["cudaGraphInstantiateWithFlags"], uintptr(unsafe.Pointer(&h)), g.h, 0)
	return &exec{h: h}
}

func (g *graph) Destroy() error {
	return check(int(call(procs["cudaGraphDestroy"], g.h)))
}

func (x *exec) Launch(s Stream) error {
	return check(int(call(procs["cudaGraphLaunch"], x.h, s.h)))
}

func (x *exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(call(procs["cudaGraphExecUpdate"], x.h, g.h, uintptr(unsafe.Pointer(&info)))))
}

func (x *exec) Destroy() error {
	return check(int(call(procs["cudaGraphExecDestroy"], x.h)))
}

func NewEvent() Event {
	var h uintptr
	call(procs["cudaEventCreateWithFlags"], uintptr(unsafe.Pointer(&h)), 2)
	return &event{h: h}
}

func (e *event) Query() error {
	return check(int(call(procs["cudaEventQuery"], e.h)))
}

func (e *event) Await() error {
	return check(int(call(procs["cudaEventSynchronize"], e.h)))
}

func Alloc(size int) Mem {
	var h uintptr
	call(procs["cudaMalloc"], uintptr(unsafe.Pointer(&h)), uintptr(size))
	return &mem{h: h}
}

func (m *mem) Free() error {
	return check(int(call(procs["cudaFree"], m.h)))
}

func (m *mem) Read(b []byte) error {
	return check(int(call(procs["cudaMemcpy"], uintptr(unsafe.Pointer(&b[0])), m.h, uintptr(len(b)), 2)))
}

func SyncDevice() error {
	return check(int(call(procs["cudaDeviceSynchronize"])))
}

func Use(device int) error {
	return check(int(call(procs["cudaSetDevice"], uintptr(device))))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	call(procs["cudaThreadExchangeStreamCaptureMode"], uintptr(unsafe.Pointer(&n)))
	return int(n)
}
