package interp

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/reach"
)

// What a trace says when it reaches a limit.
var (
	limitSteps    = fmt.Sprintf("it takes more than %d steps", limits.Steps)
	limitPaths    = fmt.Sprintf("more than %d paths differ in their captures, locks or deferred calls", limits.Paths)
	limitThreads  = fmt.Sprintf("it starts more than %d goroutines", limits.Threads)
	limitMessages = fmt.Sprintf("one loop receives more than %d different messages", limits.Messages)
)

// Interpreter runs the functions of one program.
type Interpreter struct {
	prog        *link.Program
	reach       *reach.Graph
	loopMatters map[*ir.Node]bool
	standIns    map[*ir.Node]*ir.Node        // see standIn
	beginners   map[[2]*ir.Node][]*link.Func // the roots that have come to a begin, by way of a call
	followers   map[callContext][]*link.Func // the roots that have followed a call
}

// New returns an interpreter for the program.
func New(prog *link.Program, graph *reach.Graph) *Interpreter {
	return &Interpreter{
		prog: prog, reach: graph, loopMatters: map[*ir.Node]bool{}, standIns: map[*ir.Node]*ir.Node{}, followers: map[callContext][]*link.Func{},
		beginners: map[[2]*ir.Node][]*link.Func{},
	}
}

// run is one pass over a root.
type run struct {
	*Interpreter
	*table
	goroutine
	fixpoint
	previous fixpoint // of the pass before

	root        *link.Func
	trace       *Trace
	frame       *Frame
	clock       int
	steps       int
	budget      int
	calls       int    // how many CUDA calls have been made
	last        *Event // the latest of them
	statusKept  bool   // the latest begin's status was not thrown away
	concurrent  bool   // a goroutine has been started
	contested   bool   // and it may make CUDA calls
	nesting     int
	dispatching int

	runs       map[*link.Func]int // how often each function has been entered
	skips      []skip
	lastWrites map[string]lastWrite
	unfollowed map[unfollowedKey]bool
	tested     map[*ir.Node]*Value // the latest condition of each branch outside any capture
	largest    map[*ir.Node]request

	threads   map[*Value]*Thread
	parallel  map[*Value]bool // subtests, by their thread's key
	sections  map[*Value]*section
	captures  map[*Value]*Capture
	origins   map[*Value]*Capture // of graphs and executables
	recorded  map[*Value]bool     // the memory that graphs hold
	firstUse  map[[2]*Value]ir.Op
	taken     map[*Value]int
	pinned    map[*Value][]*Value // by Pinner
	keptAlive map[*Value]int
	kept      []*Value // given to code that was not followed
	handlers  []handler
	loans     []*Loan
}

// goroutine is the part of a run that belongs to the thread that is running.
type goroutine struct {
	thread     *Thread
	active     map[*link.Func]int
	cursor     *cursor
	repeated   int
	firstStep  int
	unwinding  *unwinding
	forwarding *forwarding
	executor   *Value // the channel whose job is being run
}

// fixpoint is what a pass learns about later code, for the next pass to use in
// earlier goroutines. Passes are repeated until it stops growing.
type fixpoint struct {
	sent      map[*Value][]*message
	releases  map[*Value][]*release
	flags     map[*Value]*flag
	watched   map[*Value]bool
	lockLike  map[*Value]ir.Op
	closes    map[*Value]bool
	workers   map[*Value][]worker // of each channel
	executors map[*Value]bool     // the channels whose jobs are run where they are sent
	captured  bool
}

func (l fixpoint) size() (n int) {
	for _, list := range l.sent {
		n += len(list)
	}
	return n + len(l.releases) + len(l.flags) + len(l.watched) + len(l.lockLike) + len(l.executors)
}

func (r *run) tick() int {
	r.clock++
	return r.clock
}

func (r *run) limit(why string) {
	if !slices.Contains(r.trace.Limits, why) {
		r.trace.Limits = append(r.trace.Limits, why)
	}
}

// interpret runs root until a pass learns nothing new.
func (in *Interpreter) interpret(root *link.Func) *Trace {
	values := newTable()
	var previous fixpoint
	for pass := 1; ; pass++ {
		r := in.newRun(root, values, previous)
		r.start()
		if !r.worthAnotherPass() || pass == limits.Passes || pass > 1 && r.size() == previous.size() || r.steps > r.budget {
			return r.trace
		}
		previous = r.fixpoint
		previous.captured = len(r.trace.Captures) > 0
	}
}

