package lockedgraph_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// question is one client's request, which reaches the parts through the context.
type question struct {
	value  uint32
	answer *lockedgraph.Buffer
}

type questionKey struct{}

// answering returns the parts of a step that appends a 7 to each question, in a cell that all share.
func (r *rig) answering() []replayPart {
	shared := r.cell()
	return []replayPart{{
		Prepare: func(ctx context.Context, s *lockedgraph.Stream, _ int) error {
			return s.Launch(r.store(shared, ctx.Value(questionKey{}).(question).value))
		},
		Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error {
			return errors.Join(s.Launch(r.spin(100*time.Microsecond)), s.Launch(r.digit(shared, 7)))
		},
	}, {
		Disabled: true,
		Run: func(ctx context.Context, s *lockedgraph.Stream, _ int) error {
			return s.Copy(ctx.Value(questionKey{}).(question).answer, shared)
		},
	}}
}

func TestReplayOnManyStreamsGivesEachItsOwnResult(t *testing.T) {
	for name, config := range map[string]lockedgraph.ReplayConfig{"graphs": {}, "no graphs": {Disabled: true}} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, r *rig) {
				const clients = 8
				step, requests := withReplayer(r, config, r.answering()...), r.size(50, 6)
				streams, answers, wrong := [clients]*lockedgraph.Stream{}, [clients]*lockedgraph.Buffer{}, [clients]int{}
				for i := range clients {
					streams[i], answers[i] = r.stream(), r.cell()
				}
				r.inParallel(clients, func(i int) error {
					return repeat(requests, func(n int) error {
						q := question{uint32(1000*i + n), answers[i]}
						if err := step.Run(context.WithValue(r.ctx, questionKey{}, q), streams[i], n%2); err != nil {
							return err
						}
						got, err := readOn(streams[i], q.answer)
						if got != 10*q.value+7 {
							wrong[i]++
						}
						return err
					})
				})
				assert.Zero(t, wrong, "wrong answers, by client")
			})
		})
	}
}

func TestReplayOrdersCallsWhateverBecameOfTheLast(t *testing.T) {
	failure := errors.New("from the part")
	for name, spoil := range map[string]func(r *rig, s *lockedgraph.Stream) error{
		"it failed":            func(*rig, *lockedgraph.Stream) error { return failure },
		"it closed its stream": func(_ *rig, s *lockedgraph.Stream) error { return s.Close() },
		"its end was not recorded": func(r *rig, _ *lockedgraph.Stream) error {
			r.sim.FailNext("cuEventRecord", driver.ErrUnknown)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				cell := r.cell()
				step := withReplayer(r, lockedgraph.ReplayConfig{}, replayPart{Run: func(_ context.Context, s *lockedgraph.Stream, key int) error {
					if key == 2 {
						return s.Launch(r.digit(cell, 2))
					}
					r.ok(errors.Join(s.Launch(r.spin(time.Second)), s.Launch(r.digit(cell, 1))))
					return spoil(r, s)
				}})
				if err := step.Run(r.ctx, r.stream(), 1); err != nil {
					assert.ErrorIs(t, err, failure)
				}
				step.steps(2)
				assert.EqualValues(t, 12, r.read(cell))
			})
		})
	}
}

func TestReplayOrdersCallsByGPU(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		same, other := newRig(t, r.drv), newRig(t, gputest.Sim(t))
		rigs := []*rig{r, same, other}
		step := withReplayer(r, lockedgraph.ReplayConfig{}, replayPart{Run: func(_ context.Context, s *lockedgraph.Stream, key int) error {
			return s.Launch(rigs[key].spin(time.Second))
		}})
		start := time.Now()
		r.ok(repeat(len(rigs), func(i int) error { return step.Run(r.ctx, rigs[i].s, i) }))
		r.ok(other.s.Synchronize())
		assert.Equal(t, time.Second, time.Since(start))
		r.ok(same.s.Synchronize())
		assert.Equal(t, 2*time.Second, time.Since(start))
		r.ok(errors.Join(same.dev.Close(), step.Run(r.ctx, r.s, 0), step.Close()))
	})
}
