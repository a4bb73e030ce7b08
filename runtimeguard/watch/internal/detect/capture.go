package detect

import (
	"fmt"
	"slices"
	"time"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

type stream struct {
	known    bool // its creation was seen
	blocking bool // it synchronizes with the legacy stream
	member   *member
}

type cudaEvent struct {
	outside bool     // last recorded outside any capture
	capture *capture // or in this one, which may be over
	clock   clock
}

// capture is open from the entry of its begin to the exit of its end.
type capture struct {
	begun   side
	mode    uint32
	context uint64
	graph   uint64    // given by the caller, or 0
	members []*member // the stream that began it, then the forks
	uses    []use

	over      bool
	endID     uint64
	broken    bool // and reported; what follows is a consequence
	abandoned bool // on purpose, so that anyone may end it
	leaked    bool // reported as left open
	inexact   bool // the clocks may be wrong

	timed bool
	since time.Duration
	slot  int // in the ledger
}

// member is a stream's part in a capture.
type member struct {
	capture  *capture
	stream   *object[stream]
	index    int
	known    bool // as in stream, whose state goes when it is destroyed
	blocking bool
	forked   side
	clock    clock
}

// clock is a vector clock: for each member, how much of its work comes before.
type clock []int

func (c clock) at(i int) int {
	if i < len(c) {
		return c[i]
	}
	return 0
}

func (c *clock) merge(other clock) {
	for i, n := range other {
		if i == len(*c) {
			*c = append(*c, 0)
		}
		(*c)[i] = max((*c)[i], n)
	}
}

// perThread marks the keys of the threads' own streams, which share one handle.
const perThread = 1 << 63

func legacyStream(c *event.Call) bool {
	return c.API.OnStream && (c.Stream == cudaapi.StreamLegacy || c.Stream == 0 && !c.API.PerThread)
}

func streamKey(c *event.Call) uint64 {
	if c.Stream == cudaapi.StreamPerThread || c.Stream == 0 && c.API.PerThread {
		return perThread | c.Thread
	}
	return c.Stream
}

// memberOf returns the part that the call's stream has in an open capture, or nil.
func (d *Detector) memberOf(c *event.Call) *member {
	if len(d.captures) == 0 || !c.API.OnStream {
		return nil
	}
	if s := d.streams.objects[streamKey(c)]; s != nil {
		return s.state.member
	}
	return nil
}

func (cp *capture) stream() uint64 {
	if h := cp.members[0].stream.handle; h&perThread == 0 {
		return h
	}
	return cudaapi.StreamPerThread
}

func (cp *capture) String() string { return fmt.Sprintf("stream %#x", cp.stream()) }

func (d *Detector) join(cp *capture, c *event.Call) *member {
	s := d.streams.adopt(streamKey(c))
	if s.handle&perThread != 0 {
		s.state.known, s.state.blocking = true, true
	}
	m := &member{
		capture: cp, stream: s, index: len(cp.members), forked: sideOf(c),
		known: s.state.known, blocking: s.state.blocking, clock: make(clock, len(cp.members)+1),
	}
	s.state.member = m
	cp.members = append(cp.members, m)
	return m
}

// begin opens a capture, unless the stream has one.
func (d *Detector) begin(c *event.Call) {
	if d.memberOf(c) != nil {
		return
	}
	if legacyStream(c) {
		d.report(begunOnLegacy, "", sideOf(c).as("Capture begun"))
		return
	}
	cp := &capture{begun: sideOf(c), mode: c.Mode, context: c.Context, graph: c.Graph}
	d.join(cp, c)
	d.captures = append(d.captures, cp)
	if d.config.Ledger != nil {
		leak := func() *report.Finding { return d.finding(openAtExit, "", cp.side()) }
		site := cp.begun.stack.Hash() + uint64(cp.mode)
		cp.slot = d.config.Ledger.Opened(site, leak, c.Goroutine, c.Thread, cp.stream())
	}
}

// ending takes in the end of a capture, which has moved if its mode forbids that thread.
func (d *Detector) ending(c *event.Call, cp *capture, moved bool) {
	if cp.endID == 0 {
		cp.endID = c.ID
	}
	switch mine := cp.begun.is(c); {
	case cp.abandoned, !mine && abandonsUnannounced(c):
		cp.broken = true
	case moved:
		cp.broken = true
		d.reportCapture(endedElsewhere(cp.mode, mine), cp, c, "Capture ended")
	case !mine:
		d.reportCapture(endedByOther, cp, c, "Capture ended")
	}
	if cp.broken || cp.inexact {
		return
	}
	for _, fork := range cp.members[1:] {
		if fork.clock[fork.index] > cp.members[0].clock.at(fork.index) {
			cp.broken = true
			d.report(unjoined, fork.stream.String(), sideOf(c).as("Capture ended"), fork.forked.as("Stream forked"), cp.side())
		}
	}
}

// abandon takes in the word that a capture is given up. Nothing can harm it any more.
func (d *Detector) abandon(c *event.Call) {
	if s := d.streams.objects[c.Stream]; s != nil && s.state.member != nil {
		s.state.member.capture.broken, s.state.member.capture.abandoned = true, true
	}
}

func (d *Detector) ended(c *event.Call) {
	var cp *capture
	if i := slices.IndexFunc(d.captures, func(cp *capture) bool { return cp.endID == c.ID }); i >= 0 {
		cp = d.captures[i]
		d.drop(cp)
		switch {
		case cp.broken:
		case c.Result == event.Unjoined:
			d.reportCapture(unjoined, cp, c, "Capture ended")
		case c.Result == event.Invalidated:
			d.reportCapture(brokenUnseen, cp, c, "Capture ended")
		}
	}
	if c.Failed() || c.Out == 0 {
		return
	}
	if cp == nil || cp.graph != c.Out {
		d.graphs.create(c.Out)
	}
	if cp != nil {
		g := &d.graphs.adopt(c.Out).state
		g.uses = slices.Concat(g.uses, cp.uses)
		cp.uses = nil
	}
}

// drop forgets a capture that is over. Events may still point at it.
func (d *Detector) drop(cp *capture) {
	cp.over = true
	for _, m := range cp.members {
		if m.stream.state.member == m {
			m.stream.state.member = nil
		}
	}
	d.captures = slices.DeleteFunc(d.captures, func(other *capture) bool { return other == cp })
	d.release(cp)
}

func (d *Detector) leak(cp *capture, f fault) {
	cp.leaked = true
	d.release(cp)
	d.report(f, cp.String(), cp.side())
}

func (d *Detector) release(cp *capture) {
	if cp.slot != 0 {
		d.config.Ledger.Closed(cp.slot)
		cp.slot = 0
	}
}

func (d *Detector) record(c *event.Call) {
	if c.Event == 0 {
		return
	}
	e := &d.events.adopt(c.Event).state
	*e = cudaEvent{clock: e.clock[:0]}
	if m := d.memberOf(c); m == nil {
		e.outside = true
	} else if c.Flags&event.External == 0 {
		e.capture, e.clock = m.capture, append(e.clock, m.clock...)
	}
}

// recordOf returns what is known of an event's last record, leaving out a capture that is over.
func (d *Detector) recordOf(handle uint64) cudaEvent {
	e := d.events.objects[handle]
	if e == nil || e.state.capture != nil && e.state.capture.over {
		return cudaEvent{}
	}
	return e.state
}

func (d *Detector) switchMode(c *event.Call) {
	switch c.Mode {
	case cudaapi.ModeGlobal:
		delete(d.modes, c.Thread)
	case cudaapi.ModeThreadLocal, cudaapi.ModeRelaxed:
		d.modes[c.Thread] = c.Mode
	}
}
