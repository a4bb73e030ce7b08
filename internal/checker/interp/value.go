package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

type kind uint8

const (
	constant  kind = iota // the integer n
	zeroValue             // of a variable or field that was never assigned
	counter               // a loop's counter: it indexes as n does, and compares as unknown
	text                  // the string s
	failure               // an error that is not nil
	proc                  // the entry point s
	symbol                // unknown
	param                 // parameter n of the root function
	object                // the address of Go memory
	channel               // of capacity n, or -1
	handle                // made by a CUDA call
	global                // the address of the variable s
	field                 // the address of field s of the struct at a
	element               // the address of element b of the array at a
	content               // what the address a held before the run wrote to it
	member                // field s, or element b, of the unknown value a
	derived               // the operation s on a and b
	choice                // one of list
	aggregate             // the struct a, with the selectors in list replaced by the values that follow them
	closure               // the function s, with its first arguments in list
	method                // the method s of the interface b, on a
	box                   // a, with the dynamic type s
	name                  // no value, but the identity of a scope, a message or a fact
)

// traits are inherited by whatever is computed from a value.
type traits uint8

const (
	stateful    traits = 1 << iota // depends on memory or on code that was not followed
	errorish                       // an error or a status code
	status                         // the answer to "is this stream capturing?"
	vague                          // might be the same object as another value
	fromParam                      // reached from a parameter of the root
	captureFlag                    // rests on the program's own record of whether a capture is open
	counting                       // depends on a loop's counter
)

// Value is an abstract value. Values are interned: the same pointer means the same value.
type Value struct {
	valueKey
	id      int32
	traits  traits
	nonzero bool // it is a join of values that were each known not to be zero
	stream  bool // a capture has begun on it, in some pass
	ranged  bool // a range loop has visited this element, and so all of them
	list    []*Value
	parts   []*Value // the field and element addresses that have been formed from it
	about   *about
}

type valueKey struct {
	kind kind
	n    int64
	s    string
	a, b *Value
	node *ir.Node
}

// about is what is known of a handle or an object, beyond its identity.
type about struct {
	name     string // the variable that holds it
	depth    int    // of that variable's frame
	blocking Answer // of a stream
	made     Site
	at       int    // when a handle was last made
	holders  []Site // the last uses of the variables that hold it
	cMemory  bool
	updated  bool     // of an executable: it may no longer hold the graph that it was made from
	variable bool     // it is a local variable
	mapSince int      // of a map: when it was made, empty
	context  *Value   // in which a stream was made
	sources  []*Value // the graphs that a clone or an executable was made from, or that a graph embeds; a node's graph
}

// Answer is a truth value that may be unknown.
type Answer uint8

// The answers.
const (
	Maybe Answer = iota
	Yes
	No
)

func answer(b bool) Answer {
	if b {
		return Yes
	}
	return No
}

func (a Answer) not() Answer { return [...]Answer{Maybe, No, Yes}[a] }

// table interns values. It lasts for all the passes over one root, so that a
// pass can use what the one before it learnt.
type table struct {
	values    map[valueKey]*Value
	last      int32
	zero, nul *Value
}

func newTable() *table {
	t := &table{values: map[valueKey]*Value{}}
	t.zero, t.nul = t.intern(valueKey{kind: zeroValue}, 0), t.int(0)
	return t
}

func (t *table) unique(key valueKey, tr traits) *Value {
	t.last++
	return &Value{valueKey: key, id: t.last, traits: tr}
}

func (t *table) intern(key valueKey, tr traits) *Value {
	v := t.values[key]
	if v == nil {
		v = t.unique(key, tr)
		t.values[key] = v
		if key.kind == field || key.kind == element {
			key.a.parts = append(key.a.parts, v)
		}
	}
	return v
}

func (t *table) int(n int64) *Value { return t.intern(valueKey{kind: constant, n: n}, 0) }

func (t *table) bool(b bool) *Value {
	if b {
		return t.int(1)
	}
	return t.nul
}

func (t *table) failure() *Value { return t.intern(valueKey{kind: failure}, errorish) }

func (t *table) name(s string, a, b *Value) *Value {
	return t.intern(valueKey{kind: name, s: s, a: a, b: b}, 0)
}

// tuple folds values into one identity.
func (t *table) tuple(values []*Value) (all *Value, tr traits) {
	for _, v := range values {
		all, tr = t.name("", v, all), tr|v.traits
	}
	return all, tr
}

func (t *table) derive(op string, a, b *Value) *Value {
	tr := a.traits
	if b != nil {
		tr |= b.traits
	}
	return t.intern(valueKey{kind: derived, s: op, a: a, b: b}, tr)
}

func (t *table) closure(fn string, bound ...*Value) *Value {
	all, _ := t.tuple(bound)
	v := t.intern(valueKey{kind: closure, s: fn, a: all}, 0)
	v.list = bound
	return v
}

func (t *table) field(of *Value, key string, flags int64) *Value {
	if of = of.identity(); of.kind == proc {
		return of
	}
	return t.intern(valueKey{kind: field, a: of, s: key, n: flags}, of.traits&(vague|fromParam))
}

func (t *table) element(of, key *Value) *Value {
	of, key = of.identity(), key.unboxed()
	tr := of.traits & (vague | fromParam)
	switch key.kind {
	case counter, zeroValue:
		key = t.int(key.n)
	case constant, text:
	default:
		tr |= vague
	}
	return t.intern(valueKey{kind: element, a: of, b: key}, tr)
}

