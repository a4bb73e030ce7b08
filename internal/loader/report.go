package loader

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Report is the outcome of all builds together, sorted by position and with
// nothing twice. A build is named by the settings that select it, such as
// "-tags=cuda"; the user's own is "".
type Report struct {
	Findings []finding.Finding
	Bindings []Binding
	Captures []Capture
	Skipped  []Skipped
	Builds   []string        // those that were analysed besides the user's own
	Packages map[string]bool // the import paths that were asked for
	Files    disk.Overlay    // where the sources were read
	Warning  string          // why the whole run may be less than exact, if it is
	Debug    string          // the view that Options.Debug asks for
}

// Binding is a binding, with the first build that has it.
type Binding struct {
	checker.Binding
	Package, Build string
}

// Capture is a capture, with the first build that has it, and what any build saw inside it.
type Capture struct {
	checker.Capture
	Package, Build string
}

// Skipped is code that was not analysed, or only in part.
type Skipped struct {
	Kind    Kind
	Package string
	Pos     finding.Position // may be zero
	Reason  string           // stands alone
	Cause   string           // for Broken, the end of Reason: the error, which other places may share
	Build   string           // the build in which it was seen; for LeftOut, the one that has the file, if any does
}

// Kind says why code was skipped. The values appear in the inventory's JSON.
type Kind string

// The kinds of skipped code.
const (
	Failed        Kind = "failed"         // the analysis of a package failed
	LeftOut       Kind = "left-out"       // a file that uses CUDA is in no analysed build
	NotLoaded     Kind = "not-loaded"     // the go command could not load a package
	Broken        Kind = "broken"         // a syntax or type error
	NotUnderstood Kind = "not-understood" // the checker met something that it cannot read
	Excluded      Kind = "excluded"       // Options.ExcludeTags leaves out a file that uses CUDA, and the run complete
	Ignored       Kind = "ignored"        // it is of little account, and alone leaves a run complete
)

type findingKey struct {
	pos      finding.Position
	rule     string
	possible bool
}

// results merges what the builds yield.
type results struct {
	packages map[string]bool
	loaded   bool
	builds   []string

	findings []finding.Finding
	foundIn  map[findingKey][]string // the builds that have each finding
	readIn   map[string]int          // how many builds analysed each file
	sound    map[string]bool         // files that some build read without an error
	bindings map[bindingKey]Binding
	captures map[finding.Position]Capture
	skipped  []Skipped
	debug    []string // of each package, less what an earlier build gave
}

type bindingKey struct {
	pos  finding.Position
	name string
}

func newResults() results {
	return results{
		packages: map[string]bool{},
		foundIn:  map[findingKey][]string{},
		readIn:   map[string]int{},
		sound:    map[string]bool{},
		bindings: map[bindingKey]Binding{},
		captures: map[finding.Position]Capture{},
	}
}

func (r *results) skip(s Skipped) { r.skipped = append(r.skipped, s) }

func (r *results) fail(path, build, why string) {
	const prefix = "package not analysed: "
	r.skip(Skipped{Kind: Failed, Package: path, Build: build, Reason: prefix + strings.TrimPrefix(why, prefix)})
}

// read records that a build analysed a package's files.
func (r *results) read(p *Package, build string) {
	broken, kind := map[string]bool{}, Broken
	if p.DepOnly && build != "" && (p.Module == nil || !p.Module.Main) {
		kind = Ignored // the user cannot build it that way, nor mend it
	}
	for _, problem := range p.Problems {
		broken[problem.Pos.File] = true
		r.skip(Skipped{Kind: kind, Package: p.ImportPath, Pos: problem.Pos, Reason: problem.Effect + ": " + problem.Cause, Cause: problem.Cause, Build: build})
	}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(p.Files))) {
		r.readIn[file]++
		r.sound[file] = r.sound[file] || !broken[file]
	}
}

func (r *results) add(result checker.Result, path, build string) {
	for _, f := range result.Findings {
		key := findingKey{f.Pos, f.Rule, f.Possible}
		in := r.foundIn[key]
		if len(in) == 0 || in[0] == build {
			r.findings = append(r.findings, f)
		}
		if !slices.Contains(in, build) {
			r.foundIn[key] = append(in, build)
		}
	}
	if !slices.Contains(r.debug, result.Debug) {
		r.debug = append(r.debug, result.Debug)
	}
	for _, b := range result.Bindings {
		if key := (bindingKey{b.Pos, b.Name}); r.bindings[key].Package == "" {
			r.bindings[key] = Binding{b, path, build}
		}
	}
	for _, c := range result.Captures {
		first, seen := r.captures[c.Pos]
		if !seen {
			first = Capture{c, path, build}
		}
		first.Ends, first.Followed, first.Unfollowed = union(first.Ends, c.Ends), max(first.Followed, c.Followed), union(first.Unfollowed, c.Unfollowed)
		r.captures[c.Pos] = first
	}
	for _, gap := range result.Gaps {
		r.skip(Skipped{Kind: NotUnderstood, Package: path, Pos: gap.Pos, Reason: gap.Reason, Build: build})
	}
}

// union returns the items of a, and then those that only b has.
func union[T comparable](a, b []T) []T {
	a, has := slices.Clip(a), map[T]bool{}
	for _, item := range a {
		has[item] = true
	}
	for _, item := range b {
		if !has[item] {
			a = append(a, item)
		}
	}
	return a
}

func (r *results) report(files disk.Overlay) *Report {
	out := &Report{Files: files, Builds: r.builds, Packages: r.packages, Debug: strings.Join(r.debug, "")}

	// A directive is unused only if no build uses it.
	out.Findings = slices.DeleteFunc(r.findings, func(f finding.Finding) bool {
		if f.Possible { // what is certain in one build is not also possible in another
			return len(r.foundIn[findingKey{f.Pos, f.Rule, false}]) > 0
		}
		return f.Rule == ruleid.Directive && len(r.foundIn[findingKey{f.Pos, f.Rule, false}]) < r.readIn[f.Pos.File]
	})
	slices.SortStableFunc(out.Findings, func(a, b finding.Finding) int { return a.Pos.Compare(b.Pos) })

	for i, f := range out.Findings {
		// After a //line directive or under an overlay, the file holds another text than was analysed.
		if _, replaced := files[f.Pos.File]; replaced || r.readIn[f.Pos.File] == 0 {
			out.Findings[i].Remedy = nil
		}
	}

	out.Bindings = slices.SortedFunc(maps.Values(r.bindings), func(a, b Binding) int {
		return cmp.Or(a.Pos.Compare(b.Pos), cmp.Compare(a.Name, b.Name))
	})
	out.Captures = slices.SortedFunc(maps.Values(r.captures), func(a, b Capture) int { return a.Pos.Compare(b.Pos) })

	out.Skipped = slices.DeleteFunc(r.skipped, func(s Skipped) bool { return s.Kind == Broken && r.sound[s.Pos.File] })
	place := func(a, b Skipped) int {
		if a.Pos.File != "" || b.Pos.File != "" {
			return a.Pos.Compare(b.Pos)
		}
		return cmp.Or(cmp.Compare(a.Package, b.Package), cmp.Compare(a.Kind, b.Kind))
	}
	slices.SortStableFunc(out.Skipped, place)
	out.Skipped = slices.CompactFunc(out.Skipped, func(a, b Skipped) bool { return place(a, b) == 0 })
	return out
}
