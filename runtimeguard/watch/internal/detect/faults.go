package detect

import (
	"fmt"
	"time"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// fault is the wording of a finding.
type fault struct {
	rule, message, fix string
	possible           bool // what is known allows it, and does not show it
}

func newFault(rule, message, fix string) fault { return fault{rule: rule, message: message, fix: fix} }

const (
	invalidates  = "; this invalidates the capture, whose end then fails with error 901"
	waitFix      = "make the call before the capture begins or after it ends; from another goroutine, under a lock that the capture holds from begin to end"
	ownerFix     = "give each goroutine a stream of its own, or hold one lock from begin to end and around every other use of the stream"
	endFix       = "end the capture on every path, errors and panics included: defer the end right after the begin"
	finalizerFix = "let the finalizer queue the work for a goroutine that takes the capture's lock, or release the object explicitly"
)

var (
	openAtExit = newFault(ruleid.CaptureLeak, "a capture is still open at exit; nothing sent to its stream since it began has run", endFix)
	begunTwice = newFault(ruleid.CaptureLeak, "a capture is begun on a stream whose earlier capture was never ended; it fails with error 401", endFix)

	destroyedCapturing = newFault(ruleid.CaptureLeak, "a stream is destroyed while its capture is open", endFix)

	begunByTwo = newFault(
		ruleid.StreamWriter,
		"a capture is begun on a stream that another goroutine is capturing; it fails with error 401", ownerFix,
	)
	endedByOther = newFault(
		ruleid.StreamWriter,
		"a goroutine ends another's capture; what the owner submits from here on runs at once and is missing from the graph",
		"end the capture in the goroutine that began it",
	)
	begunOnLegacy = newFault(
		ruleid.CaptureUnsafe,
		"a capture is begun on the legacy stream, which cannot be captured", "capture on a stream that you created",
	)
	brokenUnseen = newFault(
		ruleid.CaptureUnsafe,
		"the capture was invalidated (error 901) by a call that the watcher does not see",
		"look for the first call after the begin that returned an error, and move it out of the capture",
	)
	unjoined = newFault(
		ruleid.CaptureUnjoined,
		"a capture ends while a forked stream has work that was not joined; the end fails with error 904",
		"after the fork's last work, record an event on it and make the stream that began the capture wait for that event",
	)
	endedOnFork = newFault(
		ruleid.CaptureUnjoined,
		"a capture is ended on a forked stream (error 903)"+invalidates,
		"join the fork, and end the capture on the stream that began it",
	)
	waitsOutside = newFault(
		ruleid.CaptureUnjoined,
		"a capturing stream waits for an event that was recorded outside the capture (error 905)"+invalidates,
		"wait for the event before the capture begins, or record it inside the capture",
	)
	merges = newFault(
		ruleid.CaptureUnjoined,
		"a capturing stream waits for an event of another capture (error 902)"+invalidates,
		"give each capture events of its own",
	)
	emptyGraph = newFault(
		ruleid.CaptureUnsafe,
		"a graph is launched whose capture recorded nothing; the launch does no work",
		"send the work to the capturing stream, from the goroutine that began the capture and before it ends",
	)
	splitUpdate = newFault(
		ruleid.UpdateLaunch,
		"another goroutine updated the executable between this goroutine's update and its launch; the launch runs the other's graph, with no error",
		"hold one lock from the update to the launch, or give each goroutine an executable of its own",
	)
)

func modeName(mode uint32) string {
	switch mode {
	case cudaapi.ModeGlobal:
		return "global"
	case cudaapi.ModeThreadLocal:
		return "thread-local"
	case cudaapi.ModeRelaxed:
		return "relaxed"
	}
	return "an unknown"
}

func overdue(deadline time.Duration) fault {
	return newFault(
		ruleid.CaptureLeak,
		fmt.Sprintf("a capture has been open for more than %v; nothing sent to its stream runs until it ends", deadline),
		endFix+"; if it is only slow, raise the watcher's deadline",
	)
}

func begunAgain(sameGoroutine bool) fault {
	if sameGoroutine {
		return begunTwice
	}
	return begunByTwo
}

// breakage words an effect by which the capture is lost.
func breakage(effect cudaapi.Effect, c *event.Call, mode uint32) fault {
	switch name := c.API.Name; {
	case effect == cudaapi.ProbesStream && c.API.Op == cudaapi.Unrecordable:
		return notRecorded(c, invalidates)
	case effect == cudaapi.ProbesStream:
		return newFault(ruleid.CaptureProbe, name+" is called on a capturing stream"+invalidates, waitFix)
	case effect == cudaapi.ProbesEvent:
		return newFault(ruleid.CaptureProbe, name+" is called on an event that was recorded in an open capture"+invalidates, waitFix)
	case effect == cudaapi.WaitsForDevice && c.API.Arg(cudaapi.Event) >= 0:
		return newFault(ruleid.CaptureProbe, name+" ties an event to every stream of the context during a capture"+invalidates, waitFix)
	case effect == cudaapi.WaitsForDevice:
		return newFault(ruleid.CaptureProbe, name+" waits for the whole device during a capture"+invalidates, waitFix)
	case effect == cudaapi.JoinsLegacy:
		return legacyBreaks(c)
	case effect == cudaapi.WaitsOutside:
		return waitsOutside
	case effect == cudaapi.EndsFork:
		return endedOnFork
	}
	return forbidden(c, mode)
}

func notRecorded(c *event.Call, outcome string) fault {
	return newFault(
		ruleid.CaptureUnsafe, c.API.Name+" is work that a capture cannot record"+outcome,
		"queue it on the stream before each launch of the graph, or use calls that can be captured, such as one asynchronous copy for each range",
	)
}

func freesOlder(c *event.Call) fault {
	return newFault(
		ruleid.CaptureUnsafe,
		c.API.Name+" on a capturing stream is given memory that the capture did not allocate; it fails with error 1, and the memory stays allocated",
		"free the memory after the capture has ended, and after the last launch of a graph that uses it",
	)
}

func timesCaptured(c *event.Call) fault {
	return newFault(
		ruleid.CaptureProbe,
		c.API.Name+" is given an event that was recorded in an open capture, where nothing runs; it fails with error 907",
		"record the events around the graph's launch, outside the capture",
	)
}

func infoRace(c *event.Call, other *event.API) fault {
	return newFault(
		ruleid.CaptureProbe,
		fmt.Sprintf("%s overlaps %s on one stream; this can crash the driver", c.API.Name, other.Name),
		"ask with cuStreamIsCapturing, which is always safe, or hold the capture's lock",
	)
}

func forbidden(c *event.Call, mode uint32) fault {
	what, fix := c.API.Name, waitFix+". If it has nothing to do with the graph, switch its thread to relaxed mode around it"
	switch c.API.Op {
	case cudaapi.Alloc:
		fix = "if a pool or a library allocates on first use, run the same work once before the capture, as a warm-up. Otherwise " + fix
	case cudaapi.Configure:
		what += ", which changes its context,"
		fix = "register memory, set limits, and make pools and textures at start-up. Otherwise " + fix
	case cudaapi.Unload:
		fix = "keep the module until no capture is open and no graph uses its kernels. Otherwise " + fix
	}
	return newFault(ruleid.CaptureUnsafe, fmt.Sprintf("%s is not allowed during a capture in %s mode%s", what, modeName(mode), invalidates), fix)
}

// moveTo says how to get work off the legacy stream, and on to another.
func moveTo(c *event.Call, stream string) string {
	if c.API.Op == cudaapi.Legacy {
		return "use the asynchronous form of the call on " + stream
	}
	return "pass " + stream + " in place of stream 0, or bind the library's handle to it, as with cublasSetStream"
}

func refusal(c *event.Call) fault {
	return newFault(
		ruleid.CaptureUnsafe,
		fmt.Sprintf("the driver refused %s during a capture (error %d)%s", c.API.Name, c.Result, invalidates), waitFix,
	)
}

func legacyBreaks(c *event.Call) fault {
	return newFault(
		ruleid.CaptureUnsafe,
		c.API.Name+" uses the legacy stream while a blocking stream is capturing (error 906)"+invalidates,
		moveTo(c, "a stream of its own")+", and create the capturing stream as non-blocking",
	)
}

func leftOut(c *event.Call) fault {
	return newFault(
		ruleid.CaptureUnsafe,
		sideOf(c).name(0)+" puts work on the legacy stream inside a capture; the work is not recorded, so it is missing from the graph",
		moveTo(c, "the capturing stream")+"; if the work is meant to happen once, do it before the capture",
	)
}

func foreignWork(c *event.Call) fault {
	return newFault(
		ruleid.StreamWriter,
		c.API.Name+" lands in another goroutine's capture; it reports success, does not run now, and becomes part of the graph",
		ownerFix,
	)
}

func endedElsewhere(mode uint32, sameGoroutine bool) fault {
	f := newFault(
		ruleid.CaptureThread,
		fmt.Sprintf("a capture in %s mode is ended on another thread than it began on; the end fails with error 908 and the graph is lost", modeName(mode)),
		"call runtime.LockOSThread before the begin, and runtime.UnlockOSThread after the end",
	)
	if !sameGoroutine {
		f.fix = "end the capture in the goroutine that began it; " + f.fix
	}
	return f
}

func overlapping(c *event.Call, other *event.API, kind string) fault {
	return newFault(
		ruleid.GraphRace,
		fmt.Sprintf("%s overlaps %s on one %s; the driver does not lock it, and can hang or crash", c.API.Name, other.Name, kind),
		"hold one exclusive lock around every call on the "+kind+", clone and launch included",
	)
}

func relatives(c *event.Call, other *event.API) fault {
	return newFault(
		ruleid.GraphRace,
		fmt.Sprintf("%s overlaps %s on a relative; the driver links a graph to its executables, clones and parents without a lock, and can crash", c.API.Name, other.Name),
		"use one lock for a graph and all that is made from it, around instantiating and destroying",
	)
}

func usedAfterDestroy(c *event.Call, kind string) fault {
	return newFault(
		ruleid.UseAfterDestroy,
		fmt.Sprintf("%s is given a destroyed %s; this can crash the driver, or act on whatever gets the handle value next", c.API.Name, kind),
		"destroy the "+kind+" once, after its last use, and clear the variables that hold it",
	)
}

func strayWork(by side, otherContext, empty bool) fault {
	where, result := "a stream that is not part of the capture", "is missing from the graph"
	fix := "pass the capturing stream, or bind the library's handle to it, as with cublasSetStream; or fork that stream into the capture with an event"
	if otherContext {
		where, fix = "a stream of another context or device than the capture's", "begin the capture on a stream of the device that does the work"
	}
	if empty {
		result += ", which is empty"
	}
	return newFault(
		ruleid.CaptureUnsafe,
		fmt.Sprintf("inside a capture, %s goes to %s; it runs once, at once, and %s", by.name(0), where, result),
		fix+". If it is meant to run now, switch the thread to relaxed mode around it",
	)
}

// noContext words a call that failed. setter is the call that made a context current, if any has.
func noContext(c *event.Call, setter side) fault {
	f := newFault(
		ruleid.ThreadContext, fmt.Sprintf("%s fails with error %d, because no context is current on its thread", c.API.Name, c.Result),
		"in each goroutine that makes calls, call runtime.LockOSThread and then make the context current",
	)
	if c.Context != 0 {
		f.message = fmt.Sprintf("%s fails with error %d, on a thread where another context is current than its goroutine chose", c.API.Name, c.Result)
	}
	switch {
	case setter.api == nil:
		f.message += "; no goroutine was seen to make one current"
	case setter.goroutine == c.Goroutine && setter.thread != c.Thread:
		f.message += "; the goroutine made one current on another thread, and has moved since"
	case setter.thread != c.Thread:
		f.message += "; another goroutine made one current, but only on its own thread"
	}
	return f
}
