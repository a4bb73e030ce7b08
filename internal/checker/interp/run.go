// Package interp runs functions abstractly and records what they do to CUDA
// objects, in which goroutine, under which locks and in which order.
//
// Calls are run in place, so that closures, deferred calls, flags and helpers
// need no special cases; large functions are summarised once instead. Nothing
// is assumed about code that is not followed except that it might do anything
// that would excuse a fault.
package interp

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// The budget of one pass, in statements: a base, and so many for each unit of the root's cost.
const (
	baseSteps    = 300_000
	stepsPerCost = 50
	maxPasses    = 4
)

// What a trace says when it reaches a limit.
var (
	limitSteps    = fmt.Sprintf("it takes more than %d steps", baseSteps)
	limitPaths    = fmt.Sprintf("more than %d paths differ in their captures, locks or deferred calls", maxPaths)
	limitThreads  = fmt.Sprintf("it starts more than %d goroutines", maxThreads)
	limitMessages = fmt.Sprintf("one loop receives more than %d different messages", maxMessages)
	limitEvents   = fmt.Sprintf("its callers see only the first %d of its different CUDA calls", maxSummary)
)

// Interpreter runs the functions of one program.
type Interpreter struct {
	prog           *link.Program
	summaries      map[*link.Func]*summary
	summarisingNow map[*link.Func]bool
	loopMatters    map[*ir.Node]bool
}

// New returns an interpreter for the program.
func New(prog *link.Program) *Interpreter {
	return &Interpreter{
		prog: prog, summaries: map[*link.Func]*summary{}, summarisingNow: map[*link.Func]bool{},
		loopMatters: map[*ir.Node]bool{},
	}
}

// run is one pass over a root.
type run struct {
	*Interpreter
	*table
	goroutine
	lessons
	before lessons // of the pass before

	root        *link.Func
	trace       *Trace
	frame       *Frame
	summarising bool
	clock       int
	spent       int  // of the allowance
	coordinates bool // it has locked, sent or used an atomic variable
	steps       int
	budget      int
	calls       int    // how many CUDA calls have been made
	last        *Event // the latest of them
	statusKept  bool   // the latest begin's status was not thrown away
	concurrent  bool   // a goroutine has been started
	unbalanced  bool   // a lock or pin of the root's caller has been released
	nesting     int
	dispatching int
	panics      *Site
	entered     []*link.Func

	threads   map[*Value]*Thread
	parallel  map[*Value]bool // subtests, by their thread's key
	sections  map[*Value]*section
	captures  map[*Value]*Capture
	origins   map[*Value]*Capture // of graphs and executables
	leaks     map[*Capture]*Leak
	firstUse  map[[2]*Value]ir.Op
	taken     map[*Value]int
	pinned    map[*Value][]*Value // by Pinner
	keptAlive map[*Value]int
	kept      []*Value // given to code that was not followed
	handlers  []handler
	signals   []signal
	loans     []*loan
}

// goroutine is the part of a run that belongs to the thread that is running.
type goroutine struct {
	thread     *Thread
	active     map[*link.Func]int
	cursor     *cursor
	repeated   int
	unwinding  *unwinding
	forwarding *forwarding
}

// lessons are what a pass learns about later code, for the next pass to use in earlier goroutines.
type lessons struct {
	sent     map[*Value][]*message
	releases map[*Value][]*release
	flags    map[*Value]*flag
	watched  map[*Value]bool
	lockLike map[*Value]ir.Op
	closes   map[*Value]bool
}

