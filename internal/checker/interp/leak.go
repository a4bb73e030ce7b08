package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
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

// testsLostStatus reports whether a branch on cond may be the program's check
// of a begin, whose status has gone through a table, a buffer or code that is
// not followed: it comes straight after the begin, and the path on which the
// begin failed is still beside this one.
func (r *run) testsLostStatus(st *state, cond *Value, states []*state) bool {
	return r.statusKept && len(st.open) > 0 && r.last != nil && r.last.Capture == st.open[len(st.open)-1].Capture &&
		cond.traits&(stateful|errorish) != 0 && slices.ContainsFunc(states, func(twin *state) bool { return twin.refused == r.last.Capture })
}

// splitOnLostStatus runs such a branch without judging the capture. If one side
// leaves, that is taken to be the one for a failed begin.
func (r *run) splitOnLostStatus(n *ir.Node, st *state, cond *Value) []*state {
	doubted := st.open[len(st.open)-1]
	r.loseTrack(st)
	out := r.split(n, st, cond)
	if len(out) == 1 && len(n.Kids[1].Kids)*len(n.Kids[2].Kids) == 0 && !doubted.unsure {
		out[0].change(func(o *Open) { o.unsure = o.unsure && o.Capture != doubted.Capture })
	}
	return out
}
