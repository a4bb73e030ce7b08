package interp

// DoubtKind says what a path depends on.
type DoubtKind uint8

// The kinds of doubt.
const (
	// OnArgument: a parameter of the root, which any caller may set either way.
	OnArgument DoubtKind = 1 << iota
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

	// Guards are the doubts that may keep a call out of a capture.
	Guards = OnFlag | OnState | OnStatus | OnUnseen
)

// Doubt is a list of the branches that a path took without knowing that it
// would, the latest first. A branch leaves the list where its sides meet again.
type Doubt struct {
	kind   DoubtKind
	on     *Value
	seq    int
	depth  int // of the frame that branched
	length int
	next   *Doubt
}

func (r *run) addDoubt(st *state, kind DoubtKind, on *Value) {
	if kind == 0 {
		return
	}
	d := &Doubt{kind: kind, on: on, seq: r.tick(), depth: r.frame.Depth, length: 1, next: st.doubts}
	if d.next != nil {
		d.length += d.next.length
	}
	st.doubts = d
}

func commonDoubts(a, b *Doubt) *Doubt {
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

// doubtOf classifies a branch on cond.
func (r *run) doubtOf(cond *Value, holds bool) (DoubtKind, *Value) {
	v, nonzero := tested(cond, holds)
	switch {
	case v.traits&status != 0:
		return OnStatus, v
	case v.traits&errorish != 0 && nonzero:
		return OnFailure, v
	case v.traits&errorish != 0, r.isOneWayFlag(v):
		return 0, v
	case v.traits&stateful == 0:
		return OnArgument, v
	case v.kind == symbol && v.s == forgotten:
		return OnUnseen, v
	case r.concurrent && leaves(v, 0, func(leaf *Value) bool { return leaf.kind == content && r.sharedFlag(leaf.a) != nil }):
		return OnState | OnPeer, v
	case v.kind == content || v.kind == member:
		return OnFlag, v
	}
	return OnState, v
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

// maxDoubts is how far back a list is read; what lies beyond counts as OnState.
const maxDoubts = 256

// kinds returns the doubts that arose after seq, in frames deeper than depth.
// A test of one of the operands is no doubt about a call that is given it.
func (d *Doubt) kinds(seq, depth int, operands []*Value) (kinds DoubtKind) {
	for n := 0; d != nil && d.seq > seq && d.depth > depth; d, n = d.next, n+1 {
		if n == maxDoubts {
			return kinds | OnState
		}
		own := false
		for _, v := range operands {
			own = own || d.on != nil && v.identity() == d.on.identity()
		}
		if !own {
			kinds |= d.kind
		}
	}
	return kinds
}

// leaves calls visit on the unknown values that cond is computed from, until it returns true.
func leaves(cond *Value, depth int, visit func(*Value) bool) bool {
	switch {
	case cond == nil || cond.isScalar() || depth > maxAlternatives:
		return false
	case cond.kind == derived || cond.kind == name:
		return leaves(cond.a, depth+1, visit) || leaves(cond.b, depth+1, visit)
	}
	return visit(cond)
}

// mayRestate reports whether cond, which could not be decided, is computed from
// a value on which the begin depended. It may be the same condition in other words.
func (o *Open) mayRestate(cond *Value) bool {
	for d, n := o.Begin.doubts, 0; d != nil && n < maxAlternatives; d, n = d.next, n+1 {
		if d.kind != OnFailure && d.on != nil && d.on.kind == derived && leaves(cond, 0, func(v *Value) bool {
			return leaves(d.on, 0, func(w *Value) bool { return v == w })
		}) {
			return true
		}
	}
	return false
}
