package interp

import "slices"

// The operations that facts can see through.
const (
	opEq   = "=="
	opLess = "<"
	opNot  = "!"
	opAnd  = "&&"
	opIs   = "is"   // a test of an interface's type
	opCall = "call" // the answer of a function that was not followed
)

// known returns v, or the constant that a branch has shown it to be.
func (r *run) known(st *state, v *Value) *Value {
	if v.kind == box && v.n != 0 {
		v = v.a
	}
	if v.kind > failure && st != nil {
		if fact := st.facts.get(v.id); fact != nil && fact.kind != failure {
			return fact
		}
	}
	return v
}

// number returns the integer that v is, leaving out a zero from a path that failed.
func (r *run) number(st *state, v *Value) (int64, bool) {
	v = r.known(st, v.unboxed())
	if v.kind == choice && len(v.list) == 2 {
		if i := slices.Index(v.list, r.zero); i >= 0 {
			v = v.list[1-i]
		}
	}
	return v.n, v.kind == constant || v.kind == zeroValue
}

// truth reports whether v is not zero.
func (r *run) truth(st *state, v *Value) Answer {
	switch v = r.known(st, v); v.kind {
	case constant, zeroValue:
		return answer(v.n != 0)
	case counter:
		if v.n == 1 {
			return Yes // the turn after 0
		}
	case text, failure, proc, object, channel, handle, global, field, element, closure, method, box:
		return Yes
	}
	if v.nonzero || st.facts.get(v.id) != nil {
		return Yes
	}
	switch {
	case v.kind == choice:
		first := r.truth(st, v.list[0])
		if slices.ContainsFunc(v.list, func(alt *Value) bool { return r.truth(st, alt) != first }) {
			return Maybe
		}
		return first
	case v.kind != derived:
		return Maybe
	case v.s == opNot:
		return r.truth(st, v.a).not()
	case v.s == opAnd:
		x, y := r.truth(st, v.a), r.truth(st, v.b)
		if x == No || y == No {
			return No
		} else if x == Yes {
			return y
		}
	case v.s == opEq:
		return r.equal(st, v.a, v.b)
	case v.s == opLess:
		x, y := r.known(st, v.a.unboxed()), r.known(st, v.b.unboxed())
		if x.kind <= zeroValue && y.kind <= zeroValue {
			return answer(x.n < y.n)
		}
	}
	return Maybe
}

func (r *run) equal(st *state, x, y *Value) Answer {
	switch x, y = r.known(st, x), r.known(st, y); {
	case y.isZero():
		return r.truth(st, x).not()
	case x.isZero():
		return r.truth(st, y).not()
	}
	x, y = r.known(st, x.unboxed()), r.known(st, y.unboxed())
	switch {
	case x == y && x.kind != failure:
		return Yes
	case x.kind == y.kind && (x.kind == constant || x.kind == text || x.kind == handle || x.kind == object):
		return No
	case x.kind == counter && y.kind == constant && x.n == y.n+1:
		return No
	case x.kind == choice && y.kind == constant:
		if !slices.ContainsFunc(x.list, func(alt *Value) bool { return r.equal(st, alt, y) != No }) {
			return No
		}
	}
	return Maybe
}

// assume records that a branch found v to be nonzero, or zero.
func (r *run) assume(st *state, v *Value, holds bool) {
	if v = r.known(st, v); v.kind <= zeroValue {
		return
	}
	fact := r.nul
	if holds {
		fact = r.failure() // stands for any value but zero
	}
	if v.kind != counter {
		st.facts = st.facts.put(v.id, fact)
	}
	switch {
	case v.kind == choice && holds && v.present() != v:
		r.assume(st, v.present(), true)
	case v.kind != derived:
	case v.s == opNot:
		r.assume(st, v.a, !holds)
	case v.s == opAnd && holds:
		r.assume(st, v.a, true)
		r.assume(st, v.b, true)
	case v.s == opAnd && r.truth(st, v.a) == Yes:
		r.assume(st, v.b, false)
	case v.s == opAnd && r.truth(st, v.b) == Yes:
		r.assume(st, v.a, false)
	case v.s == opEq && v.b.isZero():
		r.assume(st, v.a, !holds)
	case v.s == opEq && holds && (v.b.kind == constant || v.b.kind == text) && v.a.kind > failure:
		st.facts = st.facts.put(v.a.id, v.b)
	}
}

// tested returns the value whose being zero or not decides cond, and whether
// it is nonzero when cond has the given outcome.
func tested(cond *Value, holds bool) (v *Value, nonzero bool) {
	for cond.kind == derived && (cond.s == opNot || cond.s == opEq && cond.b.isZero()) {
		cond, holds = cond.a, !holds
	}
	return cond, holds
}
