package models

import "github.com/graphvet/graphvet/internal/checker/effect"

// Op is what a modelled function does.
type Op uint8

// The operations.
const (
	None Op = iota

	// Lowered to expressions or statements.

	NewError  // returns an error that is not nil
	Computes  // returns the same for the same arguments
	ReadsEnv  // returns a setting from the environment
	Exits     // ends the process or the goroutine
	Panics    // panics
	WritesArg // is of a pure package, but writes through its arguments or keeps them

	// Locks and pins.

	Lock
	TryLock
	Unlock
	ReadLocker
	Pin
	Unpin
	NewSemaphore
	AcquireSemaphore
	TrySemaphore
	Once
	NewOnceFunc
	Singleflight
	SingleflightChan

	// Signals.

	Close
	Release
	AddToGroup
	Wait
	NewCond
	CondWait
	Shutdown

	// Atomic variables and maps.

	AtomicLoad
	AtomicStore
	AtomicAdd
	AtomicSwap
	AtomicCompareAndSwap
	MapLoad
	MapStore
	MapDelete

	// Goroutines.

	GroupGo
	GroupLimit
	NewGroup
	Subtest
	Parallel
	Timer
	ContextCallback
	Stop
	Handle      // registers an HTTP handler
	Serve       // and starts to serve
	CallHandler // calls its receiver
	SetFinalizer
	AddCleanup

	// Contexts.

	Background
	WithCancel
	WithDeadline
	Cancel
	Cause

	// Memory.

	KeepAlive
	PinObject
	UnpinObjects
	PoolGet
	PoolPut
	CallMethods
	Overwrite // replaces the elements of its first argument
	Keeps     // stores its arguments
	NewObject // returns something that nothing else has, such as a ticker
	NewHandle // of cgo; the handle stands for its value
	HandleValue
	ErrorsAs
	Recover

	// lockedgraph and runtimeguard.

	Lend          // runs a callback with raw handles
	Capture       // captures a callback
	CaptureStream // returns a capture's stream
	Guarded       // has no callback
)

var effects = map[Op]effect.Set{
	Lock: effect.Locks, TryLock: effect.Locks, Unlock: effect.Locks, ReadLocker: effect.Locks,
	Pin: effect.Locks | effect.Pins, Unpin: effect.Locks | effect.Pins,
	AcquireSemaphore: effect.Locks, TrySemaphore: effect.Locks,
	Once: effect.Locks | effect.Dynamic, NewOnceFunc: effect.Locks | effect.Dynamic,
	Singleflight: effect.Locks | effect.Dynamic, SingleflightChan: effect.Spawns | effect.Locks | effect.Dynamic,

	Close: effect.Signals, Release: effect.Signals, AddToGroup: effect.Signals, Wait: effect.Signals, CondWait: effect.Signals,
	Shutdown: effect.Signals, WithCancel: effect.Signals, WithDeadline: effect.Signals,

	GroupGo: effect.Spawns | effect.Signals | effect.Dynamic, GroupLimit: effect.Locks, NewGroup: effect.Signals,
	Subtest: effect.Dynamic, Parallel: effect.Spawns, Timer: effect.Spawns, ContextCallback: effect.Spawns,
	Handle: effect.Spawns, Serve: effect.Spawns, CallHandler: effect.Dynamic, PoolGet: effect.Dynamic, CallMethods: effect.Dynamic,
	SetFinalizer: effect.Finalizes, AddCleanup: effect.Finalizes, Recover: effect.Dynamic,
}

// IsAtomic reports whether the operation is on an atomic variable.
func (o Op) IsAtomic() bool { return o >= AtomicLoad && o <= AtomicCompareAndSwap }

// Writes reports whether the operation changes the data that its first argument points at.
func (o Op) Writes() bool {
	return o.IsAtomic() && o != AtomicLoad || o == MapStore || o == MapDelete || o == Overwrite || o == Keeps
}

// CallsBack reports whether the operation may call code of the program, which is left to the call graph.
func (o Op) CallsBack() bool { return o == PoolGet || o == CallMethods }

// OutlivesCall reports whether the operation has no effects, and still matters when it is deferred.
func (o Op) OutlivesCall() bool {
	return o == KeepAlive || o == UnpinObjects || o == PoolPut || o == Cancel || o == Stop || o.IsAtomic() || o == MapStore || o == MapDelete
}
