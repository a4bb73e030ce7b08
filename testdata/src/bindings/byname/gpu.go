// Package gpu calls the CUDA runtime by name, and caches each address at its first use.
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
	Stream uintptr
	Graph  uintptr
	Exec   uintptr
	Event  uintptr
	Mem    uintptr
)

var (
	lib     uintptr
	cacheMu sync.Mutex
	cache   = map[string]uintptr{}
)

func Load(path string) (err error) {
	lib, err = purego.Dlopen(path, purego.RTLD_NOW)
	return err
}

func resolve(name string) uintptr {
	cacheMu.Lock()
	defer cacheMu.Unlock()
	addr, ok := cache[name]
	if !ok {
		addr, _ = purego.Dlsym(lib, name)
		cache[name] = addr
	}
	return addr
}

//go:uintptrescapes
func call(name string, args ...uintptr) uintptr {
	r, _, _ := purego.SyscallN(resolve(name), args...)
	return r
}

func check(code int) error {
	if code != 0 {
		return fmt.Errorf("gpu: error %d", code)
	}
	return nil
}

func DefaultStream() Stream { return Stream(0) }

func NewStream() Stream {
	var h uintptr
	call("cudaStreamCreateWithFlags", uintptr(unsafe.Pointer(&h)), 0)
	return Stream(h)
}

func NewNonBlockingStream() Stream {
	var h uintptr
	call("cudaStreamCreateWithFlags", uintptr(unsafe.Pointer(&h)), 1)
	return Stream(h)
}

func (s Stream) Begin(mode int) error {
	return check(int(call("cudaStreamBeginCapture", uintptr(s), uintptr(mode))))
}

func (s Stream) End() (Graph, error) {
	var h uintptr
	err := check(int(call("cudaStreamEndCapture", uintptr(s), uintptr(unsafe.Pointer(&h)))))
	return Graph(h), err
}

func (s Stream) Query() error {
	return check(int(call("cudaStreamQuery", uintptr(s))))
}

func (s Stream) Sync() error {
	return check(int(call("cudaStreamSynchronize", uintptr(s))))
}

func (s Stream) Capturing() bool {
	var n uint32
	call("cudaStreamIsCapturing", uintptr(s), uintptr(unsafe.Pointer(&n)))
	return n != 0
}

func (s Stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	call("cudaStreamGetCaptureInfo", uintptr(s), uintptr(unsafe.Pointer(&n)), uintptr(unsafe.Pointer(&id)))
	return id
}

func (s Stream) ID() uint64 {
	var id uint64
	call("cudaStreamGetId", uintptr(s), uintptr(unsafe.Pointer(&id)))
	return id
}

func (s Stream) Flags() uint32 {
	var n uint32
	call("cudaStreamGetFlags", uintptr(s), uintptr(unsafe.Pointer(&n)))
	return n
}

func (s Stream) Zero(m Mem) error {
	return check(int(call("cudaMemsetAsync", uintptr(m), 0, 4, uintptr(s))))
}

func (s Stream) Fill(m Mem, v int) error {
	return check(int(call("cudaMemsetAsync", uintptr(m), uintptr(v), 4, uintptr(s))))
}

func (s Stream) Upload(m Mem, b []byte) error {
	return check(int(call("cudaMemcpyAsync", uintptr(m), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), 1, uintptr(s))))
}

func (s Stream) AllocAsync(size int) Mem {
	var h uintptr
	call("cudaMallocAsync", uintptr(unsafe.Pointer(&h)), uintptr(size), uintptr(s))
	return Mem(h)
}

func (s Stream) FreeAsync(m Mem) error {
	return check(int(call("cudaFreeAsync", uintptr(m), uintptr(s))))
}

func (s Stream) Record(e Event) error {
	return check(int(call("cudaEventRecord", uintptr(e), uintptr(s))))
}

func (s Stream) Wait(e Event) error {
	return check(int(call("cudaStreamWaitEvent", uintptr(s), uintptr(e), 0)))
}

func (s Stream) Destroy() error {
	return check(int(call("cudaStreamDestroy", uintptr(s))))
}

func NewGraph() Graph {
	var h uintptr
	call("cudaGraphCreate", uintptr(unsafe.Pointer(&h)), 0)
	return Graph(h)
}

func (g Graph) AddNode() error {
	var h uintptr
	return check(int(call("cudaGraphAddEmptyNode", uintptr(unsafe.Pointer(&h)), uintptr(g), 0, 0)))
}

func (g Graph) Clone() Graph {
	var h uintptr
	call("cudaGraphClone", uintptr(unsafe.Pointer(&h)), uintptr(g))
	return Graph(h)
}

func (g Graph) Instantiate() Exec {
	var h uintptr
	call("cudaGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&h)), uintptr(g), 0)
	return Exec(h)
}

func (g Graph) Destroy() error {
	return check(int(call("cudaGraphDestroy", uintptr(g))))
}

func (x Exec) Launch(s Stream) error {
	return check(int(call("cudaGraphLaunch", uintptr(x), uintptr(s))))
}

func (x Exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(call("cudaGraphExecUpdate", uintptr(x), uintptr(g), uintptr(unsafe.Pointer(&info)))))
}

func (x Exec) Destroy() error {
	return check(int(call("cudaGraphExecDestroy", uintptr(x))))
}

func NewEvent() Event {
	var h uintptr
	call("cudaEventCreateWithFlags", uintptr(unsafe.Pointer(&h)), 2)
	return Event(h)
}

func (e Event) Query() error {
	return check(int(call("cudaEventQuery", uintptr(e))))
}

func (e Event) Await() error {
	return check(int(call("cudaEventSynchronize", uintptr(e))))
}

func Alloc(size int) Mem {
	var h uintptr
	call("cudaMalloc", uintptr(unsafe.Pointer(&h)), uintptr(size))
	return Mem(h)
}

func (m Mem) Free() error {
	return check(int(call("cudaFree", uintptr(m))))
}

func (m Mem) Read(b []byte) error {
	return check(int(call("cudaMemcpy", uintptr(unsafe.Pointer(&b[0])), uintptr(m), uintptr(len(b)), 2)))
}

func SyncDevice() error {
	return check(int(call("cudaDeviceSynchronize")))
}

func Use(device int) error {
	return check(int(call("cudaSetDevice", uintptr(device))))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	call("cudaThreadExchangeStreamCaptureMode", uintptr(unsafe.Pointer(&n)))
	return int(n)
}
