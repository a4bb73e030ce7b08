// Package watchsim lets the watcher watch a simulated device, so that tests
// without a GPU get the same reports:
//
//	device := sim.New()
//	w, err := watch.Start(watch.Options{Source: watchsim.Source(device)})
package watchsim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// Source returns the calls that are made on the device.
func Source(device *sim.Driver) watch.Source { return Devices(device) }

// Devices is [Source] for a program with several devices.
func Devices(devices ...*sim.Driver) watch.Source {
	devices = slices.Clone(devices)
	return func(sink event.Sink, _ func(error)) (func(), error) {
		if len(devices) == 0 || slices.Contains(devices, nil) {
			return nil, fmt.Errorf("%w: the simulator is nil", event.ErrNotWatching)
		}
		var known kernels
		var stops []func()
		for i, device := range devices {
			if slices.Index(devices, device) < i {
				continue
			}
			stops = append(stops, device.ObserveDetails(func(from sim.Call, details sim.Details) {
				from.Seq = from.Seq*uint64(len(devices)) + uint64(i) // each device counts its own calls
				switch c := known.convert(from, details); {
				case c == nil:
				case from.Done:
					sink.Exit(c)
				default:
					sink.Enter(c)
				}
			}))
		}
		return func() {
			for _, stop := range stops {
				stop()
			}
		}, nil
	}
}

// unknownError is the driver's code for a failure that has no other.
const unknownError = 999

// convert returns nil for a call that the watcher has no use for.
func (k *kernels) convert(from sim.Call, details sim.Details) *event.Call {
	api := event.Lookup(from.Name)
	if api.Op == cudaapi.OpNone || api.Op == cudaapi.IsCapturing || api.Op == cudaapi.RetainContext {
		return nil
	}
	c := &event.Call{
		API: api, ID: from.Seq, Goroutine: goid.Get(), Thread: from.Thread, Context: uint64(details.Context), Live: true,
		Stream: uint64(from.Stream), Event: uint64(from.Event), Graph: uint64(from.Graph), Exec: uint64(from.Exec),
		Child: uint64(from.Child), Node: uint64(details.Node), Module: uint64(details.Module), From: words(details.Deps), Nodes: words(details.Nodes),
		Mode: uint32(from.Mode), Flags: uint32(from.Flags), Out: uint64(from.Out),
	}
	switch {
	case api.Op == cudaapi.Alloc, api.Op == cudaapi.AllocAsync:
		c.Out, c.Size = uint64(details.Dst.Addr), uint64(from.Size)
	case api.Op == cudaapi.Free, api.Op == cudaapi.FreeAsync:
		c.Addr = uint64(details.Dst.Addr)
	case api.Op == cudaapi.SetContext && details.Current == 0:
		c.Target = c.Context
	case details.Kernel != nil:
		k.describe(c, details.Kernel)
	default:
		c.Add(event.Write, uint64(details.Dst.Addr), uint64(details.Dst.Size))
		c.Add(event.Read, uint64(details.Src.Addr), uint64(details.Src.Size))
	}
	if e, ok := errors.AsType[*driver.Error](from.Err); ok {
		c.Result = int32(e.Code)
	} else if from.Err != nil {
		c.Result = unknownError
	}
	if c.Result == event.NoContext { // the simulator needs none, so a test has injected this
		c.Context = uint64(details.Current)
	}
	return c
}

func words(handles []uintptr) (list []uint64) {
	for _, h := range handles {
		list = append(list, uint64(h))
	}
	return list
}
