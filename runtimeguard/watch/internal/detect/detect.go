// Package detect finds mistakes in a sequence of CUDA calls. It keeps a model of
// the driver's state, and makes no call of its own.
//
// Work on the device is ordered by vector clocks, one place in them for each stream
// (order.go). Each allocation remembers the accesses to it that may still be running
// (shadow.go), and a new access races with those that its clock does not include. A graph
// holds its nodes' accesses (nodes.go), and each launch makes them all (plan.go).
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
	// Possible asks for the findings that are not sure, too.
	Possible bool
	// Record is given each call once it has been taken in, with the answers that that
	// needed, while every other call waits.
	Record func(c *event.Call, exit bool)
	// Ledger is told of each open capture.
	Ledger Ledger
}

// Ledger keeps what is a fault if the process exits now, such as an open capture, where
// it can be read afterwards.
type Ledger interface {
	// Opened notes one. Equal sites have equal findings, apart from the three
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
	nodes    map[uint64]place  // those whose handles are known
	modes    map[uint64]uint32 // the threads that are not in global mode
	captures []*capture
	flights  []flight
	// contended is set by the first overlap. Until then the stack of a call in
	// flight is fetched by stopping the world; from then on, as the call enters.
	contended bool

	order
	contexts   map[uint64]*context
	setters    map[uint64]setter // by goroutine
	lastSetter setter
	failures   []*failure

	memory, freed index
	graves        []*allocation // a ring of those in freed
	lastGrave     int
	modules       map[uint64]*module
	uploads       []*pending
	losses        uint64 // counts the calls after which a graph may lack something
	handOuts      uint64

	reported, found map[site]bool
	unhandled       []report.Finding
}

