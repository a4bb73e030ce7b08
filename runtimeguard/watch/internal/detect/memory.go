package detect

import (
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// allocation is memory from the call that made it on. An address that is given out
// again gets a new one, so a graph that holds the old one finds it freed.
type allocation struct {
	shadow     shadow
	base, size uint64
	kind       memoryKind
	filed      *index
	context    uint64
	module     uint64 // whose variable it is, or 0
	made       side
	freed      *side
	spans      []*span // that an arena has handed out, by base
}

type memoryKind uint8

const (
	deviceMemory memoryKind = iota
	pageLocked
	writeCombined
	graphMemory // see owned.go
)

func (a *allocation) onHost() bool { return a.kind == pageLocked || a.kind == writeCombined }

// module is a module or a library that graphs have kernels of.
type module struct{ unloaded *side }

// maxFreed is how many freed allocations are remembered, for the uses that come later.
const maxFreed = 1024

// allocated takes in a successful call that makes memory known.
func (d *Detector) allocated(c *event.Call) {
	a := &allocation{base: c.Out, size: c.Size, context: d.contextOf(c), module: c.Module}
	switch trait := c.API.Trait; {
	case trait == event.Registers:
		a.base, a.kind = c.Addr, pageLocked
	case trait == event.Maps:
		a.base = c.Addr
	case trait == event.AllocatesHost && c.Flags&event.WriteCombined != 0:
		a.kind = writeCombined
	case trait == event.AllocatesHost:
		a.kind = pageLocked
	case trait == event.Lends && d.memory.find(a.base) != nil:
		return
	case c.API.Op == cudaapi.AllocAsync && d.memberOf(c) != nil:
		a.kind = graphMemory
		if w := d.memberOf(c).recorded(c); w != nil {
			w.allocates = a
		}
	}
	if c.API.Trait == event.Lends && a.size == 0 { // it may lie over any freed memory
		d.freed = index{}
	}
	if a.base == 0 || a.size == 0 || a.base+a.size < a.base {
		return
	}
	a.made = sideOf(c)
	d.memory.add(a)
	if c.API.Op == cudaapi.AllocAsync && a.kind != graphMemory {
		d.touchWhole(c, a)
	}
}

// touchWhole takes in an allocation or a free in stream order.
func (d *Detector) touchWhole(c *event.Call, a *allocation) {
	t := d.lineOf(c)
	t.advance()
	d.touch(c, t, a, &record{access{start: a.base, end: a.base + a.size, use: event.Write, whole: true}, t.now().tick, sideOf(c)})
}

// free takes effect on entry: by the time that the call has returned, another thread may
// have been given the same address. It reports whether the call's exit is needed.
func (d *Detector) free(c *event.Call) bool {
	if m := d.memberOf(c); m != nil {
		d.freeLater(c, m)
		return false
	}
	f := flight{side: side{api: c.API, id: c.ID, who: whoOf(c)}}
	// One unmapping can cover several mappings.
	for addr := c.Addr; addr == c.Addr || addr-c.Addr < c.Size; {
		a := d.memory.byBase[addr]
		if a == nil {
			break
		}
		if c.API.Op == cudaapi.FreeAsync && a.kind != graphMemory {
			d.touchWhole(c, a)
		}
		d.bury(c, a)
		f.freeing, addr = append(f.freeing, a), addr+a.size
	}
	if f.freeing != nil {
		d.flights = append(d.flights, f)
	}
	return f.freeing != nil
}

func (d *Detector) bury(c *event.Call, a *allocation) {
	d.checkUploads(c, func(u *pending) bool { return u.memory == a })
	d.memory.remove(a.base)
	for _, h := range a.shadow {
		h.unlist()
	}
	a.freed, a.shadow = new(sideOf(c)), nil
	d.losses++
	// The host's addresses come back unseen.
	if a.kind != deviceMemory {
		return
	}
	if len(d.graves) < maxFreed {
		d.graves = append(d.graves, nil)
	}
	d.lastGrave = (d.lastGrave + 1) % len(d.graves)
	if old := d.graves[d.lastGrave]; old != nil && old.filed == &d.freed {
		d.freed.remove(old.base)
	}
	d.graves[d.lastGrave] = a
	d.freed.add(a)
}

// restore undoes a free that failed.
func (d *Detector) restore(a *allocation) {
	if a.filed == &d.freed {
		d.freed.remove(a.base)
	}
	a.freed = nil
	d.memory.add(a)
}

// dropMemory ends the allocations that are chosen. Unless it is sure that they are
// freed, they are only forgotten.
func (d *Detector) dropMemory(c *event.Call, sure bool, chosen func(*allocation) bool) {
	for _, a := range d.memory.byBase {
		if !chosen(a) {
			continue
		}
		d.uploads = slices.DeleteFunc(d.uploads, func(u *pending) bool { return u.memory == a })
		if d.memory.remove(a.base); sure {
			a.freed = new(sideOf(c))
			d.losses++
		}
	}
}

// unloaded takes in the end of a module.
func (d *Detector) unloaded(c *event.Call) {
	if c.Module == 0 {
		return
	}
	if m := d.modules[c.Module]; m != nil {
		m.unloaded = new(sideOf(c))
		delete(d.modules, c.Module)
		d.losses++
	}
	d.dropMemory(c, true, func(a *allocation) bool { return a.module == c.Module })
}
