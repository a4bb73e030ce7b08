package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/interp"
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
			return other.Call.Op == cudaapi.ExecUpdate && c.afford() && c.Coexist(&other.Moment, &launch.Moment) &&
				!c.Before(&other.Moment, &update.Moment) && !c.Before(&launch.Moment, &other.Moment) && !interp.Exclusive(held, c.Held(&other.Moment))
		})
		if i < 0 {
			continue
		}
		here, first, cause := c.together(launch, update)
		_, other, _ := c.apart(launch, u.events[i])
		c.report(ruleid.UpdateLaunch, cause, here, fmt.Sprintf(
			"%s: %s is not in one critical section with %s at %s; %s can update the executable in between, and this launch then runs its graph, with no error: hold one exclusive lock from the update until the launch returns",
			object("executable", u.object), here, first, first.where(), threadNames[u.events[i].Thread.Kind]),
			slices.Concat(first.other("the update"), other.other("this update can come in between"))...)
	}
}
