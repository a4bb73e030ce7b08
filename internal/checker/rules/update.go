package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// splitUpdates reports update-launch: another goroutine's update can come between an update and its launch.
func (c *checker) splitUpdates() {
	for _, u := range c.byObject(execOf) {
		if !c.raced[u.object] {
			c.splitUpdatesOf(u)
		}
	}
}

func (c *checker) splitUpdatesOf(u uses) {
	for _, launch := range u.events {
		update := launch.Update
		if update == nil {
			continue
		}
		held := interp.Throughout(c.Held(&update.Moment), c.Held(&launch.Moment))
		i := slices.IndexFunc(u.events, func(other *interp.Event) bool {
			return other.Call.Op == cudaapi.ExecUpdate && c.afford() && !interp.Exclusive(held, c.Held(&other.Moment)) && c.canComeBetween(other, update, launch)
		})
		if i < 0 {
			continue
		}
		here, first, cause := c.together(launch, update)
		if c.Origin(&update.Moment) != &update.Moment && c.Origin(&update.Moment) != c.Origin(&launch.Moment) {
			here, first, _ = c.apart(launch, update) // jobs, whose common function is the executor
		}
		_, other, _ := c.apart(launch, u.events[i])
		c.report(cause, here, verdict{
			fault:   fmt.Sprintf("%s is not in one critical section with %s at %s", here, first, first.where()),
			result:  fmt.Sprintf("If %s updates %s in between, this launch runs the wrong graph, with no error", threadNames[u.events[i].Thread.Kind], object("executable", u.object)),
			fix:     "Hold one exclusive lock from the update until the launch returns",
			related: slices.Concat(first.other("the update"), other.other("this update can come in between")),
		})
	}
}

func (c *checker) canComeBetween(other, update, launch *interp.Event) bool {
	between, first, last := &other.Moment, &update.Moment, &launch.Moment
	if other.Thread == launch.Thread && c.Origin(first) != c.Origin(last) && c.Origin(first) != first {
		between, first, last = c.Origin(between), c.Origin(first), c.Origin(last) // jobs run in the order of their sends
		if first.Thread != last.Thread || interp.Exclusive(interp.Throughout(first.Locks, last.Locks), between.Locks) {
			return false
		}
	}
	return c.Coexist(between, last) && !c.Before(between, first) && !c.Before(last, between)
}
