// Package cudaapi is the one table of CUDA calls: each call's spellings, which
// arguments are handles, and what it does to an open stream capture.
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
)

// Call is one entry point of the CUDA runtime, the CUDA driver or HIP.
type Call struct {
	Name  string // as spelled, with any version suffix
	Op    Op
	Roles string // one Role an argument, up to the last that matters
	// PerThread is set for the _ptsz and _ptds spellings, where stream 0 is the
	// thread's own stream and not the legacy one.
	PerThread bool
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
)

// ModeDependent reports whether the capture mode decides if the operation
// breaks a capture that it does not otherwise touch.
func (o Op) ModeDependent() bool {
	switch o {
	case Alloc, Free, AllocAsync, FreeAsync, Instantiate, ExecDestroy, StreamWait, EventWait:
		return true
	}
	return false
}

// Probes reports whether the operation invalidates a capture of its own stream.
func (o Op) Probes() bool { return o == StreamWait || o == StreamInspect || o == Launch }

// Recorded reports whether a capture of the operation's stream takes it in.
func (o Op) Recorded() bool {
	switch o {
	case Submit, AllocAsync, FreeAsync, EventRecord, WaitEvent:
		return true
	}
	return false
}

// Forbids reports whether a capture in the given mode is invalidated by a
// mode-dependent call from a thread that has not switched itself to relaxed.
func Forbids(mode int, capturingThread bool) bool {
	return mode == ModeGlobal || mode == ModeThreadLocal && capturingThread
}

// Lookup finds a call by any of its spellings.
func Lookup(name string) (Call, bool) {
	if len(name) < 6 || name[0] != 'c' && name[0] != 'h' {
		return Call{}, false
	}
	base, perThread := name, false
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

// Constant returns the value of an enumerator or macro of the CUDA and HIP
// headers, for code that is read without them.
func Constant(name string) (int64, bool) {
	v, ok := constants[name]
	return v, ok
}
