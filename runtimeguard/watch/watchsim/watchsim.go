// Package watchsim lets the watcher watch a simulated device, so that tests
// without a GPU get the same reports:
//
//	device := sim.New()
//	w, err := watch.Start(watch.Options{Source: watchsim.Source(device)})
package watchsim

import (
	"errors"
	"fmt"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// Source returns the calls that are made on the device.
func Source(device *sim.Driver) watch.Source {
	return func(sink event.Sink, _ func(error)) (func(), error) {
		if device == nil {
			return nil, fmt.Errorf("%w: the simulator is nil", event.ErrNotWatching)
		}
		return device.Observe(func(from sim.Call) {
			switch c := convert(from); {
			case c.API.Op == cudaapi.OpNone || c.API.Op == cudaapi.IsCapturing || c.API.Op == cudaapi.RetainContext:
			case from.Done:
				sink.Exit(c)
			default:
				sink.Enter(c)
			}
		}), nil
	}
}

// unknownError is the driver's code for a failure that has no other.
const unknownError = 999

func convert(from sim.Call) *event.Call {
	c := &event.Call{
		API: event.Lookup(from.Name), ID: from.Seq, Goroutine: goid.Get(), Thread: from.Thread,
		Stream: uint64(from.Stream), Event: uint64(from.Event), Graph: uint64(from.Graph), Exec: uint64(from.Exec),
		Child: uint64(from.Child), Mode: uint32(from.Mode), Flags: uint32(from.Flags), Size: uint64(from.Size), Out: uint64(from.Out),
	}
	for _, addr := range [...]uintptr{from.Addr, from.Src} {
		if addr != 0 {
			c.Memory = append(c.Memory, uint64(addr))
		}
	}
	if e, ok := errors.AsType[*driver.Error](from.Err); ok {
		c.Result = int32(e.Code)
	} else if from.Err != nil {
		c.Result = unknownError
	}
	return c
}
