package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/command/report"
	"github.com/graphvet/graphvet/internal/loader"
)

// These keep a broken build from burying the findings.
const (
	maxSkipsShown = 20 // lines on standard error
	maxAlike      = 3  // places with one cause that are each named
	maxCauses     = 5  // kinds of error in one further build that are each named
)

// account says what else was analysed and what was not, and returns the exit
// status that this alone calls for.
func (c command) account(f *checkFlags, result *loader.Report) int {
	if result.Warning != "" {
		c.say("%s", result.Warning)
	}
	for _, settings := range result.Builds {
		c.say("also analysed with %s, for code that this build leaves out", settings)
	}
	if excluded := ofKind(result.Skipped, loader.Excluded); len(excluded) > 0 {
		c.say("-exclude-tags left out %s that may use CUDA", count(len(excluded), "file"))
	}
	status := exitClean
	for _, s := range ofKind(result.Skipped, loader.Failed) {
		status = exitError
		c.say("%s", locate(f.Dir, s))
	}
	gaps := ofKind(result.Skipped, incomplete...)
	lines := sumUp(gaps)
	for _, s := range lines[:min(len(lines), maxSkipsShown)] {
		c.say("%s", locate(f.Dir, s))
	}
	if len(lines) > maxSkipsShown {
		c.say("and %d more; \"graphvet inventory\" lists them all", len(lines)-maxSkipsShown)
	}
	if len(gaps) == 0 || f.allowIncomplete {
		return status
	}
	remedy := "-allow-incomplete accepts that"
	if slices.ContainsFunc(gaps, func(s loader.Skipped) bool { return s.Kind == loader.Broken && s.Build != "" }) {
		remedy += ", and -exclude-tags leaves out the builds with a tag"
	}
	c.say("the analysis is incomplete in %s; %s", count(len(gaps), "place"), remedy)
	return cmp.Or(status, exitIncomplete)
}

// incomplete are the kinds that make the exit status exitIncomplete.
var incomplete = []loader.Kind{loader.LeftOut, loader.NotLoaded, loader.Broken, loader.NotUnderstood}

func ofKind(skipped []loader.Skipped, kinds ...loader.Kind) []loader.Skipped {
	return slices.DeleteFunc(slices.Clone(skipped), func(s loader.Skipped) bool { return !slices.Contains(kinds, s.Kind) })
}

// gaps returns what was not analysed, for the formats that carry it.
func (f *checkFlags) gaps(result *loader.Report) (gaps []report.Gap) {
	for _, s := range slices.Concat(ofKind(result.Skipped, loader.Failed), sumUp(ofKind(result.Skipped, incomplete...))) {
		failed := s.Kind == loader.Failed
		gaps = append(gaps, report.Gap{Pos: s.Pos, Message: describe(s), Accepted: f.allowIncomplete && !failed, Failed: failed})
	}
	return gaps
}

// sumUp puts one item, at the first place, for many that have one cause. A
// further build with many kinds of error counts as one cause.
func sumUp(skipped []loader.Skipped) (items []loader.Skipped) {
	type cause struct {
		kind        loader.Kind
		build, text string
	}
	causeOf := func(s loader.Skipped) cause { return cause{s.Kind, s.Build, cmp.Or(s.Cause, s.Reason)} }
	places, errorsIn := map[cause]int{}, map[string][]cause{}
	for _, s := range skipped {
		c := causeOf(s)
		if places[c]++; places[c] == 1 && s.Kind == loader.Broken && s.Build != "" {
			errorsIn[s.Build] = append(errorsIn[s.Build], c)
		}
	}
	said := map[cause]bool{}
	for _, s := range skipped {
		c := causeOf(s)
		switch causes := errorsIn[s.Build]; {
		case said[c]:
			continue
		case s.Kind == loader.Broken && len(causes) > maxCauses:
			commonest := slices.MaxFunc(causes, func(a, b cause) int { return cmp.Compare(places[a], places[b]) })
			total := 0
			for _, other := range causes {
				said[other], total = true, total+places[other]
			}
			s = skipped[slices.IndexFunc(skipped, func(s loader.Skipped) bool { return causeOf(s) == commonest })]
			s.Reason = fmt.Sprintf("the build with %s has errors in %d places, which are understood only in part; the commonest, here and in %s: %s",
				s.Build, total, count(places[commonest]-1, "other"), commonest.text)
		case places[c] > maxAlike:
			said[c] = true
			s.Reason += fmt.Sprintf("; the same in %d more places", places[c]-1)
		}
		items = append(items, s)
	}
	return items
}

// describe says what was skipped, given its position.
func describe(s loader.Skipped) string {
	text := s.Reason
	if s.Kind == loader.Failed {
		text = s.Package + ": " + text
	}
	if s.Build != "" && !strings.Contains(text, s.Build) {
		text += " (with " + s.Build + ")"
	}
	return text
}

// locate says what was skipped and where.
func locate(dir string, s loader.Skipped) string {
	if s.Pos.File == "" {
		return describe(s)
	}
	return place(dir, s.Pos) + ": " + describe(s)
}
