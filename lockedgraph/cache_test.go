package lockedgraph_test

import (
	"encoding/json"
	"errors"
	"expvar"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

// cacheRig is a rig with a cache, and a cell for graphs to work on.
type cacheRig struct {
	*rig
	cache *lockedgraph.Cache
	sum   *lockedgraph.Buffer
}

func withCache(r *rig, config lockedgraph.CacheConfig) *cacheRig {
	cache, err := lockedgraph.NewCache(config)
	r.ok(err)
	return &cacheRig{r, cache, r.cell()}
}

func eachCache(t *testing.T, config lockedgraph.CacheConfig, test func(*testing.T, *cacheRig)) {
	each(t, func(t *testing.T, r *rig) { test(t, withCache(r, config)) })
}

// budgetFor is room for n graphs of a few nodes, and not for one more.
func budgetFor(n int64) lockedgraph.CacheConfig {
	return lockedgraph.CacheConfig{Budget: n * 136 << 10}
}

// run runs the kernels through the cache, and reports whether that was a hit.
func (r *cacheRig) run(s *lockedgraph.Stream, kernels ...lockedgraph.Kernel) bool {
	r.Helper()
	before := r.cache.Stats().Hits
	r.ok(r.cache.Run(r.ctx, s, lockedgraph.CacheAlways, launches(kernels...)))
	return r.cache.Stats().Hits > before
}

// settled is run for a chain of n kernels, and waits until the entry is idle.
func (r *cacheRig) settled(s *lockedgraph.Stream, n int) bool {
	r.Helper()
	hit := r.run(s, r.ones(n)...)
	r.ok(s.Synchronize())
	return hit
}

func (r *cacheRig) ones(n int) []lockedgraph.Kernel {
	return slices.Repeat([]lockedgraph.Kernel{r.add(r.sum, 1)}, n)
}

func (r *cacheRig) acquire(g *lockedgraph.Graph, s *lockedgraph.Stream) *lockedgraph.Lease {
	r.Helper()
	l, err := r.cache.Acquire(g, s, lockedgraph.CacheAlways)
	r.ok(err)
	return l
}

// counted returns the statistics without the estimate of bytes.
func (r *cacheRig) counted() lockedgraph.CacheStats {
	stats := r.cache.Stats()
	stats.Bytes = 0
	return stats
}

// stall keeps the stream's later work from starting until release is called.
func (r *cacheRig) stall(s *lockedgraph.Stream) (release func()) {
	r.ok(s.Do(func(raw uintptr) error {
		release = gputest.Block(r, r.drv, raw)
		return nil
	}))
	return release
}

type (
	cacheStats  = lockedgraph.CacheStats
	cacheMisses = lockedgraph.CacheMisses
)

func TestCacheHitsOnTheSameStream(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		for d := range uint32(3) {
			assert.Equal(t, d > 0, r.run(r.s, r.digit(r.sum, d+1), r.digit(r.sum, d+4)))
			r.ok(r.s.Synchronize())
		}
		assert.EqualValues(t, 142536, r.read(r.sum))
		assert.Equal(t, cacheStats{Hits: 2, Misses: cacheMisses{NewTopology: 1}, Updates: 2, Entries: 1}, r.counted())
	})
}

func TestCacheMissesAcrossStreams(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		other := r.stream()
		release := r.stall(r.s)
		r.run(r.s, r.ones(1)...)
		assert.False(t, r.settled(other, 1), "and it is not held up by the first stream's launch")
		assert.True(t, r.settled(other, 1))
		release()
		assert.EqualValues(t, 3, r.read(r.sum))
		assert.Equal(t, cacheMisses{NewTopology: 1, OtherStream: 1}, r.counted().Misses)
	})
}

func TestCacheIsNotFooledByARecycledHandle(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		handles := map[uintptr]bool{}
		for range 10 {
			raw, err := r.drv.StreamCreate(driver.StreamNonBlocking)
			r.ok(err)
			handles[raw] = true
			s, err := r.dev.Adopt(raw)
			r.ok(err)
			assert.False(t, r.settled(s, 1))
			r.ok(r.drv.StreamDestroy(raw)) // behind the cache's back
		}
		assert.Less(t, len(handles), 10)
	})
}

