package detect

import (
	"slices"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// Memory of the kind graphMemory belongs to a graph's allocation node. Each launch of
// that graph allocates it again, at the same address, and a node or a call frees it.
// Only its lifetime is followed, for the sake of the other graphs that use it.

// recorded returns the work that the call has added to the member's capture, or nil.
func (m *member) recorded(c *event.Call) *work {
	for _, i := range m.last {
		if w := m.capture.nodes[i].work; w != nil && w.by.id == c.ID {
			return w
		}
	}
	return nil
}

// freeLater takes in a free that a capture records.
func (d *Detector) freeLater(c *event.Call, m *member) {
	a, w := d.memory.byBase[c.Addr], m.recorded(c)
	if a == nil || w == nil || a.kind != graphMemory { // the capture refuses any other
		return
	}
	w.frees = a
	if slices.ContainsFunc(m.capture.nodes, func(n node) bool { return n.work != nil && n.work.allocates == a }) {
		d.memory.remove(a.base) // no other graph can use it
	}
}

// gatherOwned lists the memory that a launch leaves allocated, and that of other graphs that it frees.
func (p *plan) gatherOwned() {
	own, freed := map[*allocation]bool{}, map[*allocation]bool{}
	for _, w := range p.works {
		own[w.allocates], freed[w.frees] = true, true
	}
	for _, w := range p.works {
		if w.allocates != nil && !freed[w.allocates] {
			p.allocates = append(p.allocates, w.allocates)
		}
		if w.frees != nil && !own[w.frees] {
			p.frees = append(p.frees, w.frees)
		}
	}
}

// reallocate takes in the allocation nodes of a launch.
func (d *Detector) reallocate(p *plan) {
	for _, a := range p.allocates {
		if a.freed != nil {
			d.restore(a)
		}
	}
}

// freeBorrowed takes in the free nodes of a launch.
func (d *Detector) freeBorrowed(c *event.Call, p *plan) {
	for _, a := range p.frees {
		if a.filed == &d.memory {
			d.bury(c, a)
		}
	}
}
