package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/cshim"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// A cgo file comes in two forms: as the user wrote it, with C.name, or as cgo
// rewrote it, with _Cfunc_name and the like. This file reads both the same way.

type cKind uint8

const (
	notC cKind = iota
	cFunction
	cMacro
	cVariable
	cAddress // of a function
)

// cgoName undoes cgo's mangling.
func cgoName(name string) (string, cKind) {
	if strings.HasPrefix(name, "_C") {
		for _, form := range [...]struct {
			prefix string
			kind   cKind
		}{{"_Cfunc_", cFunction}, {"_C2func_", cFunction}, {"_Cmacro_", cMacro}, {"_Cvar_", cVariable}, {"_Cfpvar_fp_", cAddress}} {
			if rest, ok := strings.CutPrefix(name, form.prefix); ok {
				return rest, form.kind
			}
		}
	}
	return name, notC
}

func isSymbol(name string) bool {
	_, ok := cudaapi.Lookup(name)
	return ok
}

// isCgoSupport reports whether cgo made the file up, rather than rewrote it.
func (l *lowerer) isCgoSupport(file *ast.File) bool {
	return slices.ContainsFunc(file.Decls, func(d ast.Decl) bool {
		fn, ok := d.(*ast.FuncDecl)
		return ok && fn.Name.Name == "_Cgo_ptr"
	})
}

func (l *lowerer) cSelector(e *ast.SelectorExpr) (string, bool) {
	id, ok := e.X.(*ast.Ident)
	if !ok || id.Name != "C" || !l.c.used {
		return "", false
	}
	_, isPackage := l.Info.Uses[id].(*types.PkgName)
	return e.Sel.Name, isPackage || l.Info.Uses[id] == nil
}

// cName returns the C name that e refers to.
func (l *lowerer) cName(e ast.Expr) (string, bool) {
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		if name, ok := l.cSelector(e); ok {
			return name, true
		}
	case *ast.Ident:
		if name, kind := cgoName(e.Name); kind != notC {
			return name, true
		}
	}
	return "", false
}

// isCConversion reports whether fun is a C type, where no header says so.
func (l *lowerer) isCConversion(fun ast.Expr) bool {
	switch e := ast.Unparen(fun).(type) {
	case *ast.StarExpr:
		_, pointer := ast.Unparen(e.X).(*ast.StarExpr)
		_, isC := l.cName(e.X)
		return isC || pointer && l.isCConversion(e.X) || l.Info.Types[e.X].IsType()
	case *ast.SelectorExpr:
		if name, ok := l.cSelector(e); ok {
			return l.c.isType(name)
		}
	}
	_, isType := l.callee(fun).(*types.TypeName)
	return isType
}

// isCPointer reports whether e, whose type is unknown, is declared as *C.name.
func (l *lowerer) isCPointer(e ast.Expr) bool {
	obj := l.callee(e)
	return obj == nil || !l.c.values[obj]
}

// cFunc returns the callee for the C function with the name.
func (f *function) cFunc(name string, pos token.Pos) *ir.Node {
	if target, ok := f.c.Aliases[name]; ok {
		name = target
	}
	if shim := f.c.funcs[f.c.prefix+name]; shim != nil {
		if calls := f.c.callsOf(shim); len(calls) > 0 {
			f.addBinding(pos, "C."+name, "shim", calls...)
		}
	} else if isSymbol(name) {
		f.addBinding(pos, "C."+name, "cgo", name)
		if f.c.PerThread[f.Fset.Position(pos).Filename] {
			name = cshim.PerThread(name)
		}
		return ir.Named(ir.Proc, name)
	} else if f.c.Defined[name] || cshim.IsKnown(name) {
		// It does nothing that matters. Under its full name it would be taken
		// for a function of a closed library, which has no body either.
		return ir.Named(ir.FuncRef, "C:"+name)
	}
	return ir.Named(ir.FuncRef, f.c.prefix+name)
}

// cValue lowers C.name.
func (f *function) cValue(name string, pos token.Pos) *ir.Node {
	if v, ok := f.c.constant(name); ok {
		return ir.Int(v)
	}
	if f.c.globals[f.c.prefix+name] {
		return load(ir.Named(ir.Global, f.c.prefix+name))
	}
	if !f.c.called[name] && f.c.funcs[f.c.prefix+name] == nil && !isSymbol(name) {
		return ir.Named(ir.Unknown, "C."+name, ir.Int(0))
	}
	return f.cFunc(name, pos)
}

