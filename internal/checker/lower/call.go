package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// call lowers a call, a conversion or a builtin, of which n values are used.
func (f *function) call(e *ast.CallExpr, n int) []operand {
	fun := ast.Unparen(e.Fun)
	if lit, ok := fun.(*ast.FuncLit); ok && isCgoWrapper(lit) {
		return f.cgoWrapper(lit, e.Pos(), n)
	}
	if len(e.Args) == 1 && (f.Info.Types[fun].IsType() || f.isCConversion(fun)) {
		to := f.typeOf(fun)
		if is[*types.Slice](to) && isBasic(f.typeOf(e.Args[0]), types.IsString) && f.symbol(e.Args[0]) == "" {
			return []operand{{ir.Expr(ir.Slice, unknown(f.expr(e.Args[0]))), to}}
		}
		return []operand{{f.exprTo(e.Args[0], to), to}}
	}
	obj := f.callee(fun)
	if b, ok := obj.(*types.Builtin); ok {
		return []operand{{f.builtin(b.Name(), e), f.typeOf(e)}}
	}
	if v := f.cgoHelper(fun, e); v != nil {
		return []operand{{v, f.typeOf(e)}}
	}
	sig, _ := as[*types.Signature](f.typeOf(fun))
	declared := sig // with its type parameters, so that arguments are boxed for them
	if fn, ok := obj.(*types.Func); ok {
		if sel, _ := fun.(*ast.SelectorExpr); sel == nil || f.Info.Selections[sel] == nil || f.Info.Selections[sel].Kind() != types.MethodExpr {
			declared = fn.Origin().Signature()
		}
		if sig == nil {
			sig = declared
		}
		f.implicitCalls(fn, e)
		if out, ok := f.simpleLibraryCall(fn, e, n); ok {
			return out
		}
	}
	if symbol := f.lookup(e, sig); symbol != "" {
		return []operand{{ir.Named(ir.Proc, symbol), f.resultType(e, sig, 0)}, {ir.Int(0), errorType}}[:min(max(n, 1), 2)]
	}
	if f.bindCall(e, sig) {
		return nil
	}

	callee := f.untypedMethod(fun, len(e.Args))
	if callee == nil {
		callee = f.expr(fun)
	}
	if f.initialises && models.Of(callee.Str).Op == models.NewOnceFunc && len(e.Args) == 1 {
		once := ir.Named(ir.Global, fmt.Sprintf("%s$once%d", f.Name, f.literals))
		return []operand{{ir.Named(ir.FuncRef, models.OnceFunc, once, f.expr(e.Args[0])), f.typeOf(e)}}
	}
	args, flags := f.arguments(e, declared)
	out, results := make([]operand, n), make([]*ir.Node, n)
	for i := range n {
		results[i] = f.temp()
		out[i] = operand{load(results[i]), f.resultType(e, sig, i)}
	}
	call := ir.NewCall(f.pos(e.Pos()), callee, args, results)
	call.Int = flags | resultFlags(sig)
	if v, ok := obj.(*types.Var); ok && v.Kind() == types.ParamVar {
		call.Int |= ir.Parameter
	}
	if callee.Op != ir.FuncRef && callee.Op != ir.Method && sig != nil && !looksForeign(sig) {
		call.Int |= ir.Callback
	}
	if _, isC := f.cName(fun); isC || obj != nil && obj.Pkg() != nil && f.standard(obj.Pkg().Path()) {
		call.Int |= ir.OutsideWorld
	}
	if f.Unit.CUDA {
		call.Str = sourceText(fun)
	}
	f.out = append(f.out, call)
	return out
}

// callee returns the object that fun names, if it names one.
func (l *lowerer) callee(fun ast.Expr) types.Object {
	switch e := ast.Unparen(fun).(type) {
	case *ast.Ident:
		return l.Info.Uses[e]
	case *ast.SelectorExpr:
		return l.Info.Uses[e.Sel]
	case *ast.IndexExpr:
		if fn, ok := l.callee(e.X).(*types.Func); ok {
			return fn
		}
	case *ast.IndexListExpr:
		return l.callee(e.X)
	}
	return nil
}

func (l *lowerer) resultType(e *ast.CallExpr, sig *types.Signature, i int) types.Type {
	if sig != nil && i < sig.Results().Len() {
		return sig.Results().At(i).Type()
	}
	if _, tuple := l.typeOf(e).(*types.Tuple); i == 0 && !tuple {
		return l.typeOf(e)
	}
	return invalid
}

// looksForeign reports whether sig takes raw addresses or returns a status code.
func looksForeign(sig *types.Signature) bool {
	for v := range sig.Params().Variables() {
		if isWord(v.Type()) {
			return true
		}
	}
	return sig.Results().Len() == 1 && isBasic(sig.Results().At(0).Type(), types.IsInteger)
}

func resultFlags(sig *types.Signature) (flags int64) {
	if sig == nil || sig.Results().Len() == 0 {
		return 0
	}
	first, count := sig.Results().At(0).Type(), sig.Results().Len()
	if isError(sig.Results().At(count - 1).Type()) {
		flags |= ir.YieldsError
	}
	if count == 1 && isBasic(first, types.IsBoolean) {
		flags |= ir.YieldsBool
	}
	if canHoldProc(first) {
		flags |= ir.YieldsProc
	}
	return flags
}

