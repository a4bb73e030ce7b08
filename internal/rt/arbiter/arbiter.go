// Package arbiter decides whose turn it is: it has the locks on handles, and the
// process-wide gate that keeps captures apart from each other and from unsafe calls.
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
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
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
	g     uint64
	done  chan error
	ended *atomic.Bool

	lock *Lock // what it waits for; nil is the gate
	tag  Tag

	scope   Scope // at the gate
	closes  bool  // wants the gate to itself
	offers  *Lock // would give this up to resolve a deadlock
	patient bool  // outwaits a stuck capture
	firm    bool  // another waiter is failed to resolve a deadlock
	urgent  bool  // need not let earlier captures go first
	alerted bool  // has been sent errNext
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
	w.ended.Store(true)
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
	w.done = make(chan error, 2) // errNext, and the outcome
	w.ended = new(atomic.Bool)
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
	alertNextCloser()
	mu.Unlock()

	for cancelled := ctx.Done(); ; {
		select {
		case err := <-w.done:
			if err != errNext { //nolint:errorlint // a signal, never wrapped
				return err
			}
			w.spin()
		case <-cancelled:
			cancelled = nil
			err := ctx.Err()
			mu.Lock()
			if waiting[w.g] == w { // a grant that came first stands
				w.dismiss(err)
			}
			mu.Unlock()
		}
	}
}

// errNext tells a waiter that its turn is about to come.
var errNext = errors.New("arbiter: next in line")

// spins is about 200 µs, or two captures of 64 kernels. It is a count because a
// test's clock may stand still.
const spins = 400_000

// spin stays on the processor until the wait has ended, or for a short while.
func (w *waiter) spin() {
	if runtime.GOMAXPROCS(0) > 2 { // with fewer, it would keep everything else from running
		for i := 0; i < spins && !w.ended.Load(); i++ {
		}
	}
}

func (w *waiter) failIfStuck() {
	if gate.stuck != nil && !w.patient && (w.lock == nil || w.lock.Holder().G == gate.closer) {
		w.dismiss(&Stuck{Cause: gate.stuck})
	}
}

// blockers returns the goroutines that hold what w waits for.
func (w *waiter) blockers() []uint64 {
	if w.lock != nil {
		return []uint64{w.lock.Holder().G}
	}
	return w.gateBlockers()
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
		behind, ahead := cycle[(i+len(cycle)-1)%len(cycle)], cycle[(i+1)%len(cycle)]
		switch {
		case w.lock == nil && !w.closes && ahead.g != gate.closer:
			// It waits only out of fairness to a capture that has not begun.
			w.urgent = true
			advanceGate()
			return
		case w.offers != nil && w.offers == behind.lock:
			w.dismiss(ErrYield)
			return
		}
	}
	i := max(slices.IndexFunc(cycle, func(w *waiter) bool { return !w.firm }), 0)
	cycle[i].dismiss(&Deadlock{With: cycle[(i+1)%len(cycle)].g})
}
