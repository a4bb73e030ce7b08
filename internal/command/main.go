// Package command is the graphvet command when a user runs it: its subcommands,
// flags, messages and exit statuses.
package command

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/gopls"
	"github.com/graphvet/graphvet/internal/command/report"
	"github.com/graphvet/graphvet/internal/command/report/explain"
	"github.com/graphvet/graphvet/internal/command/watch"
)

// The exit statuses. All but the last are those of go/analysis drivers.
const (
	exitClean      = 0
	exitError      = 1
	exitUsage      = 2
	exitFindings   = 3
	exitIncomplete = 4
)

// command is one run, and where it writes.
type command struct {
	stdout, stderr io.Writer
}

// Main runs the command with the arguments after its name, and returns the exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	c := command{stdout, stderr}
	if len(args) == 0 {
		c.usage(stderr)
		return exitUsage
	}
	switch verb, rest := args[0], args[1:]; verb {
	case "help":
		return c.help(rest)
	case "-h", "-help", "--help":
		return c.help(nil)
	case "version", "-version", "--version":
		return c.version(rest)
	case "inventory":
		return c.inventory(rest)
	case "explain":
		return c.explain(rest)
	case "gopls":
		return c.gopls(rest)
	case "test", "run":
		return watch.Main(verb, rest, stdout, stderr)
	}
	return c.check(args)
}

// say writes a message to standard error. It may hold users' text.
func (c command) say(format string, args ...any) {
	prefix := "graphvet: "
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintln(c.stderr, prefix+report.Plain(strings.TrimSpace(line)))
		prefix = "\t"
	}
}

func (c command) fail(err error) int {
	c.say("%v", err)
	return exitError
}

func (c command) misuse(format string, args ...any) int {
	c.say("%s\nrun \"graphvet help\" for usage", fmt.Sprintf(format, args...))
	return exitUsage
}

func (c command) explain(args []string) int {
	if len(args) > 1 {
		return c.misuse("explain takes one rule")
	}
	id := strings.Join(args, "")
	if isHelp(id) {
		return c.help([]string{"explain"})
	}
	if err := explain.Write(c.stdout, id); err != nil {
		c.say("%v", err)
		return exitUsage
	}
	return exitClean
}

func (c command) gopls(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch err := gopls.Command(ctx, args, c.stdout, c.stderr); {
	case err == nil, errors.Is(err, flag.ErrHelp):
		return exitClean
	case errors.Is(err, gopls.ErrUsage):
		c.say("%v", err)
		return exitUsage
	default:
		return c.fail(err)
	}
}

func isHelp(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }

func place(dir string, pos finding.Position) string {
	pos.File = relative(dir, pos.File)
	return pos.String()
}

// relative names a file from dir, if that is shorter.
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
