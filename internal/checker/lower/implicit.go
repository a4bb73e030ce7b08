package lower

import (
	"go/ast"
	"go/types"
	"regexp"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// implicitCalls makes known the methods that a function of the standard library may call on its
// arguments, as Println calls String and io.Copy calls Read. Whether it does is not known, so
// they are given to it as plain functions, which leaves them to the call graph.
func (f *function) implicitCalls(fn *types.Func, e *ast.CallExpr) {
	if !f.Unit.CUDA || fn.Pkg() == nil || !f.standard(fn.Pkg().Path()) || models.Of(f.funcName(fn)).Op >= models.WritesArg {
		return
	}
	var methods []*ir.Node
	sig, unprinted := fn.Signature(), f.unprinted(fn, e)
	for i, arg := range e.Args {
		// Only a struct is likely to hold a handle, and many an integer has a String method.
		if t := f.typeOf(arg); sig.Params().Len() > 0 && !unprinted[i] && is[*types.Struct](deref(t)) {
			param := sig.Params().At(min(i, sig.Params().Len()-1)).Type()
			if sig.Variadic() && i >= sig.Params().Len()-1 {
				param = elemType(param)
			}
			methods = append(methods, f.methodsNamed(t, soughtMethods(fn.Pkg(), param))...)
		}
	}
	if len(methods) > 0 {
		call := ir.NewCall(f.pos(e.Pos()), ir.Named(ir.FuncRef, models.CallsMethods), methods, nil)
		call.Int, call.Str = ir.OutsideWorld, sourceText(e.Fun)
		f.out = append(f.out, call)
	}
}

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
func soughtMethods(pkg *types.Package, param types.Type) (names []string) {
	iface, ok := param.Underlying().(*types.Interface)
	if !ok {
		return nil
	}
	if iface.NumMethods() == 0 {
		return models.Hooks(pkg.Path())
	}
	for m := range iface.Methods() {
		names = append(names, m.Name())
	}
	return names
}

// methodsNamed returns those of t's methods that are the program's own.
func (f *function) methodsNamed(t types.Type, names []string) (methods []*ir.Node) {
	for _, name := range names {
		if sel, ok := types.LookupSelection(t, false, nil, name); ok {
			if m, ok := sel.Obj().(*types.Func); ok && m.Pkg() != nil && !f.standard(m.Pkg().Path()) {
				methods = append(methods, ir.Named(ir.FuncRef, f.funcName(m)))
			}
		}
	}
	return methods
}
