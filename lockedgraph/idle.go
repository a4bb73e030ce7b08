package lockedgraph

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// This file finds a moment when a GPU has no work. It asks the streams one by one,
// since a call on the whole device would break a capture that another binding has open.

// progress counts a stream's calls that queued work, and how many are known to have ended.
type progress struct {
	queued, ended atomic.Uint64

	// For an adopted stream, under its mu: the count that was last seen, and since when.
	seen   uint64
	seenAt time.Time
}

func (p *progress) idle() bool { return p.ended.Load() == p.queued.Load() }

func (p *progress) reach(count uint64) {
	for ended := p.ended.Load(); ended < count && !p.ended.CompareAndSwap(ended, count); {
		ended = p.ended.Load()
	}
}

// lull is a moment of idleness that is being used. Launches wait until it is over.
type lull struct {
	over   chan struct{}
	wanted atomic.Bool // a launch is waiting
}

// activity is what a device knows of its work, beyond its open streams.
type activity struct {
	lull atomic.Pointer[lull]

	mu           sync.Mutex
	orphans      []uintptr // events that follow the work of closed streams
	asking       int       // how many more are being asked about
	adoptedUntil time.Time // an adopted stream that has been given back counts as busy until then
}

const (
	// adoptedGrace is how long an adopted stream's work is taken to last. Such a stream
	// is not asked in the background, since its owner may have destroyed it.
	adoptedGrace = time.Second
	// maxLullWait bounds a launch's wait. A free that takes longer has run into another
	// binding's work, and there is nothing more to gain.
	maxLullWait = 10 * time.Millisecond
)

// admit comes before work is queued, under the stream's lock. Counting first means
// that either whenIdle sees the work, or the work sees the lull.
func (s *Stream) admit() {
	s.progress.queued.Add(1)
	if l := s.dev.activity.lull.Load(); l != nil {
		l.await()
	}
}

func (l *lull) await() {
	l.wanted.Store(true)
	timer := time.NewTimer(maxLullWait)
	defer timer.Stop()
	select {
	case <-l.over:
	case <-timer.C:
	}
}

// openDevices has the open devices of each context. Two that were opened on one GPU
// hold each other up as if they were one.
var openDevices = struct {
	sync.Mutex
	byContext map[uintptr][]*Device
}{byContext: map[uintptr][]*Device{}}

func (d *Device) register() {
	if d.context != 0 {
		openDevices.Lock()
		defer openDevices.Unlock()
		openDevices.byContext[d.context] = append(openDevices.byContext[d.context], d)
	}
}

func (d *Device) unregister() {
	openDevices.Lock()
	defer openDevices.Unlock()
	left := slices.DeleteFunc(openDevices.byContext[d.context], func(o *Device) bool { return o == d })
	if openDevices.byContext[d.context] = left; len(left) == 0 {
		delete(openDevices.byContext, d.context)
	}
}

// sameGPU returns d and the other devices of its context, each with a reference.
func (d *Device) sameGPU() []*Device {
	d.refs.Add(1)
	devices := []*Device{d}
	openDevices.Lock()
	defer openDevices.Unlock()
	for _, o := range openDevices.byContext[d.context] {
		if o != d && o.retain() {
			devices = append(devices, o)
		}
	}
	return devices
}

// whenIdle waits for the work that is queued now. If no more has come meanwhile, it
// runs fn inside the gate while launches wait, and reports true. wanted tells fn
// whether one does.
func (d *Device) whenIdle(fn func(wanted func() bool) error) (ran bool) {
	devices := d.sameGPU()
	defer func() {
		for _, o := range devices {
			o.release()
		}
	}()
	for _, o := range devices {
		o.awaitWork(d)
	}
	_ = d.guard.Outside(d.life, "cuMemFree", func() error { // a failure only means "not now"
		l := &lull{over: make(chan struct{})}
		defer close(l.over)
		for _, o := range devices {
			if !o.activity.lull.CompareAndSwap(nil, l) {
				return nil
			}
			defer o.activity.lull.Store(nil)
			if !o.idle() {
				return nil
			}
		}
		ran = fn(l.wanted.Load) == nil
		return nil
	})
	return ran
}

// busyStreams returns the open streams whose work is not known to have ended.
func (d *Device) busyStreams() (busy []*Stream) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.children {
		if s, ok := c.(*Stream); ok && !s.progress.idle() {
			busy = append(busy, s)
		}
	}
	return busy
}

func (d *Device) idle() bool {
	if len(d.busyStreams()) > 0 {
		return false
	}
	a := &d.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.orphans)+a.asking == 0 && !time.Now().Before(a.adoptedUntil)
}

// awaitWork waits, on a task of waiter's, for the work that d's streams have now.
func (d *Device) awaitWork(waiter *Device) {
	for _, s := range d.busyStreams() {
		if s.borrowed.Load() {
			s.presumeProgress()
		} else {
			s.awaitProgress(waiter)
		}
	}
	d.dropOrphans(func(event uintptr) (bool, error) { return true, d.drv.EventSynchronize(event) })
}

func (s *Stream) presumeProgress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.progress
	if count := p.queued.Load(); count != p.seen {
		p.seen, p.seenAt = count, time.Now()
	} else if time.Since(p.seenAt) >= adoptedGrace {
		p.reach(count)
	}
}

func (s *Stream) awaitProgress(waiter *Device) {
	d, count := s.dev, s.progress.queued.Load()
	event, err := d.drv.EventCreate(driver.EventDisableTiming | driver.EventBlockingSync) // so that the wait takes no processor
	if err == nil {
		defer func() { d.noteFreeError(d.drv.EventDestroy(event)) }()
		err = s.guarded.Wait(waiter.life, func(raw uintptr) error {
			if err := d.checkNotCapturing(raw); err != nil {
				return err
			}
			count = s.progress.queued.Load()
			return d.drv.EventRecord(event, raw)
		})
	}
	if err == nil {
		err = d.awaitEvent(event)
	}
	// If the driver cannot tell, the free goes ahead. At worst it holds up a launch.
	if _, refused := errors.AsType[*runtimeguard.Violation](err); !refused && waiter.life.Err() == nil {
		s.progress.reach(count)
	}
}

// orphanWork keeps track of the work of a stream that is being closed, under its lock.
func (s *Stream) orphanWork() {
	d, a := s.dev, &s.dev.activity
	if s.progress.idle() {
		return
	}
	if s.borrowed.Load() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.adoptedUntil = time.Now().Add(adoptedGrace)
		return
	}
	event, err := d.takeEvent()
	if err != nil {
		return
	}
	if d.drv.EventRecord(event, s.key.raw) != nil {
		d.putEvent(event)
		return
	}
	a.mu.Lock()
	a.orphans = append(a.orphans, event)
	a.mu.Unlock()
	d.dropOrphans(d.drv.EventQuery)
}

// dropOrphans forgets orphans in turn, for as long as done says that they have ended or fails.
func (d *Device) dropOrphans(done func(event uintptr) (bool, error)) {
	a := &d.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.orphans) > 0 {
		// It is taken out, or another goroutine could give it to a capture meanwhile.
		event, ended := a.orphans[0], true
		a.orphans, a.asking = a.orphans[1:], a.asking+1
		a.mu.Unlock()
		err := d.relaxed("cuEventQuery", func() (err error) {
			ended, err = done(event)
			return err
		})
		a.mu.Lock()
		if a.asking--; err == nil && !ended {
			a.orphans = append(a.orphans, event)
			return
		}
		d.putEvent(event)
	}
}
