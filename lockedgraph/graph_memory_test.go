package lockedgraph_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/lockedgraph"
)

func (r *rig) reservedForGraphs() int64 {
	n, err := r.drv.DeviceGraphMemReserved()
	r.ok(err)
	return int64(n)
}

// graphOwners launch a graph that allocates, and return what has its executable.
var graphOwners = map[string]func(r *rig, body func(*lockedgraph.Capture) error) io.Closer{
	"Exec": func(r *rig, body func(*lockedgraph.Capture) error) io.Closer {
		x, err := r.s.WithCapture(r.ctx, body)
		r.ok(errors.Join(err, x.Launch(r.s)))
		return x
	},
	"Cache": func(r *rig, body func(*lockedgraph.Capture) error) io.Closer {
		cache := new(lockedgraph.Cache)
		r.ok(cache.Run(r.ctx, r.s, lockedgraph.CacheAlways, body))
		return cache
	},
	"Device": func(r *rig, body func(*lockedgraph.Capture) error) io.Closer {
		x, err := r.s.WithCapture(r.ctx, body)
		r.ok(errors.Join(err, x.Launch(r.s)))
		return r.dev
	},
	"Replayer": func(r *rig, _ func(*lockedgraph.Capture) error) io.Closer {
		step := withReplayer(r, lockedgraph.ReplayConfig{}, replayPart{Run: func(_ context.Context, s *lockedgraph.Stream, _ int) error {
			b, err := s.Alloc(workspace)
			return errors.Join(err, s.Fill(b.Slice(0, 4), 0), s.Free(b))
		}})
		step.steps(0, 0)
		return step
	},
}

func TestClosingGivesBackWhatGraphsAllocated(t *testing.T) {
	for name, launch := range graphOwners {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, r *rig) {
				owner := launch(r, r.withWorkspace(workspace, r.cell(), 1))
				r.ok(r.s.Synchronize())
				assert.GreaterOrEqual(t, r.reservedForGraphs(), int64(workspace))
				r.ok(owner.Close())
				if name == "Exec" { // whose Close waits for nothing
					r.ok(r.dev.Synchronize(r.ctx))
				}
				assert.Zero(t, r.reservedForGraphs())
			})
		})
		t.Run(name+" in flight", func(t *testing.T) {
			onSim(t, func(t *testing.T, r *rig) {
				body := r.withWorkspace(workspace, r.cell(), 1)
				r.ok(r.s.Launch(r.spin(time.Second)))
				r.ok(launch(r, body).Close())
				time.Sleep(2 * time.Second)
				assert.Zero(t, r.reservedForGraphs())
			})
		})
	}
}

func TestGraphMemoryIsVisibleEvenInACapture(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		x := graphOwners["Exec"](r, r.withWorkspace(workspace, r.cell(), 1))
		r.ok(errOf(r.s.CaptureGraph(r.ctx, func(*lockedgraph.Capture) error {
			bytes, err := r.dev.GraphMemory()
			assert.GreaterOrEqual(t, bytes, int64(workspace))
			return errors.Join(err, r.s.Launch(r.spin(0)))
		}, lockedgraph.WithMode(lockedgraph.Global))))
		r.ok(errors.Join(x.Close(), r.dev.Synchronize(r.ctx)))
		bytes, err := r.dev.GraphMemory()
		r.ok(err)
		assert.Zero(t, bytes)
	})
}

func TestCacheCountsSmallWorkspacesAsTheDriverDoes(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		const clients = 8
		var streams [clients]*lockedgraph.Stream
		var cells [clients]*lockedgraph.Buffer
		for i := range clients {
			streams[i], cells[i] = r.stream(), r.cell()
		}
		r.inParallel(clients, func(i int) error {
			return repeat(r.size(50, 3), func(int) error {
				body := r.withWorkspace(4096, cells[i], 1, r.spin(time.Millisecond))
				return errors.Join(r.cache.Run(r.ctx, streams[i], lockedgraph.CacheAlways, body), streams[i].Synchronize())
			})
		})
		stats := r.cache.Stats()
		t.Logf("the cache counts %d bytes, and the driver holds %d", stats.Bytes, r.reservedForGraphs())
		assert.Greater(t, stats.Bytes, r.reservedForGraphs()*3/4, "the driver may have a step or two to spare")
		assert.Zero(t, stats.Evictions, "the default budget holds them")
	})
}

func TestCacheKeepsGraphMemoryWithinItsBudget(t *testing.T) {
	const budget = 2*workspace + workspace/2
	eachCache(t, lockedgraph.CacheConfig{Budget: budget}, func(t *testing.T, r *cacheRig) {
		streams := []*lockedgraph.Stream{r.s, r.stream(), r.stream(), r.stream()}
		cells := []*lockedgraph.Buffer{r.sum, r.cell(), r.cell(), r.cell()}
		r.ok(r.s.Launch(r.spin(200 * time.Millisecond))) // so that the launches are in flight together, and cannot share
		start := r.event()
		r.ok(start.Record(r.s))
		for i, s := range streams {
			r.ok(errors.Join(s.Wait(start), r.cache.Run(r.ctx, s, lockedgraph.CacheAlways, r.withWorkspace(workspace, cells[i], 1))))
		}
		t.Logf("the cache counts %d bytes, and the driver holds %d", r.cache.Stats().Bytes, r.reservedForGraphs())
		assert.GreaterOrEqual(t, r.cache.Stats().Bytes, r.reservedForGraphs())
		r.ok(errors.Join(r.dev.Synchronize(r.ctx), r.cache.Trim()))
		assert.EqualValues(t, 2, r.cache.Stats().Entries)
		assert.LessOrEqual(t, r.reservedForGraphs(), int64(budget))
	})
}
