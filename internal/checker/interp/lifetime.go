package interp

import (
	"slices"
	"strings"
)

// This file answers what keeps memory alive, and what graphs hold.

// pinnedKey is a field that every object is taken to have: whether it is pinned.
const pinnedKey = ".pinned"

func (r *run) pin(st *state, pinner, pointer *Value) {
	obj := pointer.base()
	r.write(st, r.field(obj, pinnedKey, 0), r.int(1))
	r.pinned[pinner] = append(r.pinned[pinner], obj)
}

// Object is memory that the run saw made, by Go or as a variable of C.
type Object struct {
	*Value
	Made Site
	// OnCStack is set for a local variable of a C function, which Made is in.
	OnCStack bool
	// LastUses are the last mentions of the variables that hold it.
	LastUses []Site
}

// ObjectAt returns the memory into which an address points, unless C has allocated it or nothing is known.
func ObjectAt(addr *Value) (Object, bool) {
	obj := addr.base()
	if obj.kind != object || obj.about == nil || obj.about.cMemory && !obj.about.variable {
		return Object{}, false
	}
	return Object{obj, obj.about.made, obj.about.cMemory, obj.about.holders}, true
}

// Outlives reports whether v can still be reached when the root has returned.
func (t *Trace) Outlives(v *Value) bool {
	if t.alive == nil {
		t.alive = map[*Value]bool{}
		for _, end := range t.ends {
			for held := range t.run.reachable(end, slices.Concat(end.results, t.run.kept)) {
				t.alive[held] = true
			}
		}
	}
	return t.alive[v] || len(t.ends) == 0
}

// StaysPinned reports whether the object is pinned when the root returns.
func (t *Trace) StaysPinned(obj Object) bool {
	return slices.ContainsFunc(t.ends, func(st *state) bool {
		c := st.heap.get(t.run.field(obj.Value, pinnedKey, 0).id)
		return c != nil && t.run.truth(st, c.val) != No
	})
}

// KeptUntil returns the time of the object's last KeepAlive, Unpin or return to a pool, or 0.
func (t *Trace) KeptUntil(obj Object) int { return t.run.keptAlive[obj.Value] }

// Allocation returns the allocation that an address points into, or nil if it cannot be told from others.
func Allocation(addr *Value) *Value {
	whole := unwrap(addr).base()
	if whole.kind == handle || whole.traits&vague == 0 && (whole.kind == content || whole.kind == member || whole.kind == param) || whole.kind == choice {
		return whole
	}
	return nil
}

// Freed returns the call that has freed the allocation on the way to e, since a graph recorded it, or nil.
func (t *Trace) Freed(e *Event, allocation *Value) *Event {
	return e.marks.get(t.run.name("freed", allocation, nil).id)
}

// FreedAtReturn is Freed, for some path on which the root returns.
func (t *Trace) FreedAtReturn(allocation *Value) *Event {
	for _, end := range t.ends {
		if free := end.marks.get(t.run.name("freed", allocation, nil).id); free != nil {
			return free
		}
	}
	return nil
}

// Survives reports whether the handle v can be reached when the root has returned, and has not been seen destroyed.
func (t *Trace) Survives(v *Value) bool {
	return len(t.ends) > 0 && t.Outlives(v) && !slices.ContainsFunc(t.Events, func(e *Event) bool { return e.Victim() == v && !e.Failing && e.DependsOn(0, 0)&OnFailure == 0 })
}

// Load returns what an address held when the call was made.
func (t *Trace) Load(e *Event, addr *Value) *Value {
	return t.handleIn(e, t.run.load(&state{heap: e.heap}, addr))
}

// handleIn returns the handle that v wraps or points at, or else v.
func (t *Trace) handleIn(e *Event, v *Value) *Value {
	if v = unwrap(v); v.kind == object {
		if inner := unwrap(t.run.load(&state{heap: e.heap}, v)); inner.kind == handle {
			return inner
		}
	}
	return v
}

// Local returns a local of the frame, which must be on the way to e, as it was then:
// its address if it lives in memory, and its value. They are nil if it had not been assigned.
func (t *Trace) Local(e *Event, fr *Frame, i int64) (addr, v *Value) {
	locals := e.locals
	for inner := e.Site.Frame; inner != fr; inner = inner.Caller.Frame {
		locals = inner.callerLocals
	}
	switch v = locals.get(int32(i) + 1); {
	case v == nil:
		return nil, nil
	case fr.Func.Addressed(i):
		return v, t.Load(e, v)
	}
	return nil, t.handleIn(e, v)
}

// Differs reports whether two values of one variable are different numbers or different memory.
func Differs(a, b *Value) Answer {
	switch {
	case a == b, a.kind <= counter && b.kind <= counter && a.n == b.n, a.stream || b.stream, a.kind == aggregate || b.kind == aggregate:
		return No
	case a.kind <= text && b.kind <= text, a.kind == handle && b.kind == handle, a.kind == param && b.kind == param && a.n>>callShift == b.n>>callShift:
		return Yes
	}
	for _, pair := range [...][2]*Value{{a, b}, {b, a}} {
		for v := pair[0]; v.isArithmetic(); v = v.a {
			if v.a == pair[1] {
				return Yes // one step of a counter or a schedule
			}
		}
	}
	if a.isArithmetic() && a.s == b.s && b.kind == derived {
		if x, y := a.second(), b.second(); a.a == b.a {
			return Differs(x, y)
		} else if x == y {
			return Differs(a.a, b.a)
		}
	}
	return Maybe
}

// isArithmetic reports whether v comes from an operation whose result changes with either operand.
func (v *Value) isArithmetic() bool {
	op := strings.TrimSuffix(strings.TrimPrefix(v.s, "float"), "=")
	return v.kind == derived && v.b != nil && len(op) == 1 && strings.Contains("+-*/", op)
}

func (v *Value) second() *Value {
	if v.b.kind == name {
		return v.b.a
	}
	return v.b
}

// Length returns that of a slice, when the call was made.
func (t *Trace) Length(e *Event, slice *Value) *Value {
	return t.run.length(&state{heap: e.heap}, slice)
}

// MadeBefore reports whether v is a handle that a call before e has made.
func (v *Value) MadeBefore(e *Event) bool {
	return v.IsHandle() && v.about != nil && v.about.at < e.Seq
}

// IsNumber reports whether v is a number that the program has worked out, and no address or handle.
func (v *Value) IsNumber() bool {
	return v.kind <= text || v.kind == derived && v.base().kind != handle
}

// MadeAfter reports whether the address is in an object that a call after e has made.
func (v *Value) MadeAfter(e *Event) bool {
	whole := v.base()
	return whole.kind == object && e.heap.get(whole.id) == nil
}
