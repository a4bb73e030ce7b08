package arbiter

import (
	"context"
	"maps"
	"slices"
)

// Scope is the device that a capture or a gated call concerns.
type Scope uintptr

// Everywhere is the scope of one that may concern any device.
const Everywhere Scope = 0

func (s Scope) overlaps(other Scope) bool {
	return s == other || s == Everywhere || other == Everywhere
}

// visitor is a goroutine that is inside the gate, for one scope.
type visitor struct {
	g     uint64
	scope Scope
}

// gate is closed by one capture at a time, and nobody enters meanwhile. A capture
// waits only for the visitors of its own scope: a visitor may be waiting for its
// device's work, which must not hold up another device. Both kinds wait in one
// queue, so neither starves.
var gate = struct {
	closer uint64          // the goroutine that has closed it, or 0
	stuck  error           // why the closer is not worth waiting for
	inside map[visitor]int // how many times each has entered
	queue  []*waiter
}{inside: map[visitor]int{}}

// visitors appends the goroutines that keep a capture of the scope from beginning.
func visitors(list []uint64, scope Scope) []uint64 {
	for v := range gate.inside {
		if v.scope.overlaps(scope) {
			list = append(list, v.g)
		}
	}
	return list
}

// gateBlockers returns the goroutines that keep w from passing the gate.
func (w *waiter) gateBlockers() (list []uint64) {
	if gate.closer != 0 {
		list = append(list, gate.closer)
	}
	if w.closes {
		return visitors(list, w.scope)
	}
	var seen []Scope
	for _, ahead := range gate.queue {
		if ahead == w || w.urgent {
			break
		}
		if ahead.closes && ahead.scope.overlaps(w.scope) && !slices.Contains(seen, ahead.scope) {
			list, seen = visitors(list, ahead.scope), append(seen, ahead.scope)
		}
	}
	return list
}

// pass lets w through if nothing blocks it.
func (w *waiter) pass() bool {
	switch {
	case gate.closer != 0 || len(w.gateBlockers()) > 0:
		return false
	case w.closes:
		gate.closer = w.g
	default:
		gate.inside[visitor{w.g, w.scope}]++
	}
	return true
}

func advanceGate() {
	for i := 0; gate.closer == 0 && i < len(gate.queue); {
		if w := gate.queue[i]; w.pass() {
			w.wake(nil)
		} else {
			i++
		}
	}
	alertNextCloser()
}

// alertNextCloser has the capture that is next in line stay awake for its turn.
// Waking a thread takes about as long as a capture, and the gate would stand idle meanwhile.
func alertNextCloser() {
	if gate.closer != 0 && len(gate.queue) > 0 {
		if w := gate.queue[0]; w.closes && !w.alerted {
			w.alerted = true
			w.done <- errNext
		}
	}
}

// Close waits until goroutine g may capture in the scope. offers, which may be nil,
// is a lock that g holds and can give up. Close fails as [Lock.Lock] does, or with [ErrYield].
func Close(ctx context.Context, g uint64, scope Scope, offers *Lock) error {
	return waiter{g: g, scope: scope, closes: true, offers: offers}.passOrWait(ctx)
}

func (w waiter) passOrWait(ctx context.Context) error {
	mu.Lock()
	if w.admit() {
		mu.Unlock()
		return nil
	}
	return new(w).wait(ctx)
}

// admit is pass for a newcomer, who enters at once if it has the right already.
func (w *waiter) admit() bool {
	v := visitor{w.g, w.scope}
	if !w.closes && (gate.closer == w.g || gate.inside[v] > 0 || gate.inside[visitor{w.g, Everywhere}] > 0) {
		gate.inside[v]++
		return true
	}
	return w.pass()
}

// Open undoes Close. It may be called on the closer's behalf.
func Open() {
	mu.Lock()
	defer mu.Unlock()
	gate.closer, gate.stuck = 0, nil
	advanceGate()
}

// TakeOver makes goroutine g the closer in place of a stuck one, and the holder of
// the locks, which that one held.
func TakeOver(g uint64, locks ...*Lock) {
	mu.Lock()
	defer mu.Unlock()
	gate.closer = g
	for _, l := range locks {
		l.state.Store(held(g, l.Holder().Tag) | contended)
	}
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

// Enter waits until the gate is open, and keeps captures of the scope out until
// [Leave]. A goroutine that is inside for the scope, or that is the closer, enters
// at once. It fails as [Lock.Lock] does.
func Enter(ctx context.Context, g uint64, scope Scope) error {
	return waiter{g: g, scope: scope}.passOrWait(ctx)
}

// EnterPatiently is Enter for a goroutine that holds nothing, and outwaits even
// a stuck capture.
func EnterPatiently(g uint64, scope Scope) {
	// With nothing held it is in no cycle, so it cannot fail.
	_ = waiter{g: g, scope: scope, patient: true}.passOrWait(context.Background())
}

// TryEnter enters if that needs no wait.
func TryEnter(g uint64, scope Scope) bool {
	mu.Lock()
	defer mu.Unlock()
	return (&waiter{g: g, scope: scope}).admit()
}

// Leave undoes one Enter.
func Leave(g uint64, scope Scope) {
	mu.Lock()
	defer mu.Unlock()
	v := visitor{g, scope}
	if gate.inside[v]--; gate.inside[v] == 0 {
		delete(gate.inside, v)
		advanceGate()
	}
}
