package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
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
	// Unfollowed are the calls that may be made during a capture, and were not run.
	Unfollowed []Unfollowed
	// SecondCall is the begins and launches that the root makes when it is called again.
	SecondCall []*Event
	Exits      []Exit
	LeftOpen   []*Open // when the root returns
	Loans      []*Loan
	Refusals   []Refusal
	Entered    []*link.Func // each once
	Limits     []string     // why the trace is incomplete

	run      *run
	ends     []*state // in which the root returns
	alive    map[*Value]bool
	releases map[*Value][]*release
	messages map[*Value]*message
	known    map[knowledgeKey]knowledge
}

// Unfollowed is a call that was not run.
type Unfollowed struct {
	*Event
	Callees []*link.Func
	Unknown bool // it may reach other code too

	args []*Value
}

// Site is a statement in a frame.
type Site struct {
	Frame *Frame
	Node  *ir.Node
}

// Path returns the calls that lead from the root to the site, and the site itself.
func (s Site) Path() (path []Site) {
	for ; s.Frame != nil && s.Frame.Depth > 0; s = s.Frame.Caller {
		path = append(path, s)
	}
	slices.Reverse(path)
	return path
}

// ShortPath is Path without the middle, if it is very long and the other site lies above that.
func (s Site) ShortPath(other Site) []Site {
	if s.Frame.Depth <= limits.PathTop+limits.Chain || other.Frame.Depth >= limits.PathTop {
		return s.Path()
	}
	path := append(s.Frame.top.Path(), make([]Site, limits.Chain)...)
	for i := len(path) - 1; i >= limits.PathTop; i, s = i-1, s.Frame.Caller {
		path[i] = s
	}
	return path
}

// Common returns the index of the last frame that two paths share, or -1.
func Common(a, b []Site) int {
	i := 0
	for i < len(a) && i < len(b) && a[i].SameFrame(b[i]) {
		i++
	}
	return i - 1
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
	Child                      *Value     // a graph that it copies into another
	Handle                     *Value     // of a library; Stream is the one that it is bound to
	Arguments                  []Argument // that it puts in a graph
	StreamLocks                []Lock     // of a launch: those that protect its stream alone
	Legacy                     bool       // it uses the legacy stream
	External                   bool       // of a record or a wait: it is a node of the graph

	ThreadMode int      // what its thread has switched itself to
	Context    *Context // that its goroutine has made current, or nil
	Sets       *Context // that it makes current, or nil
	Executor   *Value   // the channel of the executor that makes it, or nil
	Failing    bool     // it cleans up after a failure

	Open     []*Open  // the captures that its goroutine has open
	Capture  *Capture // the one that it begins or ends
	Unpinned bool     // of an end: the goroutine was not pinned all the way from the begin
	Unjoined []*Event // of an end: the forks that have not come back

	Destroyed *Event   // the earlier call that destroyed an operand
	Ended     *Event   // of an end: the earlier end of the same capture
	Outside   *Event   // of a wait in a capture: the event's record, made outside it
	Update    *Event   // of a launch: the goroutine's update of the executable
	Replays   *Capture // of a launch: the capture that made the graph
	Previous  *Event   // of a launch: the one before, if nothing has updated the executable since

	conditions *Condition
	operands   []*Value
	heap       *pmap[*cell]
	locals     *pmap[*Value]
	marks      *pmap[*Event]
}

// DependsOn returns what the call depends on, counting the branches that were
// taken after the time seq and in frames deeper than depth.
func (e *Event) DependsOn(seq, depth int) ConditionKind {
	return e.conditions.kinds(seq, depth, e.operands)
}

// Frees returns the memory that the call frees, or nil.
func (e *Event) Frees() *Value { return e.operand(cudaapi.Memory) }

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

	// LikelyEnds are the ends, on a stream that could not be told from its own, that were taken to end it.
	LikelyEnds []*Event
	// EndHandedOn is set if a function that ends a capture was given to code that was not followed.
	EndHandedOn bool
	Graphs      []*Value            // what it yields, and the executables made from that
	Reads       []*Value            // the fields and globals that were read while it was open
	Followed    map[*link.Func]bool // the functions that were run while it was open

	read    map[*Value]bool
	holders map[*Value][]string
	fresh   bool // see isFresh
}

// ID tells v from the other values of its trace.
func (v *Value) ID() int { return int(v.id) }

// Distinct reports whether v and w are surely different handles.
func (v *Value) Distinct(w *Value) bool {
	return v != nil && w != nil && v != w && (v.kind == handle || w.kind == handle) && (v.traits|w.traits)&vague == 0
}

// IsHandle reports whether the run saw a CUDA call make v.
func (v *Value) IsHandle() bool { return v != nil && v.kind == handle }

// Collection returns the map or slice that v was read from, or nil, and whether a loop has read all of it.
func (v *Value) Collection() (of *Value, all bool) {
	for v != nil && (v.kind == content || v.kind == field && v.n == ir.Wrapped) {
		if v = v.a; v.kind == element {
			return v.a, v.ranged
		}
	}
	return nil, false
}

// Key returns the field or global that is at the address v.
func (v *Value) Key() string { return v.s }
