package event

// Question is something that only the running process can tell.
type Question string

// The questions.
const (
	Checksum  Question = "checksum"  // of the page-locked memory at an address
	GoMemory  Question = "go"        // whether an address is in Go's memory, as a host.Place
	Collected Question = "collected" // whether the Go object that was at an address is gone
	Now       Question = "now"       // the time, in nanoseconds since any fixed moment
)

// Answer is what the process said during a call. A trace keeps it with the call.
type Answer struct {
	To    Question `json:"to"`
	Addr  uint64   `json:"addr,omitempty"`
	Size  uint64   `json:"size,omitempty"`
	Value uint64   `json:"value,omitempty"`
}

// Ask returns the answer to a question. For a live call it comes from find, and for any
// other from the record, which may not have it.
func (c *Call) Ask(q Question, addr, size uint64, find func() (uint64, bool)) (value uint64, ok bool) {
	if c.Live {
		if value, ok = find(); ok {
			c.Answers = append(c.Answers, Answer{q, addr, size, value})
		}
		return value, ok
	}
	for _, a := range c.Answers {
		if a.To == q && a.Addr == addr && a.Size == size {
			return a.Value, true
		}
	}
	return 0, false
}
