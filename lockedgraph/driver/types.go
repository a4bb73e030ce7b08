package driver

import (
	"encoding/binary"
	"math"
	"strconv"
	"unsafe"
)

// CaptureMode says which threads' mode-dependent calls, such as allocation, break
// a capture. The values here and below are the CUDA driver's own.
type CaptureMode int32

// The capture modes.
const (
	ModeGlobal      CaptureMode = 0 // any thread's
	ModeThreadLocal CaptureMode = 1 // the capturing thread's
	ModeRelaxed     CaptureMode = 2 // nobody's
)

// String returns "global", "thread-local" or "relaxed".
func (m CaptureMode) String() string {
	return enumName("CaptureMode", int(m), "global", "thread-local", "relaxed")
}

// CaptureStatus is a stream's part in a capture.
type CaptureStatus int32

// The capture statuses.
const (
	StatusNone        CaptureStatus = 0
	StatusActive      CaptureStatus = 1
	StatusInvalidated CaptureStatus = 2 // broken, and still to be ended
)

// String returns "none", "active" or "invalidated".
func (s CaptureStatus) String() string {
	return enumName("CaptureStatus", int(s), "none", "active", "invalidated")
}

// NodeType is the kind of work that a graph node does.
type NodeType int32

// The node types. Newer drivers have more.
const (
	NodeKernel      NodeType = 0
	NodeMemcpy      NodeType = 1
	NodeMemset      NodeType = 2
	NodeHost        NodeType = 3
	NodeGraph       NodeType = 4
	NodeEmpty       NodeType = 5
	NodeWaitEvent   NodeType = 6
	NodeEventRecord NodeType = 7
	NodeMemAlloc    NodeType = 10
	NodeMemFree     NodeType = 11
)

// String returns a short name, such as "kernel".
func (t NodeType) String() string {
	return enumName("NodeType", int(t), "kernel", "memcpy", "memset", "host", "graph", "empty",
		"wait-event", "event-record", "semaphore-signal", "semaphore-wait", "mem-alloc", "mem-free")
}

func enumName(kind string, v int, names ...string) string {
	if v >= 0 && v < len(names) {
		return names[v]
	}
	return kind + "(" + strconv.Itoa(v) + ")"
}

// StreamFlags are a stream's creation flags.
type StreamFlags uint32

// The stream flags.
const (
	StreamBlocking    StreamFlags = 0 // takes turns with the legacy stream
	StreamNonBlocking StreamFlags = 1
)

// EventFlags are an event's creation flags.
type EventFlags uint32

// The event flags.
const (
	EventBlockingSync  EventFlags = 1 // a waiting thread sleeps and does not spin
	EventDisableTiming EventFlags = 2 // cheaper to record and query
)

// InstantiateFlags are options for making an executable.
type InstantiateFlags uint64

// The instantiation flags.
const (
	InstantiateAutoFreeOnLaunch InstantiateFlags = 1 // a launch frees what the previous one allocated
	InstantiateUseNodePriority  InstantiateFlags = 8
)

// DotFlags choose what a DOT description holds.
type DotFlags uint32

// DotVerbose adds every node's parameters.
const DotVerbose DotFlags = 1

// Dim3 is the extent of a grid or a block. A zero Y or Z counts as 1.
type Dim3 struct{ X, Y, Z uint32 }

// Count returns the number of blocks or threads in d.
func (d Dim3) Count() int { return int(d.X) * int(max(d.Y, 1)) * int(max(d.Z, 1)) }

// Divides reports whether clusters of extent d fill the grid exactly.
func (d Dim3) Divides(grid Dim3) bool {
	return d.X != 0 && grid.X%d.X == 0 && max(grid.Y, 1)%max(d.Y, 1) == 0 && max(grid.Z, 1)%max(d.Z, 1) == 0
}

// Kernel is one launch of a function.
type Kernel struct {
	Func        uintptr // from ModuleGetFunction
	Grid, Block Dim3
	SharedMem   uint32 // bytes of dynamic shared memory
	// Args has exactly one value for each parameter. Convert addresses and integers
	// with uint64, and floats with [Float32] or [Float64]. A parameter narrower
	// than 64 bits takes the low bits.
	Args []uint64
}

