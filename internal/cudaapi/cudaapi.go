// Package cudaapi is the one model of CUDA that the checker and the watcher share.
// [Lookup] finds a call in the table by any of its spellings, and [Call.During]
// says what it does to an open stream capture.
package cudaapi

import "strings"

// Op is what a call does, whatever its spelling.
type Op uint8

// The operations that some rule tells apart.
const (
	OpNone        Op = iota
	BeginCapture     // opens a capture on Stream
	EndCapture       // closes it and yields a graph
	IsCapturing      // always safe
	CaptureInfo      // safe in a capture, but not while one begins or ends
	ExchangeMode     // swaps the calling thread's capture mode
	StreamCreate     // yields a stream
	StreamDestroy    // destroys Stream
	StreamWait       // query or synchronize
	StreamInspect    // fatal on a capturing stream, harmless on any other
	StreamUse        // harmless, but needs a live stream
	Submit           // work on Stream, which a capture records
	AllocAsync       // stream-ordered allocation
	FreeAsync        // stream-ordered free
	EventCreate      // yields an event
	EventDestroy     // destroys Event
	EventRecord      // records Event on Stream
	EventWait        // query or synchronize
	WaitEvent        // makes Stream wait for Event
	DeviceWait       // waits for the whole device
	Alloc            // device or page-locked memory
	Free             // device or page-locked memory
	Legacy           // synchronous work on the legacy stream
	GraphCreate      // yields a graph
	GraphUse         // reads or changes Graph
	GraphClone       // reads Graph and yields another
	GraphDestroy     // destroys Graph
	Instantiate      // reads Graph and yields an executable
	ExecUpdate       // changes Exec
	ExecUse          // reads or uploads Exec
	Launch           // queues Exec on Stream
	ExecDestroy      // destroys Exec

	SetDependencies // changes by hand what the next work on Stream follows
	Unrecordable    // work on Stream, which a capture refuses
	EventElapsed    // reads the time between two events
	Configure       // changes its context, as registering host memory does
	Unload          // destroys a module, and the kernels in it
	Inert           // needs a current context, and does nothing that a rule follows

	SetDevice     // makes a device current on the calling thread
	SetContext    // makes a context current on the calling thread
	PushContext   // does that, and remembers the one before
	PopContext    // goes back to the one before
	CreateContext // yields a context and makes it current
	RetainContext // yields a device's primary context

	HandleCreate   // yields a library's handle, which is bound to the legacy stream
	HandleDestroy  // destroys Handle
	HandleBind     // binds Handle to Stream
	HandleSettings // sets whether Handle's results go to the host or to the device
	HostResult     // work on Handle's stream, which it waits for if the result goes to the host
)

// Role is what one argument of a call is.
type Role byte

// The roles, as they are written in the table.
const (
	Other  Role = '_'
	Stream Role = 's'
	Event  Role = 'e'
	Graph  Role = 'g'
	Exec   Role = 'x'
	Out    Role = 'o' // points at the call's result: a handle, an address or a status
	Mode   Role = 'm' // a capture mode
	Flags  Role = 'f' // stream creation flags
	Host   Role = 'h' // may be the address of host memory, which the call does not copy at once

	Node      Role = 'n' // a node, which stands for its graph
	Child     Role = 'G' // a second graph, which the call copies
	LastEvent Role = 'E' // a second event
	Config    Role = 'c' // points at a launch configuration, which names the stream
	Params    Role = 'k' // an array of the addresses of a kernel's arguments
	Handle    Role = 'l' // a library's handle, which names the stream
	Device    Role = 'd' // a device's number, or a context
	Memory    Role = 'p' // what the call frees or unloads
	Result    Role = 'r' // where a library puts a number, on the host or on the device
)

// Call is one entry point of the CUDA runtime, the CUDA driver, HIP or a CUDA library.
type Call struct {
	Name  string // as spelled, with any version suffix
	Op    Op
	Roles string // one Role an argument, up to the last that matters
	// Hazard is what it does to a capture that it does not otherwise touch.
	Hazard Hazard
	// PerThread is set for the _ptsz and _ptds spellings, where stream 0 is the
	// thread's own stream and not the legacy one.
	PerThread bool
}

// Hazard says when a call breaks a capture whose streams and events it does not name.
type Hazard uint8

// The hazards.
const (
	Safe       Hazard = iota
	ByMode            // if the capture's mode forbids it on the calling thread
	Always            // in the same context, from any thread
	IfBlocking        // if the capturing stream is blocking, since it uses the legacy stream for ends of its own
)

// IsDriver reports whether the call is of the driver API, which has no context
// until the program makes one current.
func (c Call) IsDriver() bool {
	return len(c.Name) > 2 && c.Name[:2] == "cu" && c.Name[2] >= 'A' && c.Name[2] <= 'Z'
}

// UsesStream reports whether the call acts on a stream, be it named by an
// argument, by a configuration or by a library's handle, or implied.
func (c Call) UsesStream() bool {
	return c.Op == Legacy || c.Op == Submit || c.Op == HostResult || c.Arg(Stream) >= 0 && c.Op != HandleBind
}

// WithArity returns the call as it is with n arguments. CUDA 13 changed those of
// some calls that take their stream last, and kept their names.
func (c Call) WithArity(n int) Call {
	if c.Op == Unrecordable && c.Arg(Stream) > 0 && n > 1 {
		c.Roles = strings.Repeat(string(Other), n-1) + string(Stream)
	}
	return c
}

// Arg returns the position of the first argument with the role, or -1.
func (c Call) Arg(r Role) int { return strings.IndexByte(c.Roles, byte(r)) }

// The capture modes, as the driver numbers them.
const (
	ModeGlobal      = 0
	ModeThreadLocal = 1
	ModeRelaxed     = 2
)

// Stream handles and flags with a fixed meaning.
const (
	StreamLegacy      = 1
	StreamPerThread   = 2
	StreamNonBlocking = 1
	EventExternal     = 1 // makes a record or a wait a node of the graph
	PointerModeDevice = 1 // of cuBLAS
)

// Probes reports whether the operation invalidates a capture of its own stream.
func (o Op) Probes() bool {
	return o == StreamWait || o == StreamInspect || o == Launch || o == Unrecordable || o == HostResult
}

// Recorded reports whether a capture of the operation's stream takes it in.
func (o Op) Recorded() bool {
	switch o {
	case Submit, AllocAsync, FreeAsync, EventRecord, WaitEvent:
		return true
	}
	return false
}

// IsWork reports whether the operation puts work on its stream that computes or copies.
func (o Op) IsWork() bool { return o == Submit || o == Legacy || o == Launch || o == HostResult }

// Prefixes start the names of all the calls.
var Prefixes = []string{"cu", "hip", "nccl"}

// Lookup finds a call by any of its spellings.
func Lookup(name string) (Call, bool) {
	if len(name) < 6 || name[0] != 'c' && name[0] != 'h' && name[0] != 'n' {
		return Call{}, false
	}
	base, perThread := strings.TrimSuffix(name, "_64"), false
	for _, suffix := range [...]string{"_ptsz", "_ptds", "_spt"} {
		if b, ok := strings.CutSuffix(base, suffix); ok {
			base, perThread = b, true
		}
	}
	c, ok := calls[base]
	if i := strings.LastIndex(base, "_v"); !ok && i > 0 && isNumber(base[i+2:]) {
		c, ok = calls[base[:i]]
	}
	if !ok {
		return Call{}, false
	}
	c.Name, c.PerThread = name, perThread
	return c, true
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
