package detect

import (
	"cmp"
	"slices"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/host"
)

// work is what a node does at each launch. It is shared, and so never changed once its call has returned.
type work struct {
	by      side
	kind    event.Work
	touches []touch
	module  *module
	event   uint64
	child   *structure
	objects []goObject

	allocates, frees *allocation // of the kind graphMemory
}

// goObject is Go memory that a copy reads or writes.
type goObject struct {
	addr   uint64
	object host.Object
}

type node struct {
	handle    uint64 // 0 if it is not known, as after a capture
	after     []int  // the nodes that it follows; the slice is shared
	work      *work  // nil if it has been removed, or its call failed
	off       bool   // it is switched off
	forgotten bool   // its work may have been replaced
}

func (n *node) runs() bool { return n.work != nil && !n.off && !n.forgotten }

// structure is the nodes of a graph or an executable, oldest first.
type structure struct {
	nodes []node
	// loose is set if there may be edges or nodes that are not known.
	loose bool
	// origin is the capture that made it, unless there is a report against that.
	origin *capture
}

func (s *structure) clone() structure {
	return structure{slices.Clone(s.nodes), s.loose, s.origin}
}

// append adds the nodes of another, with no edge between the two.
func (s *structure) append(other *structure) {
	offset := len(s.nodes)
	for _, n := range other.nodes {
		n.after = slices.Clone(n.after)
		for i := range n.after {
			n.after[i] += offset
		}
		s.nodes = append(s.nodes, n)
	}
	s.loose = s.loose || other.loose || offset > 0
}

// forgetUnnamed is for a change to a node that could be any of those of its kind with no
// handle. Better to miss an access than to invent one.
func (s *structure) forgetUnnamed(kind event.Work) {
	for i := range s.nodes {
		if n := &s.nodes[i]; n.handle == 0 && n.work != nil && (kind == event.OtherWork || n.work.kind == kind) {
			n.forgotten = true
		}
	}
}

// place is where a node is.
type place struct {
	graph *object[graph]
	index int
}

// newWork describes the node that the call makes, in the capture if there is one.
func (d *Detector) newWork(c *event.Call, in *capture) *work {
	w := &work{by: sideOf(c), kind: c.Work(), event: c.Event}
	if c.Module != 0 {
		w.module = cmp.Or(d.modules[c.Module], new(module))
		d.modules[c.Module] = w.module
	}
	if child := d.graphs.objects[c.Child]; child != nil {
		w.child = new(child.state.clone())
	}
	for i := range c.Accesses {
		var t touch
		if t.memory = d.resolve(c, &c.Accesses[i], &t.access); t.memory == nil {
			d.checkGoMemory(c, w, &c.Accesses[i], in)
			continue
		}
		if t.span = t.memory.spanAt(c.Accesses[i].Addr); t.span != nil && in != nil {
			t.span.usedBy = in
		}
		w.touches = append(w.touches, t)
	}
	return w
}

// checkGoMemory looks at an address that no CUDA call has allocated or registered. A copy
// may use a Go object for as long as the program keeps that alive.
func (d *Detector) checkGoMemory(c *event.Call, w *work, a *event.Access, in *capture) {
	if a.Stray || d.memory.find(a.Addr) != nil {
		return
	}
	where, _ := c.Ask(event.GoMemory, a.Addr, 0, func() (uint64, bool) {
		where := host.Locate(a.Addr)
		return uint64(where), where != host.Elsewhere
	})
	switch where := host.Place(where); {
	case where == host.Elsewhere:
	case where == host.Heap && w.kind == event.Copy:
		o := goObject{addr: a.Addr}
		if c.Live {
			o.object = host.Follow(a.Addr)
		}
		w.objects = append(w.objects, o)
	case in != nil:
		d.report(goMemory(w.by, a), in.String(), w.by.as("Captured"), in.side())
	default:
		d.report(goMemory(w.by, a), "", w.by.as("Node made"))
	}
}

// nodesChanged takes in a successful call that changes the nodes or edges of a graph.
func (d *Detector) nodesChanged(c *event.Call) {
	g := d.graphOf(c)
	switch trait := c.API.Trait; {
	case g == nil && (trait == event.SetsNode || trait == event.DropsNode):
		for _, g := range d.graphs.objects {
			g.state.forgetUnnamed(c.Work())
		}
		for _, cp := range d.captures {
			cp.forgetUnnamed(c.Work())
		}
	case g == nil || g.destroyed != nil:
	case trait == event.AddsNode:
		n := node{handle: c.Out, work: d.newWork(c, nil)}
		for _, from := range c.From {
			d.addEdge(g, from, &n)
		}
		if c.Addr != 0 && c.Size != 0 {
			n.work.allocates = &allocation{base: c.Addr, size: c.Size, kind: graphMemory, context: c.Context, made: sideOf(c)}
			d.memory.add(n.work.allocates)
		}
		d.nodes[c.Out] = place{g, len(g.state.nodes)}
		g.state.nodes = append(g.state.nodes, n)
		if child := d.graphs.objects[c.Child]; child != nil {
			g.state.sources = append(g.state.sources, &child.life)
		}
	case trait == event.ListsNodes:
		d.nameNodes(g, c.Nodes)
	case trait == event.AddsEdges, trait == event.DropsEdges:
		for i := range min(len(c.From), len(c.Nodes)) {
			from, to := d.nodes[c.From[i]], d.nodeIn(g, c.Nodes[i])
			switch {
			case to == nil:
				g.state.loose = true
			case trait == event.AddsEdges:
				d.addEdge(g, c.From[i], to)
			case from.graph == g:
				to.after = slices.DeleteFunc(slices.Clone(to.after), func(i int) bool { return i == from.index })
			}
		}
	case d.nodeIn(g, c.Node) == nil:
	case trait == event.SetsNode:
		n := d.nodeIn(g, c.Node)
		n.work, n.forgotten = d.newWork(c, nil), false
	case trait == event.DropsNode:
		*d.nodeIn(g, c.Node) = node{}
		delete(d.nodes, c.Node)
	}
}

func (d *Detector) nodeIn(g *object[graph], handle uint64) *node {
	if at := d.nodes[handle]; at.graph == g && at.index < len(g.state.nodes) {
		return &g.state.nodes[at.index]
	}
	return nil
}

func (d *Detector) addEdge(g *object[graph], from uint64, to *node) {
	if d.nodeIn(g, from) != nil {
		to.after = append(slices.Clip(to.after), d.nodes[from].index)
	} else {
		g.state.loose = true
	}
}

// nameNodes learns the handles of captured and cloned nodes, if the list fits what is known.
func (d *Detector) nameNodes(g *object[graph], handles []uint64) {
	var present []int
	for i, n := range g.state.nodes {
		if n.work == nil {
			continue
		}
		if len(present) == len(handles) || n.handle != 0 && n.handle != handles[len(present)] || g.state.loose {
			return
		}
		present = append(present, i)
	}
	if len(present) == len(handles) {
		for i, at := range present {
			g.state.nodes[at].handle, d.nodes[handles[i]] = handles[i], place{g, at}
		}
	}
}

// forgetNodes is for a graph that is gone.
func (d *Detector) forgetNodes(g *object[graph]) {
	for _, n := range g.state.nodes {
		if d.nodes[n.handle].graph == g {
			delete(d.nodes, n.handle)
		}
	}
}
