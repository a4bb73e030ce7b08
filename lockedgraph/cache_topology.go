package lockedgraph

import "sync"

// topology sums up a graph's nodes, the edges between them, and its kernels' clusters.
//
// It leaves out the nodes' types. No launch relies on it: an update refuses a graph
// that does not fit.
type topology struct {
	nodes, edges int
	hash         uint64
}

// estimatedBytes fits the device memory that executables took on an H100, from 1
// to 512 kernel nodes.
func (t topology) estimatedBytes() int64 { return 112<<10 + 2560*int64(t.nodes) }

// topologyReader has the buffers for reading one, so that a lookup allocates none.
type topologyReader struct {
	nodes, from, to []uintptr
	positions       map[uintptr]int // filled on demand
}

var topologyReaders = sync.Pool{New: func() any { return &topologyReader{positions: map[uintptr]int{}} }}

func (g *Graph) topology() (topology, error) {
	if n := g.chain.Load(); n > 0 {
		return chainOf(int(n)), nil
	}
	r := topologyReaders.Get().(*topologyReader)
	defer topologyReaders.Put(r)
	var clustered clusters
	if err := g.use(func(raw uintptr) (err error) {
		if err := g.scan(raw); err != nil {
			return err
		}
		clustered = g.clusters
		if r.nodes, err = g.dev.drv.GraphGetNodes(raw, r.nodes); err == nil {
			r.from, r.to, err = g.dev.drv.GraphGetEdges(raw, r.from, r.to)
		}
		return err
	}); err != nil {
		return topology{}, err
	}
	clear(r.positions)
	t := topology{nodes: len(r.nodes), hash: clustered.hash()}
	var from, to int
	for i := range r.from {
		from, to = r.position(r.from[i], from), r.position(r.to[i], to)
		t.link(from, to)
	}
	return t, nil
}

// chainOf is the topology of n nodes that run one after another.
func chainOf(n int) topology {
	t := topology{nodes: n}
	for i := range n - 1 {
		t.link(i, i+1)
	}
	return t
}

// link adds an edge. The hash is a sum, as edges come in no promised order.
func (t *topology) link(from, to int) {
	t.edges++
	t.hash += scramble(uint64(from)<<32 | uint64(to))
}

// position finds a node. In a chain it is the one after the previous edge's.
func (r *topologyReader) position(node uintptr, near int) int {
	for i := near; i < min(near+2, len(r.nodes)); i++ {
		if r.nodes[i] == node {
			return i
		}
	}
	if len(r.positions) == 0 {
		for i, n := range r.nodes {
			r.positions[n] = i
		}
	}
	return r.positions[node]
}

// scramble makes every bit of the result depend on every bit of x.
func scramble(x uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * odd
	x = (x ^ x>>29) * odd
	return x ^ x>>32
}
