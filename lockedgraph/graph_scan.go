package lockedgraph

import (
	"errors"
	"slices"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// scan finds out what a graph allocates, and what clusters its kernels have. It asks the
// driver, since a library's work has both too. The caller has the graph's lock.
func (g *Graph) scan(raw uintptr) error {
	if g.scanned {
		return nil
	}
	sum, err := g.summarize(raw)
	if err != nil && !errors.Is(err, driver.ErrNotSupported) {
		return err
	}
	g.scanned = !g.borrowed.Load() // its owner may change it
	g.clusters = nil
	if slices.ContainsFunc(sum.Clusters, func(c Dim3) bool { return c != Dim3{} }) {
		g.clusters = sum.Clusters
	}
	g.noteAllocations(sum.Allocations)
	return nil
}

// summarize spares the driver two questions for each node if all are known to be plain.
func (g *Graph) summarize(raw uintptr) (driver.GraphSummary, error) {
	if g.plain > 0 {
		nodes, err := g.dev.drv.GraphGetNodes(raw, make([]uintptr, 0, g.plain+1))
		if err != nil || len(nodes) == g.plain {
			return driver.GraphSummary{}, err
		}
	}
	return g.dev.drv.GraphSummarize(raw)
}

// clusters has the cluster dimensions of a graph's kernels. It is nil if none has any.
type clusters []Dim3

// checkUpdate refuses an update as the driver should. That succeeds but may keep the old
// clusters, and the kernels then compute something else or do not run.
func (c clusters) checkUpdate(next clusters) error {
	if slices.Equal(c, next) {
		return nil
	}
	return driver.NewError("cuGraphExecUpdate", driver.ErrGraphExecUpdateFailure, "a kernel's cluster dimensions changed")
}

func (c clusters) hash() (h uint64) {
	for _, dims := range c {
		h = scramble(h + 1 + uint64(dims.X)<<8 + uint64(dims.Y)<<24 + uint64(dims.Z)<<40)
	}
	return h
}