func TestCacheTellsTopologiesApart(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		side := r.stream()
		// Three nodes and two edges each time: a chain, a fork and a join.
		shapes := []string{"mmm", "mFms", "FmsJm"}
		for range 2 {
			for _, shape := range shapes {
				r.ok(r.cache.Run(r.ctx, r.s, lockedgraph.CacheAlways, func(c *lockedgraph.Capture) (err error) {
					for _, op := range shape {
						err = errors.Join(err, map[rune]func() error{
							'm': func() error { return r.s.Launch(r.add(r.sum, 1)) },
							's': func() error { return side.Launch(r.add(r.sum, 1)) },
							'F': func() error { return c.Fork(side) },
							'J': func() error { return c.Join(side) },
						}[op]())
					}
					return err
				}))
				r.ok(r.s.Synchronize())
			}
		}
		assert.EqualValues(t, 18, r.read(r.sum))
		assert.Equal(t, cacheStats{Hits: 3, Misses: cacheMisses{NewTopology: 3}, Updates: 3, Entries: 3}, r.counted())
	})
}

// The cache knows a chain of Stream.Launch without asking the driver.
func TestCacheKnowsAChainHoweverItWasMade(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		hits := func(g *lockedgraph.Graph) bool {
			l, err := r.cache.Acquire(g, r.s, lockedgraph.CacheAlways)
			r.ok(errors.Join(err, l.Release()))
			return l.Hit()
		}
		g := r.graph(r.ones(5)...)
		assert.False(t, hits(g))
		clone, err := g.Clone()
		r.ok(err)
		assert.True(t, hits(clone))
		r.ok(errOf(g.AddEmpty()))
		assert.False(t, hits(g))

		filled, err := r.s.CaptureGraph(r.ctx, func(c *lockedgraph.Capture) error {
			return errors.Join(launches(r.ones(5)...)(c), r.s.Fill(r.sum, 0))
		})
		r.ok(err)
		assert.False(t, hits(filled))
		assert.Equal(t, lockedgraph.CacheMisses{NewTopology: 3}, r.cache.Stats().Misses)
	})
}

func TestCacheAndBusyEntries(t *testing.T) {
	for updateBusy, want := range map[bool]cacheStats{
		false: {Hits: 1, Misses: cacheMisses{NewTopology: 1, Busy: 4}, Updates: 1, Entries: 5},
		true:  {Hits: 5, Misses: cacheMisses{NewTopology: 1}, Updates: 5, Entries: 1},
	} {
		t.Run(fmt.Sprint("UpdateBusy=", updateBusy), func(t *testing.T) {
			eachCache(t, lockedgraph.CacheConfig{UpdateBusy: updateBusy}, func(t *testing.T, r *cacheRig) {
				release := r.stall(r.s)
				for d := range uint32(5) {
					r.run(r.s, r.digit(r.sum, d+1))
				}
				release()
				r.ok(r.s.Synchronize())
				assert.True(t, r.run(r.s, r.digit(r.sum, 6)))
				assert.EqualValues(t, 123456, r.read(r.sum), "each launch ran its own graph")
				assert.Equal(t, want, r.counted())
			})
		})
	}
}

func TestCacheLeaseExcludesOthers(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{UpdateBusy: true}, func(t *testing.T, r *cacheRig) {
		r.run(r.s, r.digit(r.sum, 1))
		g := r.graph(r.digit(r.sum, 3))
		held := r.acquire(g, r.s)
		assert.True(t, held.Hit())
		r.ok(g.Close())
		assert.False(t, r.run(r.s, r.digit(r.sum, 2)))
		r.ok(<-async(held.Launch))
		require.ErrorIs(t, held.Launch(), lockedgraph.ErrClosed)
		r.ok(held.Release())

		unused := r.acquire(r.graph(r.digit(r.sum, 9)), r.s)
		r.ok(unused.Release())
		require.ErrorIs(t, unused.Launch(), lockedgraph.ErrClosed)
		assert.True(t, r.run(r.s, r.digit(r.sum, 4)))
		assert.EqualValues(t, 1234, r.read(r.sum))
	})
}

