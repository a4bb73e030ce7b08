package loader

import (
	"cmp"
	"slices"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/loader/golist"
)

// A plan decides what to lower in one build.
type plan struct {
	*graph
	// callers may reach CUDA through an interface. Each is lowered as if it
	// imported the packages with the given paths, and those reached CUDA.
	callers  map[*golist.Package][]string
	reaching memo[bool]
}

// run lowers the packages that matter.
func (pl *plan) run() *Program {
	prog := &Program{graph: pl.graph, Packages: each(pl.readable, pl.load)}
	prog.Packages = slices.DeleteFunc(prog.Packages, func(p *Package) bool { return p == nil })
	var uses []*usage
	for _, p := range prog.Packages {
		if p.usage != nil {
			uses = append(uses, p.usage)
		}
	}
	prog.reach = newReach(uses)
	return prog
}

// load lowers a package and its tests, if they matter.
func (pl *plan) load(p *golist.Package) *Package {
	// Like any executable, a test matters only if it links a binding.
	links := func(imports []string) bool { return slices.ContainsFunc(pl.lookup(imports), pl.linksCUDA) }
	tests := pl.hasTests(p) && (pl.linksCUDA(p) || pl.testNames(p) || links(p.TestImports))
	external := pl.hasTests(p) && len(p.XTestGoFiles) > 0 && (tests || pl.externalNames(p) || links(p.XTestImports))
	own := tests || pl.reaches(p)
	if !own && !external {
		return nil
	}
	pkg := &Package{Package: p, Matters: true, reaches: pl.reaches(p), tested: tests || external}
	l := pl.lower(pl.ownJob(p, tests || external))
	pkg.unit, pkg.usage = l.Unit, l.Usage
	pkg.add(l)
	if !external {
		return pkg
	}
	l = pl.lower(pl.externalJob(p, own))
	pkg.external = l.Unit
	pkg.add(l)
	return pkg
}

func (p *Package) add(l *lowered) {
	p.Files = append(p.Files, l.files...)
	p.Problems = append(p.Problems, l.Problems...)
	p.Failure = cmp.Or(p.Failure, l.Failure)
	p.jobs = append(p.jobs, l)
}

// settle marks the packages that link a binding which can capture. If a later
// build changes one, its test functions have had their turn.
func (pl *plan) settle(prog *Program) {
	controls := map[*golist.Package]bool{}
	for _, p := range prog.Packages {
		controls[p.Package] = p.usage != nil && len(p.usage.Controls) > 0
	}
	var known memo[bool]
	var links func(p *golist.Package) bool
	links = func(p *golist.Package) bool {
		return pl.linksCUDA(p) && known.get(p.ImportPath, func() bool { return controls[p] || slices.ContainsFunc(pl.imports[p], links) })
	}
	for _, p := range prog.Packages {
		for _, l := range p.jobs {
			l.settled = l.Failure == "" && len(l.Problems) == 0 && links(p.Package)
		}
	}
}

// reaches reports whether the package, without its tests, can reach CUDA.
func (pl *plan) reaches(p *golist.Package) bool {
	return !Opaque(p) && pl.reaching.get(p.ImportPath, func() bool {
		// An executable that links no binding has no implementation to call.
		if p.Name == "main" {
			return pl.linksCUDA(p)
		}
		return pl.linksCUDA(p) || pl.callers[p] != nil || pl.anyReaches(pl.imports[p])
	})
}

func (pl *plan) anyReaches(pkgs []*golist.Package) bool { return slices.ContainsFunc(pkgs, pl.reaches) }

func (pl *plan) ownJob(p *golist.Package, withTests bool) job {
	j := job{pkg: p, path: p.ImportPath, view: pl.plain, files: p.Paths(p.GoFiles, p.CgoFiles), imports: pl.imports[p], trace: pl.reaches(p)}
	if withTests {
		j.testFiles, j.imports = p.Paths(p.TestGoFiles), pl.testImports(p)
	}
	j.deps = pl.stubs(j.imports)
	for _, path := range pl.callers[p] {
		j.deps = append(j.deps, checker.Packed{Path: path, CUDA: true})
	}
	return j
}

// externalJob is for the files of package NAME_test. With its own tests, the package itself may reach CUDA.
func (pl *plan) externalJob(p *golist.Package, reaches bool) job {
	j := job{pkg: p, path: p.ImportPath + "_test", view: pl.plain, files: p.Paths(p.XTestGoFiles), imports: pl.lookup(p.XTestImports)}
	if len(p.TestGoFiles) > 0 {
		j.view = &view{graph: pl.graph, underTest: p}
	}
	j.deps = pl.stubs(j.imports)
	for i := range j.deps {
		j.deps[i].CUDA = j.deps[i].CUDA || reaches && j.deps[i].Path == p.ImportPath
	}
	return j
}

// stubs says all that lowering needs to know of some imports, so that no package waits for another.
func (pl *plan) stubs(imports []*golist.Package) []checker.Packed {
	var stubs []checker.Packed
	for _, p := range imports {
		if !Opaque(p) {
			stubs = append(stubs, checker.Packed{Path: p.ImportPath, CUDA: pl.reaches(p)})
		}
	}
	return stubs
}

// addHelpers lowers the pools, locks and the like that the program's packages
// import, and those that they import in turn.
func (pl *plan) addHelpers(prog *Program) {
	seen := map[*golist.Package]bool{}
	var queue, helpers []*golist.Package
	for _, p := range prog.Packages {
		seen[p.Package] = true
		queue = append(queue, pl.imports[p.Package]...)
		if p.tested {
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
		l := pl.lower(pl.ownJob(p, false))
		pkg := &Package{Package: p, unit: l.Unit}
		pkg.add(l)
		return pkg
	})...)
	slices.SortFunc(prog.Packages, func(a, b *Package) int { return cmp.Compare(a.ImportPath, b.ImportPath) })
}
