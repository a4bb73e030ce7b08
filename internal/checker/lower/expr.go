package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// place is an operand with its address, or with its value if it has no address.
type place struct {
	addr, value *ir.Node
	typ         types.Type
}

func (p place) load() *ir.Node {
	if p.addr != nil {
		return load(p.addr)
	}
	return p.value
}

// field selects field i, through a pointer if p holds one.
func (p place) field(i int) (q place) {
	if is[*types.Pointer](p.typ) {
		p = place{addr: p.load(), typ: deref(p.typ)}
	}
	if p.addr != nil {
		q.addr, q.typ = selectField(ir.Field, p.typ, i, p.addr)
	} else {
		q.value, q.typ = selectField(ir.Member, p.typ, i, p.value)
	}
	return q
}

// pointer returns the address of p, or of a copy.
func (p place) pointer() *ir.Node {
	if p.addr != nil {
		return p.addr
	}
	return ir.Expr(ir.New, p.value)
}

func (f *function) place(e ast.Expr) place {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if v, ok := f.Info.ObjectOf(e).(*types.Var); ok {
			return place{addr: f.variable(v), typ: v.Type()}
		}
	case *ast.StarExpr:
		return place{addr: f.expr(e.X), typ: f.typeOf(e)}
	case *ast.SelectorExpr:
		if p, ok := f.selectorPlace(e); ok {
			return p
		}
	case *ast.IndexExpr:
		if elem := elemType(f.typeOf(e.X)); !is[*types.Signature](f.typeOf(e.X)) && !isBasic(f.typeOf(e.X), types.IsString) {
			n := ir.Expr(ir.Index, f.container(e.X), f.expr(e.Index))
			if canHoldProc(elem) {
				n.Int = ir.ProcTable
			}
			return place{addr: n, typ: elem}
		}
	}
	v := f.rvalue(e)
	return place{value: v.node, typ: v.typ}
}

func (f *function) selectorPlace(e *ast.SelectorExpr) (place, bool) {
	if _, ok := f.cSelector(e); ok {
		return place{}, false
	}
	sel := f.Info.Selections[e]
	switch obj := f.Info.Uses[e.Sel]; {
	case sel != nil && sel.Kind() == types.FieldVal:
		p := f.place(e.X)
		p.typ = sel.Recv()
		for _, i := range sel.Index() {
			p = p.field(i)
		}
		return p, true
	case sel == nil && obj != nil:
		if v, ok := obj.(*types.Var); ok {
			return place{addr: f.variable(v), typ: v.Type()}, true
		}
	case sel == nil && f.c.used:
		// A field of a C struct whose declaration was not read.
		p := f.place(e.X)
		if p.addr == nil || is[*types.Pointer](p.typ) || f.isCPointer(e.X) {
			p.addr = p.load()
		}
		return place{addr: ir.Named(ir.Field, "C."+e.Sel.Name, p.addr), typ: invalid}, true
	}
	return place{}, false
}

// container returns the address of the elements of an array, a slice or a map.
func (f *function) container(e ast.Expr) *ir.Node {
	if is[*types.Array](f.typeOf(e)) {
		return f.place(e).pointer()
	}
	return f.expr(e)
}

func (f *function) expr(e ast.Expr) *ir.Node { return f.values(e, 1)[0].node }

func (f *function) exprTo(e ast.Expr, to types.Type) *ir.Node {
	v := f.values(e, 1)[0]
	return convert(v.node, v.typ, to)
}

// values lowers an expression of which n values are used.
func (f *function) values(e ast.Expr, n int) []operand {
	var out []operand
	if c := f.constant(e); c != nil {
		out = []operand{{c, f.typeOf(e)}}
	} else {
		out = f.computed(ast.Unparen(e), n)
	}
	for len(out) < n {
		out = append(out, operand{unknown(), invalid})
	}
	return out[:n]
}

func (f *function) computed(e ast.Expr, n int) []operand {
	switch e := e.(type) {
	case *ast.CallExpr:
		return f.call(e, n)
	case *ast.IndexExpr:
		if symbol := f.resolvedAt(e); symbol != "" {
			return []operand{{ir.Named(ir.Proc, symbol), f.typeOf(e)}}
		}
	case *ast.UnaryExpr:
		if e.Op == token.ARROW {
			item, open := f.temp(), f.temp()
			f.emit(ir.Receive, e.Pos(), f.expr(e.X), item, open)
			return []operand{{load(item), elemType(f.typeOf(e.X))}, {load(open), invalid}}
		}
	case *ast.TypeAssertExpr:
		if e.Type != nil && n == 2 {
			v := f.snapshot(f.expr(e.X))
			return []operand{{v, f.typeOf(e.Type)}, {f.hasType(v, f.typeOf(e.X), f.typeOf(e.Type)), invalid}}
		}
	}
	p := f.place(e)
	v := p.load()
	switch {
	case p.addr == nil:
	case p.addr.Op == ir.Index && n == 2:
		return []operand{{v, p.typ}, {ir.Named(ir.Unknown, "present", v), invalid}}
	case p.addr.Op == ir.Index && isNumber(p.typ) && tableOf(p.addr) == nil:
		v = unknown()
	case p.addr.Op == ir.Global && isError(p.typ) && f.isImportedSentinel(e):
		v = ir.Expr(ir.Failure)
	}
	return []operand{{v, p.typ}}
}