// KernelEx is a [Kernel] that can have clusters, and arguments of any size.
type KernelEx struct {
	_ struct{}

	Func        uintptr
	Grid, Block Dim3
	Cluster     Dim3 // in blocks; zero for none
	SharedMem   uint32
	// Params has the bytes of each argument. Bytes beyond the parameter's size are ignored.
	Params [][]byte
}

// Ex returns the same launch as a [KernelEx].
func (k Kernel) Ex() KernelEx {
	ex := KernelEx{Func: k.Func, Grid: k.Grid, Block: k.Block, SharedMem: k.SharedMem, Params: make([][]byte, len(k.Args))}
	all := make([]byte, 0, 8*len(k.Args))
	for i, arg := range k.Args {
		all = binary.LittleEndian.AppendUint64(all, arg)
		ex.Params[i] = all[8*i : len(all) : len(all)]
	}
	return ex
}

// FuncAttribute is a limit of a kernel.
type FuncAttribute int32

// The attributes.
const (
	// FuncMaxDynamicSharedMem is the most SharedMem that a launch may ask for. At
	// first it is 48 KiB, less the kernel's static shared memory.
	FuncMaxDynamicSharedMem FuncAttribute = 8
	// FuncClusterX, Y and Z are the cluster dimensions that a kernel's code requires, or 0.
	FuncClusterX FuncAttribute = 11
	FuncClusterY FuncAttribute = 12
	FuncClusterZ FuncAttribute = 13
	// FuncLargeClusters is 1 if a cluster may have more than [PortableCluster] blocks.
	FuncLargeClusters FuncAttribute = 14
)

// PortableCluster is how many blocks a cluster can have on every device that has clusters.
const PortableCluster = 8

// GraphSummary is what must be known of a graph to update an executable from it safely,
// and to count its memory. The lists are in the nodes' order, with a child graph's in its place.
type GraphSummary struct {
	_ struct{}

	Clusters    []Dim3 // of each kernel; zero if it has none
	Allocations []Allocation
}

// Allocation is the memory that a node allocates.
type Allocation struct {
	Addr uintptr
	Size int
}

// NodeParams is what a node does. Fields that do not apply to its type are zero.
type NodeParams struct {
	_ struct{}

	Type NodeType

	Name   string   // the kernel's, as its module has it
	Kernel KernelEx // each of its Params has exactly the parameter's size

	Dst, Src uintptr  // the memory that is written, allocated or freed, and that is read
	Size     int      // bytes copied, set or allocated
	Value    uint32   // what a memset writes
	Layout   []uint64 // the pitches, offsets and extents of a copy or memset, for comparing
}

// Float32 makes a kernel argument of f.
func Float32(f float32) uint64 { return uint64(math.Float32bits(f)) }

// Float64 makes a kernel argument of f.
func Float64(f float64) uint64 { return math.Float64bits(f) }

// Copy is a copy of Size bytes. Each side is host memory if its slice is not nil,
// and otherwise device memory.
type Copy struct {
	Dst, Src         uintptr
	DstHost, SrcHost []byte
	Size             int
}

// Number is an element type that means the same on the host and on the device.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64 | ~complex64 | ~complex128
}

// HostToDevice copies all of src to dst.
func HostToDevice[T Number](dst uintptr, src []T) Copy {
	b := View[byte](src)
	return Copy{Dst: dst, SrcHost: b, Size: len(b)}
}

// DeviceToHost fills dst from src.
func DeviceToHost[T Number](dst []T, src uintptr) Copy {
	b := View[byte](dst)
	return Copy{DstHost: b, Src: src, Size: len(b)}
}

// DeviceToDevice copies size bytes from src to dst.
func DeviceToDevice(dst, src uintptr, size int) Copy {
	return Copy{Dst: dst, Src: src, Size: size}
}

// Check returns [ErrInvalidValue] if Size is negative or runs past a host slice.
func (c Copy) Check() error {
	if c.Size < 0 || c.DstHost != nil && c.Size > len(c.DstHost) || c.SrcHost != nil && c.Size > len(c.SrcHost) {
		return ErrInvalidValue
	}
	return nil
}

// View returns the memory of s as elements of another type, without copying.
// Bytes left over at the end are not included. s must be aligned for To, as the
// result of MemAllocHost is.
func View[To, From Number](s []From) []To {
	var from From
	var to To
	n := len(s) * int(unsafe.Sizeof(from)) / int(unsafe.Sizeof(to))
	if n == 0 {
		return []To{}
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), n)
}
