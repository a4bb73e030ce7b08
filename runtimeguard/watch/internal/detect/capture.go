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
	known    bool   // its creation was seen
	blocking bool   // it synchronizes with the legacy stream
	context  uint64 // 0 if it is not known
	member   *member
	line     *timeline
}

type cudaEvent struct {
	outside  bool     // last recorded outside any capture
	capture  *capture // or in this one, which may be over
	frontier          // of that record in the capture
	after    clock    // the work that its latest record outside a capture follows
}

// frontier is the point that a stream of a capture has reached.
type frontier struct {
	clock clock // for each member, how many of its nodes come before
	last  []int // the nodes that the next one follows; the slice is shared
}

func (f *frontier) merge(other frontier) {
	f.clock.merge(other.clock)
	for _, n := range other.last {
		if !slices.Contains(f.last, n) {
			f.last = append(slices.Clip(f.last), n)
		}
	}
}

// capture is open from the entry of its begin to the exit of its end.
type capture struct {
	begun     side
	mode      uint32
	context   uint64
	graph     uint64    // given by the caller, or 0
	members   []*member // the stream that began it, then the forks
	structure           // what it has recorded
	strays    []stray
	ended     side
	handOuts  uint64 // the value of Detector.handOuts at its end

	over      bool
	endID     uint64
	broken    bool // and reported; what follows is a consequence
	abandoned bool // on purpose, so that anyone may end it
	leaked    bool // reported as left open
	faulted   bool // some report names it
	inexact   bool // the clocks may be wrong

	timed bool
	since time.Duration
	slot  int // in the ledger
}

// stray is work that the capture's goroutine sent to a stream outside it.
type stray struct {
	side
	otherContext bool
}

// member is a stream's part in a capture.
type member struct {
	capture  *capture
	stream   *object[stream]
	index    int
	known    bool // as in stream, whose state goes when it is destroyed
	blocking bool
	forked   side
	frontier
}

func legacyStream(c *event.Call) bool {
	return c.API.OnStream && (c.Stream == cudaapi.StreamLegacy || c.Stream == 0 && !c.API.PerThread)
}

// streamOf returns the call's stream, which is not the legacy one. A thread has a stream
// of its own in each context.
func (d *Detector) streamOf(c *event.Call) *object[stream] {
	if c.Stream != cudaapi.StreamPerThread && c.Stream != 0 {
		return d.streams.adopt(c.Stream)
	}
	in := d.context(c.Context)
	if in.own[c.Thread] == nil {
		in.own[c.Thread] = &object[stream]{
			life: life{kind: d.streams.kind, handle: cudaapi.StreamPerThread}, state: stream{known: true, blocking: true, context: c.Context},
		}
	}
	return in.own[c.Thread]
}

// memberOf returns the part that the call's stream has in an open capture, or nil.
func (d *Detector) memberOf(c *event.Call) *member {
	if len(d.captures) == 0 || !c.API.OnStream || legacyStream(c) {
		return nil
	}
	return d.streamOf(c).state.member
}

func (cp *capture) stream() uint64 { return cp.members[0].stream.handle }

func (cp *capture) String() string { return fmt.Sprintf("stream %#x", cp.stream()) }

func (d *Detector) join(cp *capture, c *event.Call) *member {
	s := d.streamOf(c)
	m := &member{
		capture: cp, stream: s, index: len(cp.members), forked: sideOf(c),
		known: s.state.known, blocking: s.state.blocking,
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
	cp := &capture{begun: sideOf(c), mode: c.Mode, context: d.contextOf(c), graph: c.Graph}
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
		cp.endID, cp.ended = c.ID, sideOf(c)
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
		if fork.clock.at(fork.index) > cp.members[0].clock.at(fork.index) {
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
	g := d.graphs.adopt(c.Out)
	if cp == nil || cp.graph != c.Out {
		g = d.graphs.create(c.Out)
	}
	if cp == nil {
		return
	}
	empty := !slices.ContainsFunc(cp.nodes, func(n node) bool { return n.work != nil })
	for _, s := range cp.strays {
		d.report(strayWork(s.side, s.otherContext, empty), cp.String(), s.as("Work outside the capture"), cp.side())
	}
	g.state.append(&cp.structure)
	if !cp.faulted && cp.strays == nil {
		g.state.origin = cp
	}
	cp.structure, cp.strays = structure{}, nil
}

// drop forgets a capture that is over. Events may still point at it.
func (d *Detector) drop(cp *capture) {
	cp.over, cp.handOuts = true, d.handOuts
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
	*e = cudaEvent{frontier: frontier{clock: e.clock[:0]}, after: e.after}
	if m := d.memberOf(c); m == nil {
		e.outside = true
	} else if c.Flags&event.External == 0 {
		e.capture = m.capture
		e.merge(m.frontier)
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
