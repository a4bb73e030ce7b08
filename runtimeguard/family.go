package runtimeguard

import (
	"context"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/arbiter"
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
		first, second := a.kin(), b.kin()
		if second.id < first.id {
			first, second = second, first
		}
		current := true
		err := first.with(ctx, me, action, a, func() error {
			return second.with(ctx, me, action, a, func() error {
				if current = first.into.Load() == nil && second.into.Load() == nil; !current {
					return nil // one joined another family while we waited
				}
				return fn()
			})
		})
		if current {
			return err
		}
	}
}

func (f *family) with(ctx context.Context, me uint64, action arbiter.Tag, h *handle, fn func() error) error {
	if f.lock.Holder().G == me {
		return fn()
	}
	if !f.lock.Try(me, action) {
		if err := f.lock.Lock(ctx, me, action); err != nil {
			holder := f.lock.Holder()
			return h.guard.waitFailed(err, ruleid.GraphRace, actions[action], h.name()+" and its relatives",
				&record{action: actions[holder.Tag], g: holder.G})
		}
	}
	defer f.lock.Unlock()
	return fn()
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
