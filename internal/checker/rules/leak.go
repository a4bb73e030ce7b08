package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// leak is the ways in which one capture stays open.
type leak struct {
	*interp.Capture
	owner   *interp.Frame
	returns []*ir.Node // nil stands for the closing brace
	panics  []interp.Site
	again   []interp.Site // the begins that find it open
	fixable bool          // it is open on every path to each of the returns
}

// leaks reports capture-leak: a capture that some path does not end, or ends twice.
func (c *checker) leaks() {
	for _, l := range c.findLeaks() {
		switch {
		case len(c.foreignEnds(l.Capture)) == 0, len(l.panics) > 0 && len(l.returns) == 0 && len(l.Ends) > 0:
			c.leak(l, verdict{})
		case len(l.Ends) > 0:
			c.leak(l, verdict{possible: true, because: "It happens unless the other goroutine that can end it has done so"})
		}
	}
	for _, e := range c.Events {
		if e.Ended == nil || e.Ended.Thread != e.Thread || e.DependsOn(e.Ended.Seq, 0)&(interp.OnStatus|interp.OnCaptureFlag) != 0 {
			continue
		}
		second, first, cause := c.together(e, e.Ended)
		c.report(cause, second, verdict{
			fault:    fmt.Sprintf("%s {end} a capture that %s at %s has already ended", second, first, first.where()),
			result:   "That fails with error 401, or ends a capture that someone else has begun since",
			fix:      "End it once on each path",
			possible: e.DependsOn(e.Ended.Seq, 0)&interp.OnMemory != 0, because: dependsOn(c.Guard(e, e.Ended).Condition),
			related: first.other("the capture is ended here first"),
		})
	}
}

func (c *checker) findLeaks() (leaks []*leak) {
	of := func(capture *interp.Capture, owner *interp.Frame) *leak {
		i := slices.IndexFunc(leaks, func(l *leak) bool { return l.Capture == capture })
		if i < 0 {
			i, leaks = len(leaks), append(leaks, &leak{Capture: capture, owner: owner, fixable: true})
		}
		return leaks[i]
	}
	for _, exit := range c.Exits {
		if exit.Open == nil || exit.Open.Unsure() || exit.InJob || c.endsProcess(exit) {
			continue
		}
		switch l := of(exit.Capture, exit.Owner); {
		case exit.Panic != nil:
			l.panics = append(l.panics, *exit.Panic)
		case !slices.Contains(l.returns, exit.At):
			l.returns = append(l.returns, exit.At)
			l.fixable = l.fixable && exit.At != nil && exit.At.Op == ir.Return && !slices.ContainsFunc(c.Exits, func(other interp.Exit) bool {
				return other.Capture == exit.Capture && other.At == exit.At && other.Open == nil
			})
		}
	}
	for _, e := range c.Events {
		if old := e.In(); e.Call.Op == cudaapi.BeginCapture && old != nil && !old.Unsure() && !old.Guarded && e.DependsOn(old.Begin.Seq, 0)&interp.OnMemory == 0 {
			l := of(old.Capture, e.Site.Frame)
			l.again = append(l.again, e.Site)
		}
	}
	for _, open := range c.LeftOpen {
		// Nobody else can end the capture of a stream that the root made and does not keep, nor any once main has returned.
		stream, last := open.Begin.Stream, c.Root.Flags&ir.Main != 0 && !c.prog.Effects(c.Root).Has(effect.Dynamic|effect.Ends)
		if (last || stream.IsHandle() && !c.Outlives(stream)) && !open.Unsure() && len(open.Ends) == 0 {
			of(open.Capture, open.Begin.Site.Path()[0].Frame)
		}
	}
	return leaks
}

// endsProcess reports whether nothing can recover from the exit's panic, so that no later work meets the capture.
func (c *checker) endsProcess(exit interp.Exit) bool {
	return exit.Panic != nil && (exit.Owner.Func.Flags&ir.InTest != 0 ||
		c.Root.Flags&ir.Main != 0 && exit.Capture.Begin.Thread.Parent == nil && exit.Panic.Node.Op == ir.Panic)
}

