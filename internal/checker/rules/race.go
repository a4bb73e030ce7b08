package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
)

// graphRaces reports graph-race: two calls on one graph or executable, or on close relatives, that can overlap.
func (c *checker) graphRaces() {
	for _, u := range c.byObject(execOf) {
		c.raced[u.object] = c.graphRace("executable", u)
	}
	for _, u := range c.byObject(graphsOf) {
		c.raced[u.object] = c.graphRace("graph", u)
	}
	for _, e := range c.shared {
		for _, source := range e.Victim().Sources() {
			if !c.raced[source] && !c.raced[e.Victim()] && !e.Victim().Updated() {
				c.relativesRace(e, source)
			}
		}
	}
}

// graphRace reports the first pair of calls on the object that can overlap, and whether there is one.
func (c *checker) graphRace(kind string, u uses) bool {
	for i, b := range u.events {
		j := slices.IndexFunc(u.events[:i], func(a *interp.Event) bool {
			return a.Thread != b.Thread && !byAgreement(a) && !byAgreement(b) && c.race(a, b)
		})
		if j >= 0 {
			c.reportRace(u.events[j], b, "on "+object(kind, u.object))
			return true
		}
	}
	return false
}

// relativesRace checks the destruction of a clone or an executable against the calls on the graph that it was made from.
func (c *checker) relativesRace(destroy *interp.Event, source *interp.Value) {
	for _, e := range c.shared {
		if e.Graph == source && e.Thread != destroy.Thread && destroy.Call.Op.RacesWithSource(e.Call.Op) && !byAgreement(e) && !byAgreement(destroy) && c.race(destroy, e) {
			c.raced[source] = true
			c.reportRace(destroy, e, "on something that was made from "+object("graph", source))
			return
		}
	}
}

func (c *checker) reportRace(a, b *interp.Event, on string) {
	if exclusiveLocks(b) < exclusiveLocks(a) {
		a, b = b, a // the side that lacks a lock is the one to mend
	}
	here, other, cause := c.apart(a, b)
	v := verdict{
		result:  "Graphs are not thread-safe, so the driver can hang or crash",
		fix:     "Hold one exclusive lock around every call on it, or wait for one goroutine before the other goes on",
		related: other.other("this call can overlap it"),
	}
	if slices.ContainsFunc(a.Locks, interp.Lock.Shared) {
		v.result += ", and a lock that admits several holders does not help"
	}
	with := fmt.Sprintf("%s at %s", other, other.where())
	if other.pos() == here.pos() {
		with = "the same call"
	}
	v.fault = fmt.Sprintf("%s %s can overlap %s in %s", here, on, with, threadNames[b.Thread.Kind])
	c.report(cause, here, v)
}

func exclusiveLocks(e *interp.Event) int {
	return min(1, len(slices.DeleteFunc(slices.Clone(e.Locks), interp.Lock.Shared)))
}

// byAgreement reports whether e is a destroy that first asks, under a lock, what
// other goroutines have recorded, as a reference count does.
func byAgreement(e *interp.Event) bool {
	return e.Victim() != nil && len(e.Locks) > 0 && e.DependsOn(0, 0)&interp.OnPeer != 0
}
