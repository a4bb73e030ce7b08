package checker

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/rules"
)

// Program is a set of units, with at most one for each import path.
type Program struct {
	units  map[string]*Unit
	engine *rules.Engine // nil if no unit has to do with CUDA
	opts   Options

	runs   map[*Unit]*run
	placed map[string][]finding.Finding // by package; nil until every unit has been run
	lost   error                        // of a unit that nobody will check, whose findings could have stood in any
	used   map[ignoreKey]bool
}

// run is what the rules found from the roots in one unit.
type run struct {
	rules.Result
	err error
}

// NewProgram links units. A call through an interface is followed to the
// implementations in any of them that can be in one executable with the caller.
func NewProgram(units []*Unit, opts Options) *Program {
	if opts.Reportable == nil {
		opts.Reportable = func(string) bool { return true }
	}
	p := &Program{opts: opts, units: map[string]*Unit{}, runs: map[*Unit]*run{}, used: map[ignoreKey]bool{}}
	var code []*ir.Unit
	for _, u := range units {
		if u != nil {
			p.units[u.Unit.Path], code = u, append(code, u.Unit)
		}
	}
	if slices.ContainsFunc(code, func(u *ir.Unit) bool { return u.CUDA }) {
		slices.SortFunc(code, func(a, b *ir.Unit) int { return strings.Compare(a.Path, b.Path) })
		p.engine = rules.New(link.Link(code), rules.Options{Reportable: opts.Reportable, Inventory: opts.Inventory, Traces: opts.Debug == DebugTrace, Why: opts.Debug == DebugWhy})
	}
	return p
}

// Check returns the faults that stand in one of the program's units, whichever unit's
// capture leads to them. It returns an error if the analysis panicked. It is not safe for concurrent use.
func (p *Program) Check(u *Unit) (result Result, err error) {
	defer contain(u.Unit.Path, &err)
	findings, own := p.findingsIn(u.Unit.Path), p.run(u)
	if err := cmp.Or(own.err, p.lost); err != nil {
		return Result{}, err
	}
	result.Findings = slices.Concat(findings, p.complaints(u))
	slices.SortStableFunc(result.Findings, func(a, b finding.Finding) int { return a.Pos.Compare(b.Pos) })
	for _, b := range u.Bindings {
		result.Bindings = append(result.Bindings, Binding{link.Position(u.Unit, b.Pos), b.Name, b.Via, b.Calls})
	}
	for _, c := range own.Listings {
		result.Captures = append(result.Captures, Capture{c.Pos, c.Function, c.Mode, c.Pinned, c.Ends, len(c.Followed), c.Unfollowed})
	}
	slices.SortStableFunc(result.Captures, func(a, b Capture) int { return a.Pos.Compare(b.Pos) })
	if result.Gaps, result.Debug = p.gaps(u), own.Debug; p.opts.Debug == DebugIR {
		result.Debug = u.Unit.Listing()
	}
	return result, nil
}

// findingsIn runs the rules on every unit in which, or from which, a finding can come, and returns those in one package.
func (p *Program) findingsIn(path string) []finding.Finding {
	if p.placed != nil {
		return p.placed[path]
	}
	p.placed = map[string][]finding.Finding{}
	var all []finding.Finding
	for _, from := range slices.Sorted(maps.Keys(p.units)) {
		if u := p.units[from]; u.notes == nil && (u.Unit.CUDA || p.opts.Reportable(from)) {
			if all = append(all, p.run(u).Findings...); !p.opts.Reportable(from) {
				p.lost = cmp.Or(p.lost, p.run(u).err)
			}
		}
	}
	for _, f := range merge(all) {
		if !p.silence(f) {
			p.placed[f.Package] = append(p.placed[f.Package], f)
		}
	}
	return p.placed[path]
}

// merge leaves one finding of a rule at a position, and no possible one beside a certain one of its kin.
func merge(all []finding.Finding) (merged []finding.Finding) {
	type key struct {
		rule string
		pos  finding.Position
	}
	index := map[key]int{}
	for _, f := range all {
		switch i, ok := index[key{f.Rule, f.Pos}]; {
		case !ok:
			index[key{f.Rule, f.Pos}], merged = len(merged), append(merged, f)
		case f.Outranks(merged[i]):
			merged[i] = f
		default:
			merged[i].Absorb(f)
		}
	}
	return slices.DeleteFunc(slices.Clone(merged), func(f finding.Finding) bool {
		i, ok := index[key{f.Akin, f.Pos}]
		return ok && merged[i].Outranks(f)
	})
}

// run applies the rules to u, and first to its imports, whose findings it must not repeat.
func (p *Program) run(u *Unit) (found *run) {
	if found = p.runs[u]; found != nil {
		return found
	}
	found = &run{}
	p.runs[u] = found // test variants can make the imports circular
	if p.engine == nil {
		return found
	}
	imported := map[string]*rules.Notes{}
	for _, dep := range p.imports(u) {
		switch {
		case dep.notes != nil:
			imported[dep.Unit.Path] = &dep.notes.Notes
		case dep.Unit.CUDA:
			other := p.run(dep)
			imported[dep.Unit.Path], found.err = &other.Notes, cmp.Or(found.err, other.err)
		default:
			imported[dep.Unit.Path] = &rules.Notes{}
		}
	}
	defer contain(u.Unit.Path, &found.err)
	found.Result = p.engine.Check(u.Unit, imported)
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
