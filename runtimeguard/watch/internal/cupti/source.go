//go:build linux && (amd64 || arm64)

package cupti

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

type listener struct {
	sink   event.Sink
	notice func(error)
	warned atomic.Bool
}

// CUPTI takes one subscriber a process, so all sinks share it.
var (
	mu         sync.Mutex // for attaching and detaching; no callback takes it
	lib        *library
	subscriber uintptr
	listeners  atomic.Pointer[[]*listener]
	layouts    [maxCallbacks]atomic.Pointer[layout]
	lastID     atomic.Uint64
)

// Attach is the event.Source of the real driver.
func Attach(sink event.Sink, notice func(error)) (detach func(), err error) {
	mu.Lock()
	defer mu.Unlock()
	if len(listening()) == 0 {
		if err := subscribe(); err != nil {
			return nil, fmt.Errorf("%w: %w", event.ErrNotWatching, err)
		}
	}
	l := &listener{sink: sink, notice: notice}
	listeners.Store(new(append(slices.Clip(listening()), l)))
	return sync.OnceFunc(func() {
		mu.Lock()
		defer mu.Unlock()
		listeners.Store(new(slices.DeleteFunc(slices.Clone(listening()), func(other *listener) bool { return other == l })))
		if len(listening()) == 0 {
			call(lib.unsubscribe, subscriber)
		}
		// CUPTI takes a subscriber even if no GPU is visible, and then stays silent.
		// With no call ever made there is no capture that asking could disturb.
		if lastID.Load() == 0 {
			if err := lib.findGPU(); err != nil {
				notice(fmt.Errorf("%w: %w", event.ErrNotWatching, err))
			}
		}
	}), nil
}

func listening() []*listener {
	if list := listeners.Load(); list != nil {
		return *list
	}
	return nil
}

// subscribe asks for the watched calls alone, so that the others never reach Go.
func subscribe() (err error) {
	if lib == nil {
		if lib, err = load(); err != nil {
			return err
		}
	}
	if r := call(lib.subscribe, uintptr(unsafe.Pointer(&subscriber)), entryPoint(), 0); r != 0 {
		return lib.refusal(r)
	}
	captures := false
	for id := uintptr(1); id < maxCallbacks && err == nil; id++ {
		l := layoutOf(lib.name(id))
		if l == nil || !lib.inDriver(l.api.Name) { // CUPTI may be the newer of the two
			continue
		}
		layouts[id].Store(l)
		captures = captures || l.api.Name == "cuStreamEndCapture"
		if r := call(lib.enable, 1, subscriber, driverDomain, id); r != 0 {
			err = fmt.Errorf("%s refuses to report %s, with error %d", lib.path, l.api.Name, r)
		}
	}
	if err == nil && !captures {
		err = fmt.Errorf("%s does not know stream capture", lib.path)
	}
	if err != nil {
		call(lib.unsubscribe, subscriber)
	}
	return err
}

type buffer struct {
	call   event.Call
	memory [2]uint64
}

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// dispatch is the callback. Between entry and exit, the correlation word holds the
// call's ID, and in its lowest bit whether the exit is wanted.
func dispatch(id uint32, data *callbackData) {
	list := listening()
	if id >= maxCallbacks || len(list) == 0 || data.correlation == nil {
		return
	}
	l, entering := layouts[id].Load(), data.site == 0
	var result int32
	if !entering && data.result != nil {
		result = *data.result
	}
	if l == nil || !entering && result == 0 && *data.correlation&1 == 0 {
		return
	}

	b := buffers.Get().(*buffer)
	c := &b.call
	*c = event.Call{
		API: l.api, Goroutine: goid.Get(), Thread: uint64(syscall.Gettid()),
		Context: data.context, Memory: b.memory[:0], Result: result, Unwind: unwind,
	}
	l.decode(c, data.params, !entering && result == 0)
	if entering {
		c.ID = lastID.Add(1)
		*data.correlation = c.ID << 1
		if l.pointsIntoStack(data.params) {
			warnOfStack(list, c)
		}
		for _, to := range list {
			if to.sink.Enter(c) {
				*data.correlation |= 1
			}
		}
	} else if c.ID = *data.correlation >> 1; c.ID != 0 {
		for _, to := range list {
			to.sink.Exit(c)
		}
	}
	buffers.Put(b)
}

// pointsIntoStack reports whether the driver was given the address of a variable
// on the goroutine's stack. That breaks the rules of package unsafe, but mostly
// works until a callback into Go makes the stack grow, and so move.
func (l *layout) pointsIntoStack(params unsafe.Pointer) bool {
	low, high := stackBounds()
	for _, f := range l.fields {
		if f.kind >= out && params != nil && at[uintptr](params, f.offset)-low < high-low {
			return true
		}
	}
	return false
}

func warnOfStack(list []*listener, c *event.Call) {
	for _, to := range list {
		if to.warned.Swap(true) {
			continue
		}
		place := ""
		if frames := c.Stack().Program(); len(frames) > 0 {
			place = fmt.Sprintf(" by %s (%q, line %d)", frames[0].Function, frames[0].File, frames[0].Line)
		}
		to.notice(fmt.Errorf("%s was given an address on a goroutine's stack%s. The watcher's callback can move the stack, "+
			"and the driver's result is then lost: mark the functions that take such an address as a uintptr with //go:uintptrescapes",
			c.API.Name, place))
	}
}
