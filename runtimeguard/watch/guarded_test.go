package watch_test

import (
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/watchsim"
)

// guarded runs test on two streams of a watched lockedgraph device, and returns the rules reported.
func guarded(t *testing.T, test func(t *testing.T, raw *sim.Driver, s, side *lockedgraph.Stream)) (rules []string) {
	synctest.Test(t, func(t *testing.T) {
		raw := gputest.Sim(t)
		w, err := watch.Start(watch.Options{Source: watchsim.Source(raw), Output: io.Discard})
		require.NoError(t, err)
		device, err := lockedgraph.Open(raw)
		require.NoError(t, err)
		s, err := device.NewStream()
		require.NoError(t, err)
		side, err := device.NewStream()
		require.NoError(t, err)
		test(t, raw, s, side)
		require.NoError(t, device.Close())
		_ = w.Stop()
		for _, f := range w.Findings() {
			t.Log(f)
			rules = append(rules, f.Rule)
		}
	})
	return rules
}

func TestGuardedCapturesAreSilent(t *testing.T) {
	assert.Empty(t, guarded(t, func(t *testing.T, _ *sim.Driver, s, side *lockedgraph.Stream) {
		var wg sync.WaitGroup
		for _, stream := range []*lockedgraph.Stream{s, side} {
			wg.Go(func() {
				for range 50 {
					exec, err := stream.WithCapture(t.Context(), func(*lockedgraph.Capture) error {
						time.Sleep(time.Millisecond) // while the other instantiates, launches and destroys
						return stream.Call(func() {})
					}, lockedgraph.WithMode(lockedgraph.Global))
					if assert.NoError(t, err) {
						assert.NoError(t, errors.Join(exec.Launch(stream), exec.Close()))
					}
				}
			})
		}
		wg.Wait()
	}))
}

func TestWatchdogsForcedEndIsSilent(t *testing.T) {
	assert.Empty(t, guarded(t, func(t *testing.T, _ *sim.Driver, s, side *lockedgraph.Stream) {
		_, err := s.WithCapture(t.Context(), func(c *lockedgraph.Capture) error {
			err := errors.Join(c.Fork(side), side.Call(func() {}))
			time.Sleep(5 * time.Second)
			return err
		}, lockedgraph.WithWatchdog(lockedgraph.Watchdog{Timeout: time.Second, ForceEnd: true}))
		assert.ErrorIs(t, err, lockedgraph.ErrCaptureTimeout)
	}))
}

func TestCallRoundTheGuardIsReported(t *testing.T) {
	assert.Equal(t, []string{ruleid.CaptureProbe}, guarded(t, func(t *testing.T, raw *sim.Driver, s, _ *lockedgraph.Stream) {
		_, err := s.WithCapture(t.Context(), func(*lockedgraph.Capture) error { return raw.CtxSynchronize() })
		assert.Error(t, err)
	}))
}
