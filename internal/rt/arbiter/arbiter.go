// Package arbiter decides whose turn it is: it has the locks on handles, and the
// process-wide gate that a capture holds alone and unsafe calls share.
//
// They differ from package sync's in knowing which goroutine holds them and which
// waits. So a wait can honour a context, is served first come first, can be failed
// when the capture is stuck, and returns an error where it would deadlock.
//
// A goroutine is named by its number from package goid.
package arbiter

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// ErrYield asks a goroutine that waits to close the gate to give up the lock that
// it offered, and to start again.
var ErrYield = errors.New("arbiter: yield the lock and try again")

// Deadlock is the error of a wait that could never end.
type Deadlock struct {
	With uint64 // the goroutine waited for, which in turn waits for the caller
}

func (*Deadlock) Error() string { return "arbiter: deadlock" }

// Stuck is the error of a wait for a capture that was declared stuck.
type Stuck struct {
	Cause error // as given to [Fail]
}

func (*Stuck) Error() string { return "arbiter: the capture is stuck" }

var (
	mu      sync.Mutex // guards the gate, every queue, and waiting
	waiting = map[uint64]*waiter{}
)

type waiter struct {
	g    uint64
	done chan error

	lock *Lock // what it waits for; nil is the gate
	tag  Tag

	closes  bool  // wants the gate to itself
	offers  *Lock // would give this up to resolve a deadlock
	patient bool  // outwaits a stuck capture
}

func (w *waiter) queue() *[]*waiter {
	if w.lock != nil {
		return &w.lock.queue
	}
	return &gate.queue
}

// wake ends the wait. With a nil error the caller has granted what w waits for.
func (w *waiter) wake(err error) {
	q := w.queue()
	i := slices.Index(*q, w)
	*q = slices.Delete(*q, i, i+1)
	delete(waiting, w.g)
	w.done <- err
}

// dismiss ends the wait without a grant, which may unblock those behind it.
func (w *waiter) dismiss(err error) {
	w.wake(err)
	if w.lock == nil {
		advanceGate()
	}
}

// wait queues w and blocks. It is called with mu held, and releases it.
func (w *waiter) wait(ctx context.Context) error {
	w.done = make(chan error, 1)
	*w.queue() = append(*w.queue(), w)
	waiting[w.g] = w
	w.failIfStuck()
	for waiting[w.g] == w {
		cycle := w.pathTo(w.g, map[uint64]bool{})
		if cycle == nil {
			break
		}
		resolve(cycle)
	}
	mu.Unlock()

	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
	}
	err := ctx.Err()
	mu.Lock()
	if waiting[w.g] == w {
		w.dismiss(err)
	}
	mu.Unlock()
	return <-w.done // a grant that came first stands
}

func (w *waiter) failIfStuck() {
	if gate.stuck != nil && !w.patient && (w.lock == nil || w.lock.Holder().G == gate.closer) {
		w.dismiss(&Stuck{Cause: gate.stuck})
	}
}

// blockers returns the goroutines that hold what w waits for.
func (w *waiter) blockers() []uint64 {
	switch {
	case w.lock != nil:
		return []uint64{w.lock.Holder().G}
	case gate.closer != 0:
		return []uint64{gate.closer}
	}
	inside := make([]uint64, 0, len(gate.inside))
	for g := range gate.inside {
		inside = append(inside, g)
	}
	return inside
}

// pathTo returns a chain of waiters from w on, each blocked by the next and the
// last by goroutine g, or nil if there is none.
func (w *waiter) pathTo(g uint64, seen map[uint64]bool) []*waiter {
	for _, b := range w.blockers() {
		if b == g {
			return []*waiter{w}
		}
		if next := waiting[b]; next != nil && !seen[b] {
			seen[b] = true
			if rest := next.pathTo(g, seen); rest != nil {
				return append([]*waiter{w}, rest...)
			}
		}
	}
	return nil
}

// resolve breaks a cycle that its first waiter has just closed. Only a new wait
// can close one, since a grant always goes to a goroutine that then runs.
func resolve(cycle []*waiter) {
	for i, w := range cycle {
		behind := cycle[(i+len(cycle)-1)%len(cycle)]
		switch {
		case w.lock == nil && !w.closes && gate.closer == 0:
			// It waits only out of fairness to a capture that has not begun.
			gate.inside[w.g]++
			w.wake(nil)
			return
		case w.offers != nil && w.offers == behind.lock:
			w.dismiss(ErrYield)
			return
		}
	}
	cycle[0].dismiss(&Deadlock{With: cycle[1%len(cycle)].g})
}