func (f *function) arguments(e *ast.CallExpr, sig *types.Signature) (args []*ir.Node, flags int64) {
	count := len(e.Args)
	if count == 1 {
		if tuple, ok := f.typeOf(e.Args[0]).(*types.Tuple); ok {
			count = tuple.Len()
		}
	}
	given := f.operands(e.Args, count, false)
	fixed := len(given)
	if sig != nil && sig.Variadic() {
		fixed = min(fixed, sig.Params().Len()-1)
	}
	for i, v := range given[:fixed] {
		if sig != nil && i < sig.Params().Len() {
			v.node = convert(v.node, v.typ, sig.Params().At(i).Type())
		}
		args = append(args, v.node)
	}
	if sig == nil || !sig.Variadic() {
		return args, 0
	}
	elem := elemType(sig.Params().At(sig.Params().Len() - 1).Type())
	if flags = ir.Variadic; isWord(elem) {
		flags |= ir.RawVariadic
	}
	if e.Ellipsis.IsValid() && fixed < len(given) {
		return append(args, given[fixed].node), flags
	}
	rest := ir.Expr(ir.Slice, ir.Int(int64(len(given)-fixed)))
	for i, v := range given[fixed:] {
		rest.Kids = append(rest.Kids, ir.Int(int64(i)), convert(v.node, v.typ, elem))
	}
	return append(args, rest), flags
}

// simpleLibraryCall lowers the calls of the standard library that need no
// statement: they compute a value, print or end the process.
func (f *function) simpleLibraryCall(fn *types.Func, e *ast.CallExpr, n int) ([]operand, bool) {
	if fn.Pkg() == nil || !f.standard(fn.Pkg().Path()) {
		return nil, false
	}
	symbol := f.funcName(fn)
	op := models.Of(symbol).Op
	if op >= models.WritesArg || op == models.None && !models.IsPure(fn.Pkg().Path()) {
		return nil, false
	}
	if sel, ok := ast.Unparen(e.Fun).(*ast.SelectorExpr); ok && f.Info.Selections[sel] != nil {
		f.expr(sel.X)
	}
	var args []*ir.Node
	for _, a := range e.Args {
		args = append(args, f.expr(a))
	}
	out := make([]operand, n)
	for i := range out {
		out[i] = operand{unknown(), f.resultType(e, fn.Signature(), i)}
		switch {
		case op == models.NewError:
			out[i].node = ir.Expr(ir.Failure)
		case op == models.Computes || op == models.ReadsEnv:
			out[i].node = ir.Named(ir.Unknown, symbol, args...)
		case isError(out[i].typ):
			out[i].node.Int = ir.ErrorValue
		}
	}
	switch op {
	case models.Panics:
		f.emit(ir.Panic, e.Pos())
	case models.Exits:
		f.emit(ir.Exit, e.Pos())
	}
	return out, true
}

func (f *function) builtin(name string, e *ast.CallExpr) *ir.Node {
	arg := func(i int) *ir.Node {
		if i < len(e.Args) {
			return f.expr(e.Args[i])
		}
		return ir.Int(0)
	}
	switch name {
	case "new":
		if len(e.Args) == 1 && f.Info.Types[e.Args[0]].IsValue() {
			return ir.Expr(ir.New, arg(0))
		}
		return ir.Expr(ir.New, zero())
	case "make":
		switch t := f.typeOf(e); {
		case is[*types.Chan](t):
			return ir.Expr(ir.Chan, arg(1))
		case is[*types.Slice](t):
			return ir.Expr(ir.Slice, arg(1))
		}
		return emptyMap(f.typeOf(e))
	case "len":
		if len(e.Args) == 1 && is[*types.Slice](f.typeOf(e.Args[0])) {
			return ir.Expr(ir.Len, arg(0))
		}
		return ir.Named(ir.Unknown, name, arg(0))
	case "append":
		return f.appendCall(e, arg(0))
	case "panic":
		arg(0)
		f.emit(ir.Panic, e.Pos())
	case "delete":
		f.store(ir.Expr(ir.Index, arg(0), arg(1)), ir.Int(0))
	case "close", "clear", "recover", "copy":
		var source []*ir.Node
		if name == "copy" && len(e.Args) == 2 {
			if source = []*ir.Node{arg(1)}; isNumber(elemType(f.typeOf(e.Args[0]))) {
				return unknown(arg(0))
			}
		}
		t := f.temp()
		f.out = append(f.out, ir.NewCall(f.pos(e.Pos()), ir.Named(ir.FuncRef, name), append([]*ir.Node{arg(0)}, source...), []*ir.Node{t}))
		return load(t)
	case "SliceData", "Slice", "Add":
		return ir.Named(ir.Unknown, "slice", arg(0), arg(1))
	default:
		n := ir.Named(ir.Unknown, name)
		for i := range e.Args {
			n.Kids = append(n.Kids, arg(i))
		}
		return n
	}
	return unknown()
}

// emptyMap returns a new map of the type. Stores of plain numbers are not kept, so nothing is known of a map of those.
func emptyMap(t types.Type) *ir.Node {
	n := ir.Expr(ir.Slice, unknown())
	if !isNumber(elemType(t)) {
		n.Int = ir.Map
	}
	return n
}

func (f *function) appendCall(e *ast.CallExpr, to *ir.Node) *ir.Node {
	n := ir.Expr(ir.Append, to)
	elem := elemType(f.typeOf(e))
	for _, a := range e.Args[min(1, len(e.Args)):] {
		n.Kids = append(n.Kids, f.exprTo(a, elem))
	}
	if e.Ellipsis != token.NoPos {
		return ir.Named(ir.Unknown, "append", n.Kids...)
	}
	return n
}
