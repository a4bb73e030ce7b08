package interp

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// getterPrefix starts the operation of a value that a getter returned.
const getterPrefix = "get "

func (r *run) callMethod(st *state, n *ir.Node, m *Value, args []*Value) []*state {
	recv := m.a.present()
	if _, ok := entryPoint(recv); ok {
		name, _, _ := strings.Cut(m.s, "/")
		return r.invoke(st, n, r.closure(name, recv), args)
	}
	if r.dispatching++; r.dispatching > limits.Dispatch+r.frame.Depth {
		r.dispatching--
		return r.opaque(st, n, m, args)
	}
	defer func() { r.dispatching-- }()
	dynamic, sure := r.dynamicType(st, recv)
	if recv.kind == choice && slices.ContainsFunc(recv.list, func(alt *Value) bool { return alt.kind == box }) && dynamic == "" {
		return r.callEach(st, n, m, recv, args)
	}
	if t := r.prog.Type(dynamic); t != nil && sure {
		return r.callOn(st, n, m, t, dynamic[0] == '*', args)
	}
	if out, ok := r.libraryMethod(st, n, m, dynamic, args); ok {
		return out
	}
	all := r.prog.Implementations(r.frame.Func.Unit, m.s, m.b.s)
	if len(all) == 1 && dynamic == "" {
		return r.callOnly(st, n, m, all[0], args)
	}
	var followed []*ir.Type
	if t := r.prog.Type(dynamic); t != nil {
		followed = []*ir.Type{t}
	} else if dynamic == "" {
		if followed = r.prog.Candidates(r.frame.Func.Unit, m.s, m.b.s); len(st.open) > 0 {
			followed = all
		}
		followed = slices.DeleteFunc(slices.Clone(followed), func(t *ir.Type) bool { return !r.prog.EffectsOf(link.MethodOf(t, m.s).Str).Has(effect.CUDA) })
		if len(followed) > limits.Candidates {
			followed = nil
		}
	}
	if !sure && r.mayMeetCapture(st) {
		r.noteOtherMethods(st, n, m, followed, args)
	}
	if len(followed) > 1 {
		for _, v := range args {
			r.forgetSettings(st, v.identity()) // as an option may change them, and it is not known which this is
		}
	}
	var out []*state
	backend := r.backendOf(st, recv, m.s, followed)
	for _, t := range followed {
		out = append(out, r.callGuessing(st, n, m, t, args, t == backend)...)
	}
	switch {
	case len(out) > 0:
		return r.merge(out)
	case len(args) == 0 && len(all) > 0 && !slices.ContainsFunc(all, func(t *ir.Type) bool { return !r.isGetter(link.MethodOf(t, m.s).Str) }):
		return returns(st, r.intern(valueKey{kind: derived, s: getterPrefix + m.s, a: recv}, recv.traits|stateful))
	}
	return r.opaque(st, n, m, args)
}

// backendOf returns the type that a field of an engine must hold while the engine captures, or nil:
// the only one that serves the capture's kind of device, and that makes streams or queues work.
func (r *run) backendOf(st *state, recv *Value, key string, types []*ir.Type) (backend *ir.Type) {
	if len(st.open) == 0 || recv.kind != content || recv.a.kind != field || recv.traits&vague != 0 {
		return nil
	}
	begin := st.open[0].Begin
	if !begin.Stream.comesFrom(recv.owner()) {
		return nil
	}
	for _, t := range types {
		if r.prog.EffectsOf(link.MethodOf(t, key).Str).Has(effect.HIP) != effect.Of(begin.Call).Has(effect.HIP) {
			continue
		}
		if backend != nil || !slices.ContainsFunc(t.Methods, func(m ir.Impl) bool {
			return m.Key != key && r.prog.EffectsOf(m.Callee.Str).Has(effect.Creates|effect.Works)
		}) {
			return nil
		}
		backend = t
	}
	return backend
}

// callOnly calls the one implementation of a method. If that begins a capture, the value's
// other methods are known too, although their interfaces may have many implementations.
func (r *run) callOnly(st *state, n *ir.Node, m *Value, t *ir.Type, args []*Value) []*state {
	open, recv := len(st.open), m.a.present()
	out := r.callOn(st, n, m, t, t.Pointer, args)
	for _, end := range out {
		if len(end.open) > open {
			r.assumeType(end, recv, t)
			end.facts = end.facts.put(r.name("captures", recv, nil).id, r.failure())
		}
	}
	return out
}

func (r *run) assumeType(st *state, v *Value, t *ir.Type) {
	name := t.Name
	if t.Pointer {
		name = "*" + name
	}
	st.facts = st.facts.put(r.name("type", v, nil).id, r.intern(valueKey{kind: text, s: name}, 0))
}

