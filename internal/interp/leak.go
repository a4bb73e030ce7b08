package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/ir"
)

// trustConditionalEnd handles "if capturing { end }" where the test could not
// be decided: the program is taken to know whether its capture is open.
func (r *run) trustConditionalEnd(before []*Open, sides [2][]*state) {
	for _, o := range before {
		for i, side := range sides {
			if slices.ContainsFunc(side, func(st *state) bool { return st.opened(o.Capture) == nil }) {
				for _, st := range sides[1-i] {
					st.close(o.Capture)
				}
			}
		}
	}
}

func (r *run) leak(c *Capture, owner *Frame) *Leak {
	l := r.leaks[c]
	if l == nil {
		l = &Leak{Capture: c, Owner: owner, Certain: true}
		r.leaks[c] = l
		r.trace.Leaks = append(r.trace.Leaks, l)
	}
	return l
}

// settleCaptures judges the captures that are open as the frame's paths leave.
// A function that ends a capture on a path that succeeds owns it, and owes the
// end on every path. Any other is a wrapper, whose callers owe it.
func (r *run) settleCaptures(before []*Open, exits []exit) []exit {
	fr := r.frame
	var open []*Capture
	for _, e := range exits {
		for _, o := range e.open {
			if !slices.Contains(open, o.Capture) {
				open = append(open, o.Capture)
			}
		}
	}
	for _, c := range open {
		ends := func(e exit) bool { return slices.Contains(e.closed, c) }
		if slices.ContainsFunc(before, func(o *Open) bool { return o.Capture == c }) {
			if slices.ContainsFunc(exits, ends) {
				excuseRefusals(c, fr, exits)
			}
			continue
		}
		handsOver := slices.ContainsFunc(exits, func(e exit) bool { return !e.failed && e.opened(c) != nil })
		owns := slices.ContainsFunc(exits, func(e exit) bool { return ends(e) && (!e.failed || !handsOver) && e.panicked == nil })
		if owns && fr.Func.Flags&ir.Foreign == 0 {
			r.blame(c, exits)
		}
	}
	return exits
}

// excuseRefusals handles a helper that ends a capture unless a check of its
// own, such as "is the library loaded?", sends it back first.
func excuseRefusals(c *Capture, fr *Frame, exits []exit) {
	for _, e := range exits {
		if e.panicked == nil && e.opened(c) != nil && e.doubts.kinds(fr.start, 0, nil)&OnFailure == 0 {
			e.close(c)
			e.closed = append(slices.Clip(e.closed), c)
		}
	}
}

func (r *run) blame(c *Capture, exits []exit) {
	fr := r.frame
	for _, e := range exits {
		o := e.opened(c)
		if o == nil {
			continue
		}
		e.close(c)
		if o.unsure || c.Begin.task != nil && c.Begin.task.seq > fr.start || r.endsProcess(e.panicked) {
			continue
		}
		switch l := r.leak(c, fr); {
		case e.panicked != nil:
			l.Panics = append(l.Panics, *e.panicked)
		case !slices.Contains(l.Returns, e.at):
			l.Returns = append(l.Returns, e.at)
			l.Certain = l.Certain && e.at != nil && e.at.Op == ir.Return && !slices.ContainsFunc(exits, func(other exit) bool {
				return other.at == e.at && slices.Contains(other.closed, c)
			})
		}
	}
}

// endsProcess reports whether nothing can recover from the panic, so that no later work meets the capture.
func (r *run) endsProcess(panicked *Site) bool {
	return panicked != nil && (r.frame.Func.Flags&ir.InTest != 0 || r.root.Flags&ir.Main != 0 && r.thread.Parent == nil && panicked.Node.Op == ir.Panic)
}

// restoreStatus handles a wrapper of the begin whose result no longer shows
// whether the begin worked, because the status went through a table, a buffer
// or code that is not followed. The wrapper is taken to report it faithfully.
func (r *run) restoreStatus(n *ir.Node, openBefore int, ends []*state) {
	last := len(n.Kids[2].Kids) - 1
	blurred := func(began bool) func(*state) bool {
		return func(st *state) bool {
			return len(st.open) > openBefore == began && st.panicked == nil && (len(st.results) <= last || r.truth(st, st.results[last]) == Maybe)
		}
	}
	if last < 0 || !slices.ContainsFunc(ends, blurred(true)) || !slices.ContainsFunc(ends, blurred(false)) {
		return
	}
	for _, st := range ends {
		began := len(st.open) > openBefore
		if !blurred(began)(st) || len(st.results) <= last {
			continue
		}
		st.results = slices.Clone(st.results)
		switch v := st.results[last]; {
		case n.Int&ir.YieldsError == 0 && v.kind != aggregate:
			st.results[last] = r.fresh(n, -100, stateful|fromBegin)
		case n.Int&ir.YieldsError == 0:
		case began:
			st.results[last] = r.nul
			st.change(func(o *Open) { o.unsure = o.unsure && o.Begin != r.last })
		default:
			st.results[last] = r.failure()
		}
	}
}
