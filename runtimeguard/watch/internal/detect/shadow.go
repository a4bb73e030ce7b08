package detect

import (
	"cmp"
	"slices"
	"sort"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// access is an event.Access within its allocation. If it is event.Somewhere or event.Onward,
// the range is that in which it may be, and if event.Perhaps, the byte that its address points at.
type access struct {
	start, end uint64
	use        event.Use
	extent     event.Extent
	arg        uint16
	// whole is set for allocating and freeing, which no access to the memory may meet.
	whole bool
}

// verdict is how two accesses that nothing orders stand to each other.
type verdict uint8

const (
	compatible verdict = iota
	possibleRace
	race
)

// against compares two accesses whose ranges overlap.
func (a access) against(b access) verdict {
	writes := func(x access) bool { return x.use == event.Write || x.use == event.Atomic }
	meets := func(x, y access) bool {
		return x.extent == event.Exact && (y.extent == event.Exact || y.extent != event.Perhaps && x.start <= y.start && y.end <= x.end)
	}
	switch {
	case a.whole || b.whole:
		return race
	case a.extent == event.Onward && a.start < b.start, b.extent == event.Onward && b.start < a.start:
		return compatible // most likely a neighbour in an arena
	case a.use == b.use && (a.use == event.Read || a.use == event.Atomic):
		return compatible
	case (meets(a, b) || meets(b, a)) && (a.use == event.Write || b.use == event.Write || (writes(a) || writes(b)) && (a.use == event.Read || b.use == event.Read)):
		return race
	}
	return possibleRace
}

// record is an access that later ones are checked against.
type record struct {
	access
	tick uint64 // unless it is a graph's
	by   side
}

// history is the records of one allocation that one timeline, or one executable, has made.
type history struct {
	line    int
	latest  uint64
	plan    *plan    // if set, all the records are made anew by each of its launches
	records []record // by start
	widest  uint64   // no record is longer
	reads   bool     // no record is anything else

	// The rest is for a plan's.
	memory *allocation
	listed bool // in the memory's shadow
	asleep bool // it is listed and nothing there can race with it, so launches pass over it
}

func (h *history) wake() {
	if h.asleep {
		h.asleep, h.plan.awake = false, append(h.plan.awake, h)
	}
}

func (h *history) unlist() {
	h.listed = false
	h.wake()
}

func (h *history) epoch() epoch {
	if h.plan != nil {
		return h.plan.epoch
	}
	return epoch{h.line, h.latest}
}

func (h *history) epochOf(r *record) epoch {
	if h.plan != nil {
		return h.plan.epoch
	}
	return epoch{h.line, r.tick}
}

// from returns the place of the first record that starts at or after the address.
func (h *history) from(addr uint64) int {
	return sort.Search(len(h.records), func(i int) bool { return h.records[i].start >= addr })
}

// add files a record in place of an equal one, which it comes after.
func (h *history) add(r *record) {
	h.reads = r.use == event.Read && (h.reads || len(h.records) == 0)
	h.widest = max(h.widest, r.end-r.start)
	at := 0
	if len(h.records) > 0 && h.records[0].start < r.start {
		at = h.from(r.start)
	}
	for i := at; i < len(h.records) && h.records[i].start == r.start; i++ {
		if old := &h.records[i]; old.end == r.end && old.use == r.use && old.extent == r.extent && old.whole == r.whole {
			*old = *r
			return
		}
	}
	h.records = slices.Insert(h.records, at, *r)
}

// maxRecords bounds the ranges that are remembered of one stream in one allocation.
const maxRecords = 1024

// trim forgets the older half of the records.
func (h *history) trim() {
	slices.SortFunc(h.records, func(a, b record) int { return cmp.Compare(a.tick, b.tick) })
	h.records = slices.Delete(h.records, 0, len(h.records)/2)
	slices.SortFunc(h.records, func(a, b record) int { return cmp.Compare(a.start, b.start) })
}

// shadow is the accesses to one allocation that may still be running.
type shadow []*history

// remember adds a record of work on a timeline.
func (s *shadow) remember(o *order, line int, r *record) {
	var h *history
	for _, other := range *s {
		if other.plan == nil && other.line == line {
			h = other
		} else if r.use != event.Read || !other.reads {
			other.wake()
		}
	}
	if h == nil {
		h = &history{line: line}
		*s = append(*s, h)
	}
	if o.known.includes(h.epoch()) {
		h.records, h.widest = h.records[:0], 0
	} else if len(h.records) >= maxRecords {
		h.trim()
	}
	h.latest = r.tick
	h.add(r)
}

// forget removes the records of a call that failed.
func (s shadow) forget(id uint64) {
	for _, h := range s {
		if h.plan == nil {
			h.records = slices.DeleteFunc(h.records, func(r record) bool { return r.by.id == id })
		}
	}
}

// maxPlans bounds the executables whose launches are remembered in one allocation.
const maxPlans = 64

// crowded is the length of a shadow from which on listing a plan again costs less than keeping it.
const crowded = 8

// list adds the history of a plan that is launched, and drops some whose launches are over.
func (s *shadow) list(o *order, h *history) {
	plans := 0
	for _, other := range slices.Backward(*s) {
		if other.plan == nil {
			continue
		}
		bothRead := h.reads && other.reads
		if plans++; plans >= maxPlans || o.known.includes(other.plan.epoch) && (other.plan.retired || len(*s) >= crowded && !bothRead) {
			plans--
			other.unlist()
		} else if !bothRead {
			other.wake()
		}
	}
	h.listed = true
	*s = append(slices.DeleteFunc(*s, func(other *history) bool { return other.plan != nil && !other.listed }), h)
}

// rivals looks at the histories beside a plan's own. It reports whether any may race with
// a launch that has the clock, and whether any may with a later launch.
func (s shadow) rivals(o *order, c clock, own *history) (now, later bool) {
	for _, h := range s {
		if h == own || h.reads && own.reads {
			continue
		}
		if !o.before(h.epoch(), c) {
			return true, true
		}
		later = later || h.plan != nil || !o.known.includes(h.epoch())
	}
	return false, later
}

// conflict is an earlier access that a new one races with.
type conflict struct {
	verdict verdict
	in      *history
	record  *record
}

// worst returns the surest conflict of an access with the clock, and of those the latest.
func (s shadow) worst(o *order, c clock, a *access) (worst conflict) {
	for _, h := range s {
		if h.reads && a.use == event.Read || o.before(h.epoch(), c) {
			continue
		}
		for i := h.from(a.start - min(a.start, h.widest)); i < len(h.records) && h.records[i].start < a.end; i++ {
			r := &h.records[i]
			if r.end <= a.start || o.before(h.epochOf(r), c) {
				continue
			}
			if found := (conflict{a.against(r.access), h, r}); found.verdict > worst.verdict ||
				found.verdict == worst.verdict && worst.record != nil && found.call().id > worst.call().id {
				worst = found
			}
		}
	}
	return worst
}

// call returns the call that queued the earlier access.
func (c conflict) call() side {
	if c.in.plan != nil {
		return c.in.plan.launched
	}
	return c.record.by
}
