package runtimeguard

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/callsite"
	"github.com/graphvet/graphvet/internal/ruleid"
)

type kind uint8

const (
	streamKind kind = iota
	graphKind
	execKind
)

// What a handle's lock can be held for.
const (
	toSubmit arbiter.Tag = iota
	toLaunch
	toCapture
	toWait
	toProbe
	toClaim
	toUse
	toInstantiate
	toClone
	toUpdate
	toDestroy
)

var actions = [...]string{
	toSubmit: "submit", toLaunch: "launch", toCapture: "capture", toWait: "wait", toProbe: "probe",
	toClaim: "claim", toUse: "use", toInstantiate: "instantiate", toClone: "clone", toUpdate: "update",
	toDestroy: "destroy",
}

// observes reports whether the action leaves a stream's work as it is. Such a
// call takes turns with a writer: neither is at fault.
func observes(action arbiter.Tag) bool { return action == toWait || action == toProbe }

// handle is what streams, graphs and executables have in common.
type handle struct {
	guard     *Guard
	kind      kind
	raw       uintptr
	lock      arbiter.Lock
	callback  atomic.Uint64 // the holder's callback<<16 | the low bits of its goroutine
	destroyed atomic.Pointer[record]
	capture   atomic.Pointer[Capture] // streams only: set before begin, cleared after end
	claim     atomic.Pointer[claim]   // streams only
	family    atomic.Pointer[family]  // graphs and executables only: see kin
}

func (h *handle) base() *handle { return h }

func (h *handle) name() string {
	return fmt.Sprintf("%s %#x", [...]string{"stream", "graph", "executable"}[h.kind], h.raw)
}

func (h *handle) rule() string {
	if h.kind == streamKind {
		return ruleid.StreamWriter
	}
	return ruleid.GraphRace
}

// acquire takes the live handle for goroutine me, which is about to run the code
// at callback. took is false if me already had it, and must not release it.
func (h *handle) acquire(ctx context.Context, me uint64, action arbiter.Tag, callback uintptr) (took bool, err error) {
	if took = h.lock.Try(me, action); !took {
		if took, err = h.contend(ctx, me, action); err != nil {
			return false, err
		}
	}
	if h.destroyed.Load() != nil {
		h.release(took)
		return false, h.refuseDestroyed(action)
	}
	if took {
		h.note(me, callback)
	}
	return took, nil
}

// note says, for reports, what the lock's new holder is about to run. A loop on one
// goroutine skips the store, which costs as much as taking the lock.
func (h *handle) note(me uint64, callback uintptr) {
	if site := uint64(callback)<<16 | me&0xffff; h.callback.Load() != site {
		h.callback.Store(site)
	}
}

func (h *handle) release(took bool) {
	if took {
		h.lock.Unlock()
	}
}

func (h *handle) contend(ctx context.Context, me uint64, action arbiter.Tag) (took bool, err error) {
	holder := h.lock.Holder()
	for ; holder.G == 0; holder = h.lock.Holder() {
		if h.lock.Try(me, action) {
			return true, nil
		}
	}
	switch {
	case holder.G == me:
		return false, nil
	case h.destroyed.Load() != nil:
		return false, h.refuseDestroyed(action)
	case h.guard.queues || action == toCapture:
	case h.claimedBy(me): // the holder only observes, or is about to be refused
	case h.capture.Load() != nil || !observes(action) && !observes(holder.Tag):
		return false, h.refuseInUse(action, holder)
	}
	if err := h.lock.Lock(ctx, me, action); err != nil {
		return false, h.guard.waitFailed(err, h.rule(), actions[action], h.name(), h.holding(h.lock.Holder()))
	}
	return true, nil
}

func (h *handle) claimedBy(g uint64) bool {
	c := h.claim.Load()
	return c != nil && c.by.g == g
}

// holding describes what the holder of the lock is doing.
func (h *handle) holding(holder arbiter.Holder) *record {
	if c := h.capture.Load(); c != nil {
		return c.began
	}
	r := &record{action: actions[holder.Tag], g: holder.G}
	if site := h.callback.Load(); site>>16 != 0 && site&0xffff == holder.G&0xffff {
		r.stack = callsite.At(uintptr(site >> 16))
	}
	return r
}

func (h *handle) refuseInUse(action arbiter.Tag, holder arbiter.Holder) error {
	rule, other := h.rule(), h.holding(holder)
	doing := "is using it"
	if other.action == actions[toCapture] {
		doing = "is capturing on it"
		if action == toWait || action == toLaunch {
			rule = ruleid.CaptureProbe
		}
	}
	return h.guard.refuse(rule, ErrInUse, actions[action], other,
		"%s on %s while goroutine %d %s", actions[action], h.name(), other.g, doing)
}

func (h *handle) refuseDestroyed(action arbiter.Tag) error {
	return h.guard.refuse(ruleid.UseAfterDestroy, ErrDestroyed, actions[action], h.destroyed.Load(),
		"%s on %s, which has been destroyed", actions[action], h.name())
}

// destroy marks the handle dead and calls fn. The table forgets it before the
// driver does, since from then on the value may be another goroutine's new handle.
func (h *handle) destroy(took bool, forget func(), fn func(uintptr) error) error {
	if !took {
		return h.guard.refuse(ruleid.UseAfterDestroy, ErrDeadlock, actions[toDestroy], h.holding(h.lock.Holder()),
			"destroy on %s from inside a call that is still using it", h.name())
	}
	h.destroyed.Store(here(actions[toDestroy]))
	forget()
	return fn(h.raw)
}

// waitFailed turns the arbiter's error into this package's. other may be nil.
func (g *Guard) waitFailed(err error, rule, action, awaited string, other *record) error {
	if stuck, ok := errors.AsType[*arbiter.Stuck](err); ok {
		stopped, _ := errors.AsType[*Violation](stuck.Cause)
		return consequence(stopped, action)
	}
	if d, ok := errors.AsType[*arbiter.Deadlock](err); ok {
		if c := bodyOn(d.With); c != nil {
			other = c.began
		} else if other == nil {
			other = &record{action: "call outside captures", g: d.With}
		}
		return g.refuse(rule, ErrDeadlock, action, other,
			"%s would wait for %s for ever: goroutine %d holds it, and cannot go on until this goroutine does",
			action, awaited, d.With)
	}
	return fmt.Errorf("runtimeguard: %s: waiting for %s: %w", action, awaited, err)
}
