package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/ruleid"
)

const staysCapturing = "the stream keeps capturing, so later work on it is recorded and never runs"

func (c *checker) leaks() {
	for _, l := range c.Leaks {
		if len(c.foreignEnds(l.Capture)) == 0 || len(l.Panics) > 0 && len(l.Returns) == 0 && len(l.Capture.Ends) > 0 {
			c.leak(l)
		}
	}
	for _, e := range c.Events {
		if e.Ended == nil || e.Ended.Thread != e.Thread {
			continue
		}
		second, first, cause := c.together(e, e.Ended)
		if e.Doubts(e.Ended.Seq, 0)&interp.Guards == 0 {
			c.report(ruleid.CaptureLeak, cause, second, fmt.Sprintf(
				"%s: %s ends a capture that %s at %s has already ended; it fails with error 401, or ends a capture that someone else has begun since: end it once on each path",
				object("stream", e.Stream), second, first, first.where()), first.other("the capture is ended here first")...)
		}
	}
}

// foreignEnds returns the ends of the capture's stream that goroutines make without having begun a capture.
func (c *checker) foreignEnds(capture *interp.Capture) (ends []*interp.Event) {
	for _, e := range c.looseEnds {
		if e.Stream.Overlaps(capture.Begin.Stream) &&
			c.Coexist(&e.Moment, &capture.Begin.Moment) && !c.Before(&e.Moment, &capture.Begin.Moment) && !c.ownsOne(e) {
			ends = append(ends, e)
		}
	}
	return ends
}

// ownsOne reports whether the end's goroutine tried to begin a capture of that stream itself.
func (c *checker) ownsOne(end *interp.Event) bool {
	return slices.ContainsFunc(c.Trace.Captures, func(own *interp.Capture) bool {
		return own.Begin.Thread == end.Thread && own.Begin.Stream == end.Stream
	})
}

func (c *checker) leak(l *interp.Leak) {
	begin := l.Capture.Begin
	path := begin.Site.Path()
	owner := slices.IndexFunc(path, interp.Site{Frame: l.Owner}.SameFrame)
	if len(l.Returns)+len(l.Panics) == 0 && len(l.Again) > 0 {
		owner = interp.Common(path, l.Again[0].Path())
	}
	at := c.inFrame(begin, path, owner)
	fn := path[max(owner, 0)].Frame.Func

	var related []finding.Related
	note := func(pos finding.Position, text string) {
		related = append(related, finding.Related{Role: finding.OtherSide, Pos: pos, Message: text})
	}
	for _, ret := range l.Returns {
		if ret != nil {
			note(fn.Position(ret.Pos), "the capture is still open at this return")
		}
	}
	slices.SortFunc(related, func(a, b finding.Related) int { return a.Pos.Compare(b.Pos) })
	var how, remedy string
	switch {
	case len(related) > 1:
		how, remedy = fmt.Sprintf("the return at %s and %d more leave it open", brief(related[0].Pos), len(related)-1), "end it in a deferred call"
	case len(related) == 1:
		how, remedy = fmt.Sprintf("the return at %s leaves it open", brief(related[0].Pos)), "end it before that return, or in a deferred call"
	case len(l.Returns) > 0:
		how, remedy = fmt.Sprintf("a path reaches the end of %s with it open", fn.Short), "end it on every path"
	case len(l.Panics) > 0:
		how, remedy = describePanic(l.Panics[0], owner), "end it in a deferred call"
	case len(l.Again) > 0:
		again := l.Again[0].Path()
		pos := position(again[min(max(owner, 0), len(again)-1)])
		how, remedy = fmt.Sprintf("it is still open at the next begin, at %s, which fails with error 401", brief(pos)), "end it on every path, also before continue"
		note(pos, "the next begin")
	default:
		how, remedy = "nothing ends it", "end it before the function returns"
	}
	for _, p := range l.Panics[:min(len(l.Panics), 3)] {
		steps := p.Path()
		note(position(steps[min(max(owner, 0), len(steps)-1)]), "a panic here leaves the capture open")
		if last := steps[len(steps)-1]; last.Node.Op == ir.Panic {
			note(position(last), "a panic here leaves the capture open")
		}
	}
	f := c.report(ruleid.CaptureLeak, causeOf(path, path, owner), at,
		fmt.Sprintf("%s: %s begins a capture, and %s; %s: %s", object("stream", begin.Stream), at, how, staysCapturing, remedy), related...)
	if f != nil && at.at == owner {
		f.Remedy = c.endRemedy(l, at)
	}
}

func describePanic(at interp.Site, owner int) string {
	path := at.Path()
	step, last := path[min(max(owner, 0), len(path)-1)], path[len(path)-1]
	if last.Node.Op == ir.Panic {
		return fmt.Sprintf("the panic at %s leaves it open", brief(position(last)))
	}
	callback := "the callback"
	if last.Node.Str != "" {
		callback += " " + last.Node.Str
	}
	return fmt.Sprintf("a panic in %s at %s leaves it open", callback, brief(position(step)))
}

// endRemedy offers the fix only if the capture is open on every path to each return.
func (c *checker) endRemedy(l *interp.Leak, begin side) *finding.Remedy {
	if !l.Certain || len(l.Panics)+len(l.Again) > 0 || len(l.Returns) == 0 || len(l.Capture.Ends) == 0 {
		return nil
	}
	ends := l.Capture.Ends[len(l.Capture.Ends)-1].Site.Path()
	step := begin.path[begin.at]
	if len(ends) <= begin.at || !ends[begin.at].SameFrame(step) {
		return nil
	}
	remedy := &finding.Remedy{Kind: finding.EndBeforeReturn, Begin: begin.pos(), End: position(ends[begin.at])}
	scope := innermostBranch(step.Frame.Func.Code(), step.Node, step.Frame.Func.Code())
	for _, ret := range l.Returns {
		if innermostBranch(scope, ret, scope) == nil {
			return nil
		}
		remedy.Returns = append(remedy.Returns, step.Frame.Func.Position(ret.Pos))
	}
	return remedy
}

// innermostBranch returns the side of an If or the body of a Loop that most
// closely holds target, or nil if n does not hold it.
func innermostBranch(n, target, branch *ir.Node) *ir.Node {
	if n == target {
		return branch
	}
	for _, k := range n.Kids {
		if n.Op == ir.If || n.Op == ir.Loop || n.Op == ir.Select {
			branch = k
		}
		if found := innermostBranch(k, target, branch); found != nil {
			return found
		}
	}
	return nil
}
