package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// The most that a summary holds.
const (
	maxSummary = 256
	maxWrites  = 96
)

// summary is what a large function does, in terms of its parameters. It
// serves only a function that leaves no capture, lock, pin or goroutine of its
// own behind; any other is run in place.
type summary struct {
	fn          *link.Func
	usable      bool
	trace       *Trace
	entered     []*link.Func
	steps       []step
	writes      []*cell
	partial     bool // it writes more than that
	results     []*Value
	returns     bool
	coordinates bool // it uses locks or channels, in ways that its steps do not show in full
	panics      *Site
}

// step is an event, or else a signal.
type step struct {
	event *Event
	signal
}

// signal is a release or an acquire, and how many events came before it.
type signal struct {
	token    *Value
	releases bool
	at       int
	thread   *Thread
}

// summary returns the function's summary, or nil if it has to be run in place.
func (in *Interpreter) summary(fn *link.Func) *summary {
	s := in.summaries[fn]
	if s == nil {
		s = in.summarise(fn)
		in.summaries[fn] = s
	}
	if !s.usable {
		return nil
	}
	return s
}

func (in *Interpreter) summarise(fn *link.Func) *summary {
	in.summarisingNow[fn] = true
	defer delete(in.summarisingNow, fn)
	out := in.interpret(fn, true)
	s := &summary{fn: fn, trace: out.trace, entered: out.entered, panics: out.panics, returns: len(out.ends) > 0}
	if !out.balanced() {
		return &summary{}
	}
	s.usable, s.coordinates = true, out.coordinates
	s.collectSteps(out)
	if s.returns {
		end := out.joinAll(out.ends)
		s.results = end.results
		s.collectWrites(out, end)
	}
	if !in.triggers(fn) {
		s.trace = &Trace{Root: fn, Limits: s.trace.Limits}
	}
	return s
}

func (o outcome) balanced() bool {
	if o.unbalanced || slices.ContainsFunc(o.ends, func(st *state) bool { return len(st.open)+len(st.locks)+st.pins > 0 || st.threadMode != nil }) {
		return false
	}
	return !slices.ContainsFunc(o.trace.Events, func(e *Event) bool {
		return e.Call.Op == cudaapi.EndCapture && e.Capture == nil && e.Ended == nil && len(o.trace.Captures) == 0 ||
			e.Thread.Parent != nil && e.Thread.Kind != Finalizer && !e.Hedged && !e.Murky && len(o.trace.Captures) == 0 && len(o.ends) > 0 && !o.joined(e)
	})
}

func (o outcome) joined(e *Event) bool {
	return slices.ContainsFunc(o.ends, func(st *state) bool {
		end := o.now(st)
		return st.released.get(e.Thread.key.id) && o.trace.Before(&e.Moment, &end)
	})
}

// stepKey says when two events are alike to a caller.
type stepKey struct {
	op                         cudaapi.Op
	stream, event, graph, exec *Value
	legacy, relaxed, doubtful  bool
	locks                      int
	owner                      *ir.Node
}

func (s *summary) collectSteps(o outcome) {
	seen := map[stepKey]bool{}
	kept := map[*Capture]bool{}
	tokens := map[signal]bool{}
	signals := o.signals
	addSignals := func(before int) {
		for ; len(signals) > 0 && signals[0].at <= before; signals = signals[1:] {
			sig := signal{token: signals[0].token, releases: signals[0].releases}
			if signals[0].thread.Parent == nil && !sig.token.isLocal() && !tokens[sig] && len(tokens) < maxSummary {
				tokens[sig], s.steps = true, append(s.steps, step{signal: sig})
			}
		}
	}
	count := 0
	for i, e := range o.trace.Events {
		addSignals(i)
		key, ok := keyOf(e)
		switch {
		case e.Thread.Parent != nil && (e.Thread.Kind == Finalizer || !o.joined(e)), !ok:
			continue
		case e.Call.Op == cudaapi.EndCapture:
			if !kept[e.Capture] || e.Unpinned && e.Capture.Mode == ModeUnknown && slices.ContainsFunc(e.Capture.Ends, func(end *Event) bool { return !end.Unpinned }) {
				continue // the pin may go with the mode
			}
			key.owner, key.doubtful = ownerOf(e.Capture), e.Unpinned
		case e.Call.Op == cudaapi.BeginCapture:
			key.owner, key.doubtful = ownerOf(e.Capture), e.Capture.Pinned
			kept[e.Capture] = kept[e.Capture] || !seen[key]
		case !seen[key]:
			if count++; count > maxSummary {
				o.limit(limitEvents)
				continue
			}
		}
		if !seen[key] {
			seen[key], s.steps = true, append(s.steps, step{event: e})
		}
	}
	addSignals(len(o.trace.Events))
}

// ownerOf returns the call that begins the capture, in the function that also ends it.
func ownerOf(c *Capture) *ir.Node {
	path := c.Begin.Site.Path()
	if len(c.Ends) == 0 {
		return path[len(path)-1].Node
	}
	return path[max(Common(path, c.Ends[0].Site.Path()), 0)].Node
}

// Common returns the index of the last frame that two paths share, or -1.
func Common(a, b []Site) int {
	i := 0
	for i < len(a) && i < len(b) && a[i].SameFrame(b[i]) {
		i++
	}
	return i - 1
}

func visible(v *Value) *Value {
	if v == nil || v.isLocal() || v.traits&vague != 0 {
		return nil
	}
	return v
}

// keyOf reports whether a caller could care about the event.
func keyOf(e *Event) (stepKey, bool) {
	op := e.Call.Op
	key := stepKey{
		op: op, stream: visible(e.Stream), event: visible(e.Event), graph: visible(e.Graph), exec: visible(e.Exec),
		legacy: e.Legacy, relaxed: e.Relaxed, doubtful: e.Doubts(0, 0)&^OnFailure != 0,
	}
	named := key.stream != nil || key.event != nil || key.graph != nil || key.exec != nil
	if named {
		key.locks = len(e.Locks)
	}
	return key, named || e.Legacy || e.Call.Hazard != cudaapi.Safe || e.Capture != nil
}

func (s *summary) collectWrites(o outcome, end *state) {
	alive := o.reachable(end, end.results)
	end.heap.each(func(_ int32, c *cell) {
		whole := c.addr.base()
		if whole.isLocal() && (whole.kind != object || !alive[whole] || c.val.kind == zeroValue) {
			return
		}
		s.writes = append(s.writes, c)
	})
	slices.SortFunc(s.writes, func(a, b *cell) int { return int(a.addr.id - b.addr.id) })
	if s.partial = len(s.writes) > maxWrites; s.partial {
		s.writes = s.writes[:maxWrites]
	}
}
