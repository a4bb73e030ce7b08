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
	"time"

	"github.com/graphvet/graphvet/internal/rt/ledger"
)

var errUsage = errors.New("bad arguments")

// The go command's flags. They must be known to tell a package from a flag's value.
var (
	valueFlags = strings.Fields(`C p asmflags buildmode compiler covermode coverpkg gccgoflags gcflags installsuffix
		ldflags mod modfile overlay pgo pkgdir tags toolexec exec o vet bench benchtime blockprofile blockprofilerate
		count coverprofile cpu cpuprofile fuzz fuzzminimizetime fuzztime list memprofile memprofilerate mutexprofile
		mutexprofilefraction outputdir parallel run shuffle skip timeout trace`)
	boolFlags = strings.Fields(`a n race msan asan cover v work x buildvcs json linkshared modcacherw trimpath
		c artifacts benchmem failfast fullpath short`)
	// takenFlags are not passed on as they stand.
	takenFlags = []string{"C", "exec", "mod", "modfile", "overlay"}
)

// arguments is the command line, taken apart.
type arguments struct {
	settings ledger.Settings
	require  bool

	dir      string            // absolute: where the go command runs
	packages []string          // patterns or files
	before   []string          // what is passed on, through the last package
	after    []string          // and the rest
	seen     map[string]string // the go command's flags
	taken    map[string]string // those of them in takenFlags
}

func (a *arguments) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	s := &a.settings
	flags.StringVar(&s.JSON, "watch.json", "", "also write the findings to `file`, as JSON lines")
	flags.StringVar(&s.TraceDir, "watch.trace", "", "record each process's calls in `folder`, for watch.Replay")
	flags.DurationVar(&s.Deadline, "watch.deadline", 30*time.Second, "report a capture that stays open for this long; 0 is no limit")
	flags.BoolVar(&s.Halt, "watch.halt", false, "exit at the first finding, before the call reaches the driver")
	flags.BoolVar(&s.Provoke, "watch.provoke", false, "run the collector and its finalizers inside each capture, and keep the capture open a moment longer")
	flags.BoolVar(&s.Possible, "watch.possible", false, "also report the races that what is known of a kernel allows but does not show")
	flags.BoolVar(&a.require, "watch.require", false, "fail unless CUDA calls were watched, as "+ledger.RequireVariable+"=1 does")
	flags.Func("watch.ignore", "leave out findings: a comma-separated `list` of RULE or RULE:FUNCTION", func(list string) error {
		s.Ignore = append(s.Ignore, strings.Split(list, ",")...)
		_, err := ledger.ParseIgnore(s.Ignore)
		return err
	})
	return flags
}

// cutFlag splits "-name=value" or "--name". The name is empty for any other word.
func cutFlag(word string) (name, value string, hasValue bool) {
	if !strings.HasPrefix(word, "-") {
		return "", "", false
	}
	return strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
}

// parse follows the go command: test takes flags on both sides of the packages,
// and leaves those that it does not know to the test; run's program gets
// everything after the package.
func (a *arguments) parse(verb string, args []string) error {
	a.seen, a.taken = map[string]string{}, map[string]string{}
	own := a.flagSet()
	listed := false // the packages are over
	pass := func(words ...string) {
		if listed {
			a.after = append(a.after, words...)
		} else {
			a.before = append(a.before, words...)
		}
	}
	for len(args) > 0 {
		name, value, hasValue := cutFlag(args[0])
		anotherFile := a.namesFiles() && strings.HasSuffix(args[0], ".go")
		if verb == "run" && len(a.packages) > 0 && !anotherFile || verb == "test" && (name == "args" || args[0] == "--") {
			break
		}
		if name == "" {
			if !listed && args[0] != "--" {
				a.packages = append(a.packages, args[0])
			}
			pass(args[0])
			args = args[1:]
			continue
		}

		name = strings.TrimPrefix(name, "test.")
		mine := own.Lookup(name)
		words := 1
		if !hasValue && (slices.Contains(valueFlags, name) || mine != nil && !isBool(mine)) {
			if len(args) == 1 {
				return fmt.Errorf("%w: %s needs a value", errUsage, args[0])
			}
			value, words = args[1], 2
		} else if !hasValue {
			value = "true"
		}
		known := slices.Contains(valueFlags, name) || slices.Contains(boolFlags, name)
		listed = listed || len(a.packages) > 0
		switch {
		case name == "h" || name == "help":
			return flag.ErrHelp
		case mine != nil || strings.HasPrefix(name, "watch."):
			if err := own.Parse(args[:words]); err != nil {
				return fmt.Errorf("%w: %w", errUsage, err)
			}
		case slices.Contains(takenFlags, name):
			a.taken[name] = value
		case verb == "run" && name == "o":
			a.seen[name] = value
		default:
			listed = listed || !known && verb == "test"
			a.seen[name] = value
			pass(args[:words]...)
		}
		args = args[words:]
	}
	a.after = append(a.after, args...)
	return a.finish(verb)
}

func isBool(f *flag.Flag) bool {
	b, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

func (a *arguments) finish(verb string) (err error) {
	if verb == "run" && len(a.packages) == 0 {
		return fmt.Errorf("%w: name the package to run", errUsage)
	}
	if a.settings.Deadline == 0 {
		a.settings.Deadline = -1 // to the watcher, 0 is the default
	}
	a.require = a.require || os.Getenv(ledger.RequireVariable) == "1"
	if a.dir, err = filepath.Abs(a.taken["C"]); err == nil {
		_, err = os.Stat(a.dir)
	}
	return err
}

// inherit adds the flags of GOFLAGS that the command line does not set.
func (a *arguments) inherit(goflags string) error {
	words, err := splitQuoted(goflags)
	for _, word := range slices.Backward(words) { // the last one wins
		name, value, hasValue := cutFlag(word)
		if !hasValue {
			value = "true"
		}
		into := a.seen
		if slices.Contains(takenFlags, name) {
			into = a.taken
		}
		if _, set := into[name]; !set {
			into[name] = value
		}
	}
	return err
}

func (a *arguments) has(name string) bool { return a.seen[name] != "" && a.seen[name] != "false" }

func (a *arguments) covered() bool {
	return a.has("cover") || a.has("covermode") || a.has("coverpkg") || a.has("coverprofile")
}

func (a *arguments) namesFiles() bool {
	return len(a.packages) > 0 && strings.HasSuffix(a.packages[0], ".go")
}

func (a *arguments) abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(a.dir, path)
}

// splitQuoted and joinQuoted follow the go command's syntax for a list in one flag:
// a word may be wholly in single or double quotes, and there are no escapes.
func splitQuoted(s string) ([]string, error) {
	var words []string
	for rest := strings.TrimSpace(s); rest != ""; rest = strings.TrimSpace(rest) {
		var word string
		if q := rest[:1]; q == `"` || q == "'" {
			var closed bool
			if word, rest, closed = strings.Cut(rest[1:], q); !closed {
				return nil, fmt.Errorf("%w: a quote is not closed in %q", errUsage, s)
			}
		} else {
			word = strings.Fields(rest)[0]
			rest = rest[len(word):]
		}
		words = append(words, word)
	}
	return words, nil
}

func joinQuoted(words []string) (string, error) {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case !strings.Contains(word, "'"):
			quoted[i] = "'" + word + "'"
		case !strings.Contains(word, `"`):
			quoted[i] = `"` + word + `"`
		default:
			return "", fmt.Errorf("the go command cannot be given %q, which has both kinds of quote", word)
		}
	}
	return strings.Join(quoted, " "), nil
}
