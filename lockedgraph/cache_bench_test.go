package lockedgraph_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
)

func benchCache(b *testing.B, config lockedgraph.CacheConfig) *cacheRig {
	return withCache(newRig(b, gputest.GPU(b)), config)
}

// BenchmarkCacheFourStreams is the time until four streams have each run 10 ms of work.
func BenchmarkCacheFourStreams(b *testing.B) {
	r := benchCache(b, lockedgraph.CacheConfig{})
	streams := []*lockedgraph.Stream{r.s, r.stream(), r.stream(), r.stream()}
	g, shared := r.graph(r.spin(10*time.Millisecond)), r.exec(r.spin(10*time.Millisecond))
	onAll := func(launch func(*lockedgraph.Stream) error) func(func(func() error)) {
		return func(timed func(func() error)) {
			timed(func() error {
				return errors.Join(repeat(len(streams), func(i int) error { return launch(streams[i]) }), r.dev.Synchronize(r.ctx))
			})
		}
	}
	contest(b, 1,
		rival{"shared", onAll(func(s *lockedgraph.Stream) error { return shared.UpdateAndLaunch(g, s) })},
		rival{"cache", onAll(func(s *lockedgraph.Stream) error { return r.cache.Launch(g, s, lockedgraph.CacheAlways) })})
}

// BenchmarkCacheHit is the host's time from a freshly captured graph of 64 kernels
// to its launch being queued, or only to an executable that is ready. The rival
// "driver" is the least that any cache could do: the bare update and launch. After a
// Do, the cache has to ask the driver for the topology.
func BenchmarkCacheHit(b *testing.B) {
	for _, changed := range []int{0, 8, 64} {
		for _, until := range []string{"launch", "ready"} {
			b.Run(fmt.Sprintf("changed=%d/until=%s", changed, until), func(b *testing.B) {
				r := benchCache(b, lockedgraph.CacheConfig{})
				fresh := func(use func(g *lockedgraph.Graph, timed func(func() error))) func(func(func() error)) {
					v := uint32(0)
					return func(timed func(func() error)) {
						v++
						kernels := r.ones(64)
						for i := range changed {
							kernels[i] = r.add(r.sum, v)
						}
						g := r.graph(kernels...)
						use(g, timed)
						r.ok(errors.Join(g.Close(), r.s.Synchronize()))
					}
				}
				launch := func(timed func(func() error), fn func() error) {
					if until == "launch" {
						timed(fn)
					} else {
						r.ok(fn())
					}
				}
				raw := newBare(r.rig)
				exec, err := raw.capture()
				r.ok(err)
				defer func() { r.ok(r.drv.GraphExecDestroy(exec)) }()
				hit := func(cache *lockedgraph.Cache, lent bool) func(func(func() error)) {
					return fresh(func(g *lockedgraph.Graph, timed func(func() error)) {
						if lent {
							r.ok(g.Do(func(uintptr) error { return nil }))
						}
						var l *lockedgraph.Lease
						timed(func() (err error) { l, err = cache.Acquire(g, r.s, lockedgraph.CacheAlways); return err })
						launch(timed, l.Launch)
					})
				}
				contest(b, 1, rival{"instantiate", fresh(func(g *lockedgraph.Graph, timed func(func() error)) {
					var x *lockedgraph.Exec
					timed(func() (err error) { x, err = g.Instantiate(); return err })
					launch(timed, func() error { return x.Launch(r.s) })
					r.ok(r.s.Synchronize())
					timed(x.Close)
				})}, rival{"hit", hit(r.cache, false)}, rival{"hit-after-Do", hit(new(lockedgraph.Cache), true)}, rival{"driver", fresh(func(g *lockedgraph.Graph, timed func(func() error)) {
					r.ok(g.Do(func(graph uintptr) error {
						timed(func() error { return r.drv.GraphExecUpdate(exec, graph) })
						launch(timed, func() error { return r.drv.GraphLaunch(exec, raw.stream) })
						return r.drv.StreamSynchronize(raw.stream)
					}))
				})})
			})
		}
	}
}