// cConstant lowers a Go constant whose value comes from a header that was not read.
func (f *function) cConstant(e ast.Expr) *ir.Node {
	for range 8 {
		if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && len(call.Args) == 1 {
			e = call.Args[0]
			continue
		}
		if name, ok := f.cName(e); ok {
			return f.cValue(name, e.Pos())
		}
		if lit, ok := e.(*ast.BasicLit); ok && lit.Kind == token.INT {
			if v, exact := constant.Int64Val(constant.MakeFromLiteral(lit.Value, lit.Kind, 0)); exact {
				return ir.Int(v)
			}
		}
		obj := f.callee(e)
		if obj == nil || obj.Pkg() == nil {
			break
		}
		if e = f.c.constants[obj]; e == nil {
			return load(ir.Named(ir.Global, qualified(obj))) // see exportConstants
		}
	}
	return unknown()
}

// cgoHelper lowers the calls that cgo itself adds, and returns nil for any other.
func (f *function) cgoHelper(fun ast.Expr, e *ast.CallExpr) *ir.Node {
	if name, _ := f.cName(fun); name == "CString" && len(e.Args) == 1 {
		return f.expr(e.Args[0])
	}
	id, ok := fun.(*ast.Ident)
	if !ok {
		return nil
	}
	if name, kind := cgoName(id.Name); kind == cMacro {
		return f.cValue(name, e.Pos())
	}
	if id.Name == "_Cgo_ptr" && len(e.Args) == 1 {
		name, _ := f.cName(e.Args[0])
		return f.cFunc(name, e.Pos())
	}
	if id.Name == "_cgoCheckPointer" {
		return unknown()
	}
	return nil
}

// isCgoWrapper recognises the closure in which cgo checks a call's pointers.
func isCgoWrapper(lit *ast.FuncLit) bool {
	if len(lit.Body.List) < 2 || lit.Type.Params.NumFields() > 0 {
		return false
	}
	var first ast.Expr
	switch s := lit.Body.List[0].(type) {
	case *ast.AssignStmt:
		first = s.Lhs[0]
	case *ast.DeclStmt:
		if d, ok := s.Decl.(*ast.GenDecl); ok && len(d.Specs) == 1 {
			if spec, ok := d.Specs[0].(*ast.ValueSpec); ok {
				first = spec.Names[0]
			}
		}
	}
	id, ok := first.(*ast.Ident)
	return ok && strings.HasPrefix(id.Name, "_cgo")
}

// cgoWrapper lowers that closure in line, with the call where the user wrote it.
func (f *function) cgoWrapper(lit *ast.FuncLit, pos token.Pos, n int) (out []operand) {
	last := len(lit.Body.List) - 1
	f.stmts(lit.Body.List[:last])
	before := len(f.out)
	if ret, ok := lit.Body.List[last].(*ast.ReturnStmt); ok && len(ret.Results) == 1 {
		out = f.values(ret.Results[0], n)
	} else {
		f.stmt(lit.Body.List[last], "")
	}
	for _, s := range f.out[before:] {
		s.Pos = f.pos(pos)
	}
	return out
}

// untypedMethod lowers the callee in x.M(…) where x has lost its type to a value from C, as the result of a
// generic function does. It is called as through an interface with just that method. For any other callee it returns nil.
func (f *function) untypedMethod(fun ast.Expr, args int) *ir.Node {
	sel, ok := fun.(*ast.SelectorExpr)
	if !ok || !f.c.used || f.Info.Uses[sel.Sel] != nil || f.typeOf(sel.X) != invalid {
		return nil
	}
	if _, isC := f.cSelector(sel); isC {
		return nil
	}
	for _, m := range f.methodsInSight()[sel.Sel.Name] {
		if m.Signature().Params().Len() == args {
			return ir.Named(ir.Method, methodKey(m), f.expr(sel.X), ir.Named(ir.Text, methodKey(m)))
		}
	}
	return nil
}

// methodsInSight returns, by name, the methods of the package and of its imports, other than the standard library.
func (l *lowerer) methodsInSight() map[string][]*types.Func {
	if l.c.methods != nil {
		return l.c.methods
	}
	l.c.methods = map[string][]*types.Func{}
	for _, pkg := range append([]*types.Package{l.Pkg}, l.Pkg.Imports()...) {
		if l.standard(pkg.Path()) {
			continue
		}
		for _, name := range pkg.Scope().Names() {
			if obj, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok {
				if named, ok := obj.Type().(*types.Named); ok {
					for m := range named.Methods() {
						l.c.methods[m.Name()] = append(l.c.methods[m.Name()], m)
					}
				}
			}
		}
	}
	return l.c.methods
}
