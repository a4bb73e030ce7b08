package detect

import (
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

type graph struct {
	structure
	sources []*life // the graphs that it was cloned from or embeds
}

type exec struct {
	structure
	plan     *plan // nil until the next launch
	launched clock // of the latest launch
	updates  []update
	sources  []*life // the graph that it was instantiated from
}

// update is a goroutine's change to an executable that it has not launched since.
type update struct {
	by       who
	id       uint64
	replaced *side
}

// maxUpdates bounds the updates kept for goroutines that never launch.
const maxUpdates = 64

// graphOf returns the graph that the call reads or changes, if it is known.
func (d *Detector) graphOf(c *event.Call) *object[graph] {
	if c.Graph != 0 {
		return d.graphs.adopt(c.Graph)
	}
	if c.Exec == 0 && c.Node != 0 {
		return d.nodes[c.Node].graph
	}
	return nil
}

// changed takes in a successful call on a graph or an executable.
func (d *Detector) changed(c *event.Call) {
	snapshot := func() (structure, []*life) {
		if g := d.graphs.objects[c.Graph]; g != nil {
			return g.state.clone(), []*life{&g.life}
		}
		return structure{}, nil
	}
	switch c.API.Op {
	case cudaapi.GraphCreate:
		d.graphs.create(c.Out)
	case cudaapi.GraphClone:
		s, sources := snapshot()
		d.graphs.create(c.Out).state = graph{s.unnamed(), sources}
	case cudaapi.Instantiate:
		s, sources := snapshot()
		d.execs.create(c.Out).state = exec{structure: s, sources: sources}
	case cudaapi.ExecUpdate:
		if x := d.execs.objects[c.Exec]; x != nil && x.destroyed == nil {
			d.updated(c, &x.state)
		}
	case cudaapi.GraphUse:
		if c.API.Trait != event.Plain {
			d.nodesChanged(c)
		}
	}
}

func (s structure) unnamed() structure {
	for i := range s.nodes {
		s.nodes[i].handle = 0
	}
	return s
}

// updated changes an executable. Its nodes are named by those of the graph that it was
// instantiated from, and an update pairs them with another graph's in order.
func (d *Detector) updated(c *event.Call, x *exec) {
	x.dropPlan()
	if c.Graph != 0 {
		x.structure = d.graphs.adopt(c.Graph).state.clone().unnamed()
		return
	}
	i := slices.IndexFunc(x.nodes, func(n node) bool { return n.handle == c.Node })
	if at := d.nodes[c.Node]; i < 0 && at.graph != nil && slices.Contains(x.sources, &at.graph.life) && len(at.graph.state.nodes) == len(x.nodes) {
		i = at.index
	}
	if i < 0 || c.Node == 0 {
		x.forgetUnnamed(c.Work())
		i, x.nodes, x.loose = len(x.nodes), append(x.nodes, node{handle: c.Node}), true
	}
	if n := &x.nodes[i]; c.API.Trait == event.EnablesNode {
		n.off = c.Flags == 0
	} else {
		n.work, n.forgotten = d.newWork(c, nil), false
	}
}

func (d *Detector) updating(c *event.Call) {
	if c.Exec == 0 {
		return
	}
	x := &d.execs.adopt(c.Exec).state
	x.updates = slices.DeleteFunc(x.updates, func(u update) bool { return u.by.is(c) })
	for i := range x.updates {
		if u := &x.updates[i]; u.replaced == nil {
			by := sideOf(c)
			u.replaced = &by
		}
	}
	if len(x.updates) == maxUpdates {
		x.updates = slices.Delete(x.updates, 0, 1)
	}
	x.updates = append(x.updates, update{by: whoOf(c), id: c.ID})
}

func (d *Detector) notUpdated(c *event.Call) {
	x := d.execs.objects[c.Exec]
	if x == nil {
		return
	}
	x.state.updates = slices.DeleteFunc(x.state.updates, func(u update) bool { return u.id == c.ID })
	for i := range x.state.updates {
		if u := &x.state.updates[i]; u.replaced != nil && u.replaced.id == c.ID {
			u.replaced = nil
		}
	}
}

// launching checks that a launch runs the update that its goroutine made.
func (d *Detector) launching(c *event.Call) {
	o := d.execs.objects[c.Exec]
	if o == nil {
		return
	}
	x := &o.state
	if i := slices.IndexFunc(x.updates, func(u update) bool { return u.by.is(c) }); i >= 0 {
		if by := x.updates[i].replaced; by != nil {
			d.report(splitUpdate, o.String(), sideOf(c).as("Launched"), by.as("Updated in between"))
		}
		x.updates = slices.Delete(x.updates, i, i+1)
	} else {
		// It launches the latest update on behalf of whoever made it.
		x.updates = slices.DeleteFunc(x.updates, func(u update) bool { return u.replaced == nil })
	}
}
