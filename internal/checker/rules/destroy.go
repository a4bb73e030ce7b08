package rules

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

var victims = map[cudaapi.Op]string{cudaapi.StreamDestroy: "stream", cudaapi.GraphDestroy: "graph", cudaapi.ExecDestroy: "executable"}

// usesAfterDestroy reports use-after-destroy: a handle that is used after it is destroyed,
// and a graph that is launched after memory that it recorded is freed.
func (c *checker) usesAfterDestroy() {
	seen := map[*interp.Event]bool{}
	for _, e := range c.Events {
		if destroy := e.Destroyed; destroy != nil && !seen[destroy] && !inFinalizer(e) {
			use, gone, cause := c.together(e, destroy)
			v := c.certainty(destroy, e)
			seen[destroy] = !v.possible
			c.reportDestroyed(e, destroy, use, gone, cause, "has destroyed", v)
		}
		if e.Replays != nil {
			c.replaysFreedMemory(e, seen)
		}
	}
	for _, capture := range c.Captures {
		c.keepsFreedMemory(capture, seen)
		c.noteHeldMemory(capture)
	}
	for _, u := range slices.Concat(c.byObject(execOf), c.byObject(graphsOf), c.byObject(streamOf)) {
		if !c.raced[u.object] {
			c.destroyedElsewhere(u)
		}
	}
}

// certainty makes the finding possible if a helper that counts references, or a test made since, may know better.
func (c *checker) certainty(destroy, use *interp.Event) verdict {
	path := use.Site.Path()
	switch depth := path[max(interp.Common(path, destroy.Site.Path()), 0)].Frame.Depth; {
	case destroy.DependsOn(0, depth)&interp.OnState != 0 && (destroy.Victim() != nil || !c.Outgrows(destroy)):
		return verdict{possible: true, because: dependsOn(c.Guard(destroy, nil).Condition)}
	case use.DependsOn(destroy.Seq, 0)&interp.OnMemory != 0:
		return verdict{possible: true, because: dependsOn(c.Guard(use, destroy).Condition)}
	}
	return verdict{}
}

// destroyedElsewhere checks uses against a destroy in another goroutine.
func (c *checker) destroyedElsewhere(u uses) {
	for _, destroy := range u.events {
		if destroy.Victim() != u.object || destroy.DependsOn(0, 0)&interp.OnMemory != 0 {
			continue
		}
		for _, e := range u.events {
			if e.Thread == destroy.Thread || e.Destroyed != nil || e.DependsOn(0, 0)&interp.OnMemory != 0 || !c.afford() {
				continue
			}
			when := "can have destroyed"
			if c.Follows(&e.Moment, &destroy.Moment) {
				when = "has destroyed"
			} else if !c.race(e, destroy) {
				continue
			}
			use, gone, cause := c.apart(e, destroy)
			c.reportDestroyed(e, destroy, use, gone, cause, "in "+threadNames[destroy.Thread.Kind]+" "+when, verdict{})
			return
		}
	}
}

func (c *checker) reportDestroyed(e, destroy *interp.Event, use, gone side, cause, when string, v verdict) {
	what := object(victims[destroy.Call.Op], destroy.Victim())
	does := "{use} " + what
	if v.fix = "Destroy it after its last use"; e.Victim() == destroy.Victim() {
		does, v.fix = "{destroy} "+what+" again", "Destroy it once"
	}
	v.fault = fmt.Sprintf("%s %s after %s at %s %s it", use, does, gone, gone.where(), when)
	v.result, v.related = "The driver reuses handle values, so the call can crash or act on someone else's object", gone.other("it is destroyed here")
	c.report(cause, use, v)
}
