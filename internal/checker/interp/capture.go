package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// Open is a capture as one path has it. It is never changed once a state holds it.
type Open struct {
	*Capture
	unpinned bool
	unsure   bool // code that was not followed may have ended it, or its begin may have failed
	members  []strand
	blurred  bool // its forks may have been joined in a way that was not followed
}

// strand is a stream or an event that takes part in a capture.
type strand struct {
	value *Value
	after []*Event // the forks' work that it comes after
	work  *Event   // of a forked stream: its latest work
	fork  *Event   // of a forked stream: the wait that brought it in
}

func (o *Open) same(p *Open) bool {
	return o == p || o.Capture == p.Capture && o.unpinned == p.unpinned && o.unsure == p.unsure &&
		slices.EqualFunc(o.members, p.members, func(a, b strand) bool { return a.value == b.value }) &&
		len(o.unjoined()) == len(p.unjoined())
}

func (o *Open) find(v *Value) int {
	return slices.IndexFunc(o.members, func(m strand) bool { return v != nil && m.value == v })
}

// Holds reports whether v is the capture's stream, one forked from it, or an event recorded in it.
func (o *Open) Holds(v *Value) bool { return o.find(v) >= 0 }

// Opened returns a capture as it is just after its begin.
func Opened(c *Capture) *Open { return &Open{Capture: c, members: []strand{{value: c.Begin.Stream}}} }

// Streams returns the capture's stream, and those that have been forked from it.
func (o *Open) Streams() []*Value { return o.values(false) }

// Events returns the events that have been recorded in the capture.
func (o *Open) Events() []*Value { return o.values(true) }

func (o *Open) values(events bool) (values []*Value) {
	for i, m := range o.members {
		if m.value != nil && (i > 0 && m.fork == nil) == events {
			values = append(values, m.value)
		}
	}
	return values
}

// Unsure reports whether the capture may in fact be over.
func (o *Open) Unsure() bool { return o.unsure }

// Blurred reports whether streams may have joined the capture in a way that was not followed.
func (o *Open) Blurred() bool { return o.blurred }

func (o *Open) unjoined() (forks []*Event) {
	for _, m := range o.members {
		if m.work != nil && !o.blurred && !slices.Contains(o.members[0].after, m.work) {
			forks = append(forks, m.fork)
		}
	}
	return forks
}

// In returns the goroutine's open capture that the event's stream belongs to, or nil.
func (e *Event) In() *Open {
	if i := slices.IndexFunc(e.Open, func(o *Open) bool { return o.Holds(e.Stream) }); i >= 0 {
		return e.Open[i]
	}
	return nil
}

// change replaces each open capture with an edited copy.
func (st *state) change(edit func(*Open)) {
	st.open = slices.Clone(st.open)
	for i, o := range st.open {
		changed := *o
		edit(&changed)
		st.open[i] = &changed
	}
}

func (st *state) close(c *Capture) {
	st.open = slices.DeleteFunc(slices.Clone(st.open), func(o *Open) bool { return o.Capture == c })
}

func (st *state) opened(c *Capture) *Open {
	if i := slices.IndexFunc(st.open, func(o *Open) bool { return o.Capture == c }); i >= 0 {
		return st.open[i]
	}
	return nil
}

func (r *run) loseTrack(st *state) { st.change(func(o *Open) { o.unsure = true }) }

// regainTrack undoes loseTrack for each capture that is still open on all of the paths.
func regainTrack(before []*Open, paths []*state) {
	for _, o := range before {
		if !o.unsure && !o.EndHandedOn && !slices.ContainsFunc(paths, func(st *state) bool { return st.opened(o.Capture) == nil }) {
			for _, st := range paths {
				st.change(func(now *Open) { now.unsure = now.unsure && now.Capture != o.Capture })
			}
		}
	}
}

func (r *run) modeOf(st *state, mode *Value) int {
	if mode == nil {
		return ModeUnknown
	}
	if n, ok := r.number(st, mode); ok && n >= cudaapi.ModeGlobal && n <= cudaapi.ModeRelaxed {
		return int(n)
	}
	// Of two strict modes, the milder one's faults are faults in both.
	if mode.kind == choice && !slices.ContainsFunc(mode.list, func(alt *Value) bool { return alt.kind != constant || alt.n > cudaapi.ModeThreadLocal }) {
		return cudaapi.ModeThreadLocal
	}
	return ModeUnknown
}

// newCapture returns the capture that the event begins. Paths that run one
// statement with the same operands share it.
func (r *run) newCapture(st *state, e *Event, key, mode *Value) *Capture {
	number := r.modeOf(st, mode)
	key = r.intern(valueKey{kind: name, a: key, b: e.Stream, n: int64(number)}, 0)
	c := r.captures[key]
	if c == nil {
		c = &Capture{Begin: e, Mode: number, Pinned: true, Followed: map[*link.Func]bool{}, read: map[*Value]bool{}, fresh: r.isFresh(e)}
		if e.Stream != nil {
			e.Stream.stream = true
		}
		if e.Stream != nil && e.Stream.about != nil {
			c.Blocking = e.Stream.about.blocking
		}
		r.captures[key] = c
		r.trace.Captures = append(r.trace.Captures, c)
	}
	e.Capture = c
	return c
}

