package command

import (
	"flag"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/graphvet/graphvet/internal/command/watch"
	"github.com/graphvet/graphvet/internal/ruleid"
)

const overview = `graphvet finds faults in Go programs that capture and launch CUDA graphs.
It needs no GPU, no CUDA toolkit and no configuration.

Usage:

  graphvet [flags] packages     check packages, such as ./...
  graphvet inventory packages   list the bindings, the captures and what was skipped
  graphvet explain [rule]       say why a rule matters, or list the rules
  graphvet test packages        go test, watching the CUDA calls for races
  graphvet run package          go run, watching the CUDA calls for races
  graphvet gopls install        build a gopls that shows findings in the editor
  graphvet version              print the version
  graphvet help [command]       print help

  go vet -vettool="$(command -v graphvet)" ./...

Flags:

`

const statuses = `
Exit status:

  0  nothing was found
  1  an error, or the analysis of a package failed
  2  bad usage
  3  findings (possible ones only with -possible, and never with -json)
  4  no findings, but some code that may use CUDA was not analysed

Results are kept between runs, in the user's cache folder. GRAPHVET_CACHE names
another folder, or is "off".
`

const inventoryHelp = `Usage: graphvet inventory [flags] packages

Inventory lists the ways in which the packages reach CUDA, and the code that was
not analysed. For each capture it gives the mode, whether its goroutine is pinned,
where it ends, how many functions were followed inside it, and each call that was not.

Flags:

`

const explainHelp = `Usage: graphvet explain [rule]

Explain prints why a rule matters, with faulty and fixed code. Without a rule it
lists them all.
`

const versionHelp = `Usage: graphvet version

Version prints the version of graphvet and of the Go that built it.
`

func (c command) usage(w io.Writer) {
	fmt.Fprint(w, overview)
	printFlags(w, new(checkFlags).set())
	fmt.Fprint(w, statuses)
}

func printFlags(w io.Writer, set *flag.FlagSet) {
	set.SetOutput(w)
	set.PrintDefaults()
}

func (c command) help(args []string) int {
	if len(args) == 0 {
		c.usage(c.stdout)
		return exitClean
	}
	switch topic := args[0]; {
	case topic == "help":
		c.usage(c.stdout)
	case topic == "inventory":
		fmt.Fprint(c.stdout, inventoryHelp)
		printFlags(c.stdout, new(inventoryFlags).set())
	case topic == "explain":
		fmt.Fprint(c.stdout, explainHelp)
	case topic == "version":
		fmt.Fprint(c.stdout, versionHelp)
	case topic == "gopls":
		return command{c.stdout, c.stdout}.gopls([]string{"install", "-h"})
	case topic == "test" || topic == "run":
		return watch.Main(topic, []string{"-h"}, c.stdout, c.stdout)
	case ruleid.Known(topic):
		return c.explain(args[:1])
	default:
		return c.misuse("no help on %q", topic)
	}
	return exitClean
}

func (c command) version(args []string) int {
	switch {
	case len(args) == 1 && isHelp(args[0]):
		return c.help([]string{"version"})
	case len(args) > 0:
		return c.misuse("version takes no arguments")
	}
	fmt.Fprintf(c.stdout, "graphvet %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return exitClean
}

// version returns the version that the go command stamped into the program.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
