package lower

import (
	"go/ast"
	"go/types"
	"regexp"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// implicitCalls makes known the methods that a function of the standard library may call on its arguments, as Println
// calls String and io.Copy calls Read. Whether it does is not known, which leaves them to the call graph.
func (f *function) implicitCalls(fn *types.Func, e *ast.CallExpr) {
	sig := fn.Signature()
	last := sig.Params().Len() - 1
	if !f.Unit.CUDA || fn.Pkg() == nil || last < 0 || models.Of(f.funcName(fn)).Op >= models.WritesArg {
		return
	}
	var methods []*ir.Node
	for i, arg := range e.Args {
		param, rest := sig.Params().At(min(i, last)).Type(), sig.Variadic() && i >= last
		if rest {
			param = elemType(param)
		}
		var names []string
		switch {
		case f.standard(fn.Pkg().Path()):
			names = soughtMethods(fn.Pkg().Path(), param)
		case rest && types.Identical(param, anyType): // as in a logger of the program's own
			names = models.Hooks("fmt")
		}
		if found := f.methodsNamed(arg, names); len(found) > 0 && !f.unprinted(fn, e)[i] {
			methods = append(methods, found...)
		}
	}
	if len(methods) > 0 {
		call := ir.NewCall(f.pos(e.Pos()), ir.Named(ir.FuncRef, models.CallsMethods), methods, nil)
		call.Str = sourceText(e.Fun)
		f.out = append(f.out, call)
	}
}

var anyType = types.Universe.Lookup("any").Type()

var formatVerb = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]`)

// unprinted returns the arguments of which a call like Printf shows only the type or the address.
func (f *function) unprinted(fn *types.Func, e *ast.CallExpr) map[int]bool {
	next := fn.Signature().Params().Len() - 1
	if !strings.HasSuffix(fn.Name(), "f") || !fn.Signature().Variadic() || next < 1 || next > len(e.Args) {
		return nil
	}
	format, _ := f.stringValue(e.Args[next-1])
	args := map[int]bool{}
	for _, verb := range formatVerb.FindAllString(format, -1) {
		if strings.ContainsAny(verb, "*[") {
			return nil
		}
		if !strings.HasSuffix(verb, "%") {
			args[next], next = strings.ContainsAny(verb, "Tp"), next+1
		}
	}
	return args
}

// soughtMethods returns the names of the methods that a package can call on a parameter.
func soughtMethods(path string, param types.Type) (names []string) {
	iface, ok := param.Underlying().(*types.Interface)
	if !ok {
		return nil
	}
	if iface.NumMethods() == 0 {
		return models.Hooks(path)
	}
	for m := range iface.Methods() {
		names = append(names, m.Name())
	}
	return names
}

// methodsNamed returns those of an argument's methods that may be the program's own, and may hold a handle.
// That leaves out errors, and the many integers that have a String method.
func (f *function) methodsNamed(arg ast.Expr, names []string) (methods []*ir.Node) {
	t := f.typeOf(arg)
	if isError(t) || !types.IsInterface(t) && !is[*types.Struct](deref(t)) {
		return nil
	}
	for _, name := range names {
		sel, _ := types.LookupSelection(t, false, nil, name)
		switch m, ok := sel.Obj().(*types.Func); {
		case !ok:
		case types.IsInterface(t):
			methods = append(methods, ir.Named(ir.Method, methodKey(m), f.variableOnly(arg), f.describeInterface(t)))
		case m.Pkg() != nil && !f.standard(m.Pkg().Path()):
			methods = append(methods, ir.Named(ir.FuncRef, f.funcName(m)))
		}
	}
	return methods
}

// variableOnly lowers an expression that will be lowered again, so it must have no effects.
func (f *function) variableOnly(e ast.Expr) *ir.Node {
	for part := e; ; {
		switch p := part.(type) {
		case *ast.SelectorExpr:
			part = p.X
		case *ast.Ident:
			return f.expr(e)
		default:
			return unknown()
		}
	}
}
