// The first release's functions, methods and struct layouts, and the types that could be
// compared. Do not edit this to make it compile.

package main

import (
	"context"
	"io"
	"log/slog"
	"runtime"
	"time"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/cuda"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Package driver.
var (
	_ map[driver.CaptureMode]bool
	_ interface {
		String() string
	} = new(driver.CaptureMode)
	_ map[driver.CaptureStatus]bool
	_ interface {
		String() string
	} = new(driver.CaptureStatus)
	_ map[driver.Code]bool
	_ interface {
		Error() string
		IsCapture() bool
		Name() string
	} = new(driver.Code)
	_ func(error) driver.Code = driver.CodeOf
	_                         = struct {
		Dst     uintptr
		Src     uintptr
		DstHost []byte
		SrcHost []byte
		Size    int
	}(driver.Copy{})
	_ interface {
		Check() error
	} = new(driver.Copy)
	_ func(uintptr, uintptr, int) driver.Copy = driver.DeviceToDevice
	_ map[driver.Dim3]bool
	_ = struct {
		X uint32
		Y uint32
		Z uint32
	}(driver.Dim3{})
	_ interface {
		Count() int
	} = new(driver.Dim3)
	_ map[driver.DotFlags]bool
	_ = driver.DotVerbose
	_ map[driver.Driver]bool
	_ firstCalls = driver.Driver(nil)
	_            = driver.ErrCapturedEvent
	_            = driver.ErrContextIsDestroyed
	_            = driver.ErrDeinitialized
	_            = driver.ErrGraphExecUpdateFailure
	_            = driver.ErrIllegalAddress
	_            = driver.ErrIllegalState
	_            = driver.ErrInsufficientDriver
	_            = driver.ErrInvalidContext
	_            = driver.ErrInvalidDevice
	_            = driver.ErrInvalidHandle
	_            = driver.ErrInvalidImage
	_            = driver.ErrInvalidPTX
	_            = driver.ErrInvalidValue
	_            = driver.ErrLaunchFailed
	_            = driver.ErrLaunchOutOfResources
	_            = driver.ErrNoBinaryForGPU
	_            = driver.ErrNoDevice
	_            = driver.ErrNotFound
	_            = driver.ErrNotInitialized
	_            = driver.ErrNotPermitted
	_            = driver.ErrNotReady
	_            = driver.ErrNotSupported
	_            = driver.ErrOutOfMemory
	_            = driver.ErrStreamCaptureImplicit
	_            = driver.ErrStreamCaptureInvalidated
	_            = driver.ErrStreamCaptureIsolation
	_            = driver.ErrStreamCaptureMerge
	_            = driver.ErrStreamCaptureUnjoined
	_            = driver.ErrStreamCaptureUnmatched
	_            = driver.ErrStreamCaptureUnsupported
	_            = driver.ErrStreamCaptureWrongThread
	_            = driver.ErrStubLibrary
	_            = driver.ErrSystemDriverMismatch
	_            = driver.ErrUnknown
	_            = driver.ErrUnsupportedPTXVersion
	_ map[driver.Error]bool
	_ = struct {
		Call   string
		Code   driver.Code
		Name   string
		Detail string
	}(driver.Error{})
	_ interface {
		Error() string
		Is(error) bool
		Unwrap() error
	} = new(driver.Error)
	_ = driver.EventBlockingSync
	_ = driver.EventDisableTiming
	_ map[driver.EventFlags]bool
	_ func(float32) uint64 = driver.Float32
	_ func(float64) uint64 = driver.Float64
	_ map[driver.Info]bool
	_ = struct {
		Name      string
		Ordinal   int
		Version   int
		Simulated bool
	}(driver.Info{})
	_ = driver.InstantiateAutoFreeOnLaunch
	_ map[driver.InstantiateFlags]bool
	_ = driver.InstantiateUseNodePriority
	_ = struct {
		Func      uintptr
		Grid      driver.Dim3
		Block     driver.Dim3
		SharedMem uint32
		Args      []uint64
	}(driver.Kernel{})
	_                                                 = driver.ModeGlobal
	_                                                 = driver.ModeRelaxed
	_                                                 = driver.ModeThreadLocal
	_ func(string, driver.Code, string) *driver.Error = driver.NewError
	_                                                 = driver.NodeEmpty
	_                                                 = driver.NodeEventRecord
	_                                                 = driver.NodeGraph
	_                                                 = driver.NodeHost
	_                                                 = driver.NodeKernel
	_                                                 = driver.NodeMemAlloc
	_                                                 = driver.NodeMemFree
	_                                                 = driver.NodeMemcpy
	_                                                 = driver.NodeMemset
	_ map[driver.NodeType]bool
	_ interface {
		String() string
	} = new(driver.NodeType)
	_ = driver.NodeWaitEvent
	_ = driver.StatusActive
	_ = driver.StatusInvalidated
	_ = driver.StatusNone
	_ = driver.StreamBlocking
	_ map[driver.StreamFlags]bool
	_ = driver.StreamNonBlocking
	_ map[driver.Unsupported]bool
)

// Package runtimeguard.
var (
	_ = struct {
		Action    string
		Goroutine uint64
		Stack     []runtime.Frame
	}(runtimeguard.Access{})
	_ = struct {
		BeginCapture func(stream uintptr, mode runtimeguard.Mode) error
		EndCapture   func(stream uintptr) (graph uintptr, err error)
		IsCapturing  func(stream uintptr) (runtimeguard.Status, error)
		DestroyGraph func(graph uintptr) error
		Query        func(stream uintptr) (idle bool, err error)
		ExchangeMode func(mode runtimeguard.Mode) (previous runtimeguard.Mode, err error)
	}(runtimeguard.Binding{})
	_ = runtimeguard.Busy
	_ interface {
		Began() runtimeguard.Access
		Context() context.Context
		Holds(*runtimeguard.Stream) bool
	} = new(runtimeguard.Capture)
	_                              = runtimeguard.Capturing
	_ func() *runtimeguard.Capture = runtimeguard.Current
	_                              = runtimeguard.ErrCaptureInvalidated
	_                              = runtimeguard.ErrCaptureTimeout
	_                              = runtimeguard.ErrDeadlock
	_                              = runtimeguard.ErrDestroyed
	_                              = runtimeguard.ErrInCapture
	_                              = runtimeguard.ErrInUse
	_                              = runtimeguard.ErrNestedCapture
	_                              = runtimeguard.ErrUpdateLost
	_ interface {
		Destroy(context.Context, func(exec uintptr) error) error
		Launch(*runtimeguard.Stream, func(exec uintptr, stream uintptr) error) error
		Update(*runtimeguard.Graph, func(exec uintptr, graph uintptr) error) error
		UpdateAndLaunch(*runtimeguard.Graph, *runtimeguard.Stream, func(exec uintptr, graph uintptr, stream uintptr) error) error
		Use(func(exec uintptr) error) error
	} = new(runtimeguard.Exec)
	_ func(interface{ Errorf(string, ...any) }) runtimeguard.Handler = runtimeguard.FailTest
	_                                                                = runtimeguard.Global
	_ interface {
		Clone(func(graph uintptr) (clone uintptr, err error)) (*runtimeguard.Graph, error)
		Destroy(func(graph uintptr) error) error
		Embed(*runtimeguard.Graph, func(graph uintptr, child uintptr) error) error
		Instantiate(context.Context, func(graph uintptr) (exec uintptr, err error)) (*runtimeguard.Exec, error)
		Use(func(graph uintptr) error) error
	} = new(runtimeguard.Graph)
	_ interface {
		Defer(func())
		Exec(uintptr) *runtimeguard.Exec
		Flush(context.Context) error
		Graph(uintptr) *runtimeguard.Graph
		Outside(context.Context, string, func() error) error
		Relaxed(context.Context, string, func() error) error
		Stream(uintptr) *runtimeguard.Stream
	} = new(runtimeguard.Guard)
	_                                         = runtimeguard.Idle
	_ func(*slog.Logger) runtimeguard.Handler = runtimeguard.Log
	_ map[runtimeguard.Mode]bool
	_ func(runtimeguard.Binding, ...runtimeguard.Option) (*runtimeguard.Guard, error) = runtimeguard.New
	_ func(runtimeguard.Handler) runtimeguard.Option                                  = runtimeguard.OnViolation
	_ map[runtimeguard.Owner]bool
	_ interface {
		Release()
		Take() error
	} = new(runtimeguard.Owner)
	_ func(*runtimeguard.Violation) = runtimeguard.Panic
	_                               = runtimeguard.Relaxed
	_ map[runtimeguard.State]bool
	_ interface {
		String() string
	} = new(runtimeguard.State)
	_ map[runtimeguard.Status]bool
	_ = runtimeguard.StatusActive
	_ = runtimeguard.StatusInvalidated
	_ = runtimeguard.StatusNone
	_ interface {
		Capture(context.Context, func(*runtimeguard.Capture) error, ...runtimeguard.CaptureOption) (*runtimeguard.Graph, error)
		Claim() (*runtimeguard.Owner, error)
		Destroy(func(stream uintptr) error) error
		Probe() runtimeguard.State
		Submit(func(stream uintptr) error) error
		Wait(context.Context, func(stream uintptr) error) error
	} = new(runtimeguard.Stream)
	_ func() runtimeguard.Option = runtimeguard.TakeTurns
	_                            = runtimeguard.ThreadLocal
	_                            = runtimeguard.Unavailable
	_                            = struct {
		Rule     string
		Message  string
		Current  runtimeguard.Access
		Previous runtimeguard.Access
		Err      error
	}(runtimeguard.Violation{})
	_ interface {
		Error() string
		LogValue() slog.Value
		Unwrap() error
	} = new(runtimeguard.Violation)
	_ map[runtimeguard.Watchdog]bool
	_ = struct {
		Poll     time.Duration
		Timeout  time.Duration
		Stall    time.Duration
		ForceEnd bool
		Disabled bool
	}(runtimeguard.Watchdog{})
	_ func(func() error, func()) runtimeguard.CaptureOption  = runtimeguard.WithHooks
	_ func(runtimeguard.Mode) runtimeguard.CaptureOption     = runtimeguard.WithMode
	_ func(runtimeguard.Watchdog) runtimeguard.CaptureOption = runtimeguard.WithWatchdog
)

// Package lockedgraph.
var (
	_ map[lockedgraph.Arg]bool
	_ interface {
		Addr() uintptr
		Close() error
		Len() int
		Slice(int, int) lockedgraph.Region
	} = new(lockedgraph.Buffer)
	_ map[lockedgraph.Cache]bool
	_ interface {
		Acquire(*lockedgraph.Graph, *lockedgraph.Stream, lockedgraph.CachePolicy) (*lockedgraph.Lease, error)
		Close() error
		Launch(*lockedgraph.Graph, *lockedgraph.Stream, lockedgraph.CachePolicy) error
		Purge() error
		Run(context.Context, *lockedgraph.Stream, lockedgraph.CachePolicy, func(*lockedgraph.Capture) error, ...lockedgraph.CaptureOption) error
		Stats() lockedgraph.CacheStats
		String() string
		Trim() error
	} = new(lockedgraph.Cache)
	_ = lockedgraph.CacheAlways
	_ map[lockedgraph.CacheConfig]bool
	_ = struct {
		Budget     int64
		UpdateBusy bool
	}(lockedgraph.CacheConfig{})
	_ = lockedgraph.CacheIfPresent
	_ map[lockedgraph.CacheMisses]bool
	_ = struct {
		NewTopology int64 "json:\"new_topology\""
		OtherStream int64 "json:\"other_stream\""
		Busy        int64 "json:\"busy\""
		Refused     int64 "json:\"refused\""
	}(lockedgraph.CacheMisses{})
	_ interface {
		Total() int64
	} = new(lockedgraph.CacheMisses)
	_ = lockedgraph.CacheNever
	_ map[lockedgraph.CachePolicy]bool
	_ map[lockedgraph.CacheStats]bool
	_ = struct {
		Hits      int64                   "json:\"hits\""
		Misses    lockedgraph.CacheMisses "json:\"misses\""
		Bypassed  int64                   "json:\"bypassed\""
		Updates   int64                   "json:\"updates\""
		Evictions int64                   "json:\"evictions\""
		Reclaimed int64                   "json:\"reclaimed\""
		Entries   int64                   "json:\"entries\""
		Bytes     int64                   "json:\"bytes\""
	}(lockedgraph.CacheStats{})
	_ interface {
		Context() context.Context
		Do(func(stream uintptr) error) error
		Fork(*lockedgraph.Stream) error
		Join(*lockedgraph.Stream) error
		Keep(...lockedgraph.Memory) error
		Pin(any) error
		Stream() *lockedgraph.Stream
	} = new(lockedgraph.Capture)
	_ interface {
		Adopt(uintptr) (*lockedgraph.Stream, error)
		AdoptGraph(uintptr) (*lockedgraph.Graph, error)
		Alloc(context.Context, int) (*lockedgraph.Buffer, error)
		AllocHost(context.Context, int) (*lockedgraph.HostBuffer, error)
		Close() error
		Defer(func())
		Do(context.Context, string, func() error) error
		Info() driver.Info
		LoadModule(context.Context, []byte) (*lockedgraph.Module, error)
		NewEvent() (*lockedgraph.Event, error)
		NewGraph() (*lockedgraph.Graph, error)
		NewStream() (*lockedgraph.Stream, error)
		Synchronize(context.Context) error
	} = new(lockedgraph.Device)
	_ func(uintptr, int) lockedgraph.Region = lockedgraph.DeviceMemory
	_ *lockedgraph.Dim3                     = new(driver.Dim3)
	_ map[lockedgraph.Edge]bool
	_ = struct {
		From lockedgraph.Node
		To   lockedgraph.Node
	}(lockedgraph.Edge{})
	_                    = lockedgraph.ErrCaptureInvalidated
	_                    = lockedgraph.ErrCaptureTimeout
	_                    = lockedgraph.ErrCapturedEvent
	_                    = lockedgraph.ErrClosed
	_                    = lockedgraph.ErrEmptyGraph
	_                    = lockedgraph.ErrInCapture
	_                    = lockedgraph.ErrInHostFunc
	_                    = lockedgraph.ErrInvalidArgument
	_ *lockedgraph.Error = new(driver.Error)
	_ map[lockedgraph.Event]bool
	_ interface {
		Close() error
		Query() (bool, error)
		Record(*lockedgraph.Stream) error
		Synchronize() error
	} = new(lockedgraph.Event)
	_ interface {
		Close() error
		Do(func(exec uintptr) error) error
		Launch(*lockedgraph.Stream) error
		Update(*lockedgraph.Graph) error
		UpdateAndLaunch(*lockedgraph.Graph, *lockedgraph.Stream) error
	} = new(lockedgraph.Exec)
	_ map[lockedgraph.Fallback]bool
	_ = struct {
		Part   string
		Reason lockedgraph.FallbackReason
		Err    error
	}(lockedgraph.Fallback{})
	_ = lockedgraph.FallbackAllocates
	_ = lockedgraph.FallbackEmpty
	_ = lockedgraph.FallbackFailed
	_ map[lockedgraph.FallbackReason]bool
	_ = lockedgraph.FallbackTimeout
	_ = lockedgraph.FallbackUnsafeCall
	_ = lockedgraph.FallbackUnsupported
	_ = lockedgraph.FallbackWaits
	_ map[lockedgraph.Function]bool
	_ = lockedgraph.Global
	_ interface {
		AddCall(func(), ...lockedgraph.Node) (lockedgraph.Node, error)
		AddCopy(lockedgraph.Memory, lockedgraph.Memory, ...lockedgraph.Node) (lockedgraph.Node, error)
		AddEmpty(...lockedgraph.Node) (lockedgraph.Node, error)
		AddFill(lockedgraph.Memory, byte, ...lockedgraph.Node) (lockedgraph.Node, error)
		AddGraph(*lockedgraph.Graph, ...lockedgraph.Node) (lockedgraph.Node, error)
		AddKernel(lockedgraph.Kernel, ...lockedgraph.Node) (lockedgraph.Node, error)
		Clone() (*lockedgraph.Graph, error)
		Close() error
		Do(func(graph uintptr) error) error
		Edges() ([]lockedgraph.Edge, error)
		Instantiate() (*lockedgraph.Exec, error)
		InstantiateWithFlags(driver.InstantiateFlags) (*lockedgraph.Exec, error)
		Keep(...lockedgraph.Memory) error
		Nodes() ([]lockedgraph.Node, error)
		WriteDOT(io.Writer) error
	} = new(lockedgraph.Graph)
	_ interface {
		Bytes() []byte
		Close() error
		Slice(int, int) lockedgraph.Region
	} = new(lockedgraph.HostBuffer)
	_ = struct {
		Func      *lockedgraph.Function
		Grid      lockedgraph.Dim3
		Block     lockedgraph.Dim3
		SharedMem uint32
		Args      []lockedgraph.Arg
	}(lockedgraph.Kernel{})
	_ map[lockedgraph.Lease]bool
	_ interface {
		Hit() bool
		Launch() error
		Release() error
	} = new(lockedgraph.Lease)
	_ map[lockedgraph.Memory]bool
	_ *lockedgraph.Mode = new(runtimeguard.Mode)
	_ map[lockedgraph.Module]bool
	_ interface {
		Close() error
		Function(context.Context, string) (*lockedgraph.Function, error)
	} = new(lockedgraph.Module)
	_ func(lockedgraph.CacheConfig) (*lockedgraph.Cache, error) = lockedgraph.NewCache
	_ map[lockedgraph.Node]bool
	_ interface {
		Type() driver.NodeType
	} = new(lockedgraph.Node)
	_ func(runtimeguard.Handler) lockedgraph.Option                           = lockedgraph.OnViolation
	_ func(driver.Driver, ...lockedgraph.Option) (*lockedgraph.Device, error) = lockedgraph.Open
	_                                                                         = struct {
		Name     string
		Prepare  func(ctx context.Context, s *lockedgraph.Stream, key int) error
		Run      func(ctx context.Context, s *lockedgraph.Stream, key int) error
		Rollback func(key int)
		Disabled bool
	}(lockedgraph.Part[int]{})
	_ func(lockedgraph.Memory) lockedgraph.Arg = lockedgraph.Ptr
	_                                          = lockedgraph.Relaxed
	_                                          = lockedgraph.ReplayConfig{ // by its keys, since it has gained a field
		Name: "", MaxKeys: int(0), Disabled: false, Logger: new(slog.Logger), Capture: []lockedgraph.CaptureOption{},
	}
	_ = struct {
		Plain     int64
		Captures  int64
		Replays   int64
		Evictions int64
		Keys      int
		Fallbacks []lockedgraph.Fallback
	}(lockedgraph.ReplayStats{})
	_ interface {
		Close() error
		Invalidate(...int) error
		Run(context.Context, *lockedgraph.Stream, int) error
		Stats() lockedgraph.ReplayStats
	} = new(lockedgraph.Replayer[int])
	_ interface {
		Call(func()) error
		CaptureGraph(context.Context, func(*lockedgraph.Capture) error, ...lockedgraph.CaptureOption) (*lockedgraph.Graph, error)
		Close() error
		Copy(lockedgraph.Memory, lockedgraph.Memory) error
		Do(func(stream uintptr) error) error
		Fill(lockedgraph.Memory, byte) error
		ID() uint64
		Launch(lockedgraph.Kernel) error
		Probe() runtimeguard.State
		Synchronize() error
		Wait(*lockedgraph.Event) error
		WithCapture(context.Context, func(*lockedgraph.Capture) error, ...lockedgraph.CaptureOption) (*lockedgraph.Exec, error)
	} = new(lockedgraph.Stream)
	_                                                      = lockedgraph.ThreadLocal
	_ *lockedgraph.Watchdog                                = new(runtimeguard.Watchdog)
	_ func(func() error, func()) lockedgraph.CaptureOption = lockedgraph.WithHooks
	_ func(lockedgraph.Mode) lockedgraph.CaptureOption     = lockedgraph.WithMode
	_ func(lockedgraph.Watchdog) lockedgraph.CaptureOption = lockedgraph.WithWatchdog
)

// Package sim.
var (
	_ map[sim.Call]bool
	_ = struct {
		Name   string
		Seq    uint64
		Thread uint64
		Stream uintptr
		Event  uintptr
		Graph  uintptr
		Exec   uintptr
		Child  uintptr
		Mode   driver.CaptureMode
		Flags  uint64
		Addr   uintptr
		Src    uintptr
		Size   int
		Done   bool
		Out    uintptr
		Err    error
	}(sim.Call{})
	_ map[sim.Counts]bool
	_ = struct {
		Streams         int
		Events          int
		Graphs          int
		Execs           int
		Modules         int
		DeviceAllocs    int
		HostAllocs      int
		Captures        int
		SwitchedThreads int
	}(sim.Counts{})
	_ map[sim.Crash]bool
	_ = struct {
		Call   sim.Call
		Reason string
	}(sim.Crash{})
	_ interface {
		Error() string
	} = new(sim.Crash)
	_ interface {
		Float32(int) float32
		Float64(int) float64
	} = new(sim.Launch)
	_ func() *sim.Driver = sim.New
)

// Package cuda.
var (
	_ func(int) driver.Driver = cuda.Driver
	_                         = cuda.ErrNoDriver
)

type firstCalls interface {
	Close() error
	CtxSynchronize() error
	EventCreate(driver.EventFlags) (uintptr, error)
	EventDestroy(uintptr) error
	EventQuery(uintptr) (bool, error)
	EventRecord(uintptr, uintptr) error
	EventSynchronize(uintptr) error
	GraphAddChildGraphNode(uintptr, []uintptr, uintptr) (uintptr, error)
	GraphAddEmptyNode(uintptr, []uintptr) (uintptr, error)
	GraphAddHostNode(uintptr, []uintptr, func()) (uintptr, error)
	GraphAddKernelNode(uintptr, []uintptr, driver.Kernel) (uintptr, error)
	GraphAddMemcpyNode(uintptr, []uintptr, driver.Copy) (uintptr, error)
	GraphAddMemsetNode(uintptr, []uintptr, uintptr, byte, int) (uintptr, error)
	GraphClone(uintptr) (uintptr, error)
	GraphCreate() (uintptr, error)
	GraphDebugDotPrint(uintptr, driver.DotFlags) ([]byte, error)
	GraphDestroy(uintptr) error
	GraphExecDestroy(uintptr) error
	GraphExecUpdate(uintptr, uintptr) error
	GraphGetEdges(uintptr, []uintptr, []uintptr) ([]uintptr, []uintptr, error)
	GraphGetNodes(uintptr, []uintptr) ([]uintptr, error)
	GraphInstantiate(uintptr) (uintptr, error)
	GraphInstantiateWithFlags(uintptr, driver.InstantiateFlags) (uintptr, error)
	GraphLaunch(uintptr, uintptr) error
	GraphNodeGetType(uintptr) (driver.NodeType, error)
	Info() driver.Info
	LaunchHostFunc(uintptr, func()) error
	LaunchKernel(driver.Kernel, uintptr) error
	MakeCurrent() (uintptr, error)
	MemAlloc(int) (uintptr, error)
	MemAllocAsync(int, uintptr) (uintptr, error)
	MemAllocHost(int) ([]byte, error)
	MemFree(uintptr) error
	MemFreeAsync(uintptr, uintptr) error
	MemFreeHost([]byte) error
	MemGetInfo() (uint64, uint64, error)
	Memcpy(driver.Copy) error
	MemcpyAsync(driver.Copy, uintptr) error
	MemsetD8(uintptr, byte, int) error
	MemsetD8Async(uintptr, byte, int, uintptr) error
	ModuleGetFunction(uintptr, string) (uintptr, error)
	ModuleLoadData([]byte) (uintptr, error)
	ModuleUnload(uintptr) error
	Open() error
	RestoreCurrent(uintptr) error
	StreamBeginCapture(uintptr, driver.CaptureMode) error
	StreamCreate(driver.StreamFlags) (uintptr, error)
	StreamDestroy(uintptr) error
	StreamEndCapture(uintptr) (uintptr, error)
	StreamGetCaptureInfo(uintptr) (driver.CaptureStatus, uint64, error)
	StreamGetFlags(uintptr) (driver.StreamFlags, error)
	StreamGetID(uintptr) (uint64, error)
	StreamIsCapturing(uintptr) (driver.CaptureStatus, error)
	StreamQuery(uintptr) (bool, error)
	StreamSynchronize(uintptr) error
	StreamWaitEvent(uintptr, uintptr) error
	ThreadExchangeStreamCaptureMode(driver.CaptureMode) (driver.CaptureMode, error)
}
