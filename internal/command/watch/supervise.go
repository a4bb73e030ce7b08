package watch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/graphvet/graphvet/internal/rt/ledger"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// superviseFlag starts the command line by which go test has a test run: the folder
// of the graphvet that started go test, and then the program.
const superviseFlag = "-watch.supervise="

const resultFile = "result.json"

// Exit statuses that a program does not choose.
const (
	panicStatus  = 2   // Go's runtime gives it after a segfault in C, too
	signalStatus = 128 // plus the signal
)

// supervise runs one program with its watcher on, and returns its exit status.
func (c *command) supervise(argv []string) (int, error) {
	settings, err := ledger.ReadSettings(c.temp)
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp(c.temp, "program-")
	if err != nil {
		return 0, err
	}
	if err := ledger.Prepare(dir, settings); err != nil {
		return 0, err
	}
	program := exec.Command(argv[0], argv[1:]...)
	program.Dir = c.dir
	program.Env = append(program.Environ(), ledger.DirVariable+"="+dir)
	status, err := c.wait(program)
	if err != nil {
		return 0, err
	}
	result, err := ledger.Collect(dir)
	if err != nil {
		return 0, err
	}
	if !program.ProcessState.Exited() {
		fmt.Fprintln(c.stderr, program.ProcessState)
		// It had no chance to end its captures.
		result.Open = slices.DeleteFunc(result.Open, func(f report.Finding) bool { return f.Rule == ruleid.CaptureLeak })
	}
	result.Crashed = status == panicStatus || status > signalStatus
	for _, f := range result.Open {
		result.Findings++
		_, _ = io.WriteString(c.stderr, f.String()) // the exit status tells in any case
		if settings.JSON != "" {
			err = errors.Join(err, appendJSON(settings.JSON, f))
		}
	}
	if status == 0 && result.Findings > 0 {
		status = ledger.FindingsStatus
	} else if status == 0 && result.Disturbed {
		status = 1
	}
	return status, errors.Join(err, appendJSON(filepath.Join(dir, resultFile), result))
}

func appendJSON[T any](path string, v T) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(v), f.Close())
}

// wait runs a process in the foreground, and outlives it in order to clean up.
func (c *command) wait(cmd *exec.Cmd) (status int, err error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, c.stdout, c.stderr
	if err := c.start(cmd); err != nil {
		return 0, err
	}
	err = cmd.Wait()
	c.finished()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		return 0, err
	}
	if state, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && state.Signaled() {
		return signalStatus + int(state.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// summarize says what was watched in all the programs, so that silence is never
// taken for a clean run, and returns the command's exit status.
func (c *command) summarize(status int) (int, error) {
	entries, err := os.ReadDir(c.temp)
	if err != nil {
		return 0, err
	}
	var sum ledger.Result
	var programs, watched, without, crashed, disturbed int
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), "program-") {
			continue
		}
		var r ledger.Result
		data, err := os.ReadFile(filepath.Join(c.temp, e.Name(), resultFile))
		if err != nil || json.Unmarshal(data, &r) != nil {
			r = ledger.Result{Started: true, Failed: true, Notices: []string{"the results of a program were lost"}}
		}
		programs++
		if r.Active {
			watched++
		}
		if r.Crashed {
			crashed++
		}
		if r.Disturbed {
			disturbed++
		}
		if !r.Started {
			without++
		}
		sum.Findings, sum.Blind, sum.Failed = sum.Findings+r.Findings, sum.Blind || r.Blind, sum.Failed || r.Failed
		sum.Notices = append(sum.Notices, r.Notices...)
	}

	if !c.settings.Announce {
		for _, notice := range slices.Compact(slices.Sorted(slices.Values(sum.Notices))) {
			c.say("%s", notice)
		}
	}
	if without > 0 {
		c.say(`nothing was watched in %s in which no watcher started; "graphvet run -o" and "graphvet test -c" build one in`, count(without, "program"))
	}
	if crashed > 0 {
		c.say("the run is incomplete: %s ended by a crash, a panic or a signal", count(crashed, "program"))
	}
	if disturbed > 0 {
		c.say("%s could not be watched safely, so the results cannot be trusted", count(disturbed, "program"))
	}
	switch {
	case sum.Findings > 0:
		c.say("%s", count(sum.Findings, "finding"))
	case crashed+disturbed > 0:
	case watched > 0:
		c.say("no findings in %s that called CUDA", count(watched, "program"))
	case programs > 0 && !sum.Blind && without == 0:
		c.say("no CUDA call was seen, so nothing was watched: either the program made none, or it found no GPU")
	}

	switch {
	case status != 0:
		return status, nil
	case sum.Findings > 0:
		return ledger.FindingsStatus, nil
	case sum.Failed:
		return 1, nil
	case c.require && (watched == 0 || sum.Blind || without > 0):
		return 0, errors.New("watching was required, by -watch.require or " + ledger.RequireVariable)
	}
	return 0, nil
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
