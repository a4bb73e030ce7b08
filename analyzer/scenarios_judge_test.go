package analyzer_test

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/graphvet/graphvet/analyzer"
	"github.com/graphvet/graphvet/internal/loader"
)

// report is a finding, or with no rule a failure or code that was not analysed.
type report struct {
	rule, place, message string
	possible             bool
}

// reports holds those of each program, by its folder.
type reports map[string][]report

func (all reports) add(root, pkg, file string, line int, r report) {
	dir := path.Join(strings.Split(pkg, "/")[1:3]...)
	r.place = fmt.Sprintf("%s:%d", filepath.ToSlash(strings.TrimPrefix(file, root+string(filepath.Separator))), line)
	all[dir] = append(all[dir], r)
}

func runStandalone(t *testing.T, root string) reports {
	t.Helper()
	t.Setenv("GOWORK", "off")
	t.Setenv("CGO_ENABLED", "1")
	result, err := loader.Run(t.Context(), loader.Options{Dir: root, Patterns: []string{"./..."}, Tests: true})
	require.NoError(t, err)
	found := reports{}
	for _, f := range result.Findings {
		found.add(root, f.Package, f.Pos.File, f.Pos.Line, report{rule: f.Rule, message: f.Message, possible: f.Possible})
	}
	for _, s := range result.Skipped {
		if strings.HasPrefix(s.Package, "cases/") {
			found.add(root, s.Package, s.Pos.File, s.Pos.Line, report{message: s.Reason})
		}
	}
	return found
}

// runAnalyzer takes a few bindings at a time, since the driver keeps all syntax in memory.
func runAnalyzer(t *testing.T, root string, bindings []binding) reports {
	t.Helper()
	var patterns []string
	for _, b := range append(bindings, binding{name: ownBinding}) {
		if _, err := os.Stat(filepath.Join(root, b.name)); err == nil {
			patterns = append(patterns, "./"+b.name+"/...")
		}
	}
	found := reports{}
	for some := range slices.Chunk(patterns, 5) {
		pkgs, err := packages.Load(&packages.Config{
			Mode: packages.LoadAllSyntax | packages.NeedModule, Dir: root, Env: append(os.Environ(), "GOFLAGS=-buildvcs=false"),
		}, some...)
		require.NoError(t, err)
		require.Zero(t, packages.PrintErrors(pkgs), "the scenarios must compile")
		graph, err := checker.Analyze([]*analysis.Analyzer{analyzer.Analyzer}, pkgs, nil)
		require.NoError(t, err)
		for _, action := range graph.Roots {
			if action.Err != nil {
				found.add(root, action.Package.PkgPath, "", 0, report{message: action.Err.Error()})
			}
			for _, d := range action.Diagnostics {
				pos := action.Package.Fset.Position(d.Pos)
				found.add(root, action.Package.PkgPath, pos.Filename, pos.Line, report{rule: d.Category, message: d.Message})
			}
		}
	}
	return found
}

// judge compares one front end's findings with the marks. Possible findings count only if withPossible is set.
func (p program) judge(who string, found []report, withPossible bool) (problems []string) {
	complain := func(format string, args ...any) {
		problems = append(problems, strings.ReplaceAll(fmt.Sprintf(format, args...), p.dir+"/", "")+" ("+p.dir+", "+who+")")
	}
	labels := slices.Sorted(maps.Keys(p.causes))
	hit := map[string]bool{}
	for _, r := range found {
		if r.possible && !withPossible {
			continue
		}
		i := slices.IndexFunc(labels, func(label string) bool {
			c := p.causes[label]
			return !hit[label] && c.possible == r.possible && slices.Contains(c.rules, r.rule) && slices.Contains(c.places, r.place)
		})
		if i < 0 {
			complain("unexpected at %s: %s", r.place, r.message)
			continue
		}
		hit[labels[i]] = true
		if !strings.HasSuffix(r.message, " ["+r.rule+"]") || strings.Contains(r.message, "\n") || r.possible != strings.Contains(r.message, " may ") {
			complain("not one line that ends in its rule, and says \"may\" if it is possible: %q", r.message)
		}
	}
	for _, label := range labels {
		if c := p.causes[label]; !hit[label] && (withPossible || !c.possible) {
			complain("missed %s at %s", strings.Join(c.rules, "|"), strings.Join(c.places, " or "))
		}
	}
	return problems
}

// compare checks that the two front ends agree on the certain findings. In a
// program of several packages, the analyzer may have to name an importer's line.
func (p program) compare(standalone, vetted []report) []string {
	folders := map[string]bool{}
	for name := range p.files {
		folders[path.Dir(name)] = true
	}
	list := func(found []report) (lines []string) {
		for _, r := range found {
			switch {
			case r.possible:
			case len(folders) > 1:
				lines = append(lines, r.rule)
			default:
				lines = append(lines, r.place+" "+r.rule)
			}
		}
		slices.Sort(lines)
		return lines
	}
	if a, b := list(standalone), list(vetted); !slices.Equal(a, b) {
		return []string{fmt.Sprintf("the command finds %q, and the analyzer %q (%s)", a, b, p.dir)}
	}
	return nil
}
