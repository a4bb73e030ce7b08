package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// This file holds what capture-probe and capture-unsafe share. Both ask package cudaapi
// what a call does to a capture; they differ in which of its answers they report.

// collision is an effect on a capture that is a fault.
type collision struct {
	rule              string
	does, result, fix string // see verdict; does is the predicate of its fault
}

const losesCapture = "and the capture is lost"

// collide puts into words what the call does to the capture. Its rule is empty if that is no fault.
func collide(call cudaapi.Call, s cudaapi.Situation) collision {
	effect := call.During(s)
	if hit := probeCollision(call, effect); hit.rule != "" {
		return hit
	}
	return unsafeCollision(call, effect, s)
}

// membership says how a call's operands relate to a capture.
type membership struct{ stream, event bool }

// situations lists the ways in which the call may stand to the capture, the mildest first.
func situations(e *interp.Event, capture *interp.Capture, in membership, ownGoroutine bool) []cudaapi.Situation {
	all := []cudaapi.Situation{{
		Mode: capture.Mode, Blocking: capture.Blocking == interp.Yes, ThreadMode: e.ThreadMode, External: e.External,
		OlderMemory: e.Frees().MadeBefore(capture.Begin),
		OwnThread:   e.Executor == capture.Begin.Executor && (ownGoroutine || e.Executor != nil),
	}}
	// either adds, for each situation so far, one in which something unknown is at its worst.
	either := func(worsen func(*cudaapi.Situation)) {
		for _, s := range all {
			worsen(&s)
			all = append(all, s)
		}
	}
	s, context := &all[0], interp.OtherContext(e, capture.Begin)
	s.OtherContext = context != interp.No
	if s.Mode == interp.ModeUnknown {
		s.Mode = cudaapi.ModeRelaxed
	}
	if s.ThreadMode == interp.ModeUnknown {
		s.ThreadMode = cudaapi.ModeRelaxed
	}
	if in.event {
		s.Event = cudaapi.CapturedEvent
	}
	switch {
	case in.stream:
		s.Stream = cudaapi.OriginStream
	case e.Legacy:
		s.Stream = cudaapi.LegacyStream
	case ownGoroutine && e.Call.UsesStream() && !e.Stream.Distinct(capture.Begin.Stream):
		either(func(s *cudaapi.Situation) { s.Stream = cudaapi.OriginStream })
	}
	if capture.Mode == interp.ModeUnknown {
		either(func(s *cudaapi.Situation) { s.Mode = cudaapi.ModeGlobal })
	}
	if capture.Blocking == interp.Maybe && (e.Legacy || e.Call.Hazard == cudaapi.IfBlocking) {
		either(func(s *cudaapi.Situation) { s.Blocking = true })
	}
	if context == interp.Maybe {
		either(func(s *cudaapi.Situation) { s.OtherContext = false })
	}
	return all
}

func isHIP(call cudaapi.Call) bool { return effect.Of(call).Has(effect.HIP) }

// weigh returns the call's mildest collision, and whether it collides in every situation.
func weigh(e *interp.Event, capture *interp.Capture, in membership, ownGoroutine bool) (hit collision, always bool) {
	if isHIP(e.Call) != isHIP(capture.Begin.Call) && !capture.Guarded {
		return collision{}, false // a program with both has them for different devices
	}
	always = true
	for _, s := range situations(e, capture, in, ownGoroutine) {
		other := collide(e.Call, s)
		if always = always && other.rule != ""; hit.rule == "" {
			hit = other
		}
	}
	if hit.does == leftOut.does && capture.Blocking == interp.Maybe {
		hit.result = "If the capturing stream is blocking, that fails with error 906 " + losesCapture + "; if not, the work runs at once and is missing from the graph"
	}
	return hit, always
}

// akin returns the rule that a call breaks instead of the running one, in other circumstances.
func (c *checker) akin() string {
	switch c.rule {
	case ruleid.CaptureProbe:
		return ruleid.CaptureUnsafe
	case ruleid.CaptureUnsafe:
		return ruleid.CaptureProbe
	}
	return ""
}

const unknownCircumstances = "It depends on a stream, a mode or a device that is not known here"

// collisions reports those of the running rule.
func (c *checker) collisions() {
	inside := map[*interp.Capture][]*interp.Event{}
	for _, e := range c.Events {
		for _, open := range e.Open {
			if hit, _ := c.weighWithin(e, open); hit.rule == c.rule {
				inside[open.Capture] = append(inside[open.Capture], e)
			}
		}
	}
	for _, capture := range c.Captures {
		unavoidable := c.Unavoidable(inside[capture], c.recorded[capture], capture.Begin)
		for _, e := range inside[capture] {
			c.collidesWithin(e, openAt(e, capture), unavoidable[e])
		}
	}
	for _, i := range c.intrusions {
		if i.kind == collides {
			c.collidesFromOutside(i)
		}
	}
	for _, r := range c.Refusals {
		c.refused(r)
	}
	for _, m := range c.meetings {
		c.searchBehind(m)
	}
}

func (c *checker) weighWithin(e *interp.Event, open *interp.Open) (hit collision, always bool) {
	return weigh(e, open.Capture, membership{open.Holds(e.Stream) || c.areAliases(e.Stream, open.Begin.Stream), open.Holds(e.Event)}, true)
}

