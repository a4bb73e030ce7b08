package loader

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/loader/golist"
)

// check runs the rules on one build.
func (r *run) check(prog *Program, settings string) {
	var units []*checker.Unit
	asked := map[string]bool{}
	for _, p := range prog.Packages {
		units = append(units, p.Unit, p.External)
		asked[p.ImportPath], asked[p.ImportPath+"_test"] = p.Matters && !p.DepOnly, p.Matters && !p.DepOnly
	}
	whole := checker.NewProgram(slices.DeleteFunc(units, func(u *checker.Unit) bool { return u == nil }), checker.Options{
		Reportable: func(path string) bool { return asked[path] }, Inventory: r.Dependencies, Debug: r.Debug,
	})
	for _, p := range prog.Packages {
		if p.Err != nil {
			r.results.fail(p.ImportPath, settings, p.Err)
		}
		if !p.Matters {
			continue
		}
		r.results.read(p, settings)
		if !p.DepOnly || r.Dependencies {
			r.checkUnit(whole, p.Unit, p, p.ImportPath, settings)
			r.checkUnit(whole, p.External, p, p.ImportPath+"_test", settings)
		}
	}
}

func (r *run) checkUnit(prog *checker.Program, u *checker.Unit, p *Package, path, settings string) {
	if u == nil {
		return
	}
	r.Progress("checking " + path)
	result, err := prog.Check(u)
	if err != nil {
		r.results.fail(path, settings, err)
		return
	}
	if p.DepOnly {
		result.Findings, result.Gaps, result.Debug = nil, nil, ""
	}
	r.results.add(result, path, settings)
}

// listErrors records the errors of go list that may hide code.
func (r *run) listErrors(listing *golist.Listing) {
	needed := map[string]bool{}
	var need func(paths []string)
	need = func(paths []string) {
		for _, path := range paths {
			if p := listing.Packages[path]; p != nil && !needed[path] {
				needed[path] = true
				need(p.Imports)
			}
		}
	}
	for path, p := range listing.Packages {
		if !p.DepOnly {
			need([]string{path})
			if r.Tests {
				need(slices.Concat(p.TestImports, p.XTestImports))
			}
		}
	}
	for _, p := range listing.Sorted() {
		if p.Error == nil || p.Excluded() {
			continue
		}
		if missing := p.Name == ""; !missing && len(p.InvalidGoFiles) == 0 && !strings.Contains(p.Error.Err, "import cycle") {
			continue
		}
		s := Skipped{Kind: NotLoaded, Package: p.ImportPath, Pos: r.position(p.Error.Pos), Reason: strings.Join(strings.Fields(p.Error.Err), " ")}
		if s.Reason = "package " + p.ImportPath + " could not be loaded: " + s.Reason; !needed[p.ImportPath] {
			s.Kind, s.Reason = Ignored, s.Reason+"; only files outside this build import it"
		}
		r.results.skip(s)
	}
}

var positionText = regexp.MustCompile(`^(.+?):(\d+)(?::(\d+))?$`)

func (r *run) position(text string) finding.Position {
	m := positionText.FindStringSubmatch(text)
	if m == nil {
		return finding.Position{}
	}
	pos := finding.Position{File: m[1]}
	if !filepath.IsAbs(pos.File) {
		pos.File = filepath.Join(r.Dir, pos.File)
	}
	pos.Line, _ = strconv.Atoi(m[2])
	pos.Column, _ = strconv.Atoi(m[3])
	return pos
}
