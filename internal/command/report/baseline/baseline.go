// Package baseline records the findings that a project has today, so that a
// later run can report only new ones.
package baseline

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/graphvet/graphvet/internal/atomicfile"
	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/report/excerpt"
	"github.com/graphvet/graphvet/internal/command/report/fingerprint"
)

// Baseline is a list of known findings. One that occurs twice is listed twice.
type Baseline struct {
	entries []entry
}

type entry struct {
	fingerprint.Key
	// Possible is set for a possible finding, which is new again once it is certain.
	Possible bool `json:"possible,omitempty"`
}

// Run is what one run of the checker found, and where it looked.
type Run struct {
	Findings []finding.Finding // the possible ones too
	Files    disk.Overlay
	// Checked reports whether it checked a package under a rule. If it is nil, it checked everything.
	Checked func(pkg, rule string) bool
}

func (r Run) covers(e entry) bool { return r.Checked == nil || r.Checked(e.Package, e.Rule) }

// Read reads a baseline file. The error for a damaged one names the line.
func Read(path string) (*Baseline, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; -write-baseline makes one", err)
	}
	if err != nil {
		return nil, err
	}
	entries, err := decode(path, data)
	if err != nil {
		return nil, err
	}
	return &Baseline{entries}, nil
}

// Filter returns the findings that the baseline does not list, and how many of
// the entries that the run covers match no finding any more.
func (b *Baseline) Filter(run Run) (fresh []finding.Finding, stale int) {
	known, stale := b.match(run)
	for i, f := range run.Findings {
		if !known[i] {
			fresh = append(fresh, f)
		}
	}
	return fresh, stale
}

// match tells for each finding whether the baseline lists it.
func (b *Baseline) match(run Run) (known []bool, stale int) {
	type id struct {
		sum      string
		possible bool
	}
	left := map[id]int{}
	for _, e := range b.entries {
		left[id{e.Sum(), e.Possible}]++
	}
	source := excerpt.Reader{Files: run.Files}
	known = make([]bool, len(run.Findings))

	// Like goes to like first. Then what was certain may have become possible.
	for _, pass := range []struct{ finding, entry bool }{{false, false}, {true, true}, {true, false}} {
		for i, f := range run.Findings {
			if known[i] || f.Possible != pass.finding {
				continue
			}
			if id := (id{fingerprint.Of(f, &source).Sum(), pass.entry}); left[id] > 0 {
				left[id]--
				known[i] = true
			}
		}
	}

	// An entry that is left may be of a finding that has since moved along its chain of calls.
	moved := map[id]bool{}
	for i, f := range run.Findings {
		if known[i] || len(f.Routes) == 0 {
			continue
		}
		known[i] = true
		for _, route := range f.Routes {
			sums := sumsOn(route, f, &source)
			if j := slices.IndexFunc(sums, func(sum string) bool { return left[id{sum: sum}] > 0 }); j >= 0 {
				moved[id{sum: sums[j]}] = true
			} else {
				known[i] = false
			}
		}
	}

	for _, e := range b.entries {
		if id := (id{e.Sum(), e.Possible}); left[id] > 0 && !moved[id] && run.covers(e) {
			left[id]--
			stale++
		}
	}
	return known, stale
}

// sumsOn returns the sums that f would have at the places of a route.
func sumsOn(route finding.Route, f finding.Finding, source *excerpt.Reader) (sums []string) {
	for _, place := range route {
		for _, rule := range f.Rules() {
			there := f.At(place)
			there.Rule = rule
			sums = append(sums, fingerprint.Of(there, source).Sum())
		}
	}
	return sums
}

// Write records the run's findings in the named file, and returns those that it
// recorded. Unless addPossible is set, of the possible findings those are only the
// ones that the file lists already. Entries that the run does not cover are kept.
// It replaces no file that is not a baseline, unless that is empty.
func Write(path string, run Run, addPossible bool) (recorded []finding.Finding, err error) {
	old := new(Baseline)
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if old, err = Read(path); err != nil {
			return nil, fmt.Errorf("%w\nthe file was left as it is; mend or remove it", err)
		}
	}
	known, _ := old.match(run)
	source := excerpt.Reader{Files: run.Files}
	entries := slices.DeleteFunc(old.entries, run.covers)
	for i, f := range run.Findings {
		if f.Possible && !addPossible && !known[i] {
			continue
		}
		recorded = append(recorded, f)
		// Where the old entries are kept, a finding that has one needs no second.
		if e := (entry{fingerprint.Of(f, &source), f.Possible}); run.covers(e) || !known[i] {
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.Package, b.Package), cmp.Compare(a.Function, b.Function),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Code, b.Code))
	})
	data, err := encode(entries)
	if err != nil {
		return nil, err
	}
	return recorded, atomicfile.Write(path, data, 0o666)
}