// New returns a detector that has seen no call.
func New(config Config) *Detector {
	return &Detector{
		config:   config,
		streams:  table[stream]{kind: "stream"},
		events:   table[cudaEvent]{kind: "event"},
		graphs:   table[graph]{kind: "graph"},
		execs:    table[exec]{kind: "executable"},
		nodes:    map[uint64]place{},
		modes:    map[uint64]uint32{},
		contexts: map[uint64]*context{},
		setters:  map[uint64]setter{},
		modules:  map[uint64]*module{},
		reported: map[site]bool{},
		found:    map[site]bool{},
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
	if len(c.Accesses) > 0 || needsStack(c.API.Op) {
		c.Stack() // better taken while nobody waits
	}
	d.mu.Lock()
	defer d.unlock()
	if d.closed {
		return false
	}
	wantExit = d.enter(c) || yields(c)
	if d.config.Record != nil {
		d.config.Record(c, false)
	}
	return wantExit || d.config.Record != nil
}

func (d *Detector) enter(c *event.Call) (wantExit bool) {
	if d.takeNote(c) {
		return false
	}
	if len(d.failures) > 0 {
		d.checkRetry(c)
	}
	if !d.alive(c) {
		return false
	}
	intercepted := len(d.captures) > 0 && d.checkCaptures(c)
	wantExit = d.takeOff(c)
	switch op := c.API.Op; {
	case op == cudaapi.BeginCapture:
		d.begin(c)
	case op == cudaapi.ExchangeMode:
		d.switchMode(c)
	case choosesContext(op):
		d.madeCurrent(c, c.Target)
	case op == cudaapi.EventRecord:
		d.record(c)
	case op == cudaapi.ExecUpdate:
		d.updating(c)
	case op == cudaapi.Launch:
		d.launching(c)
	case op == cudaapi.Free, op == cudaapi.FreeAsync, c.API.Trait == event.Unmaps:
		wantExit = d.free(c)
	case destroys(op):
		d.destroy(c)
	}
	// A wait that a capture refuses has been reported, and the races that it leaves would be noise.
	return (!intercepted || isWait(c.API.Op)) && d.checkOrder(c) || wantExit
}

// takeNote reports whether the call is a note from the program.
func (d *Detector) takeNote(c *event.Call) bool {
	switch c.API.Trait {
	case event.Abandons:
		d.abandon(c)
	case event.HandsOut:
		d.handOut(c)
	case event.TakesBack:
		d.takeBack(c)
	default:
		return false
	}
	return true
}

// Exit takes in what a call did.
func (d *Detector) Exit(c *event.Call) {
	d.mu.Lock()
	defer d.unlock()
	if d.closed {
		return
	}
	d.exit(c)
	if d.config.Record != nil {
		d.config.Record(c, true)
	}
}

func (d *Detector) exit(c *event.Call) {
	f := d.land(c)
	d.awaited(c)
	if c.Failed() {
		d.checkContext(c)
	}
	switch op, trait := c.API.Op, c.API.Trait; {
	case op == cudaapi.EndCapture:
		d.ended(c)
	case c.Failed():
		d.undo(c, f)
		d.refused(c)
	case op == cudaapi.BeginCapture:
		if !legacyStream(c) {
			d.begin(c) // in case it won a race with the begin that entered first
		}
	case op == cudaapi.StreamCreate:
		s := &d.streams.create(c.Out).state
		if s.known, s.blocking = true, c.Flags&cudaapi.StreamNonBlocking == 0; trait != event.GreenStream {
			s.context = c.Context
		}
	case op == cudaapi.EventCreate:
		d.events.create(c.Out)
	case allocates(c.API):
		d.allocated(c)
	case op == cudaapi.Unload:
		d.unloaded(c)
	case op == cudaapi.Legacy:
		d.queued(c)
	case changesContext(c.API):
		d.contextChanged(c)
	default:
		d.changed(c)
	}
	if c.Lent != 0 {
		d.lent(c)
	}
}

// undo takes back what Enter assumed of a call that failed.
func (d *Detector) undo(c *event.Call, f flight) {
	d.notCaptured(c)
	d.unqueue(c)
	for _, a := range f.freeing {
		d.restore(a)
	}
	switch op := c.API.Op; {
	case op == cudaapi.BeginCapture:
		if m := d.memberOf(c); m != nil && m.capture.begun.id == c.ID {
			d.drop(m.capture)
		}
	case op == cudaapi.ExecUpdate:
		d.notUpdated(c)
	case op == cudaapi.Launch:
		d.notReplayed(c)
	case destroys(op):
		d.streams.revive(c.Stream, c.ID)
		d.events.revive(c.Event, c.ID)
		d.graphs.revive(c.Graph, c.ID)
		d.execs.revive(c.Exec, c.ID)
	}
}

// Tick tells the time, as a duration since any fixed moment. A capture's age
// counts from the first tick that finds it open. Tick reports whether the time mattered.
func (d *Detector) Tick(now time.Duration) (mattered bool) {
	d.mu.Lock()
	defer d.unlock()
	mattered = len(d.captures)+len(d.failures) > 0
	d.settleFailures(func(f *failure) (settled, faulty bool) {
		if !f.timed {
			f.timed, f.since = true, now
		}
		return now-f.since >= maxRetry, true
	})
	for _, cp := range d.captures {
		switch {
		case !cp.timed:
			cp.timed, cp.since = true, now
		case d.config.Deadline > 0 && now-cp.since >= d.config.Deadline && !cp.leaked:
			d.leak(cp, overdue(d.config.Deadline))
		}
	}
	return mattered
}

// Close reports the open captures, and the failed calls that were not tried again.
// Later calls are ignored.
func (d *Detector) Close() {
	d.mu.Lock()
	defer d.unlock()
	d.settleFailures(func(*failure) (settled, faulty bool) { return true, true })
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

func isWait(op cudaapi.Op) bool {
	return op == cudaapi.StreamWait || op == cudaapi.EventWait || op == cudaapi.DeviceWait
}

func needsStack(op cudaapi.Op) bool {
	return op == cudaapi.BeginCapture || op == cudaapi.Launch || destroys(op)
}

func allocates(api *event.API) bool {
	return api.Op == cudaapi.Alloc || api.Op == cudaapi.AllocAsync ||
		api.Trait == event.Registers || api.Trait == event.Maps || api.Trait == event.Lends
}

func changesContext(api *event.API) bool {
	return api.Op == cudaapi.CreateContext || api.Op == cudaapi.RetainContext ||
		api.Trait == event.DestroysContext || api.Trait == event.ReleasesPrimary || api.Trait == event.ResetsPrimary
}

// yields reports whether the call's results matter.
func yields(c *event.Call) bool {
	switch c.API.Op {
	case cudaapi.StreamCreate, cudaapi.EventCreate, cudaapi.GraphCreate, cudaapi.GraphClone, cudaapi.GraphUse,
		cudaapi.Instantiate, cudaapi.BeginCapture, cudaapi.EndCapture, cudaapi.CaptureInfo, cudaapi.Unload:
		return true
	}
	return allocates(c.API) || changesContext(c.API)
}
