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
	// callers may reach CUDA through an interface. Each is lowered as if it
	// imported the given unit, which does reach it.
	callers map[*golist.Package]*check.Unit

	reaching memo[*golist.Package, bool]
	lowering memo[*golist.Package, *lowered]
	bases    sync.Map // from *golist.Package to *lowered, for those that were needed
}

// run lowers the packages that matter.
func (pl *plan) run() *Program {
	prog := new(Program)
	var uses []*usage
	for _, pkg := range each(pl.readable, pl.load) {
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
	prog.graph, prog.reach = pl.graph, newReach(uses)
	return prog
}

// addHelpers lowers the pools, locks and the like that the program's packages
// import, and those that they import in turn.
func (pl *plan) addHelpers(prog *Program) {
	seen := map[*golist.Package]bool{}
	var queue, helpers []*golist.Package
	for _, p := range prog.Packages {
		seen[p.Package] = true
		if p.Matters {
			queue = append(queue, pl.imports[p.Package]...)
		}
		if p.Matters && pl.hasTests(p.Package) {
			queue = append(queue, pl.lookup(slices.Concat(p.TestImports, p.XTestImports))...)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !seen[p] && !Opaque(p) {
			if seen[p] = true; pl.anyCoordinates(p.Paths(p.GoFiles, p.CgoFiles)) {
				helpers, queue = append(helpers, p), append(queue, pl.imports[p]...)
			}
		}
	}
	prog.Packages = append(prog.Packages, each(helpers, func(p *golist.Package) *Package {
		base := pl.base(p)
		pkg := &Package{Package: p, Unit: base.unit}
		pkg.add(base)
		return pkg
	})...)
	slices.SortFunc(prog.Packages, func(a, b *Package) int { return cmp.Compare(a.ImportPath, b.ImportPath) })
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
			test = pl.lower(pl.ownJob(p, true, true))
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
		if u := cmp.Or(pkg.Test, pl.base(p).unit); u != nil {
			j.deps = append(j.deps, u)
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
	return pl.anyReaches(pl.imports[p]) || pl.callers[p] != nil || slices.ContainsFunc(p.Imports, modelled)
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
		l := pl.lower(pl.ownJob(p, !pl.testsApart(p) && pl.testsMatter(p), false))
		pl.bases.Store(p, l)
		return l
	})
}

func (pl *plan) ownJob(p *golist.Package, withTests, apart bool) job {
	j := job{
		pkg: p, path: p.ImportPath, view: pl.plain, apart: apart,
		files:   p.Paths(p.GoFiles, p.CgoFiles),
		imports: pl.imports[p],
		deps:    pl.units(pl.imports[p]),
		trace:   !apart && (pl.inherits(p) || pl.names(p)),
	}
	if withTests {
		j.testFiles = p.Paths(p.TestGoFiles)
		j.imports = pl.testImports(p)
		j.testDeps = pl.units(j.imports)
	}
	if u := pl.callers[p]; u != nil {
		j.deps, j.testDeps = append(j.deps, u), append(j.testDeps, u)
	}
	return j
}

// units returns the units of those packages that reach CUDA.
func (pl *plan) units(pkgs []*golist.Package) []*check.Unit {
	var units []*check.Unit
	for _, p := range pkgs {
		if pl.reaches(p) && pl.base(p).unit != nil {
			units = append(units, pl.base(p).unit)
		}
	}
	return units
}
