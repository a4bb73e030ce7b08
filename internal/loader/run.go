package loader

import (
	"context"
	"slices"
	"sync"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/loader/builds"
	"github.com/graphvet/graphvet/internal/loader/golist"
)

// Options say what to check.
type Options struct {
	Dir      string // absolute
	Patterns []string
	Tags     []string // nil leaves them to GOFLAGS
	Tests    bool
	// AllBuilds analyses the files that the user's build leaves out; otherwise they are only named.
	AllBuilds bool
	// ExcludeTags are tags, systems and processors that no further build turns on.
	ExcludeTags []string
	// Dependencies also lists the bindings and captures of packages outside the patterns.
	Dependencies bool
	// Debug asks for Report.Debug.
	Debug checker.Debug
	// Cache is the folder in which results are kept between runs, or "" for none.
	Cache string
	// Progress is told of each step, from any goroutine. It may be nil.
	Progress func(step string)
}

type run struct {
	Options
	lister *golist.Lister
	loader *Loader
	solver *builds.Solver
	base   golist.Build

	leftOut leftOut
	results results
}

// Run checks the packages. An error means that nothing could be checked; what
// failed only in part is in the report.
func Run(ctx context.Context, opts Options) (*Report, error) {
	if opts.Progress == nil {
		opts.Progress = func(string) {}
	}
	opts.Progress("listing packages")
	lister, err := golist.New(ctx, opts.Dir, opts.Patterns)
	if err != nil {
		return nil, err
	}
	r := &run{Options: opts, lister: lister, base: lister.Default(), leftOut: newLeftOut(), results: newResults()}
	if opts.Tags != nil {
		r.base.Tags = opts.Tags
	}
	r.loader = New(lister.Overlay, opts.Cache, opts.Tests, func(path string) { opts.Progress("reading " + path) })
	r.solver = builds.NewSolver(builds.Config{Files: r.loader.files, Base: r.base, Excluded: opts.ExcludeTags, Implicit: sync.OnceValue(func() []string {
		// Without them a file may be named as skipped, but never passed as clean.
		tags, _ := lister.ImplicitTags(ctx)
		return tags
	})})

	if r.loader.cache == nil {
		return r.allBuilds(ctx)
	}
	defer r.loader.cache.Trim()
	if report := r.recall(ctx); report != nil {
		return report, nil
	}
	report, err := r.allBuilds(ctx)
	if err == nil {
		r.remember(report)
	}
	return report, err
}

// allBuilds analyses the user's build, and then the further ones.
func (r *run) allBuilds(ctx context.Context) (*Report, error) {
	listing, err := r.lister.List(ctx, r.base)
	if err != nil {
		return nil, err
	}
	if err := r.lister.Validate(listing); err != nil {
		return nil, err
	}
	if err := r.analyse(ctx, listing, nil); err != nil {
		return nil, err
	}
	r.otherBuilds(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	report := r.results.report(r.lister.Overlay)
	if err := r.lister.NewerToolchain(); err != nil && r.results.loaded {
		report.Warning = err.Error()
	}
	return report, nil
}

// analyse checks one build, which was chosen for the sake of some files.
func (r *run) analyse(ctx context.Context, listing *golist.Listing, sakeOf []*builds.File) error {
	settings := listing.Build.Settings(r.base)
	for _, p := range listing.Packages {
		if !p.DepOnly {
			r.results.packages[p.ImportPath], r.results.packages[p.ImportPath+"_test"] = true, r.Tests
		}
	}
	testImports := r.testImports(listing)

	// The standard library hides no CUDA, so it is not worth a run of go list until types are needed.
	unlisted := slices.Concat(testImports, r.leftOutImports(listing))
	if slices.ContainsFunc(unlisted, func(path string) bool { return listing.Packages[path] == nil && !r.lister.IsStandard(path) }) {
		if err := r.lister.Extend(ctx, listing, unlisted); err != nil {
			return err
		}
	}
	if settings == "" {
		r.listErrors(listing)
	}

	r.Progress("looking for CUDA")
	prog := new(Program)
	if r.loader.NamesAny(listing) {
		if err := r.lister.Extend(ctx, listing, testImports); err != nil {
			return err
		}
		prog = r.loader.Load(listing)
		r.results.loaded = true
	}
	r.check(prog, settings)
	r.findLeftOut(listing, prog, sakeOf)
	return nil
}

// testImports returns what the tests that are to be checked import.
func (r *run) testImports(listing *golist.Listing) (paths []string) {
	for _, p := range listing.Packages {
		if !p.DepOnly && r.Tests {
			paths = append(append(paths, p.TestImports...), p.XTestImports...)
		}
	}
	return paths
}
