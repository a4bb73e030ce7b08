package detect

import (
	"math/bits"
	"slices"
)

type allocation struct {
	base, size uint64
	used       bool // by some graph
	freed      *side
}

// memory finds the live allocation around an address, in a time that does not
// grow with their number. An allocation of at most 2^n bytes is filed under its
// base divided by 2^n, so it lies in that cell and the next.
type memory struct {
	byBase map[uint64]*allocation
	cells  map[cell][]*allocation
	levels uint64 // the n that have been used, as bits
	frees  uint64 // of used allocations
}

type cell struct{ level, index uint64 }

func (a *allocation) cell() cell {
	level := uint64(min(bits.Len64(a.size-1), 63))
	return cell{level, a.base >> level}
}

func (m *memory) add(base, size uint64) {
	if base != 0 && size != 0 {
		m.restore(&allocation{base: base, size: size})
	}
}

// restore files an allocation as live.
func (m *memory) restore(a *allocation) {
	if m.byBase == nil {
		m.byBase, m.cells = map[uint64]*allocation{}, map[cell][]*allocation{}
	}
	m.remove(a.base) // one that went with its context
	at := a.cell()
	a.freed = nil
	m.byBase[a.base], m.cells[at] = a, append(m.cells[at], a)
	m.levels |= 1 << at.level
}

func (m *memory) remove(base uint64) *allocation {
	a := m.byBase[base]
	if a == nil {
		return nil
	}
	delete(m.byBase, base)
	at := a.cell()
	if rest := slices.DeleteFunc(m.cells[at], func(other *allocation) bool { return other == a }); len(rest) > 0 {
		m.cells[at] = rest
	} else {
		delete(m.cells, at)
	}
	return a
}

func (m *memory) find(addr uint64) *allocation {
	if a := m.byBase[addr]; a != nil {
		return a
	}
	for levels := m.levels; levels != 0; levels &= levels - 1 {
		level := uint64(bits.TrailingZeros64(levels))
		for _, index := range [...]uint64{addr >> level, addr>>level - 1} {
			for _, a := range m.cells[cell{level, index}] {
				if addr-a.base < a.size {
					return a
				}
			}
		}
	}
	return nil
}
