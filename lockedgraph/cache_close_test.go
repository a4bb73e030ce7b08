package lockedgraph_test

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/runtimeguard"
)

// The cache's own trim waits for the graph, since its executable is a relative of that.
func TestCacheClosesInsideAnyDoDuringATrim(t *testing.T) {
	for name, inside := range map[string]func(r *cacheRig, g *lockedgraph.Graph, fn func() error) error{
		"Graph.Do": func(_ *cacheRig, g *lockedgraph.Graph, fn func() error) error {
			return g.Do(func(uintptr) error { return fn() })
		},
		"Exec.Do": func(r *cacheRig, g *lockedgraph.Graph, fn func() error) error {
			x, err := g.Instantiate()
			r.ok(err)
			return x.Do(func(uintptr) error { return fn() })
		},
		"Stream.Do": func(r *cacheRig, g *lockedgraph.Graph, fn func() error) error {
			var other <-chan error
			err := r.s.Do(func(uintptr) error {
				other = async(func() error { return g.Do(func(uintptr) error { return r.s.Launch(r.spin(0)) }) })
				return fn()
			})
			return errors.Join(err, <-other)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSim(t, func(t *testing.T, plain *rig) {
				r := withCache(plain, lockedgraph.CacheConfig{Budget: 1})
				g := r.graph(r.spin(time.Millisecond))
				r.ok(r.cache.Launch(g, r.s, lockedgraph.CacheAlways))
				r.ok(inside(r, g, func() error {
					time.Sleep(time.Second)
					assert.EqualValues(t, 1, r.cache.Stats().Evictions)
					return r.cache.Close()
				}))
				synctest.Wait()
				r.ok(r.dev.Close())
			}, lockedgraph.OnViolation(runtimeguard.FailTest(t)))
		})
	}
}

func TestAClosedCacheLeavesNothingOnItsStream(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		const caches = 2000
		g := r.graph(r.spin(0))
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		before := heap()
		for range caches {
			cache := new(lockedgraph.Cache)
			r.ok(errors.Join(cache.Launch(g, r.s, lockedgraph.CacheAlways), cache.Close(), r.s.Synchronize()))
		}
		assert.Less(t, (heap()-before)/caches, int64(100), "bytes for each")
	})
}
