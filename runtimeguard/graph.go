package runtimeguard

import (
	"context"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/callsite"
	"github.com/graphvet/graphvet/internal/rt/goid"
)

// Graph is a CUDA graph that takes one call at a time. Reading counts: two clones
// at once crash the driver. Get it from [Guard.Graph] or [Stream.Capture].
//
// The driver links a graph to its clones, its executables and the graphs that
// embed it. So calls on such relatives, other than launches, also take turns: they
// wait for each other, and are not refused.
type Graph struct{ handle }

func (g *Graph) valid() bool { return g != nil && g.guard != nil }

// Use lends the graph to fn, for any call on it or its nodes that has no method
// here. It is refused while another goroutine's call is in progress.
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
				exec = g.guard.execs.created(g.guard, execKind, raw, &g.handle)
			}
			return err
		})
	})
	return exec, err
}

// Clone lends the graph to fn, which makes a copy.
func (g *Graph) Clone(fn func(graph uintptr) (clone uintptr, err error)) (clone *Graph, err error) {
	if !g.valid() {
		return nil, errNilHandle
	}
	if fn == nil {
		return nil, errNilFunc
	}
	err = g.with(context.Background(), toClone, callsite.Entry(fn), func(bool) error {
		raw, err := fn(g.raw)
		if err == nil {
			clone = g.guard.graphs.created(g.guard, graphKind, raw, &g.handle)
		}
		return err
	})
	return clone, err
}

// Embed lends both graphs to fn, which adds child to g as a node.
func (g *Graph) Embed(child *Graph, fn func(graph, child uintptr) error) error {
	if !g.valid() || !child.valid() {
		return errNilHandle
	}
	if fn == nil {
		return errNilFunc
	}
	return g.withOther(context.Background(), &child.handle, toUse, callsite.Entry(fn), func(bool) error {
		return fn(g.raw, child.raw)
	})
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

// with runs fn while the caller has a graph or an executable, and its family.
func (h *handle) with(ctx context.Context, action arbiter.Tag, callback uintptr, fn func(took bool) error) error {
	return h.withOther(ctx, h, action, callback, fn)
}

// withOther is with for a call on two handles, which makes them relatives.
func (h *handle) withOther(ctx context.Context, other *handle, action arbiter.Tag, callback uintptr, fn func(took bool) error) error {
	me := goid.Get()
	if err := admitCall(me, action); err != nil {
		return err
	}
	for _, used := range [...]*handle{h, other} {
		// An overlap is refused now, before the wait for the family hides it.
		if holder := used.lock.Holder(); holder.G != 0 && holder.G != me && !h.guard.queues {
			return used.refuseInUse(action, holder)
		}
	}
	return among(ctx, me, action, h, other, func() error {
		took, err := h.acquire(ctx, me, action, callback)
		if err != nil {
			return err
		}
		defer h.release(took)
		if other != h {
			took, err := other.acquire(ctx, me, action, callback)
			if err != nil {
				return err
			}
			defer other.release(took)
			defer relate(h, other)
		}
		return fn(took)
	})
}
