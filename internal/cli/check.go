package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/baseline"
	"github.com/graphvet/graphvet/internal/finding"
	"github.com/graphvet/graphvet/internal/output"
	"github.com/graphvet/graphvet/internal/patch"
	"github.com/graphvet/graphvet/internal/standalone"
)

func (c command) check(args []string) int {
	f := new(checkFlags)
	err := f.parse(f.set(), args)
	if errors.Is(err, flag.ErrHelp) {
		return c.help(nil)
	}
	if err == nil {
		err = f.validate()
	}
	if err != nil {
		return c.misuse("%v", err)
	}

	// A damaged baseline should not cost the user a whole run.
	var known *baseline.Baseline
	if f.baseline != "" {
		if known, err = baseline.Read(f.path(f.baseline)); err != nil {
			return c.fail(err)
		}
	}
	report, err := c.analyse(&f.loadFlags)
	if err != nil {
		return c.fail(err)
	}
	report.Findings = slices.DeleteFunc(report.Findings, func(found finding.Finding) bool { return !f.rules.On(found.Rule) })

	// What was not analysed in full says nothing about the baseline's entries.
	unsure := map[string]bool{}
	for _, s := range report.Skipped {
		unsure[s.Package] = unsure[s.Package] || s.Kind == standalone.Failed || s.Kind == standalone.LeftOut
	}
	scope := func(pkg, rule string) bool { return report.Packages[pkg] && f.rules.On(rule) && !unsure[pkg] }
	if known != nil {
		var stale int
		if report.Findings, stale = known.Filter(report.Findings, scope); stale > 0 {
			defer c.say("%s in %s no longer found; -write-baseline drops them", count(stale, "finding"), f.baseline)
		}
	}

	found := len(report.Findings) > 0
	switch {
	case f.writeBaseline != "":
		found = false
		if err = baseline.Write(f.path(f.writeBaseline), report.Findings, scope); err == nil {
			c.say("recorded %s in %s", count(len(report.Findings), "finding"), f.writeBaseline)
		}
	case f.fix || f.diff:
		found, err = c.fix(f, report.Findings)
	case f.json:
		found = false
		err = writeVetJSON(c.stdout, report)
	default:
		err = output.Write(c.stdout, f.format, f.outputReport(report))
	}
	status := c.account(f, report)
	switch {
	case err != nil:
		return c.fail(err)
	case found && status != exitError:
		return exitFindings
	}
	return status
}

func (f *checkFlags) outputReport(report *standalone.Report) output.Report {
	out := output.Report{Findings: report.Findings, Dir: f.Dir, Version: version()}
	for _, s := range report.Skipped {
		if s.Kind != standalone.Ignored {
			out.Gaps = append(out.Gaps, output.Gap{Pos: s.Pos, Message: describe(s), Accepted: f.allowIncomplete && s.Kind != standalone.Failed})
		}
	}
	return out
}

// fix applies or prints the fixes, and reports whether any fault is still in the files.
func (c command) fix(f *checkFlags, findings []finding.Finding) (remaining bool, err error) {
	changes, unfixed, err := patch.Plan(findings)
	if err != nil {
		return false, err
	}
	rest := c.stdout
	for _, change := range changes {
		if f.diff {
			_, err = io.WriteString(c.stdout, change.Diff(f.Dir))
		} else if err = change.Write(); err == nil {
			c.say("fixed %s in %s", count(change.Fixed, "finding"), relative(f.Dir, change.File))
		}
		if err != nil {
			return false, err
		}
	}
	if f.diff {
		rest = c.stderr // so that the output is a patch
	}
	err = output.Write(rest, output.Text, output.Report{Findings: unfixed, Dir: f.Dir})
	return len(unfixed) > 0 || f.diff && len(changes) > 0, err
}

// maxSkipsShown keeps a broken build from burying the findings.
const maxSkipsShown = 20

// account says what else was analysed and what was not, and returns the exit
// status that this alone calls for.
func (c command) account(f *checkFlags, report *standalone.Report) int {
	if report.Warning != "" {
		c.say("%s", report.Warning)
	}
	for _, settings := range report.Builds {
		c.say("also analysed with %s, for code that this build leaves out", settings)
	}
	status, gaps := exitClean, 0
	for _, s := range report.Skipped {
		switch s.Kind {
		case standalone.Ignored:
			continue
		case standalone.Failed:
			status = exitError
		default:
			if gaps++; gaps > maxSkipsShown {
				continue
			}
		}
		c.say("%s", locate(f.Dir, s))
	}
	if gaps > maxSkipsShown {
		c.say("and %d more; \"graphvet inventory\" lists them all", gaps-maxSkipsShown)
	}
	if gaps > 0 && !f.allowIncomplete {
		c.say("the analysis is incomplete in %s; -allow-incomplete accepts that", count(gaps, "place"))
		if status == exitClean {
			status = exitIncomplete
		}
	}
	return status
}

// describe says what was skipped, given its position.
func describe(s standalone.Skipped) string {
	text := s.Reason
	if s.Kind == standalone.Failed {
		text = s.Package + ": " + text
	}
	if s.Build != "" && !strings.Contains(text, s.Build) {
		text += " (with " + s.Build + ")"
	}
	return text
}

// locate says what was skipped and where.
func locate(dir string, s standalone.Skipped) string {
	if s.Pos.File == "" {
		return describe(s)
	}
	return place(dir, s.Pos) + ": " + describe(s)
}

func place(dir string, pos finding.Position) string {
	pos.File = relative(dir, pos.File)
	return pos.String()
}

func relative(dir, file string) string {
	if rel, err := filepath.Rel(dir, file); err == nil && len(rel) < len(file) {
		return rel
	}
	return file
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
