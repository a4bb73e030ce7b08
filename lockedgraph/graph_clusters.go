package lockedgraph

import (
	"errors"
	"slices"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// The driver's update of an executable succeeds without changing its kernels' clusters,
// and the kernels then compute something else, or do not run. A library's kernels have
// clusters too, so they are read from the graph and compared before each update.

// clusters has the cluster dimensions of a graph's kernels. It is nil if none has any.
type clusters []Dim3

// readClusters returns the graph's clusters. The caller has the graph's lock.
func (g *Graph) readClusters(raw uintptr) (clusters, error) {
	if !g.clustersKnown {
		all, err := g.dev.drv.GraphGetClusters(raw)
		if err != nil && !errors.Is(err, driver.ErrNotSupported) {
			return nil, err
		}
		if !slices.ContainsFunc(all, func(c Dim3) bool { return c != Dim3{} }) {
			all = nil
		}
		g.clusters, g.clustersKnown = all, !g.borrowed.Load() // its owner may change it
	}
	return g.clusters, nil
}

// checkClusters refuses an update as the driver should. The caller has the graph's lock.
func (x *Exec) checkClusters(g *Graph, raw uintptr) error {
	next, err := g.readClusters(raw)
	if err == nil && !slices.Equal(x.clusters, next) {
		return driver.NewError("cuGraphExecUpdate", driver.ErrGraphExecUpdateFailure, "a kernel's cluster dimensions changed")
	}
	return err
}

func (c clusters) hash() (h uint64) {
	for _, dims := range c {
		h = scramble(h + 1 + uint64(dims.X)<<8 + uint64(dims.Y)<<24 + uint64(dims.Z)<<40)
	}
	return h
}
