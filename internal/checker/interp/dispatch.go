package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// getterPrefix starts the operation of a value that a getter returned.
const getterPrefix = "get "

// maxDispatch is how many wrappers deep a call through an interface is followed without entering a function.
const maxDispatch = 8

func (r *run) callMethod(st *state, n *ir.Node, m *Value, args []*Value) []*state {
	recv := m.a.present()
	if r.dispatching++; r.dispatching > maxDispatch+r.frame.Depth {
		r.dispatching--
		return r.opaque(st, n, m, args)
	}
	defer func() { r.dispatching-- }()
	if recv.kind == choice && slices.ContainsFunc(recv.list, func(alt *Value) bool { return alt.kind == box }) && r.dynamicType(st, recv) == "" {
		return r.callEach(st, n, m, recv, args)
	}
	dynamic := r.dynamicType(st, recv)
	if t := r.prog.Type(dynamic); t != nil {
		return r.callOn(st, n, m, t, dynamic[0] == '*', args)
	}
	if out, ok := r.libraryMethod(st, n, m, dynamic, args); ok {
		return out
	}
	all := r.prog.Implementations(r.frame.Func.Unit, m.s, m.b.s)
	if len(all) == 1 && dynamic == "" {
		return r.callOn(st, n, m, all[0], all[0].Pointer, args)
	}
	var out []*state
	for _, t := range r.prog.Candidates(r.frame.Func.Unit, m.s, m.b.s) {
		if dynamic != "" || !r.prog.EffectsOf(link.MethodOf(t, m.s).Str).Has(link.CUDA) {
			continue
		}
		path, name := st.clone(), t.Name
		if t.Pointer {
			name = "*" + name
		}
		path.facts = path.facts.put(r.name("type", recv, nil).id, r.intern(valueKey{kind: text, s: name}, 0))
		r.addDoubt(path, OnState, nil)
		path.doubts.depth++
		for _, end := range r.callOn(path, n, m, t, t.Pointer, args) {
			end.doubts = st.doubts
			out = append(out, end)
		}
	}
	switch {
	case len(out) > 0:
		return r.merge(out)
	case len(args) == 0 && len(all) > 0 && !slices.ContainsFunc(all, func(t *ir.Type) bool { return !r.isGetter(link.MethodOf(t, m.s).Str) }):
		return returns(st, r.intern(valueKey{kind: derived, s: getterPrefix + m.s, a: recv}, recv.traits|stateful))
	}
	return r.opaque(st, n, m, args)
}

// callEach calls a method on each value that an interface may hold, and
// remembers which, so that the next call on that path agrees.
func (r *run) callEach(st *state, n *ir.Node, m, recv *Value, args []*Value) (out []*state) {
	key := r.name("chosen", recv, nil).id
	chosen := st.facts.get(key)
	for _, alt := range recv.list {
		if !alt.isZero() && (chosen == nil || chosen.kind == failure || chosen == alt) {
			path := st.clone()
			path.facts = path.facts.put(key, alt)
			out = append(out, r.callMethod(path, n, r.intern(valueKey{kind: method, s: m.s, a: alt, b: m.b}, 0), args)...)
		}
	}
	return r.merge(out)
}

// callOn calls the method m of the type t.
func (r *run) callOn(st *state, n *ir.Node, m *Value, t *ir.Type, pointer bool, args []*Value) []*state {
	target := link.MethodOf(t, m.s)
	if target == nil {
		return r.opaque(st, n, m, args)
	}
	self := m.a.identity()
	if !pointer {
		self = r.allocate(st, n, -1, self)
	}
	return r.invoke(st, n, r.bindTo(st, target, self), args)
}

// bindTo evaluates the callee of an ir.Impl.
func (r *run) bindTo(st *state, n *ir.Node, self *Value) *Value {
	switch n.Op {
	case ir.Load:
		if n.Kids[0].Op == ir.Local {
			return self
		}
		return r.load(st, r.bindTo(st, n.Kids[0], self))
	case ir.Field:
		return r.field(r.bindTo(st, n.Kids[0], self), n.Str, n.Int)
	case ir.FuncRef:
		return r.closure(n.Str, r.bindTo(st, n.Kids[0], self))
	case ir.Method:
		return r.intern(valueKey{kind: method, s: n.Str, a: r.bindTo(st, n.Kids[0], self), b: r.eval(st, n.Kids[1])}, 0)
	}
	return r.fresh(n, 0, stateful|vague)
}

// isGetter reports whether the function only hands out something that its receiver holds.
func (r *run) isGetter(name string) bool {
	fn := r.prog.Func(name)
	if fn == nil || fn.Results != 1 || r.prog.Effects(fn).Has(^link.Dynamic) || r.prog.Cost(fn) > smallCost {
		return false
	}
	getter := true
	fn.Code().Walk(func(n *ir.Node) {
		getter = getter && n.Op != ir.New && n.Op != ir.Slice && (n.Op != ir.Store || n.Kids[0].Op == ir.Local)
	})
	return getter
}
