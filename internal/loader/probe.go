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
	"github.com/graphvet/graphvet/internal/loader/cache"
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
	key := func() string { return g.probeKey(p, context, suspects, apis) }
	found := cache.Do(g.cache, g.files, key, func(disk.FS) (found []references, keep bool) {
		loadTypes(apis)
		err := contain(func() { found = g.probe(p, context, suspects, apis) })
		return found, err == nil
	})
	var uses []Use
	for i, name := range suspects {
		if found == nil { // the type checker failed
			uses = append(uses, Use{File: name})
		} else if anyIn(found[i].Symbols, r.hot) {
			uses = append(uses, Use{File: name, Remote: !found[i].Spawns && !anyIn(found[i].Symbols, r.near)})
		}
	}
	return uses
}

func anyIn(symbols []symbol, set map[symbol]bool) bool {
	return slices.ContainsFunc(symbols, func(s symbol) bool { return set[s] })
}

// references is what a file refers to.
type references struct {
	Symbols []symbol
	Spawns  bool // it may start a goroutine, a timer or a finalizer
}

// probe type-checks the suspects after the declarations of the context, and returns what each refers to.
func (g *graph) probe(p *golist.Package, context, suspects []string, apis map[string]*api) (found []references) {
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
	for _, file := range syntax[len(context):] {
		found = append(found, referencesIn(file, t))
	}
	return found
}

func referencesIn(file *ast.File, t *tracer) (refs references) {
	seen := map[symbol]bool{{}: true}
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.GoStmt:
			refs.Spawns = true
		case *ast.Ident:
			refs.Spawns = refs.Spawns || slices.Contains([]string{"Go", "AfterFunc", "SetFinalizer", "AddCleanup"}, n.Name)
			if s := t.symbol(t.Info.Uses[n]); !seen[s] {
				seen[s], refs.Symbols = true, append(refs.Symbols, s)
			}
		}
	}
	return refs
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
