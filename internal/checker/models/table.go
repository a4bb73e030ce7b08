package models

import (
	"strings"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/module"
)

const (
	errgroup     = "golang.org/x/sync/errgroup"
	semaphore    = "golang.org/x/sync/semaphore"
	singleflight = "golang.org/x/sync/singleflight"
	guard        = module.Prefix + "runtimeguard"
	locked       = module.Prefix + "lockedgraph"

	atomics = "(*sync/atomic.Bool) (*sync/atomic.Int32) (*sync/atomic.Int64) (*sync/atomic.Uint32) (*sync/atomic.Uint64) " +
		"(*sync/atomic.Uintptr) (*sync/atomic.Pointer) (*sync/atomic.Value)"
	counters = "(*sync/atomic.Int32) (*sync/atomic.Int64) (*sync/atomic.Uint32) (*sync/atomic.Uint64) (*sync/atomic.Uintptr)"
	tests    = "(*testing.common) (testing.TB)"
	loggers  = "log (*log.Logger)"
)

// A row gives one model to each of some names, under each of some packages or receivers.
type row struct {
	owners, names string
	Model
}

// guarded spells a type of runtimeguard, and its twin for typed handles.
func guarded(name string) string {
	return "(*" + guard + "." + name + ") (" + guard + "." + name + "Of)"
}

func op(o Op) Model { return Model{Op: o} }

func lends(g Guard) Model { return Model{Op: Lend, Guard: &g} }

func captures(stream int) Model {
	return Model{Op: Capture, Guard: &Guard{Objects: []int{stream}, Refused: cudaapi.BeginCapture}}
}

func refused(would cudaapi.Op) Model { return Model{Op: Guarded, Guard: &Guard{Refused: would}} }

