package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// cell is what one address holds. Structs are stored field by field.
type cell struct {
	addr, val *Value
	writer    *Value // the key of the thread that wrote it
	at        int    // when
	count     int    // how many writes that thread had made
	epoch     *Value // the state's epoch when it was written or handed over
}

// stored returns the value at addr, leaving out what was stored in its parts.
func (r *run) stored(st *state, addr *Value) *Value {
	if c := st.heap.get(addr.id); c != nil {
		return c.val
	}
	switch addr.kind {
	case proc:
		return addr
	case choice:
		return r.loadChoice(st, addr, func(alt *Value) *Value { return alt })
	case field, element:
		if addr.a.kind == choice {
			return r.loadChoice(st, addr, func(alt *Value) *Value { return r.part(alt, addr) })
		}
		whole := r.stored(st, addr.a)
		if addr.kind == field || !whole.isZero() {
			return r.orSlot(r.member(whole, addr))
		}
		if r.isAbsent(st, addr) {
			return r.zero
		}
	}
	return r.orSlot(r.content(addr))
}

// isAbsent reports whether addr is an element of a map that was made empty, and whose key cannot have been stored since.
func (r *run) isAbsent(st *state, addr *Value) bool {
	m := addr.a
	if m.about == nil || m.about.mapSince == 0 || addr.traits&vague != 0 || r.concurrent || len(r.skips) > 0 && r.skips[len(r.skips)-1].at > m.about.mapSince {
		return false
	}
	return !slices.ContainsFunc(m.parts, func(p *Value) bool { return p.traits&vague != 0 && st.heap.get(p.id) != nil })
}

// loadChoice loads through a pointer that may be one of several, and gives the
// same value each time while the memory is the same.
func (r *run) loadChoice(st *state, addr *Value, through func(alt *Value) *Value) *Value {
	pointer := addr
	if addr.kind != choice {
		pointer = addr.a
	}
	var loaded []*Value
	for _, alt := range pointer.list {
		if !alt.isZero() {
			loaded = append(loaded, r.stored(st, through(alt.unboxed())))
		}
	}
	if len(loaded) == 0 {
		return r.content(addr)
	}
	all, _ := r.tuple(loaded)
	key := valueKey{kind: content, a: addr, b: all}
	if r.values[key] == nil {
		v := loaded[0]
		for _, other := range loaded[1:] {
			v = r.join(v, other)
		}
		r.values[key] = v
	}
	return r.values[key]
}

// orSlot replaces an unknown global or field with what the whole program stores there.
func (r *run) orSlot(v *Value) *Value {
	if n := r.slotOf(v); n != nil && n.Op != ir.Chan && n.Op != ir.Slice {
		return r.eval(nil, n)
	}
	return v
}

func (r *run) slotOf(v *Value) *ir.Node {
	switch {
	case v.kind == content && (v.a.kind == field || v.a.kind == global):
		return r.prog.Slot(v.a.s)
	case v.kind == member:
		return r.prog.Slot(v.s)
	}
	return nil
}

// current is stored, except for a constant that another thread, or a call that was skipped, may have changed.
func (r *run) current(st *state, addr *Value) *Value {
	v := r.stored(st, addr)
	switch {
	case !v.isScalar():
	case r.volatile(st, addr), v.isZero() && r.isSetBeforeFinalizer(st, addr):
		return r.content(addr)
	case len(r.skips) > 0 && (addr.kind == field || addr.kind == global):
		if s := r.lastSkipWriting(addr.s); s.at > r.writtenAt(st, addr) {
			return r.intern(valueKey{kind: symbol, s: forgotten, a: s.key, b: addr}, stateful)
		}
	}
	return v
}

// isSetBeforeFinalizer reports whether a finalizer is running, and the program can give addr a value between its SetFinalizer and its start.
func (r *run) isSetBeforeFinalizer(st *state, addr *Value) bool {
	if r.thread.Kind != Finalizer || addr.kind != field && addr.kind != global || r.writtenAt(st, addr) > r.thread.origin.Seq {
		return false
	}
	return slices.ContainsFunc(r.prog.Writers(addr.s), func(w link.Use) bool { return w.How&(ir.WrittenFlag|ir.WrittenValue) != 0 })
}

// writtenAt returns when addr, or what it is a part of, was last written.
func (r *run) writtenAt(st *state, addr *Value) int {
	for ; ; addr = addr.a {
		if c := st.heap.get(addr.id); c != nil {
			return c.at
		}
		if addr.kind != field && addr.kind != element {
			return r.clock
		}
	}
}

func (r *run) load(st *state, addr *Value) *Value {
	addr = addr.identity()
	v := r.current(st, addr)
	if table := r.slotOf(v); table != nil && table.Op == ir.Slice {
		scope := r.frame.scope
		r.frame.scope = addr
		v, r.frame.scope = r.eval(st, table), scope
	}
	var parts []*Value
	for _, p := range addr.parts {
		if r.written(st, p) {
			parts = append(parts, p, r.load(st, p))
		}
	}
	if parts != nil {
		v = r.unique(valueKey{kind: aggregate, a: v}, 0)
		v.list = parts
	}
	return v
}

