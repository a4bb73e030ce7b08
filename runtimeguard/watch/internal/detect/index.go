package detect

import (
	"math/bits"
	"slices"
)

// index finds the allocation around an address, in a time that does not grow with
// their number. An allocation of at most 2^n bytes is filed under its base divided
// by 2^n, so it lies in that cell and the next.
type index struct {
	byBase map[uint64]*allocation
	cells  map[cell][]*allocation
	levels uint64 // the n that have been used, as bits

	// Kernels are given the same addresses again and again, and the same numbers that are none.
	recent *[1 << recentBits]lookup
	adds   uint64
}

const recentBits = 11

// lookup is a result of find. If there was no allocation, it holds until the next add.
type lookup struct {
	addr, adds uint64
	found      *allocation
}

type cell struct{ level, index uint64 }

func (a *allocation) cell() cell {
	level := uint64(min(bits.Len64(a.size-1), 63))
	return cell{level, a.base >> level}
}

func (m *index) add(a *allocation) {
	if m.byBase == nil {
		m.byBase, m.cells, m.recent = map[uint64]*allocation{}, map[cell][]*allocation{}, new([1 << recentBits]lookup)
	}
	m.remove(a.base) // one whose end was not seen
	at := a.cell()
	m.byBase[a.base], m.cells[at], a.filed = a, append(m.cells[at], a), m
	m.levels |= 1 << at.level
	m.adds++
}

func (m *index) remove(base uint64) *allocation {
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
	a.filed = nil
	return a
}

func (m *index) find(addr uint64) *allocation {
	if m.recent == nil {
		return nil
	}
	l := &m.recent[addr*0x9e3779b97f4a7c15>>(64-recentBits)]
	if l.addr != addr || l.found == nil && l.adds != m.adds || l.found != nil && l.found.filed != m {
		*l = lookup{addr, m.adds, m.search(addr)}
	}
	return l.found
}

func (m *index) search(addr uint64) *allocation {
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
