package command

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/command/collector"
	"github.com/graphvet/graphvet/internal/command/report"
	"github.com/graphvet/graphvet/internal/loader"
	"github.com/graphvet/graphvet/internal/loader/cache"
	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// loadFlags say what to analyse.
type loadFlags struct {
	loader.Options
}

func (f *loadFlags) set() *flag.FlagSet {
	set := flag.NewFlagSet("graphvet", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.StringVar(&f.Dir, "C", "", "run as if started in `folder`")
	set.Func("tags", "comma-separated build `tags`, as for go build", func(list string) error {
		f.Tags = append([]string{}, golist.SplitTags(list)...)
		return nil
	})
	set.BoolVar(&f.Tests, "test", true, "analyse test files too")
	set.BoolVar(&f.AllBuilds, "all-builds", true, "also analyse CUDA code that tags, GOOS, an experiment or CGO_ENABLED=0 leave out")
	set.Func("exclude-tags", "comma-separated `tags` or systems that those further builds must not turn on", func(list string) error {
		f.ExcludeTags = append(f.ExcludeTags, golist.SplitTags(list)...)
		return nil
	})
	return set
}

// parse reads the flags and the patterns. It returns flag.ErrHelp for -h.
func (f *loadFlags) parse(set *flag.FlagSet, args []string) error {
	if err := set.Parse(args); err != nil {
		return err
	}
	f.Patterns = set.Args()
	for _, pattern := range f.Patterns {
		if strings.HasPrefix(pattern, "-") {
			return fmt.Errorf("flag %s must come before the packages", pattern)
		}
	}
	if len(f.Patterns) == 0 {
		f.Patterns = []string{"."}
	}
	return nil
}

// analyse runs the analysis, with progress on a terminal, and makes f.Dir absolute.
func (c command) analyse(f *loadFlags) (*loader.Report, error) {
	var err error
	if f.Dir, err = filepath.Abs(f.Dir); err != nil {
		return nil, err
	}
	if info, err := os.Stat(f.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("-C: %s is not a folder", f.Dir)
	}
	if f.Cache, err = cache.Folder(); err != nil {
		return nil, err
	}
	defer collector.Pace()()
	if report.IsTerminal(c.stderr) && os.Getenv("TERM") != "dumb" {
		p := startProgress(c.stderr, terminalWidth(c.stderr))
		defer p.stop()
		f.Progress = p.set
	}
	return loader.Run(context.Background(), f.Options)
}

// path resolves a file name that the user gave.
func (f *loadFlags) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.Dir, name)
}

// checkFlags are those of the plain command.
type checkFlags struct {
	loadFlags
	rules                     ruleid.Selection
	format                    report.Format
	json, fix, diff           bool
	allowIncomplete, possible bool
	baseline, writeBaseline   string
}

func (f *checkFlags) set() *flag.FlagSet {
	set := f.loadFlags.set()
	set.Func("enable", "report only these comma-separated `rules`", f.rules.Enable)
	set.Func("disable", "do not report these comma-separated `rules`", f.rules.Disable)
	set.BoolVar(&f.possible, "possible", false, "also report possible faults: those that depend on the program's state at run time")
	set.Func("debug", "instead of findings, print a `view` of the checker's work: why (the verdict on each call\nin a capture), trace (the calls that it followed) or ir (the code as it was read)", func(view string) error {
		if f.Debug = checker.Debug(view); !slices.Contains([]checker.Debug{checker.DebugIR, checker.DebugTrace, checker.DebugWhy}, f.Debug) {
			return errors.New("the views are ir, trace and why")
		}
		return nil
	})
	set.BoolVar(&f.json, "json", false, "print findings as go vet -json does")
	set.Func("format", "print findings in this `format`: text, json, sarif or github (default text)", func(name string) error {
		if name == "json" {
			f.json = true
		} else if f.format.Set(name) != nil {
			return errors.New("the formats are text, json, sarif and github")
		}
		return nil
	})
	set.BoolVar(&f.fix, "fix", false, "apply the suggested fixes")
	set.BoolVar(&f.diff, "diff", false, "print the suggested fixes as a diff, and change no file")
	set.StringVar(&f.baseline, "baseline", "", "report only findings that are not in this `file`")
	set.StringVar(&f.writeBaseline, "write-baseline", "", "record the findings in this `file` instead of reporting them")
	set.BoolVar(&f.allowIncomplete, "allow-incomplete", false, "exit with 0 even if some code was not analysed")
	return set
}

// validate rejects flags that contradict each other.
func (f *checkFlags) validate() error {
	text := f.format != report.SARIF && f.format != report.GitHub
	switch fixing := f.fix || f.diff; {
	case f.json && !text:
		return errors.New("-json and -format name different formats")
	case fixing && (f.json || !text):
		return errors.New("-fix and -diff print text, and cannot be used with -json or -format")
	case f.Debug != "" && (fixing || f.writeBaseline != "" || f.json || !text):
		return errors.New("-debug prints text instead of findings, and cannot be used with -write-baseline, -fix, -diff, -json or -format")
	case f.writeBaseline != "" && (fixing || f.baseline != "" || f.json || !text):
		return errors.New("-write-baseline cannot be used with -baseline, -fix, -diff, -json or -format")
	}
	return nil
}
