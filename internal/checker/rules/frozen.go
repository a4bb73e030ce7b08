package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// frozenValues reports capture-frozen: a host value goes into a captured call, and then changes
// with no new capture or update. The graph goes on using the value that it recorded.
func (c *checker) frozenValues() {
	launches := map[*interp.Capture][]*interp.Event{}
	for _, e := range slices.Concat(c.Events, c.SecondCall) {
		if e.Replays != nil && !e.Exec.Updated() {
			launches[e.Replays] = append(launches[e.Replays], e)
		}
	}
	for _, capture := range c.Captures {
		kept := c.Root.Flags&ir.InTest == 0 && slices.ContainsFunc(capture.Graphs, c.Survives)
		replayed := slices.ContainsFunc(launches[capture], func(e *interp.Event) bool { return e.Previous != nil })
		if len(capture.Ends) == 0 || !kept && !replayed {
			continue
		}
		sources := c.sourcesOf(capture)
		for _, source := range sources {
			if !c.changesBetweenLaunches(capture, source, launches[capture]) && source.addr != nil {
				c.changesInCapture(capture, source, sources, replayed)
			}
		}
	}
}

// valueAt returns what the variable held when the call was made, or nil.
func (c *checker) valueAt(s source, e *interp.Event) *interp.Value {
	v := c.variableAt(s, e)
	if s.length && v != nil {
		return c.Length(e, v)
	}
	return v
}

func (c *checker) variableAt(s source, e *interp.Event) *interp.Value {
	if s.addr != nil && s.frame == nil {
		return c.Load(e, s.addr)
	}
	for _, step := range e.Site.Path() {
		if step.Frame.Func == s.frame.Func {
			_, v := c.Local(e, step.Frame, s.local)
			return v
		}
	}
	if s.addr != nil {
		return c.Load(e, s.addr)
	}
	return nil
}

const passThroughMemory = "Keep the value in device memory and write it before each launch, or capture again when it changes"

func (c *checker) changesBetweenLaunches(capture *interp.Capture, s source, launches []*interp.Event) (reported bool) {
	for _, e := range launches {
		if e.Previous == nil {
			continue
		}
		before, now := c.valueAt(s, e.Previous), c.valueAt(s, e)
		if before == nil || now == nil || interp.Differs(before, now) == interp.No || c.isCompared(s, e) {
			continue
		}
		if memory := interp.Allocation(before); memory != nil && c.Freed(e, memory) != nil {
			return true // as use-after-destroy
		}
		at, _, cause := c.within(s.recording, capture.Begin)
		_, launch, _ := c.apart(s.recording, e)
		c.decide(capture, s.recording, "%s: it records %s, which changes between launches", c.rule, s.name)
		c.report(cause, at, verdict{
			fault:  fmt.Sprintf("%s {freeze} %s in a graph, and that changes before %s at %s replays it", at, s.name, launch, launch.where()),
			result: "Every launch uses the value that the capture saw, with no error", fix: passThroughMemory,
			possible: interp.Differs(before, now) == interp.Maybe, because: "The two values could not be compared", related: launch.other("the graph is launched again here"),
		})
		return true
	}
	return false
}

// isCompared reports whether a function on the way to the launch compares the variable with another,
// as one does that captures again when it has changed.
func (c *checker) isCompared(s source, launch *interp.Event) (compared bool) {
	names := func(n *ir.Node, fn *link.Func) bool {
		for n.Op == ir.Load {
			n = n.Kids[0]
		}
		if s.frame != nil {
			return n.Op == ir.Local && n.Int == s.local && fn == s.frame.Func
		}
		return s.addr.Key() != "" && ir.Container(n) == s.addr.Key()
	}
	for _, step := range slices.Concat(launch.Site.Path(), s.recording.Open[0].Begin.Site.Path()) {
		fn := step.Frame.Func
		fn.Code().Walk(func(n *ir.Node) {
			if n.Op == ir.Eq && n.Kids[0].Op != ir.Const && n.Kids[1].Op != ir.Const && (names(n.Kids[0], fn) || names(n.Kids[1], fn)) {
				compared = true
			}
		})
	}
	return compared
}

// changesInCapture checks state that the captured code both reads and steps on, which no replay repeats.
func (c *checker) changesInCapture(capture *interp.Capture, s source, all []source, replayed bool) {
	if s.frame != nil && s.frame.Start() > capture.Begin.Seq || s.addr.MadeAfter(capture.Begin) {
		return
	}
	end := capture.Ends[len(capture.Ends)-1]
	before, after := c.valueAt(s, capture.Begin), c.valueAt(s, end)
	swapped := before.IsHandle() && slices.ContainsFunc(all, func(other source) bool {
		return other.frame == nil && c.valueAt(other, capture.Begin) == after && c.valueAt(other, end) == before
	})
	if before == nil || after == nil || interp.Differs(before, after) != interp.Yes || !swapped && (!s.stepped || !after.IsNumber()) {
		return
	}
	at, _, cause := c.within(s.recording, capture.Begin)
	c.decide(capture, s.recording, "%s: it records %s, which the captured code changes", c.rule, s.name)
	c.report(cause, at, verdict{
		fault:  fmt.Sprintf("%s {freeze} %s in a graph, and the captured code changes it", at, s.name),
		result: "A replay runs no Go code, so every launch repeats the first step, with no error", fix: passThroughMemory,
		possible: !replayed, because: "It matters if the graph is launched more than once",
	})
}
