package runtimeguard

import (
	"strconv"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/goid"
)

// State is what [Stream.Probe] found.
type State uint8

// The states of a stream.
const (
	// Unavailable is a stream that is destroyed, that the driver cannot report on,
	// or that could not be asked just now without waiting or harming a capture.
	Unavailable State = iota
	// Idle is a stream whose work is all done.
	Idle
	// Busy is a stream that has work left, or that is being given some.
	Busy
	// Capturing is a stream that is part of a capture.
	Capturing
)

// String returns "unavailable", "idle", "busy" or "capturing".
func (s State) String() string {
	if s > Capturing {
		return "State(" + strconv.Itoa(int(s)) + ")"
	}
	return [...]string{"unavailable", "idle", "busy", "capturing"}[s]
}

// Probe says what the stream is doing. Any goroutine may call it at any time: it
// never waits for its turn, never harms a capture, never gives a destroyed handle
// to the driver, and is never a violation.
func (s *Stream) Probe() State {
	if !s.valid() {
		return Unavailable
	}
	me := goid.Get()
	if s.capture.Load() != nil {
		return Capturing
	}
	if !s.lock.Try(me, toProbe) {
		switch holder := s.lock.Holder(); {
		case s.capture.Load() != nil:
			return Capturing
		case holder.G != 0 && (holder.Tag == toSubmit || holder.Tag == toLaunch || holder.Tag == toWait) &&
			s.destroyed.Load() == nil:
			return Busy
		}
		return Unavailable
	}
	defer s.lock.Unlock()
	if s.destroyed.Load() != nil {
		return Unavailable
	}
	if !s.legacy() {
		if previous, ok := s.guard.relaxThread(); ok {
			defer s.guard.restoreThread(previous)
			return s.ask()
		}
	}
	if bodyOn(me) != nil || !arbiter.TryEnter(me, arbiter.Everywhere) {
		return Unavailable
	}
	defer arbiter.Leave(me, arbiter.Everywhere)
	return s.ask()
}

// ask asks the driver. No guarded capture can begin on the stream meanwhile, but
// one that the guard does not know of may be open already.
func (s *Stream) ask() State {
	b := &s.guard.binding
	switch status, err := b.IsCapturing(s.raw); {
	case err != nil:
		return Unavailable
	case status != StatusNone:
		return Capturing
	case b.Query == nil:
		return Unavailable
	}
	switch idle, err := b.Query(s.raw); {
	case err != nil:
		return Unavailable
	case idle:
		return Idle
	}
	return Busy
}
