package command

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/patch"
	"github.com/graphvet/graphvet/internal/command/report"
)

// fix applies or prints the fixes, prints the findings that are left, and
// reports whether any fault is still in the files.
func (c command) fix(f *checkFlags, findings []finding.Finding, files disk.Overlay) (remaining bool, err error) {
	changes, unfixed := patch.Plan(findings)
	rest := c.stdout
	if f.diff {
		rest = c.stderr // so that the output is a patch
		for _, change := range changes {
			if _, err := io.WriteString(c.stdout, change.Diff(f.Dir)); err != nil {
				return false, err
			}
		}
	} else {
		var failed []finding.Finding
		failed, err = c.apply(f.Dir, changes)
		unfixed = append(unfixed, failed...)
		slices.SortStableFunc(unfixed, func(a, b finding.Finding) int { return a.Pos.Compare(b.Pos) })
	}
	err = errors.Join(err, report.Write(rest, report.Text, report.Report{Findings: unfixed, Dir: f.Dir, Files: files}))
	return len(unfixed) > 0 || f.diff && len(changes) > 0, err
}

// apply writes the changes that it can, and returns the findings of the others.
func (c command) apply(dir string, changes []patch.Change) (unfixed []finding.Finding, err error) {
	interrupted, release := holdInterrupts()
	defer release()
	for _, change := range changes {
		if interrupted() {
			unfixed = append(unfixed, change.Fixed...)
		} else if failure := change.Write(); failure != nil {
			unfixed, err = append(unfixed, change.Fixed...), errors.Join(err, failure)
		} else {
			c.say("fixed %s in %s", count(len(change.Fixed), "finding"), relative(dir, change.File))
		}
	}
	if interrupted() {
		err = errors.Join(err, errors.New("interrupted; each file is either fixed or as it was"))
	}
	return unfixed, err
}

// holdInterrupts keeps Ctrl-C and its like from ending the process until release
// is called, so that no file is left half written, and no temporary one behind.
func holdInterrupts() (interrupted func() bool, release func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	return func() bool { return len(signals) > 0 }, func() { signal.Stop(signals) }
}
