package runtimeguard

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"

	"github.com/graphvet/graphvet/internal/rt/callsite"
	"github.com/graphvet/graphvet/internal/rt/goid"
)

// The kinds of [Violation], for [errors.Is].
var (
	// ErrInUse is a call on a handle that another goroutine is using, has claimed
	// or is capturing on.
	ErrInUse = errors.New("in use by another goroutine")
	// ErrInCapture is a call that a capture's body may not make.
	ErrInCapture = errors.New("not allowed inside a capture")
	// ErrNestedCapture is a capture inside another. It also matches [ErrInCapture].
	ErrNestedCapture = fmt.Errorf("another capture is %w", ErrInCapture)
	// ErrNotCapturing is an end with no capture from [Stream.Begin] to match it.
	ErrNotCapturing = errors.New("no capture was begun")
	// ErrDestroyed is a call on a destroyed handle.
	ErrDestroyed = errors.New("use of a destroyed handle")
	// ErrUpdateLost is a launch that would run another goroutine's update in place
	// of the caller's own.
	ErrUpdateLost = errors.New("the update was overwritten before its launch")
	// ErrDeadlock is a wait that could never end.
	ErrDeadlock = errors.New("the wait would deadlock")
	// ErrCaptureTimeout is a capture that outlasted the watchdog, or in which the
	// driver stopped answering.
	ErrCaptureTimeout = errors.New("the capture timed out")
	// ErrCaptureInvalidated is a capture that an unguarded call broke or ended.
	ErrCaptureInvalidated = errors.New("the capture was invalidated")
)

// Violation is the error of a call that the guard refused, or of a capture that
// the watchdog stopped.
type Violation struct {
	Rule     string // the id that graphvet gives the same mistake, such as "stream-writer"
	Message  string // what is wrong, in one line
	Current  Access // the refused call
	Previous Access // what it conflicts with; zero if there is no other side
	Err      error  // the kind: one of this package's Err values
}

// Access is one side of a [Violation].
type Access struct {
	Action    string // such as "submit" or "capture"
	Goroutine uint64 // its number in stack traces, or 0 if not known
	// Stack starts with the innermost call. For a call that is still in progress
	// it has only that call's callback, since the fast path walks no stack.
	Stack []runtime.Frame
}

// Error returns a line that stands alone, and then both sides, in the layout of
// Go's race detector.
func (v *Violation) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s", v.Rule, v.Message)
	v.Current.write(&b, "Refused")
	v.Previous.write(&b, "Previous")
	return b.String()
}

// Unwrap returns the kind.
func (v *Violation) Unwrap() error { return v.Err }

func (a Access) write(b *strings.Builder, side string) {
	if a.Action == "" {
		return
	}
	fmt.Fprintf(b, "\n\n%s %s", side, a.Action)
	if a.Goroutine != 0 {
		fmt.Fprintf(b, " by goroutine %d", a.Goroutine)
	}
	if len(a.Stack) > 0 {
		b.WriteByte(':')
	}
	for _, f := range a.Stack {
		fmt.Fprintf(b, "\n  %s()\n      %s:%d", f.Function, f.File, f.Line)
	}
}

// LogValue gives slog the rule, the message and both sides as a group.
func (v *Violation) LogValue() slog.Value {
	return slog.GroupValue(slog.String("rule", v.Rule), slog.String("message", v.Message),
		v.Current.attr("current"), v.Previous.attr("previous"))
}

func (a Access) attr(key string) slog.Attr {
	if a.Action == "" {
		return slog.Attr{}
	}
	stack := make([]string, len(a.Stack))
	for i, f := range a.Stack {
		stack[i] = fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line)
	}
	return slog.Group(key, "action", a.Action, "goroutine", a.Goroutine, "stack", stack)
}

// Handler is told of a violation on the goroutine whose call was refused, or on
// the watchdog's. It must be safe for concurrent use, and must not change v.
type Handler func(v *Violation)

// Panic is a [Handler] that panics with the violation. On the watchdog's
// goroutine nothing can recover that, so a stuck capture ends the process.
func Panic(v *Violation) { panic(v) }

// Log returns a [Handler] that logs at error level. A nil logger is slog's default.
func Log(logger *slog.Logger) Handler {
	return func(v *Violation) {
		l := logger
		if l == nil {
			l = slog.Default()
		}
		l.Error("runtimeguard: violation", "violation", v)
	}
}

// FailTest returns a [Handler] that fails a test, which goes on running.
func FailTest(t interface{ Errorf(string, ...any) }) Handler {
	return func(v *Violation) { t.Errorf("%v", v) }
}

// record is an [Access] whose stack is not resolved yet.
type record struct {
	action string
	g      uint64
	stack  callsite.Stack
}

func here(action string) *record {
	return &record{action: action, g: goid.Get(), stack: callsite.Here()}
}

func (r *record) access() Access {
	if r == nil {
		return Access{}
	}
	return Access{Action: r.action, Goroutine: r.g, Stack: r.stack.Frames()}
}

// refuse reports the caller's action as a violation. The handler may panic, so
// whatever the caller holds must be released by a defer.
func (g *Guard) refuse(rule string, kind error, action string, previous *record, format string, args ...any) error {
	v := &Violation{
		Rule: rule, Err: kind, Message: fmt.Sprintf(format, args...),
		Current: here(action).access(), Previous: previous.access(),
	}
	if g.handler != nil {
		g.handler(v)
	}
	return v
}

// consequence is the error of a call that fails because the watchdog stopped a
// capture. The handler has heard of that once, and is not told again.
func consequence(stopped *Violation, action string) error {
	v := *stopped
	v.Current = here(action).access()
	return &v
}
