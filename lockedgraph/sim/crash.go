package sim

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Crash is a call at which the real driver would crash, hang or do something
// undefined. The call panics with it, unless [Driver.OnCrash] has set a handler.
type Crash struct {
	Call   Call
	Reason string
}

// Error names the call and the reason.
func (c *Crash) Error() string {
	return "sim: the real driver could crash or hang in " + c.Call.Name + ": " + c.Reason
}

func crashf(format string, args ...any) error { return &Crash{Reason: fmt.Sprintf(format, args...)} }

// OnCrash makes a crashing call tell f and return the [*Crash] as its error,
// with no other effect. A nil f restores the panic.
func (d *Driver) OnCrash(f func(*Crash)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hooks.onCrash = f
}

// checkOverlap returns a crash if c may not run beside a call that is in flight.
func (d *Driver) checkOverlap(c *call) error {
	for _, o := range d.inFlight {
		var on string
		switch {
		case o.usesGraph(c.Graph):
			on = fmt.Sprintf("on graph %#x", c.Graph)
		case o.usesGraph(c.Child):
			on = fmt.Sprintf("on graph %#x", c.Child)
		case c.Exec != 0 && c.Exec == o.Exec:
			on = fmt.Sprintf("on executable %#x", c.Exec)
		case destroys(c, o) || destroys(o, c):
			on = "on a handle that one of them destroys"
		case d.unlinks(c, o) || d.unlinks(o, c):
			on = "on a relative: the driver links a graph to its executables, its clones and the graphs that embed it"
		case d.disturbs(c, o) || d.disturbs(o, c):
			on = "while a capture begins or ends"
		default:
			continue
		}
		return crashf("it overlaps %s %s", o.Name, on)
	}
	return nil
}

func (c *call) usesGraph(graph uintptr) bool {
	return graph != 0 && (c.Graph == graph || c.Child == graph)
}

func opOf(c *call) cudaapi.Op {
	known, _ := cudaapi.Lookup(c.Name)
	return known.Op
}

func destroys(c, user *call) bool {
	return c.Name == "cuStreamDestroy" && c.Stream == user.Stream && c.Stream != 0 ||
		c.Name == "cuEventDestroy" && c.Event == user.Event && c.Event != 0
}

// unlinks reports whether c destroys something that was made from a graph, while
// other uses the links between that graph and what was made from it.
func (d *Driver) unlinks(c, other *call) bool {
	for _, source := range d.sourcesOfDestroyed(c) {
		onSource := d.graphs.live[other.Graph] == source
		sibling := !source.gone && slices.Contains(d.sourcesOfDestroyed(other), source)
		if onSource && opOf(c).RacesWithSource(opOf(other)) || sibling && opOf(c) == opOf(other) {
			return true
		}
	}
	return false
}

// sourcesOfDestroyed returns the graphs that what c destroys was made from.
func (d *Driver) sourcesOfDestroyed(c *call) []*graph {
	if x := d.execs.live[c.Exec]; x != nil && opOf(c) == cudaapi.ExecDestroy {
		return []*graph{x.source}
	}
	if g := d.graphs.live[c.Graph]; g != nil && opOf(c) == cudaapi.GraphDestroy {
		return g.sources
	}
	return nil
}

// disturbs reports whether edge begins or ends a capture that c would walk into.
func (d *Driver) disturbs(c, edge *call) bool {
	mode := edge.Mode
	switch edge.Name {
	case "cuStreamBeginCapture":
	case "cuStreamEndCapture":
		s := d.streams.live[edge.Stream]
		if s == nil || s.capture == nil {
			return false
		}
		mode = s.capture.mode
	default:
		return false
	}
	switch opOf(c) {
	case cudaapi.DeviceWait:
		return true
	case cudaapi.CaptureInfo, cudaapi.StreamWait:
		return c.Stream == edge.Stream && c.Stream != cudaapi.StreamPerThread
	case cudaapi.Instantiate, cudaapi.ExecDestroy:
		return mode == driver.ModeGlobal && d.threads[c.Thread].mode == driver.ModeGlobal
	}
	return false
}
