package gotext

import (
	"go/ast"
	"go/token"
)

// A Declaration is one name that a file declares at top level.
type Declaration struct {
	Name     string
	Receiver string   // the name of a method's type
	Node     ast.Node // the function, the type's or variable's specification, or the constant's whole group
}

// Declared returns the names of a declaration.
func Declared(decl ast.Decl) (list []Declaration) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		list = append(list, Declaration{decl.Name.Name, receiver(decl), decl})
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				list = append(list, Declaration{Name: spec.Name.Name, Node: spec})
			case *ast.ValueSpec:
				var node ast.Node = spec
				if decl.Tok == token.CONST {
					node = decl
				}
				for _, id := range spec.Names {
					list = append(list, Declaration{Name: id.Name, Node: node})
				}
			}
		}
	}
	return list
}

func receiver(decl *ast.FuncDecl) string {
	if decl.Recv != nil && len(decl.Recv.List) > 0 {
		for n := range ast.Preorder(decl.Recv.List[0].Type) {
			if id, ok := n.(*ast.Ident); ok {
				return id.Name
			}
		}
	}
	return ""
}
