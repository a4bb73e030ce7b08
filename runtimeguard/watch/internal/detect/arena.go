package detect

import (
	"slices"
	"sort"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// span is a part of an allocation that the program's own arena has handed out.
type span struct {
	base, size uint64
	made       side
	serial     uint64 // the value of Detector.handOuts that it made
	takenBack  *side
	usedBy     *capture // the latest that recorded work on it
	// scratchOf is that capture, if it was still open when the span was taken back. The
	// graph may go on using such a span for as long as nobody else is handed it.
	scratchOf *capture
}

// spansIn returns the bounds of the spans that overlap a range.
func (a *allocation) spansIn(base, size uint64) (from, to int) {
	from = sort.Search(len(a.spans), func(i int) bool { return a.spans[i].base+a.spans[i].size > base })
	return from, from + sort.Search(len(a.spans)-from, func(i int) bool { return a.spans[from+i].base >= base+size })
}

func (a *allocation) spanAt(addr uint64) *span {
	if len(a.spans) == 0 {
		return nil
	}
	if from, to := a.spansIn(addr, 1); from < to {
		return a.spans[from]
	}
	return nil
}

func (d *Detector) handOut(c *event.Call) {
	a := d.memory.find(c.Addr)
	if a == nil || c.Size == 0 {
		return
	}
	d.handOuts++
	d.losses++
	s := &span{base: c.Addr, size: min(c.Size, a.base+a.size-c.Addr), made: sideOf(c), serial: d.handOuts}
	// A span that holds the new one is an arena itself. Any other that it meets has lost its place.
	from, to := a.spansIn(s.base, s.size)
	for _, old := range a.spans[from:to] {
		if holds := old.size > s.size && old.base <= s.base && s.base+s.size <= old.base+old.size; !holds {
			old.takeBack(c)
		}
	}
	a.spans = slices.Replace(a.spans, from, to, s)
}

func (d *Detector) takeBack(c *event.Call) {
	a := d.memory.find(c.Addr)
	if a == nil || c.Size == 0 {
		return
	}
	from, to := a.spansIn(c.Addr, min(c.Size, a.base+a.size-c.Addr))
	for _, s := range a.spans[from:to] {
		s.takeBack(c)
	}
	a.spans = slices.Delete(a.spans, from, to)
	d.losses++
}

func (s *span) takeBack(c *event.Call) {
	s.takenBack = new(sideOf(c))
	if s.usedBy != nil && !s.usedBy.over {
		s.scratchOf = s.usedBy
	}
}

// lostSpan returns the call by which a graph's access has lost its span, or nil.
func (t touch) lostSpan() (by *side, role string) {
	s := t.span
	switch {
	case s == nil || s.takenBack == nil:
		return nil, ""
	case s.scratchOf == nil:
		return s.takenBack, "Span taken back"
	}
	from, to := t.memory.spansIn(t.start, t.end-t.start)
	for _, now := range t.memory.spans[from:to] {
		if now.serial > s.scratchOf.handOuts {
			return &now.made, "Span handed out again"
		}
	}
	return nil, ""
}
