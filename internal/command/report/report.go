// Package report prints findings for people and for CI services. Whatever
// comes from the user's files, their names too, stays text in every format.
package report

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Format is a way to print a report. It is a flag.Value, and the zero value is Text.
type Format string

// The formats.
const (
	Text   Format = "text"   // with source lines on a terminal, else one line a finding
	SARIF  Format = "sarif"  // SARIF 2.1.0
	GitHub Format = "github" // workflow commands that annotate a pull request
)

// String returns the name of the format.
func (f Format) String() string { return string(f) }

// Set chooses a format by its name.
func (f *Format) Set(name string) error {
	if !slices.Contains([]Format{Text, SARIF, GitHub}, Format(name)) {
		return errors.New("the formats are text, sarif and github")
	}
	*f = Format(name)
	return nil
}

// Report is the outcome of one run.
type Report struct {
	Findings []finding.Finding
	Gaps     []Gap  // left out of Text, where the command tells of them itself
	Dir      string // the working directory
	Version  string // graphvet's
	Files    disk.Overlay
}

// Gap is code that was not analysed.
type Gap struct {
	Pos      finding.Position // may be zero
	Message  string
	Accepted bool // by the user, so that the run still counts as a success
	Failed   bool // the checker itself failed
}

// Write prints the report. Text names files relative to r.Dir, and the other
// formats relative to the root of the repository that holds it.
func Write(w io.Writer, format Format, r Report) error {
	b := bufio.NewWriter(w)
	switch {
	case format == SARIF:
		if err := writeSARIF(b, r); err != nil {
			return err
		}
	case format == GitHub:
		writeAnnotations(b, r)
	case IsTerminal(w):
		writeExcerpts(b, r, wantsColour())
	default:
		writeLines(b, r)
	}
	return b.Flush()
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func wantsColour() bool { return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" }

// Plain spells out, as Go escapes, whatever in s could break a line, move the
// cursor or reorder text.
func Plain(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// relative names a file from dir, if it lies below it.
func relative(dir, file string) (name string, below bool) {
	if rel, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(rel) {
		return rel, true
	}
	return file, false
}

// place spells a position as a person in dir would.
func place(dir string, pos finding.Position) string {
	pos.File, _ = relative(dir, pos.File)
	return Plain(pos.String())
}

// repositoryRoot returns the top of the git checkout that holds dir, or else dir.
func repositoryRoot(dir string) string {
	for d := dir; ; d = filepath.Dir(d) {
		if _, err := os.Lstat(filepath.Join(d, ".git")); err == nil {
			return d
		}
		if d == filepath.Dir(d) {
			return dir
		}
	}
}

// A level is how much a finding or a gap weighs, as SARIF spells it.
type level string

const (
	levelError   level = "error"
	levelWarning level = "warning"
	levelNote    level = "note"
)

func ruleLevel(rule string) level {
	if rule == ruleid.Directive || rule == ruleid.Limit {
		return levelWarning
	}
	return levelError
}

func levelOf(f finding.Finding) level {
	if f.Possible {
		return levelNote
	}
	return ruleLevel(f.Rule)
}

// A group is findings that are printed together. The certain ones have no heading.
type group struct {
	heading  string
	findings []finding.Finding
}

// groups returns the certain findings, and then the possible ones by the CUDA
// call that they end in. Each group keeps the order that it was given.
func groups(findings []finding.Finding) []group {
	all, byCall := []group{{}}, map[string][]finding.Finding{}
	for _, f := range findings {
		if f.Possible {
			byCall[f.Call] = append(byCall[f.Call], f)
		} else {
			all[0].findings = append(all[0].findings, f)
		}
	}
	for _, call := range slices.Sorted(maps.Keys(byCall)) {
		if call != "" {
			all = append(all, group{fmt.Sprintf("possible faults that end in %s: %d", Plain(call), len(byCall[call])), byCall[call]})
		}
	}
	if others := byCall[""]; len(others) > 0 {
		all = append(all, group{fmt.Sprintf("possible faults that end in no one call: %d", len(others)), others})
	}
	return all
}
