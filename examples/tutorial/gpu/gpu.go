// Package gpu is a small CUDA binding. To stay short it drops most error codes,
// as hurried code does.
package gpu

import "fmt"

// Handles.
type (
	Stream uintptr
	Graph  uintptr
	Exec   uintptr
	Memory uintptr
)

const threadLocalMode = 1

var (
	streamCreate func(stream *uintptr, flags uint32) int32
	synchronize  func(stream uintptr) int32
	beginCapture func(stream uintptr, mode int32) int32
	endCapture   func(stream uintptr, graph *uintptr) int32
	instantiate  func(exec *uintptr, graph uintptr, flags uint64) int32
	launch       func(exec, stream uintptr) int32
	alloc        func(addr *uintptr, size int) int32
	memset       func(addr uintptr, value byte, size int, stream uintptr) int32
)

// load looks up the driver's calls by name. On a GPU, bind would call purego.RegisterLibFunc.
func load(bind func(variable any, symbol string)) {
	bind(&streamCreate, "cuStreamCreate")
	bind(&synchronize, "cuStreamSynchronize")
	bind(&beginCapture, "cuStreamBeginCapture_v2")
	bind(&endCapture, "cuStreamEndCapture")
	bind(&instantiate, "cuGraphInstantiateWithFlags")
	bind(&launch, "cuGraphLaunch")
	bind(&alloc, "cuMemAlloc_v2")
	bind(&memset, "cuMemsetD8Async")
}

func check(code int32) error {
	if code != 0 {
		return fmt.Errorf("CUDA error %d", code)
	}
	return nil
}

// NewStream creates a stream.
func NewStream() Stream {
	var s uintptr
	streamCreate(&s, 0)
	return Stream(s)
}

// Alloc allocates device memory.
func Alloc(size int) Memory {
	var addr uintptr
	alloc(&addr, size)
	return Memory(addr)
}

// Fill queues the setting of n bytes to a value.
func (s Stream) Fill(m Memory, value byte, n int) { memset(uintptr(m), value, n, uintptr(s)) }

// Wait returns when the stream's work is done.
func (s Stream) Wait() { synchronize(uintptr(s)) }

// BeginCapture starts to record the stream's work.
func (s Stream) BeginCapture() error { return check(beginCapture(uintptr(s), threadLocalMode)) }

// EndCapture returns what was recorded.
func (s Stream) EndCapture() (Graph, error) {
	var g uintptr
	err := check(endCapture(uintptr(s), &g))
	return Graph(g), err
}

// Instantiate makes the graph ready to launch.
func (g Graph) Instantiate() Exec {
	var e uintptr
	instantiate(&e, uintptr(g), 0)
	return Exec(e)
}

// Launch queues a replay.
func (e Exec) Launch(s Stream) { launch(uintptr(e), uintptr(s)) }
