// Package rules reads traces and reports faults, one file a rule. A rule
// reports only on evidence: the same object, a reason to overlap, no common
// exclusive lock and no ordering.
package rules

import (
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// Notes is what the rules tell a package's importers.
type Notes struct {
	Causes     []string // of the findings, silenced or not, so that no importer repeats them
	Finalizers []FinalizerCall
	Captures   []CaptureSite
	Homes      [][]string
}

// Result is what the rules found in one unit.
type Result struct {
	Findings []finding.Finding
	Captures []CaptureSite
	Notes    Notes
}

// checker holds what the rules share while they read one unit's traces.
type checker struct {
	Result
	*interp.Trace
	prog      *link.Program
	unit      *ir.Unit
	imported  map[string]*Notes
	causes    map[string]bool
	reported  map[reportKey]bool
	sites     map[siteKey]bool
	listed    map[finding.Position]bool
	ofTests   Notes // which importers do not see
	pairs     int
	looseEnds []*interp.Event // the trace's ends that match no begin of their goroutine
}

type reportKey struct {
	rule string
	pos  finding.Position
}

// Check runs every rule over the unit. The notes are those of all that it imports, at any depth.
func Check(prog *link.Program, in *interp.Interpreter, unit *ir.Unit, imported map[string]*Notes) Result {
	c := &checker{
		prog: prog, unit: unit, imported: imported, causes: map[string]bool{}, reported: map[reportKey]bool{},
		sites: map[siteKey]bool{}, listed: map[finding.Position]bool{},
	}
	for _, notes := range imported {
		for _, cause := range notes.Causes {
			c.causes[cause] = true
		}
	}
	in.Traces(unit, func(t *interp.Trace) {
		c.read(t)
		c.limits()
		c.leaks()
		c.threads()
		c.withinCaptures()
		c.destroyed()
		c.unjoined()
		c.goMemory()
		c.misuses()
		c.noteFinalizers()
		if !t.Called {
			c.acrossGoroutines()
		}
	})
	c.Trace = nil
	c.finalizers()
	return c.Result
}

func (c *checker) read(t *interp.Trace) {
	c.Trace, c.looseEnds, c.pairs = t, nil, 0
	threads := false
	for _, e := range t.Events {
		threads = threads || e.Thread.Parent != nil
		if e.Call.Op == cudaapi.EndCapture && e.Capture == nil && !inFinalizer(e) {
			c.looseEnds = append(c.looseEnds, e)
		}
	}
	if !threads {
		c.looseEnds = nil
	}
}

// notes returns where what the current trace shows is noted.
func (c *checker) notes() *Notes {
	if c.Trace != nil && c.Root.Flags&ir.InTest != 0 {
		return &c.ofTests
	}
	return &c.Notes
}
