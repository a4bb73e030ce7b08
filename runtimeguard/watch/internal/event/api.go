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
	// OnStream is UsesStream, which is too slow to ask at every call.
	OnStream bool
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
	// Abandons is the note that Stream's capture is given up.
	Abandons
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
	return &API{Call: call, Trait: trait(base), OnStream: call.UsesStream() || call.Arg(cudaapi.Config) >= 0}
}

func trait(base string) Trait {
	switch base {
	case "cuGraphNodeSetParams", "cuGraphMemcpyNodeSetParams", "cuGraphMemsetNodeSetParams",
		"cuGraphExecNodeSetParams", "cuGraphExecMemcpyNodeSetParams", "cuGraphExecMemsetNodeSetParams",
		"cuGraphExecChildGraphNodeSetParams", "cuGraphNodeSetEnabled":
		return SetsMemory
	case Abandon:
		return Abandons
	case "cuGraphDestroyNode":
		return DropsNode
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
