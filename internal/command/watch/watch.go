// Package watch is "graphvet test" and "graphvet run": the go command with the
// watcher added to the build.
//
// Nothing in the user's module is written. An overlay adds an import of the watcher
// to its packages, and a temporary go.mod or go.work supplies the watcher from the
// sources that this program carries. Each program then runs under a supervisor, which
// reports the captures that it left open and turns findings into an exit status.
package watch

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/rt/ledger"
)

// Main runs the verb, "test" or "run", and returns the exit status.
func Main(verb string, args []string, stdout, stderr io.Writer) int {
	c := &command{verb: verb, stdout: stdout, stderr: stderr, signals: catchSignals()}
	defer c.release()
	status, err := c.main(args)
	switch early := c.interruption(); {
	case early != 0:
		return early
	case errors.Is(err, flag.ErrHelp):
		c.help()
		return 0
	case errors.Is(err, errUsage):
		fmt.Fprintf(stderr, "graphvet %s: %v\nRun \"graphvet %[1]s -h\" for help.\n", verb, err)
		return 2
	case err != nil:
		fmt.Fprintf(stderr, "graphvet %s: %v\n", verb, err)
		return 1
	}
	return status
}

type command struct {
	verb           string
	stdout, stderr io.Writer
	arguments
	*signals
	temp string // holds the overlay, the settings, and a ledger for each program
}

func (c *command) main(args []string) (int, error) {
	if len(args) > 1 && strings.HasPrefix(args[0], superviseFlag) {
		c.temp = strings.TrimPrefix(args[0], superviseFlag)
		return c.supervise(args[1:])
	}
	if err := c.parse(c.verb, args); err != nil {
		return 0, err
	}
	var err error
	if c.temp, err = os.MkdirTemp("", "graphvet-watch-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(c.temp)
	if err := c.prepare(); err != nil {
		return 0, err
	}
	if c.verb == "test" {
		return c.test()
	}
	return c.run()
}

// prepare finds out now, and not at the first finding, if a file cannot be written.
func (c *command) prepare() error {
	s := &c.settings
	s.Announce = c.verb == "run"
	if s.JSON != "" {
		s.JSON = c.abs(s.JSON)
		if err := os.WriteFile(s.JSON, nil, 0o666); err != nil {
			return fmt.Errorf("-watch.json: %w", err)
		}
	}
	if s.TraceDir != "" {
		s.TraceDir = c.abs(s.TraceDir)
		if err := os.MkdirAll(s.TraceDir, 0o777); err != nil {
			return fmt.Errorf("-watch.trace: %w", err)
		}
	}
	return ledger.Prepare(c.temp, *s)
}

func (c *command) test() (int, error) {
	b, err := c.inject()
	if err != nil {
		return 0, err
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	wrapper, err := joinQuoted(slices.Concat([]string{self, "run", superviseFlag + c.temp}, b.exec))
	if err != nil {
		return 0, err
	}
	// A cached result would say nothing about this machine's GPU.
	flags := append(b.flags, "-exec="+wrapper, "-count=1")
	status, err := c.wait(c.goCommand(slices.Concat([]string{"test"}, flags, c.before, b.files, c.after)...))
	if err != nil || c.has("c") || c.has("n") {
		if err == nil && status == 0 && c.has("c") {
			c.say(runItHint)
		}
		return status, err
	}
	return c.summarize(status)
}

const runItHint = `the program is watched only when "graphvet run ./PROGRAM" starts it`

func (c *command) run() (int, error) {
	program := c.abs(c.packages[0])
	prefix, err := splitQuoted(c.taken["exec"])
	if err != nil {
		return 0, err
	}
	if info, err := os.Stat(program); err != nil || info.IsDir() || c.namesFiles() {
		b, err := c.inject()
		if err != nil {
			return 0, err
		}
		program, prefix = filepath.Join(c.temp, "exe", b.name), b.exec
		if c.has("o") {
			program = c.abs(c.seen["o"])
		}
		build := c.goCommand(slices.Concat([]string{"build"}, b.flags, []string{"-o", program}, c.before, b.files)...)
		if status, err := c.wait(build); err != nil || status != 0 || c.has("n") {
			return status, err
		}
		if c.has("o") {
			c.say(runItHint)
			return 0, nil
		}
	} else if len(c.before) > 1 {
		return 0, fmt.Errorf("%w: %s is a program that is already built, so %s cannot apply", errUsage, c.packages[0], c.before[0])
	}
	status, err := c.supervise(slices.Concat(prefix, []string{program}, c.after))
	if err != nil {
		return 0, err
	}
	return c.summarize(status)
}

func (c *command) say(format string, args ...any) {
	fmt.Fprintf(c.stderr, "graphvet watch: "+format+"\n", args...)
}

func (c *command) help() {
	usage := `usage: graphvet test [watch flags] [go test's flags and packages]

Test is go test with the watcher added to the build. A package whose tests make
a CUDA graph fault fails.
`
	if c.verb == "run" {
		usage = `usage: graphvet run [watch flags] [go build's flags] PACKAGE|FILES.go|PROGRAM [arguments]

Run is go run with the watcher added to the build. After a finding, a program that
would have exited with 0 exits with 66.

With -o FILE it only builds. PROGRAM is one that "graphvet run -o" or
"graphvet test -c" built, and running it needs no go command.
`
	}
	fmt.Fprintf(c.stdout, "%s\nThe module is not changed, and need not require graphvet.\n\nWatch flags:\n", usage)
	flags := c.flagSet()
	flags.SetOutput(c.stdout)
	flags.PrintDefaults()
}
