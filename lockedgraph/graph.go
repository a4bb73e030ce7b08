package lockedgraph

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Graph is a description of work, captured or built node by node. To run it,
// instantiate it.
type Graph struct {
	object
	guarded *runtimeguard.Graph

	// Under the graph's lock.
	held     holdings // what its nodes use
	plain    int      // how many of them are known to allocate nothing and to have no clusters
	scanned  bool     // clusters and memory are up to date
	clusters clusters

	memory atomic.Pointer[graphMemory] // nil until it is known to allocate
	chain  atomic.Int64                // its length, while it is known to be one chain of nodes; else 0
}

// NewGraph makes an empty graph.
func (d *Device) NewGraph() (*Graph, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.release()
	raw, err := d.drv.GraphCreate()
	if err != nil {
		return nil, err
	}
	d.abandon(childKey{graphChild, raw})
	return d.addGraph(raw, holdings{}, false)
}

// AdoptGraph borrows another binding's graph. Close gives it back without
// destroying it, and must come before that binding does. Until then, it should use
// the graph only within [Graph.Do]. Adopting a graph again returns the same Graph.
func (d *Device) AdoptGraph(raw uintptr) (*Graph, error) {
	if raw == 0 {
		return nil, invalid("the graph's handle is 0")
	}
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.release()
	d.adopting.Lock()
	defer d.adopting.Unlock()
	if same, ok := d.child(childKey{graphChild, raw}).(*Graph); ok {
		return same, nil
	}
	return d.addGraph(raw, holdings{}, true)
}

// addGraph takes over raw and held, even if it fails.
func (d *Device) addGraph(raw uintptr, held holdings, borrowed bool) (*Graph, error) {
	g := &Graph{object: object{dev: d, key: childKey{graphChild, raw}}, guarded: d.guard.Graph(raw), held: held}
	g.borrowed.Store(borrowed)
	if err := d.add(g.key, g); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Graph) check() error { return unusable(g == nil || g.dev == nil, graphChild) }

// use runs fn under the graph's lock.
func (g *Graph) use(fn func(raw uintptr) error) error {
	if err := g.check(); err != nil {
		return err
	}
	return g.guarded.Use(fn)
}

// change is use for a call that may add or remove nodes or edges.
func (g *Graph) change(fn func(raw uintptr) error) error {
	return g.use(func(raw uintptr) error {
		g.chain.Store(0)
		g.memory.Load().outdate()
		g.scanned, g.plain = false, 0
		defer func() { g.scanned = false }() // fn may have it scanned, and then go on
		return fn(raw)
	})
}

// Do lends the raw handle to fn, for calls that this package does not wrap. fn has
// the graph to itself, and the device's context is current on its thread. It must
// not keep the handle.
func (g *Graph) Do(fn func(graph uintptr) error) error {
	if fn == nil {
		return errNilFunc
	}
	return g.change(func(raw uintptr) error { return g.dev.current(func() error { return fn(raw) }) })
}

// Keep is [Capture.Keep] for nodes that are added within [Graph.Do].
func (g *Graph) Keep(mem ...Memory) error {
	return g.use(func(uintptr) error { return g.dev.holdMemory(g.held, mem) })
}

// Clone returns an independent copy, with nodes of its own.
func (g *Graph) Clone() (*Graph, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	d := g.dev
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.release()
	var copied uintptr
	var held holdings
	if _, err := g.guarded.Clone(func(raw uintptr) (_ uintptr, err error) {
		if copied, err = d.drv.GraphClone(raw); err == nil {
			held = g.held.share()
		}
		return copied, g.explain(err, raw, "cannot be cloned")
	}); err != nil {
		return nil, err
	}
	d.abandon(childKey{graphChild, copied})
	return d.addGraph(copied, held, false)
}

// WriteDOT describes the graph, with every node's parameters, in Graphviz's DOT language.
func (g *Graph) WriteDOT(w io.Writer) error {
	if w == nil {
		return invalid("the writer is nil")
	}
	var dot []byte
	if err := g.use(func(raw uintptr) (err error) {
		dot, err = g.dev.drv.GraphDebugDotPrint(raw, driver.DotVerbose)
		return err
	}); err != nil {
		return err
	}
	_, err := w.Write(dot)
	return err
}

// Instantiate makes an executable from the graph as it is now. The graph may then
// be changed or closed. It harms no capture, and waits for none.
func (g *Graph) Instantiate() (*Exec, error) { return g.InstantiateWithFlags(0) }

// InstantiateWithFlags is [Graph.Instantiate] with options.
func (g *Graph) InstantiateWithFlags(flags driver.InstantiateFlags) (*Exec, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	d := g.dev
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.release()
	return g.instantiate(flags, false)
}

// instantiate makes an executable for the user, or else for a cache. The caller
// holds a reference to the device.
func (g *Graph) instantiate(flags driver.InstantiateFlags, cached bool) (*Exec, error) {
	d := g.dev
	x := &Exec{object: object{dev: d, key: childKey{kind: execChild}}, cached: cached}
	if cached {
		x.shares.Store(1)
	} else {
		x.source = g
	}
	x.ready.Add(1)
	ready := sync.OnceFunc(x.ready.Done)
	defer ready()
	var err error
	x.guarded, err = g.guarded.Instantiate(context.Background(), func(raw uintptr) (exec uintptr, err error) {
		if err := g.scan(raw); err != nil {
			return 0, err
		}
		x.clusters = g.clusters
		if x.key.raw, err = d.drv.GraphInstantiateWithFlags(raw, flags); err != nil {
			return 0, g.explain(err, raw, "can have only one executable at a time: launch that on each stream, or capture again")
		}
		x.adopt(g)
		return x.key.raw, nil
	})
	ready() // before add, which may wait for a lock that a borrower holds
	if err == nil {
		err = d.add(x.key, x)
	}
	if err != nil {
		return nil, err
	}
	return x, nil
}

// Close destroys the graph, or gives back an adopted one. Its executables live on.
func (g *Graph) Close() error {
	if g == nil || g.dev == nil {
		return nil
	}
	return g.closeWith(g, g.guarded.Destroy, g.dev.drv.GraphDestroy, func() {
		g.closeMemory()
		g.held.release()
	})
}
