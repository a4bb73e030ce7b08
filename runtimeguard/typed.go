package runtimeguard

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/graphvet/graphvet/internal/rt/callsite"
	"github.com/graphvet/graphvet/internal/rt/goid"
)

// BindingOf is a [Binding] whose streams are of type S and whose graphs are of type G.
type BindingOf[S, G any] struct {
	_ struct{}

	BeginCapture func(stream S, mode Mode) error
	EndCapture   func(stream S) (G, error)
	IsCapturing  func(stream S) (Status, error)
	DestroyGraph func(graph G) error
	Query        func(stream S) (idle bool, err error)
	ExchangeMode func(mode Mode) (previous Mode, err error)
}

// GuardOf is a [Guard] for a binding whose handles are not of type uintptr. Its
// streams, graphs and executables are of the types S, G and X, and reach callbacks
// as they are. Each may be a C pointer, an [unsafe.Pointer], an integer of that
// size, or a struct that holds just one of those.
type GuardOf[S, G, X any] struct{ *Guard }

// NewOf is [New] for a [GuardOf].
func NewOf[S, G, X any](b BindingOf[S, G], opts ...Option) (GuardOf[S, G, X], error) {
	for _, err := range [...]error{checkHandle[S](), checkHandle[G](), checkHandle[X]()} {
		if err != nil {
			return GuardOf[S, G, X]{}, err
		}
	}
	raw := Binding{
		IsCapturing: fromRaw(b.IsCapturing), Query: fromRaw(b.Query), ExchangeMode: b.ExchangeMode,
	}
	if b.BeginCapture != nil {
		raw.BeginCapture = func(stream uintptr, m Mode) error { return b.BeginCapture(typed[S](stream), m) }
	}
	if b.EndCapture != nil {
		raw.EndCapture = func(stream uintptr) (uintptr, error) {
			graph, err := b.EndCapture(typed[S](stream))
			return rawOf(graph), err
		}
	}
	if b.DestroyGraph != nil {
		raw.DestroyGraph = func(graph uintptr) error { return b.DestroyGraph(typed[G](graph)) }
	}
	g, err := New(raw, opts...)
	return GuardOf[S, G, X]{g}, err
}

func fits[H any]() bool { return unsafe.Sizeof(*new(H)) == unsafe.Sizeof(uintptr(0)) }

func checkHandle[H any]() error {
	if !fits[H]() {
		return fmt.Errorf("runtimeguard: %T cannot be a handle, which is the size of a pointer", *new(H))
	}
	return nil
}

// A handle points to the driver's memory, which Go neither moves nor frees. So its
// bits can be kept as a number and be a pointer again later.

func rawOf[H any](handle H) uintptr {
	if !fits[H]() {
		return 0
	}
	return *(*uintptr)(unsafe.Pointer(&handle))
}

func typed[H any](raw uintptr) (handle H) {
	if !fits[H]() {
		return handle
	}
	return *(*H)(unsafe.Pointer(&raw))
}

func fromRaw[H, R any](fn func(H) (R, error)) func(uintptr) (R, error) {
	if fn == nil {
		return nil
	}
	return func(raw uintptr) (R, error) { return fn(typed[H](raw)) }
}

// lend returns the guard's callback for the user's fn, which reports then name in its place.
func lend[H any](h *handle, fn func(H) error) func(uintptr) error {
	if fn == nil {
		return nil
	}
	return func(raw uintptr) error {
		h.attribute(callsite.Entry(fn))
		return fn(typed[H](raw))
	}
}

// attribute says what the holder of the handle, who is the caller, is about to run.
func (h *handle) attribute(callback uintptr) { h.note(goid.Get(), callback) }

// lendToMake is lend for a callback that makes a handle.
func lendToMake[H, R any](h *handle, fn func(H) (R, error)) func(uintptr) (uintptr, error) {
	if fn == nil {
		return nil
	}
	return func(raw uintptr) (uintptr, error) {
		h.attribute(callsite.Entry(fn))
		made, err := fn(typed[H](raw))
		return rawOf(made), err
	}
}

// lendTwo is lend for a callback on two handles.
func lendTwo[H, K any](h, k *handle, fn func(H, K) error) func(uintptr, uintptr) error {
	if fn == nil {
		return nil
	}
	return func(first, second uintptr) error {
		h.attribute(callsite.Entry(fn))
		k.attribute(callsite.Entry(fn))
		return fn(typed[H](first), typed[K](second))
	}
}

// Stream is [Guard.Stream].
func (g GuardOf[S, G, X]) Stream(stream S) StreamOf[S, G, X] {
	return StreamOf[S, G, X]{g.Guard.Stream(rawOf(stream))}
}

// Graph is [Guard.Graph].
func (g GuardOf[S, G, X]) Graph(graph G) GraphOf[S, G, X] {
	return GraphOf[S, G, X]{g.Guard.Graph(rawOf(graph))}
}

