package loader

import (
	"go/ast"
	"go/parser"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/loader/gotext"
)

// A Use is how a left-out file comes to CUDA.
type Use struct {
	File string
	// Remote is set if the file is unlikely to hold a fault: it starts no
	// goroutine, and what it calls is some layers above CUDA.
	Remote bool
}

// Uses returns those of a package's left-out files, given with their imports,
// that use a declaration from which a call may lead to CUDA.
func (prog *Program) Uses(p *golist.Package, files map[string][]string) []Use {
	r, g := prog.reach, prog.graph
	if r == nil {
		return nil
	}
	known := slices.ContainsFunc(prog.Packages, func(q *Package) bool { return q.Package == p && q.Matters })
	var suspects []string
	imports := slices.Clone(p.Imports)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if (known || slices.ContainsFunc(files[name], func(path string) bool { return r.packages[path] })) && r.namedIn(g.files, name) {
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
	var uses []Use
	err := contain(func() {
		var syntax []*ast.File
		for i, name := range slices.Concat(context, suspects) {
			src, _ := g.files.ReadFile(name)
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
		t := newTracer(checker.Source{Pkg: pkg, Info: info}, g)
		for i, file := range syntax[len(context):] {
			if use, ok := r.useIn(file, t, suspects[i]); ok {
				uses = append(uses, use)
			}
		}
	})
	if err != nil {
		uses = nil
		for _, name := range suspects {
			uses = append(uses, Use{File: name})
		}
	}
	return uses
}

func (r *reach) useIn(file *ast.File, t *tracer, name string) (Use, bool) {
	var used, near, spawns bool
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.GoStmt:
			spawns = true
		case *ast.Ident:
			spawns = spawns || slices.Contains([]string{"Go", "AfterFunc", "SetFinalizer", "AddCleanup"}, n.Name)
			if r.names[n.Name] {
				s := t.symbol(t.Info.Uses[n])
				used, near = used || r.hot[s], near || r.near[s]
			}
		}
	}
	return Use{File: name, Remote: !near && !spawns}, used
}

func isTest(file string) bool { return strings.HasSuffix(file, "_test.go") }

// namedIn reports whether a file has a word that is the name of a hot symbol.
func (r *reach) namedIn(files disk.FS, file string) bool {
	src, _ := files.ReadFile(file)
	for word := range gotext.Words(src) {
		if r.names[word] {
			return true
		}
	}
	return false
}