// collidesWithin judges a colliding call that the capturing goroutine makes itself.
func (c *checker) collidesWithin(e *interp.Event, open *interp.Open, unavoidable bool) {
	hit, always := c.weighWithin(e, open)
	guard := c.Guard(e, open.Begin)
	switch {
	case c.endedElsewhere(open.Capture, e):
		c.decide(open.Capture, e, "harmless: another goroutine has ended the capture by then")
		return
	case guard.Warmed():
		c.decide(open.Capture, e, "harmless: it is made only if %s, and a call before the capture has done that work", guard.Condition)
		return
	case guard.Verdict == interp.Harmless:
		c.decide(open.Capture, e, "harmless: it is made only if %s, which is how the program asks whether a capture is open", guard.Condition)
		return
	}
	call, begin, cause := c.within(e, open.Begin)
	v := verdict{result: hit.result, fix: hit.fix, akin: c.akin(), related: begin.other("the capture begins here"), possible: true}
	switch owner := call.path[max(interp.Common(call.path, begin.path), 0)].Frame; {
	case open.Unsure():
		v.because = "Code that was not followed can have ended the capture"
	case !always:
		v.because = unknownCircumstances
	case hit.rule == ruleid.CaptureProbe && e.DependsOn(open.Begin.Seq, owner.Depth)&interp.OnMemory == 0 && e.DependsOn(open.Begin.Seq, 0)&interp.OnUnseen == 0:
		v.possible = false // a condition beside the begin is in plain sight, and does not make a wait right
	case guard.Verdict != interp.Unguarded && !unavoidable:
		v.because = dependsOn(guard.Condition)
	case hit == leftOut && e.DependsOn(open.Begin.Seq, 0)&interp.OnFlag != 0:
		v.because = "It is set-up that is done once, and perhaps is meant to stay out of the graph"
	default:
		v.possible = false
	}
	c.decide(open.Capture, e, "%s", v.summary(c.rule))
	if v.possible {
		c.reportWay(call, interp.Common(call.path, begin.path), hit, begin, v, c.hazard(harmsTo(open.Capture, c.rule, true)))
		return
	}
	v.fault = fmt.Sprintf("%s %s inside the capture begun at %s", call, hit.does, begin.where())
	c.report(cause, call, v)
}

func (c *checker) endedElsewhere(capture *interp.Capture, e *interp.Event) bool {
	return slices.ContainsFunc(c.foreignEnds(capture), func(end *interp.Event) bool { return c.Before(&end.Moment, &e.Moment) })
}

const holdOneLock = "one exclusive lock around this call and from the begin to the end"

// collidesFromOutside checks a call that another goroutine can make during the capture.
func (c *checker) collidesFromOutside(i intrusion) {
	e, w := i.Event, i.window
	hit, always := weigh(e, w.Capture, i.membership, false)
	if hit.rule != c.rule {
		return
	}
	call, begin, cause := c.apart(e, w.Begin)
	v := verdict{
		fault:  fmt.Sprintf("%s %s while %s has the capture begun at %s open", call, hit.does, threadNames[w.Begin.Thread.Kind], begin.where()),
		result: hit.result, fix: hit.fix + ", or hold " + holdOneLock, akin: c.akin(), related: begin.other("the capture begins here"),
	}
	switch conditions := e.DependsOn(0, 0); {
	case !always:
		v.possible, v.because = true, unknownCircumstances
	case hit.rule == ruleid.CaptureUnsafe && conditions&interp.OnMemory != 0:
		v.possible, v.because = true, dependsOn(c.Guard(e, nil).Condition)
	case hit.rule == ruleid.CaptureUnsafe:
	case conditions&interp.OnStatus != 0:
		v.result = "A capture can begin between the check and this call, and is then lost, or the driver crashes"
		v.fix = "Hold one exclusive lock around the check and the call, and from the begin to the end"
	default:
		v.result, v.fix = hit.result+", or the driver crashes", "Hold "+holdOneLock
	}
	c.decide(w.Capture, e, "%s", v.summary(c.rule))
	c.report(cause+" "+call.pos().String(), call, v)
}

// refused checks a call that lockedgraph or runtimeguard refuses in a capture's body.
func (c *checker) refused(r interp.Refusal) {
	if op := r.Call.Call.Op; (op == cudaapi.Alloc || op == cudaapi.BeginCapture) != (c.rule == ruleid.CaptureUnsafe) {
		return
	}
	guard := c.Guard(r.Call, r.Begin)
	if guard.Verdict == interp.Harmless {
		return
	}
	at, within, cause := c.apart(r.Call, r.Begin)
	c.report(cause, at, verdict{
		fault:    fmt.Sprintf("%s {run} in the body of %s at %s", at, within, within.where()),
		result:   "It would break the capture, so it is refused with ErrInCapture",
		fix:      "Make the call before or after the capture",
		possible: guard.Verdict != interp.Unguarded, because: dependsOn(guard.Condition), related: within.other("the capture begins here"),
	})
}

// areAliases reports whether the code that makes a stream has been seen to put it in the fields that hold both values.
func (c *checker) areAliases(a, b *interp.Value) bool {
	if a == nil || b == nil || a.Origin() == nil || a.Origin() != b.Origin() || a.Holder() == b.Holder() {
		return false
	}
	return slices.ContainsFunc(c.aliases(), func(set []string) bool { return slices.Contains(set, a.Holder()) && slices.Contains(set, b.Holder()) })
}

// withAliases adds the fields and globals that have been seen to hold the same stream as one of the holders.
func (c *checker) withAliases(holders []string) []string {
	all := slices.Clone(holders)
	for _, set := range c.aliases() {
		if shares(set, holders) {
			all = append(all, set...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (c *checker) aliases() [][]string {
	sets := c.Notes.Aliases
	for _, notes := range c.imported {
		sets = append(slices.Clip(sets), notes.Aliases...)
	}
	return sets
}