// worthAnotherPass reports whether goroutines make, or may yet make, calls that a rule compares.
func (r *run) worthAnotherPass() bool {
	if !r.contested {
		return false
	}
	for _, messages := range r.sent {
		if slices.ContainsFunc(messages, func(m *message) bool { return !m.value.isScalar() }) && r.previous.sent == nil && (r.steps < limits.FarSteps/4 || r.prog.IsNarrow(r.root)) {
			return true
		}
	}
	contested, started := false, false
	for _, e := range r.trace.Events {
		contested = contested || effect.Of(e.Call).Has(effect.Contested|effect.SetsContext)
		started = started || e.Thread.Parent != nil && e.Thread.Kind != Finalizer
	}
	started = started || slices.ContainsFunc(r.trace.Unfollowed, func(u Unfollowed) bool { return u.Thread.Parent != nil })
	return r.prog.IsNarrow(r.root) && (started || len(r.trace.Captures) > 0) || started && contested
}

func (in *Interpreter) newRun(root *link.Func, values *table, previous fixpoint) *run {
	r := &run{
		Interpreter: in, table: values, previous: previous, root: root, budget: limits.Steps,
		fixpoint: fixpoint{
			sent: map[*Value][]*message{}, flags: map[*Value]*flag{}, watched: map[*Value]bool{},
			lockLike: map[*Value]ir.Op{}, closes: map[*Value]bool{}, workers: map[*Value][]worker{}, executors: map[*Value]bool{},
		},
		runs: map[*link.Func]int{}, lastWrites: map[string]lastWrite{}, unfollowed: map[unfollowedKey]bool{}, tested: map[*ir.Node]*Value{},
		largest: map[*ir.Node]request{}, threads: map[*Value]*Thread{}, sections: map[*Value]*section{}, captures: map[*Value]*Capture{},
		origins: map[*Value]*Capture{}, recorded: map[*Value]bool{}, firstUse: map[[2]*Value]ir.Op{},
		parallel: map[*Value]bool{}, taken: map[*Value]int{}, pinned: map[*Value][]*Value{}, keptAlive: map[*Value]int{},
	}
	r.trace = &Trace{Root: root, run: r, releases: map[*Value][]*release{}, messages: map[*Value]*message{}, known: map[knowledgeKey]knowledge{}}
	r.releases = r.trace.releases
	top := r.name("root", nil, nil)
	r.goroutine = goroutine{thread: &Thread{key: top}, active: map[*link.Func]int{}}
	r.frame = &Frame{Func: root, id: top, scope: top, statement: outside}
	return r
}

// outside stands for the unknown code that calls a root.
var outside = ir.NewCall(ir.Pos{}, ir.Expr(ir.Unknown), nil, nil)

func (r *run) start() {
	root, st := r.root, &state{}
	args := r.parameters(root, 0)
	if root.Flags&ir.OnMainThread != 0 {
		st.pins = 1
	}
	if root.Flags&ir.Handler != 0 {
		r.handlers = []handler{{callee: r.closure(root.Name, args[:len(args)-2]...)}}
		r.serve(st, outside)
		return
	}
	ends := slices.DeleteFunc(r.enter(st, r.standIn(outside), root, args), func(end *state) bool { return end.panicked != nil })
	if len(ends) == 0 {
		return
	}
	r.trace.ends = ends
	for _, end := range ends {
		r.trace.LeftOpen = append(r.trace.LeftOpen, end.open...)
	}
	if len(r.handlers) > 0 {
		r.serve(ends[0].clone(), outside)
	}
	if ends = slices.DeleteFunc(slices.Clone(ends), func(end *state) bool { return end.failed }); len(ends) > 0 {
		r.useAsClient(ends, args)
		r.callAgain(ends, args)
	}
}

// callShift keeps apart the parameters of the calls that one run makes from outside.
const callShift = 16

func (r *run) parameters(fn *link.Func, call int) []*Value {
	args := make([]*Value, fn.Captured+len(fn.Params))
	for i := range args {
		key := valueKey{kind: param, n: int64(i + call<<callShift)}
		if i >= fn.Captured {
			key.s = fn.Params[i-fn.Captured]
		}
		args[i] = r.intern(key, fromParam)
	}
	return args
}
