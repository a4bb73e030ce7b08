// Package gpu calls the CUDA driver through lazy procedures, as on Windows.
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

type lazyDLL struct {
	name   string
	once   sync.Once
	handle uintptr
}

type lazyProc struct {
	dll  *lazyDLL
	name string
	once sync.Once
	addr uintptr
}

func (d *lazyDLL) NewProc(name string) *lazyProc { return &lazyProc{dll: d, name: name} }

func (p *lazyProc) Addr() uintptr {
	p.dll.once.Do(func() { p.dll.handle, _ = purego.Dlopen(p.dll.name, purego.RTLD_NOW) })
	p.once.Do(func() { p.addr, _ = purego.Dlsym(p.dll.handle, p.name) })
	return p.addr
}

//go:uintptrescapes
func (p *lazyProc) Call(args ...uintptr) (r1, r2, errno uintptr) {
	return purego.SyscallN(p.Addr(), args...)
}

func status(r1, _, _ uintptr) int32 { return int32(r1) }

var (
	dll = &lazyDLL{name: "libcuda.so.1"}

	procStreamCreateWithFlags           = dll.NewProc("cuStreamCreate")
	procStreamBeginCapture              = dll.NewProc("cuStreamBeginCapture_v2")
	procStreamEndCapture                = dll.NewProc("cuStreamEndCapture")
	procStreamQuery                     = dll.NewProc("cuStreamQuery")
	procStreamSynchronize               = dll.NewProc("cuStreamSynchronize")
	procStreamIsCapturing               = dll.NewProc("cuStreamIsCapturing")
	procStreamGetCaptureInfo            = dll.NewProc("cuStreamGetCaptureInfo")
	procStreamGetId                     = dll.NewProc("cuStreamGetId")
	procStreamGetFlags                  = dll.NewProc("cuStreamGetFlags")
	procMemsetAsync                     = dll.NewProc("cuMemsetD8Async")
	procMemcpyAsync                     = dll.NewProc("cuMemcpyHtoDAsync_v2")
	procMallocAsync                     = dll.NewProc("cuMemAllocAsync")
	procFreeAsync                       = dll.NewProc("cuMemFreeAsync")
	procEventRecord                     = dll.NewProc("cuEventRecord")
	procStreamWaitEvent                 = dll.NewProc("cuStreamWaitEvent")
	procStreamDestroy                   = dll.NewProc("cuStreamDestroy_v2")
	procGraphCreate                     = dll.NewProc("cuGraphCreate")
	procGraphAddEmptyNode               = dll.NewProc("cuGraphAddEmptyNode")
	procGraphClone                      = dll.NewProc("cuGraphClone")
	procGraphInstantiateWithFlags       = dll.NewProc("cuGraphInstantiateWithFlags")
	procGraphDestroy                    = dll.NewProc("cuGraphDestroy")
	procGraphLaunch                     = dll.NewProc("cuGraphLaunch")
	procGraphExecUpdate                 = dll.NewProc("cuGraphExecUpdate_v2")
	procGraphExecDestroy                = dll.NewProc("cuGraphExecDestroy")
	procEventCreateWithFlags            = dll.NewProc("cuEventCreate")
	procEventQuery                      = dll.NewProc("cuEventQuery")
	procEventSynchronize                = dll.NewProc("cuEventSynchronize")
	procMalloc                          = dll.NewProc("cuMemAlloc_v2")
	procFree                            = dll.NewProc("cuMemFree_v2")
	procMemcpy                          = dll.NewProc("cuMemcpyDtoH_v2")
	procDeviceSynchronize               = dll.NewProc("cuCtxSynchronize")
	procSetDevice                       = dll.NewProc("cuCtxSetCurrent")
	procThreadExchangeStreamCaptureMode = dll.NewProc("cuThreadExchangeStreamCaptureMode")
)

func check(code int) error {
	if code != 0 {
		return fmt.Errorf("gpu: error %d", code)
	}
	return nil
}

func DefaultStream() Stream { return Stream(0) }

func NewStream() Stream {
	var h uintptr
	status(procStreamCreateWithFlags.Call(uintptr(unsafe.Pointer(&h)), 0))
	return Stream(h)
}

func NewNonBlockingStream() Stream {
	var h uintptr
	status(procStreamCreateWithFlags.Call(uintptr(unsafe.Pointer(&h)), 1))
	return Stream(h)
}

func (s Stream) Begin(mode int) error {
	return check(int(status(procStreamBeginCapture.Call(uintptr(s), uintptr(mode)))))
}

func (s Stream) End() (Graph, error) {
	var h uintptr
	err := check(int(status(procStreamEndCapture.Call(uintptr(s), uintptr(unsafe.Pointer(&h))))))
	return Graph(h), err
}

func (s Stream) Query() error {
	return check(int(status(procStreamQuery.Call(uintptr(s)))))
}

