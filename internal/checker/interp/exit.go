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

// Exit is one way out of the function that owns a capture.
type Exit struct {
	Capture *Capture
	Owner   *Frame
	At      *ir.Node // the statement; nil for the closing brace
	Panic   *Site    // if it leaves by a panic
	Open    *Open    // nil if the capture has ended on this path
	// InJob is set if the begin was a job that the function received from a channel.
	InJob bool
}

// settleCaptures finds the owner of each capture that is open as the frame's paths
// leave. That is the function that ends it on a path that succeeds. Any other is
// a wrapper, and hands it on. No capture is followed beyond its owner.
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
			r.noteExits(c, exits)
		}
	}
	return exits
}

// excuseRefusals handles a helper that ends a capture unless a check of its
// own, such as "is the library loaded?", sends it back first.
func excuseRefusals(c *Capture, fr *Frame, exits []exit) {
	for _, e := range exits {
		if e.panicked == nil && e.opened(c) != nil && e.conditions.kinds(fr.start, 0, nil)&OnFailure == 0 {
			e.close(c)
			e.closed = append(slices.Clip(e.closed), c)
		}
	}
}

func (r *run) noteExits(c *Capture, exits []exit) {
	for _, e := range exits {
		if o := e.opened(c); o != nil || slices.Contains(e.closed, c) {
			inJob := c.Begin.task != nil && c.Begin.task.seq > r.frame.start
			r.trace.Exits = append(r.trace.Exits, Exit{c, r.frame, e.at, e.panicked, o, inJob})
			e.close(c)
		}
	}
}

// justBegan reports whether the latest CUDA call was the begin of an open capture, before the time.
// What a helper makes of its status is then left to the branch that follows.
func (r *run) justBegan(st *state, before int) bool {
	return len(st.open) > 0 && r.last != nil && r.last.Capture == st.open[len(st.open)-1].Capture && r.last.Seq < before
}

// testsLostStatus reports whether a branch on cond may be the program's check
// of a begin, whose status has gone through a table, a buffer or code that is
// not followed: it comes straight after the begin, and the path on which the
// begin failed is still beside this one.
func (r *run) testsLostStatus(st *state, cond *Value, states []*state) bool {
	return r.statusKept && r.justBegan(st, r.clock+1) &&
		cond.traits&(stateful|errorish) != 0 && slices.ContainsFunc(states, func(twin *state) bool { return twin.refused == r.last.Capture })
}

// splitOnLostStatus runs such a branch without judging the capture. If one side
// leaves, that is taken to be the one for a failed begin.
func (r *run) splitOnLostStatus(n *ir.Node, st *state, cond *Value) []*state {
	latest := st.open[len(st.open)-1]
	r.loseTrack(st)
	out := r.split(n, st, cond)
	if len(out) == 1 && len(n.Kids[1].Kids)*len(n.Kids[2].Kids) == 0 && !latest.unsure {
		out[0].change(func(o *Open) { o.unsure = o.unsure && o.Capture != latest.Capture })
	}
	return out
}
