package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// graphRace reports the first pair of calls on the object that can overlap, and whether there is one.
func (c *checker) graphRace(kind string, u uses) bool {
	for i, b := range u.events {
		j := slices.IndexFunc(u.events[:i], func(a *interp.Event) bool {
			return a.Thread != b.Thread && !byAgreement(a) && !byAgreement(b) && c.race(a, b)
		})
		if j < 0 {
			continue
		}
		a := u.events[j]
		if exclusiveLocks(b) < exclusiveLocks(a) {
			a, b = b, a // the side that lacks a lock is the one to mend
		}
		here, other, cause := c.apart(a, b)
		why := "with no common lock and no ordering"
		if slices.ContainsFunc(a.Locks, interp.Lock.Shared) {
			why = "and a lock that admits several holders, such as a read lock, does not keep them apart"
		}
		with := fmt.Sprintf("%s at %s", other, other.where())
		if other.pos() == here.pos() {
			with = "the same call"
		}
		c.report(ruleid.GraphRace, cause, here, fmt.Sprintf(
			"%s: %s can overlap %s in %s, %s; graphs are not thread-safe, and the driver can hang or crash: hold one exclusive lock around every call on it, or wait for one goroutine before the other goes on",
			object(kind, u.object), here, with, threadNames[b.Thread.Kind], why), other.other("this call can overlap it")...)
		return true
	}
	return false
}

func exclusiveLocks(e *interp.Event) int {
	return min(1, len(slices.DeleteFunc(slices.Clone(e.Locks), interp.Lock.Shared)))
}

// byAgreement reports whether e is a destroy that first asks, under a lock, what
// other goroutines have recorded, as a reference count does.
func byAgreement(e *interp.Event) bool {
	return e.Victim() != nil && len(e.Locks) > 0 && e.Doubts(0, 0)&interp.OnPeer != 0
}
