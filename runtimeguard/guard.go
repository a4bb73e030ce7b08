package runtimeguard

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
)

// Mode is a capture mode. The values are CUDA's own.
type Mode int32

// The capture modes.
const (
	Global      Mode = 0 // an unsafe call on any thread breaks the capture
	ThreadLocal Mode = 1 // one on the capturing thread does
	Relaxed     Mode = 2 // none does
)

// Status is a stream's capture status. The values are CUDA's own.
type Status int32

// The capture statuses.
const (
	StatusNone        Status = 0
	StatusActive      Status = 1
	StatusInvalidated Status = 2
)

// Binding is the few CUDA calls that the guard makes itself. They must call the
// driver directly, not through the guard, and must work on any OS thread.
type Binding struct {
	// BeginCapture is cudaStreamBeginCapture.
	BeginCapture func(stream uintptr, mode Mode) error
	// EndCapture is cudaStreamEndCapture.
	EndCapture func(stream uintptr) (graph uintptr, err error)
	// IsCapturing is cudaStreamIsCapturing. It must not be built on
	// cudaStreamGetCaptureInfo, which can crash the driver when it is polled.
	IsCapturing func(stream uintptr) (Status, error)
	// DestroyGraph is cudaGraphDestroy, for the graph of a capture that failed.
	DestroyGraph func(graph uintptr) error

	// Query is cudaStreamQuery, with cudaErrorNotReady as false. It is optional:
	// without it, [Stream.Probe] cannot tell idle from busy.
	Query func(stream uintptr) (idle bool, err error)
	// ExchangeMode is cudaThreadExchangeStreamCaptureMode. It is optional: with
	// it, the calls described at [Guard.Relaxed] need not wait for captures.
	ExchangeMode func(mode Mode) (previous Mode, err error)
}

// Guard holds the state of one binding's handles. Make one for the program, or see [ForContext].
// Captures take turns across all the guards of a process.
type Guard struct {
	binding  Binding
	handler  Handler
	queues   bool
	scope    arbiter.Scope
	streams  table[Stream, *Stream]
	graphs   table[Graph, *Graph]
	execs    table[Exec, *Exec]
	deferred deferredWork
}

// Option configures a [Guard].
type Option func(*Guard)

// OnViolation has h told of each violation. If h returns, the refused call still
// returns the violation as its error.
func OnViolation(h Handler) Option { return func(g *Guard) { g.handler = h } }

// TakeTurns makes a call wait for a handle that another goroutine is using or
// capturing on, instead of being refused. The guard is then the program's lock.
// A wait that would deadlock is still refused, as is a claimed stream.
func TakeTurns() Option { return func(g *Guard) { g.queues = true } }

// ForContext says that the guard's streams and gated calls all belong to the CUDA
// context with this handle. Use it, with a guard for each GPU, so that a gated call
// that waits for one GPU does not hold up captures on another. Such a call runs on a
// thread switched to relaxed mode, so the binding must have ExchangeMode.
//
// Captures still take turns across the process. A handle of 0 means any context,
// which is the default.
func ForContext(handle uintptr) Option { return func(g *Guard) { g.scope = arbiter.Scope(handle) } }

// New returns a guard, or an error if the binding lacks a required call.
func New(b Binding, opts ...Option) (*Guard, error) {
	var missing []string
	for _, f := range []struct {
		name   string
		absent bool
	}{
		{"BeginCapture", b.BeginCapture == nil},
		{"EndCapture", b.EndCapture == nil},
		{"IsCapturing", b.IsCapturing == nil},
		{"DestroyGraph", b.DestroyGraph == nil},
	} {
		if f.absent {
			missing = append(missing, f.name)
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("runtimeguard: the binding has no %s", strings.Join(missing, ", "))
	}
	g := &Guard{binding: b}
	for _, opt := range opts {
		if opt != nil {
			opt(g)
		}
	}
	if g.scope != arbiter.Everywhere && b.ExchangeMode == nil {
		return nil, errors.New("runtimeguard: the binding has no ExchangeMode, which ForContext needs")
	}
	return g, nil
}

func (g *Guard) valid() bool { return g != nil && g.binding.BeginCapture != nil }

// check is for the arguments of a call that goes through the gate.
func (g *Guard) check(ctx context.Context, fn func() error) error {
	switch {
	case !g.valid():
		return errNilGuard
	case ctx == nil:
		return errNilContext
	case fn == nil:
		return errNilFunc
	}
	return nil
}

// Stream returns the guarded form of a raw stream: the same one for every call,
// until it is destroyed. Keep it in place of the raw value. CUDA gives a destroyed
// stream's value to the next one, so only a kept Stream can tell a stale use.
//
// Streams 0 and 1 are the legacy stream, whose calls go through [Guard.Outside].
// Stream 2 is a different stream on each thread, so each call returns a new Stream.
func (g *Guard) Stream(raw uintptr) *Stream {
	switch {
	case !g.valid():
		return nil
	case raw == perThreadStream:
		return &Stream{handle: handle{guard: g, kind: streamKind, raw: raw}}
	}
	return g.streams.get(g, streamKind, raw, nil)
}

// Graph returns the guarded form of a raw graph, as [Guard.Stream] does of a stream.
// For a clone use [Graph.Clone], which also tells the guard where it came from.
func (g *Guard) Graph(raw uintptr) *Graph {
	if !g.valid() {
		return nil
	}
	return g.graphs.get(g, graphKind, raw, nil)
}

// Exec returns the guarded form of a raw executable, as [Guard.Stream] does of a stream.
// While its graph lives, prefer [Graph.Instantiate], which tells the guard that the two are related.
func (g *Guard) Exec(raw uintptr) *Exec {
	if !g.valid() {
		return nil
	}
	return g.execs.get(g, execKind, raw, nil)
}

var (
	errNilHandle  = errors.New("runtimeguard: the stream, graph or executable is nil, or did not come from a Guard")
	errNilFunc    = errors.New("runtimeguard: the callback is nil")
	errNilContext = errors.New("runtimeguard: the context is nil")
	errNilGuard   = errors.New("runtimeguard: the Guard is nil, or did not come from New")
)
