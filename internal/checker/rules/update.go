package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// splitUpdates looks for another goroutine's update that can come between an update and its launch.
func (c *checker) splitUpdates(u uses) {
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
		c.report(ruleid.UpdateLaunch, cause, here, fmt.Sprintf(
			"%s: %s is not in one critical section with %s at %s; %s can update the executable in between, and this launch then runs its graph, with no error: hold one exclusive lock from the update until the launch returns",
			object("executable", u.object), here, first, first.where(), threadNames[u.events[i].Thread.Kind]),
			slices.Concat(first.other("the update"), other.other("this update can come in between"))...)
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
