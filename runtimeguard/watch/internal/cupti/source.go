//go:build linux && (amd64 || arm64)

package cupti

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/host"
)

type listener struct {
	sink   event.Sink
	notice func(error)
	warned sync.Map // the notices that it has had, by what they wrap or are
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
	kernels.reset()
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

// scratch is the memory for one callback.
type scratch struct {
	call    event.Call
	decoder decoder
	args    []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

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

	s := scratches.Get().(*scratch)
	c, d := &s.call, &s.decoder
	*c = event.Call{
		API: l.api, Goroutine: goid.Get(), Thread: host.Thread(), Context: data.context,
		Accesses: c.Accesses[:0], Answers: c.Answers[:0], Result: result, Live: true, Unwind: unwind,
	}
	if entering && l.pointsIntoStack(data.params) {
		warn(stackError(c))
	}
	d.Call, d.succeeded = c, !entering && result == 0
	d.decode(l, data.params)
	switch {
	case l.teaches && d.succeeded:
		kernels.learn(d)
	case d.function != 0 && !l.teaches && (!d.succeeded || l.api.Op != cudaapi.Submit):
		s.args = kernels.describe(d, s.args)
	}
	if entering {
		c.ID = lastID.Add(1)
		*data.correlation = c.ID << 1
		for _, to := range list {
			if c.Answers = c.Answers[:0]; to.sink.Enter(c) || l.teaches {
				*data.correlation |= 1
			}
		}
	} else if c.ID = *data.correlation >> 1; c.ID != 0 {
		for _, to := range list {
			c.Answers = c.Answers[:0]
			to.sink.Exit(c)
		}
	}
	*d, c.From, c.Nodes = decoder{}, nil, nil // they point into the caller's memory
	scratches.Put(s)
}

// warn gives each listener a notice, unless it has had one of that kind.
func warn(err error) {
	for _, to := range listening() {
		if _, had := to.warned.LoadOrStore(cmp.Or(errors.Unwrap(err), err), true); !had {
			to.notice(err)
		}
	}
}