// Exec is [Guard.Exec].
func (g GuardOf[S, G, X]) Exec(exec X) ExecOf[S, G, X] {
	return ExecOf[S, G, X]{g.Guard.Exec(rawOf(exec))}
}

// StreamOf is the [Stream] of a [GuardOf].
type StreamOf[S, G, X any] struct{ *Stream }

func (s StreamOf[S, G, X]) base() *handle {
	if s.Stream == nil {
		return nil
	}
	return &s.handle
}

// Submit is [Stream.Submit].
func (s StreamOf[S, G, X]) Submit(fn func(stream S) error) error {
	if fn == nil {
		return errNilFunc
	}
	return s.submit(func(raw uintptr) error { return fn(typed[S](raw)) }, callsite.Entry(fn))
}

// Wait is [Stream.Wait].
func (s StreamOf[S, G, X]) Wait(ctx context.Context, fn func(stream S) error) error {
	return s.Stream.Wait(ctx, lend(s.base(), fn))
}

// Capture is [Stream.Capture].
func (s StreamOf[S, G, X]) Capture(ctx context.Context, body func(*Capture) error, opts ...CaptureOption) (GraphOf[S, G, X], error) {
	graph, err := s.Stream.Capture(ctx, body, opts...)
	return GraphOf[S, G, X]{graph}, err
}

// End is [Stream.End].
func (s StreamOf[S, G, X]) End() (GraphOf[S, G, X], error) {
	graph, err := s.Stream.End()
	return GraphOf[S, G, X]{graph}, err
}

// Destroy is [Stream.Destroy].
func (s StreamOf[S, G, X]) Destroy(fn func(stream S) error) error {
	return s.Stream.Destroy(lend(s.base(), fn))
}

// GraphOf is the [Graph] of a [GuardOf].
type GraphOf[S, G, X any] struct{ *Graph }

func (g GraphOf[S, G, X]) base() *handle {
	if g.Graph == nil {
		return nil
	}
	return &g.handle
}

// Use is [Graph.Use].
func (g GraphOf[S, G, X]) Use(fn func(graph G) error) error { return g.Graph.Use(lend(g.base(), fn)) }

// Instantiate is [Graph.Instantiate].
func (g GraphOf[S, G, X]) Instantiate(ctx context.Context, fn func(graph G) (X, error)) (ExecOf[S, G, X], error) {
	exec, err := g.Graph.Instantiate(ctx, lendToMake(g.base(), fn))
	return ExecOf[S, G, X]{exec}, err
}

// Clone is [Graph.Clone].
func (g GraphOf[S, G, X]) Clone(fn func(graph G) (G, error)) (GraphOf[S, G, X], error) {
	clone, err := g.Graph.Clone(lendToMake(g.base(), fn))
	return GraphOf[S, G, X]{clone}, err
}

// Embed is [Graph.Embed].
func (g GraphOf[S, G, X]) Embed(child GraphOf[S, G, X], fn func(graph, child G) error) error {
	return g.Graph.Embed(child.Graph, lendTwo(g.base(), child.base(), fn))
}

// Destroy is [Graph.Destroy].
func (g GraphOf[S, G, X]) Destroy(fn func(graph G) error) error {
	return g.Graph.Destroy(lend(g.base(), fn))
}

// ExecOf is the [Exec] of a [GuardOf].
type ExecOf[S, G, X any] struct{ *Exec }

func (x ExecOf[S, G, X]) base() *handle {
	if x.Exec == nil {
		return nil
	}
	return &x.handle
}

// Use is [Exec.Use].
func (x ExecOf[S, G, X]) Use(fn func(exec X) error) error { return x.Exec.Use(lend(x.base(), fn)) }

// Launch is [Exec.Launch].
func (x ExecOf[S, G, X]) Launch(s StreamOf[S, G, X], fn func(exec X, stream S) error) error {
	return x.Exec.Launch(s.Stream, lendTwo(x.base(), s.base(), fn))
}

// Update is [Exec.Update].
func (x ExecOf[S, G, X]) Update(g GraphOf[S, G, X], fn func(exec X, graph G) error) error {
	return x.Exec.Update(g.Graph, lendTwo(x.base(), g.base(), fn))
}

// UpdateAndLaunch is [Exec.UpdateAndLaunch].
func (x ExecOf[S, G, X]) UpdateAndLaunch(g GraphOf[S, G, X], s StreamOf[S, G, X], fn func(exec X, graph G, stream S) error) error {
	if fn == nil {
		return errNilFunc
	}
	return x.Exec.UpdateAndLaunch(g.Graph, s.Stream, func(exec, graph, stream uintptr) error {
		for _, h := range [...]*handle{x.base(), g.base(), s.base()} {
			h.attribute(callsite.Entry(fn))
		}
		return fn(typed[X](exec), typed[G](graph), typed[S](stream))
	})
}

// Destroy is [Exec.Destroy].
func (x ExecOf[S, G, X]) Destroy(ctx context.Context, fn func(exec X) error) error {
	return x.Exec.Destroy(ctx, lend(x.base(), fn))
}
