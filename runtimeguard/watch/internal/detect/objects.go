package detect

import (
	"fmt"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// maxDestroyed is how many destroyed handles of one kind are remembered.
const maxDestroyed = 4096

// life is one object from creation on. A recycled handle value gets a new one.
type life struct {
	kind      string
	handle    uint64
	destroyed *side
}

func (l *life) String() string { return fmt.Sprintf("%s %#x", l.kind, l.handle) }

type object[T any] struct {
	life
	state  T
	listed bool // the handle is in the table's ring
}

// table holds the objects of one kind by handle.
type table[T any] struct {
	kind    string
	objects map[uint64]*object[T]
	dead    []uint64 // a ring of distinct handles, each destroyed at some time
	next    int
}

func (t *table[T]) create(handle uint64) *object[T] {
	if t.objects == nil {
		t.objects = map[uint64]*object[T]{}
	}
	o := &object[T]{life: life{kind: t.kind, handle: handle}}
	if old := t.objects[handle]; old != nil {
		o.listed = old.listed
	}
	t.objects[handle] = o
	return o
}

// adopt finds an object, which may be older than the watcher.
func (t *table[T]) adopt(handle uint64) *object[T] {
	if o := t.objects[handle]; o != nil {
		return o
	}
	return t.create(handle)
}

func (t *table[T]) destroy(handle uint64, by side) {
	o := t.adopt(handle)
	var none T
	o.destroyed, o.state = &by, none
	if o.listed {
		return
	}
	o.listed = true
	if len(t.dead) < maxDestroyed {
		t.dead = append(t.dead, handle)
		return
	}
	if old := t.objects[t.dead[t.next]]; old.destroyed != nil {
		delete(t.objects, old.handle)
	} else {
		old.listed = false
	}
	t.dead[t.next] = handle
	t.next = (t.next + 1) % maxDestroyed
}

// revive undoes the destruction that the call with the id attempted.
func (t *table[T]) revive(handle, id uint64) {
	if o := t.objects[handle]; o != nil && o.destroyed != nil && o.destroyed.id == id {
		o.destroyed = nil
	}
}

// gone returns the destroyed object with the handle, if there is one.
func (t *table[T]) gone(handle uint64) *life {
	if handle == 0 {
		return nil
	}
	if o := t.objects[handle]; o != nil && o.destroyed != nil {
		return &o.life
	}
	return nil
}

// alive reports whether no handle of the call was destroyed.
func (d *Detector) alive(c *event.Call) bool {
	for _, l := range [...]*life{
		d.streams.gone(c.Stream), d.events.gone(c.Event), d.events.gone(c.LastEvent),
		d.graphs.gone(c.Graph), d.graphs.gone(c.Child), d.execs.gone(c.Exec),
	} {
		if l != nil {
			d.report(usedAfterDestroy(c, l.kind), l.String(), sideOf(c).as("Used"), l.destroyed.as("Destroyed"))
			return false
		}
	}
	return true
}

// destroy takes effect on entry: by the time that the call has returned, another
// thread may have been given the same handle value.
func (d *Detector) destroy(c *event.Call) {
	switch op := c.API.Op; {
	case op == cudaapi.StreamDestroy && c.Stream > cudaapi.StreamPerThread:
		if m := d.memberOf(c); m != nil && m.index == 0 {
			m.capture.leaked = true
			d.reportCapture(destroyedCapturing, m.capture, c, "Stream destroyed")
			d.drop(m.capture)
		}
		if t := d.streams.adopt(c.Stream).state.line; t != nil {
			d.retired = append(d.retired, t)
		}
		d.streams.destroy(c.Stream, sideOf(c))
	case op == cudaapi.EventDestroy && c.Event != 0:
		d.events.destroy(c.Event, sideOf(c))
	case op == cudaapi.GraphDestroy && c.Graph != 0:
		g := d.graphs.adopt(c.Graph)
		d.forgetNodes(g)
		d.graphs.destroy(c.Graph, sideOf(c))
	case op == cudaapi.ExecDestroy && c.Exec != 0:
		d.execs.adopt(c.Exec).state.dropPlan()
		d.execs.destroy(c.Exec, sideOf(c))
	}
}

// lent notes a graph that no watched call created, and which may have the handle
// value of a destroyed one.
func (d *Detector) lent(c *event.Call) {
	handles := []uint64{c.Lent}
	if c.Lent == event.AnyGraph {
		handles = d.graphs.dead
	}
	for _, h := range handles {
		if d.graphs.gone(h) != nil {
			d.graphs.create(h)
		}
	}
	if m := d.memberOf(c); m != nil { // what is added to the capture's graph by hand stays in it
		m.capture.graph = c.Lent
	}
}