func TestCacheRefusedUpdateIsAMiss(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		filled := r.cell()
		for v := range byte(3) {
			r.settled(r.s, 1)
			r.ok(r.cache.Run(r.ctx, r.s, lockedgraph.CacheAlways, func(*lockedgraph.Capture) error { return r.s.Fill(filled, v) }))
			r.ok(r.s.Synchronize())
		}
		assert.EqualValues(t, 3, r.read(r.sum))
		assert.EqualValues(t, 0x02020202, r.read(filled))
		assert.Equal(t, cacheStats{Hits: 4, Misses: cacheMisses{NewTopology: 1, Refused: 1}, Updates: 9, Entries: 2}, r.counted(),
			"from then on each graph finds the entry that fits it")
	})
}

func TestCacheDoesNotFillWithRefusers(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		r := withCache(plain, lockedgraph.CacheConfig{})
		r.sim.Inject(func(c sim.Call) error {
			if c.Name == "cuGraphExecUpdate" {
				return driver.ErrGraphExecUpdateFailure
			}
			return nil
		})
		for range 50 {
			assert.False(t, r.settled(r.s, 1))
		}
		r.ok(r.cache.Trim())
		assert.EqualValues(t, 8, r.counted().Entries)
		assert.EqualValues(t, 50, r.read(r.sum))
	})
}

func TestCacheEvictsInOrderOfUse(t *testing.T) {
	eachCache(t, budgetFor(3), func(t *testing.T, r *cacheRig) {
		var hits []bool
		for _, n := range []int{1, 2, 3, 1, 4, 1, 3, 4, 2, 3, 4, 1} {
			hits = append(hits, r.settled(r.s, n))
			assert.LessOrEqual(t, r.cache.Stats().Bytes, budgetFor(3).Budget)
		}
		assert.Equal(t, []bool{false, false, false, true, false, true, true, true, false, true, true, false}, hits)
		assert.EqualValues(t, 3, r.counted().Evictions)
	})
}

func TestCacheNeverEvictsABusyEntry(t *testing.T) {
	eachCache(t, budgetFor(2), func(t *testing.T, r *cacheRig) {
		other := r.stream()
		release := r.stall(r.s)
		r.run(r.s, r.ones(1)...)
		r.settled(other, 1)
		r.run(r.s, r.ones(2)...)
		assert.EqualValues(t, 1, r.counted().Evictions, "the idle entry goes, though the busy one is older")
		r.run(r.s, r.ones(3)...)
		r.run(r.s, r.ones(4)...)
		r.ok(r.cache.Trim())
		assert.EqualValues(t, 4, r.counted().Entries)
		assert.Greater(t, r.cache.Stats().Bytes, budgetFor(2).Budget)

		release()
		r.ok(r.s.Synchronize())
		r.ok(r.cache.Trim())
		assert.LessOrEqual(t, r.cache.Stats().Bytes, budgetFor(2).Budget)
		assert.True(t, r.settled(r.s, 3))
		assert.True(t, r.settled(r.s, 4))
	})
}

func TestCacheShrinksByItself(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		r := withCache(plain, budgetFor(1))
		gone, release := r.stream(), r.sim.Hold()
		r.run(gone, r.ones(1)...)
		r.run(r.s, r.ones(1)...)
		r.run(r.s, r.ones(2)...)
		r.ok(gone.Close())
		time.Sleep(time.Second + time.Nanosecond) // not at the very moment of a trim
		assert.Equal(t, 3, r.sim.Live().Execs)

		release()
		time.Sleep(time.Second)
		assert.Equal(t, 1, r.sim.Live().Execs)
		assert.Equal(t, cacheStats{Misses: cacheMisses{NewTopology: 2, OtherStream: 1}, Evictions: 1, Reclaimed: 1, Entries: 1}, r.counted())
		calls := r.sim.Calls()
		time.Sleep(time.Second)
		assert.Equal(t, calls, r.sim.Calls(), "and then it rests")
	})
}

func TestCacheBudgetIsPerDevice(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		a := withCache(plain, budgetFor(1))
		b := withCache(newRig(t, gputest.Sim(t)), lockedgraph.CacheConfig{})
		b.cache = a.cache
		assert.Equal(t, []bool{false, false, true, true}, []bool{a.settled(a.s, 1), b.settled(b.s, 1), a.settled(a.s, 1), b.settled(b.s, 1)})
		require.ErrorIs(t, a.cache.Launch(a.graph(a.ones(1)...), b.s, lockedgraph.CacheAlways), lockedgraph.ErrInvalidArgument)
		b.ok(b.dev.Close())
		assert.EqualValues(t, 1, a.counted().Entries)
		assert.True(t, a.settled(a.s, 1))
	})
}

