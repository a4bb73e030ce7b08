package lockedgraph_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

const workspace = 64 << 20

// withWorkspace is the body of a capture that passes v to the cell by way of memory
// that the graph allocates, as cuBLAS has one do. More kernels change its topology.
func (r *rig) withWorkspace(size int, cell *lockedgraph.Buffer, v uint32, more ...lockedgraph.Kernel) func(*lockedgraph.Capture) error {
	return func(c *lockedgraph.Capture) error {
		return errors.Join(launches(more...)(c), c.Do(func(stream uintptr) error {
			addr, err := r.drv.MemAllocAsync(size, stream)
			if err != nil {
				return err
			}
			s, scratch := c.Stream(), lockedgraph.DeviceMemory(addr, 4)
			return errors.Join(s.Copy(scratch, cell), s.Launch(r.spin(100*time.Microsecond)), s.Launch(r.add(scratch, v)), s.Copy(cell, scratch),
				r.drv.MemFreeAsync(addr, stream))
		}))
	}
}

func TestCacheCountsWhatItsGraphsAllocate(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{Budget: 1 << 30}, func(t *testing.T, r *cacheRig) {
		run := func(s *lockedgraph.Stream, size, kernels int) (workspaces int64) {
			r.ok(errors.Join(r.cache.Run(r.ctx, s, lockedgraph.CacheAlways, r.withWorkspace(size, r.sum, 10, r.ones(kernels)...)), s.Synchronize()))
			return r.cache.Stats().Bytes / workspace
		}
		assert.EqualValues(t, 1, run(r.s, workspace, 0))
		assert.EqualValues(t, 1, run(r.s, workspace, 1), "one stream's graphs share it")
		assert.EqualValues(t, 2, run(r.s, 2*workspace, 0), "an update can raise it")
		assert.EqualValues(t, 3, run(r.stream(), workspace, 0))
		assert.EqualValues(t, 41, r.read(r.sum))
		r.ok(r.cache.Purge())
		assert.Zero(t, r.cache.Stats().Bytes)
	})
}

func TestCacheLaunchesAGraphThatAllocatesOnAnyStream(t *testing.T) {
	for name, policy := range map[string]lockedgraph.CachePolicy{
		"always": lockedgraph.CacheAlways, "if present": lockedgraph.CacheIfPresent, "never": lockedgraph.CacheNever,
	} {
		t.Run(name, func(t *testing.T) {
			eachCache(t, lockedgraph.CacheConfig{Budget: 1 << 30}, func(t *testing.T, r *cacheRig) {
				const workers, rounds = 4, 5
				g, err := r.s.CaptureGraph(r.ctx, r.withWorkspace(workspace, r.sum, 1))
				r.ok(err)
				streams := []*lockedgraph.Stream{r.s, r.stream(), r.stream(), r.stream()}
				for _, s := range streams[2:] { // so that these have an entry to update
					r.ok(errors.Join(r.cache.Run(r.ctx, s, lockedgraph.CacheAlways, r.withWorkspace(workspace, r.sum, 0)), s.Synchronize()))
				}
				r.inParallel(workers, func(i int) error {
					return repeat(rounds, func(int) error { return r.cache.Launch(g, streams[i], policy) })
				})
				assert.EqualValues(t, workers*rounds, r.read(r.sum), "overlapping launches lose additions")

				other := r.cell()
				r.ok(errOf(g.AddKernel(r.add(other, 1))))
				r.ok(repeat(workers, func(i int) error { return r.cache.Launch(g, streams[i], policy) }))
				assert.EqualValues(t, workers, r.read(other), "the graph's change is seen")
			})
		})
	}
}

func TestWhatAGraphThatAllocatesCannotDoIsExplained(t *testing.T) {
	eachCache(t, lockedgraph.CacheConfig{}, func(t *testing.T, r *cacheRig) {
		g, err := r.s.CaptureGraph(r.ctx, r.withWorkspace(4, r.sum, 1))
		r.ok(errors.Join(err, errOf(g.Instantiate())))
		for _, err := range []error{
			errOf(g.Instantiate()), errOf(g.Clone()), errOf(r.graph(r.spin(0)).AddGraph(g)), r.cache.Launch(g, r.s, lockedgraph.CacheAlways),
		} {
			assert.ErrorIs(t, err, driver.ErrNotSupported)
			assert.ErrorContains(t, err, "a graph that allocates memory")
		}
	})
}
