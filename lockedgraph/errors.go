package lockedgraph

import (
	"errors"
	"fmt"

	"github.com/graphvet/graphvet/internal/rt/callsite"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Error is a failed CUDA call, with its code and the code's name.
type Error = driver.Error

// The errors that callers are likely to tell apart, for [errors.Is]. Package
// runtimeguard has the rarer kinds of violation.
var (
	// ErrClosed is a use of something that has been closed.
	ErrClosed = runtimeguard.ErrDestroyed
	// ErrInCapture is a call that a capture's body may not make.
	ErrInCapture = runtimeguard.ErrInCapture
	// ErrCaptureTimeout is a capture that outlasted its watchdog, or a wait for one.
	ErrCaptureTimeout = runtimeguard.ErrCaptureTimeout
	// ErrCaptureInvalidated is a capture that a call outside this package broke.
	ErrCaptureInvalidated = runtimeguard.ErrCaptureInvalidated
	// ErrEmptyGraph is a capture that recorded nothing. Most likely its work went
	// to another stream, and has already run.
	ErrEmptyGraph = errors.New("lockedgraph: the capture recorded no work")
	// ErrCapturedEvent is a use, outside a capture, of an event that was last
	// recorded in it. It stands for a place in a graph, not for work that runs.
	ErrCapturedEvent = errors.New("the event was last recorded in a capture")
	// ErrInvalidArgument is an argument that is nil, out of range, or belongs to
	// another device or graph. The error's text says which.
	ErrInvalidArgument = errors.New("lockedgraph: invalid argument")
	// ErrFrozen is a part of a [Replayer] that no longer queues what its graph does.
	ErrFrozen = errors.New("the graph has a value that has since changed")
	// ErrInHostFunc is a call from a function that the device is running.
	ErrInHostFunc = errors.New("lockedgraph: a host function must not call CUDA")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalidArgument, fmt.Sprintf(format, args...))
}

var (
	errNilFunc    = invalid("the function is nil")
	errNilContext = invalid("the context is nil")
)

// site is where a goroutine did something that a later report may need.
type site struct {
	g     uint64
	stack callsite.Stack
}

func here() *site { return &site{g: goid.Get(), stack: callsite.Here()} }

func (s *site) access(action string) runtimeguard.Access {
	return runtimeguard.Access{Action: action, Goroutine: s.g, Stack: s.stack.Frames()}
}

// refuse reports a violation that the guard cannot see. The handler may panic.
func (d *Device) refuse(rule string, kind error, action string, previous runtimeguard.Access, why string) error {
	v := &runtimeguard.Violation{
		Rule: rule, Err: kind, Message: action + " " + why,
		Current: here().access(action), Previous: previous,
	}
	d.report(v)
	return v
}

func (d *Device) refuseClosed(what string, closed *site) error {
	return d.refuse(ruleid.UseAfterDestroy, ErrClosed, "use", closed.access("close"), "of a closed "+what)
}

func (d *Device) report(v *runtimeguard.Violation) {
	if absorbedByReplayer(v) {
		return
	}
	if _, ours := taskGoroutines.Load(v.Current.Goroutine); ours {
		return
	}
	// To the guard a second Close is a second destroy. Here it is allowed.
	if d.handler != nil && (v.Current.Action != "destroy" || !errors.Is(v, ErrClosed)) {
		d.handler(v)
	}
}
