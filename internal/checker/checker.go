// Package checker is the checker's two steps, for every front end: Lower turns
// one type-checked package into a Unit, and Program.Check finds the faults in
// a Unit, given the units that it can reach.
package checker

import (
	"fmt"
	"runtime/debug"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/lower"
	"github.com/graphvet/graphvet/internal/checker/models"
	"github.com/graphvet/graphvet/internal/checker/rules"
)

// Source is one parsed and type-checked package.
//
// Files are parsed with comments. They may be cgo's output, or the user's own
// files checked with types.Config.FakeImportC, so neither cgo nor any C header
// is needed. Type errors are allowed: what has no type is unknown. Info needs
// Types, Defs, Uses, Implicits and Selections. Native sources are found beside Files.
type Source = lower.Source

// Unit is a lowered package. It keeps nothing of its Source alive.
type Unit struct {
	lower.Result
	notes *notes // if another process has checked it
}

// Gap is code that matters but could not be understood.
type Gap struct {
	Pos    finding.Position
	Reason string
	// Whole is set if it takes the whole program to see the gap.
	Whole bool
}

// Binding is an inferred way in which Go reaches CUDA.
type Binding struct {
	Pos   finding.Position
	Name  string   // the Go variable, field or function, or C.name
	Via   string   // "cgo", "shim", "symbol" or "directive"
	Calls []string // the CUDA calls, in order
}

// Capture is one place where a capture begins.
type Capture struct {
	Pos      finding.Position
	Function string
	Mode     string // "global", "thread-local", "relaxed" or "unknown"
	Pinned   bool
	Ends     []finding.Position

	// These are set under Options.Inventory.
	Followed   int          // how many functions were followed inside it
	Unfollowed []Unfollowed // the calls inside it that were not
}

// Unfollowed is a call inside a capture whose callee is not known.
type Unfollowed = rules.Unfollowed

// Options say what a Program is to work out besides the findings.
type Options struct {
	// Reportable reports whether findings may be placed in a package. The finding
	// of a call chain stands at the line to change, or else at the last line of
	// the chain that is in such a package. If it is nil, they may be placed in any.
	Reportable func(path string) bool
	// Inventory fills in all of each Capture.
	Inventory bool
	// Debug asks for Result.Debug.
	Debug Debug
}

// Debug names a view of the checker's work.
type Debug string

// The views.
const (
	DebugIR    Debug = "ir"    // the lowered code
	DebugTrace Debug = "trace" // what the interpreter recorded
	DebugWhy   Debug = "why"   // for each capture, each call that was weighed against it, and the verdict
)

// Result is all that Check learns about one package.
type Result struct {
	Findings []finding.Finding // sorted, with ignore directives applied
	Bindings []Binding
	Captures []Capture
	Gaps     []Gap
	Debug    string // whole lines
}

// NamesCUDA reports whether the text of a Go, C or CUDA file names a CUDA call
// that a rule needs, or holds a graphvet directive. It does not parse.
func NamesCUDA(src []byte) bool { return lower.NamesCUDA(src) }

// Coordinates reports whether the text of a Go file may hold a pool, a lock or
// pin helper, or a call through an interface. It does not parse.
func Coordinates(src []byte) bool { return lower.Coordinates(src) }

// contain turns a panic into an error, so that it is never taken for a clean result.
func contain(path string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("package not analysed: internal error in graphvet on %s, please report it: %v\n%s", path, cause, debug.Stack())
	}
}

// Lower lowers one package. The deps are the units of its direct imports, as
// far as they have one. It returns nil if the package has nothing of use, and
// an error if the lowering panicked. It is safe for concurrent use.
func Lower(src Source, deps []*Unit) (u *Unit, err error) {
	defer contain(src.Pkg.Path(), &err)
	if models.IsModelled(src.Pkg.Path()) {
		return nil, nil
	}
	var imports []*ir.Unit
	for _, d := range deps {
		if d != nil {
			imports = append(imports, d.Unit)
		}
	}
	if result := lower.Package(src, imports); result != nil {
		return &Unit{Result: *result}, nil
	}
	return nil, nil
}

// ReachesCUDA reports whether the package names a CUDA call or imports one that does.
func (u *Unit) ReachesCUDA() bool { return u != nil && u.Unit.CUDA }
