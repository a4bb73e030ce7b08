package loader

import (
	"cmp"
	"go/ast"
	"go/token"
	"slices"

	"github.com/graphvet/graphvet/internal/loader/gotext"
)

// keepExported removes from a package's files all that no importer can see: the
// declarations that no exported one refers to, and those parts of a variable's
// value that do not decide its type. That is most of a package such as runtime.
func keepExported(files []*ast.File) {
	declaring := byName(files)
	var queue []ast.Node
	for name, nodes := range declaring {
		if token.IsExported(name) {
			queue = append(queue, nodes...)
			delete(declaring, name)
		}
	}
	kept := map[ast.Node]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if kept[queue[0]] {
			continue
		}
		kept[queue[0]] = true
		if spec, ok := queue[0].(*ast.ValueSpec); ok {
			dropValues(spec)
		}
		// Any word may be a reference. To take a field's name for one only keeps too much.
		for n := range ast.Preorder(queue[0]) {
			if id, ok := n.(*ast.Ident); ok && id.Name != "_" {
				queue = append(queue, declaring[id.Name]...)
				delete(declaring, id.Name)
			}
		}
	}
	for _, file := range files {
		file.Decls = slices.DeleteFunc(file.Decls, func(decl ast.Decl) bool {
			group, ok := decl.(*ast.GenDecl)
			if !ok || group.Tok == token.CONST {
				return !kept[decl]
			}
			group.Specs = slices.DeleteFunc(group.Specs, func(spec ast.Spec) bool { return group.Tok != token.IMPORT && !kept[spec] })
			return len(group.Specs) == 0
		})
	}
}

// anyAlias stands for all aliases, and is exported so that they are kept.
const anyAlias = "Any alias"

// byName returns the syntax that must stay if a name is needed. A method goes with
// its type, and a constant with its whole group, since each may repeat the one above.
func byName(files []*ast.File) map[string][]ast.Node {
	nodes := map[string][]ast.Node{}
	for _, file := range files {
		for _, decl := range file.Decls {
			for _, d := range gotext.Declared(decl) {
				name := cmp.Or(d.Receiver, d.Name)
				nodes[name] = append(nodes[name], d.Node)
				// A method may be declared on an alias of its type.
				if spec, ok := d.Node.(*ast.TypeSpec); ok && spec.Assign.IsValid() {
					nodes[anyAlias] = append(nodes[anyAlias], spec)
				}
			}
		}
	}
	return nodes
}

// dropValues cuts the values of some variables down to what gives their types.
func dropValues(spec *ast.ValueSpec) {
	if spec.Type != nil {
		spec.Values = nil
	}
	for _, value := range spec.Values {
		if address, ok := value.(*ast.UnaryExpr); ok {
			value = address.X
		}
		if lit, ok := value.(*ast.CompositeLit); ok {
			// The elements of an array may give its length.
			if array, ok := lit.Type.(*ast.ArrayType); !ok || array.Len == nil {
				lit.Elts = nil
			}
		}
	}
}
