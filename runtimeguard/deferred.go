package runtimeguard

import (
	"context"
	"sync"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// deferredWork is the queue behind [Guard.Defer].
type deferredWork struct {
	running arbiter.Lock // held while work is taken from the queue and run

	mu       sync.Mutex
	queue    []func()
	draining bool // a goroutine will see to the queue
}

// Defer is [Guard.Outside] for finalizers and cleanups: it never blocks, even
// inside a capture. fn runs exactly once, soon, on another goroutine, while no
// capture is open. Deferred functions run one at a time, in order. A panic in one
// ends the process, as it would in a finalizer.
func (g *Guard) Defer(fn func()) {
	if fn == nil {
		return
	}
	if g == nil {
		g = new(Guard) // the gate is the process's, so the promise can be kept
	}
	d := &g.deferred
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queue = append(d.queue, fn)
	if !d.draining {
		d.draining = true
		go g.drain()
	}
}

// Flush returns once everything deferred before it has run, and may run some of
// that itself. It waits and fails as [Guard.Outside] does.
func (g *Guard) Flush(ctx context.Context) error {
	const call = "flush"
	return g.Outside(ctx, call, func() error {
		if err := g.runDeferred(ctx); err != nil {
			return g.waitFailed(err, ruleid.CaptureFinalizer, call, "deferred work", nil)
		}
		return nil
	})
}

// drain takes one turn at the gate, so that a steady supply of work cannot keep
// captures out, and leaves the rest to a successor.
func (g *Guard) drain() {
	d := &g.deferred
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.draining = len(d.queue) > 0; d.draining {
			go g.drain()
		}
	}()
	me := goid.Get()
	arbiter.EnterPatiently(me, g.scope)
	defer arbiter.Leave(me, g.scope)
	_ = g.runDeferred(context.Background()) // what it could not run is still queued
}

// runDeferred runs the work that is queued now. The caller is inside the gate.
func (g *Guard) runDeferred(ctx context.Context) error {
	d, me := &g.deferred, goid.Get()
	if d.running.Holder().G != me {
		if err := d.running.Lock(ctx, me, 0); err != nil {
			return err
		}
		defer d.running.Unlock()
	}
	d.mu.Lock()
	n := len(d.queue)
	d.mu.Unlock()
	if n == 0 {
		return nil
	}
	return g.inScope(ctx, me, "deferred call", func() error {
		for range n {
			if fn := d.next(); fn != nil {
				fn()
			}
		}
		return nil
	})
}

// next returns nil if a nested Flush has emptied the queue.
func (d *deferredWork) next() (fn func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.queue) > 0 {
		fn, d.queue[0] = d.queue[0], nil
		d.queue = d.queue[1:]
	}
	return fn
}
