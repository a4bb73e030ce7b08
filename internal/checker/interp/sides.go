package interp

import (
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// This file weighs a branch by the calls that the trace shows on its two sides.

// side is one way out of one execution of a branch.
type side struct {
	frame  *Value
	branch *ir.Node
	holds  bool
}

func (c *Condition) sides() (own, other side) {
	return side{c.Site.Frame.id, c.Site.Node, c.holds}, side{c.Site.Frame.id, c.Site.Node, !c.holds}
}

// Unavoidable returns those of the calls that no branch keeps out of the capture, although it
// tests the program's state. Either its other side makes one of the calls too, as where there are
// two kinds of copy; or both sides do the capture's work, as where each format has its kernel.
func (t *Trace) Unavoidable(calls, work []*Event, begin *Event) map[*Event]bool {
	if len(calls) == 0 {
		return nil
	}
	working, seen := map[side]bool{}, map[*Condition]bool{}
	for _, e := range work {
		for c := e.conditions; c != nil && c.seq > begin.Seq && !seen[c]; c = c.next {
			seen[c] = true
			own, _ := c.sides()
			working[own] = working[own] || c.cond != nil && isCase(c.cond)
		}
	}
	calling, unavoidable := map[side]bool{}, map[*Event]bool{}
	for known := -1; len(calling) > known; {
		known = len(calling)
		for _, e := range calls {
			c := e.conditions
			for n := 0; c != nil && c.seq > begin.Seq && n < limits.Conditions; c, n = c.next, n+1 {
				alone := *c
				alone.next = nil
				own, other := c.sides()
				verdict := t.run.guardOf(&alone, begin, e).Verdict
				if calling[own] = true; verdict == Harmless || verdict != Unguarded && !calling[other] && (!working[own] || !working[other]) {
					break
				}
			}
			unavoidable[e] = c == nil || c.seq <= begin.Seq
		}
	}
	return unavoidable
}

// isCase reports whether cond compares something with a constant, as a case of a switch does.
func isCase(cond *Value) bool {
	for cond.kind == derived && cond.s == opNot {
		cond = cond.a
	}
	return cond.kind == derived && cond.s == opEq && (cond.b.kind == constant || cond.b.kind == text)
}
