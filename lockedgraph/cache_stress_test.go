package lockedgraph_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func cacheHeapBytes() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestCacheWithTenThousandStreams(t *testing.T) {
	const streams, batch = 10_000, 100
	// The budget would hold them all, so only reclaiming keeps the cache small.
	eachCache(t, lockedgraph.CacheConfig{Budget: 1 << 40}, func(t *testing.T, r *cacheRig) {
		g := r.graph(r.ones(1)...)
		var heap int64
		var growth []int64 // of the heap, for each 1,000 streams
		var free uint64
		for done := 0; done < streams; done += batch {
			for range batch {
				s := r.stream()
				r.ok(r.cache.Launch(g, s, lockedgraph.CacheAlways))
				r.ok(s.Close()) // perhaps with the launch in flight
			}
			r.ok(errors.Join(r.dev.Synchronize(r.ctx), r.cache.Trim()))
			require.Zero(t, r.counted().Entries)
			if done%1000 == 0 {
				now := cacheHeapBytes()
				growth, heap = append(growth, now-heap), now
			}
			if done == 1000 {
				free, _, _ = r.drv.MemGetInfo()
			}
		}
		assert.EqualValues(t, streams, r.read(r.sum))
		assert.EqualValues(t, streams, r.counted().Reclaimed)
		assert.Zero(t, r.counted().Hits)
		// A leak shows in every stretch. A burst of new threads shows in some, and the
		// watcher's record of destroyed streams, which is bounded, in the first half.
		t.Log("the heap grew by", growth[1:])
		late := slices.Sorted(slices.Values(growth[len(growth)/2:]))
		assert.Less(t, late[1], int64(16_000), "16 bytes a stream would show in the second smallest")
		freeNow, _, err := r.drv.MemGetInfo()
		r.ok(err)
		assert.Less(t, int64(free)-int64(freeNow), int64(64<<20), "the executables would take 1 GB")
		if r.sim != nil {
			assert.LessOrEqual(t, r.sim.Live().Events, 2*batch)
		}
	})
}

// Each launch appends a number of its own to its goroutine's hash, so one that runs
// another's graph, runs twice, is lost or comes out of order changes a result.
func TestCacheNeverRunsAnothersGraph(t *testing.T) {
	const goroutines, total, factor = 16, 100_000, 1_000_003
	for _, updateBusy := range []bool{false, true} {
		t.Run(fmt.Sprint("UpdateBusy=", updateBusy), func(t *testing.T) {
			config := budgetFor(map[bool]int64{false: 64, true: 10}[updateBusy])
			config.UpdateBusy = updateBusy
			eachCache(t, config, func(t *testing.T, r *cacheRig) {
				perGoroutine := total / goroutines
				if testing.Short() || updateBusy && r.sim != nil {
					perGoroutine /= 10
				}
				streams := []*lockedgraph.Stream{r.s, r.stream(), r.stream(), r.stream()} // each shared by four
				cells, want := make([]*lockedgraph.Buffer, goroutines), make([]uint32, goroutines)
				for i := range cells {
					cells[i] = r.cell()
				}
				r.inParallel(goroutines, func(me int) error {
					s, random := streams[me%len(streams)], rand.New(rand.NewPCG(1, uint64(me)))
					return repeat(perGoroutine, func(i int) error {
						kernels := make([]lockedgraph.Kernel, 1+random.IntN(3))
						for k := range kernels {
							v := random.Uint32()
							want[me] = want[me]*factor + v
							kernels[k] = r.kernel("muladd", lockedgraph.Ptr(cells[me]), lockedgraph.Value[uint32](factor), lockedgraph.Value(v))
						}
						err := r.cache.Run(r.ctx, s, lockedgraph.CacheAlways, launches(kernels...))
						if err == nil && i%4 == 0 {
							err = s.Synchronize()
						}
						return err
					})
				})
				for i, cell := range cells {
					assert.Equal(t, want[i], r.read(cell), "goroutine %d", i)
				}
				r.ok(r.cache.Trim())
				stats := r.cache.Stats()
				t.Log(r.cache)
				assert.EqualValues(t, goroutines*perGoroutine, stats.Hits+stats.Misses.Total())
				assert.Positive(t, stats.Hits)
				assert.Equal(t, stats.Misses.Total(), stats.Entries+stats.Evictions)
				assert.LessOrEqual(t, stats.Bytes, config.Budget)
			})
		})
	}
}

