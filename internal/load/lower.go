package load

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"os"
	"slices"

	"github.com/graphvet/graphvet/internal/check"
	"github.com/graphvet/graphvet/internal/golist"
)

// A job is one pass of the type checker over whole files. Its types are its
// own, and are dropped with its syntax: importers only see the package's api.
type job struct {
	pkg              *golist.Package
	path             string
	view             *view
	imports          []*golist.Package
	files, testFiles []string
	deps, testDeps   []*check.Unit
	trace            bool // record which declarations use which
}

// lowered is the result of a job.
type lowered struct {
	unit, withTests *check.Unit
	files           []string
	usage           *usage
	problems        []Problem
	err             error
}

func (l *Loader) lower(j job) *lowered {
	apis, key := j.view.resolve(j.imports)
	key = fmt.Sprintf("%s %s %s %t %q %q", j.path, j.view.arch, key, j.trace, j.files, j.testFiles)
	for _, u := range slices.Concat(j.deps, j.testDeps) {
		key += fmt.Sprintf(" %p", u)
	}
	return l.jobs.get(key, func() *lowered {
		out := &lowered{files: slices.Concat(j.files, j.testFiles)}
		if len(out.files) == 0 {
			return out
		}
		each(j.imports, func(p *golist.Package) *types.Package {
			if a := apis[p.ImportPath]; a != nil {
				return a.types()
			}
			return nil
		})
		defer l.work()()
		l.progress(j.path)
		if err := contain(func() { out.err = l.run(j, apis, out) }); err != nil {
			out.err = err
		}
		return out
	})
}

func (l *Loader) run(j job, apis map[string]*api, out *lowered) error {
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
	for _, name := range out.files {
		src, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(l.fset, name, src, parser.ParseComments|parser.SkipObjectResolution)
		errs.parsed(file, err)
		files, sources, size = append(files, file), append(sources, src), size+len(src)
	}

	// Growing these maps would take a good part of the time.
	info := &types.Info{
		Types:      make(map[ast.Expr]types.TypeAndValue, size/12),
		Defs:       make(map[*ast.Ident]types.Object, size/100),
		Uses:       make(map[*ast.Ident]types.Object, size/20),
		Implicits:  map[ast.Node]types.Object{},
		Selections: make(map[*ast.SelectorExpr]*types.Selection, size/150),
	}
	conf := types.Config{
		FakeImportC: true,
		Sizes:       j.view.sizes,
		Error:       errs.typeError,
		Importer: importer(func(path string) (*types.Package, error) {
			if a := apis[mapped(j.pkg, path)]; a != nil {
				return a.types(), nil
			}
			return nil, errors.New("not loaded")
		}),
	}
	if m := j.pkg.Module; m != nil && m.GoVersion != "" && golist.TooNew("", "go"+m.GoVersion) == nil {
		conf.GoVersion = "go" + m.GoVersion
	}
	pkg, _ := conf.Check(j.path, l.fset, files, info)
	out.problems = errs.list

	own := files[:len(j.files)]
	src := check.Source{Fset: l.fset, Files: own, Pkg: pkg, Info: info, ReadFile: os.ReadFile}
	if j.path == j.pkg.ImportPath {
		src.OtherFiles = j.pkg.Paths(j.pkg.CFiles, j.pkg.CXXFiles, j.pkg.HFiles)
	}
	var err error
	if len(own) > 0 {
		if out.unit, err = check.Lower(src, j.deps); err != nil {
			return err
		}
	}
	if j.trace {
		out.usage = traceUsage(src, sources, j.view.graph)
	}
	if len(j.testFiles) > 0 {
		src.Files = files
		out.withTests, err = check.Lower(src, j.testDeps)
	}
	return err
}
