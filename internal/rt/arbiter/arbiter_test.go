package arbiter_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
)

// The tests name goroutines 1, 2, 3 and so on: the arbiter takes any number on trust.

// start runs fn until it returns or blocks.
func start(fn func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	synctest.Wait()
	return result
}

func TestLockServesInOrderOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l arbiter.Lock
		require.True(t, l.Try(1, 7))
		impatient, cancel := context.WithCancel(t.Context())
		second := start(func() error { return l.Lock(t.Context(), 2, 127) })
		gone := start(func() error { return l.Lock(impatient, 3, 0) })
		third := start(func() error { return l.Lock(t.Context(), 4, 0) })
		cancel()
		assert.ErrorIs(t, <-gone, context.Canceled)
		assert.Equal(t, arbiter.Holder{G: 1, Tag: 7}, l.Holder())

		assert.False(t, l.TryUnlock(1, 7))
		l.Unlock()
		assert.False(t, l.Try(1, 0), "a newcomer must not overtake")
		require.NoError(t, <-second)
		assert.Equal(t, arbiter.Holder{G: 2, Tag: 127}, l.Holder())
		l.Unlock()
		require.NoError(t, <-third)
		l.Unlock()
		assert.Zero(t, l.Holder())
	})
}

func TestLongCycleIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks [5]arbiter.Lock // goroutine g holds lock g, and wants the next
		var waits []<-chan error
		for g := uint64(1); g <= 4; g++ {
			require.True(t, locks[g].Try(g, 0))
		}
		for g := uint64(1); g < 4; g++ {
			waits = append(waits, start(func() error { return locks[g+1].Lock(t.Context(), g, 0) }))
		}
		assert.Equal(t, &arbiter.Deadlock{With: 1}, locks[1].Lock(t.Context(), 4, 0))
		for i, wait := range waits {
			locks[i+2].Unlock()
			assert.NoError(t, <-wait)
		}
	})
}

func TestAbandonedCloseLetsThoseBehindItIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.True(t, arbiter.TryEnter(1, arbiter.Everywhere))
		ctx, cancel := context.WithCancel(t.Context())
		closing := start(func() error { return arbiter.Close(ctx, 2, arbiter.Everywhere, nil) })
		behind := start(func() error { return arbiter.Enter(t.Context(), 3, arbiter.Everywhere) })
		assert.Empty(t, behind)
		assert.False(t, arbiter.TryEnter(4, arbiter.Everywhere))
		cancel()
		assert.ErrorIs(t, <-closing, context.Canceled)
		assert.NoError(t, <-behind)
		arbiter.Leave(1, arbiter.Everywhere)
		arbiter.Leave(3, arbiter.Everywhere)
	})
}

func TestFailSparesWhoDoesNotWaitForTheCloser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var closers, others arbiter.Lock
		require.NoError(t, arbiter.Close(t.Context(), 1, arbiter.Everywhere, nil))
		require.True(t, closers.Try(1, 0) && others.Try(2, 0))
		failing := start(func() error { return closers.Lock(t.Context(), 3, 0) })
		spared := start(func() error { return others.Lock(t.Context(), 4, 0) })
		patient := start(func() error { arbiter.EnterPatiently(5, arbiter.Everywhere); return nil })

		cause := errors.New("stuck")
		arbiter.Fail(cause)
		assert.Equal(t, &arbiter.Stuck{Cause: cause}, <-failing)
		assert.Equal(t, &arbiter.Stuck{Cause: cause}, arbiter.Enter(t.Context(), 6, arbiter.Everywhere))
		others.Unlock()
		arbiter.Open()
		assert.NoError(t, errors.Join(<-spared, <-patient))
		arbiter.Leave(5, arbiter.Everywhere)
	})
}

// Waits are cancelled at the very moments when they may be granted. The counters
// are plain, so the race detector checks exclusion too.
func TestExclusionUnderCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l arbiter.Lock
		var underLock, underGate int
		var wg sync.WaitGroup
		for g := uint64(1); g <= 8; g++ {
			wg.Go(func() {
				for i := range 200 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%4)*time.Millisecond)
					switch {
					case g%3 == 0 && l.Lock(ctx, g, 0) == nil:
						underLock++
						time.Sleep(time.Millisecond)
						assert.Equal(t, 1, underLock)
						underLock--
						l.Unlock()
					case g%3 == 1 && arbiter.Close(ctx, g, arbiter.Everywhere, nil) == nil:
						underGate++
						time.Sleep(time.Millisecond)
						assert.Equal(t, 1, underGate)
						underGate--
						arbiter.Open()
					case g%3 == 2 && arbiter.Enter(ctx, g, arbiter.Everywhere) == nil:
						time.Sleep(time.Millisecond)
						assert.Zero(t, underGate)
						arbiter.Leave(g, arbiter.Everywhere)
					}
					cancel()
				}
			})
		}
		wg.Wait()
		assert.Zero(t, l.Holder())
		require.NoError(t, arbiter.Close(t.Context(), 1, arbiter.Everywhere, nil))
		arbiter.Open()
	})
}

func TestAVisitorHoldsUpOnlyItsOwnScope(t *testing.T) {
	const a, b arbiter.Scope = 1, 2
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		require.NoError(t, arbiter.Enter(ctx, 1, a))
		onA := start(func() error { return arbiter.Close(ctx, 2, a, nil) })
		anywhere := start(func() error { return arbiter.Enter(ctx, 3, arbiter.Everywhere) })

		require.True(t, arbiter.TryEnter(4, b))
		arbiter.Leave(4, b)
		require.NoError(t, arbiter.Close(ctx, 4, b, nil))
		assert.True(t, arbiter.TryEnter(1, a), "it is inside already")
		assert.False(t, arbiter.TryEnter(1, b))
		arbiter.Leave(1, a)
		arbiter.Leave(1, a)
		synctest.Wait()
		assert.Empty(t, onA, "captures take turns across scopes")

		arbiter.Open()
		require.NoError(t, <-onA)
		assert.Empty(t, anywhere)
		arbiter.Open()
		require.NoError(t, <-anywhere)
		onB := start(func() error { return arbiter.Close(ctx, 4, b, nil) })
		assert.Empty(t, onB)
		arbiter.Leave(3, arbiter.Everywhere)
		require.NoError(t, <-onB)
		arbiter.Open()
	})
}

func TestAFirmWaiterIsNotTheOneToFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a, b arbiter.Lock
		require.True(t, a.Try(1, 0) && b.Try(2, 0))
		other := start(func() error { defer b.Unlock(); return a.Lock(t.Context(), 2, 0) })
		b.LockFirmly(1)
		assert.Equal(t, &arbiter.Deadlock{With: 1}, <-other)
	})
}
