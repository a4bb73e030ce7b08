package load

import (
	"go/ast"
	"go/parser"
	"go/types"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/check"
	"github.com/graphvet/graphvet/internal/golist"
	"github.com/graphvet/graphvet/internal/gotext"
)

// Users returns those of a package's left-out files, given with their imports,
// that use a declaration from which a call may lead to CUDA.
func (prog *Program) Users(p *golist.Package, files map[string][]string) []string {
	r, g := prog.reach, prog.graph
	if r == nil {
		return nil
	}
	known := slices.ContainsFunc(prog.Packages, func(q *Package) bool { return q.Package == p && q.Matters })
	var suspects []string
	imports := slices.Clone(p.Imports)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if (known || slices.ContainsFunc(files[name], func(path string) bool { return r.packages[path] })) && r.namedIn(name) {
			suspects, imports = append(suspects, name), append(imports, files[name]...)
		}
	}
	if len(suspects) == 0 {
		return nil
	}

	// A name alone proves little, so the files are type-checked among the
	// declarations of the package as it is in this build. Those come first, and
	// so win over their twins; the errors are of no interest.
	context := p.Paths(p.GoFiles, p.CgoFiles)
	if slices.ContainsFunc(suspects, isTest) {
		context, imports = append(context, p.Paths(p.TestGoFiles)...), append(imports, p.TestImports...)
	}
	apis, _ := g.plain.resolve(g.lookup(imports))
	loadTypes(apis)
	users := suspects // unless it turns out otherwise
	_ = contain(func() {
		var syntax []*ast.File
		for i, name := range slices.Concat(context, suspects) {
			src, _ := os.ReadFile(name)
			if i < len(context) {
				src = gotext.Skeleton(src, "")
			}
			file, _ := parser.ParseFile(g.fset, name, append(src, '\n'), parser.SkipObjectResolution)
			defer g.fset.RemoveFile(g.fset.File(file.FileStart))
			file.Name.Name = "p" // an external test is checked as if it were inside
			syntax = append(syntax, file)
		}
		info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
		pkg, _ := config(p, apis, g.sizes, func(error) {}).Check(p.ImportPath, g.fset, syntax, info)
		t := newTracer(check.Source{Pkg: pkg, Info: info}, g)
		users = nil
		for i, file := range syntax[len(context):] {
			for n := range ast.Preorder(file) {
				if id, ok := n.(*ast.Ident); ok && r.names[id.Name] && r.hot[t.symbol(info.Uses[id])] {
					users = append(users, suspects[i])
					break
				}
			}
		}
	})
	return users
}

func isTest(file string) bool { return strings.HasSuffix(file, "_test.go") }

// namedIn reports whether a file has a word that is the name of a hot symbol.
func (r *reach) namedIn(file string) bool {
	src, _ := os.ReadFile(file)
	for word := range gotext.Words(src) {
		if r.names[word] {
			return true
		}
	}
	return false
}
