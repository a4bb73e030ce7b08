package detect

import (
	"slices"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/host"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// pending is page-locked memory that queued work will read. The host's writes are not
// seen, so the memory is summed when the work is queued, and again at the last moment
// before the host knows that it is done. A change in between is a race.
type pending struct {
	record
	memory   *allocation
	epoch    epoch
	queued   side // the launch, if the work is a graph's
	sum      uint64
	replayed bool
	held     bool // behind a host function, which may be the one to fill the memory
}

// maxPending bounds the uploads that nobody has waited for.
const maxPending = 256

func checksum(c *event.Call, a access) (uint64, bool) {
	return c.Ask(event.Checksum, a.start, a.end-a.start, func() (uint64, bool) { return host.Checksum(a.start, a.end-a.start) })
}

// touchHost takes in an access to page-locked memory by the timeline's latest work.
func (d *Detector) touchHost(c *event.Call, t *timeline, m *allocation, r *record, replayed bool) {
	if r.use != event.Read { // from now on, a change may be the device's
		d.checkUploads(c, func(u *pending) bool { return u.memory == m && u.mayMeet(r.access) })
		return
	}
	if r.extent != event.Exact || m.kind == writeCombined {
		return
	}
	d.checkUploads(c, func(u *pending) bool { return u.memory == m && u.start == r.start && u.end == r.end })
	u := &pending{record: *r, memory: m, epoch: t.now(), queued: sideOf(c), replayed: replayed, held: d.held(t.clock, event.Signal)}
	if u.held && !d.config.Possible || d.deviceMayWrite(u) {
		return
	}
	if sum, ok := checksum(c, r.access); ok {
		if u.sum = sum; len(d.uploads) == maxPending {
			d.uploads = slices.Delete(d.uploads, 0, 1)
		}
		d.uploads = append(d.uploads, u)
	}
}

// mayMeet reports whether the access could be to the memory. Only a copy's range is all of it.
func (u *pending) mayMeet(a access) bool { return a.arg != 0 || a.start < u.end && u.start < a.end }

func (d *Detector) deviceMayWrite(u *pending) bool {
	for _, h := range u.memory.shadow {
		if h.reads || d.done.includes(h.epoch()) {
			continue
		}
		for i := range h.records {
			if r := &h.records[i]; r.use != event.Read && u.mayMeet(r.access) && !d.done.includes(h.epochOf(r)) {
				return true
			}
		}
	}
	return false
}

// settleUploads checks the uploads that the host now knows to be done.
func (d *Detector) settleUploads(c *event.Call) {
	d.checkUploads(c, func(u *pending) bool { return d.known.includes(u.epoch) })
}

// checkUploads checks the uploads that are chosen, and forgets them.
func (d *Detector) checkUploads(c *event.Call, chosen func(*pending) bool) {
	d.uploads = slices.DeleteFunc(d.uploads, func(u *pending) bool {
		if !chosen(u) {
			return false
		}
		if sum, ok := checksum(c, u.access); ok && sum != u.sum {
			sides := []report.Side{sideOf(c).as("Found rewritten"), u.queued.as(u.role("Queued "))}
			if u.replayed {
				sides = append(sides, u.by.as("The graph's node"))
			}
			d.reportMemory(rewritten(party{u.record, u.replayed}).unless(!u.held), u.memory, u.start, sides)
		}
		return true
	})
}
