package loader

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/lower"
	"github.com/graphvet/graphvet/internal/loader/cache"
	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/loader/gotext"
)

// This file has the key of everything that is kept between runs. A step that is
// given a new input must add it to its key here, or a rerun will be stale.
//
//	A whole run    depends on the options, the go command's answers and every file that was read.
//	A job          depends on its own files, Go and native, and on the declarations of its imports.
//	A check        depends on all the units of its build, since calls are followed across packages.
//
// So after an edit to a function's body, one package is lowered again, and the
// rules run again on the builds that have it. Two smaller steps are kept only
// because they would need types: whether a job holds for a later build, and
// what the files that a build leaves out refer to.

// pastRun is the entry of a whole run.
type pastRun struct {
	Queries []golist.Query
	Report  *Report
}

func runKey(opts Options, lister *golist.Lister) string {
	opts.Progress, opts.Cache = nil, ""
	return cache.Sum("run", fmt.Sprintf("%#v", opts), lister.Identity())
}

// recall returns the report of an earlier run, if nothing has changed since.
func (r *run) recall(ctx context.Context) *Report {
	past, ok := cache.Get[pastRun](r.loader.cache, runKey(r.Options, r.lister))
	if !ok || !r.lister.SameAnswers(ctx, past.Queries) {
		return nil
	}
	return past.Report
}

// remember keeps a report, unless the checker failed on a part of it.
func (r *run) remember(report *Report) {
	if c := r.loader.cache; !slices.ContainsFunc(report.Skipped, func(s Skipped) bool { return s.Kind == Failed }) {
		cache.Put(c, runKey(r.Options, r.lister), pastRun{r.lister.Queries(), report}, c.Files)
	}
}

func (l *Loader) jobKey(j job, apis map[string]*api) string {
	files := slices.Concat(j.files, j.testFiles)
	return cache.Sum("job", j.path, fmt.Sprintf("%q %q %q %q %#v %t", j.files, j.testFiles, j.settled, j.only, j.deps, j.trace),
		packageKey(j.pkg, j.view.platform), sumEach(files, l.cache.Files.Digest), importsKey(apis))
}

// apiKey changes with anything that an importer could see of a package, at any depth.
func (l *Loader) apiKey(p *golist.Package, platform string, files []string, deps map[string]*api) string {
	digest := l.declarations
	if p.Standard {
		digest = l.cache.Files.Digest // which is cheaper, and nobody edits them
	}
	return cache.Sum(packageKey(p, platform), cache.Sum(files...), sumEach(files, digest), importsKey(deps))
}

// declarations returns a digest of a Go file that its functions' bodies do not change.
func (l *Loader) declarations(file string) string {
	return l.outlines.get(file, func() string {
		src, err := l.files.ReadFile(file)
		return cache.Sum(cache.SumBytes(gotext.Outline(src)), fmt.Sprint(err))
	})
}

// packageKey covers what the type checker is told besides files and imports.
func packageKey(p *golist.Package, platform string) string {
	goVersion := ""
	if p.Module != nil {
		goVersion = p.Module.GoVersion
	}
	return cache.Sum(p.ImportPath, p.Name, goVersion, platform, fmt.Sprintf("%t %q", p.Standard, p.ImportMap))
}

func importsKey(apis map[string]*api) string {
	return sumEach(slices.Sorted(maps.Keys(apis)), func(path string) string { return apis[path].key() })
}

func holdsKey(last *lowered, v *view) string {
	return cache.Sum("holds", last.key, sumEach(slices.Sorted(maps.Keys(last.Relies)), func(path string) string {
		if a := v.api(path); a != nil {
			return a.key()
		}
		return ""
	}))
}

func (g *graph) probeKey(p *golist.Package, context, suspects []string, apis map[string]*api) string {
	return cache.Sum("probe", packageKey(p, g.platform), cache.Sum(context...), sumEach(context, g.declarations),
		cache.Sum(suspects...), sumEach(suspects, g.cache.Files.Digest), importsKey(apis))
}

// checkKey takes the units by their content, so an edit that leaves its unit as it was costs no check.
func (r *run) checkKey(prog *Program) string {
	parts := []string{"check", fmt.Sprint(r.Dependencies), string(r.Debug)}
	for _, p := range prog.Packages {
		parts = append(parts, p.ImportPath, fmt.Sprint(p.Matters, p.DepOnly), p.unit.Digest, p.external.Digest)
	}
	return cache.Sum(parts...)
}

func sumEach(names []string, digest func(name string) string) string {
	digests := make([]string, len(names))
	for i, name := range names {
		digests[i] = digest(name)
	}
	return cache.Sum(digests...)
}

// A packedUnit is a checker.Unit as plain data. The zero value stands for no unit.
type packedUnit struct {
	Code   []byte
	Rest   lower.Result // less its Unit
	Digest string
}

func pack(u *checker.Unit) (packedUnit, error) {
	if u == nil {
		return packedUnit{}, nil
	}
	p := packedUnit{Code: u.Unit.Encode(), Rest: u.Result}
	p.Rest.Unit = nil
	rest, err := json.Marshal(p.Rest) // unlike a gob, it is the same in every process
	p.Digest = cache.Sum(cache.SumBytes(p.Code), string(rest))
	return p, err
}

func (p packedUnit) unpack() (u *checker.Unit, err error) {
	if p.Code == nil {
		return nil, nil
	}
	u = &checker.Unit{Result: p.Rest}
	u.Unit, err = ir.Decode(p.Code)
	return u, err
}
