package arbiter

import (
	"context"
	"maps"
	"slices"
)

// gate is closed by one capture at a time, or else open to any number of calls
// that would break one. Both kinds wait in one queue, so neither starves.
var gate = struct {
	closer uint64         // the goroutine that has closed it, or 0
	stuck  error          // why the closer is not worth waiting for
	inside map[uint64]int // how many times each goroutine has entered
	queue  []*waiter
}{inside: map[uint64]int{}}

func advanceGate() {
	for gate.closer == 0 && len(gate.queue) > 0 {
		switch w := gate.queue[0]; {
		case !w.closes:
			gate.inside[w.g]++
			w.wake(nil)
		case len(gate.inside) == 0:
			gate.closer = w.g
			w.wake(nil)
		default:
			return
		}
	}
}

// Close waits until goroutine g has the gate to itself. offers, which may be nil,
// is a lock that g holds and can give up. Close fails as [Lock.Lock] does, or with [ErrYield].
func Close(ctx context.Context, g uint64, offers *Lock) error {
	mu.Lock()
	if gate.closer == 0 && len(gate.inside) == 0 {
		gate.closer = g
		mu.Unlock()
		return nil
	}
	return (&waiter{g: g, closes: true, offers: offers}).wait(ctx)
}

// Open undoes Close. It may be called on the closer's behalf.
func Open() {
	mu.Lock()
	defer mu.Unlock()
	gate.closer, gate.stuck = 0, nil
	advanceGate()
}

// Fail declares the gate's closer stuck. Until [Open], every wait for the gate,
// or for a lock that the closer holds, ends with a [*Stuck].
func Fail(cause error) {
	mu.Lock()
	defer mu.Unlock()
	gate.stuck = cause
	for _, w := range slices.Collect(maps.Values(waiting)) {
		w.failIfStuck()
	}
}

// Enter waits until the gate is open, and keeps it so until [Leave]. A goroutine
// that is inside, or that is the closer, enters at once. It fails as [Lock.Lock] does.
func Enter(ctx context.Context, g uint64) error { return enter(ctx, g, false) }

// EnterPatiently is Enter for a goroutine that holds nothing, and outwaits even
// a stuck capture.
func EnterPatiently(g uint64) {
	_ = enter(context.Background(), g, true) // with nothing held it is in no cycle, so it cannot fail
}

func enter(ctx context.Context, g uint64, patient bool) error {
	mu.Lock()
	if admit(g) {
		mu.Unlock()
		return nil
	}
	return (&waiter{g: g, patient: patient}).wait(ctx)
}

// TryEnter enters if that needs no wait.
func TryEnter(g uint64) bool {
	mu.Lock()
	defer mu.Unlock()
	return admit(g)
}

func admit(g uint64) bool {
	ok := gate.closer == 0 && len(gate.queue) == 0 || gate.closer == g || gate.inside[g] > 0
	if ok {
		gate.inside[g]++
	}
	return ok
}

// Leave undoes one Enter.
func Leave(g uint64) {
	mu.Lock()
	defer mu.Unlock()
	if gate.inside[g]--; gate.inside[g] == 0 {
		delete(gate.inside, g)
		advanceGate()
	}
}