func TestCachePolicies(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		for i, policy := range []lockedgraph.CachePolicy{
			lockedgraph.CacheNever, lockedgraph.CacheIfPresent, lockedgraph.CacheAlways, lockedgraph.CacheIfPresent, lockedgraph.CacheNever,
		} {
			r.ok(r.cache.Run(r.ctx, r.s, policy, launches(r.digit(r.sum, uint32(i+1)))))
			r.ok(r.s.Synchronize())
		}
		assert.EqualValues(t, 12345, r.read(r.sum))
		assert.Equal(t, cacheStats{Hits: 1, Misses: cacheMisses{NewTopology: 2}, Bypassed: 2, Updates: 1, Entries: 1}, r.counted())
		if r.sim != nil {
			assert.Equal(t, 1, r.sim.Live().Execs)
		}
	})
}

func TestCacheBreaksNoCapture(t *testing.T) {
	eachMode(t, func(t *testing.T, plain *rig, mode lockedgraph.CaptureOption) {
		r := withCache(plain, budgetFor(2))
		other, gone := r.stream(), r.stream()
		graphs := []*lockedgraph.Graph{r.graph(r.ones(1)...), r.graph(r.ones(2)...), r.graph(r.ones(3)...)}
		r.run(r.s, r.ones(1)...)
		r.run(gone, r.ones(1)...)
		x, err := r.s.WithCapture(r.ctx, func(c *lockedgraph.Capture) error {
			// Hits, misses, evictions and reclaiming, of the capturing stream's entry too.
			return errors.Join(r.s.Launch(r.add(r.sum, 100)), r.cache.Trim(), <-async(func() error {
				return errors.Join(gone.Close(), repeat(6, func(i int) error {
					return errors.Join(r.cache.Launch(graphs[i/2], other, lockedgraph.CacheAlways), other.Synchronize())
				}))
			}), r.cache.Purge())
		}, mode)
		r.ok(err)
		r.ok(x.Launch(r.s))
		assert.EqualValues(t, 114, r.read(r.sum))
		assert.Positive(t, r.counted().Evictions)
	})
}

func TestCacheNeitherProbesNorWaits(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		r := withCache(plain, budgetFor(1))
		g, s := r.graph(r.ones(1)...), r.stream()
		defer r.sim.Hold()()
		defer r.sim.Observe(func(c sim.Call) {
			assert.NotRegexp(t, "Synchronize|cuStream(Query|GetId|IsCapturing)|cuMemFree", c.Name)
		})()
		r.ok(repeat(3, func(int) error { return r.cache.Launch(g, s, lockedgraph.CacheAlways) }))
		r.ok(errors.Join(s.Close(), r.cache.Trim(), r.cache.Purge(), r.cache.Close()))
		assert.Zero(t, r.sim.Live().Execs)
	})
}

func TestCacheInstantiationHoldsUpNobody(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		r := withCache(plain, lockedgraph.CacheConfig{})
		slow, g, gate := r.stream(), r.graph(r.ones(1)...), make(chan struct{})
		stop := r.sim.Observe(func(c sim.Call) {
			if c.Name == "cuGraphInstantiateWithFlags" {
				<-gate
			}
		})
		stuck := async(func() error { return r.cache.Launch(g, slow, lockedgraph.CacheAlways) })
		synctest.Wait()
		stop()
		assert.False(t, r.settled(r.s, 1))
		assert.True(t, r.settled(r.s, 1))
		assert.Empty(t, stuck)
		close(gate)
		r.ok(<-stuck)
	})
}

func TestCacheErrorsAreNotMisses(t *testing.T) {
	for _, call := range []string{
		"cuGraphGetNodes", "cuGraphGetEdges", "cuEventQuery", "cuGraphExecUpdate", "cuGraphInstantiateWithFlags", "cuGraphLaunch", "cuEventRecord",
	} {
		t.Run(call, func(t *testing.T) {
			onSim(t, func(t *testing.T, plain *rig) {
				r := withCache(plain, lockedgraph.CacheConfig{})
				if call != "cuGraphInstantiateWithFlags" {
					r.settled(r.s, 1)
				}
				g, before := r.graph(r.ones(1)...), r.counted().Misses
				r.ok(g.Do(lentNothing)) // so that the driver is asked for the topology
				r.sim.FailNext(call, driver.ErrOutOfMemory)
				require.ErrorIs(t, r.cache.Launch(g, r.s, lockedgraph.CacheAlways), driver.ErrOutOfMemory)
				assert.Equal(t, before, r.counted().Misses)
				r.ok(r.s.Synchronize())
				r.settled(r.s, 1)
				assert.True(t, r.settled(r.s, 1))
				assert.EqualValues(t, 1, r.counted().Entries, "no entry was left leased")
			})
		})
	}
}

