package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
)

var (
	invalid   = types.Typ[types.Invalid]
	errorType = types.Universe.Lookup("error").Type()
)

// typeOf never returns nil.
func (l *lowerer) typeOf(e ast.Expr) types.Type {
	if t := l.Info.TypeOf(e); t != nil {
		return t
	}
	if lit, ok := e.(*ast.CompositeLit); ok && lit.Type != nil {
		return l.typeOf(lit.Type)
	}
	return invalid
}

// core returns the underlying type; for a type parameter, that of its first term.
func core(t types.Type) types.Type {
	if p, ok := types.Unalias(t).(*types.TypeParam); ok {
		iface, _ := p.Underlying().(*types.Interface)
		for iface != nil && iface.NumEmbeddeds() > 0 {
			term := iface.EmbeddedType(0)
			if u, ok := term.(*types.Union); ok {
				term = u.Term(0).Type()
			}
			if iface, _ = term.Underlying().(*types.Interface); iface == nil {
				return term.Underlying()
			}
		}
	}
	return t.Underlying()
}

func as[T types.Type](t types.Type) (T, bool) {
	u, ok := core(t).(T)
	return u, ok
}

func is[T types.Type](t types.Type) bool {
	_, ok := as[T](t)
	return ok
}

func deref(t types.Type) types.Type {
	if p, ok := as[*types.Pointer](t); ok {
		return p.Elem()
	}
	return t
}

func isBasic(t types.Type, info types.BasicInfo) bool {
	b, ok := t.Underlying().(*types.Basic)
	return ok && b.Info()&info != 0
}

func isError(t types.Type) bool { return types.Identical(t, errorType) }

// isWord reports whether t is a raw address, or a C type that could not be read.
func isWord(t types.Type) bool {
	b, ok := t.Underlying().(*types.Basic)
	return ok && (b.Kind() == types.Uintptr || b.Kind() == types.UnsafePointer || b.Kind() == types.Invalid)
}

// isNumber reports whether elements of the type are plain data, never handles or flags.
func isNumber(t types.Type) bool {
	b, ok := as[*types.Basic](t)
	return ok && b.Info()&types.IsNumeric != 0 && b.Kind() != types.Uintptr && b.Kind() != types.Uint64
}

// typeName names a defined type, or a pointer to one, without type arguments.
// It returns "" for any other type.
func typeName(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		if name := typeName(t.Elem()); name != "" {
			return "*" + name
		}
	case *types.Named:
		if t.Obj().Pkg() == nil {
			return t.Obj().Name()
		}
		return qualified(t.Obj())
	}
	return ""
}

func qualified(obj types.Object) string { return obj.Pkg().Path() + "." + obj.Name() }

// funcName is types.Func.FullName without type parameters.
func (l *lowerer) funcName(fn *types.Func) string {
	fn = fn.Origin()
	name, ok := l.names[fn]
	if !ok {
		if recv := fn.Signature().Recv(); recv != nil {
			name = "(" + typeName(recv.Type()) + ")." + fn.Name()
		} else {
			name = qualified(fn)
		}
		l.names[fn] = name
	}
	return name
}

// fieldKey names a field of the struct type owner.
func fieldKey(owner types.Type, field *types.Var) string {
	name := typeName(owner)
	switch {
	case strings.Contains(name, "._Ctype_"):
		name = "C"
	case name == "" && field.Pkg() != nil:
		name = field.Pkg().Path() + ".struct"
	}
	return name + "." + field.Name()
}

// selectField returns a Field or Member node for field i of the struct type owner.
func selectField(op ir.Op, owner types.Type, i int, of *ir.Node) (*ir.Node, types.Type) {
	st, ok := as[*types.Struct](owner)
	if !ok || i >= st.NumFields() {
		return unknown(), invalid
	}
	field := st.Field(i)
	n := ir.Named(op, fieldKey(owner, field), of)
	if st.NumFields() > 2 {
		return n, field.Type()
	}
	_, basic := types.Unalias(field.Type()).(*types.Basic)
	if basic || field.Type().Underlying() == invalid || strings.Contains(typeName(field.Type()), "._Ctype_") {
		n.Int = ir.Wrapped
	}
	return n, field.Type()
}

func methodKey(m *types.Func) string {
	return fmt.Sprintf("%s/%d/%d", m.Name(), m.Signature().Params().Len(), m.Signature().Results().Len())
}

// describeInterface returns the Text by which implementations of t are found.
func (l *lowerer) describeInterface(t types.Type) *ir.Node {
	if n, ok := l.ifaces[t]; ok {
		return n
	}
	n := ir.Named(ir.Text, "")
	if named, ok := types.Unalias(t).(*types.Named); ok && (named.Obj().Pkg() == nil || l.standard(named.Obj().Pkg().Path())) {
		n.Str = ir.StdInterface + typeName(t)
	} else if iface, ok := t.Underlying().(*types.Interface); ok {
		var keys []string
		for m := range iface.Methods() {
			keys = append(keys, methodKey(m))
		}
		n.Str = strings.Join(keys, " ")
	}
	l.ifaces[t] = n
	return n
}

// convert boxes v if it goes from a type with methods into an interface.
func convert(v *ir.Node, from, to types.Type) *ir.Node {
	if to == nil || !types.IsInterface(to) || types.IsInterface(from) {
		return v
	}
	name := typeName(from)
	if name == "" || v.Op == ir.Proc {
		return v
	}
	box := ir.Named(ir.Box, name, v)
	if _, ok := types.Unalias(to).(*types.TypeParam); ok {
		box.Int = ir.Transparent
	}
	return box
}

// types lists the method sets of the package's types.
func (l *lowerer) types() {
	scope := l.Pkg.Scope()
	for _, name := range scope.Names() {
		obj, ok := scope.Lookup(name).(*types.TypeName)
		if !ok || obj.IsAlias() || types.IsInterface(obj.Type()) {
			continue
		}
		t := ir.Type{Name: typeName(obj.Type()), InTest: strings.HasSuffix(l.Fset.Position(obj.Pos()).Filename, "_test.go")}
		for sel := range types.NewMethodSet(types.NewPointer(obj.Type())).Methods() {
			m, ok := sel.Obj().(*types.Func)
			if !ok {
				continue
			}
			self := place{addr: load(ir.Var(0)), typ: obj.Type()}
			t.Pointer = t.Pointer || wantsPointer(m)
			t.Methods = append(t.Methods, ir.Impl{Key: methodKey(m), Callee: l.bindMethod(self, sel.Index(), m)})
		}
		if len(t.Methods) > 0 {
			l.Unit.Types = append(l.Unit.Types, t)
		}
	}
}

func wantsPointer(m *types.Func) bool {
	recv := m.Signature().Recv()
	return recv != nil && is[*types.Pointer](recv.Type())
}

// isHandler reports whether sig is that of an HTTP handler.
func isHandler(sig *types.Signature) bool {
	p := sig.Params()
	return p.Len() == 2 && sig.Results().Len() == 0 &&
		typeName(p.At(0).Type()) == "net/http.ResponseWriter" && typeName(p.At(1).Type()) == "*net/http.Request"
}