// written reports whether addr or a part of it has a value of its own.
func (r *run) written(st *state, addr *Value) bool {
	if st.heap.get(addr.id) != nil || r.volatile(st, addr) {
		return true
	}
	for _, p := range addr.parts {
		if r.written(st, p) {
			return true
		}
	}
	return false
}

func (r *run) store(st *state, addr, v *Value) {
	if addr = addr.identity(); addr.isScalar() || addr.kind == proc {
		return
	}
	r.forgetParts(st, addr)
	if v.kind != aggregate {
		r.write(st, addr, v)
		return
	}
	r.write(st, addr, v.a)
	for i := 0; i < len(v.list); i += 2 {
		r.store(st, r.part(addr, v.list[i]), v.list[i+1])
	}
}

func (r *run) write(st *state, addr, v *Value) {
	r.thread.writes++
	st.heap = st.heap.put(addr.id, &cell{addr, v, r.thread.key, r.clock, r.thread.writes, st.epoch})
}

func (r *run) forgetParts(st *state, addr *Value) {
	for _, p := range addr.parts {
		st.heap = st.heap.put(p.id, nil)
		r.forgetParts(st, p)
	}
}

// allocate returns the address of new Go memory that holds v.
func (r *run) allocate(st *state, node *ir.Node, n int64, v *Value) *Value {
	obj := r.intern(valueKey{kind: object, a: r.frame.scope, node: node, n: n}, 0)
	if obj.about == nil {
		obj.about = &about{made: r.site(r.frame.statement), cMemory: r.frame.Func.Flags&ir.Foreign != 0}
	}
	r.store(st, obj, v)
	return obj
}

// forgotten marks a value that havoc has left.
const forgotten = "forgotten"

// havoc forgets what code that is not followed could have changed through v:
// the variable that it points at, and fields that were never assigned.
func (r *run) havoc(st *state, v *Value, depth int) {
	switch v = v.identity(); v.kind {
	case closure, aggregate:
		for _, bound := range v.list {
			if depth < 2 && bound.kind != name {
				r.havoc(st, bound, depth)
			}
		}
	case object, field, element, global:
		old := r.stored(st, v)
		if old.kind == zeroValue || depth == 0 && old.isScalar() {
			r.write(st, v, r.intern(valueKey{kind: symbol, s: forgotten, a: r.frame.scope, b: v, node: r.frame.statement}, stateful))
		} else if depth < 2 && old.kind == object {
			r.havoc(st, old, depth+1)
		}
		for _, p := range v.parts {
			if depth < 2 && st.heap.get(p.id) != nil {
				r.havoc(st, p, depth+1)
			}
		}
	}
}

// forgetSettings allows for an unknown function, such as an option, changing the constants in a struct that it is given.
func (r *run) forgetSettings(st *state, v *Value) {
	for _, p := range v.parts {
		if c := st.heap.get(p.id); c != nil && c.val.isScalar() && p.kind == field && p.s != lengthKey && v.kind == object {
			r.havoc(st, p, 0)
		}
	}
}

func (r *run) joinHeaps(a, b *state) *pmap[*cell] {
	return a.heap.merge(b.heap, ask, func(x, y *cell) *cell {
		have, other := x, b
		if x == nil {
			have, other = y, a
		}
		if whole := have.addr.base(); whole.kind == object && other.heap.get(whole.id) == nil {
			return have // made on one path only
		}
		left, right := r.current(a, have.addr), r.current(b, have.addr)
		v := r.join(left, right)
		if v == have.val {
			return have
		}
		if v != left && (v.kind == choice || v.kind == symbol) {
			v.nonzero = r.truth(a, left) == Yes && r.truth(b, right) == Yes
		}
		joined := *have
		if joined.val = v; x != nil && y != nil {
			joined.count, joined.at = max(x.count, y.count), min(x.at, y.at)
		}
		return &joined
	})
}

// reachable returns all that the roots, the globals and the caller's memory keep alive in st.
func (r *run) reachable(st *state, roots []*Value) map[*Value]bool {
	seen := map[*Value]bool{}
	var visit func(*Value)
	visit = func(v *Value) {
		if v == nil || seen[v] {
			return
		}
		seen[v] = true
		if c := st.heap.get(v.id); c != nil {
			visit(c.val)
		}
		if v.kind != object && v.kind != symbol && v.kind != handle {
			visit(v.a)
			visit(v.b)
		}
		for i, item := range v.list {
			if v.kind != aggregate || i%2 == 1 {
				visit(item)
			}
		}
		for _, p := range v.parts {
			visit(p)
		}
	}
	for _, v := range roots {
		visit(v)
	}
	st.heap.each(func(_ int32, c *cell) {
		if c.addr.base().kind != object {
			visit(c.val)
		}
	})
	return seen
}

// read is a load that the program makes, which an open capture remembers.
func (r *run) read(st *state, addr *Value) *Value {
	v := r.load(st, addr)
	if addr = addr.identity(); st != nil && len(st.open) > 0 && (addr.kind == field || addr.kind == global) {
		if c := st.open[len(st.open)-1].Capture; !c.read[addr] {
			c.read[addr], c.Reads = true, append(c.Reads, addr)
		}
	}
	return v
}
