package interp

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/module"
)

// lockedgraph and runtimeguard are known by their API. They lock, pin and end
// captures themselves, so all that can go wrong is in the callbacks.

// lending describes a method that runs a callback.
type lending struct {
	// objects are the arguments, the receiver being 0, whose raw handles the
	// callback is given, in order. Each is locked while it runs.
	objects []int
	relaxed bool // its mode-dependent calls break no capture
	gated   bool // it never runs during a capture
}

var lenders = map[string]lending{
	"runtimeguard.Stream.Submit": {objects: []int{0}}, "runtimeguard.Stream.Destroy": {objects: []int{0}},
	"runtimeguard.Stream.Wait": {objects: []int{0}, relaxed: true},
	"runtimeguard.Graph.Use":   {objects: []int{0}}, "runtimeguard.Graph.Destroy": {objects: []int{0}},
	"runtimeguard.Graph.Clone": {objects: []int{0}}, "runtimeguard.Graph.Embed": {objects: []int{0, 1}},
	"runtimeguard.Graph.Instantiate": {objects: []int{0}, relaxed: true},
	"runtimeguard.Exec.Use":          {objects: []int{0}}, "runtimeguard.Exec.Destroy": {objects: []int{0}, relaxed: true},
	"runtimeguard.Exec.Launch": {objects: []int{0, 1}}, "runtimeguard.Exec.Update": {objects: []int{0, 1}},
	"runtimeguard.Exec.UpdateAndLaunch": {objects: []int{0, 1, 2}},
	"runtimeguard.Guard.Outside":        {gated: true}, "runtimeguard.Guard.Relaxed": {relaxed: true},
	"lockedgraph.Stream.Do": {objects: []int{0}}, "lockedgraph.Capture.Do": {objects: []int{0}},
	"lockedgraph.Graph.Do": {objects: []int{0}}, "lockedgraph.Exec.Do": {objects: []int{0}},
	"lockedgraph.Device.Do": {gated: true},
}

// capturers is the methods that capture a callback, with the argument that is the stream.
var capturers = map[string]int{
	"runtimeguard.Stream.Capture": 0, "lockedgraph.Stream.WithCapture": 0, "lockedgraph.Stream.CaptureGraph": 0, "lockedgraph.Cache.Run": 2,
}

// refusedOnStream is the guard's calls that fail on the capturing stream, with the argument that is the stream.
var refusedOnStream = map[string]int{"runtimeguard.Stream.Wait": 0, "runtimeguard.Exec.Launch": 1, "runtimeguard.Exec.UpdateAndLaunch": 2}

// refusedInCapture is the calls that fail in a capture's body, with what each would have done.
var refusedInCapture = map[string]cudaapi.Op{
	"runtimeguard.Guard.Outside": cudaapi.Alloc, "runtimeguard.Stream.Capture": cudaapi.BeginCapture,
	"lockedgraph.Stream.WithCapture": cudaapi.BeginCapture, "lockedgraph.Stream.CaptureGraph": cudaapi.BeginCapture,
	"lockedgraph.Device.Do": cudaapi.Alloc, "lockedgraph.Device.Alloc": cudaapi.Alloc, "lockedgraph.Device.AllocHost": cudaapi.Alloc,
	"lockedgraph.Device.LoadModule": cudaapi.Alloc, "lockedgraph.Device.Synchronize": cudaapi.DeviceWait,
	"lockedgraph.Stream.Synchronize": cudaapi.StreamWait, "lockedgraph.Event.Synchronize": cudaapi.EventWait,
	"lockedgraph.Module.Function": cudaapi.Alloc, "lockedgraph.Device.Adopt": cudaapi.Alloc, "lockedgraph.Device.Close": cudaapi.Alloc,
	"lockedgraph.Cache.Run":   cudaapi.BeginCapture,
	"lockedgraph.Exec.Launch": cudaapi.Launch, "lockedgraph.Exec.UpdateAndLaunch": cudaapi.Launch,
}

// Misuse is a wrong use of lockedgraph or runtimeguard.
type Misuse struct {
	// Call is the wrong call, or for an escape the statement that lets the value out.
	Call *Event
	// Within is the call that began the capture or that lent the value.
	Within *Event
	// Escaped says what got out and how; it is empty for a call that the capture refuses.
	Escaped, How string

	addr *Value // where it was stored
}

// apiName turns "(*module/pkg.Type).Method" into "pkg.Type.Method".
func apiName(fn string) (string, bool) {
	name, ok := strings.CutPrefix(strings.TrimLeft(fn, "(*"), module.Prefix)
	return strings.Replace(name, ")", "", 1), ok
}

