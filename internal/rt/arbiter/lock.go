package arbiter

import (
	"context"
	"sync/atomic"
)

// Tag says what a lock is held for. It is below 128, and its meaning is the user's.
type Tag uint8

// Holder is who holds a lock, and for what. G is 0 if nobody does.
type Holder struct {
	G   uint64
	Tag Tag
}

// Lock is an exclusive lock. Its zero value is free. Without contention, taking
// and releasing it are one atomic instruction each.
type Lock struct {
	state atomic.Uint64 // goroutine<<8 | tag<<1 | contended
	queue []*waiter
}

// contended sends Unlock through mu. So while it is set, the holder changes only
// under mu, which is what lets the search for deadlocks trust it.
const contended = 1

func held(g uint64, tag Tag) uint64 { return g<<8 | uint64(tag)<<1 }

// Holder returns who holds the lock now.
func (l *Lock) Holder() Holder {
	s := l.state.Load()
	return Holder{G: s >> 8, Tag: Tag(s) >> 1}
}

// Try takes the lock for goroutine g if it is free.
func (l *Lock) Try(g uint64, tag Tag) bool { return l.state.CompareAndSwap(0, held(g, tag)) }

// Lock waits for the lock. It fails with the context's error, a [*Deadlock] or a [*Stuck].
func (l *Lock) Lock(ctx context.Context, g uint64, tag Tag) error {
	return l.lock(ctx, waiter{g: g, tag: tag})
}

// LockPatiently is Lock that outwaits a stuck capture.
func (l *Lock) LockPatiently(ctx context.Context, g uint64) error {
	return l.lock(ctx, waiter{g: g, patient: true})
}

// LockFirmly is LockPatiently for a caller that cannot go on without the lock. If
// that would deadlock, another goroutine's wait fails instead. The lock's holders
// must not themselves wait firmly.
func (l *Lock) LockFirmly(g uint64) {
	_ = l.lock(context.Background(), waiter{g: g, patient: true, firm: true}) // nothing is left that could fail it
}

func (l *Lock) lock(ctx context.Context, w waiter) error {
	w.lock = l
	mu.Lock()
	for {
		if l.Try(w.g, w.tag) {
			mu.Unlock()
			return nil
		}
		if s := l.state.Load(); s != 0 && l.state.CompareAndSwap(s, s|contended) {
			return new(w).wait(ctx)
		}
	}
}

// Unlock passes the lock to the goroutine that has waited longest, if any. It
// may be called on the holder's behalf.
func (l *Lock) Unlock() {
	if s := l.state.Load(); s&contended != 0 || !l.state.CompareAndSwap(s, 0) {
		l.pass()
	}
}

// TryUnlock is Unlock if nobody waits, for a caller that gives the arguments of its
// Try. It is inlined.
func (l *Lock) TryUnlock(g uint64, tag Tag) bool { return l.state.CompareAndSwap(held(g, tag), 0) }

func (l *Lock) pass() {
	mu.Lock()
	defer mu.Unlock()
	if len(l.queue) == 0 {
		l.state.Store(0)
		return
	}
	next := l.queue[0]
	l.state.Store(held(next.g, next.tag) | contended)
	next.wake(nil)
}
