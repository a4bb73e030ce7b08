package load

import (
	"cmp"
	"slices"
	"sync"

	"github.com/graphvet/graphvet/internal/check"
	"github.com/graphvet/graphvet/internal/golist"
)

// A plan decides what to lower in one build, and in what order.
type plan struct {
	*graph
	callers map[*golist.Package]bool // they may reach CUDA through an interface

	reaching memo[*golist.Package, bool]
	lowering memo[*golist.Package, *lowered]
	bases    sync.Map // from *golist.Package to *lowered, for those that were needed
}

func (pl *plan) run() *Program {
	pkgs := each(pl.readable, pl.load)
	prog := new(Program)
	var uses []*usage
	for _, pkg := range pkgs {
		// Only now is it known which helpers were needed.
		if base, ok := pl.bases.Load(pkg.Package); ok {
			base := base.(*lowered)
			pkg.Unit = base.unit
			pkg.add(base)
			if base.usage != nil {
				uses = append(uses, base.usage)
			}
		}
		if len(pkg.Files) > 0 || pkg.reaches {
			prog.Packages = append(prog.Packages, pkg)
		}
	}
	prog.reach = newReach(uses)
	return prog
}

func (p *Package) add(l *lowered) {
	p.Files = append(p.Files, l.files...)
	p.Problems = append(p.Problems, l.problems...)
	p.Err = cmp.Or(p.Err, l.err)
}

// load lowers a package and its tests, as far as they matter.
func (pl *plan) load(p *golist.Package) *Package {
	pkg := &Package{Package: p, Matters: pl.reaches(p), reaches: pl.reaches(p)}
	if pl.testsMatter(p) {
		pkg.Matters = true
		test := pl.base(p)
		if pl.testsApart(p) {
			test = pl.lower(pl.ownJob(p, true))
			pkg.add(test)
		}
		pkg.Test = test.withTests
	}
	if !pl.hasTests(p) || len(p.XTestGoFiles) == 0 {
		return pkg
	}
	imports := pl.lookup(p.XTestImports)
	if !pkg.Matters && !pl.externalNames(p) && !pl.anyReaches(imports) {
		return pkg
	}
	j := job{pkg: p, path: p.ImportPath + "_test", view: pl.plain, files: p.Paths(p.XTestGoFiles), imports: imports}
	if len(p.TestGoFiles) > 0 {
		j.view = &view{graph: pl.graph, underTest: p}
	}
	j.deps = pl.units(slices.DeleteFunc(slices.Clone(imports), func(dep *golist.Package) bool { return dep == p }))
	if slices.Contains(imports, p) {
		if pkg.Test != nil {
			j.deps = append(j.deps, pkg.Test)
		} else {
			j.deps = append(j.deps, pl.units([]*golist.Package{p})...)
		}
	}
	external := pl.lower(j)
	pkg.Matters, pkg.External = true, external.unit
	pkg.add(external)
	return pkg
}

// reaches reports whether the package, without its tests, can reach CUDA.
func (pl *plan) reaches(p *golist.Package) bool {
	return !Opaque(p) && pl.reaching.get(p, func() bool {
		certain := pl.inherits(p)
		if !certain && !pl.names(p) {
			return false
		}
		base := pl.base(p)
		return certain || base.err != nil || len(base.problems) > 0 || base.unit != nil && base.unit.ReachesCUDA()
	})
}

// inherits reports whether the package can reach CUDA through another.
func (pl *plan) inherits(p *golist.Package) bool {
	return pl.anyReaches(pl.imports[p]) || pl.callers[p] || slices.ContainsFunc(p.Imports, modelled)
}

func (pl *plan) anyReaches(pkgs []*golist.Package) bool { return slices.ContainsFunc(pkgs, pl.reaches) }

func (pl *plan) testsMatter(p *golist.Package) bool {
	return pl.hasTests(p) && len(p.TestGoFiles) > 0 &&
		(pl.inherits(p) || pl.names(p) || pl.testNames(p) || pl.anyReaches(pl.testImports(p)))
}

// testsApart reports whether the package's test files have to wait for a package
// that waits for this one, as when two packages' tests import each other.
func (pl *plan) testsApart(p *golist.Package) bool {
	return pl.hasTests(p) && slices.ContainsFunc(pl.testOnlyImports(p), pl.leadsTo(p, true))
}

// base lowers the package, and in the same pass its own test files if it can.
func (pl *plan) base(p *golist.Package) *lowered {
	return pl.lowering.get(p, func() *lowered {
		l := pl.lower(pl.ownJob(p, !pl.testsApart(p) && pl.testsMatter(p)))
		pl.bases.Store(p, l)
		return l
	})
}

func (pl *plan) ownJob(p *golist.Package, withTests bool) job {
	j := job{
		pkg: p, path: p.ImportPath, view: pl.plain,
		files:   p.Paths(p.GoFiles, p.CgoFiles),
		imports: pl.imports[p],
		deps:    pl.units(pl.imports[p]),
		trace:   pl.inherits(p) || pl.names(p),
	}
	if withTests {
		j.testFiles = p.Paths(p.TestGoFiles)
		j.imports = pl.testImports(p)
		j.testDeps = pl.units(j.imports)
	}
	return j
}

// units returns the units of those packages that are of use to an importer.
func (pl *plan) units(pkgs []*golist.Package) []*check.Unit {
	pkgs = slices.DeleteFunc(slices.Clone(pkgs), Opaque)
	units := each(pkgs, func(p *golist.Package) *check.Unit {
		if pl.reaches(p) || pl.anyCoordinates(p.Paths(p.GoFiles, p.CgoFiles)) {
			return pl.base(p).unit
		}
		return nil
	})
	return slices.DeleteFunc(units, func(u *check.Unit) bool { return u == nil })
}
