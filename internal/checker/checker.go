// Package checker is the checker's two steps, for every front end: Lower turns
// one type-checked package into a Unit, and Program.Check finds the faults in
// a Unit, given the units that it can reach.
package checker

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/lower"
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
	notes *rules.Notes // if another process has checked it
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
type Unfollowed struct {
	Pos    finding.Position
	Reason string // stands alone
}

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
	if lower.Modelled(src.Pkg.Path()) {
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

// Program is a set of units, with at most one for each import path.
type Program struct {
	units   map[string]*Unit
	code    *link.Program
	interp  *interp.Interpreter
	results map[*Unit]*rules.Result
	cuda    bool
	opts    Options
}

// NewProgram links units. A call through an interface is followed to the
// implementations in any of them that can be in one executable with the caller.
func NewProgram(units []*Unit, opts Options) *Program {
	p := &Program{opts: opts, units: map[string]*Unit{}, results: map[*Unit]*rules.Result{}}
	var code []*ir.Unit
	for _, u := range units {
		if u != nil {
			p.units[u.Unit.Path], p.cuda, code = u, p.cuda || u.Unit.CUDA, append(code, u.Unit)
		}
	}
	if p.cuda {
		slices.SortFunc(code, func(a, b *ir.Unit) int { return strings.Compare(a.Path, b.Path) })
		p.code = link.Link(code)
		p.interp = interp.New(p.code)
	}
	return p
}

// Check finds the faults of one of the program's units. It returns an error if
// the analysis panicked. It is not safe for concurrent use.
func (p *Program) Check(u *Unit) (result Result, err error) {
	defer contain(u.Unit.Path, &err)
	found := p.run(u)
	at := func(pos ir.Pos) finding.Position { return link.Position(u.Unit, pos) }
	result.Findings = applyDirectives(u, found.Findings)
	slices.SortStableFunc(result.Findings, func(a, b finding.Finding) int { return a.Pos.Compare(b.Pos) })
	for _, b := range u.Bindings {
		result.Bindings = append(result.Bindings, Binding{at(b.Pos), b.Name, b.Via, b.Calls})
	}
	for _, c := range found.Captures {
		result.Captures = append(result.Captures, Capture{Pos: c.Pos, Function: strings.TrimPrefix(c.Function, ir.LiteralIn), Mode: c.ModeName(), Pinned: c.Pinned})
	}
	slices.SortStableFunc(result.Captures, func(a, b Capture) int { return a.Pos.Compare(b.Pos) })
	for _, g := range u.Gaps {
		result.Gaps = append(result.Gaps, Gap{Pos: at(g.Pos), Reason: g.Text})
	}
	if named := u.NamedBegin; named != nil && !p.reachesBegin(u) {
		result.Gaps = append(result.Gaps, Gap{at(named.Pos), fmt.Sprintf(
			"%s is named here, but no call of it was recognised, so no capture is checked: put //graphvet:cuda on the functions that call CUDA", named.Text), true})
	}
	return result, nil
}

// reachesBegin reports whether u binds the call that begins a capture, or any unit makes it.
func (p *Program) reachesBegin(u *Unit) bool {
	if len(p.run(u).Captures) > 0 || slices.ContainsFunc(u.Bindings, func(b lower.Binding) bool {
		return slices.ContainsFunc(b.Calls, func(name string) bool { return strings.Contains(name, "BeginCapture") })
	}) {
		return true
	}
	for _, path := range slices.Sorted(maps.Keys(p.units)) {
		if other := p.units[path]; other.notes == nil && other.Unit.CUDA && len(p.run(other).Captures) > 0 {
			return true
		}
	}
	return false
}

// run applies the rules to u, and first to its imports, whose findings it must not repeat.
func (p *Program) run(u *Unit) *rules.Result {
	if found := p.results[u]; found != nil {
		return found
	}
	found := &rules.Result{}
	p.results[u] = found // test variants can make the imports circular
	if p.cuda {
		imported := map[string]*rules.Notes{}
		for _, dep := range p.imports(u) {
			switch {
			case dep.notes != nil:
				imported[dep.Unit.Path] = dep.notes
			case dep.Unit.CUDA:
				imported[dep.Unit.Path] = &p.run(dep).Notes
			default:
				imported[dep.Unit.Path] = &rules.Notes{}
			}
		}
		*found = rules.Check(p.code, p.interp, u.Unit, imported)
	}
	return found
}

// imports returns the units that u imports, at any depth.
func (p *Program) imports(u *Unit) (all []*Unit) {
	seen := map[*Unit]bool{u: true, nil: true}
	var visit func(*Unit)
	visit = func(from *Unit) {
		for _, path := range from.Unit.Imports {
			if dep := p.units[path]; !seen[dep] {
				seen[dep] = true
				visit(dep)
				all = append(all, dep)
			}
		}
	}
	visit(u)
	return all
}
