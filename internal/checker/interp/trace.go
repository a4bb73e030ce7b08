package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// Trace is all that one run of a root function did. The rules read nothing else.
type Trace struct {
	Root *link.Func
	// Called is set if Root has been run from a caller, whose locks count.
	Called bool
	// Whole is set if no caller, seen or unseen, can have pinned Root's goroutine.
	Whole    bool
	Events   []*Event
	Captures []*Capture
	Leaks    []*Leak
	Buffers  []Buffer
	Misuses  []Misuse
	Homes    [][]string // each is the fields and globals that hold one stream
	Limits   []string   // why the trace is incomplete

	releases map[*Value][]*release
	messages map[*Value]*message
	known    map[knowledgeKey]knowledge
}

// Site is a statement in a frame. Inner is set if the statement is a call that
// was summarised: it is the site within that call.
type Site struct {
	Frame *Frame
	Node  *ir.Node
	Inner *Site
}

// Path returns the calls that lead from the root to the site, and the site itself.
func (s Site) Path() (path []Site) {
	for at := &s; at != nil; at = at.Inner {
		start := len(path)
		for step := *at; step.Frame != nil && step.Frame.Depth > 0; step = step.Frame.Caller {
			path = append(path, Site{Frame: step.Frame, Node: step.Node})
		}
		slices.Reverse(path[start:])
	}
	return path
}

// SameFrame reports whether the two sites are in one activation of a function.
func (s Site) SameFrame(o Site) bool { return s.Frame.id == o.Frame.id }

// ThreadKind says how a goroutine came to run.
type ThreadKind uint8

// The kinds of thread.
const (
	Caller ThreadKind = iota // the one that calls the root
	Goroutine
	Timer
	ContextCallback
	Handler
	Finalizer
)

// Thread is one goroutine.
type Thread struct {
	Kind   ThreadKind
	Parent *Thread
	Start  Site

	key    *Value
	origin *Moment // the parent, just before it started this one
	writes int
	calls  bool // it, or one that it started, made a CUDA call
}

// Moment is a point in a thread, with what orders it against other threads.
type Moment struct {
	Thread *Thread
	Seq    int
	Locks  []Lock

	released *pmap[bool]
	acquired *pmap[*acquisition]
	task     *task
}

// Lock is a mutex, a semaphore or a channel that is held.
type Lock struct {
	addr    *Value
	shared  bool
	section *section
}

// section is one holding of a lock.
type section struct{ unlocks []*Moment }

// Key names the lock across runs: the global or field that it is.
func (l Lock) Key() string { return l.addr.Holder() }

// Shared reports whether others may hold the lock at the same time, as with RLock.
func (l Lock) Shared() bool { return l.shared }

// Event is one CUDA call.
type Event struct {
	Moment
	Site Site
	Call cudaapi.Call

	// The operands, or nil. Stream is nil for the legacy stream.
	Stream, Event, Graph, Exec *Value
	StreamLocks                []Lock // of a launch: those that protect its stream alone
	Legacy                     bool   // it uses the legacy stream
	Relaxed                    bool   // its thread may have left the global capture mode

	Open     []*Open  // the captures that its goroutine has open
	Capture  *Capture // the one that it begins or ends
	Unpinned bool     // of an end: the goroutine was not pinned all the way from the begin
	Unjoined []*Event // of an end: the forks that have not come back

	Destroyed *Event // the earlier call that destroyed an operand
	Ended     *Event // of an end: the earlier end of the same capture
	Outside   *Event // of a wait in a capture: the event's record, made outside it
	Update    *Event // of a launch: the goroutine's update of the executable

	// Hedged is set for a call in a summarised function that depends on conditions which the summary has lost.
	Hedged bool
	// Murky is set for a call in a summarised function that coordinates with other goroutines.
	Murky bool

	failing  bool // it cleans up after a failure
	doubts   *Doubt
	operands []*Value
}

// Doubts returns what the call depends on, counting the branches that were
// taken after the time seq and in frames deeper than depth.
func (e *Event) Doubts(seq, depth int) DoubtKind { return e.doubts.kinds(seq, depth, e.operands) }

// Victim returns the handle that a destroy call destroys.
func (e *Event) Victim() *Value {
	switch e.Call.Op {
	case cudaapi.StreamDestroy:
		return e.Stream
	case cudaapi.GraphDestroy:
		return e.Graph
	case cudaapi.ExecDestroy:
		return e.Exec
	}
	return nil
}

// ModeUnknown is the Mode of a capture whose mode is not a constant.
const ModeUnknown = -1

// Capture is one stream capture.
type Capture struct {
	Begin    *Event
	Ends     []*Event
	Mode     int
	Blocking Answer // whether its stream synchronises with the legacy stream
	Pinned   bool   // its goroutine was pinned at the begin
	Guarded  bool   // lockedgraph or runtimeguard makes it

	mode   *Value
	graphs []*Value // what it yields, and the executables made from that
}

// Leak is a capture that some paths through a function leave open.
type Leak struct {
	Capture *Capture
	Owner   *Frame     // the function that should have ended it
	Returns []*ir.Node // in Owner; nil for the closing brace
	Panics  []Site
	Again   []Site // begins on the stream while it is still capturing
	Never   bool   // nothing ends it, and nothing else can
	Certain bool   // no path reaches one of Returns without the capture open
}

// Buffer is Go memory whose address a graph holds, and that nothing keeps alive or in place.
type Buffer struct {
	Use  *Event
	Name string
	Made Site

	object *Value
	in     *Capture
}

// ID tells v from the other values of its trace.
func (v *Value) ID() int { return int(v.id) }

// Distinct reports whether v and w are surely different handles.
func (v *Value) Distinct(w *Value) bool {
	return v != nil && w != nil && v != w && (v.kind == handle || w.kind == handle) && (v.traits|w.traits)&vague == 0
}
