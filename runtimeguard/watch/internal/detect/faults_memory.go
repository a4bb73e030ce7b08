package detect

import (
	"fmt"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// unless marks the fault as only possible, unless it is sure.
func (f fault) unless(sure bool) fault {
	f.possible = !sure
	return f
}

// name returns what a report calls the work of a call.
func (s side) name(arg uint16) string {
	switch {
	case s.kernel == "":
		return s.api.Name
	case arg == 0:
		return "kernel " + s.kernel
	}
	return fmt.Sprintf("kernel %s (argument %d)", s.kernel, arg)
}

func (r *record) words() (noun, verb string) {
	switch {
	case r.whole && r.by.api.Op == cudaapi.AllocAsync:
		return "allocation", "allocates"
	case r.whole:
		return "free", "frees"
	case r.use == event.Read:
		return "read", "reads"
	case r.use == event.Write:
		return "write", "writes"
	case r.use == event.Atomic:
		return "atomic write", "atomically writes"
	}
	return "access", "uses"
}

// role names the access as a side of a report.
func (r *record) role(prefix string) string {
	noun, _ := r.words()
	if prefix == "" {
		return string(noun[0]-'a'+'A') + noun[1:]
	}
	return prefix + noun
}

// party is one of the accesses in a report.
type party struct {
	record
	replayed bool
}

// String says who does what, as in "a graph's kernel add (argument 1) writes".
func (p party) String() string {
	_, verb := p.words()
	if p.replayed {
		return "a graph's " + p.by.name(p.arg) + " " + verb
	}
	return p.by.name(p.arg) + " " + verb
}

func bufferRace(now, earlier party, upload bool) fault {
	f := fault{
		rule:    ruleid.BufferRace,
		message: fmt.Sprintf("%s memory that %s on another stream, and nothing orders the two", now, earlier),
		fix:     "record an event after the earlier work and make this stream wait for it, or give each stream memory of its own",
	}
	switch {
	case upload:
		f.message += "; a synchronous copy from pageable memory can return before its data has arrived"
		f.fix = "make the copy with the asynchronous call on the stream that uses the data, or wait for the legacy stream after it"
	case now.whole || earlier.whole:
		f.fix = "stream-ordered memory may be used only between its allocation and its free: order other streams with both through events"
	case now.replayed || earlier.replayed:
		f.fix += ". A lock around the launch is not enough, as the work is still running when the lock is released"
	}
	return f
}

func branchRace(now, other party) fault {
	return fault{
		rule:    ruleid.BufferRace,
		message: fmt.Sprintf("%s memory that %s in a parallel branch of the same graph, and no edge orders the two", now, other),
		fix:     "add the edge: in a capture, record an event after the one and make the other's stream wait for it",
	}
}

func rewritten(reader party) fault {
	return fault{
		rule:    ruleid.BufferRace,
		message: fmt.Sprintf("the host has rewritten page-locked memory that %s, without waiting for that work; it may get the new contents", reader),
		fix:     "wait for the stream, or for an event recorded after the work, before writing the memory again; or give each upload a block of its own",
	}
}

func usesFreed(c *event.Call) fault {
	return fault{
		rule:    ruleid.UseAfterDestroy,
		message: sideOf(c).name(0) + " is given memory that was freed; it reads or overwrites whatever is there now",
		fix:     "free the memory after its last use has been queued, and clear the variables that hold its address",
	}
}

func launchedAfterFree(by side, arg uint16) fault {
	return fault{
		rule:    ruleid.UseAfterDestroy,
		message: fmt.Sprintf("a graph is launched after memory that its %s uses was freed; it reads or overwrites whatever is there now", by.name(arg)),
		fix:     "keep the memory until the executable is destroyed, or update the executable to use the new memory",
	}
}

func launchedAfterReuse(by side, arg uint16) fault {
	return fault{
		rule:    ruleid.UseAfterDestroy,
		message: fmt.Sprintf("a graph is launched after an arena took back the span that its %s uses; it reads or overwrites the next owner's data", by.name(arg)),
		fix:     "keep the spans that a capture used out of the arena until the executable is destroyed",
	}
}

func launchedAfterUnload(by side) fault {
	return fault{
		rule:    ruleid.UseAfterDestroy,
		message: fmt.Sprintf("a graph is launched after the module of its %s was unloaded; the code may be gone", by.name(0)),
		fix:     "keep the module until the executable is destroyed, or capture again with the new module's kernels",
	}
}

const goMemoryFix = "use device memory, or page-locked memory from cuMemAllocHost, and keep it for as long as the graph is launched"

func goMemory(by side, a *event.Access) fault {
	return fault{
		rule:    ruleid.CaptureGoMem,
		message: by.name(a.Arg) + " puts an address in Go memory into a graph, which uses it at every launch but does not keep it alive",
		fix:     goMemoryFix,
	}
}

func collected(by side) fault {
	return fault{
		rule:    ruleid.CaptureGoMem,
		message: fmt.Sprintf("a graph is launched after the Go memory that its %s uses was collected; it reads or overwrites whatever is there now", by.name(0)),
		fix:     goMemoryFix,
	}
}