// runtimeHalf makes a call of lockedgraph or runtimeguard.
func (r *run) runtimeHalf(st *state, n *ir.Node, fn string, args []*Value) ([]*state, bool) {
	name, ok := apiName(fn)
	if !ok || len(args) == 0 {
		return nil, false
	}
	call := r.newEvent(st, n, cudaapi.Call{Name: name[strings.IndexByte(name, '.')+1:], Op: refusedInCapture[name]})
	i := slices.IndexFunc(st.open, func(o *Open) bool { return o.Guarded })
	if at, ok := refusedOnStream[name]; ok && i >= 0 && at < len(args) && st.open[i].Holds(r.rawHandle(r.guarded(args[at]))) {
		call.Call.Op = cudaapi.StreamWait
	}
	if i >= 0 && slices.ContainsFunc(args, namesDeviceWait) {
		call.Call.Op = cudaapi.DeviceWait
	}
	if i >= 0 && call.Call.Op != cudaapi.OpNone {
		r.trace.Misuses = append(r.trace.Misuses, Misuse{Call: call, Within: st.open[i].Begin})
		return returns(st), true
	}
	body := slices.IndexFunc(args, func(v *Value) bool { return v.identity().kind == closure })
	l, lends := lenders[name]
	stream, captures := capturers[name]
	switch {
	case name == "lockedgraph.Capture.Pin":
		r.pin(st, args[0].identity(), args[len(args)-1])
		return returns(st), true
	case name == "lockedgraph.Capture.Stream":
		return returns(st, r.guarded(args[0])), true
	case body > 0 && lends:
		return r.lend(st, call, l, args, args[body]), true
	case body > stream && captures:
		return r.guardedCapture(st, call, r.guarded(args[stream]), args[body], args[len(args)-1]), true
	}
	return nil, false
}

// namesDeviceWait reports whether v is the name that a gated call gives itself, and is that of a device-wide wait.
func namesDeviceWait(v *Value) bool {
	call, _ := cudaapi.Lookup(v.s)
	return v.kind == text && call.Op == cudaapi.DeviceWait
}

// guarded returns the object that v stands for: a *Capture stands for its stream.
func (r *run) guarded(v *Value) *Value {
	if v = v.identity(); v.kind == handle && v.s == "capture" {
		return v.b
	}
	return v
}

func (r *run) rawHandle(object *Value) *Value {
	return r.intern(valueKey{kind: handle, s: "raw", b: object}, object.traits&vague)
}

func (r *run) gate() *Value { return r.intern(valueKey{kind: global, s: "runtimeguard.gate"}, 0) }

func (r *run) lend(st *state, call *Event, l lending, args []*Value, body *Value) []*state {
	var locks, lent []*Value
	for _, i := range l.objects {
		if i < len(args) {
			locks, lent = append(locks, r.guarded(args[i])), append(lent, r.rawHandle(r.guarded(args[i])))
		}
	}
	if l.gated {
		locks = append(locks, r.gate())
	}
	mode := st.threadMode
	if l.relaxed {
		st.threadMode = r.int(cudaapi.ModeRelaxed)
	}
	out := r.runLent(st, call, body, locks, lent, "the raw handle")
	for _, end := range out {
		end.threadMode = mode
	}
	return out
}

func (r *run) guardedCapture(st *state, call *Event, stream, body, options *Value) []*state {
	n := call.Site.Node
	mode := r.int(cudaapi.ModeThreadLocal)
	if r.truth(st, r.length(st, options)) != No {
		mode = nil // an option may set it
	}
	r.lock(st, n, r.gate(), false)
	r.lock(st, n, stream, false)
	begin := r.newEvent(st, n, call.Call)
	begin.Stream = r.rawHandle(stream)
	c := r.newCapture(st, begin, r.key(n, "capture"), mode)
	c.Guarded = true
	r.record(begin)
	st.open = append(slices.Clip(st.open), &Open{Capture: c, members: []strand{{value: begin.Stream}}, blurred: true})

	token := r.intern(valueKey{kind: handle, s: "capture", a: r.frame.scope, node: n, b: stream}, 0)
	graph := r.newHandle(begin, nil)
	c.graphs = append(c.graphs, graph)
	out := r.runLent(st, call, body, nil, []*Value{token}, "the *Capture")
	for _, st := range out {
		end := r.newEvent(st, n, cudaapi.Call{Name: call.Call.Name, Op: cudaapi.EndCapture})
		end.Stream, end.Capture, c.Ends = begin.Stream, c, append(c.Ends, end)
		r.record(end)
		st.close(c)
		r.unlock(st, n, stream)
		r.unlock(st, n, r.gate())
		st.results = []*Value{graph}
	}
	return out
}
