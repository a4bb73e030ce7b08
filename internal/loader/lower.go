package loader

import (
	"bytes"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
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

// A job is one pass of the type checker over whole files. Its types are its
// own, and are dropped with its syntax: importers only see the package's api.
type job struct {
	pkg              *golist.Package
	path             string
	view             *view
	imports          []*golist.Package
	files, testFiles []string
	deps             []checker.Packed
	trace            bool     // record which declarations use which, outside the tests
	settled          []string // files whose test functions need not be checked again
	only             []string // if set, the job only looks for errors, and only in these files
}

// name returns what the job's files have in their package clause.
func (j job) name() string {
	if j.path != j.pkg.ImportPath {
		return j.pkg.Name + "_test"
	}
	return j.pkg.Name
}

// An outcome is what a job yields, in the form that the cache keeps.
type outcome struct {
	Unit     packedUnit
	Usage    *usage
	Problems []Problem
	Failure  string               // why there is no unit, if the checker failed
	Relies   map[string]*reliance // by import path
}

// lasts reports whether the outcome may be kept. A type error can quote a
// position in an import, which its key does not cover.
func (o outcome) lasts() bool {
	return o.Failure == "" && !slices.ContainsFunc(o.Problems, func(p Problem) bool { return strings.Contains(p.Cause, ".go:") })
}

// lowered is a job that has been done.
type lowered struct {
	outcome
	files  []string
	inputs inputs
	key    string // in the cache, if there is one

	// settled is set once it has been checked, free of errors, against a binding that captures.
	settled bool
}

// lower runs a job, unless the result of its last run still holds.
func (l *Loader) lower(j job) *lowered {
	apis, _ := j.view.resolve(j.imports)
	inputs := j.inputs(apis)
	if last, ok := l.latest.Load(j.path); ok {
		last := last.(*lowered)
		if last.holds(inputs, j.view) {
			return last
		}
		if last.settled {
			j.settled = last.files
		}
	}
	l.latest.Delete(j.path) // its unit can go before the new one is made
	out := &lowered{files: slices.Concat(j.files, j.testFiles), inputs: inputs}
	if len(out.files) == 0 {
		return out
	}
	out.outcome, out.key = l.do(j, apis)
	l.latest.Store(j.path, out)
	return out
}

// do runs a job, unless the cache has its outcome. It also returns the key there, if there is a cache.
func (l *Loader) do(j job, apis map[string]*api) (out outcome, key string) {
	makeKey := func() string {
		key = l.jobKey(j, apis)
		return key
	}
	out = cache.Do(l.cache, l.files, makeKey, func(native disk.FS) (o outcome, keep bool) {
		loadTypes(apis)
		defer l.work()()
		l.progress(j.path)
		var failure error
		panicked := contain(func() { failure = l.run(j, apis, native, &o) })
		if err := errors.Join(failure, panicked); err != nil {
			o.Failure = err.Error()
		}
		return o, o.lasts()
	})
	return out, key
}

// loadTypes must come before a turn to compute, as it takes turns itself.
func loadTypes(apis map[string]*api) {
	each(slices.Collect(maps.Values(apis)), func(a *api) *types.Package { return a.types() })
}

// config returns how to check whole files of a package against the declarations of its imports.
func config(p *golist.Package, apis map[string]*api, sizes types.Sizes, onError func(error)) *types.Config {
	conf := &types.Config{
		FakeImportC: true,
		Sizes:       sizes,
		Error:       onError,
		Importer: importer(func(path string) (*types.Package, error) {
			if a := apis[mapped(p, path)]; a != nil {
				return a.types(), nil
			}
			return nil, errors.New("not loaded")
		}),
	}
	if m := p.Module; m != nil && m.GoVersion != "" && golist.TooNew("", "go"+m.GoVersion) == nil {
		conf.GoVersion = "go" + m.GoVersion
	}
	return conf
}

// run parses, type-checks and lowers the files of a job. Its C side is read from native.
func (l *Loader) run(j job, apis map[string]*api, native disk.FS, out *outcome) error {
	var (
		files   []*ast.File
		sources [][]byte
		size    int
		errs    = newErrorLog(l.fset)
	)
	defer func() {
		for _, file := range files {
			l.fset.RemoveFile(l.fset.File(file.FileStart))
		}
	}()
	for _, name := range slices.Concat(j.files, j.testFiles) {
		src, err := l.files.ReadFile(name)
		if err != nil {
			errs.add(token.Position{Filename: name, Line: 1}, "this file was not read", disk.Cause(err).Error())
			src = []byte("package " + j.name())
		}
		if j.only != nil && !slices.Contains(j.only, name) {
			src = gotext.Skeleton(src, "")
		}
		// Tests are half of a typical package. A directive could seem unused without its function.
		if isTest(name) && slices.Contains(j.settled, name) && !bytes.Contains(src, []byte("graphvet:")) {
			src = gotext.WithoutTests(src)
		}
		file, err := parser.ParseFile(l.fset, name, src, parser.ParseComments|parser.SkipObjectResolution)
		errs.parsed(file, err)
		files, sources, size = append(files, file), append(sources, src), size+len(src)
	}

	var pkg *types.Package
	var typeErrors []error
	info := checkAroundC(files, func() *types.Info {
		// Growing these maps would take a good part of the time.
		info := &types.Info{
			Types:      make(map[ast.Expr]types.TypeAndValue, size/9),
			Defs:       make(map[*ast.Ident]types.Object, size/60),
			Uses:       make(map[*ast.Ident]types.Object, size/15),
			Implicits:  map[ast.Node]types.Object{},
			Selections: make(map[*ast.SelectorExpr]*types.Selection, size/110),
		}
		typeErrors = nil
		pkg, _ = config(j.pkg, apis, j.view.sizes, func(err error) { typeErrors = append(typeErrors, err) }).Check(j.path, l.fset, files, info)
		return info
	})
	for _, err := range typeErrors {
		errs.typeError(err)
	}
	out.Problems = errs.finish(pkg, info)
	if j.only != nil {
		return nil
	}
	out.Relies = reliances(l.fset, pkg, info, j.view)

	var deps []*checker.Unit
	for _, dep := range j.deps {
		deps = append(deps, dep.Stub())
	}
	src := checker.Source{Fset: l.fset, Files: files, Pkg: pkg, Info: info, ReadFile: native.ReadFile, ReadDir: native.ReadDir}
	unit, failure := checker.Lower(src, deps)
	if j.trace {
		src.Files = files[:len(j.files)]
		out.Usage = traceUsage(src, sources, unit, j.view.graph)
	}
	if failure == nil {
		out.Unit, failure = pack(unit)
	}
	return failure
}