// noteOtherMethods records the implementations to which a call is not followed.
func (r *run) noteOtherMethods(st *state, n *ir.Node, m *Value, followed []*ir.Type, args []*Value) {
	all := r.reach.Methods(r.frame.Func, n, m.s, m.b.s)
	others := slices.DeleteFunc(slices.Clone(all.Funcs), func(fn *link.Func) bool {
		return slices.ContainsFunc(followed, func(t *ir.Type) bool { return t.Name == fn.Receiver })
	})
	r.noteUnfollowed(st, n, others, args, all.Open)
}

// callGuessing calls a method as if the interface held a t, and remembers that, so
// that the next call on the path agrees. The guess is a condition on what the
// method does, unless a capture has begun through this very value.
func (r *run) callGuessing(st *state, n *ir.Node, m *Value, t *ir.Type, args []*Value, sure bool) []*state {
	recv, path := m.a.present(), st.clone()
	r.assumeType(path, recv, t)
	if !r.holdsCapturingStream(path, n, m, t) && !sure {
		r.addChoice(path, n)
	}
	out := r.callOn(path, n, m, t, t.Pointer, args)
	for _, end := range out {
		if end.conditions = st.conditions; len(end.open) > len(st.open) {
			end.facts = end.facts.put(r.name("captures", recv, nil).id, r.failure())
		}
	}
	return out
}

// holdsCapturingStream reports whether an open capture's stream came out of the
// receiver. If a getter gave it, it notes that t's own field is an alias of it.
func (r *run) holdsCapturingStream(st *state, n *ir.Node, m *Value, t *ir.Type) (holds bool) {
	recv := m.a.present()
	for _, o := range st.open {
		stream := o.members[0].value
		holds = holds || stream.comesFrom(recv)
		key, got := strings.CutPrefix(stream.s, getterPrefix)
		if stream.kind != derived || !got || stream.a != recv || link.MethodOf(t, key) == nil {
			continue
		}
		getter := r.intern(valueKey{kind: method, s: key, a: m.a, b: m.b}, 0)
		for _, end := range r.callOn(st.clone(), r.standIn(n), getter, t, t.Pointer, nil) {
			if len(end.results) == 1 {
				st.facts = st.facts.put(r.name("alias", unwrap(end.results[0]), nil).id, stream)
			}
		}
	}
	return holds
}

// hasType evaluates an ir.Is.
func (r *run) hasType(st *state, n *ir.Node) *Value {
	v, want, from := r.eval(st, n.Kids[0]), n.Kids[1].Str, n.Kids[2].Str
	fits := func(t *ir.Type) bool {
		if n.Str != "" {
			return t.Name == strings.TrimPrefix(n.Str, "*")
		}
		return link.Implements(t, want)
	}
	dynamic, sure := r.dynamicType(st, v)
	switch t := r.prog.Type(dynamic); {
	case v == r.nul:
		return r.nul
	case strings.HasPrefix(want, ir.StdInterface), dynamic != "" && !sure && len(st.open) > 0:
	case t != nil:
		return r.bool(fits(t))
	case dynamic != "" && n.Str != "":
		return r.bool(strings.TrimPrefix(dynamic, "*") == strings.TrimPrefix(n.Str, "*"))
	case dynamic == "" && from != "" && len(st.open) > 0:
		key, _, _ := strings.Cut(from, " ")
		if all := r.prog.Implementations(r.frame.Func.Unit, key, from); len(all) > 0 && !slices.ContainsFunc(all, func(t *ir.Type) bool { return !fits(t) }) {
			return r.bool(true)
		}
	}
	return r.derive(opIs, v, r.intern(valueKey{kind: text, s: n.Str + want}, 0))
}

// dynamicType returns the type in the interface value v, or "", and whether that is more than a guess.
func (r *run) dynamicType(st *state, v *Value) (name string, sure bool) {
	if v = v.present(); v.kind == box {
		return v.s, true
	}
	if fact := st.facts.get(r.name("type", v, nil).id); fact != nil && fact.kind == text {
		return fact.s, st.facts.get(r.name("captures", v, nil).id) != nil
	}
	return "", false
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
			if chosen != alt {
				r.addChoice(path, n)
			}
			for _, end := range r.callMethod(path, n, r.intern(valueKey{kind: method, s: m.s, a: alt, b: m.b}, 0), args) {
				end.conditions, out = st.conditions, append(out, end)
			}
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
	if fn == nil || fn.Results != 1 || r.prog.Effects(fn).Has(^effect.Dynamic) || r.prog.Cost(fn) > limits.PlainCost {
		return false
	}
	getter := true
	fn.Code().Walk(func(n *ir.Node) {
		getter = getter && n.Op != ir.New && n.Op != ir.Slice && (n.Op != ir.Store || n.Kids[0].Op == ir.Local)
	})
	return getter
}
