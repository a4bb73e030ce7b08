package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// ConditionKind says, roughly, what a branch tested. [Trace.Guard] looks closer.
type ConditionKind uint8

// The kinds of condition.
const (
	// OnArgument: a parameter of the root, which any caller may set either way.
	OnArgument ConditionKind = 1 << iota
	// OnFlag: whether something in memory is zero, as in lazy initialisation.
	OnFlag
	// OnState: anything else in memory or unknown, as in a pool miss or a reference count.
	OnState
	// OnStatus: the answer to IsCapturing or GetCaptureInfo.
	OnStatus
	// OnUnseen: a setting that code which was not followed may have changed.
	OnUnseen
	// OnPeer: memory that another goroutine writes. It comes with OnState.
	OnPeer
	// OnFailure: an earlier call has failed.
	OnFailure
	// OnCaptureFlag: the program's own record of whether a capture is open.
	OnCaptureFlag

	// OnMemory is the kinds that hang on the program's state at run time.
	OnMemory = OnFlag | OnState | OnStatus | OnUnseen | OnCaptureFlag
)

// Condition is a path condition: the branches that a path took without knowing
// that it would, the latest first. A branch leaves the list where its sides meet again.
type Condition struct {
	Site Site // the branch, the loop, or the call that may have gone elsewhere

	kind    ConditionKind
	cond    *Value // nil for a call
	holds   bool
	warm    *Value // what the same branch tested earlier, outside the capture
	largest bool   // it compares a constant that is larger than any that the branch had met
	// lasting is set if the other side has returned a result, as a cache does that has a hit.
	// What follows depends on that, also where the path joins one that has not asked.
	lasting bool
	seq     int
	depth   int // of the frame that branched
	length  int
	next    *Condition

	weighed bool
	verdict Verdict // once it is weighed; whatever call it guards
}

// String spells the condition as the source does, if it can.
func (c *Condition) String() string {
	switch n := c.Site.Node; {
	case n.Op == ir.Loop:
		return "the loop runs"
	case c.cond == nil && n.Str != "":
		return n.Str + " leads there"
	case c.cond == nil:
		return "the call leads there"
	case n.Str == "" && c.kind&OnFailure != 0:
		return "a call has failed"
	case n.Str == "":
		return "the branch is taken"
	case c.holds != (n.Int == ir.Negated):
		return n.Str
	}
	return "not (" + c.Site.Node.Str + ")"
}

func (r *run) addCondition(st *state, n *ir.Node, kind ConditionKind, cond *Value, holds bool) {
	if kind == 0 {
		return
	}
	c := &Condition{Site: r.site(n), kind: kind, cond: cond, holds: holds, seq: r.tick(), depth: r.frame.Depth, length: 1, next: st.conditions}
	if c.next != nil {
		c.length += c.next.length
	}
	if c.largest = r.largest[n].scope == r.frame.scope; len(st.open) > 0 {
		c.warm = r.tested[n]
	}
	st.conditions = c
}

// addChoice notes that the call n is taken to reach one function of several.
func (r *run) addChoice(st *state, n *ir.Node) {
	r.addCondition(st, n, OnState, nil, true)
	st.conditions.depth++ // it counts as the callee's
}

// joinConditions returns what both paths depend on, and the lasting conditions of either.
func joinConditions(a, b *Condition) *Condition {
	common := commonConditions(a, b)
	var lasting []*Condition
	for _, c := range [...]*Condition{a, b} {
		for ; c != common && len(lasting) < limits.Alternatives; c = c.next {
			if c.lasting && !slices.ContainsFunc(lasting, func(old *Condition) bool { return old.seq == c.seq }) {
				lasting = append(lasting, c)
			}
		}
	}
	slices.SortFunc(lasting, func(x, y *Condition) int { return x.seq - y.seq })
	for _, c := range lasting {
		moved := *c
		if moved.next, moved.length = common, 1; common != nil {
			moved.length += common.length
		}
		common = &moved
	}
	return common
}

