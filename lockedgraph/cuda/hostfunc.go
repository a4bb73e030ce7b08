package cuda

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// hostFuncs holds the Go functions that the driver may yet call, by the number
// that it has in their place.
var (
	hostFuncs    sync.Map // uintptr to func()
	lastHostFunc atomic.Uintptr
)

func holdHostFunc(fn func()) uintptr {
	id := lastHostFunc.Add(1)
	hostFuncs.Store(id, fn)
	return id
}

// trampolines are the C functions through which the driver reaches hostFuncs.
type trampolines struct{ run, runOnce, drop uintptr }

var hostTrampolines = sync.OnceValue(func() trampolines {
	call := func(fn any, ok bool) {
		if !ok {
			panic("cuda: the driver called a host function after releasing it")
		}
		fn.(func())()
	}
	return trampolines{
		run:     newCallback(func(id uintptr) { call(hostFuncs.Load(id)) }),
		runOnce: newCallback(func(id uintptr) { call(hostFuncs.LoadAndDelete(id)) }),
		drop:    newCallback(func(id uintptr) { hostFuncs.Delete(id) }),
	}
})

// holdFor keeps fn for as long as the graph, or any clone, executable or launch
// of it, exists. The driver counts those references to a user object.
func (d *device) holdFor(graph uintptr, fn func()) (id uintptr, err error) {
	id = holdHostFunc(fn)
	object, err := d.create(newFrame(), cuUserObjectCreate, id, hostTrampolines().drop, 1, userObjectNoDestructorSync)
	if err != nil {
		hostFuncs.Delete(id)
		return 0, err
	}
	if err := d.call(cuGraphRetainUserObject, graph, object, 1, graphUserObjectMove); err != nil {
		_ = d.call(cuUserObjectRelease, object, 1) // the first error is the cause
		return 0, err
	}
	return id, nil
}

func (d *device) GraphAddHostNode(graph uintptr, deps []uintptr, fn func()) (uintptr, error) {
	if fn == nil {
		return 0, invalid(cuGraphAddHostNode, "the function is nil")
	}
	id, err := d.holdFor(graph, fn)
	if err != nil {
		return 0, err
	}
	f := newFrame()
	p := &hostNodeParams{fn: hostTrampolines().run, data: id}
	return d.addNode(f, cuGraphAddHostNode, graph, deps, f.ref(unsafe.Pointer(p)))
}

func (d *device) LaunchHostFunc(stream uintptr, fn func()) error {
	if fn == nil {
		return invalid(cuLaunchHostFunc, "the function is nil")
	}
	// If this fails, so will the launch, and with the error that belongs to it.
	if status, _, graph, _ := d.captureInfo(stream); status == driver.StatusActive {
		id, err := d.holdFor(graph, fn)
		if err != nil {
			return err
		}
		return d.callOn(stream, cuLaunchHostFunc, stream, hostTrampolines().run, id)
	}
	id := holdHostFunc(fn)
	err := d.callOn(stream, cuLaunchHostFunc, stream, hostTrampolines().runOnce, id)
	if err != nil {
		hostFuncs.Delete(id)
	}
	return err
}