// isImportedSentinel reports whether e is another package's error that is never nil.
func (f *function) isImportedSentinel(e ast.Expr) bool {
	obj := f.callee(e)
	return obj != nil && obj.Pkg() != nil && obj.Pkg().Path() != f.Pkg.Path() && (isSentinel(e) || f.standard(obj.Pkg().Path()))
}

// isSentinel reports whether e is named as Go names errors that are never nil.
func isSentinel(e ast.Expr) bool {
	if sel, ok := e.(*ast.SelectorExpr); ok {
		e = sel.Sel
	}
	id, ok := e.(*ast.Ident)
	return ok && len(id.Name) > 3 && (id.Name[:3] == "Err" || id.Name[:3] == "err")
}

func (f *function) constant(e ast.Expr) *ir.Node {
	tv := f.Info.Types[e]
	if tv.IsNil() {
		return ir.Int(0)
	}
	if tv.Value == nil {
		return nil
	}
	if id, ok := e.(*ast.Ident); ok && len(f.procs) > 0 && f.procs[f.Info.Uses[id]] != "" {
		return ir.Named(ir.Text, f.procs[f.Info.Uses[id]])
	}
	switch tv.Value.Kind() {
	case constant.Bool:
		if constant.BoolVal(tv.Value) {
			return ir.Int(1)
		}
		return ir.Int(0)
	case constant.Int:
		if v, exact := constant.Int64Val(tv.Value); exact {
			return ir.Int(v)
		}
	case constant.Float:
		if constant.Sign(tv.Value) == 0 {
			return ir.Int(0)
		}
		return ir.Named(ir.Text, tv.Value.String()) // only ever compared with another
	case constant.String:
		if symbol := f.symbol(e); symbol != "" {
			return ir.Named(ir.Text, symbol)
		} else if s := constant.StringVal(tv.Value); s == "" {
			return ir.Int(0)
		} else if len(s) <= limits.Text {
			return ir.Named(ir.Text, s)
		}
	case constant.Unknown:
		return f.cConstant(e)
	}
	return unknown()
}

// rvalue lowers an expression that has no address.
func (f *function) rvalue(e ast.Expr) operand {
	if c := f.constant(e); c != nil {
		return operand{c, f.typeOf(e)}
	}
	v, typ := unknown(), f.typeOf(e)
	switch e := ast.Unparen(e).(type) {
	case *ast.CallExpr:
		return f.values(e, 1)[0]
	case *ast.Ident:
		v = f.named(e, f.Info.Uses[e])
	case *ast.SelectorExpr:
		v = f.selector(e)
	case *ast.FuncLit:
		v = f.literal(e)
	case *ast.CompositeLit:
		if v = f.composite(e, typ); len(e.Elts) == 0 && is[*types.Map](typ) {
			v = emptyMap(typ)
		}
	case *ast.IndexExpr:
		v = f.instance(e.X)
	case *ast.IndexListExpr:
		v = f.instance(e.X)
	case *ast.SliceExpr:
		v = f.slice(e)
	case *ast.TypeAssertExpr:
		v = f.expr(e.X)
	case *ast.BinaryExpr:
		v = f.binary(e)
	case *ast.UnaryExpr:
		switch e.Op {
		case token.ARROW:
			return f.values(e, 1)[0]
		case token.AND:
			p := f.place(e.X)
			f.noteAddress(p.addr)
			f.noteEscape(p)
			return operand{p.pointer(), types.NewPointer(p.typ)}
		case token.NOT:
			v = not(f.expr(e.X))
		default:
			v = ir.Named(ir.Unknown, e.Op.String(), f.expr(e.X))
		}
	}
	return operand{v, typ}
}

// instance lowers a generic function that is given its type arguments.
func (f *function) instance(fn ast.Expr) *ir.Node {
	if v := f.expr(fn); v.Op == ir.FuncRef {
		return v
	}
	return unknown()
}

