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
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/report/excerpt"
	"github.com/graphvet/graphvet/internal/command/report/fingerprint"
)

// Baseline is a list of known findings. One that occurs twice is listed twice.
type Baseline struct {
	entries []fingerprint.Key
}

// Scope reports whether a run checked a package under a rule. A nil Scope
// stands for a run that checked everything.
type Scope func(pkg, rule string) bool

func (s Scope) covers(k fingerprint.Key) bool { return s == nil || s(k.Package, k.Rule) }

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
// its entries in scope match no finding any more.
func (b *Baseline) Filter(findings []finding.Finding, scope Scope) (fresh []finding.Finding, stale int) {
	unmatched := map[string]int{}
	for _, k := range b.entries {
		unmatched[k.Sum()]++
	}
	var source excerpt.Reader
	fresh = slices.Clone(findings)
	for _, possible := range []bool{false, true} {
		fresh = slices.DeleteFunc(fresh, func(f finding.Finding) bool {
			if f.Possible != possible {
				return false
			}
			sum := fingerprint.Of(f, &source).Sum()
			unmatched[sum]--
			return unmatched[sum] >= 0
		})
	}
	// An entry that is left may be of a finding that has since moved down its chain of calls.
	moved := map[string]bool{}
	fresh = slices.DeleteFunc(fresh, func(f finding.Finding) bool {
		silenced := 0
		for _, route := range f.Routes {
			if sum := entryOn(route, f, unmatched, &source); sum != "" {
				moved[sum] = true
				silenced++
			}
		}
		return silenced > 0 && silenced == len(f.Routes)
	})
	for _, k := range b.entries {
		if sum := k.Sum(); unmatched[sum] > 0 && !moved[sum] && scope.covers(k) {
			unmatched[sum]--
			stale++
		}
	}
	return fresh, stale
}

// entryOn returns the sum of an unmatched entry for f at some place of the route, or "".
func entryOn(route finding.Route, f finding.Finding, unmatched map[string]int, source *excerpt.Reader) string {
	if f.Possible {
		return "" // no release has reported these anywhere else
	}
	for _, place := range route {
		for _, rule := range f.Rules() {
			there := f.At(place)
			there.Rule = rule
			if sum := fingerprint.Of(there, source).Sum(); unmatched[sum] > 0 {
				return sum
			}
		}
	}
	return ""
}

// Write records findings in the named file. Of a baseline that is there, it
// keeps the entries outside scope. It replaces no other file, unless empty.
func Write(path string, findings []finding.Finding, scope Scope) error {
	var entries []fingerprint.Key
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		old, err := Read(path)
		if err != nil {
			return fmt.Errorf("%w\nthe file was left as it is; mend or remove it", err)
		}
		entries = slices.DeleteFunc(old.entries, scope.covers)
	}
	var source excerpt.Reader
	for _, f := range findings {
		entries = append(entries, fingerprint.Of(f, &source))
	}
	slices.SortFunc(entries, func(a, b fingerprint.Key) int {
		return cmp.Or(cmp.Compare(a.Package, b.Package), cmp.Compare(a.Function, b.Function),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Code, b.Code))
	})
	data, err := encode(entries)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o666)
}