// The graphs and the executables become relatives, whose calls the driver needs to take turns.
func TestCacheWithSharedGraphs(t *testing.T) {
	eachCache(t, budgetFor(4), func(t *testing.T, r *cacheRig) {
		const goroutines, graphCount = 8, 6
		var graphs []*lockedgraph.Graph
		for i := range graphCount {
			graphs = append(graphs, r.graph(r.ones(1+i%2)...))
		}
		rounds := r.size(100, 20)
		r.inParallel(goroutines, func(me int) error {
			s := r.stream()
			return repeat(rounds*graphCount, func(i int) error {
				return errors.Join(r.cache.Launch(graphs[(me+i)%graphCount], s, lockedgraph.CacheAlways), s.Synchronize())
			})
		})
		assert.EqualValues(t, goroutines*rounds*9, r.read(r.sum))
	})
}

// The cache against a list in order of use, over seeded random histories.
func TestCacheMatchesAModel(t *testing.T) {
	type entry struct {
		stream *lockedgraph.Stream
		nodes  int
	}
	const room = 4
	for seed := range uint64(20) {
		onSim(t, func(t *testing.T, plain *rig) {
			r, random := withCache(plain, budgetFor(room)), rand.New(rand.NewPCG(seed, 0))
			streams := []*lockedgraph.Stream{r.stream(), r.stream()}
			var model []entry
			for step := range 100 {
				i := random.IntN(len(streams))
				if random.IntN(15) == 0 {
					model = slices.DeleteFunc(model, func(e entry) bool { return e.stream == streams[i] })
					r.ok(streams[i].Close())
					streams[i] = r.stream()
				}
				e := entry{streams[i], 1 + random.IntN(4)}
				require.Equal(t, slices.Contains(model, e), r.settled(e.stream, e.nodes), "seed %d, step %d", seed, step)
				model = append(slices.DeleteFunc(model, func(o entry) bool { return o == e }), e)
				model = model[max(0, len(model)-room):]
				require.Len(t, model, r.sim.Live().Execs)
			}
		})
	}
}

func TestCacheClosesUnderLoad(t *testing.T) {
	for name, closing := range map[string]func(*cacheRig) error{
		"the cache":  func(r *cacheRig) error { return r.cache.Close() },
		"the stream": func(r *cacheRig) error { return r.s.Close() },
		"the device": func(r *cacheRig) error { return r.dev.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			for round := range 30 {
				r := withCache(newRig(t, gputest.Sim(t)), budgetFor(2))
				graphs := []*lockedgraph.Graph{r.graph(r.ones(1)...), r.graph(r.ones(2)...), r.graph(r.ones(3)...)}
				r.inParallel(len(graphs), func(me int) error {
					for i := 0; ; i++ {
						if me == 0 && i == round {
							return closing(r)
						}
						if err := r.cache.Launch(graphs[me], r.s, lockedgraph.CacheAlways); errors.Is(err, lockedgraph.ErrClosed) {
							return nil
						} else if err != nil {
							return err
						}
						runtime.Gosched()
					}
				})
				r.closeAndDrain()
			}
		})
	}
}

// faultAtEachCall runs the scenario with its first driver call failing, then its
// second, and so on. The simulator must be left with nothing.
func faultAtEachCall(t *testing.T, prepare func(r *rig) (scenario func())) {
	for n, reached := 0, true; reached; n++ {
		s := gputest.Sim(t)
		r := newRig(t, s)
		scenario := prepare(r)
		start := s.Calls()
		stop := s.FailAfter(n, driver.ErrUnknown)
		scenario()
		reached = s.Calls() > start+n
		stop()
		_ = r.dev.Close() // which tells of a fault that had no caller
		require.NoError(t, s.Leaks(), "with a fault at call %d", n)
		require.False(t, gputest.ThreadIsPinned())
	}
}

func TestCacheLeaksNothingOnFaults(t *testing.T) {
	faultAtEachCall(t, func(plain *rig) func() {
		r := withCache(plain, budgetFor(2))
		gone := r.stream()
		return func() {
			for i, n := range []int{1, 1, 2, 3, 1} {
				_ = r.cache.Run(r.ctx, []*lockedgraph.Stream{r.s, gone}[i/3], lockedgraph.CacheAlways, launches(r.ones(n)...))
				_ = r.dev.Synchronize(r.ctx)
			}
			_ = gone.Close()
		}
	})
}
