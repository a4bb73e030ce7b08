// Package detect finds mistakes in a sequence of CUDA calls. It keeps a model of
// the driver's state, and makes no call of its own.
//
// Walking a stack costs more than all the rest, so a call's stack is taken only
// if it is being reported or is likely to be the earlier side of a report.
package detect

import (
	"sync"
	"time"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// Config says where findings go. Any field may be zero.
type Config struct {
	// Deadline is how long a capture may stay open, by the times given to Tick.
	Deadline time.Duration
	// Ignore drops the findings for which it is true.
	Ignore func(report.Finding) bool
	// Write runs while every other call waits, so that none can crash the
	// process before the finding is out.
	Write func(report.Finding)
	// Handle runs after Write, with no lock held.
	Handle func(report.Finding)
	// Ledger is told of each open capture.
	Ledger Ledger
}

// Ledger keeps the open captures where they can be read after the process exits.
type Ledger interface {
	// Opened notes a capture. Equal sites have equal findings, apart from the three
	// numbers, so leak need be called only once for each. It returns nil for a
	// finding that is ignored.
	Opened(site uint64, leak func() *report.Finding, goroutine, thread, stream uint64) (slot int)
	// Closed forgets it.
	Closed(slot int)
}

// Detector is an event.Sink that reports mistakes.
type Detector struct {
	config Config

	mu       sync.Mutex
	closed   bool
	streams  table[stream]
	events   table[cudaEvent]
	graphs   table[graph]
	execs    table[exec]
	nodes    map[uint64]*object[graph] // the graph of each node that was added by hand
	modes    map[uint64]uint32         // the threads that are not in global mode
	captures []*capture
	memory   memory
	flights  []flight
	// contended is set by the first overlap. Until then the stack of a call in
	// flight is fetched by stopping the world; from then on, as the call enters.
	contended bool
	reported  map[place]bool
	unhandled []report.Finding
}

// New returns a detector that has seen no call.
func New(config Config) *Detector {
	return &Detector{
		config:   config,
		streams:  table[stream]{kind: "stream"},
		events:   table[cudaEvent]{kind: "event"},
		graphs:   table[graph]{kind: "graph"},
		execs:    table[exec]{kind: "executable"},
		nodes:    map[uint64]*object[graph]{},
		modes:    map[uint64]uint32{},
		reported: map[place]bool{},
	}
}

func (d *Detector) unlock() {
	found := d.unhandled
	d.unhandled = nil
	d.mu.Unlock()
	for _, f := range found {
		d.config.Handle(f)
	}
}

// Enter checks a call that is about to be made.
func (d *Detector) Enter(c *event.Call) (wantExit bool) {
	op := c.API.Op
	if op == cudaapi.BeginCapture || destroys(op) {
		c.Stack() // always needed, and better taken while nobody waits
	}
	d.mu.Lock()
	defer d.unlock()
	if d.closed {
		return false
	}
	if c.API.Trait == event.Abandons {
		d.abandon(c)
		return false
	}
	if !d.alive(c) {
		return yields(c)
	}
	if len(d.captures) > 0 {
		d.checkCaptures(c)
	}
	flying := d.takeOff(c)
	switch op {
	case cudaapi.BeginCapture:
		d.begin(c)
	case cudaapi.ExchangeMode:
		d.switchMode(c)
	case cudaapi.EventRecord:
		d.record(c)
	case cudaapi.ExecUpdate:
		d.updating(c)
	case cudaapi.Launch:
		d.launch(c)
	case cudaapi.Free, cudaapi.FreeAsync:
		flying = d.free(c)
	case cudaapi.StreamDestroy, cudaapi.EventDestroy, cudaapi.GraphDestroy, cudaapi.ExecDestroy:
		d.destroy(c)
	}
	return flying || yields(c)
}

// Exit takes in what a call did.
func (d *Detector) Exit(c *event.Call) {
	d.mu.Lock()
	defer d.unlock()
	if d.closed {
		return
	}
	f := d.land(c)
	if c.API.Op == cudaapi.EndCapture {
		d.ended(c)
		return
	}
	if c.Failed() {
		d.undo(c, f)
		d.refused(c)
		return
	}
	switch c.API.Op {
	case cudaapi.BeginCapture:
		if !legacyStream(c) {
			d.begin(c) // in case it won a race with the begin that entered first
		}
	case cudaapi.StreamCreate:
		s := d.streams.create(c.Out)
		s.state.known, s.state.blocking = true, c.Flags&cudaapi.StreamNonBlocking == 0
	case cudaapi.EventCreate:
		d.events.create(c.Out)
	case cudaapi.Alloc:
		d.memory.add(c.Out, c.Size)
	case cudaapi.AllocAsync:
		if d.memberOf(c) == nil { // a captured allocation belongs to the graph
			d.memory.add(c.Out, c.Size)
		}
	default:
		d.changed(c)
	}
	if c.Lent != 0 {
		d.lent(c.Lent)
	}
}

// undo takes back what Enter assumed of a call that failed.
func (d *Detector) undo(c *event.Call, f flight) {
	switch op := c.API.Op; {
	case op == cudaapi.BeginCapture:
		if m := d.memberOf(c); m != nil && m.capture.begun.id == c.ID {
			d.drop(m.capture)
		}
	case op == cudaapi.ExecUpdate:
		d.notUpdated(c)
	case destroys(op):
		d.streams.revive(c.Stream, c.ID)
		d.events.revive(c.Event, c.ID)
		d.graphs.revive(c.Graph, c.ID)
		d.execs.revive(c.Exec, c.ID)
	case f.freeing != nil:
		d.memory.restore(f.freeing)
	case op.Recorded():
		if m := d.memberOf(c); m != nil {
			m.capture.inexact, m.capture.uses = true, nil
		}
	}
}

// Tick tells the time, as a duration since any fixed moment. A capture's age
// counts from the first tick that finds it open, which Tick reports.
func (d *Detector) Tick(now time.Duration) (capturing bool) {
	d.mu.Lock()
	defer d.unlock()
	for _, cp := range d.captures {
		switch {
		case !cp.timed:
			cp.timed, cp.since = true, now
		case d.config.Deadline > 0 && now-cp.since >= d.config.Deadline && !cp.leaked:
			d.leak(cp, overdue(d.config.Deadline))
		}
	}
	return len(d.captures) > 0
}

// Close reports the captures that are still open. Later calls are ignored.
func (d *Detector) Close() {
	d.mu.Lock()
	defer d.unlock()
	for _, cp := range d.captures {
		if !cp.leaked {
			d.leak(cp, openAtExit)
		}
	}
	d.captures, d.closed = nil, true
}

func destroys(op cudaapi.Op) bool {
	return op == cudaapi.StreamDestroy || op == cudaapi.EventDestroy || op == cudaapi.GraphDestroy || op == cudaapi.ExecDestroy
}

// yields reports whether the call's results matter.
func yields(c *event.Call) bool {
	switch c.API.Op {
	case cudaapi.StreamCreate, cudaapi.EventCreate, cudaapi.Alloc, cudaapi.AllocAsync,
		cudaapi.GraphCreate, cudaapi.GraphClone, cudaapi.GraphUse, cudaapi.Instantiate,
		cudaapi.BeginCapture, cudaapi.EndCapture, cudaapi.CaptureInfo:
		return true
	}
	return false
}
