package command

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/patch"
	"github.com/graphvet/graphvet/internal/command/report"
	"github.com/graphvet/graphvet/internal/command/report/baseline"
	"github.com/graphvet/graphvet/internal/loader"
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
	result, err := c.analyse(&f.loadFlags)
	if err != nil {
		return c.fail(err)
	}
	result.Findings = slices.DeleteFunc(result.Findings, func(found finding.Finding) bool { return !f.rules.On(found.Rule) })

	// What was not analysed in full says nothing about the baseline's entries.
	unsure := map[string]bool{}
	for _, s := range result.Skipped {
		unsure[s.Package] = unsure[s.Package] || s.Kind == loader.Failed || s.Kind == loader.LeftOut
	}
	scope := func(pkg, rule string) bool { return result.Packages[pkg] && f.rules.On(rule) && !unsure[pkg] }
	hidden := 0
	defer func() {
		if hidden > 0 {
			c.say("%s not shown; -possible lists them", count(hidden, "possible fault"))
		}
	}()
	if known != nil {
		var stale int
		if result.Findings, stale = known.Filter(result.Findings, scope); stale > 0 {
			defer c.say("%s in %s no longer found; -write-baseline drops them", count(stale, "finding"), f.baseline)
		}
	}

	if !f.possible {
		all := len(result.Findings)
		result.Findings = slices.DeleteFunc(result.Findings, func(found finding.Finding) bool { return found.Possible })
		hidden = all - len(result.Findings)
	}

	found := len(result.Findings) > 0
	switch {
	case f.Debug != "":
		found = false
		for line := range strings.Lines(result.Debug) {
			if _, err = fmt.Fprintln(c.stdout, report.Plain(strings.TrimSuffix(line, "\n"))); err != nil {
				break
			}
		}
	case f.writeBaseline != "":
		found = false
		if err = baseline.Write(f.path(f.writeBaseline), result.Findings, scope); err == nil {
			c.say("recorded %s in %s", count(len(result.Findings), "finding"), f.writeBaseline)
		}
	case f.fix || f.diff:
		found, err = c.fix(f, result.Findings)
	case f.json:
		found = false
		err = writeVetJSON(c.stdout, result)
	default:
		err = report.Write(c.stdout, f.format, f.outputReport(result))
	}
	status := c.account(f, result)
	switch {
	case err != nil:
		return c.fail(err)
	case found && status != exitError:
		return exitFindings
	}
	return status
}

func (f *checkFlags) outputReport(result *loader.Report) report.Report {
	out := report.Report{Findings: result.Findings, Dir: f.Dir, Version: version()}
	for _, s := range result.Skipped {
		if s.Kind != loader.Ignored {
			out.Gaps = append(out.Gaps, report.Gap{Pos: s.Pos, Message: describe(s), Accepted: f.allowIncomplete && s.Kind != loader.Failed})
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
	err = report.Write(rest, report.Text, report.Report{Findings: unfixed, Dir: f.Dir})
	return len(unfixed) > 0 || f.diff && len(changes) > 0, err
}

// maxSkipsShown keeps a broken build from burying the findings.
const maxSkipsShown = 20

// account says what else was analysed and what was not, and returns the exit
// status that this alone calls for.
func (c command) account(f *checkFlags, result *loader.Report) int {
	if result.Warning != "" {
		c.say("%s", result.Warning)
	}
	for _, settings := range result.Builds {
		c.say("also analysed with %s, for code that this build leaves out", settings)
	}
	status, gaps := exitClean, 0
	for _, s := range result.Skipped {
		switch s.Kind {
		case loader.Ignored:
			continue
		case loader.Failed:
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
