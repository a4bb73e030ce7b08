package loader

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// Without cgo, a value from C has no type, and go/types then gives none to a conversion of it
// either. After "s := Stream(C.create())", no method of s would be known. A call keeps its
// result's type whatever its argument is, so such a conversion is checked as a call.

// checkAroundC runs the type check, and runs it again if a conversion has lost a type that has methods or fields.
func checkAroundC(files []*ast.File, check func() *types.Info) *types.Info {
	info := check()
	lost := lostConversions(files, info)
	if len(lost) == 0 {
		return info
	}
	for conversion, to := range lost {
		at := to.Pos()
		conversion.Fun = &ast.FuncLit{
			Type: &ast.FuncType{
				Func:    at,
				Params:  &ast.FieldList{List: []*ast.Field{{Type: &ast.InterfaceType{Interface: at, Methods: &ast.FieldList{}}}}},
				Results: &ast.FieldList{List: []*ast.Field{{Type: to}}},
			},
			Body: &ast.BlockStmt{Lbrace: at, List: []ast.Stmt{&ast.ForStmt{For: at, Body: &ast.BlockStmt{Lbrace: at, Rbrace: at}}}, Rbrace: at},
		}
	}
	info = check()
	for conversion, to := range lost {
		conversion.Fun = to
	}
	return info
}

// lostConversions returns, with their types, those in cgo files that are selected from or that declare a variable.
// Any other may have to be a constant.
func lostConversions(files []*ast.File, info *types.Info) map[*ast.CallExpr]ast.Expr {
	lost := map[*ast.CallExpr]ast.Expr{}
	add := func(values ...ast.Expr) {
		for _, e := range values {
			if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && len(call.Args) == 1 && info.Types[call.Fun].IsType() && !info.Types[call].IsValue() && hasMembers(info.TypeOf(call.Fun)) {
				lost[call] = call.Fun
			}
		}
	}
	for _, file := range files {
		if !slices.ContainsFunc(file.Imports, func(imp *ast.ImportSpec) bool { return imp.Path.Value == `"C"` }) {
			continue
		}
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.GenDecl:
				return n.Tok == token.VAR
			case *ast.ValueSpec:
				add(n.Values...)
			case *ast.AssignStmt:
				if n.Tok == token.DEFINE {
					add(n.Rhs...)
				}
			case *ast.SelectorExpr:
				add(n.X)
			}
			return true
		})
	}
	return lost
}

func hasMembers(t types.Type) bool {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	_, isStruct := t.Underlying().(*types.Struct)
	named, isNamed := types.Unalias(t).(*types.Named)
	return isStruct || isNamed && named.NumMethods() > 0
}
