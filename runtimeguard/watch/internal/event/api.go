package event

import (
	"strings"
	"sync"

	"github.com/graphvet/graphvet/internal/cudaapi"
)

// API is one entry point of the driver.
type API struct {
	// Call has the Op cudaapi.OpNone if its effect on a capture is not known
	// beforehand. It is then reported if the driver refuses it.
	cudaapi.Call
	Trait Trait
	Work  Work
	// OnStream is UsesStream, which is too slow to ask at every call.
	OnStream bool
}

// Trait is what the detector must know of a call beyond its Op.
type Trait uint8

// The traits.
const (
	Plain Trait = iota

	AddsNode    // yields a node of Graph, after the nodes in From
	SetsNode    // replaces the work of Node, in its graph or in Exec
	EnablesNode // switches Node of Exec on if Flags is set, and off if not
	DropsNode   // removes Node from its graph
	AddsEdges   // makes each of Nodes follow its match in From
	DropsEdges  // undoes that
	ListsNodes  // yields all of Graph's nodes, oldest first, in Nodes

	AllocatesHost // yields page-locked memory
	Registers     // makes the host's memory at Addr page-locked
	Maps          // puts device memory at Addr
	Lends         // yields device memory that something else owns, such as a module
	Unmaps        // undoes Registers, Maps or Lends

	GreenStream     // yields a stream of another context than the caller's
	DestroysContext // destroys Target
	ReleasesPrimary // undoes a retain of the primary context of the device in Flags
	ResetsPrimary   // destroys that context

	Abandons  // the note that Stream's capture is given up
	HandsOut  // the note that an arena hands out Size bytes at Addr
	TakesBack // the note that it takes them back
)

// Work is the kind of work that a call queues, or gives to a node.
type Work uint8

// The kinds of work.
const (
	OtherWork Work = iota
	Kernel
	Copy
	Fill
	ChildGraph
	// Signal is work by which the host may learn that earlier work is done, with no
	// call that the watcher sees: a host function, or a write of a flag or semaphore.
	Signal
	// Gate is work that waits for such a signal, and may send one too.
	Gate
	RecordsEvent
	AwaitsEvent
)

var known sync.Map // name to *API

// Lookup describes the call with the name. Equal names give the same pointer.
func Lookup(name string) *API {
	if api, ok := known.Load(name); ok {
		return api.(*API)
	}
	api, _ := known.LoadOrStore(name, describe(name))
	return api.(*API)
}

func describe(name string) *API {
	versioned, perThread := CutPerThread(name)
	base, _, _ := strings.Cut(versioned, "_")
	call, _ := cudaapi.Lookup(name)
	call.Name, call.PerThread = name, perThread
	return &API{Call: call, Trait: trait(base), Work: work(base), OnStream: call.UsesStream()}
}

var traits = map[string]Trait{
	"cuGraphNodeSetEnabled": EnablesNode, "cuGraphDestroyNode": DropsNode, "cuGraphGetNodes": ListsNodes,
	"cuGraphAddDependencies": AddsEdges, "cuGraphRemoveDependencies": DropsEdges,

	"cuMemAllocHost": AllocatesHost, "cuMemHostAlloc": AllocatesHost, "cuMemHostRegister": Registers, "cuMemMap": Maps,
	"cuModuleGetGlobal": Lends, "cuLibraryGetGlobal": Lends, "cuLibraryGetManaged": Lends,
	"cuGraphicsResourceGetMappedPointer": Lends, "cuExternalMemoryGetMappedBuffer": Lends, "cuIpcOpenMemHandle": Lends,
	"cuMemPoolImportPointer": Lends,
	"cuMemHostUnregister":    Unmaps, "cuMemUnmap": Unmaps, "cuIpcCloseMemHandle": Unmaps,

	"cuGreenCtxStreamCreate": GreenStream, "cuCtxDestroy": DestroysContext,
	"cuDevicePrimaryCtxRelease": ReleasesPrimary, "cuDevicePrimaryCtxReset": ResetsPrimary,

	Abandon: Abandons, HandOut: HandsOut, TakeBack: TakesBack,
}

func trait(base string) Trait {
	switch {
	case !strings.HasPrefix(base, "cuGraph"):
	case strings.HasPrefix(base, "cuGraphAdd") && strings.HasSuffix(base, "Node"):
		return AddsNode
	case strings.HasSuffix(base, "NodeSetParams"), strings.HasSuffix(base, "NodeSetEvent"):
		return SetsNode
	}
	return traits[base]
}

// works gives the kind of work by a part of a call's name. The first match counts.
var works = []struct {
	part string
	work Work
}{
	{"Kernel", Kernel}, {"Memcpy", Copy}, {"Memset", Fill}, {"ChildGraph", ChildGraph},
	{"HostFunc", Signal}, {"HostNode", Signal}, {"AddCallback", Signal}, {"WriteValue", Signal}, {"Signal", Signal},
	{"WaitValue", Gate}, {"BatchMemOp", Gate}, {"Semaphores", Gate},
	{"EventRecord", RecordsEvent}, {"EventWait", AwaitsEvent}, {"WaitEvent", AwaitsEvent},
}

func work(base string) Work {
	for _, w := range works {
		if strings.Contains(base, w.part) {
			return w.work
		}
	}
	return OtherWork
}

// CutPerThread removes the suffix of a call's per-thread-stream spelling.
func CutPerThread(name string) (rest string, found bool) {
	if rest, found = strings.CutSuffix(name, "_ptsz"); found {
		return rest, true
	}
	return strings.CutSuffix(name, "_ptds")
}
