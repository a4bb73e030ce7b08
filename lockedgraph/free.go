package lockedgraph

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// The driver's free waits for all the device's work, and holds up every launch
// meanwhile. Waiting for the device first does not cure that, since a busy program
// has queued more by then. So what has been closed is put in a backlog, and is freed
// at a moment when the device has no work: see idle.go.

// garbage is memory or a module that nothing uses any more.
type garbage struct {
	call         string
	free         func() error
	device, host int64 // bytes
}

// backlog is a device's garbage. Each piece holds a reference to the device.
type backlog struct {
	freeing arbiter.Lock // held while pieces are taken from the queue and freed

	mu           sync.Mutex
	queue        []garbage
	device, host int64 // bytes in the queue
	tended       bool  // a task will see to the queue
}

const (
	// maxHostBacklog is how much page-locked memory may wait for an idle moment. Unlike
	// the device's, it runs out with no error to react to.
	maxHostBacklog = 1 << 30
	// maxFreePause is the longest time between two looks for an idle moment.
	maxFreePause = 50 * time.Millisecond
)

// freeLater returns the free function of a resource whose destroy call waits for
// the device. That wait is what keeps work in flight safe, on any stream.
func (d *Device) freeLater(g garbage) func() {
	return func() {
		b := &d.backlog
		b.mu.Lock()
		defer b.mu.Unlock()
		b.queue, b.device, b.host = append(b.queue, g), b.device+g.device, b.host+g.host
		switch {
		case d.life.Err() != nil: // Close has waited for the device
			d.guard.Defer(func() { d.noteFreeError(d.freeBacklog(context.Background(), nil)) })
		case !b.tended:
			b.tended = true
			d.background(d.tendBacklog)
		}
	}
}

// size returns how much is waiting.
func (b *backlog) size() (pieces int, device, host int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.queue), b.device, b.host
}

func (b *backlog) take() (g garbage, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return g, false
	}
	g, b.queue[0] = b.queue[0], garbage{}
	b.queue, b.device, b.host = b.queue[1:], b.device-g.device, b.host-g.host
	return g, true
}

// needsTending reports whether the task that asks should go on.
func (d *Device) needsTending() bool {
	b := &d.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tended = len(b.queue) > 0 && d.life.Err() == nil // Close frees the rest
	return b.tended
}

func (d *Device) tendBacklog() {
	for pause := time.Duration(0); d.needsTending(); {
		d.pause(pause)
		if d.whenIdle(func(wanted func() bool) error { return d.freeBacklog(d.life, wanted) }) {
			pause = 0
		} else {
			pause = min(2*pause+time.Millisecond, maxFreePause)
		}
	}
}

// freeBacklog frees what is queued now, or stops early if enough, which may be nil,
// says so. The caller is inside the gate.
func (d *Device) freeBacklog(ctx context.Context, enough func() bool) error {
	b := &d.backlog
	if me := goid.Get(); b.freeing.Holder().G != me {
		if err := b.freeing.LockPatiently(ctx, me); err != nil {
			return err
		}
		defer b.freeing.Unlock()
	}
	for n, _, _ := b.size(); n > 0; n-- {
		g, ok := b.take()
		if !ok {
			break
		}
		d.noteFreeError(d.relaxed(g.call, g.free)) // relaxed too, for other bindings' captures
		d.release()
		if enough != nil && enough() {
			break
		}
	}
	return nil
}

// afterDeviceWait is for a destroy call that does not itself wait for work in flight.
func (d *Device) afterDeviceWait(destroy func() error) func() error {
	return func() error { return errors.Join(d.drv.CtxSynchronize(), destroy()) }
}

// freeAll gives back all that it can, however busy the device is. The caller is inside the gate.
func (d *Device) freeAll(ctx context.Context) error {
	err := errors.Join(d.guard.Flush(ctx), d.freeBacklog(ctx, nil))
	d.trimGraphMemory()
	return err
}

// withRoom runs an allocation, inside the gate. Only here does a device that is
// never idle pay for its frees: when the backlog is larger than what is left, or
// the allocation does not fit.
func (d *Device) withRoom(ctx context.Context, call string, alloc func() error) error {
	pieces, device, host := d.backlog.size()
	pending := pieces > 0 || d.backlog.freeing.Holder().G != 0 || d.graphPool.untrimmed.Load()
	crowded := host > maxHostBacklog
	if device > 0 && !crowded {
		free, _, err := d.drv.MemGetInfo()
		crowded = err == nil && uint64(device) > free
	}
	if crowded {
		if err := d.freeAll(ctx); err != nil {
			return err
		}
	}
	err := d.relaxed(call, alloc) // relaxed too, for other bindings' captures
	if errors.Is(err, driver.ErrOutOfMemory) && pending && d.freeAll(ctx) == nil {
		return d.relaxed(call, alloc)
	}
	return err
}
