package command

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/patch"
	"github.com/graphvet/graphvet/internal/command/report"
	"github.com/graphvet/graphvet/internal/command/report/baseline"
	"github.com/graphvet/graphvet/internal/loader"
)

// check is the plain command, which checks packages.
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
	known := new(baseline.Baseline)
	if f.baseline != "" {
		if known, err = baseline.Read(f.path(f.baseline)); err != nil {
			return c.fail(err)
		}
	}
	result, err := c.analyse(&f.loadFlags)
	if err != nil {
		return c.fail(err)
	}
	if !f.fix || f.diff {
		return c.conclude(f, result, known)
	}

	_, shown, _ := f.sift(result, known)
	changes, _ := patch.Plan(shown)
	failure := c.apply(f.Dir, changes)
	if errors.Is(failure, errInterrupted) {
		return c.fail(failure)
	}
	// The fixes have moved lines, so what is left is found anew.
	if len(changes) > 0 {
		if result, err = c.analyse(&f.loadFlags); err != nil {
			return c.fail(errors.Join(failure, err))
		}
	}
	status := c.conclude(f, result, known)
	if failure != nil {
		return c.fail(failure)
	}
	return status
}

// sift returns the findings of the chosen rules, those of them that the baseline
// does not list, and how many of its entries match none.
func (f *checkFlags) sift(result *loader.Report, known *baseline.Baseline) (run baseline.Run, fresh []finding.Finding, stale int) {
	chosen := slices.DeleteFunc(slices.Clone(result.Findings), func(found finding.Finding) bool { return !f.rules.On(found.Rule) })
	run = baseline.Run{Findings: chosen, Files: result.Files, Checked: f.checked(result)}
	fresh, stale = known.Filter(run)
	return run, fresh, stale
}

// conclude prints or records the result as the flags ask, and returns the exit status.
func (c command) conclude(f *checkFlags, result *loader.Report, known *baseline.Baseline) int {
	run, shown, stale := f.sift(result, known)
	hidden := len(shown)
	if !f.possible {
		shown = slices.DeleteFunc(shown, func(found finding.Finding) bool { return found.Possible })
	}
	hidden -= len(shown)

	var (
		remaining bool // some finding calls for its exit status
		err       error
	)
	switch {
	case f.Debug != "":
		hidden, stale, err = 0, 0, c.printDebug(result.Debug)
	case f.writeBaseline != "":
		hidden, err = c.writeBaseline(f, run)
	case f.diff:
		remaining, err = len(shown) > 0, c.diff(f.Dir, shown, result.Files)
	case f.json:
		err = writeVetJSON(c.stdout, shown, result.Skipped)
	default:
		out := report.Report{Findings: shown, Gaps: f.gaps(result), Dir: f.Dir, Version: version(), Files: result.Files}
		remaining, err = len(shown) > 0, report.Write(c.stdout, f.format, out)
	}

	status := c.account(f, result)
	if stale > 0 {
		c.say("%s in %s no longer found; -write-baseline drops them", count(stale, "finding"), f.baseline)
	}
	if err != nil {
		status = c.fail(err)
	} else if remaining && status != exitError {
		status = exitFindings
	}
	if hidden > 0 {
		c.say("%s not shown; -possible lists them", count(hidden, "possible fault"))
	}
	return status
}

// checked returns the test of whether the run says anything of a baseline's
// entries for a package and a rule. It does not if it missed a part of the package.
func (f *checkFlags) checked(result *loader.Report) func(pkg, rule string) bool {
	partial := map[string]bool{}
	for _, s := range result.Skipped {
		partial[s.Package] = partial[s.Package] || s.Kind == loader.Failed || s.Kind == loader.LeftOut || s.Kind == loader.Excluded
	}
	return func(pkg, rule string) bool { return result.Packages[pkg] && f.rules.On(rule) && !partial[pkg] }
}

func (c command) printDebug(view string) error {
	for line := range strings.Lines(view) {
		if _, err := fmt.Fprintln(c.stdout, report.Plain(strings.TrimSuffix(line, "\n"))); err != nil {
			return err
		}
	}
	return nil
}

// writeBaseline returns how many possible findings it left out.
func (c command) writeBaseline(f *checkFlags, run baseline.Run) (unrecorded int, err error) {
	_, release := holdInterrupts()
	defer release()
	recorded, err := baseline.Write(f.path(f.writeBaseline), run, f.possible)
	if err != nil {
		return 0, err
	}
	c.say("recorded %s in %s", count(len(recorded), "finding"), f.writeBaseline)
	return len(run.Findings) - len(recorded), nil
}