func (f *function) named(id *ast.Ident, obj types.Object) *ir.Node {
	switch obj := obj.(type) {
	case *types.Func:
		if name, kind := cgoName(obj.Name()); kind == cFunction {
			return f.cFunc(name, id.Pos())
		}
		if obj.Pkg() != nil {
			return ir.Named(ir.FuncRef, f.funcName(obj))
		}
	case *types.Const:
		return f.cConstant(id)
	}
	return unknown()
}

func (f *function) selector(e *ast.SelectorExpr) *ir.Node {
	if name, ok := f.cSelector(e); ok {
		return f.cValue(name, e.Pos())
	}
	sel := f.Info.Selections[e]
	if sel == nil {
		return f.named(e.Sel, f.Info.Uses[e.Sel])
	}
	m, ok := sel.Obj().(*types.Func)
	switch {
	case ok && sel.Kind() == types.MethodVal:
		p := f.place(e.X)
		p.typ = sel.Recv()
		return f.bindMethod(p, sel.Index(), m)
	case ok && len(sel.Index()) == 1 && is[*types.Pointer](sel.Recv()) == wantsPointer(m):
		return ir.Named(ir.FuncRef, f.funcName(m))
	}
	return unknown()
}

// bindMethod returns the method m of p, which is reached through the embedded
// fields in path; the last step of path is the method itself.
func (l *lowerer) bindMethod(p place, path []int, m *types.Func) *ir.Node {
	for _, i := range path[:len(path)-1] {
		p = p.field(i)
	}
	if types.IsInterface(p.typ) {
		return ir.Named(ir.Method, methodKey(m), p.load(), l.describeInterface(p.typ))
	}
	recv := p.load()
	switch pointer := is[*types.Pointer](p.typ); {
	case wantsPointer(m) && !pointer:
		recv = p.pointer()
	case !wantsPointer(m) && pointer:
		recv = load(recv)
	}
	return ir.Named(ir.FuncRef, l.funcName(m), recv)
}

func (f *function) slice(e *ast.SliceExpr) *ir.Node {
	whole := f.container(e.X)
	if e.Low == nil && e.High == nil {
		return whole
	}
	part := ir.Named(ir.Unknown, "slice", whole, ir.Int(0), ir.Int(-1))
	for i, bound := range []ast.Expr{e.Low, e.High} {
		if bound != nil {
			part.Kids[1+i] = f.expr(bound)
		}
	}
	return part
}

func (f *function) binary(e *ast.BinaryExpr) *ir.Node {
	if shortCircuits(e) {
		t := f.temp()
		f.choose(e, func() { f.store(t, ir.Int(1)) }, func() { f.store(t, ir.Int(0)) })
		return load(t)
	}
	if symbol := f.symbol(e); symbol != "" {
		return ir.Named(ir.Text, symbol)
	}
	x, y := f.expr(e.X), f.expr(e.Y)
	if isBasic(f.typeOf(e.X), types.IsFloat|types.IsComplex) && e.Op != token.EQL && e.Op != token.NEQ {
		return ir.Named(ir.Unknown, "float"+e.Op.String(), x, y)
	}
	switch e.Op {
	case token.LAND:
		return ir.Expr(ir.And, x, y)
	case token.LOR:
		return not(ir.Expr(ir.And, not(x), not(y)))
	case token.EQL:
		return ir.Expr(ir.Eq, x, y)
	case token.NEQ:
		return not(ir.Expr(ir.Eq, x, y))
	case token.LSS:
		return ir.Expr(ir.Less, x, y)
	case token.GTR:
		return ir.Expr(ir.Less, y, x)
	case token.LEQ:
		return not(ir.Expr(ir.Less, y, x))
	case token.GEQ:
		return not(ir.Expr(ir.Less, x, y))
	case token.ADD:
		return ir.Expr(ir.Add, x, y)
	case token.SUB:
		if y.Op == ir.Const {
			return ir.Expr(ir.Add, x, ir.Int(-y.Int))
		}
	}
	return ir.Named(ir.Unknown, e.Op.String(), x, y)
}

// sourceText returns a short spelling of e for messages.
func sourceText(e ast.Expr) string {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if name, kind := cgoName(e.Name); kind != notC {
			return "C." + name
		}
		return e.Name
	case *ast.SelectorExpr:
		if x := sourceText(e.X); x != "" && len(x) < limits.Text {
			return x + "." + e.Sel.Name
		}
		return e.Sel.Name
	case *ast.IndexExpr:
		return sourceText(e.X) + "[" + sourceText(e.Index) + "]"
	case *ast.StarExpr:
		return sourceText(e.X)
	case *ast.BasicLit:
		if e.Kind == token.INT {
			return e.Value
		}
	}
	return ""
}
