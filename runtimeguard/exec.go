package runtimeguard

import (
	"context"
	"slices"

	"github.com/graphvet/graphvet/internal/rt/callsite"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Exec is an executable graph that takes one call at a time. Get it from
// [Guard.Exec] or [Graph.Instantiate].
// It takes turns with its relatives: see [Graph].
type Exec struct {
	handle
	// Under the lock: the last update, and the goroutines that have updated the
	// executable and not launched it since, oldest first.
	updated  record
	updaters []uint64
}

// maxUpdaters bounds the memory taken by goroutines that update and never launch.
const maxUpdaters = 1024

func (x *Exec) valid() bool { return x != nil && x.guard != nil }

// Use lends the executable to fn, for a call that has no method here. It is
// refused while another goroutine's call is in progress.
func (x *Exec) Use(fn func(exec uintptr) error) error {
	if !x.valid() {
		return errNilHandle
	}
	return x.use(fn)
}

// Launch lends the executable and the stream to fn, which launches the one on the
// other. It is refused as a submit is, and also inside the stream's own capture,
// which a launch would break. If the caller has updated the executable, and
// another goroutine did so after it, Launch fails with [ErrUpdateLost].
func (x *Exec) Launch(s *Stream, fn func(exec, stream uintptr) error) error {
	if !x.valid() || !s.valid() {
		return errNilHandle
	}
	if fn == nil {
		return errNilFunc
	}
	me, callback := goid.Get(), callsite.Entry(fn)
	if bodyOn(me) == nil && s.lock.Try(me, toLaunch) { // the common case, kept flat as in Submit
		if s.plain(me) && x.lock.Try(me, toLaunch) {
			if x.destroyed.Load() == nil && len(x.updaters) == 0 {
				s.note(me, callback)
				x.note(me, callback)
				defer func() {
					if !x.lock.TryUnlock(me, toLaunch) {
						x.lock.Unlock()
					}
					if !s.lock.TryUnlock(me, toLaunch) {
						s.lock.Unlock()
					}
				}()
				return fn(x.raw, s.raw)
			}
			x.lock.Unlock()
		}
		s.lock.Unlock()
	}
	return x.launchSlowly(s, me, fn)
}

func (x *Exec) launchSlowly(s *Stream, me uint64, fn func(exec, stream uintptr) error) error {
	callback := callsite.Entry(fn)
	var t turn
	if err := s.enter(&t, me, toLaunch, callback); err != nil {
		return err
	}
	defer s.leave(&t)
	took, err := x.acquire(context.Background(), me, toLaunch, callback)
	if err != nil {
		return err
	}
	defer x.release(took)
	if len(x.updaters) > 0 && x.dropUpdater(me) && x.updated.g != me {
		return x.guard.refuse(ruleid.UpdateLaunch, ErrUpdateLost, actions[toLaunch], &x.updated,
			"launch on %s, which goroutine %d updated after this goroutine did; update and launch in one step",
			x.name(), x.updated.g)
	}
	return fn(x.raw, s.raw)
}

// Update lends the executable and the graph to fn, which updates the one from the
// other. If goroutines share the executable, use [Exec.UpdateAndLaunch].
func (x *Exec) Update(g *Graph, fn func(exec, graph uintptr) error) error {
	if !x.valid() || !g.valid() {
		return errNilHandle
	}
	if fn == nil {
		return errNilFunc
	}
	return x.withGraph(g, callsite.Entry(fn), func(me uint64) error {
		if err := fn(x.raw, g.raw); err != nil {
			return err
		}
		x.noteUpdate(me, callsite.Entry(fn))
		if len(x.updaters) == maxUpdaters {
			x.updaters = slices.Delete(x.updaters, 0, 1)
		}
		x.updaters = append(x.updaters, me)
		return nil
	})
}

// UpdateAndLaunch lends all three handles to fn, which updates the executable and
// launches it. Nobody else's update can come between the two.
func (x *Exec) UpdateAndLaunch(g *Graph, s *Stream, fn func(exec, graph, stream uintptr) error) error {
	if !x.valid() || !g.valid() || !s.valid() {
		return errNilHandle
	}
	if fn == nil {
		return errNilFunc
	}
	callback := callsite.Entry(fn)
	var t turn
	if err := s.enter(&t, goid.Get(), toLaunch, callback); err != nil {
		return err
	}
	defer s.leave(&t)
	return x.withGraph(g, callback, func(me uint64) error {
		x.noteUpdate(me, callback) // first, since fn can fail after its update
		return fn(x.raw, g.raw, s.raw)
	})
}

func (x *Exec) withGraph(g *Graph, callback uintptr, fn func(me uint64) error) error {
	return x.withOther(context.Background(), &g.handle, toUpdate, callback, func(bool) error { return fn(goid.Get()) })
}

func (x *Exec) noteUpdate(me uint64, callback uintptr) {
	x.updated = record{action: actions[toUpdate], g: me, stack: append(x.updated.stack[:0], callsite.At(callback)...)}
	x.dropUpdater(me)
}

func (x *Exec) dropUpdater(g uint64) (found bool) {
	i := slices.Index(x.updaters, g)
	if i >= 0 {
		x.updaters = slices.Delete(x.updaters, i, i+1)
	}
	return i >= 0
}

// Destroy calls fn to destroy the executable, and refuses every later use of x,
// whatever fn returns. Unguarded, that can break a capture of any stream, so it
// runs as in [Guard.Relaxed].
func (x *Exec) Destroy(ctx context.Context, fn func(exec uintptr) error) error {
	if !x.valid() {
		return errNilHandle
	}
	if fn == nil {
		return errNilFunc
	}
	return x.guard.Relaxed(ctx, actions[toDestroy], func() error {
		return x.with(ctx, toDestroy, callsite.Entry(fn), func(took bool) error {
			return x.destroy(took, func() { x.guard.execs.forget(x) }, fn)
		})
	})
}