func (s Stream) Sync() error {
	return check(int(status(procStreamSynchronize.Call(uintptr(s)))))
}

func (s Stream) Capturing() bool {
	var n uint32
	status(procStreamIsCapturing.Call(uintptr(s), uintptr(unsafe.Pointer(&n))))
	return n != 0
}

func (s Stream) CaptureID() uint64 {
	var n uint32
	var id uint64
	status(procStreamGetCaptureInfo.Call(uintptr(s), uintptr(unsafe.Pointer(&n)), uintptr(unsafe.Pointer(&id))))
	return id
}

func (s Stream) ID() uint64 {
	var id uint64
	status(procStreamGetId.Call(uintptr(s), uintptr(unsafe.Pointer(&id))))
	return id
}

func (s Stream) Flags() uint32 {
	var n uint32
	status(procStreamGetFlags.Call(uintptr(s), uintptr(unsafe.Pointer(&n))))
	return n
}

func (s Stream) Zero(m Mem) error {
	return check(int(status(procMemsetAsync.Call(uintptr(m), 0, 4, uintptr(s)))))
}

func (s Stream) Fill(m Mem, v int) error {
	return check(int(status(procMemsetAsync.Call(uintptr(m), uintptr(v), 4, uintptr(s)))))
}

func (s Stream) Upload(m Mem, b []byte) error {
	return check(int(status(procMemcpyAsync.Call(uintptr(m), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), uintptr(s)))))
}

func (s Stream) AllocAsync(size int) Mem {
	var h uintptr
	status(procMallocAsync.Call(uintptr(unsafe.Pointer(&h)), uintptr(size), uintptr(s)))
	return Mem(h)
}

func (s Stream) FreeAsync(m Mem) error {
	return check(int(status(procFreeAsync.Call(uintptr(m), uintptr(s)))))
}

func (s Stream) Record(e Event) error {
	return check(int(status(procEventRecord.Call(uintptr(e), uintptr(s)))))
}

func (s Stream) Wait(e Event) error {
	return check(int(status(procStreamWaitEvent.Call(uintptr(s), uintptr(e), 0))))
}

func (s Stream) Destroy() error {
	return check(int(status(procStreamDestroy.Call(uintptr(s)))))
}

func NewGraph() Graph {
	var h uintptr
	status(procGraphCreate.Call(uintptr(unsafe.Pointer(&h)), 0))
	return Graph(h)
}

func (g Graph) AddNode() error {
	var h uintptr
	return check(int(status(procGraphAddEmptyNode.Call(uintptr(unsafe.Pointer(&h)), uintptr(g), 0, 0))))
}

func (g Graph) Clone() Graph {
	var h uintptr
	status(procGraphClone.Call(uintptr(unsafe.Pointer(&h)), uintptr(g)))
	return Graph(h)
}

func (g Graph) Instantiate() Exec {
	var h uintptr
	status(procGraphInstantiateWithFlags.Call(uintptr(unsafe.Pointer(&h)), uintptr(g), 0))
	return Exec(h)
}

func (g Graph) Destroy() error {
	return check(int(status(procGraphDestroy.Call(uintptr(g)))))
}

func (x Exec) Launch(s Stream) error {
	return check(int(status(procGraphLaunch.Call(uintptr(x), uintptr(s)))))
}

func (x Exec) Update(g Graph) error {
	var info [3]uintptr
	return check(int(status(procGraphExecUpdate.Call(uintptr(x), uintptr(g), uintptr(unsafe.Pointer(&info))))))
}

func (x Exec) Destroy() error {
	return check(int(status(procGraphExecDestroy.Call(uintptr(x)))))
}

func NewEvent() Event {
	var h uintptr
	status(procEventCreateWithFlags.Call(uintptr(unsafe.Pointer(&h)), 2))
	return Event(h)
}

func (e Event) Query() error {
	return check(int(status(procEventQuery.Call(uintptr(e)))))
}

func (e Event) Await() error {
	return check(int(status(procEventSynchronize.Call(uintptr(e)))))
}

func Alloc(size int) Mem {
	var h uintptr
	status(procMalloc.Call(uintptr(unsafe.Pointer(&h)), uintptr(size)))
	return Mem(h)
}

func (m Mem) Free() error {
	return check(int(status(procFree.Call(uintptr(m)))))
}

func (m Mem) Read(b []byte) error {
	return check(int(status(procMemcpy.Call(uintptr(unsafe.Pointer(&b[0])), uintptr(m), uintptr(len(b))))))
}

func SyncDevice() error {
	return check(int(status(procDeviceSynchronize.Call())))
}

func Use(device int) error {
	return check(int(status(procSetDevice.Call(uintptr(device)))))
}

func ExchangeMode(mode int) int {
	n := uint32(mode)
	status(procThreadExchangeStreamCaptureMode.Call(uintptr(unsafe.Pointer(&n))))
	return int(n)
}