func commonConditions(a, b *Condition) *Condition {
	for a != b && a != nil && b != nil {
		if a.length >= b.length {
			a = a.next
		} else {
			b = b.next
		}
	}
	if a != b {
		return nil
	}
	return a
}

// kindOf classifies a branch on cond.
func (r *run) kindOf(st *state, cond *Value, holds bool) (kind ConditionKind) {
	v, nonzero := tested(cond, holds)
	if len(st.open) > 0 && (v.traits&captureFlag != 0 || leaves(v, 0, func(leaf *Value) bool { return leaf.key() != "" && r.reach.IsCaptureFlag(leaf.key()) })) {
		kind = OnCaptureFlag
	}
	switch {
	case v.traits&status != 0:
		return OnStatus
	case v.traits&errorish != 0 && nonzero:
		return kind | OnFailure
	case v.traits&errorish != 0, r.isOneWayFlag(v):
		return kind
	case v.traits&stateful == 0:
		return kind | OnArgument
	case slices.ContainsFunc(v.Alternatives(), func(alt *Value) bool { return alt.kind == symbol && alt.s == forgotten }):
		return kind | OnUnseen
	case r.concurrent && leaves(v, 0, func(leaf *Value) bool { return leaf.kind == content && r.sharedFlag(leaf.a) != nil }):
		return kind | OnState | OnPeer
	case v.kind == content || v.kind == member:
		return kind | OnFlag
	}
	return kind | OnState
}

// validates reports whether cond only compares, as a check of arguments does.
// A plain flag may well be the program's own record of a capture.
func validates(cond *Value) bool {
	for cond.kind == derived && cond.s == opNot {
		cond = cond.a
	}
	if cond.kind == derived && cond.s == opAnd {
		return validates(cond.a) && validates(cond.b)
	}
	return cond.kind == derived && (cond.s == opEq || cond.s == opLess) && cond.traits&status == 0
}

// subject returns the value whose being zero or not the branch tested, or nil.
func (c *Condition) subject() *Value {
	if c.cond == nil {
		return nil
	}
	v, _ := tested(c.cond, true)
	return v
}

// tests reports whether the branch tested one of the values.
func (c *Condition) tests(values []*Value) bool {
	for _, v := range values {
		if c.cond != nil && v != nil && v.identity() == c.subject().identity() {
			return true
		}
	}
	return false
}

// kinds returns those of the conditions that arose after seq, in frames deeper than depth.
// A test of one of the operands is no condition on a call that is given it.
func (c *Condition) kinds(seq, depth int, operands []*Value) (kinds ConditionKind) {
	for n := 0; c != nil && c.seq > seq && c.depth > depth; c, n = c.next, n+1 {
		if n == limits.Conditions {
			return kinds | OnState
		}
		if !c.tests(operands) {
			kinds |= c.kind
		}
	}
	return kinds
}

// leaves calls visit on the unknown values that cond is computed from, until it returns true.
func leaves(cond *Value, depth int, visit func(*Value) bool) bool {
	switch {
	case cond == nil || cond.isScalar() || cond.kind == text:
		return false
	case (cond.kind == derived && cond.s != opIs || cond.kind == name || cond.kind == box) && depth <= limits.Depth:
		return leaves(cond.a, depth+1, visit) || leaves(cond.b, depth+1, visit)
	}
	return visit(cond)
}

// mayRestate reports whether cond, which could not be decided, is computed from
// a value on which the begin depended. It may be the same condition in other words.
func (o *Open) mayRestate(cond *Value) bool {
	for c, n := o.Begin.conditions, 0; c != nil && n < limits.Alternatives; c, n = c.next, n+1 {
		if on := c.subject(); c.kind != OnFailure && on != nil && on.kind == derived && c.Site.Node.Op != ir.Loop && leaves(cond, 0, func(v *Value) bool {
			return leaves(on, 0, func(w *Value) bool { return v == w })
		}) {
			return true
		}
	}
	return false
}
