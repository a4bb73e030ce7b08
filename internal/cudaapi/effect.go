package cudaapi

import "strings"

// Situation is how a call stands to one open capture.
type Situation struct {
	Mode     int  // of the capture
	Blocking bool // a stream of the capture synchronises with the legacy stream

	OwnThread    bool // the call is made on the thread that began the capture
	ThreadMode   int  // what the calling thread has switched itself to; a thread starts in ModeGlobal
	OtherContext bool // the call is made in another context than the capture's

	Stream StreamPart
	Event  EventPart
	// External is set for a record or a wait with the flag EventExternal.
	External bool
	// OlderMemory is set for a free of memory that the capture did not allocate.
	OlderMemory bool
}

// StreamPart is what a call's stream is to a capture.
type StreamPart uint8

// The parts of a stream.
const (
	OtherStream  StreamPart = iota // or the call has none
	OriginStream                   // the capture began on it
	ForkedStream                   // it has waited for an event of the capture
	LegacyStream
)

// EventPart is what a call's event is to a capture.
type EventPart uint8

// The parts of an event.
const (
	OtherEvent    EventPart = iota // never recorded, or not known; or the call has none
	CapturedEvent                  // last recorded in the capture
	OutsideEvent                   // last recorded outside any capture
)

// Effect is what a call does to an open capture.
type Effect uint8

// The effects.
const (
	// The call succeeds.

	Harmless Effect = iota // it does not concern the capture
	AddsNode               // the capture records it
	Orders                 // it records or waits for an event within the capture
	Forks                  // it brings its stream into the capture
	Ends                   // it ends the capture
	LeftOut                // it runs at once on the legacy stream, and is missing from the graph

	// The call fails, and the capture goes on.

	BegunTwice    // the stream is capturing already
	FreesOlder    // a capture can only free what it allocated
	AsksLegacy    // it asks for the status of the legacy stream
	TimesCaptured // it asks for the time of an event that the capture recorded
	NotRecorded   // it is a batch of copies, which a capture refuses

	// The call fails, and the capture is lost.

	ProbesStream   // it waits for, asks about or launches a graph on a capturing stream
	ProbesEvent    // it waits for or asks about an event that the capture recorded
	WaitsForDevice // it waits for all streams, the capturing one too
	JoinsLegacy    // it uses the legacy stream, which a blocking stream synchronises with
	Forbidden      // the capture's mode forbids it on this thread
	WaitsOutside   // it makes a capturing stream wait for an event from outside
	EndsFork       // it ends the capture on a forked stream
	EndsElsewhere  // it ends the capture on another thread, which the mode forbids
)

// Breaks reports whether the capture is lost.
func (e Effect) Breaks() bool { return e >= ProbesStream }

// Code returns the error with which the driver fails the call, or 0.
func (e Effect) Code() int { return codes[e] }

var codes = [...]int{
	BegunTwice: 401, FreesOlder: 1, AsksLegacy: 906, TimesCaptured: 907, NotRecorded: 900,
	ProbesStream: 900, ProbesEvent: 907, WaitsForDevice: 900, JoinsLegacy: 906, Forbidden: 900,
	WaitsOutside: 905, EndsFork: 903, EndsElsewhere: 908,
}

// During returns what the call does to an open capture. The answers were
// measured: see docs/driver-facts.md.
func (c Call) During(s Situation) Effect {
	captured := s.Stream == OriginStream || s.Stream == ForkedStream
	legacy := s.Stream == LegacyStream && !s.OtherContext
	switch {
	case captured:
		return c.onCapturingStream(s)
	case c.Op == EventWait && s.Event == CapturedEvent:
		return ProbesEvent
	case c.Op == EventElapsed && s.Event == CapturedEvent:
		return TimesCaptured
	case c.Hazard == Always && !s.OtherContext:
		return WaitsForDevice
	case legacy && s.Blocking && (c.Op == IsCapturing || c.Op == CaptureInfo):
		return AsksLegacy
	case legacy && s.Blocking && (c.Op.IsWork() || c.Op.Recorded() || c.Op.Probes()),
		c.Hazard == IfBlocking && s.Blocking && !s.OtherContext:
		return JoinsLegacy
	case c.Op == WaitEvent && s.Event == CapturedEvent && !s.External && s.Stream != LegacyStream:
		return Forks
	case c.Hazard == ByMode && s.forbids():
		return Forbidden
	case legacy && c.Op.IsWork():
		return LeftOut
	}
	return Harmless
}

func (c Call) onCapturingStream(s Situation) Effect {
	switch op := c.Op; {
	case op == Unrecordable && strings.Contains(c.Name, "Memcpy"):
		return NotRecorded
	case op.Probes(), op == ExecUse:
		return ProbesStream
	case op == BeginCapture:
		return BegunTwice
	case op == EndCapture && s.Stream == ForkedStream:
		return EndsFork
	case op == EndCapture && s.Mode != ModeRelaxed && !s.OwnThread:
		return EndsElsewhere
	case op == EndCapture:
		return Ends
	case op == FreeAsync && s.OlderMemory:
		return FreesOlder
	case op == WaitEvent && !s.External && s.Event == OutsideEvent:
		return WaitsOutside
	case op == SetDependencies, (op == WaitEvent || op == EventRecord) && !s.External:
		return Orders
	case op.Recorded():
		return AddsNode
	}
	return Harmless
}

// forbids reports whether the capture rules out, on the calling thread, the calls that go by mode.
func (s Situation) forbids() bool {
	if s.Mode == ModeRelaxed || s.ThreadMode == ModeRelaxed {
		return false
	}
	return s.OwnThread || s.Mode == ModeGlobal && s.ThreadMode == ModeGlobal
}
