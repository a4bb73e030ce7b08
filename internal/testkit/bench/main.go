// Bench measures graphvet.
//
//	go run ./internal/testkit/bench ratios [-runs N] [-tags LIST] FOLDER [PACKAGES]
//	go run ./internal/testkit/bench reruns [-runs N] [-tags LIST] FOLDER [PACKAGES]
//	go run ./internal/testkit/bench growth [-runs N] [-size N] [-keep FOLDER] [SHAPES]
//
// Ratios compares its CPU time on a module with that of stock go vet, with no
// results cached, and reruns does so with them. Growth compares its time and
// memory on generated code with those at ten times the size. All build graphvet
// from the checkout in which they are run, unless -graphvet names a program.
package main

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/graphvet/graphvet/internal/loader/cache"
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// bench is what the measurements share.
type bench struct {
	tool    string
	runs    int
	scratch string
	out     io.Writer
}

// emptyCache returns a setting of the environment that gives graphvet a new cache.
func (b bench) emptyCache() string {
	return cache.Variable + "=" + filepath.Join(b.scratch, rand.Text())
}

func run(args []string, out io.Writer) error {
	usage := errors.New("usage: bench ratios|reruns [flags] FOLDER [PACKAGES], or bench growth [flags] [SHAPES]")
	if len(args) == 0 {
		return usage
	}
	b := bench{out: out}
	set := flag.NewFlagSet("bench "+args[0], flag.ContinueOnError)
	set.StringVar(&b.tool, "graphvet", "", "measure this `program` instead of building one")
	set.IntVar(&b.runs, "runs", 3, "report the median of this many runs")
	var measure func() error
	switch args[0] {
	case "ratios", "reruns":
		tags := set.String("tags", "", "build `tags` for every command")
		measure = func() error {
			if set.NArg() == 0 {
				return usage
			}
			packages := set.Args()[1:]
			if len(packages) == 0 {
				packages = []string{"./..."}
			}
			if *tags != "" {
				packages = append([]string{"-tags=" + *tags}, packages...)
			}
			if args[0] == "reruns" {
				return b.reruns(set.Arg(0), packages)
			}
			return b.ratios(set.Arg(0), packages)
		}
	case "growth":
		size := set.Int("size", 2000, "functions, or statements, in the smaller program")
		keep := set.String("keep", "", "write the programs to this `folder`, and leave them there")
		measure = func() error { return b.growth(*size, *keep, set.Args()) }
	default:
		return usage
	}
	if err := set.Parse(args[1:]); err != nil {
		return err
	}
	if b.runs < 1 {
		return errors.New("-runs must be at least 1")
	}

	var err error
	if b.scratch, err = os.MkdirTemp("", "graphvet-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if b.tool == "" {
		b.tool = filepath.Join(b.scratch, "graphvet.exe")
		if text, err := exec.Command("go", "build", "-o", b.tool, "github.com/graphvet/graphvet/cmd/graphvet").CombinedOutput(); err != nil {
			return fmt.Errorf("building graphvet: %w\n%s", err, text)
		}
	}
	if b.tool, err = exec.LookPath(b.tool); err != nil {
		return err
	}
	if b.tool, err = filepath.Abs(b.tool); err != nil {
		return err
	}
	return measure()
}
