// Package report holds what the watcher finds, and its two written forms: text
// laid out like a report of Go's race detector, and JSON lines.
package report

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Version is the "version" field of a finding in JSON. Fields may be added
// within a version, but none is removed or changes its meaning.
const Version = 1

// Finding is one mistake.
type Finding struct {
	Rule    string `json:"rule"`             // the analyzer's id for this kind of mistake
	Message string `json:"message"`          // what happened, and what comes of it
	Object  string `json:"object,omitempty"` // the handle concerned, such as "stream 0x55d0c0"
	Fix     string `json:"fix"`
	// Sides are the offending call and then the calls that it conflicts with.
	// A capture that was left open has only the call that began it.
	Sides []Side `json:"sides"`
	// Possible is set if what is known allows the mistake, and does not show it.
	// Such findings are made only on request.
	Possible bool `json:"possible,omitempty"`
}

// Side is one CUDA call that takes part in a mistake.
type Side struct {
	Role string `json:"role"` // its part, such as "Capture begun"
	Call string `json:"call"` // the driver's name for it, whichever library made it
	// Goroutine is 0 on a thread that Go did not start.
	Goroutine uint64 `json:"goroutine"`
	Thread    uint64 `json:"thread"` // the operating system's id
	// Stack is the Go stack, innermost first, without the frames of the runtime,
	// of cgo, of purego and of lockedgraph's drivers.
	Stack []Frame `json:"stack"`
	// Kernel is the name of the kernel that the call launches, if that is known.
	Kernel string `json:"kernel,omitempty"`
}

// Frame is one line of a stack.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// MarshalJSON writes the finding on one line, with the format's version.
func (f Finding) MarshalJSON() ([]byte, error) {
	type fields Finding
	return json.Marshal(struct {
		Version int `json:"version"`
		fields
	}{Version, fields(f)})
}

// UnmarshalJSON reads a finding, and refuses one of another version.
func (f *Finding) UnmarshalJSON(data []byte) error {
	type fields Finding
	var in struct {
		Version int `json:"version"`
		fields
	}
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	if in.Version != Version {
		return fmt.Errorf("finding has format version %d, and this graphvet reads version %d", in.Version, Version)
	}
	*f = Finding(in.fields)
	return nil
}

// String returns the report that the watcher prints.
func (f Finding) String() string {
	const bar = "==================\n"
	var b strings.Builder
	title := "CUDA GRAPH FAULT"
	if f.Possible {
		title = "POSSIBLE " + title
	}
	fmt.Fprintf(&b, "%sWARNING: %s (%s)\n%s\n", bar, title, plain(f.Rule), plain(f.Message))
	if f.Object != "" {
		fmt.Fprintf(&b, "Object: %s\n", plain(f.Object))
	}
	for _, s := range f.Sides {
		fmt.Fprintf(&b, "\n%s: %s ", plain(s.Role), plain(s.Call))
		if s.Kernel != "" {
			fmt.Fprintf(&b, "of %s ", plain(s.Kernel))
		}
		b.WriteString("by ")
		if s.Goroutine == 0 {
			fmt.Fprintf(&b, "thread %d, which Go did not start:\n", s.Thread)
		} else {
			fmt.Fprintf(&b, "goroutine %d on thread %d:\n", s.Goroutine, s.Thread)
		}
		for _, frame := range s.Stack {
			fmt.Fprintf(&b, "  %s()\n      %s:%d\n", plain(frame.Function), plain(frame.File), frame.Line)
		}
		if len(s.Stack) == 0 {
			b.WriteString("  (no Go stack)\n")
		}
	}
	fmt.Fprintf(&b, "\nFix: %s\n%s", plain(f.Fix), bar)
	return b.String()
}

// plain quotes text that could steer a terminal. File names and traces can hold any.
func plain(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}
