package loader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/loader/builds"
	"github.com/graphvet/graphvet/internal/loader/golist"
)

// maxBuilds is how many builds are analysed besides the user's own.
const maxBuilds = 8

// A want is a file that matters, and that no build has had so far.
type want struct {
	*builds.File
	pkg     string
	build   golist.Build // the nearest that has it
	listing *golist.Listing
	keep    []*builds.File // what it matters together with
	alone   bool           // its build must not be widened for other files
}

// leftOut is the search for builds that have the wanted files.
type leftOut struct {
	pending []want
	settled map[string]bool // files that were analysed, named as skipped, or are pending
	remote  map[string]want // files that are far from CUDA
	tried   []golist.Build
}

func newLeftOut() leftOut { return leftOut{settled: map[string]bool{}, remote: map[string]want{}} }

// ignoredFiles returns the Go files that the build leaves out of a package, less
// the tests that would not be checked in any case.
func (r *run) ignoredFiles(p *golist.Package) []string {
	if Opaque(p) {
		return nil
	}
	return slices.DeleteFunc(p.Paths(p.IgnoredGoFiles), func(path string) bool {
		return strings.HasSuffix(path, "_test.go") && (p.DepOnly || !r.Tests)
	})
}

// leftOutImports returns what the user's left-out files import, since a binding
// may be in a module that nothing else uses.
func (r *run) leftOutImports(listing *golist.Listing) []string {
	var paths []string
	for _, p := range listing.Packages {
		if p.DepOnly {
			continue
		}
		for _, path := range r.ignoredFiles(p) {
			if f := r.solver.File(path); !f.Generator() {
				paths = append(paths, f.Imports...)
			}
		}
	}
	return slices.DeleteFunc(paths, r.lister.IsStandard)
}

// findLeftOut notes the files that matter but are not in a build that was just
// analysed: those that name CUDA, and those that call what leads to it.
func (r *run) findLeftOut(listing *golist.Listing, prog *Program, sakeOf []*builds.File) {
	r.leftOut.tried = append(r.leftOut.tried, listing.Build)
	for _, p := range prog.Packages {
		for _, path := range p.Files {
			r.leftOut.settled[path] = r.leftOut.settled[path] || p.Matters
		}
	}
	for _, p := range listing.Sorted() {
		others := map[string][]string{}
		for _, path := range r.ignoredFiles(p) {
			// Dependencies have many such files, and few name CUDA or use cgo.
			if r.leftOut.settled[path] || p.DepOnly && !r.loader.Suspect(path) {
				continue
			}
			if f := r.solver.File(path); r.loader.NamesCUDA(p, path, f.Imports) {
				r.want(listing, p, f, nil)
			} else if !p.DepOnly && !f.Generator() {
				others[path] = f.Imports
			}
		}
		for _, use := range prog.Uses(p, others) {
			r.wantUser(listing, p, use, sakeOf)
		}
	}
	for _, p := range prog.Packages {
		if p.Matters && !p.DepOnly {
			for _, f := range r.missingImports(listing, p.Package) {
				r.want(listing, p.Package, f, sakeOf)
			}
		}
	}
}

// missingImports returns a file of each package that p imports and the build leaves empty.
func (r *run) missingImports(listing *golist.Listing, p *golist.Package) []*builds.File {
	var files []*builds.File
	for _, path := range p.Imports {
		if dep := listing.Packages[path]; dep != nil && dep.Excluded() {
			for _, name := range dep.Paths(dep.IgnoredGoFiles) {
				f := r.solver.File(name)
				if _, ok := r.solver.Nearest(listing, f); ok && !strings.HasSuffix(name, "_test.go") {
					files = append(files, f)
					break
				}
			}
		}
	}
	return files
}

// wantUser queues a file that does not name CUDA but leads to it, unless it is
// not worth a pass over the whole program. Then the inventory names it, if no
// build happens to have it.
func (r *run) wantUser(listing *golist.Listing, p *golist.Package, use Use, because []*builds.File) {
	f := r.solver.File(use.File)
	b, ok := r.solver.Nearest(listing, f)
	// CUDA and HIP have drivers for no other system.
	hasGPU := slices.Contains([]string{"linux", "windows", listing.Build.GOOS}, b.GOOS)
	if !ok || hasGPU && !use.Remote {
		r.want(listing, p, f, because)
	} else if hasGPU {
		r.leftOut.remote[f.Path] = want{File: f, pkg: p.ImportPath, build: b}
	}
}

