// Package rules reads traces and reports faults. Each rule is one file, and is
// listed in the registry below. A finding is certain if a trace shows it with
// nothing on the way that could know better, and possible otherwise.
package rules

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/reach"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// rule is one check. Either function may be nil.
type rule struct {
	id    string
	trace func(*checker) // reads the current trace
	unit  func(*checker) // reads the notes, once all of the unit's traces have been read
}

// The rules run in this order. A race on an object comes first, since it is the cause of what else goes wrong with that object.
var registry = []rule{
	{ruleid.Limit, (*checker).limits, nil},
	{ruleid.GraphRace, (*checker).graphRaces, nil},
	{ruleid.CaptureLeak, (*checker).leaks, nil},
	{ruleid.CaptureThread, (*checker).threads, nil},
	{ruleid.StreamWriter, (*checker).writers, (*checker).unlockedSiblings},
	{ruleid.CaptureProbe, (*checker).probes, nil},
	{ruleid.CaptureUnsafe, (*checker).unsafeCalls, nil},
	{ruleid.UpdateLaunch, (*checker).splitUpdates, nil},
	{ruleid.UseAfterDestroy, (*checker).usesAfterDestroy, (*checker).siblingsFree},
	{ruleid.CaptureUnjoined, (*checker).unjoined, nil},
	{ruleid.CaptureGoMem, (*checker).goMemory, nil},
	{ruleid.HandleEscape, (*checker).escapes, nil},
	{ruleid.CaptureFrozen, (*checker).frozenValues, nil},
	{ruleid.ThreadContext, (*checker).contexts, nil},
	{ruleid.CaptureFinalizer, (*checker).noteFinalizers, (*checker).finalizers},
}

// Notes is what the rules tell a package's importers.
type Notes struct {
	Causes     []string // of the findings, silenced or not, so that no importer repeats them
	Finalizers []FinalizerCall
	Captures   []CaptureSite
	Aliases    [][]string // sets of fields that hold one stream
}

// Result is what the rules found from the roots in one unit.
type Result struct {
	Findings []finding.Finding // some may be placed in other units
	Listings []*Listing
	Unpaired []Unpaired
	Notes    Notes
	Debug    string
}

// Options say where findings may stand, and what is wanted beside them.
type Options struct {
	Reportable             func(path string) bool
	Inventory, Traces, Why bool
}

// Engine applies the rules to the units of one program.
type Engine struct {
	Options
	prog          *link.Program
	graph         *reach.Graph
	interp        *interp.Interpreter
	launches      *reach.Search
	ownMemory     walk
	hazards       map[hazardKey]*hazard
	handleHazards map[handleKey]*handleHazard
	seen          map[cudaapi.Op]bool
}

// New returns an engine for the program.
func New(prog *link.Program, opts Options) *Engine {
	graph := reach.New(prog)
	e := &Engine{
		Options: opts, prog: prog, graph: graph, interp: interp.New(prog, graph), seen: map[cudaapi.Op]bool{},
		hazards: map[hazardKey]*hazard{}, handleHazards: map[handleKey]*handleHazard{},
		launches: graph.NewSearch(func(c *reach.Call) bool { return c.Launches }),
	}
	e.ownMemory = e.newWalk(func(c *reach.Call) bool { return graph.RecordsOwnMemory(c) != nil })
	return e
}

// Recognises reports whether a trace has made a call with the operation, or a function of the unit is seen to.
func (e *Engine) Recognises(unit *ir.Unit, op cudaapi.Op) bool {
	return e.seen[op] || slices.ContainsFunc(unit.Funcs, func(f *ir.Func) bool {
		fn := e.prog.Func(f.Name)
		return e.prog.Own(fn).Has(effect.CUDA) && slices.ContainsFunc(e.graph.Calls(fn), func(call *reach.Call) bool {
			return slices.ContainsFunc(call.CUDA, func(made cudaapi.Call) bool { return made.Op == op })
		})
	})
}

// checker holds what the rules share while they read one unit's traces.
type checker struct {
	*Engine
	Result
	reading
	rule       string // the one that is running
	unit       *ir.Unit
	imported   map[string]*Notes
	causes     map[string]bool
	reported   map[reportKey]int   // index into Findings
	inCaptures map[*link.Func]bool // the functions that have been run inside a capture
	held       []heldMemory
	ofTests    Notes // which importers do not see
}

// reading is the current trace, and what has been worked out from it for more than one rule.
type reading struct {
	*interp.Trace
	pairs      int
	looseEnds  []*interp.Event // the ends that match no begin of their goroutine
	shared     []*interp.Event // the calls that are compared across goroutines
	windows    []window
	intrusions []intrusion
	meetings   []meeting
	raced      map[*interp.Value]bool
	recorded   map[*interp.Capture][]*interp.Event
	verdicts   map[weighing]string // under Options.Why
}

// Check runs every rule over the unit. The notes are those of all that it imports, at any depth.
func (e *Engine) Check(unit *ir.Unit, imported map[string]*Notes) Result {
	c := &checker{Engine: e, unit: unit, imported: imported, causes: map[string]bool{}, reported: map[reportKey]int{}, inCaptures: map[*link.Func]bool{}}
	for _, notes := range imported {
		for _, cause := range notes.Causes {
			c.causes[cause] = true
		}
	}
	e.interp.Traces(unit, func(t *interp.Trace) {
		c.read(t)
		c.listCaptures()
		for _, r := range registry {
			c.run(r.id, r.trace)
		}
		c.explain()
	})
	c.reading = reading{}
	for _, r := range registry {
		c.run(r.id, r.unit)
	}
	return c.Result
}

func (c *checker) run(id string, check func(*checker)) {
	if c.rule = id; check != nil {
		check(c)
	}
}

func (c *checker) read(t *interp.Trace) {
	c.reading = reading{Trace: t, raced: map[*interp.Value]bool{}, recorded: map[*interp.Capture][]*interp.Event{}, verdicts: map[weighing]string{}}
	for _, e := range t.Events {
		c.seen[e.Call.Op] = true
		if in := e.In(); in != nil && e.Call.Op.IsWork() {
			c.recorded[in.Capture] = append(c.recorded[in.Capture], e)
		}
	}
	c.compareGoroutines()
	c.findMeetings()
}

// notes returns where what the current trace shows is noted.
func (c *checker) notes() *Notes {
	if c.Trace != nil && c.Root.Flags&ir.InTest != 0 {
		return &c.ofTests
	}
	return &c.Notes
}
