package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// This file is the part of use-after-destroy that concerns memory whose address a graph holds.

// eachAllocation visits the device memory whose address a capture has recorded.
func (c *checker) eachAllocation(capture *interp.Capture, visit func(recording *interp.Event, memory *interp.Value)) {
	seen := map[*interp.Value]bool{nil: true}
	for _, e := range c.recorded[capture] {
		for _, a := range e.Arguments {
			if memory := interp.Allocation(a.Value); !seen[memory] {
				seen[memory] = true
				visit(e, memory)
			}
		}
	}
}

const (
	staleAddress = "The graph holds the old address, and reads or overwrites whatever is there now"
	keepMemory   = "Keep the memory for as long as the executable lives, or capture again when it is replaced"
)

func (c *checker) replaysFreedMemory(launch *interp.Event, seen map[*interp.Event]bool) {
	if !c.freesAny() {
		return
	}
	c.eachAllocation(launch.Replays, func(recording *interp.Event, memory *interp.Value) {
		free := c.Freed(launch, memory)
		if free == nil || seen[free] || free.Seq < recording.Seq {
			return
		}
		use, gone, cause := c.together(launch, free)
		_, recorded, _ := c.apart(launch, recording)
		v := c.certainty(free, launch)
		v.fault = fmt.Sprintf("%s {launch} a graph after %s at %s has freed %s, which the graph uses", use, gone, gone.where(), object("memory", memory))
		v.result, v.fix, v.related = staleAddress, keepMemory, slices.Concat(gone.other("it is freed here"), recorded.other("its address is recorded here"))
		seen[free] = true
		c.report(cause, use, v)
	})
}

func (c *checker) freesAny() bool { return c.prog.Effects(c.Root).Has(effect.Frees) }

// keepsFreedMemory checks a graph that the root hands out, although it has freed memory that the graph uses.
func (c *checker) keepsFreedMemory(capture *interp.Capture, seen map[*interp.Event]bool) {
	if !c.freesAny() || !slices.ContainsFunc(capture.Graphs, c.Survives) {
		return
	}
	c.eachAllocation(capture, func(recording *interp.Event, memory *interp.Value) {
		free := c.FreedAtReturn(memory)
		if free == nil || seen[free] || free.Failing || free.Seq < recording.Seq || free.DependsOn(0, 0)&interp.OnFailure != 0 {
			return
		}
		gone, recorded, cause := c.together(free, recording)
		launched := slices.ContainsFunc(c.Events, func(e *interp.Event) bool { return e.Replays == capture })
		c.report(cause, gone, verdict{
			fault:  fmt.Sprintf("%s {free} %s, which %s at %s recorded in a graph that lives on", gone, object("memory", memory), recorded, recorded.where()),
			result: staleAddress, fix: keepMemory, related: recorded.other("its address is recorded here"),
			possible: launched || !c.Whole || free.DependsOn(recording.Seq, 0)&interp.OnMemory != 0, because: "It matters if the graph is launched afterwards",
		})
	})
}

// heldMemory is a field whose memory a method has recorded in a graph that it keeps.
type heldMemory struct {
	key      string
	recorder *link.Func
	begin    finding.Position
}

func (c *checker) noteHeldMemory(capture *interp.Capture) {
	if c.Root.Receiver == "" || len(capture.Ends) == 0 || !slices.ContainsFunc(capture.Graphs, c.Survives) {
		return
	}
	begin, _, _ := c.together(capture.Begin, capture.Ends[0])
	c.eachAllocation(capture, func(_ *interp.Event, memory *interp.Value) {
		if key := memory.Holder(); key != "" && !slices.ContainsFunc(c.held, func(h heldMemory) bool { return h.key == key }) {
			c.held = append(c.held, heldMemory{key, begin.path[begin.at].Frame.Func, begin.pos()})
		}
	})
}

// siblingsFree looks for a method that replaces such memory, and leaves the graph alone.
// Whether it is called between two launches is up to its callers, so that is a possible finding.
func (c *checker) siblingsFree() {
	for _, h := range c.held {
		for _, w := range c.prog.Writers(h.key) {
			effects := c.prog.Effects(w.Func)
			if w.Unit != c.unit || w.How&ir.WrittenValue == 0 || !effects.Has(effect.Frees) || effects.Has(effect.Graphs|effect.Begins) || c.dropsGraph(w.Func, h) {
				continue
			}
			for _, e := range c.interp.Run(w.Func).Events {
				if e.Frees().Holder() == h.key {
					at := c.inFrame(e, e.Site.Path(), 0)
					c.report("", at, verdict{
						fault:  fmt.Sprintf("%s {free} %s, which the graph captured at %s uses", at, object("memory", e.Frees()), brief(h.begin)),
						result: staleAddress, fix: keepMemory, possible: true, because: "It matters if that graph is launched afterwards",
						related: []finding.Related{{Role: finding.OtherSide, Pos: h.begin, Message: "the capture begins here"}},
					})
				}
			}
		}
	}
}

// dropsGraph reports whether fn changes some other field that the recorder sets, as it would to ask for a new capture.
func (c *checker) dropsGraph(fn *link.Func, h heldMemory) bool {
	return slices.ContainsFunc(h.recorder.Unit.Digest(h.recorder.Func).Kids, func(n *ir.Node) bool {
		return n.Op == ir.Store && n.Str != h.key && n.Int != ir.Initialised && c.prog.MayWrite(fn, n.Str)
	})
}
