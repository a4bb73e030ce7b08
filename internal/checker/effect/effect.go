// Package effect names what a function may do, itself or through what it calls.
package effect

import (
	"strings"

	"github.com/graphvet/graphvet/internal/cudaapi"
)

// Set is a set of effects.
type Set uint32

// The effects.
const (
	CUDA        Set = 1 << iota // makes a CUDA call
	Begins                      // begins a capture
	Ends                        // ends one
	AsksStatus                  // asks whether a stream is capturing
	Works                       // queues work that a capture would record
	Computes                    // and that work is a kernel, not a copy
	Harms                       // makes a call that could break a capture, whatever its arguments
	Graphs                      // uses a graph or an executable
	Destroys                    // destroys a handle
	Frees                       // frees memory
	Creates                     // creates a stream
	Binds                       // makes a library's handle, or sets it up
	SetsContext                 // makes a context or a device current
	Native                      // calls native code that was not read, as a closed kernel library is
	Spawns                      // starts a goroutine, a timer or a server
	Overlaps                    // starts one that may make CUDA calls
	Finalizes                   // sets a finalizer
	Locks                       // takes or releases a lock or a pin
	Pins                        // pins or unpins its goroutine
	Signals                     // uses a channel, a wait group or the like
	Dynamic                     // calls a function value or through an interface
	Panics                      // panics on purpose
	HIP                         // makes a call of HIP, and not of CUDA itself
	Lends                       // uses lockedgraph or runtimeguard
)

// Contested is the effects without which overlapping goroutines break no rule about a handle.
const Contested = Begins | Ends | Graphs | Destroys | Lends

// Acts is the effects that can concern another goroutine or a capture that is not yet open.
const Acts = ^Panics

// Has reports whether e includes any of the effects.
func (e Set) Has(effects Set) bool { return e&effects != 0 }

// Of returns the effects of a CUDA call.
func Of(call cudaapi.Call) Set {
	e := CUDA | byOp[call.Op]
	if call.Hazard != cudaapi.Safe || call.Op.Probes() || call.Op == cudaapi.Legacy || call.Op == cudaapi.EventElapsed {
		e |= Harms
	}
	if strings.HasPrefix(call.Name, "hip") {
		e |= HIP
	}
	if call.Op == cudaapi.Submit && (call.Arg(cudaapi.Params) >= 0 || call.Arg(cudaapi.Handle) >= 0) {
		e |= Computes
	}
	return e
}

var byOp = map[cudaapi.Op]Set{
	cudaapi.BeginCapture: Begins, cudaapi.EndCapture: Ends, cudaapi.IsCapturing: AsksStatus, cudaapi.CaptureInfo: AsksStatus,
	cudaapi.Submit: Works, cudaapi.StreamCreate: Creates, cudaapi.Free: Frees, cudaapi.FreeAsync: Frees,
	cudaapi.StreamDestroy: Destroys, cudaapi.GraphDestroy: Graphs | Destroys, cudaapi.ExecDestroy: Graphs | Destroys,
	cudaapi.GraphUse: Graphs, cudaapi.GraphClone: Graphs, cudaapi.Instantiate: Graphs,
	cudaapi.ExecUpdate: Graphs, cudaapi.ExecUse: Graphs, cudaapi.Launch: Graphs,
	cudaapi.HandleCreate: Binds, cudaapi.HandleBind: Binds, cudaapi.HandleSettings: Binds,
	cudaapi.SetDevice: SetsContext, cudaapi.SetContext: SetsContext, cudaapi.PushContext: SetsContext, cudaapi.CreateContext: SetsContext,
}
