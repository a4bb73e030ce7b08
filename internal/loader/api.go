package loader

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/graphvet/graphvet/internal/loader/cache"
	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/loader/gotext"
)

// An api is the exported declarations of a package, which is all that its importers
// need. It is checked from source on first use, without function bodies, and
// is shared by all builds in which its files and imports are the same.
type api struct {
	id    int64
	name  string
	files []string
	// shape changes with the set of files, its own or those of any package outside
	// the standard library that it imports.
	shape string
	key   func() string // for the cache
	types func() *types.Package
}

// view resolves import paths to declarations, in one build. The view of an
// external test sees the package under test with its test files.
type view struct {
	*graph
	underTest *golist.Package
	apis      memo[*api]
}

// api returns the declarations of a package, or nil if it has no files.
func (v *view) api(path string) *api {
	p := v.packages[path]
	if p == nil {
		return nil
	}
	if v.underTest != nil && p.Standard && !v.underTest.Standard {
		return v.plain.api(path)
	}
	return v.apis.get(path, func() *api {
		files, imports := p.Paths(p.GoFiles, p.CgoFiles), v.imports[p]
		if p == v.underTest {
			files, imports = append(files, p.Paths(p.TestGoFiles)...), v.testImports(p)
		}
		if len(files) == 0 {
			return nil
		}
		deps, key := v.resolve(imports)
		key = fmt.Sprint(path, " ", key, strings.Join(files, "\x00"))
		loader, sizes, platform := v.Loader, v.sizes, v.platform
		return v.shared.get(key, func() *api {
			return &api{
				id:    v.ids.Add(1),
				name:  p.Name,
				files: files,
				shape: shapeOf(files, imports, deps),
				key:   sync.OnceValue(func() string { return loader.apiKey(p, platform, files, deps) }),
				types: sync.OnceValue(func() *types.Package { return loader.declare(p, files, deps, sizes) }),
			}
		})
	})
}

// resolve returns the declarations of some packages, and a key that identifies them.
func (v *view) resolve(imports []*golist.Package) (map[string]*api, string) {
	deps := make(map[string]*api, len(imports))
	var key []byte
	for _, dep := range imports {
		if a := v.api(dep.ImportPath); a != nil {
			deps[dep.ImportPath] = a
			key = append(strconv.AppendInt(key, a.id, 36), ',')
		}
	}
	return deps, string(key)
}

func shapeOf(files []string, imports []*golist.Package, apis map[string]*api) string {
	parts := slices.Clone(files)
	for _, p := range imports {
		if a := apis[p.ImportPath]; a != nil && !p.Standard {
			parts = append(parts, a.shape)
		}
	}
	return cache.Sum(parts...)
}

// declare checks the declarations of a package. Errors are left for the full
// check to report, if the package turns out to need one.
func (l *Loader) declare(p *golist.Package, names []string, deps map[string]*api, sizes types.Sizes) *types.Package {
	if p.ImportPath == "unsafe" {
		return types.Unsafe
	}
	done := l.work()
	var files []*ast.File
	for _, name := range names {
		if src, err := l.files.ReadFile(name); err == nil {
			file, _ := parser.ParseFile(l.fset, name, gotext.Skeleton(src, ""), parser.SkipObjectResolution)
			files = append(files, file)
		}
	}
	keepExported(files)
	used := usedImports(files, func(path string) string {
		if dep := deps[mapped(p, path)]; dep != nil {
			return dep.name
		}
		return ""
	})
	done()

	// Most imports serve only the bodies, and need not be loaded at all.
	loaded := map[string]*types.Package{}
	for i, pkg := range each(used, func(path string) *types.Package { return deps[mapped(p, path)].types() }) {
		loaded[used[i]] = pkg
	}

	defer l.work()()
	conf := types.Config{
		IgnoreFuncBodies: true,
		FakeImportC:      true,
		Sizes:            sizes,
		Error:            func(error) {},
		Importer: importer(func(path string) (*types.Package, error) {
			if pkg := loaded[path]; pkg != nil {
				return pkg, nil
			}
			return nil, os.ErrNotExist
		}),
	}
	pkg := types.NewPackage(p.ImportPath, p.Name)
	// If the checker panics the package stays incomplete, and its importers say so.
	_ = contain(func() { _ = types.NewChecker(&conf, l.fset, pkg, nil).Files(files) })
	return pkg
}

// usedImports returns the imports to which the files refer, of those for which
// nameOf knows the package's name.
func usedImports(files []*ast.File, nameOf func(path string) string) []string {
	var used []string
	seen := map[string]bool{}
	for _, file := range files {
		qualifiers := map[string]bool{".": true}
		ast.Inspect(file, func(n ast.Node) bool {
			if sel, ok := n.(*ast.SelectorExpr); ok {
				if id, ok := sel.X.(*ast.Ident); ok {
					qualifiers[id.Name] = true
				}
			}
			return true
		})
		for _, spec := range file.Imports {
			path, _ := strconv.Unquote(spec.Path.Value)
			name := nameOf(path)
			if name != "" && spec.Name != nil {
				name = spec.Name.Name
			}
			if qualifiers[name] && !seen[path] {
				seen[path] = true
				used = append(used, path)
			}
		}
	}
	return used
}

// mapped returns the package that an import path in the source of p stands for.
func mapped(p *golist.Package, path string) string {
	if to, ok := p.ImportMap[path]; ok {
		return to
	}
	return path
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }

// contain turns a panic into an error.
func contain(f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error: %v", r)
		}
	}()
	f()
	return nil
}