var rows = []row{
	{"errors", "New", op(NewError)},
	{"fmt", "Errorf", op(NewError)},
	{"errors", "Is Join Unwrap AsType", op(Computes)},
	{"math", "Float32bits Float64bits", op(Computes)},
	{"os", "Getenv", op(ReadsEnv)},
	{"os", "Exit", op(Exits)},
	{"runtime", "Goexit", op(Exits)},
	{loggers, "Fatal Fatalf Fatalln", op(Exits)},
	{tests, "Fatal Fatalf FailNow Skip Skipf SkipNow", op(Exits)},
	{loggers, "Panic Panicf Panicln", op(Panics)},
	{"fmt", "Scan Scanf Scanln Sscan Sscanf Sscanln Fscan Fscanf Fscanln", op(WritesArg)},
	{tests, "Cleanup", op(WritesArg)},
	{"(*testing.B) (*testing.M)", "Run", op(WritesArg)},
	{"errors", "As", op(ErrorsAs)},

	{"(*sync.Mutex) (*sync.RWMutex)", "Lock", op(Lock)},
	{"(*sync.RWMutex)", "RLock", Model{Op: Lock, Shared: true}},
	{"(*sync.Mutex) (*sync.RWMutex)", "TryLock", op(TryLock)},
	{"(*sync.RWMutex)", "TryRLock", Model{Op: TryLock, Shared: true}},
	{"(*sync.Mutex) (*sync.RWMutex)", "Unlock", op(Unlock)},
	{"(*sync.RWMutex)", "RUnlock", op(Unlock)},
	{"(*sync.RWMutex)", "RLocker", op(ReadLocker)},
	{"runtime", "LockOSThread", op(Pin)},
	{"runtime", "UnlockOSThread", op(Unpin)},
	{semaphore, "NewWeighted", op(NewSemaphore)},
	{"(*" + semaphore + ".Weighted)", "Acquire", op(AcquireSemaphore)},
	{"(*" + semaphore + ".Weighted)", "TryAcquire", op(TrySemaphore)},
	{"(*" + semaphore + ".Weighted)", "Release", op(Unlock)},
	{"(*sync.Once)", "Do", op(Once)},
	{"", OnceFunc, op(Once)},
	{"sync", "OnceFunc OnceValue OnceValues", op(NewOnceFunc)},
	{"(*" + singleflight + ".Group)", "Do", op(Singleflight)},
	{"(*" + singleflight + ".Group)", "DoChan", op(SingleflightChan)},

	{"", "close", op(Close)},
	{"(*sync.WaitGroup)", "Done", op(Release)},
	{"(*sync.Cond)", "Signal Broadcast", op(Release)},
	{"(*sync.WaitGroup)", "Add", op(AddToGroup)},
	{"(*sync.WaitGroup) (*" + errgroup + ".Group)", "Wait", op(Wait)},
	{"sync", "NewCond", op(NewCond)},
	{"(*sync.Cond)", "Wait", op(CondWait)},
	{"(*net/http.Server)", "Shutdown", op(Shutdown)},
	{"(*net/http/httptest.Server)", "Close", op(Shutdown)},

	{atomics, "Load", op(AtomicLoad)},
	{atomics, "Store", op(AtomicStore)},
	{counters, "Add", op(AtomicAdd)},
	{atomics, "Swap", op(AtomicSwap)},
	{atomics, "CompareAndSwap", op(AtomicCompareAndSwap)},
	{counters, "And Or", op(Keeps)},
	{"sync/atomic", "LoadInt32 LoadInt64 LoadUint32 LoadUint64 LoadUintptr LoadPointer", op(AtomicLoad)},
	{"sync/atomic", "StoreInt32 StoreInt64 StoreUint32 StoreUint64 StoreUintptr StorePointer", op(AtomicStore)},
	{"sync/atomic", "AddInt32 AddInt64 AddUint32 AddUint64 AddUintptr", op(AtomicAdd)},
	{"sync/atomic", "SwapInt32 SwapInt64 SwapUint32 SwapUint64 SwapUintptr SwapPointer", op(AtomicSwap)},
	{"sync/atomic", `CompareAndSwapInt32 CompareAndSwapInt64 CompareAndSwapUint32 CompareAndSwapUint64
		CompareAndSwapUintptr CompareAndSwapPointer`, op(AtomicCompareAndSwap)},
	{"(*sync.Map)", "Load", op(MapLoad)},
	{"(*sync.Map)", "Store", op(MapStore)},
	{"(*sync.Map)", "Delete", op(MapDelete)},

	{"(*sync.WaitGroup)", "Go", op(GroupGo)},
	{"(*" + errgroup + ".Group)", "Go TryGo", op(GroupGo)},
	{"(*" + errgroup + ".Group)", "SetLimit", op(GroupLimit)},
	{errgroup, "WithContext", op(NewGroup)},
	{"(*testing.T)", "Run", op(Subtest)},
	{"(*testing.T)", "Parallel", op(Parallel)},
	{"time", "AfterFunc", op(Timer)},
	{"context", "AfterFunc", op(ContextCallback)},
	{"(*time.Timer)", "Stop", op(Stop)},
	{"", StopFunc, op(Stop)},
	{"net/http (*net/http.ServeMux)", "Handle HandleFunc", op(Handle)},
	{"net/http", "StripPrefix TimeoutHandler MaxBytesHandler AllowQuerySemicolons", op(Handle)},
	{"net/http (*net/http.Server)", "Serve ServeTLS ListenAndServe ListenAndServeTLS", op(Serve)},
	{"net/http/httptest", "NewServer NewTLSServer NewUnstartedServer", op(Serve)},
	{"(net/http.HandlerFunc)", "ServeHTTP", op(CallHandler)},
	{"runtime", "SetFinalizer", op(SetFinalizer)},
	{"runtime", "AddCleanup", op(AddCleanup)},

	{"context", "Background TODO", op(Background)},
	{"context", "WithCancel WithCancelCause", op(WithCancel)},
	{"context", "WithTimeout WithDeadline WithTimeoutCause WithDeadlineCause", op(WithDeadline)},
	{"", CancelFunc, op(Cancel)},
	{"context", "Cause", op(Cause)},

	{"runtime", "KeepAlive", op(KeepAlive)},
	{"(*runtime.Pinner)", "Pin", op(PinObject)},
	{"(*runtime.Pinner)", "Unpin", op(UnpinObjects)},
	{"(*sync.Pool)", "Get", op(PoolGet)},
	{"(*sync.Pool)", "Put", op(PoolPut)},
	{"", CallsMethods, op(CallMethods)},
	{"", "clear copy", op(Overwrite)},
	{"maps", "Copy Insert", op(Keeps)},
	{"(*sync.Map)", "LoadOrStore LoadAndDelete Swap CompareAndSwap CompareAndDelete Clear", op(Keeps)},
	{"(*container/list.List)", "PushBack PushFront InsertBefore InsertAfter Remove", op(Keeps)},
	{"container/heap", "Push Pop Remove", op(Keeps)},
	{"runtime/cgo", "NewHandle", op(NewHandle)},
	{"(runtime/cgo.Handle)", "Value", op(HandleValue)},
	{"time", "After Tick NewTicker NewTimer Now Since Until", op(NewObject)},
	{"", "recover", op(Recover)},

	{guarded("Stream"), "Submit Destroy", lends(Guard{Objects: []int{0}})},
	{guarded("Stream"), "Wait", lends(Guard{Objects: []int{0}, Relaxed: true, Waits: true})},
	{guarded("Stream"), "Capture", captures(0)},
	{guarded("Graph"), "Use Destroy Clone", lends(Guard{Objects: []int{0}})},
	{guarded("Graph"), "Embed", lends(Guard{Objects: []int{0, 1}})},
	{guarded("Graph"), "Instantiate", lends(Guard{Objects: []int{0}, Relaxed: true})},
	{guarded("Exec"), "Use", lends(Guard{Objects: []int{0}})},
	{guarded("Exec"), "Destroy", lends(Guard{Objects: []int{0}, Relaxed: true})},
	{guarded("Exec"), "Launch", lends(Guard{Objects: []int{0, 1}, Waits: true})},
	{guarded("Exec"), "Update", lends(Guard{Objects: []int{0, 1}})},
	{guarded("Exec"), "UpdateAndLaunch", lends(Guard{Objects: []int{0, 1, 2}, Waits: true})},
	{"(*" + guard + ".Guard)", "Outside", lends(Guard{Gated: true, Refused: cudaapi.Alloc})},
	{"(*" + guard + ".Guard)", "Relaxed", lends(Guard{Relaxed: true})},
	{"(*" + locked + ".Stream) (*" + locked + ".Capture) (*" + locked + ".Graph) (*" + locked + ".Exec)", "Do", lends(Guard{Objects: []int{0}})},
	{"(*" + locked + ".Stream) (*" + locked + ".Capture)", "DoWith", lends(Guard{Objects: []int{0}})},
	{"(*" + locked + ".Device)", "Do", lends(Guard{Gated: true, Refused: cudaapi.Alloc})},
	{"(*" + locked + ".Stream)", "WithCapture CaptureGraph", captures(0)},
	{"(*" + locked + ".Cache)", "Run", captures(2)},
	{"(*" + locked + ".Capture)", "Pin", Model{Op: PinObject, Guard: &Guard{}}},
	{"(*" + locked + ".Capture)", "Stream", Model{Op: CaptureStream, Guard: &Guard{}}},
	{"(*" + locked + ".Device)", "Alloc AllocHost LoadModule Adopt Close", refused(cudaapi.Alloc)},
	{"(*" + locked + ".Module)", "Function", refused(cudaapi.Alloc)},
	{"(*" + locked + ".Device)", "Synchronize", refused(cudaapi.DeviceWait)},
	{"(*" + locked + ".Stream)", "Synchronize SynchronizeContext", refused(cudaapi.StreamWait)},
	{"(*" + locked + ".Event)", "Synchronize SynchronizeContext", refused(cudaapi.EventWait)},
	{"(*" + locked + ".Exec)", "Launch UpdateAndLaunch SetAndLaunch Upload", refused(cudaapi.Launch)},
}

var table = func() map[string]Model {
	m := map[string]Model{}
	for _, r := range rows {
		for owner := range strings.SplitSeq(r.owners, " ") {
			for name := range strings.FieldsSeq(r.names) {
				symbol, model := strings.TrimPrefix(owner+"."+name, "."), r.Model
				if model.Guard != nil {
					named := *model.Guard
					named.Name = strings.TrimSuffix(owner[strings.LastIndexByte(owner, '.')+1:], ")") + "." + name
					model.Guard = &named
				}
				m[symbol] = model
			}
		}
	}
	return m
}()
