// Package ledger is what "graphvet test" and "graphvet run" share with the watcher
// in the programs that they start: settings one way, and results the other.
//
// Both go through files in one folder. Results are on file at every moment, so they
// survive os.Exit and a crash in the driver. The two ends may be different releases,
// since a program that already imports the watcher keeps its own.
package ledger

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

const (
	// DirVariable names the folder, in the environment of a watched program.
	DirVariable = "GRAPHVET_WATCH"
	// RequireVariable, set to 1, makes it a failure not to be watching.
	RequireVariable = "GRAPHVET_REQUIRE_GPU"
	// FindingsStatus is the exit status after a finding, as with the race detector.
	FindingsStatus = 66

	version      = 1
	settingsFile = "settings.json"
	logSuffix    = ".log"  // one a process: a record on each line
	openSuffix   = ".open" // beside it: a slot for each open capture
)

// Settings are the watcher's options. Paths are absolute.
type Settings struct {
	Version  int
	JSON     string
	TraceDir string
	Deadline time.Duration
	Ignore   []string
	Halt     bool
	Provoke  bool
	Possible bool
	// Announce has notices printed at once. Otherwise the command prints them at the
	// end, since go test hides the output of a package that passes.
	Announce bool
}

// Prepare readies an empty folder for one program and its child processes.
func Prepare(dir string, s Settings) error {
	s.Version = version
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, settingsFile), data, 0o600)
}

// ReadSettings returns what Prepare wrote.
func ReadSettings(dir string) (Settings, error) {
	var s Settings
	data, err := os.ReadFile(filepath.Join(dir, settingsFile))
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err == nil && s.Version != version {
		err = errors.New("the graphvet command and the graphvet module of this program do not understand each other: use one release of both")
	}
	return s, err
}

type record struct {
	Active    bool            `json:",omitempty"`
	Halted    bool            `json:",omitempty"`
	Notice    string          `json:",omitempty"`
	Blind     bool            `json:",omitempty"`
	Failed    bool            `json:",omitempty"`
	Disturbed bool            `json:",omitempty"`
	Found     *report.Finding `json:",omitempty"`
	Site      uint64          `json:",omitempty"`
	IfStill   *report.Finding `json:",omitempty"` // the finding if a capture from Site stays open
}

// slot is an open capture, or a failed call that may yet be tried again. Site is 0 in a free one.
type slot struct{ Site, Goroutine, Thread, Stream uint64 }

// Result is what the processes of one program left behind.
type Result struct {
	Started   bool // a watcher started in at least one
	Active    bool // and saw a call
	Blind     bool // or could not watch
	Failed    bool // or could not write a file
	Disturbed bool // or may have changed what the program did
	Crashed   bool // the program ended by a signal, a panic or a fatal error
	Notices   []string
	Findings  int
	// Open has the captures that were never ended and the calls that were never tried
	// again, one for each place.
	Open []report.Finding
}

// Collect reads the folder once the program has ended.
func Collect(dir string) (Result, error) {
	var r Result
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), logSuffix); ok {
			err = errors.Join(err, r.add(filepath.Join(dir, name)))
		}
	}
	return r, err
}

func (r *Result) add(process string) error {
	log, err := os.ReadFile(process + logSuffix)
	if err != nil {
		return err
	}
	r.Started = true
	sites, halted := map[uint64]*report.Finding{}, false
	for in := json.NewDecoder(bytes.NewReader(log)); ; {
		var rec record
		if err := in.Decode(&rec); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("the watcher's results are damaged: %w", err)
		}
		r.Active, r.Blind = r.Active || rec.Active, r.Blind || rec.Blind
		r.Failed, halted = r.Failed || rec.Failed, halted || rec.Halted
		r.Disturbed = r.Disturbed || rec.Disturbed
		if rec.Notice != "" && !slices.Contains(r.Notices, rec.Notice) {
			r.Notices = append(r.Notices, rec.Notice)
		}
		if rec.Found != nil {
			r.Findings++
		}
		if rec.IfStill != nil && len(rec.IfStill.Sides) > 0 {
			sites[rec.Site] = rec.IfStill
		}
	}
	if halted || len(sites) == 0 {
		return nil
	}
	table, err := os.ReadFile(process + openSuffix)
	if err != nil {
		return err
	}
	slots := make([]slot, len(table)/binary.Size(slot{}))
	if _, err := binary.Decode(table, binary.NativeEndian, slots); err != nil {
		return err
	}
	for _, s := range slots {
		if f := sites[s.Site]; f != nil {
			delete(sites, s.Site)
			if f.Sides[0].Thread = s.Thread; s.Stream != 0 {
				f.Object = fmt.Sprintf("stream %#x", s.Stream)
			}
			if f.Sides[0].Goroutine != 0 {
				f.Sides[0].Goroutine = s.Goroutine
			}
			r.Open = append(r.Open, *f)
		}
	}
	return nil
}

// ParseIgnore returns the test for a list of entries, each RULE or RULE:FUNCTION.
func ParseIgnore(entries []string) (func(report.Finding) bool, error) {
	entries = slices.Clone(entries)
	for _, entry := range entries {
		rule, function, narrowed := strings.Cut(entry, ":")
		if !ruleid.Known(rule) {
			return nil, fmt.Errorf("cannot ignore %q: there is no rule %q; the rules are %s", entry, rule, strings.Join(ruleid.All(), ", "))
		}
		if narrowed && function == "" {
			return nil, fmt.Errorf("cannot ignore %q: part of a function's name must follow the colon", entry)
		}
	}
	return func(f report.Finding) bool {
		return slices.ContainsFunc(entries, func(entry string) bool {
			rule, function, narrowed := strings.Cut(entry, ":")
			return rule == f.Rule && (!narrowed || mentions(f, function))
		})
	}, nil
}

func mentions(f report.Finding, function string) bool {
	return slices.ContainsFunc(f.Sides, func(s report.Side) bool {
		return slices.ContainsFunc(s.Stack, func(frame report.Frame) bool { return strings.Contains(frame.Function, function) })
	})
}
