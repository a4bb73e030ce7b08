// Package analyzer exports graphvet as a go/analysis checker, for go vet,
// gopls, golangci-lint and any other driver.
package analyzer

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/lower"
	"github.com/graphvet/graphvet/internal/ruleid"
)

const doc = `report unsafe use of CUDA graphs and stream capture

graphvet finds races on graphs, calls that break a capture, captures that are
left open or that can change OS thread, and memory that a graph outlives. It
infers a program's CUDA binding from the symbols that it names, and needs no
configuration. Each message ends in the id of its rule; silence one finding with

	//graphvet:ignore RULE reason`

// Analyzer reports unsafe use of CUDA graphs and stream capture. A diagnostic's
// Category is the id of its rule. The flags enable and disable each take a
// comma-separated list of ids, and the flag possible adds the faults that are not certain.
var Analyzer = &analysis.Analyzer{
	Name:             "graphvet",
	Doc:              doc,
	URL:              "https://github.com/graphvet/graphvet/blob/main/docs/rules.md",
	Run:              run,
	RunDespiteErrors: true,
	FactTypes:        []analysis.Fact{new(units)},
}

var (
	selection ruleid.Selection
	possible  bool
)

func init() {
	Analyzer.Flags.Func("enable", "report only these rules (comma-separated `ids`)", selection.Enable)
	Analyzer.Flags.Func("disable", "do not report these rules (comma-separated `ids`)", selection.Disable)
	Analyzer.Flags.BoolVar(&possible, "possible", false, "also report the faults that depend on the program's state at run time")
}

// units is a package's own unit, then those that it needs. They are repeated
// because a package's facts reach only its direct importers.
type units struct{ List []checker.Packed }

func (*units) AFact() {}

func (u *units) String() string { return fmt.Sprintf("%d units", len(u.List)) }

func run(pass *analysis.Pass) (any, error) {
	if isStandard(pass) {
		return nil, nil
	}
	direct, all := importedUnits(pass)
	unit, err := checker.Lower(checker.Source{Fset: pass.Fset, Files: pass.Files, Pkg: pass.Pkg, Info: pass.TypesInfo, ReadFile: pass.ReadFile}, direct)
	if unit == nil {
		return nil, err
	}
	linked := []*checker.Unit{unit}
	if unit.ReachesCUDA() {
		for _, packed := range all {
			dep, err := packed.Unpack()
			if err != nil {
				return nil, err
			}
			linked = append(linked, dep)
		}
	}
	program := checker.NewProgram(linked, checker.Options{Reportable: func(path string) bool { return path == pass.Pkg.Path() }})
	result, err := program.Check(unit)
	if err != nil {
		return nil, err
	}
	report(pass, result)
	if pass.Pkg.Name() == "main" {
		return nil, nil
	}
	packed, err := program.Pack(unit)
	if err != nil {
		return nil, err
	}
	pass.ExportPackageFact(&units{append([]checker.Packed{packed}, needed(unit, all)...)})
	return nil, nil
}

// isStandard tells the standard library from a user's module with a name such as "image".
func isStandard(pass *analysis.Pass) bool {
	return lower.LooksStandard(pass.Pkg.Path()) && (pass.Module == nil || pass.Module.Path == "" || pass.Module.Path == "std")
}

// importedUnits returns stubs of the units of the package's imports, and every unit that those carry.
func importedUnits(pass *analysis.Pass) (direct []*checker.Unit, all []checker.Packed) {
	for _, pkg := range pass.Pkg.Imports() {
		var fact units
		if pass.ImportPackageFact(pkg, &fact) && len(fact.List) > 0 {
			direct, all = append(direct, fact.List[0].Stub()), append(all, fact.List...)
		}
	}
	slices.SortStableFunc(all, func(a, b checker.Packed) int { return strings.Compare(a.Path, b.Path) })
	return direct, slices.CompactFunc(all, func(a, b checker.Packed) bool { return a.Path == b.Path })
}

// needed returns the units that an importer needs beside u. A package that has
// nothing to do with CUDA passes on only its own imports, which keeps facts
// small in a large module.
func needed(u *checker.Unit, all []checker.Packed) []checker.Packed {
	if u.ReachesCUDA() {
		return all
	}
	return slices.DeleteFunc(all, func(p checker.Packed) bool { return !slices.Contains(u.Unit.Imports, p.Path) })
}
