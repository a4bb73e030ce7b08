package command

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/patch"
	"github.com/graphvet/graphvet/internal/command/report"
)

// diff prints the fixes, and then on standard error, so that the output is a patch, the findings that have none.
func (c command) diff(dir string, findings []finding.Finding, files disk.Overlay) error {
	changes, unfixed := patch.Plan(findings)
	for _, change := range changes {
		if _, err := io.WriteString(c.stdout, change.Diff(dir)); err != nil {
			return err
		}
	}
	return report.Write(c.stderr, report.Text, report.Report{Findings: unfixed, Dir: dir, Files: files})
}

var errInterrupted = errors.New("interrupted; each file is either fixed or as it was")

// apply writes the changes that it can.
func (c command) apply(dir string, changes []patch.Change) (err error) {
	interrupted, release := holdInterrupts()
	defer release()
	for _, change := range changes {
		if failure := change.Write(); failure != nil {
			err = errors.Join(err, failure)
		} else {
			c.say("fixed %s in %s", count(len(change.Fixed), "finding"), relative(dir, change.File))
		}
		if interrupted() {
			return errors.Join(err, errInterrupted)
		}
	}
	return err
}

// holdInterrupts keeps Ctrl-C and its like from ending the process until release
// is called, so that no file is left half written, and no temporary one behind.
func holdInterrupts() (interrupted func() bool, release func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	return func() bool { return len(signals) > 0 }, func() { signal.Stop(signals) }
}
