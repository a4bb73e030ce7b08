package runtimeguard

import (
	"context"

	"github.com/graphvet/graphvet/internal/arbiter"
	"github.com/graphvet/graphvet/internal/callsite"
	"github.com/graphvet/graphvet/internal/goid"
)

// Graph is a CUDA graph that takes one call at a time. Reading counts: two clones
// at once crash the driver. Get it from [Guard.Graph] or [Stream.Capture].
type Graph struct{ handle }

func (g *Graph) valid() bool { return g != nil && g.guard != nil }

// Use lends the graph to fn, for any call on it or its nodes but instantiating
// and destroying. It is refused while another goroutine's call is in progress.
func (g *Graph) Use(fn func(graph uintptr) error) error {
	if !g.valid() {
		return errNilHandle
	}
	return g.use(fn)
}

// Instantiate lends the graph to fn, which makes an executable. Unguarded, that
// can break a capture of any stream, so it runs as in [Guard.Relaxed].
func (g *Graph) Instantiate(ctx context.Context, fn func(graph uintptr) (exec uintptr, err error)) (exec *Exec, err error) {
	if !g.valid() {
		return nil, errNilHandle
	}
	if fn == nil {
		return nil, errNilFunc
	}
	err = g.guard.Relaxed(ctx, actions[toInstantiate], func() error {
		return g.with(ctx, toInstantiate, callsite.Entry(fn), func(bool) error {
			raw, err := fn(g.raw)
			if err == nil {
				exec = g.guard.execs.created(g.guard, execKind, raw)
			}
			return err
		})
	})
	return exec, err
}

// Destroy calls fn to destroy the graph, and refuses every later use of g,
// whatever fn returns.
func (g *Graph) Destroy(fn func(graph uintptr) error) error {
	if !g.valid() {
		return errNilHandle
	}
	if fn == nil {
		return errNilFunc
	}
	return g.with(context.Background(), toDestroy, callsite.Entry(fn), func(took bool) error {
		return g.destroy(took, func() { g.guard.graphs.forget(g) }, fn)
	})
}

func (h *handle) use(fn func(uintptr) error) error {
	if fn == nil {
		return errNilFunc
	}
	return h.with(context.Background(), toUse, callsite.Entry(fn), func(bool) error { return fn(h.raw) })
}

// with runs fn while the caller has a graph or an executable.
func (h *handle) with(ctx context.Context, action arbiter.Tag, callback uintptr, fn func(took bool) error) error {
	me := goid.Get()
	if err := admitCall(me, action); err != nil {
		return err
	}
	took, err := h.acquire(ctx, me, action, callback)
	if err != nil {
		return err
	}
	defer h.release(took)
	return fn(took)
}
