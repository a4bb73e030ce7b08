// Package event describes a CUDA call in plain values. It is all that the
// detector knows of its sources: CUPTI, the simulator and stored traces.
package event

import (
	"cmp"
	"errors"
)

// Call is one call, on entry or on exit. A source may reuse it as soon as the
// Sink returns.
type Call struct {
	API *API `json:"-"`
	// ID pairs an exit with its entry. It is never 0.
	ID        uint64 `json:"id"`
	Goroutine uint64 `json:"goroutine"`
	Thread    uint64 `json:"thread"`
	Context   uint64 `json:"context,omitempty"` // the thread's current one

	Target    uint64 `json:"target,omitempty"` // a context that the call names
	Stream    uint64 `json:"stream,omitempty"`
	Event     uint64 `json:"event,omitempty"`
	LastEvent uint64 `json:"lastEvent,omitempty"` // the second of two
	Graph     uint64 `json:"graph,omitempty"`
	Child     uint64 `json:"child,omitempty"` // a graph that is copied into a node
	Exec      uint64 `json:"exec,omitempty"`
	Node      uint64 `json:"node,omitempty"`
	Module    uint64 `json:"module,omitempty"` // or library; for a launch, the kernel's
	Mode      uint32 `json:"mode,omitempty"`
	Flags     uint32 `json:"flags,omitempty"`
	Addr      uint64 `json:"addr,omitempty"` // of the memory that it frees, maps or registers
	Size      uint64 `json:"size,omitempty"` // of that, or of an allocation

	From  []uint64 `json:"from,omitempty"` // nodes, as the Trait says
	Nodes []uint64 `json:"nodes,omitempty"`

	NodeWork Work     `json:"work,omitempty"` // for the calls that take a node of any kind
	Kernel   string   `json:"kernel,omitempty"`
	Accesses []Access `json:"accesses,omitempty"`

	// The rest is set on exit.

	Result int32  `json:"result,omitempty"`
	Out    uint64 `json:"out,omitempty"` // the handle or address that it made
	// Lent is a graph that the call handed out, but that something else owns.
	// It is AnyGraph if there may be several.
	Lent uint64 `json:"lent,omitempty"`

	// Live is set if the call is being made right now, in this process.
	Live    bool     `json:"-"`
	Answers []Answer `json:"answers,omitempty"`

	// Recorded is the stack of a call that is not being made right now.
	Recorded *Stack `json:"-"`
	// Unwind, if set, is a faster Here.
	Unwind func() *Stack `json:"-"`
}

// AnyGraph is a value of Call.Lent.
const AnyGraph = 1

// WriteCombined is the flag of page-locked memory that the host reads very slowly.
const WriteCombined = 4

// External is the flag that turns an event's record or wait into a node.
const External = 1

// The driver's results that the watcher tells apart.
const (
	NoContext   = 201
	BadHandle   = 400
	NotReady    = 600
	Unsupported = 900
	Invalidated = 901
	Merge       = 902
	Unjoined    = 904
	Isolation   = 905
	Implicit    = 906
	Captured    = 907
	WrongThread = 908
)

// Failed reports whether the call, which has returned, did not do its work.
func (c *Call) Failed() bool { return c.Result != 0 && c.Result != NotReady }

// Work returns the kind of work that the call queues, or gives to a node.
func (c *Call) Work() Work { return cmp.Or(c.NodeWork, c.API.Work) }

// Stack returns the call's stack. Only the calling goroutine may ask, and the
// first answer costs more than the rest of watching the call.
func (c *Call) Stack() *Stack {
	switch {
	case c.Recorded != nil:
	case c.Unwind != nil:
		c.Recorded = c.Unwind()
	default:
		c.Recorded = Here()
	}
	return c.Recorded
}

// Sink takes calls, on the goroutines that make them.
type Sink interface {
	// Enter comes before the call has any effect. It reports whether Exit is
	// wanted even if the call does not fail.
	Enter(c *Call) (wantExit bool)
	// Exit comes after the call. A source may deliver exits that are not wanted,
	// and exits of calls that began before the sink was attached.
	Exit(c *Call)
}

// Source feeds calls to a sink until detach is called. What it has to say in the
// meantime goes to notice; an error that wraps ErrNotWatching means that it is blind.
type Source func(sink Sink, notice func(error)) (detach func(), err error)

// ErrDisturbed is wrapped by the notice that watching may change what the program does.
var ErrDisturbed = errors.New("the program cannot be watched safely")

// ErrNotWatching is wrapped by the reasons why a source can deliver no calls.
var ErrNotWatching = errors.New("nothing is being watched")