func (c *checker) leak(l *leak, v verdict) {
	begin := l.Begin
	path := begin.Site.Path()
	owner := slices.IndexFunc(path, interp.Site{Frame: l.owner}.SameFrame)
	if len(l.returns)+len(l.panics) == 0 && len(l.again) > 0 {
		owner = interp.Common(path, l.again[0].Path())
	}
	at := c.inFrame(begin, path, owner)
	fn := path[max(owner, 0)].Frame.Func

	var related []finding.Related
	note := func(pos finding.Position, text string) {
		related = append(related, finding.Related{Role: finding.OtherSide, Pos: pos, Message: text})
	}
	for _, ret := range l.returns {
		if ret != nil {
			note(fn.Position(ret.Pos), "the capture is still open at this return")
		}
	}
	slices.SortFunc(related, func(a, b finding.Related) int { return a.Pos.Compare(b.Pos) })
	var how, remedy string
	switch {
	case len(related) > 1:
		how, remedy = fmt.Sprintf("the return at %s and %d more leave open", brief(related[0].Pos), len(related)-1), "End it in a deferred call"
	case len(related) == 1:
		how, remedy = fmt.Sprintf("the return at %s leaves open", brief(related[0].Pos)), "End it before that return, or in a deferred call"
	case len(l.returns) > 0:
		how, remedy = fmt.Sprintf("a path to the end of %s leaves open", fn.Short), "End it on every path"
	case len(l.panics) > 0:
		how, remedy = describePanic(l.panics[0], owner), "End it in a deferred call"
	case len(l.again) > 0:
		again := l.again[0].Path()
		pos := position(again[min(max(owner, 0), len(again)-1)])
		how, remedy = fmt.Sprintf("is still open at the next begin, at %s", brief(pos)), "End it on every path, also before continue"
		note(pos, "the next begin")
	default:
		how, remedy = "nothing ends", "End it before the function returns"
	}
	for _, p := range l.panics[:min(len(l.panics), 3)] {
		steps := p.Path()
		note(position(steps[min(max(owner, 0), len(steps)-1)]), "a panic here leaves the capture open")
		if last := steps[len(steps)-1]; last.Node.Op == ir.Panic {
			note(position(last), "a panic here leaves the capture open")
		}
	}
	v.fault = fmt.Sprintf("%s {begin} a capture of %s that %s", at, object("stream", begin.Stream), how)
	v.result, v.fix, v.related = "The stream keeps capturing, so later work on it is recorded and never runs", remedy, related
	if f := c.report(causeOf(path, path, owner), at, v); f != nil && at.at == owner && !v.possible {
		f.Remedy = c.endRemedy(l, at)
	}
}

func describePanic(at interp.Site, owner int) string {
	path := at.Path()
	step, last := path[min(max(owner, 0), len(path)-1)], path[len(path)-1]
	if last.Node.Op == ir.Panic {
		return fmt.Sprintf("the panic at %s leaves open", brief(position(last)))
	}
	callback := "the callback"
	if last.Node.Str != "" {
		callback += " " + last.Node.Str
	}
	return fmt.Sprintf("a panic in %s at %s leaves open", callback, brief(position(step)))
}

// endRemedy offers the fix only if the capture is open on every path to each return.
func (c *checker) endRemedy(l *leak, begin side) *finding.Remedy {
	if !l.fixable || len(l.panics)+len(l.again) > 0 || len(l.returns) == 0 || len(l.Ends) == 0 {
		return nil
	}
	ends := l.Ends[len(l.Ends)-1].Site.Path()
	step := begin.path[begin.at]
	if len(ends) <= begin.at || !ends[begin.at].SameFrame(step) {
		return nil
	}
	remedy := &finding.Remedy{Kind: finding.EndBeforeReturn, Begin: begin.pos(), End: position(ends[begin.at])}
	scope := innermostBranch(step.Frame.Func.Code(), step.Node, step.Frame.Func.Code())
	for _, ret := range l.returns {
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
