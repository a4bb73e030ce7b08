package rules

import (
	"fmt"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

var victims = map[cudaapi.Op]string{cudaapi.StreamDestroy: "stream", cudaapi.GraphDestroy: "graph", cudaapi.ExecDestroy: "executable"}

// destroyed checks uses that follow a destroy on one path.
func (c *checker) destroyed() {
	seen := map[*interp.Event]bool{}
	for _, e := range c.Events {
		destroy := e.Destroyed
		if destroy == nil || seen[destroy] || inFinalizer(e) {
			continue
		}
		use, gone, cause := c.together(e, destroy)
		// A helper that counts references, or a test made since, may know better.
		depth := use.path[max(interp.Common(use.path, gone.path), 0)].Frame.Depth
		if destroy.Doubts(0, depth)&interp.OnState != 0 || e.Doubts(destroy.Seq, 0)&interp.Guards != 0 {
			continue
		}
		seen[destroy] = true
		c.reportDestroyed(e, destroy, use, gone, cause, "has destroyed")
	}
}

// destroyedElsewhere checks uses against a destroy in another goroutine.
func (c *checker) destroyedElsewhere(u uses) {
	for _, destroy := range u.events {
		if destroy.Victim() != u.object || destroy.Doubts(0, 0)&interp.Guards != 0 {
			continue
		}
		for _, e := range u.events {
			if e.Thread == destroy.Thread || e.Destroyed != nil || e.Doubts(0, 0)&interp.Guards != 0 || !c.afford() {
				continue
			}
			when := "can have destroyed"
			if c.Follows(&e.Moment, &destroy.Moment) {
				when = "has destroyed"
			} else if !c.race(e, destroy) {
				continue
			}
			use, gone, cause := c.apart(e, destroy)
			c.reportDestroyed(e, destroy, use, gone, cause, "in "+threadNames[destroy.Thread.Kind]+" "+when)
			return
		}
	}
}

func (c *checker) reportDestroyed(e, destroy *interp.Event, use, gone side, cause, when string) {
	does, remedy := "uses it", "destroy it after its last use"
	if e.Victim() == destroy.Victim() {
		does, remedy = "destroys it again", "destroy it once"
	}
	c.report(ruleid.UseAfterDestroy, cause, use, fmt.Sprintf(
		"%s: %s %s after %s at %s %s it; the driver reuses handle values, so the call can crash or act on someone else's object: %s",
		object(victims[destroy.Call.Op], destroy.Victim()), use, does, gone, gone.where(), when, remedy), gone.other("it is destroyed here")...)
}
