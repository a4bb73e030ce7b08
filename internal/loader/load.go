// Package loader checks whole programs without go vet: first as the user builds
// them, then in whatever other builds bring in code that uses CUDA. Run is the
// way in. It does no work for code that cannot matter.
//
// Every file outside the standard library is scanned as bytes. A package is
// parsed, type-checked and lowered only if it names CUDA, imports a package
// that reaches CUDA, may call one through an interface, or is a helper that
// such a package imports. Of any other package only the declarations are read,
// and only if they are needed. Everything comes from source: cgo is never run.
// What is kept between runs is described in cached.go.
package loader

import (
	"context"
	"go/token"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/loader/cache"
	"github.com/graphvet/graphvet/internal/loader/golist"
)

// maxWorkers bounds how many packages' syntax is in memory at once.
const maxWorkers = 8

// Loader loads builds one after another, and reuses what they have in common.
type Loader struct {
	files    disk.FS
	cache    *cache.Cache // may be nil
	tests    bool
	progress func(importPath string)
	fset     *token.FileSet
	workers  *semaphore.Weighted
	ids      atomic.Int64

	texts      memo[text]
	foreign    memo[[]string]
	cTexts     memo[cText]
	interfaces memo[[][]string]
	outlines   memo[string]
	shared     memo[*api]
	sharedFor  string   // the platform of what is in shared
	latest     sync.Map // from a job's path to the *lowered of its last run
}

// New returns a Loader that includes the tests of the listed packages or not.
// It keeps results in cacheDir, unless that is "". It calls progress, from any
// goroutine, before it type-checks a package.
func New(files disk.FS, cacheDir string, tests bool, progress func(importPath string)) *Loader {
	c := cache.Open(cacheDir, files)
	if c != nil {
		files = c.Files
	}
	return &Loader{
		cache:    c,
		files:    files,
		tests:    tests,
		progress: progress,
		fset:     token.NewFileSet(),
		workers:  semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), maxWorkers))),
	}
}

// work waits for a turn to compute, and returns the function that ends it.
func (l *Loader) work() func() {
	_ = l.workers.Acquire(context.Background(), 1) // which fails only if its context ends
	return func() { l.workers.Release(1) }
}

// Package is a package that was lowered.
type Package struct {
	*golist.Package

	// Matters is false for a mere helper, in which nothing can be found.
	Matters  bool
	Files    []string // the Go files that were read
	Problems []Problem
	Failure  string // why it, or one of its tests, was not lowered

	unit     packedUnit // with the test files of the same package, if those matter
	external packedUnit // the files of package NAME_test
	reaches  bool       // it matters even without its tests
	tested   bool       // its tests were lowered
	usage    *usage
	jobs     []*lowered
}

// Problem is a file that cannot be read, or the first syntax or type error in a declaration.
type Problem struct {
	Pos    finding.Position
	Effect string // what is lost
	Cause  string
}

// Program is what one build has that matters.
type Program struct {
	Packages []*Package // in the order of their import paths
	graph    *graph
	reach    *reach
}

// NamesAny reports whether any file of the build names CUDA or imports a
// modelled library. If none does, there is nothing to load.
func (l *Loader) NamesAny(listing *golist.Listing) bool {
	g := l.newGraph(listing)
	for _, names := range each(g.readable, func(p *golist.Package) bool {
		return g.names(p) || g.hasTests(p) && (g.testNames(p) || g.externalNames(p))
	}) {
		if names {
			return true
		}
	}
	return false
}

// Load lowers what matters in a build. The listing should include what the
// tests import.
func (l *Loader) Load(listing *golist.Listing) *Program {
	g := l.newGraph(listing)
	callers := map[*golist.Package][]string{}
	for {
		pl := &plan{graph: g, callers: callers}
		prog := pl.run()
		more := g.interfaceCallers(prog)
		if len(more) == 0 {
			pl.settle(prog)
			pl.addHelpers(prog)
			return prog
		}
		maps.Copy(callers, more)
	}
}