func TestCachePurgeLetsMemoryGo(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		r := withCache(plain, lockedgraph.CacheConfig{})
		temporary := r.cell()
		r.run(r.s, r.add(temporary, 1))
		r.ok(errors.Join(temporary.Close(), r.dev.Synchronize(r.ctx)))
		assert.Equal(t, 2, r.sim.Live().DeviceAllocs)
		r.ok(errors.Join(r.cache.Purge(), r.dev.Synchronize(r.ctx)))
		assert.Equal(t, 1, r.sim.Live().DeviceAllocs)
		assert.False(t, r.settled(r.s, 1))
	})
}

func TestCacheClose(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		g := r.graph(r.ones(1)...)
		release := r.stall(r.s)
		r.run(r.s, r.ones(1)...)
		held := r.acquire(g, r.s)
		r.acquire(g, r.s) // and is never ended
		r.ok(errors.Join(r.cache.Close(), r.cache.Close(), r.cache.Trim(), r.cache.Purge()))
		require.ErrorIs(t, held.Launch(), lockedgraph.ErrClosed)
		require.ErrorIs(t, r.cache.Launch(g, r.s, lockedgraph.CacheAlways), lockedgraph.ErrClosed)
		release()
		assert.EqualValues(t, 1, r.read(r.sum))
		assert.Zero(t, r.cache.Stats().Bytes)
	})
}

func TestCacheMisuse(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		r := withCache(plain, lockedgraph.CacheConfig{})
		g, closed, closedGraph := r.graph(r.ones(1)...), r.stream(), r.graph(r.ones(1)...)
		r.ok(errors.Join(closed.Close(), closedGraph.Close()))
		_, budgetErr := lockedgraph.NewCache(lockedgraph.CacheConfig{Budget: -1})
		var none *lockedgraph.Cache
		for _, err := range []error{
			budgetErr, none.Launch(g, r.s, 0), r.cache.Launch(nil, r.s, 0), r.cache.Launch(g, nil, 0), r.cache.Launch(g, r.s, 9),
			r.cache.Run(r.ctx, r.s, 0, nil), new(lockedgraph.Lease).Launch(),
		} {
			require.ErrorIs(t, err, lockedgraph.ErrInvalidArgument)
		}
		require.ErrorIs(t, r.cache.Launch(g, closed, 0), lockedgraph.ErrClosed)
		require.ErrorIs(t, r.cache.Launch(closedGraph, r.s, 0), lockedgraph.ErrClosed)
		assert.Zero(t, r.cache.Stats())
		r.ok(errors.Join(none.Close(), new(lockedgraph.Cache).Launch(g, r.s, 0)))
	})
}

func TestCacheSurvivesAPanickingHandler(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		r := withCache(plain, lockedgraph.CacheConfig{})
		l, err := r.cache.Acquire(r.graph(r.ones(1)...), r.s, lockedgraph.CacheAlways)
		r.ok(err)
		assert.Panics(t, func() {
			_, _ = r.s.CaptureGraph(r.ctx, func(*lockedgraph.Capture) error { return l.Launch() })
		})
		assert.True(t, r.settled(r.s, 1), "the lease was given back")
	}, lockedgraph.OnViolation(runtimeguard.Panic))
}

func TestCacheIsAnExpvar(t *testing.T) {
	onSim(t, func(t *testing.T, plain *rig) {
		r := withCache(plain, lockedgraph.CacheConfig{})
		r.settled(r.s, 1)
		r.settled(r.s, 1)
		var vars expvar.Map
		vars.Set("cache", r.cache)
		var got map[string]cacheStats
		r.ok(json.Unmarshal([]byte(vars.String()), &got))
		assert.Equal(t, r.cache.Stats(), got["cache"])
		assert.Contains(t, vars.String(), `"hits":1`)
	})
}
