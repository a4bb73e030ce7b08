package detect

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// use is memory that a node copies or sets. Graphs and executables share slices
// of them, so one is never changed in place.
type use struct {
	node       uint64 // 0 if the node's handle is not known
	by         *event.API
	allocation *allocation
}

type graph struct {
	uses    []use
	nodes   map[uint64]struct{}
	sources []*life // the graphs that it was cloned from or embeds
}

type exec struct {
	uses    []use
	checked uint64 // memory.frees when all of uses was last found alive
	updates []update
	sources []*life // the graph that it was instantiated from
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
		return d.nodes[c.Node]
	}
	return nil
}

// appendUses adds the known allocations that the call names, and those of its child graph.
func (d *Detector) appendUses(uses []use, c *event.Call, node uint64) []use {
	for _, addr := range c.Memory {
		if a := d.memory.find(addr); a != nil {
			a.used = true
			uses = append(uses, use{node, c.API, a})
		}
	}
	if child := d.graphs.objects[c.Child]; child != nil {
		uses = append(uses, renamed(child.state.uses, node)...)
	}
	return uses
}

func renamed(uses []use, node uint64) []use {
	uses = slices.Clone(uses)
	for i := range uses {
		uses[i].node = node
	}
	return uses
}

func without(uses []use, node uint64) []use {
	return slices.DeleteFunc(slices.Clone(uses), func(u use) bool { return u.node == node })
}

// changed takes in a successful call on a graph or an executable.
func (d *Detector) changed(c *event.Call) {
	var uses []use
	var source *life
	g := d.graphs.objects[c.Graph]
	if g != nil {
		uses, source = slices.Clip(g.state.uses), &g.life
	}
	switch op := c.API.Op; {
	case op == cudaapi.GraphCreate:
		d.graphs.create(c.Out)
	case op == cudaapi.GraphClone:
		d.graphs.create(c.Out).state = graph{uses: renamed(uses, 0), sources: known(source)}
	case op == cudaapi.Instantiate:
		d.execs.create(c.Out).state = exec{uses: uses, sources: known(source)}
	case op == cudaapi.ExecUpdate:
		d.updated(c, uses)
	case c.API.Trait == event.AddsNode && g != nil && g.destroyed == nil:
		if g.state.nodes == nil {
			g.state.nodes = map[uint64]struct{}{}
		}
		g.state.nodes[c.Out], d.nodes[c.Out] = struct{}{}, g
		g.state.uses = d.appendUses(g.state.uses, c, c.Out)
		if child := d.graphs.objects[c.Child]; child != nil {
			g.state.sources = append(g.state.sources, &child.life)
		}
	case c.API.Trait == event.SetsMemory || c.API.Trait == event.DropsNode:
		d.nodeChanged(c)
	}
}

func known(l *life) []*life {
	if l == nil {
		return nil
	}
	return []*life{l}
}

func (d *Detector) nodeChanged(c *event.Call) {
	g := d.nodes[c.Node]
	if g == nil {
		// A captured or cloned node, of any graph. Better to miss a use than to invent one.
		for _, g := range d.graphs.objects {
			g.state.uses = without(g.state.uses, 0)
		}
		for _, cp := range d.captures {
			cp.uses = nil
		}
		return
	}
	g.state.uses = d.appendUses(without(g.state.uses, c.Node), c, c.Node)
	if c.API.Trait == event.DropsNode {
		delete(g.state.nodes, c.Node)
		delete(d.nodes, c.Node)
	}
}

func (d *Detector) updated(c *event.Call, uses []use) {
	x := d.execs.objects[c.Exec]
	switch {
	case x == nil || x.destroyed != nil:
		return
	case c.Graph != 0:
		x.state.uses = uses
	case c.API.Trait != event.SetsMemory:
		return
	case slices.ContainsFunc(x.state.uses, func(u use) bool { return u.node == c.Node }):
		x.state.uses = d.appendUses(without(x.state.uses, c.Node), c, c.Node)
	default: // any of the uses may have been this node's
		x.state.uses = d.appendUses(nil, c, c.Node)
	}
	x.state.checked = 0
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

func (d *Detector) launch(c *event.Call) {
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

	if x.checked == d.memory.frees {
		return
	}
	x.checked = d.memory.frees
	for _, u := range x.uses {
		if a := u.allocation; a.freed != nil {
			x.checked = 0
			object := fmt.Sprintf("%s, %d bytes at %#x", o, a.size, a.base)
			d.report(launchedAfterFree(u.by), object, sideOf(c).as("Launched"), a.freed.as("Memory freed"))
		}
	}
}

// free reports whether the call's exit is needed.
func (d *Detector) free(c *event.Call) bool {
	if len(c.Memory) == 0 || d.memberOf(c) != nil { // a captured free happens at each launch
		return false
	}
	a := d.memory.remove(c.Memory[0])
	if a == nil || !a.used {
		return false
	}
	by := sideOf(c)
	a.freed = &by
	d.memory.frees++
	d.flights = append(d.flights, flight{side: by, freeing: a})
	return true
}
