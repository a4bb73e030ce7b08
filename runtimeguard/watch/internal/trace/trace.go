// Package trace stores calls as JSON lines, and reads them back.
//
// The first line is a header with the version. Each later line has one of:
// "frame" or "stack", which later lines name by that number; "enter" or "exit", a
// call; "tick", the time in nanoseconds.
package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

const (
	format  = "graphvet-trace"
	version = 2
)

type line struct {
	Format  string `json:"format,omitempty"`
	Version int    `json:"version,omitempty"`

	Number int `json:"frame,omitempty"`
	*report.Frame

	Stack  int   `json:"stack,omitempty"`
	Frames []int `json:"frames,omitempty"`

	Enter string `json:"enter,omitempty"`
	Exit  string `json:"exit,omitempty"`
	At    int    `json:"at,omitempty"` // the number of the call's stack
	*event.Call
	Memory []uint64 `json:"memory,omitempty"` // of version 1

	Tick *time.Duration `json:"tick,omitempty"`
}

// Writer writes each line at once and whole, since the driver may crash next.
type Writer struct {
	mu     sync.Mutex
	out    *json.Encoder
	frames map[report.Frame]int
	stacks map[uint64]int
	err    error
	closed bool
}

// NewWriter writes the header.
func NewWriter(w io.Writer) (*Writer, error) {
	t := &Writer{out: json.NewEncoder(w), frames: map[report.Frame]int{}, stacks: map[uint64]int{}}
	t.write(line{Format: format, Version: version})
	return t, t.err
}

func (t *Writer) write(l line) {
	if t.err == nil && !t.closed {
		t.err = t.out.Encode(l)
	}
}

func (t *Writer) call(l line) {
	stack := l.Call.Stack()
	hash := stack.Hash()
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.At = t.stacks[hash]; l.At == 0 {
		l.At = len(t.stacks) + 1
		t.stacks[hash] = l.At
		t.write(line{Stack: l.At, Frames: t.number(stack.Frames())})
	}
	t.write(l)
}

func (t *Writer) number(frames []report.Frame) []int {
	numbers := make([]int, len(frames))
	for i, f := range frames {
		if t.frames[f] == 0 {
			t.frames[f] = len(t.frames) + 1
			t.write(line{Number: t.frames[f], Frame: &f})
		}
		numbers[i] = t.frames[f]
	}
	return numbers
}

// Record writes the entry or the exit of a call.
func (t *Writer) Record(c *event.Call, exit bool) {
	if exit {
		t.call(line{Exit: c.API.Name, Call: c})
	} else {
		t.call(line{Enter: c.API.Name, Call: c})
	}
}

// Tick writes the time.
func (t *Writer) Tick(now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.write(line{Tick: &now})
}

// Close ends the trace, and returns the first error in writing it.
func (t *Writer) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return t.err
}

// Read passes a trace's calls and ticks on.
func Read(r io.Reader, sink event.Sink, tick func(time.Duration)) error {
	in := bufio.NewReader(r)
	to := reader{sink, tick, map[int]*report.Frame{}, map[int]*event.Stack{}}
	for n, started := 1, false; ; n++ {
		text, err := in.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("reading the trace: %w", err)
		}
		if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); len(text) == 0 {
			switch {
			case err == nil:
				continue
			case !started:
				return errors.New("the trace is empty")
			}
			return nil
		}
		var l line
		switch err = json.Unmarshal(text, &l); {
		case !started:
			err, started = l.checkHeader(), true
		case err != nil:
		default:
			err = to.deliver(&l)
		}
		if err != nil {
			return fmt.Errorf("trace, line %d: %w", n, err)
		}
	}
}

func (l *line) checkHeader() error {
	if l.Format != format {
		return errors.New("this is not a graphvet trace")
	}
	if l.Version < 1 || l.Version > version {
		return fmt.Errorf("the trace has format version %d, and this graphvet reads versions 1 to %d", l.Version, version)
	}
	return nil
}

// migrate updates a call of version 1, which has one list of addresses, with no ranges or directions.
func (l *line) migrate() {
	for _, addr := range l.Memory {
		if l.API.Op == cudaapi.Free || l.API.Op == cudaapi.FreeAsync {
			l.Addr = addr
		} else {
			l.Accesses = append(l.Accesses, event.Access{Addr: addr, Extent: event.Perhaps})
		}
	}
}

type reader struct {
	sink   event.Sink
	tick   func(time.Duration)
	frames map[int]*report.Frame
	stacks map[int]*event.Stack
}

func (r reader) deliver(l *line) error {
	switch {
	case l.Number != 0:
		r.frames[l.Number] = l.Frame
	case l.Stack != 0:
		frames := make([]report.Frame, len(l.Frames))
		for i, n := range l.Frames {
			if r.frames[n] == nil {
				return fmt.Errorf("the stack names frame %d, which no earlier line gives", n)
			}
			frames[i] = *r.frames[n]
		}
		r.stacks[l.Stack] = event.FromFrames(frames)
	case l.Tick != nil:
		r.tick(*l.Tick)
	case (l.Enter == "") == (l.Exit == ""):
		return errors.New("the line is not a frame, a stack, a call or a tick")
	case l.Call == nil || l.ID == 0:
		return errors.New("the call has no id")
	case r.stacks[l.At] == nil:
		return fmt.Errorf("the call names stack %d, which no earlier line gives", l.At)
	default:
		l.API, l.Recorded = event.Lookup(l.Enter+l.Exit), r.stacks[l.At]
		l.migrate()
		if l.Enter != "" {
			r.sink.Enter(l.Call)
		} else {
			r.sink.Exit(l.Call)
		}
	}
	return nil
}
