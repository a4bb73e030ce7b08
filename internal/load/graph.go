package load

import (
	"cmp"
	"go/types"
	"slices"

	"github.com/graphvet/graphvet/internal/golist"
)

// graph is the packages of one build, with imports that never form a cycle.
type graph struct {
	*Loader
	packages map[string]*golist.Package
	readable []*golist.Package // those that are not opaque, sorted
	imports  map[*golist.Package][]*golist.Package
	sizes    types.Sizes
	plain    *view
}

func newGraph(l *Loader, listing *golist.Listing) *graph {
	g := &graph{
		Loader:   l,
		packages: listing.Packages,
		imports:  map[*golist.Package][]*golist.Package{},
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

// testOnlyImports returns what only the package's own test files import.
func (g *graph) testOnlyImports(p *golist.Package) []*golist.Package {
	return slices.DeleteFunc(g.lookup(p.TestImports), func(dep *golist.Package) bool { return slices.Contains(g.imports[p], dep) })
}

// testImports returns what a package imports together with its own test files,
// less any import that leads back to it.
func (g *graph) testImports(p *golist.Package) []*golist.Package {
	leadsBack := g.leadsTo(p, false)
	return slices.Concat(g.imports[p], slices.DeleteFunc(g.testOnlyImports(p), leadsBack))
}

// leadsTo returns a test of whether a package is, or imports, the target. With
// viaTests it follows test files' imports too; those can form cycles, so then
// only the first positive answer can be trusted.
func (g *graph) leadsTo(target *golist.Package, viaTests bool) func(*golist.Package) bool {
	known := map[*golist.Package]bool{target: true}
	var leads func(p *golist.Package) bool
	leads = func(p *golist.Package) bool {
		answer, seen := known[p]
		if seen || p.Standard {
			return answer
		}
		known[p] = false
		known[p] = slices.ContainsFunc(g.imports[p], leads) ||
			viaTests && g.hasTests(p) && slices.ContainsFunc(g.lookup(p.TestImports), leads)
		return known[p]
	}
	return leads
}

func (g *graph) names(p *golist.Package) bool {
	return slices.ContainsFunc(p.Imports, modelled) ||
		g.anyNames(p.Paths(p.GoFiles, p.CgoFiles, p.InvalidGoFiles)) || g.foreignNames(p, p.Paths(p.CgoFiles))
}

func (g *graph) testNames(p *golist.Package) bool {
	return slices.ContainsFunc(p.TestImports, modelled) || g.anyNames(p.Paths(p.TestGoFiles))
}

func (g *graph) externalNames(p *golist.Package) bool {
	return slices.ContainsFunc(p.XTestImports, modelled) || g.anyNames(p.Paths(p.XTestGoFiles))
}
