package event

import (
	"strings"
	"sync"

	"github.com/graphvet/graphvet/internal/cudaapi"
)

// API is one entry point of the driver.
type API struct {
	Name string
	// Op is cudaapi.OpNone for a call whose effect on a capture is not known
	// beforehand. It is reported if the driver refuses it.
	Op        cudaapi.Op
	Trait     Trait
	PerThread bool // stream 0 is the thread's own stream
}

// Trait is what the detector must know of a call beyond its Op.
type Trait uint8

// The traits.
const (
	Plain Trait = iota
	// AddsNode calls yield a new node of Graph.
	AddsNode
	// SetsMemory calls replace the memory that Node uses with Memory and Child's.
	SetsMemory
	// DropsNode calls remove Node from its graph.
	DropsNode
	// SetsDependencies calls change by hand what the next work on Stream follows.
	SetsDependencies
)

// unlisted are the driver calls that only the watcher has a use for.
var unlisted = []struct {
	op    cudaapi.Op
	names string
}{
	{cudaapi.StreamCreate, "cuGreenCtxStreamCreate"},
	{cudaapi.StreamUse, `cuStreamUpdateCaptureDependencies cuStreamGetCtx cuStreamGetDevice
		cuStreamGetAttribute cuStreamSetAttribute cuStreamAttachMemAsync cuMemPrefetchAsync`},
	{cudaapi.Submit, `cuLaunchKernelEx cuMemcpy3DPeerAsync cuMemcpyBatchAsync cuMemcpy3DBatchAsync
		cuMemcpyHtoAAsync cuMemcpyAtoHAsync cuMemcpyWithAttributesAsync cuMemcpy3DWithAttributesAsync
		cuStreamWaitValue32 cuStreamWaitValue64 cuStreamWriteValue32 cuStreamWriteValue64 cuStreamBatchMemOp
		cuSignalExternalSemaphoresAsync cuWaitExternalSemaphoresAsync`},
	{cudaapi.EventCreate, "cuIpcOpenEventHandle"},
	{cudaapi.Legacy, "cuMemcpy2DUnaligned cuMemcpy3DPeer cuMemsetD2D8 cuMemsetD2D16 cuMemsetD2D32"},
	{cudaapi.GraphUse, `cuGraphAddBatchMemOpNode cuGraphAddExternalSemaphoresSignalNode
		cuGraphAddExternalSemaphoresWaitNode cuGraphConditionalHandleCreate cuGraphDestroyNode
		cuGraphNodeSetParams cuGraphKernelNodeSetParams cuGraphHostNodeSetParams cuGraphMemcpyNodeSetParams
		cuGraphMemsetNodeSetParams cuGraphChildGraphNodeGetGraph cuGraphNodeGetContainingGraph cuGraphNodeGetParams`},
	{cudaapi.ExecUpdate, `cuGraphExecBatchMemOpNodeSetParams cuGraphExecExternalSemaphoresSignalNodeSetParams
		cuGraphExecExternalSemaphoresWaitNodeSetParams`},
}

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
	api := &API{Name: name, Trait: trait(base), PerThread: perThread}
	if c, ok := cudaapi.Lookup(name); ok {
		api.Op = c.Op
		return api
	}
	for _, row := range unlisted {
		for n := range strings.FieldsSeq(row.names) {
			if n == base {
				api.Op = row.op
			}
		}
	}
	return api
}

func trait(base string) Trait {
	switch base {
	case "cuGraphNodeSetParams", "cuGraphMemcpyNodeSetParams", "cuGraphMemsetNodeSetParams",
		"cuGraphExecNodeSetParams", "cuGraphExecMemcpyNodeSetParams", "cuGraphExecMemsetNodeSetParams",
		"cuGraphExecChildGraphNodeSetParams", "cuGraphNodeSetEnabled":
		return SetsMemory
	case "cuGraphDestroyNode":
		return DropsNode
	case "cuStreamUpdateCaptureDependencies":
		return SetsDependencies
	}
	if strings.HasPrefix(base, "cuGraphAdd") && strings.HasSuffix(base, "Node") {
		return AddsNode
	}
	return Plain
}

// CutPerThread removes the suffix of a call's per-thread-stream spelling.
func CutPerThread(name string) (rest string, found bool) {
	if rest, found = strings.CutSuffix(name, "_ptsz"); found {
		return rest, true
	}
	return strings.CutSuffix(name, "_ptds")
}