// want queues a file. If it matters only because of some others, it does not
// matter in a build that has none of those.
func (r *run) want(listing *golist.Listing, p *golist.Package, f *builds.File, because []*builds.File) {
	if r.leftOut.settled[f.Path] {
		return
	}
	w := want{File: f, pkg: p.ImportPath, listing: listing}
	var ok bool
	if w.build, ok = r.solver.Nearest(listing, f); ok {
		w.keep = slices.DeleteFunc(slices.Clone(because), func(k *builds.File) bool { return !r.solver.Includes(w.build, k) })
	}
	if len(because) > 0 && len(w.keep) == 0 {
		return
	}
	r.leftOut.settled[f.Path] = true
	switch {
	case f.Generator():
		r.name(w, Ignored, "", "it belongs to no build; to check it, run graphvet on the file itself")
	case !ok && r.solver.IsExcluded(f):
		r.name(w, Excluded, "", fmt.Sprintf("-exclude-tags leaves it out (%s)", f.Constraint()))
	case !ok:
		r.name(w, LeftOut, "", fmt.Sprintf("no build of this Go toolchain has it (%s)", f.Constraint()))
	default:
		r.leftOut.pending = append(r.leftOut.pending, w)
	}
}

// name records that a file was not analysed.
func (r *run) name(w want, kind Kind, settings, why string) {
	r.results.skip(Skipped{
		Kind: kind, Package: w.pkg, Pos: finding.Position{File: w.Path, Line: 1}, Build: settings,
		Reason: "this file may use CUDA, but was not analysed: " + why,
	})
}

func (r *run) giveUp(w want, why string) {
	settings := w.build.Settings(r.base)
	r.name(w, LeftOut, settings, why+"; "+settings+" brings it in")
}

// otherBuilds analyses builds until every wanted file has been in one.
func (r *run) otherBuilds(ctx context.Context) {
	lo := &r.leftOut
	for len(lo.pending) > 0 && ctx.Err() == nil {
		// Start on the user's own platform. After that, a build for another
		// platform comes first, as it can take in the files that need only tags.
		i := max(0, slices.IndexFunc(lo.pending, func(w want) bool { return samePlatform(w.build, r.base) == (len(r.results.builds) == 0) }))
		first := lo.pending[i]
		lo.pending = slices.Delete(lo.pending, i, i+1)
		switch {
		case slices.ContainsFunc(lo.tried, func(b golist.Build) bool { return first.build.Settings(b) == "" }):
			// That build had the file, and found that it reaches no CUDA.
		case !r.AllBuilds:
			r.giveUp(first, "this build leaves it out")
		case len(r.results.builds) == maxBuilds:
			r.giveUp(first, fmt.Sprintf("the limit of %d further builds was reached", maxBuilds))
		default:
			if err := r.buildFor(ctx, first); err != nil {
				r.giveUp(first, "its build could not be listed ("+strings.Join(strings.Fields(err.Error()), " ")+")")
			}
		}
	}
	for path, w := range lo.remote {
		if settings := w.build.Settings(r.base); !lo.settled[path] {
			r.name(w, Ignored, settings, "it starts no goroutine, and only calls code that is some layers above CUDA; "+settings+" brings it in")
		}
	}
}

// buildFor analyses one build that has the wanted file, and as many others as fit.
func (r *run) buildFor(ctx context.Context, first want) error {
	lo := &r.leftOut
	sakeOf, b := append(slices.Clone(first.keep), first.File), first.build
	for _, w := range lo.pending {
		// Moving to another platform would leave out more than it brings in.
		files := append(slices.Clone(w.keep), w.File)
		if wider, ok := r.solver.Widen(first.listing, b, sakeOf, files); ok && samePlatform(wider, b) && !first.alone && !w.alone {
			b, sakeOf = wider, append(sakeOf, files...)
		}
	}
	r.Progress("listing packages with " + b.Settings(r.base))
	listing, err := r.lister.List(ctx, b)
	if err != nil {
		return err
	}

	// The build may need more than the wanted files say, such as an experiment.
	complete := b
	for _, p := range listing.Sorted() {
		if !p.DepOnly {
			if wider, ok := r.solver.Widen(listing, complete, sakeOf, r.missingImports(listing, p)); ok {
				complete = wider
			}
		}
	}
	if complete.Settings(b) != "" {
		if listing, err = r.lister.List(ctx, complete); err != nil {
			return err
		}
	}

	wanted := lo.pending
	lo.pending = nil
	if err := r.analyse(ctx, listing, sakeOf); err != nil {
		lo.pending = wanted
		return err
	}
	r.results.builds = append(r.results.builds, complete.Settings(r.base))
	defer r.retryBroken(ctx, listing)

	// Trust the go command, not the search, as to which files the build had.
	has := map[string]bool{}
	for _, p := range listing.Packages {
		for _, path := range p.Paths(p.GoFiles, p.CgoFiles, p.TestGoFiles, p.XTestGoFiles) {
			has[path] = true
		}
	}
	lo.pending = append(slices.DeleteFunc(wanted, func(w want) bool { return has[w.Path] }), lo.pending...)
	// A dependency that this build does not import cannot matter in it.
	if p := listing.Packages[first.pkg]; !has[first.Path] && p != nil {
		r.giveUp(first, "the go command did not list it")
	}
	return nil
}

func samePlatform(a, b golist.Build) bool { return a.GOOS == b.GOOS && a.GOARCH == b.GOARCH }