func (l lessons) size() (n int) {
	for _, list := range l.sent {
		n += len(list)
	}
	return n + len(l.releases) + len(l.flags) + len(l.watched) + len(l.lockLike)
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

func (r *run) visit(fn *link.Func) {
	if len(r.entered) == 0 || r.entered[len(r.entered)-1] != fn {
		r.entered = append(r.entered, fn)
	}
}

// outcome is the last pass over a root, with the states in which it returned.
type outcome struct {
	*run
	ends []*state
	args []*Value
}

// interpret runs root until a pass learns nothing new.
func (in *Interpreter) interpret(root *link.Func, summarising bool) outcome {
	values := newTable()
	var before lessons
	for pass := 1; ; pass++ {
		r := in.newRun(root, values, before)
		r.summarising = summarising
		out := r.start()
		if !r.worthAnotherPass() || pass == maxPasses || pass > 1 && r.size() == before.size() || r.steps > r.budget {
			return out
		}
		before = r.lessons
	}
}

// worthAnotherPass reports whether goroutines make, or may yet make, calls that a rule compares.
func (r *run) worthAnotherPass() bool {
	if !r.concurrent {
		return false
	}
	for _, messages := range r.sent {
		if slices.ContainsFunc(messages, func(m *message) bool { return !m.value.isScalar() }) && r.before.sent == nil {
			return true
		}
	}
	return slices.ContainsFunc(r.trace.Events, func(e *Event) bool {
		return !e.Murky && (e.Capture != nil && !e.Hedged || e.Thread.Parent != nil && e.Thread.Kind != Finalizer && (e.Graph != nil || e.Exec != nil || !e.Hedged))
	})
}

func (in *Interpreter) newRun(root *link.Func, values *table, before lessons) *run {
	r := &run{
		Interpreter: in, table: values, before: before, root: root, budget: baseSteps + stepsPerCost*min(in.prog.Cost(root), 1<<20),
		trace: &Trace{Root: root, releases: map[*Value][]*release{}, messages: map[*Value]*message{}, known: map[knowledgeKey]knowledge{}},
		lessons: lessons{
			sent: map[*Value][]*message{}, flags: map[*Value]*flag{}, watched: map[*Value]bool{},
			lockLike: map[*Value]ir.Op{}, closes: map[*Value]bool{},
		},
		threads: map[*Value]*Thread{}, sections: map[*Value]*section{}, captures: map[*Value]*Capture{},
		origins: map[*Value]*Capture{}, leaks: map[*Capture]*Leak{}, firstUse: map[[2]*Value]ir.Op{},
		parallel: map[*Value]bool{}, taken: map[*Value]int{}, pinned: map[*Value][]*Value{}, keptAlive: map[*Value]int{},
	}
	r.releases = r.trace.releases
	top := r.name("root", nil, nil)
	r.goroutine = goroutine{thread: &Thread{key: top}, active: map[*link.Func]int{}}
	r.frame = &Frame{Func: root, id: top, scope: top, statement: outside}
	return r
}

// outside stands for the unknown code that calls a root.
var outside = ir.NewCall(ir.Pos{}, ir.Expr(ir.Unknown), nil, nil)

func (r *run) start() outcome {
	root, st := r.root, &state{}
	args := r.parameters(root, 0)
	if root.Flags&ir.OnMainThread != 0 {
		st.pins = 1
	}
	if root.Flags&ir.Handler != 0 && !r.summarising {
		r.handlers = []handler{{callee: r.closure(root.Name, args[:len(args)-2]...)}}
		r.serve(st, outside)
		return outcome{r, []*state{st}, args}
	}
	var ends []*state
	for _, end := range r.enter(st, outside, root, args) {
		if end.panicked == nil {
			ends = append(ends, end)
		} else if r.panics == nil {
			r.panics = end.panicked
		}
	}
	if len(ends) > 0 {
		r.conclude(ends, args)
	}
	return outcome{r, ends, args}
}

func (r *run) parameters(fn *link.Func, call int) []*Value {
	args := make([]*Value, fn.Captured+len(fn.Params))
	for i := range args {
		key := valueKey{kind: param, n: int64(i + call<<16)}
		if i >= fn.Captured {
			key.s = fn.Params[i-fn.Captured]
		}
		args[i] = r.intern(key, fromParam)
	}
	return args
}

// conclude judges what is left when the root returns.
func (r *run) conclude(ends []*state, args []*Value) {
	if len(r.handlers) > 0 {
		r.serve(ends[0].clone(), outside)
	}
	if !r.summarising {
		r.useAsClient(ends, args)
	}
	needed := len(r.trace.Buffers) > 0 || r.prog.Effects(r.root).Has(link.Creates) && (r.root.Flags&ir.InTest == 0 || len(r.trace.Captures) > 0)
	if !needed {
		return
	}
	alive := map[*Value]bool{}
	for _, end := range ends {
		for v := range r.reachable(end, slices.Concat(end.results, r.kept)) {
			alive[v] = true
		}
	}
	r.settleBuffers(ends, alive)
	r.noteHomes(ends)
	for _, end := range ends {
		for _, o := range end.open {
			if stream := o.members[0].value; stream.kind == handle && !alive[stream] && !o.unsure && len(o.Ends) == 0 {
				r.leak(o.Capture, o.Begin.Site.Path()[0].Frame).Never = true
			}
		}
	}
}
