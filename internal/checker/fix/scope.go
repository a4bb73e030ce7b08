package fix

import (
	"go/ast"
	"go/token"
	"slices"
)

// resolve returns the identifier that declares name for the node at the end of
// the path, or nil if no function around the node declares it.
func (p path) resolve(name string) *ast.Ident {
	for i := len(p) - 2; i > 0; i-- {
		for _, id := range declaredFor(p[i], p[i+1]) {
			if id.Name == name {
				return id
			}
		}
	}
	return nil
}

// declaredFor returns the names that n brings into scope for its child, in
// order. So the first of a name declares it, and a later := only assigns it.
func declaredFor(n, child ast.Node) []*ast.Ident {
	var before []ast.Stmt
	switch n := n.(type) {
	case *ast.FuncDecl:
		names := fieldNames(n.Recv, n.Type.TypeParams, n.Type.Params, n.Type.Results)
		if n.Recv != nil && len(n.Recv.List) > 0 {
			// The receiver's type parameters follow the name of its type.
			if ids := variables(n.Recv.List[0].Type); len(ids) > 1 {
				names = append(names, ids[1:]...)
			}
		}
		return names
	case *ast.FuncLit:
		return fieldNames(n.Type.Params, n.Type.Results)
	case *ast.RangeStmt:
		if n.Tok == token.DEFINE && child == n.Body {
			return plainNames(n.Key, n.Value)
		}
	case *ast.BlockStmt:
		before = n.List
	case *ast.CaseClause:
		before = n.Body
	case *ast.CommClause:
		before = append([]ast.Stmt{n.Comm}, n.Body...)
	case *ast.IfStmt:
		before = []ast.Stmt{n.Init}
	case *ast.ForStmt:
		before = []ast.Stmt{n.Init}
	case *ast.SwitchStmt:
		before = []ast.Stmt{n.Init}
	case *ast.TypeSwitchStmt:
		before = []ast.Stmt{n.Assign, n.Init} // Assign's name hides Init's
	}
	var names []*ast.Ident
	for _, s := range before {
		if s != nil && s.End() <= child.Pos() {
			names = append(names, declaredBy(s)...)
		}
	}
	return names
}

// declaredBy returns the names that a statement or declaration adds to its own block.
func declaredBy(n ast.Node) []*ast.Ident {
	switch n := n.(type) {
	case *ast.LabeledStmt:
		return declaredBy(n.Stmt)
	case *ast.AssignStmt:
		if n.Tok == token.DEFINE {
			return plainNames(n.Lhs...)
		}
	case *ast.DeclStmt:
		return declaredBy(n.Decl)
	case *ast.FuncDecl:
		if n.Recv == nil {
			return []*ast.Ident{n.Name}
		}
	case *ast.GenDecl:
		var names []*ast.Ident
		for _, spec := range n.Specs {
			switch spec := spec.(type) {
			case *ast.ValueSpec:
				names = append(names, spec.Names...)
			case *ast.TypeSpec:
				names = append(names, spec.Name)
			}
		}
		return names
	}
	return nil
}

func fieldNames(lists ...*ast.FieldList) []*ast.Ident {
	var names []*ast.Ident
	for _, list := range lists {
		if list != nil {
			for _, field := range list.List {
				names = append(names, field.Names...)
			}
		}
	}
	return names
}

func plainNames(exprs ...ast.Expr) []*ast.Ident {
	var names []*ast.Ident
	for _, e := range exprs {
		if id, ok := e.(*ast.Ident); ok {
			names = append(names, id)
		}
	}
	return names
}

// variables returns the identifiers in n, but for those after a dot.
func variables(n ast.Node) []*ast.Ident {
	var ids []*ast.Ident
	ast.Inspect(n, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			ids = append(ids, variables(n.X)...)
			return false
		case *ast.Ident:
			ids = append(ids, n)
		}
		return true
	})
	return ids
}

func hasName(ids []*ast.Ident, name string) bool {
	return slices.ContainsFunc(ids, func(id *ast.Ident) bool { return id.Name == name })
}

func is[N ast.Node](n ast.Node) bool {
	_, ok := n.(N)
	return ok
}
