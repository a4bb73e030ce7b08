package runtimeguard

import (
	"context"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// family is the lock of a graph and of all that was made from it: clones,
// executables, and graphs that embed it. The driver links these to each other, so
// a lock for each handle is not enough: destroying one while another thread
// instantiates, clones or destroys a relative crashes the driver.
//
// The user has made no mistake there, so a call waits for its family and is not
// refused. Only launches do without it.
type family struct {
	id   uint64 // two families are locked in this order
	lock arbiter.Lock
	into atomic.Pointer[family] // the family that it has joined; set under both locks
}

var familyIDs atomic.Uint64

func newFamily() *family { return &family{id: familyIDs.Add(1)} }

// kin returns the handle's family now.
func (h *handle) kin() *family {
	first := h.family.Load()
	f := first
	for next := f.into.Load(); next != nil; next = f.into.Load() {
		f = next
	}
	if f != first {
		h.family.Store(f)
	}
	return f
}

// among runs fn while goroutine me has the families of a and b, which may be one handle.
func among(ctx context.Context, me uint64, action arbiter.Tag, a, b *handle, fn func() error) error {
	for {
		if current, err := amongIfCurrent(ctx, me, action, a, a.kin(), b.kin(), fn); current {
			return err
		}
	}
}

// amongIfCurrent gives up if f or g joined another family while it waited.
func amongIfCurrent(ctx context.Context, me uint64, action arbiter.Tag, h *handle, f, g *family, fn func() error) (current bool, err error) {
	if g.id < f.id {
		f, g = g, f
	}
	if f.lock.Holder().G != me {
		if err := f.take(ctx, me, action, h); err != nil {
			return true, err
		}
		defer f.lock.Unlock()
	}
	if g.lock.Holder().G != me {
		if err := g.take(ctx, me, action, h); err != nil {
			return true, err
		}
		defer g.lock.Unlock()
	}
	if f.into.Load() != nil || g.into.Load() != nil {
		return false, nil
	}
	return true, fn()
}

func (f *family) take(ctx context.Context, me uint64, action arbiter.Tag, h *handle) error {
	if f.lock.Try(me, action) {
		return nil
	}
	if err := f.lock.Lock(ctx, me, action); err != nil {
		holder := f.lock.Holder()
		return h.guard.waitFailed(err, ruleid.GraphRace, actions[action], h.name()+" and its relatives",
			&record{action: actions[holder.Tag], g: holder.G})
	}
	return nil
}

// relate makes one family of two. The caller has both, and is done with the driver.
func relate(a, b *handle) {
	switch f, g := a.kin(), b.kin(); {
	case f.id < g.id:
		g.into.Store(f)
	case g.id < f.id:
		f.into.Store(g)
	}
}