// part returns the address under of that corresponds to the field or element sel.
func (t *table) part(of, sel *Value) *Value {
	if sel.b != nil {
		return t.element(of, sel.b)
	}
	return t.field(of, sel.s, sel.n)
}

func (t *table) content(addr *Value) *Value {
	return t.intern(valueKey{kind: content, a: addr}, stateful|addr.traits&(vague|fromParam))
}

func (v *Value) unboxed() *Value {
	for v.kind == box {
		v = v.a
	}
	return v
}

func (v *Value) isZero() bool { return v.kind == zeroValue || v.kind == constant && v.n == 0 }

func (v *Value) isScalar() bool { return v.kind <= failure }

// identity returns the object that v stands for when it is used. A nil that is
// only one of its possible values belongs to a path that failed, and is dropped.
func (v *Value) identity() *Value { return v.present().unboxed().present() }

func (v *Value) present() *Value {
	if v.kind != choice {
		return v
	}
	var only *Value
	for _, alt := range v.list {
		if !alt.isZero() {
			if only != nil {
				return v
			}
			only = alt
		}
	}
	if only == nil {
		return v.list[0]
	}
	return only
}

// Alternatives returns the objects that v may be.
func (v *Value) Alternatives() []*Value {
	if v.kind != choice {
		return []*Value{v}
	}
	return append(slices.DeleteFunc(slices.Clone(v.list), (*Value).isScalar), v)
}

// Overlaps reports whether v and w are one object on some path.
func (v *Value) Overlaps(w *Value) bool {
	if v == nil || w == nil {
		return false
	}
	if v.kind != choice && w.kind != choice {
		return v == w
	}
	others := w.Alternatives()
	return slices.ContainsFunc(v.Alternatives(), func(alt *Value) bool { return slices.Contains(others, alt) })
}

// base returns the address of the whole object that the address v points into.
func (v *Value) base() *Value {
	for {
		switch v = v.identity(); {
		case v.kind == field, v.kind == element, v.kind == derived && (v.s == "slice" || v.s == "+"):
			v = v.a
		default:
			return v
		}
	}
}

// isLocal reports whether v comes from something that the run itself made or called.
func (v *Value) isLocal() bool {
	switch v.kind {
	case param, global:
		return false
	case field, element, content, member, box, derived:
		return v.a.isLocal()
	case choice:
		return !slices.ContainsFunc(v.list, func(alt *Value) bool { return !alt.isLocal() })
	}
	return true
}

// join returns a value for "a or b".
func (t *table) join(a, b *Value) *Value {
	switch {
	case a == b:
		return a
	case a.isZero() && b.isZero():
		return t.nul
	case a.kind == aggregate || b.kind == aggregate:
		return t.joinAggregates(a, b)
	}
	var alts []*Value
	for _, v := range [...]*Value{a, b} {
		list := v.list
		if v.kind != choice {
			list = []*Value{v}
		}
		for _, alt := range list {
			if !slices.Contains(alts, alt) {
				alts = append(alts, alt)
			}
		}
	}
	tr := a.traits | b.traits | stateful
	if len(alts) > limits.Alternatives {
		return t.unique(valueKey{kind: symbol}, tr|vague)
	}
	v := t.unique(valueKey{kind: choice}, tr)
	if v.list = alts; v.present() == v {
		v.traits |= vague
	}
	return v
}

func (t *table) joinAggregates(a, b *Value) *Value {
	rest := func(v *Value) *Value {
		if v.kind == aggregate {
			return v.a
		}
		return v
	}
	out := t.unique(valueKey{kind: aggregate, a: t.join(rest(a), rest(b))}, 0)
	for _, v := range [...]*Value{a, b} {
		for i := 0; v.kind == aggregate && i < len(v.list); i += 2 {
			if sel := v.list[i]; out.selected(sel) == nil {
				out.list = append(out.list, sel, t.join(t.member(a, sel), t.member(b, sel)))
			}
		}
	}
	return out
}

// selected returns what an aggregate has for the field or element sel, or nil.
func (v *Value) selected(sel *Value) *Value {
	for i := 0; i < len(v.list); i += 2 {
		if v.list[i].s == sel.s && v.list[i].b == sel.b {
			return v.list[i+1]
		}
	}
	return nil
}

// member returns the field or element sel of the value v.
func (t *table) member(v, sel *Value) *Value {
	switch v = v.identity(); v.kind {
	case aggregate:
		if m := v.selected(sel); m != nil {
			return m
		}
		return t.member(v.a, sel)
	case proc:
		return v
	case content:
		return t.content(t.part(v.a, sel))
	case zeroValue, constant:
		if sel.b == nil {
			return t.zero
		}
		return t.unique(valueKey{kind: symbol}, stateful|vague)
	case choice:
		key := valueKey{kind: member, a: v, s: sel.s, b: sel.b}
		if t.values[key] == nil {
			m := t.member(v.list[0], sel)
			for _, alt := range v.list[1:] {
				m = t.join(m, t.member(alt, sel))
			}
			t.values[key] = m
		}
		return t.values[key]
	}
	return t.intern(valueKey{kind: member, a: v, s: sel.s, b: sel.b, n: sel.n}, v.traits)
}
