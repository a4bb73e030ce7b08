package runtimeguard_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// modelStream is a stream, and what other goroutines are doing to it.
type modelStream struct {
	*runtimeguard.Stream
	finish    func() error // ends the submit or the capture that is in progress
	owner     *runtimeguard.Owner
	destroyed bool
}

// model predicts the outcome of every call.
type model struct {
	*rig
	streams   []*modelStream
	capturing *modelStream
	gated     []<-chan error // calls that wait for the capture
	sum       uint32
}

// verdict is the error of a write by a new goroutine.
func (s *modelStream) verdict() error {
	switch {
	case s.destroyed:
		return runtimeguard.ErrDestroyed
	case s.finish != nil || s.owner != nil:
		return runtimeguard.ErrInUse
	}
	return nil
}

func (m *model) write(s *modelStream, call func() error) (succeeded bool) {
	want := s.verdict()
	require.ErrorIs(m, <-async(call), want)
	return want == nil
}

func (m *model) finish(s *modelStream) {
	if s.finish != nil {
		m.ok(s.finish())
		s.finish = nil
	}
	if m.capturing == s {
		for _, result := range m.gated {
			m.ok(<-result)
		}
		m.capturing, m.gated = nil, nil
	}
	s.owner.Release()
	s.owner = nil
}

func (m *model) step(random *rand.Rand) {
	i := random.IntN(len(m.streams))
	switch s := m.streams[i]; random.IntN(10) {
	case 0:
		if m.write(s, func() error { return s.Submit(m.add) }) {
			m.sum++
		}
	case 1:
		if s.verdict() == nil {
			s.finish = m.holdSubmit(s.Stream)
		}
	case 2:
		if s.verdict() == nil && m.capturing == nil {
			s.finish, m.capturing = m.holdCapture(s.Stream, runtimeguard.WithMode(runtimeguard.Mode(random.IntN(3)))), s
		}
	case 3:
		var owner *runtimeguard.Owner
		if m.write(s, func() (err error) { owner, err = s.Claim(); return err }) {
			s.owner = owner
		}
	case 4:
		if m.write(s, func() error { return s.Destroy(m.drv.StreamDestroy) }) {
			s.destroyed = true
		} else if s.destroyed {
			m.streams[i] = &modelStream{Stream: m.stream()}
		}
	case 5:
		result := async(func() error { return m.guard.Outside(m.ctx, "cuCtxSynchronize", m.drv.CtxSynchronize) })
		if require.Equal(m, m.capturing != nil, pending(result)); m.capturing != nil {
			m.gated = append(m.gated, result)
		} else {
			m.ok(<-result)
		}
	case 6:
		want := runtimeguard.Idle
		switch {
		case s == m.capturing:
			want = runtimeguard.Capturing
		case s.finish != nil:
			want = runtimeguard.Busy
		case s.destroyed || m.capturing != nil:
			want = runtimeguard.Unavailable
		}
		synctest.Wait()
		require.Equal(m, want, s.Probe())
	default:
		m.finish(s)
	}
}

func TestStateMachine(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				m := &model{rig: r}
				for range 3 {
					m.streams = append(m.streams, &modelStream{Stream: r.stream()})
				}
				random := rand.New(rand.NewPCG(seed, 0))
				for range 200 {
					m.step(random)
				}
				for _, s := range m.streams {
					m.finish(s)
				}
				assert.Equal(t, m.sum, r.read())
			})
		})
	}
}

// TestFaultAtEachDriverCall fails the first call of a scenario, then its second, and
// so on. The bubble fails the test if anything waits for a lost lock.
func TestFaultAtEachDriverCall(t *testing.T) {
	failed := 0
	for n, injected := 0, true; injected && !t.Failed(); n++ {
		synctest.Test(t, func(t *testing.T) {
			d := gputest.Sim(t)
			r := newRig(t, d, bindWithExchange(d))
			other, before := r.stream(), d.Calls()
			stop := d.FailAfter(n, driver.ErrUnknown)
			err := r.capture(r.s, func(*runtimeguard.Capture) error { return errBody })
			if errors.Is(err, errBody) {
				err = r.captureAndReplay(other)
			}
			stop()
			if injected = d.Calls()-before > n; err != nil {
				failed++
				assert.ErrorIs(t, err, driver.ErrUnknown)
			} else {
				assert.EqualValues(t, 1, r.read())
			}
			assert.False(t, gputest.ThreadIsPinned())
			live := d.Live()
			assert.Zero(t, live.Graphs+live.Execs+live.Captures+live.SwitchedThreads, "call %d: %+v", n+1, live)
			r.ok(<-async(func() error { return other.Wait(r.ctx, d.StreamSynchronize) }))
			r.usable()
		})
	}
	assert.Greater(t, failed, 7)
}

func (r *rig) captureAndReplay(other *runtimeguard.Stream) (err error) {
	g, err := r.s.Capture(r.ctx, func(*runtimeguard.Capture) error {
		return errors.Join(r.s.Submit(r.add), other.Submit(func(uintptr) error { return nil }))
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Destroy(r.drv.GraphDestroy)) }()
	x, err := g.Instantiate(r.ctx, r.drv.GraphInstantiate)
	if err != nil {
		return err
	}
	r.s.Probe()
	return errors.Join(x.UpdateAndLaunch(g, r.s, r.updateAndLaunch), x.Destroy(r.ctx, r.drv.GraphExecDestroy),
		r.s.Wait(r.ctx, r.drv.StreamSynchronize))
}
