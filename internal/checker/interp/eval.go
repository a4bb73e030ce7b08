package interp

import (
	"math"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// fresh returns an unknown value that is the same whenever the same node is
// run in the same scope, in any pass.
func (r *run) fresh(node *ir.Node, n int, tr traits) *Value {
	return r.intern(valueKey{kind: symbol, a: r.frame.scope, node: node, n: int64(n)}, tr)
}

// key identifies one execution of a node.
func (r *run) key(node *ir.Node, what string) *Value {
	return r.intern(valueKey{kind: name, s: what, a: r.frame.scope, node: node}, 0)
}

func (r *run) evalAll(st *state, nodes []*ir.Node) []*Value {
	values := make([]*Value, len(nodes))
	for i, n := range nodes {
		values[i] = r.eval(st, n)
	}
	return values
}

func (r *run) eval(st *state, n *ir.Node) *Value {
	switch n.Op {
	case ir.Const:
		return r.int(n.Int)
	case ir.Text:
		return r.intern(valueKey{kind: text, s: n.Str}, 0)
	case ir.Proc:
		return r.intern(valueKey{kind: proc, s: n.Str}, 0)
	case ir.Failure:
		return r.failure()
	case ir.Local:
		return r.localAddress(st, n.Int)
	case ir.Load:
		if from := n.Kids[0]; from.Op == ir.Local {
			return r.loadLocal(st, from.Int)
		}
		return r.read(st, r.eval(st, n.Kids[0]))
	case ir.Global, ir.Field, ir.Member:
		return r.selection(st, n)
	case ir.Index:
		of, key := r.eval(st, n.Kids[0]), r.known(st, r.eval(st, n.Kids[1]))
		if _, ok := cudaapi.Lookup(key.s); ok && key.kind == text && n.Int == ir.ProcTable {
			return r.intern(valueKey{kind: proc, s: key.s}, 0)
		}
		addr := r.element(of, key)
		addr.ranged = addr.ranged || n.Int == ir.Ranged
		return addr
	case ir.Struct:
		return r.structValue(st, n)
	case ir.New:
		return r.allocate(st, n, 0, r.eval(st, n.Kids[0]))
	case ir.Slice:
		obj := r.newSlice(st, n, r.eval(st, n.Kids[0]))
		if n.Int == ir.Map {
			obj.about.mapSince = r.tick()
		}
		for i := 1; i+1 < len(n.Kids); i += 2 {
			r.store(st, r.element(obj, r.eval(st, n.Kids[i])), r.eval(st, n.Kids[i+1]))
		}
		return obj
	case ir.Chan:
		capacity, ok := r.number(st, r.eval(st, n.Kids[0]))
		if !ok {
			capacity = -1
		}
		return r.intern(valueKey{kind: channel, a: r.frame.scope, node: n, n: capacity}, 0)
	case ir.Len:
		return r.length(st, r.eval(st, n.Kids[0]))
	case ir.Append:
		return r.appendTo(st, n)
	case ir.Not:
		return r.derive(opNot, r.eval(st, n.Kids[0]), nil)
	case ir.And, ir.Eq, ir.Less, ir.Add:
		return r.binary(st, n.Op, r.eval(st, n.Kids[0]), r.eval(st, n.Kids[1]))
	case ir.FuncRef:
		return r.closure(n.Str, r.evalAll(st, n.Kids)...)
	case ir.Method:
		return r.intern(valueKey{kind: method, s: n.Str, a: r.eval(st, n.Kids[0]), b: r.eval(st, n.Kids[1])}, 0)
	case ir.Box:
		v := r.eval(st, n.Kids[0])
		return r.intern(valueKey{kind: box, s: n.Str, a: v.unboxed(), n: n.Int}, v.traits)
	case ir.Is:
		return r.hasType(st, n)
	}
	return r.unknown(st, n)
}

// unknown gives equal results for equal operands, so that a test that is made twice agrees with itself.
func (r *run) unknown(st *state, n *ir.Node) *Value {
	switch {
	case n.Int == ir.ErrorValue:
		return r.fresh(n, 0, errorish)
	case n.Str == "" || len(n.Kids) == 0:
		return r.fresh(n, 0, stateful|vague)
	}
	operands := r.evalAll(st, n.Kids)
	if n.Str == "present" && operands[0].kind != content {
		if t := r.truth(st, operands[0]); t != Maybe || operands[0].kind == aggregate {
			return r.bool(t != No)
		}
	}
	if strings.HasPrefix(n.Str, "errors.") {
		if v := r.errorsCall(st, n.Str, operands); v != nil {
			return v
		}
	}
	if v, ok := fold(strings.TrimSuffix(n.Str, "="), operands); ok {
		return r.int(v)
	}
	rest, tr := r.tuple(operands[1:])
	// What was not worked out, although no caller chooses it, says as little as memory does.
	if n.Str == "os.Getenv" || n.Str == "len" || n.Str == "cap" || tr|operands[0].traits == 0 && n.Str != "slice" {
		tr |= stateful
	}
	return r.intern(valueKey{kind: derived, s: n.Str, a: operands[0], b: rest}, tr|operands[0].traits)
}

// fold does arithmetic on small constants, which cannot overflow whatever their type.
func fold(op string, operands []*Value) (int64, bool) {
	if len(operands) != 2 || slices.ContainsFunc(operands, func(v *Value) bool { return v.kind > zeroValue || v.n < 0 || v.n > math.MaxInt16 }) {
		return 0, false
	}
	switch x, y := operands[0].n, operands[1].n; {
	case op == "*":
		return x * y, true
	case op == "-" && x >= y:
		return x - y, true
	case op == "/" && y > 0:
		return x / y, true
	case op == "%" && y > 0:
		return x % y, true
	}
	return 0, false
}

// errorsCall returns the result of a function of package errors, if it is known.
func (r *run) errorsCall(st *state, fn string, args []*Value) *Value {
	if fn != "errors.Join" {
		args = args[:1]
	}
	args = slices.DeleteFunc(slices.Clone(args), func(err *Value) bool { return r.truth(st, err) == No })
	switch {
	case len(args) == 0:
		return r.nul
	case fn != "errors.Join":
	case slices.ContainsFunc(args, func(err *Value) bool { return r.truth(st, err) == Yes }):
		return r.failure()
	case len(args) == 1:
		return args[0]
	}
	return nil
}

func (r *run) selection(st *state, n *ir.Node) *Value {
	if bound := r.prog.Slot(n.Str); bound != nil && bound.Op == ir.Proc {
		return r.eval(st, bound)
	}
	switch n.Op {
	case ir.Global:
		return r.intern(valueKey{kind: global, s: n.Str}, 0)
	case ir.Field:
		of := r.eval(st, n.Kids[0])
		if (of.kind == param || of.kind == content) && st != nil && st.facts.get(of.id) == nil {
			st.facts = st.facts.put(of.id, r.failure()) // or it would have panicked
		}
		return r.field(of, n.Str, n.Int)
	}
	return r.orSlot(r.member(r.eval(st, n.Kids[0]), r.selectorFor(n)))
}

func (r *run) selectorFor(n *ir.Node) *Value {
	return r.intern(valueKey{kind: name, s: n.Str, n: n.Int}, 0)
}

func (r *run) structValue(st *state, n *ir.Node) *Value {
	if len(n.Kids) == 0 {
		return r.zero
	}
	v := r.unique(valueKey{kind: aggregate, a: r.zero}, 0)
	for _, m := range n.Kids {
		v.list = append(v.list, r.selectorFor(m), r.eval(st, m.Kids[0]))
	}
	return v
}

func (r *run) binary(st *state, op ir.Op, x, y *Value) *Value {
	switch op {
	case ir.And:
		return r.derive(opAnd, x, y)
	case ir.Less:
		return r.derive(opLess, x, y)
	case ir.Eq:
		if x.kind <= zeroValue || x.kind == text {
			x, y = y, x
		}
		return r.derive(opEq, x, y)
	}
	switch x, y = x.unboxed(), y.unboxed(); {
	case x.kind > counter || y.kind > counter:
		return r.derive("+", x, y)
	case r.frame.loops > 0 || x.kind == counter || y.kind == counter:
		return r.intern(valueKey{kind: counter, n: x.n + y.n}, counting)
	}
	return r.int(x.n + y.n)
}

// localAddress returns the address of a local that lives in memory.
func (r *run) localAddress(st *state, i int64) *Value {
	addr := st.locals.get(int32(i) + 1)
	if addr == nil {
		addr = r.declare(st, i, r.zero)
	}
	return addr
}

func (r *run) declare(st *state, i int64, v *Value) *Value {
	addr := r.allocate(st, r.frame.Func.Code(), i, v)
	addr.about.variable, st.locals = true, st.locals.put(int32(i)+1, addr)
	return addr
}

func (r *run) loadLocal(st *state, i int64) *Value {
	v := st.locals.get(int32(i) + 1)
	switch {
	case v == nil:
		return r.zero
	case r.frame.Func.Addressed(i):
		return r.load(st, v)
	}
	return v
}

// assign stores v at the address that the node names.
func (r *run) assign(st *state, to *ir.Node, v *Value, declares bool) {
	switch {
	case to.Op == ir.Local && !r.frame.Func.Addressed(to.Int):
		st.locals = st.locals.put(int32(to.Int)+1, v)
	case to.Op == ir.Local && (declares || st.locals.get(int32(to.Int)+1) == nil):
		r.declare(st, to.Int, v)
	default:
		r.set(st, r.eval(st, to), v)
	}
}

// set is a store that the program makes, which another thread may see.
func (r *run) set(st *state, addr, v *Value) {
	r.noteTaken(st, addr.identity(), v)
	r.store(st, addr, v)
	r.share(st, addr.identity(), v)
	r.noteStored(st, addr.identity(), v)
}
