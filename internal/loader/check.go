package loader

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/loader/cache"
	"github.com/graphvet/graphvet/internal/loader/golist"
)

// A verdict is what the rules make of one unit.
type verdict struct {
	checker.Result
	Failure string // why there is no result, if the checker failed
}

// check runs the rules on one build, and records what they find.
func (r *run) check(prog *Program, settings string) {
	if len(prog.Packages) == 0 {
		return
	}
	verdicts := cache.Do(r.loader.cache, nil, func() string { return r.checkKey(prog) }, func(disk.FS) (map[string]verdict, bool) {
		verdicts := r.judge(prog)
		return verdicts, !slices.ContainsFunc(slices.Collect(maps.Values(verdicts)), func(v verdict) bool { return v.Failure != "" })
	})
	for _, p := range prog.Packages {
		if p.Failure != "" {
			r.results.fail(p.ImportPath, settings, p.Failure)
		}
		if p.Matters {
			r.results.read(p, settings)
		}
		for _, path := range []string{p.ImportPath, p.ImportPath + "_test"} {
			if v := verdicts[path]; v.Failure != "" {
				r.results.fail(path, settings, v.Failure)
			} else {
				r.results.add(v.Result, path, settings)
			}
		}
	}
}

// judge links the units of a build, and checks those that were asked for. The
// verdicts are by import path.
func (r *run) judge(prog *Program) map[string]verdict {
	var all, wanted []*checker.Unit
	verdicts, asked := map[string]verdict{}, map[string]bool{}
	for _, p := range prog.Packages {
		for i, packed := range []packedUnit{p.unit, p.external} {
			path := p.ImportPath + []string{"", "_test"}[i]
			asked[path] = p.Matters && !p.DepOnly
			if u, err := packed.unpack(); err != nil {
				verdicts[path] = verdict{Failure: err.Error()}
			} else if u != nil {
				if all = append(all, u); asked[path] || p.Matters && r.Dependencies {
					wanted = append(wanted, u)
				}
			}
		}
	}
	whole := checker.NewProgram(all, checker.Options{
		Reportable: func(path string) bool { return asked[path] }, Inventory: r.Dependencies, Debug: r.Debug,
	})
	for _, u := range wanted {
		path := u.Unit.Path
		r.Progress("checking " + path)
		result, err := whole.Check(u)
		if err != nil {
			verdicts[path] = verdict{Failure: err.Error()}
			continue
		}
		if !asked[path] {
			result.Findings, result.Gaps, result.Debug = nil, nil, ""
		}
		verdicts[path] = verdict{Result: result}
	}
	return verdicts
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
