package detect

import (
	"slices"
	"time"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// clock is a vector clock: for each timeline, how much of its work comes before.
type clock []uint64

func (c clock) at(i int) uint64 {
	if i < len(c) {
		return c[i]
	}
	return 0
}

func (c *clock) raise(i int, tick uint64) {
	if i >= len(*c) {
		*c = append(*c, make(clock, i+1-len(*c))...)
	}
	(*c)[i] = max((*c)[i], tick)
}

func (c *clock) merge(other clock) {
	if len(other) > len(*c) {
		c.raise(len(other)-1, 0)
	}
	for i, n := range other {
		(*c)[i] = max((*c)[i], n)
	}
}

func (c clock) includes(e epoch) bool { return c.at(e.line) >= e.tick }

func (c clock) covers(other clock) bool {
	for i, n := range other {
		if n > c.at(i) {
			return false
		}
	}
	return true
}

// epoch is one piece of work: the tick-th on a timeline.
type epoch struct {
	line int
	tick uint64
}

// timeline is the work of one stream, outside captures.
type timeline struct {
	index    int
	clock    clock // of its latest work
	context  *context
	blocking bool // it takes turns with the context's legacy stream, or may
	// adrift is set if the stream may belong to another context than it was used in.
	adrift bool
}

func (t *timeline) now() epoch { return epoch{t.index, t.clock.at(t.index)} }

// order is the happens-before relation of the work on all devices.
//
// Go's own synchronization is not seen, so there is one clock for the whole host: what any
// goroutine has waited for comes before all work that is queued afterwards.
type order struct {
	lines   []*timeline
	retired []*timeline // of destroyed streams, oldest first
	done    clock       // the work that the host has waited for
	known   clock       // that, and the work that the host may have had a signal of
	holds   []hold
	waits   []wait
}

// hold is unfinished work of the kind event.Signal or event.Gate, on one timeline.
// It may keep later work waiting for something that is not seen.
type hold struct {
	first, last epoch
	work        event.Work
}

// wait is a call in progress that returns when some work is done.
type wait struct {
	id    uint64
	clock clock
}

// maxRetired bounds the destroyed streams whose work nobody has waited for.
const maxRetired = 256

// newLine reuses the place in the clocks of a destroyed stream, once its work is done.
func (o *order) newLine(in *context, blocking bool) *timeline {
	t := &timeline{index: len(o.lines), context: in, blocking: blocking}
	i := slices.IndexFunc(o.retired, func(old *timeline) bool { return o.known.includes(old.now()) })
	if i < 0 && len(o.retired) >= maxRetired {
		i = 0
	}
	if i < 0 {
		o.lines = append(o.lines, t)
		return t
	}
	last := o.retired[i].now()
	o.retired = slices.Delete(o.retired, i, i+1)
	o.known.raise(last.line, last.tick)
	o.done.raise(last.line, last.tick)
	t.index, o.lines[last.line] = last.line, t
	t.clock.raise(last.line, last.tick)
	return t
}

// before reports whether the work e is over when work with the clock starts.
func (o *order) before(e epoch, c clock) bool { return c.includes(e) || o.known.includes(e) }

// catchUp makes the timeline follow what the legacy stream's rules put before its next work.
func (t *timeline) catchUp() {
	if t == t.context.legacy {
		t.clock.merge(t.context.blocking)
	} else if t.blocking && t.context.legacy != nil {
		t.clock.merge(t.context.legacy.clock)
	}
}

// advance adds a piece of work, after all that the timeline follows by now.
func (t *timeline) advance() {
	t.catchUp()
	t.clock.raise(t.index, t.clock.at(t.index)+1)
	if t.blocking {
		t.context.blocking.merge(t.clock)
	}
}

// held reports whether work with the clock may be waiting behind unfinished work of the kind.
func (o *order) held(c clock, kind event.Work) bool {
	return slices.ContainsFunc(o.holds, func(h hold) bool { return h.work >= kind && c.includes(h.first) })
}

// signal takes in the timeline's latest work, which is an event.Signal or an event.Gate.
func (d *Detector) signal(c *event.Call, t *timeline, kind event.Work) {
	now := t.now()
	if i := slices.IndexFunc(d.holds, func(h hold) bool { return h.first.line == now.line && h.work == kind }); i >= 0 {
		d.holds[i].last = now
	} else {
		d.holds = append(d.holds, hold{now, now, kind})
	}
	d.known.merge(t.clock)
	d.settleUploads(c)
}

// lineOf returns the timeline of the call's stream.
func (d *Detector) lineOf(c *event.Call) *timeline {
	if legacyStream(c) {
		in := d.context(c.Context)
		if in.legacy == nil {
			in.legacy = d.newLine(in, false)
		}
		return in.legacy
	}
	s := &d.streamOf(c).state
	if s.line == nil {
		s.line = d.newLine(d.context(d.contextOf(c)), s.blocking || !s.known)
		s.line.adrift = s.context == 0
	}
	return s.line
}

// await notes that the call returns only when the work in the clocks is done. It reports
// whether there is any that the host has not waited for yet.
func (d *Detector) await(c *event.Call, clocks ...clock) bool {
	if !slices.ContainsFunc(clocks, func(other clock) bool { return !d.done.covers(other) }) {
		return false
	}
	d.waits = slices.Grow(d.waits, 1)[:len(d.waits)+1]
	w := &d.waits[len(d.waits)-1]
	w.id, w.clock = c.ID, w.clock[:0]
	for _, other := range clocks {
		w.clock.merge(other)
	}
	return true
}

// awaitContext is await for all work in a context, or in every one if that is 0.
func (d *Detector) awaitContext(c *event.Call, handle uint64) bool {
	var clocks []clock
	for _, t := range d.lines {
		if handle == 0 || t.adrift || t.context.handle == handle {
			clocks = append(clocks, t.clock)
		}
	}
	if e := d.events.objects[c.Event]; e != nil { // cuCtxWaitEvent and its like
		clocks = append(clocks, e.state.after)
	}
	return d.await(c, clocks...)
}

// awaited takes in the return of a call that may have waited. After an error of the
// device itself, which every later call repeats, no work is running either. A wait that
// a capture refused counts too.
func (d *Detector) awaited(c *event.Call) {
	i := slices.IndexFunc(d.waits, func(w wait) bool { return w.id == c.ID })
	if i < 0 {
		return
	}
	last := len(d.waits) - 1
	w := d.waits[i]
	d.waits[i], d.waits[last] = d.waits[last], w // its clock's memory is used again
	d.waits = d.waits[:last]
	if c.Result == 0 || c.Result > event.NotReady {
		d.done.merge(w.clock)
		d.known.merge(w.clock)
		d.holds = slices.DeleteFunc(d.holds, func(h hold) bool { return d.done.includes(h.last) })
		d.settleUploads(c)
	}
}

// checkOrder takes in what a call outside any capture does to the order of work, and
// checks its accesses. It reports whether the call's exit is needed.
func (d *Detector) checkOrder(c *event.Call) bool {
	switch op, trait := c.API.Op, c.API.Trait; {
	case op == cudaapi.StreamWait:
		t := d.lineOf(c)
		t.catchUp()
		return d.await(c, t.clock)
	case op == cudaapi.EventWait, op == cudaapi.EventElapsed:
		return d.await(c, d.recordOf(c.Event).after, d.recordOf(c.LastEvent).after)
	case op == cudaapi.DeviceWait:
		return d.awaitContext(c, contextNamed(c))
	case op == cudaapi.Free && c.Addr != 0, op == cudaapi.Unload, trait == event.Unmaps,
		trait == event.DestroysContext, trait == event.ResetsPrimary:
		return d.awaitContext(c, 0)
	case op == cudaapi.EventRecord && c.Event != 0:
		t, e := d.lineOf(c), &d.events.adopt(c.Event).state
		t.advance()
		e.after = append(e.after[:0], t.clock...)
	case op == cudaapi.WaitEvent:
		t := d.lineOf(c)
		t.clock.merge(d.recordOf(c.Event).after)
		t.advance()
	case op == cudaapi.Launch:
		d.replay(c)
	case op == cudaapi.Submit, op == cudaapi.Legacy, op == cudaapi.Unrecordable, c.API.Work == event.Signal && c.API.OnStream:
		return d.queue(c)
	}
	return false
}

// landing is how long after its return an upload from pageable memory is taken to be over.
// The driver has drained the stream by then, and has only the last staged piece to send.
const landing = 100 * time.Millisecond

func now(c *event.Call) (time.Duration, bool) {
	n, ok := c.Ask(event.Now, 0, 0, func() (uint64, bool) { return uint64(time.Since(started)), true })
	return time.Duration(n), ok
}

var started = time.Now()

// landed reports whether e is such an upload that is over, and if so makes that known.
func (d *Detector) landed(c *event.Call, e epoch) bool {
	t := d.lines[e.line]
	if u := t.context.upload; t == t.context.legacy && u.returned && e.tick <= u.tick {
		if at, ok := now(c); ok && at-u.at >= landing {
			d.known.raise(e.line, u.tick)
			return true
		}
	}
	return false
}