// BenchmarkCachePipelined is the time for each step of a loop that captures 64
// kernels with new arguments, launches them, and waits only after 200 steps.
func BenchmarkCachePipelined(b *testing.B) {
	const steps = 200
	for _, work := range []time.Duration{0, 200 * time.Microsecond} { // for the device, on top of the kernels
		b.Run(fmt.Sprint("work=", work), func(b *testing.B) {
			waiting := benchCache(b, lockedgraph.CacheConfig{})
			updating := withCache(waiting.rig, lockedgraph.CacheConfig{UpdateBusy: true})
			loop := func(r *cacheRig, policy lockedgraph.CachePolicy) func(func(func() error)) {
				return func(timed func(func() error)) {
					timed(func() error {
						return errors.Join(repeat(steps, func(i int) error {
							kernels := append(slices.Repeat([]lockedgraph.Kernel{r.add(r.sum, uint32(i))}, 63), r.spin(work))
							return r.cache.Run(r.ctx, r.s, policy, launches(kernels...))
						}), r.s.Synchronize())
					})
				}
			}
			contest(b, steps, rival{"uncached", loop(waiting, lockedgraph.CacheNever)},
				rival{"default", loop(waiting, lockedgraph.CacheAlways)}, rival{"UpdateBusy", loop(updating, lockedgraph.CacheAlways)})
			b.ReportMetric(float64(waiting.cache.Stats().Entries), "default-entries")
			b.ReportMetric(float64(updating.cache.Stats().Entries), "UpdateBusy-entries")
		})
	}
}

// BenchmarkCacheLookup is a hit without its launch, in a cache of 100 entries and in
// one of 10,000. The large one is asked for 100 of its entries, and for all in turn.
// The "driver" rivals make the same updates with no cache.
func BenchmarkCacheLookup(b *testing.B) {
	const shapes, perRound = 10, 10_000
	small := benchCache(b, lockedgraph.CacheConfig{Budget: 1 << 40})
	large := withCache(small.rig, lockedgraph.CacheConfig{Budget: 1 << 40})
	var graphs []*lockedgraph.Graph
	for n := range shapes {
		graphs = append(graphs, small.graph(small.ones(n+1)...))
	}
	var streams []*lockedgraph.Stream
	for range 10_000 / shapes {
		streams = append(streams, small.stream())
	}
	lookups := func(r *cacheRig, entries int) func(func(func() error)) {
		round := func() error {
			return repeat(perRound, func(i int) error {
				l, err := r.cache.Acquire(graphs[i%shapes], streams[i%entries/shapes], lockedgraph.CacheAlways)
				return errors.Join(err, l.Release())
			})
		}
		r.ok(round())
		return func(timed func(func() error)) { timed(round) }
	}
	updates := bareUpdates(small.rig, shapes, 10_000)
	medians(b, perRound, []rival{
		{"100", lookups(small, 100)}, {"100-of-10000", lookups(large, 100)}, {"10000", lookups(large, 10_000)},
		{"driver-100", updates(100)}, {"driver-10000", updates(10_000)},
	})
}

// bareUpdates makes n executables, of chains of 1 to shapes kernels. A round is n
// updates, of the first inUse of them in turn.
func bareUpdates(r *rig, shapes, n int) func(inUse int) func(func(func() error)) {
	raw, graphs, execs := newBare(r), make([]uintptr, shapes), make([]uintptr, n)
	r.ok(repeat(shapes, func(i int) (err error) {
		graphs[i], err = raw.record(func(stream uintptr) error {
			return repeat(i+1, func(int) error { return r.drv.LaunchKernel(raw.kernel, stream) })
		})
		return err
	}))
	r.ok(repeat(n, func(i int) (err error) {
		execs[i], err = r.drv.GraphInstantiate(graphs[i%shapes])
		return err
	}))
	r.Cleanup(func() {
		r.ok(repeat(n, func(i int) error { return r.drv.GraphExecDestroy(execs[i]) }))
		r.ok(repeat(shapes, func(i int) error { return r.drv.GraphDestroy(graphs[i]) }))
	})
	return func(inUse int) func(func(func() error)) {
		return func(timed func(func() error)) {
			timed(func() error {
				return repeat(n, func(i int) error { return r.drv.GraphExecUpdate(execs[i%inUse], graphs[i%shapes]) })
			})
		}
	}
}