// begin has two outcomes, so that a program's check of the status tells them apart.
func (r *run) begin(st *state, e *Event, mode *Value) []*state {
	n := e.Site.Node
	if mode == nil && e.Call.Name == "cuStreamBeginCapture" {
		mode = r.int(cudaapi.ModeGlobal) // the first version takes no mode
	}
	c := r.newCapture(st, e, r.key(n, "capture"), mode)
	c.Pinned = c.Pinned && st.pins > 0
	if e.Legacy {
		return r.status(st, n, r.failure())
	}
	if old := e.In(); old != nil {
		st.close(old.Capture)
	}
	refused := st.clone()
	stream := e.Stream
	if stream == nil {
		stream = r.fresh(n, -1, vague)
	}
	st.open = append(slices.Clip(st.open), &Open{Capture: c, unpinned: st.pins == 0, members: []strand{{value: stream}}})
	st.marks = st.marks.put(r.name("ended", stream, nil).id, nil)
	refused.marks, refused.refused = st.marks, c
	return append(r.status(st, n, r.nul), r.status(refused, n, r.failure())...)
}

func (r *run) end(st *state, e *Event, graph *Value) {
	ended := r.name("ended", e.Stream, nil).id
	o := e.In()
	if o == nil || o.members[0].value != e.Stream {
		if e.Ended = st.marks.get(ended); e.Ended == nil && o == nil {
			r.endUnmatched(st, e)
		}
		return
	}
	e.Capture, e.Unpinned = o.Capture, o.unpinned || e.Executor != o.Begin.Executor
	for _, fork := range o.unjoined() {
		if e.DependsOn(o.Begin.Seq, 0)&OnFailure == 0 && !e.Failing {
			e.Unjoined = append(e.Unjoined, fork)
		}
	}
	if !r.unwinding.inPanic() {
		o.Ends = append(o.Ends, e)
	}
	o.Graphs, r.origins[graph] = append(o.Graphs, graph), o.Capture
	st.close(o.Capture)
	st.closed = append(slices.Clip(st.closed), o.Capture)
	if !o.unsure {
		st.marks = st.marks.put(ended, e)
		r.remember(st, r.name("ended", e.Stream, nil))
	}
}

// endUnmatched allows for an end whose stream is an open capture's by a route that was not followed.
func (r *run) endUnmatched(st *state, e *Event) {
	for _, o := range slices.Backward(st.open) {
		if a, b := o.members[0].value, e.Stream; b == nil || a.kind != handle || b.kind != handle {
			o.LikelyEnds = append(o.LikelyEnds, e)
			st.close(o.Capture)
			return
		}
	}
}

func (r *run) captureStatus(st *state, e *Event) *Value {
	switch o := e.In(); {
	case o != nil && !o.unsure:
		return r.int(1)
	case o == nil && st.marks.get(r.name("ended", e.Stream, nil).id) != nil:
		return r.nul
	}
	return r.fresh(e.Site.Node, 1, stateful|status)
}

// trackForks follows the events and streams that take part in the goroutine's captures.
func (r *run) trackForks(st *state, e *Event) {
	op := e.Call.Op
	if op == cudaapi.SetDependencies {
		st.change(func(o *Open) { o.blurred = o.blurred || o.Holds(e.Stream) })
	}
	if op == cudaapi.EventRecord && e.Event != nil {
		recorded := e
		if len(st.open) > 0 && (e.In() != nil || e.Stream == nil || e.Stream.traits&vague != 0) {
			recorded = nil
		}
		st.marks = st.marks.put(r.name("recorded", e.Event, nil).id, recorded)
	}
	if op == cudaapi.WaitEvent && e.In() != nil && e.Event != nil && !e.External && !e.In().Holds(e.Event) && !e.In().blurred {
		e.Outside = st.marks.get(r.name("recorded", e.Event, nil).id)
	}
	if in := e.In(); !op.Recorded() || len(st.open) == 0 || op == cudaapi.Submit && (in == nil || len(in.members) == 1) {
		return
	}
	st.change(func(o *Open) {
		o.members = slices.Clone(o.members)
		stream, event := o.find(e.Stream), o.find(e.Event)
		switch {
		case e.External && (op == cudaapi.WaitEvent || event < 0):
			// It is a node like any other, and ties no streams together.
		case op == cudaapi.EventRecord && event >= 0 && (stream < 0 || e.External):
			o.members = slices.Delete(o.members, event, event+1)
		case op == cudaapi.EventRecord && event >= 0:
			o.members[event].after = o.members[stream].after
		case op == cudaapi.EventRecord && stream >= 0 && e.Event != nil:
			o.members = append(o.members, strand{value: e.Event, after: o.members[stream].after})
		case op == cudaapi.WaitEvent && event >= 0 && stream >= 0:
			o.members[stream].after = slices.Concat(o.members[stream].after, o.members[event].after)
		case op == cudaapi.WaitEvent && event >= 0 && e.Stream != nil:
			o.members = append(o.members, strand{e.Stream, append(slices.Clip(o.members[event].after), e), e, e})
		case op == cudaapi.WaitEvent && stream >= 0 && e.Outside == nil:
			o.blurred = true // on an event whose record was not seen
		case op != cudaapi.WaitEvent && op != cudaapi.EventRecord && stream > 0:
			m := &o.members[stream]
			m.work, m.after = e, append(slices.DeleteFunc(slices.Clone(m.after), func(old *Event) bool { return old == m.work }), e)
		}
	})
}
