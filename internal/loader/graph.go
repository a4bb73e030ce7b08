package loader

import (
	"cmp"
	"go/types"
	"slices"

	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/module"
)

// graph is the packages of one build, with imports that never form a cycle.
type graph struct {
	*Loader
	packages map[string]*golist.Package
	readable []*golist.Package // those that are not opaque, sorted
	imports  map[*golist.Package][]*golist.Package
	platform string
	sizes    types.Sizes
	plain    *view
	linking  memo[bool]
}

func (l *Loader) newGraph(listing *golist.Listing) *graph {
	// Another platform has another standard library, and so shares no types.
	platform := listing.Build.GOOS + "/" + listing.Build.GOARCH
	if platform != l.sharedFor {
		l.sharedFor, l.shared = platform, memo[*api]{}
	}
	g := &graph{
		Loader:   l,
		packages: listing.Packages,
		imports:  map[*golist.Package][]*golist.Package{},
		platform: platform,
		sizes:    cmp.Or(types.SizesFor("gc", listing.Build.GOARCH), types.SizesFor("gc", "amd64")),
	}
	g.plain = &view{graph: g}

	// The import that would close a cycle is dropped; go list reports the cycle.
	open := map[*golist.Package]bool{}
	var visit func(p *golist.Package)
	visit = func(p *golist.Package) {
		if _, done := g.imports[p]; done {
			return
		}
		open[p] = true
		deps := slices.DeleteFunc(g.lookup(p.Imports), func(dep *golist.Package) bool { return open[dep] })
		for _, dep := range deps {
			visit(dep)
		}
		g.imports[p] = deps
		delete(open, p)
	}
	for _, p := range listing.Sorted() {
		visit(p)
		if !Opaque(p) {
			g.readable = append(g.readable, p)
		}
	}
	return g
}

func (g *graph) lookup(paths []string) []*golist.Package {
	var pkgs []*golist.Package
	for _, path := range paths {
		if p := g.packages[path]; p != nil {
			pkgs = append(pkgs, p)
		}
	}
	return pkgs
}

func (g *graph) hasTests(p *golist.Package) bool {
	return g.tests && !p.DepOnly && len(p.TestGoFiles)+len(p.XTestGoFiles) > 0
}

// testImports returns what a package imports together with its own test files,
// less any import that leads back to it.
func (g *graph) testImports(p *golist.Package) []*golist.Package {
	known := map[*golist.Package]bool{p: true}
	var leadsBack func(dep *golist.Package) bool
	leadsBack = func(dep *golist.Package) bool {
		if _, seen := known[dep]; !seen && !dep.Standard {
			known[dep] = slices.ContainsFunc(g.imports[dep], leadsBack)
		}
		return known[dep]
	}
	return slices.Concat(g.imports[p], slices.DeleteFunc(g.lookup(p.TestImports), func(dep *golist.Package) bool {
		return slices.Contains(g.imports[p], dep) || leadsBack(dep)
	}))
}

// linksCUDA reports whether the package names CUDA, or imports one that does at any depth.
func (g *graph) linksCUDA(p *golist.Package) bool {
	return !Opaque(p) && g.linking.get(p.ImportPath, func() bool { return g.names(p) || slices.ContainsFunc(g.imports[p], g.linksCUDA) })
}

// linkedWithCUDA returns the packages that link CUDA, and all that those import.
func (g *graph) linkedWithCUDA() map[*golist.Package]bool {
	linked := map[*golist.Package]bool{}
	queue := slices.DeleteFunc(slices.Clone(g.readable), func(p *golist.Package) bool { return !g.linksCUDA(p) })
	for ; len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !linked[p] {
			linked[p], queue = true, append(queue, g.imports[p]...)
		}
	}
	return linked
}

func (g *graph) names(p *golist.Package) bool {
	return slices.ContainsFunc(p.Imports, module.IsRuntime) ||
		g.anyNames(p.Paths(p.GoFiles, p.CgoFiles, p.InvalidGoFiles)) || g.foreignNames(p, p.Paths(p.CgoFiles))
}

func (g *graph) testNames(p *golist.Package) bool {
	return slices.ContainsFunc(p.TestImports, module.IsRuntime) || g.anyNames(p.Paths(p.TestGoFiles))
}

func (g *graph) externalNames(p *golist.Package) bool {
	return slices.ContainsFunc(p.XTestImports, module.IsRuntime) || g.anyNames(p.Paths(p.XTestGoFiles))
}
