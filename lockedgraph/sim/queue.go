package sim

import (
	"runtime"
	"sync"
	"time"
)

// task is one piece of queued work. Streams and events are pointers into the
// tasks; a nil task is done.
type task struct {
	run     func() // nil if the task only orders others
	waiting int    // unfinished tasks before it
	next    []*task
	done    bool
	ended   *time.Time // if not nil, set when it is done
}

func (t *task) finished() bool { return t == nil || t.done }

// queue is the state of the device's work.
type queue struct {
	unfinished map[*task]struct{}
	holds      int
	held       []*task // ready, but for the holds
}

// schedule returns a task that runs once those before it have.
func (d *Driver) schedule(run func(), before ...*task) *task {
	t := &task{run: run}
	for _, b := range before {
		if !b.finished() {
			t.waiting++
			b.next = append(b.next, t)
		}
	}
	if t.waiting == 0 && run == nil {
		return nil
	}
	if d.queue.unfinished == nil {
		d.queue.unfinished = map[*task]struct{}{}
	}
	d.queue.unfinished[t] = struct{}{}
	if t.waiting == 0 {
		d.start(t)
	}
	return t
}

func (d *Driver) start(t *task) {
	if d.queue.holds > 0 {
		d.queue.held = append(d.queue.held, t)
		return
	}
	go d.work(t)
}

// work runs t, and then a chain of the tasks that become ready.
func (d *Driver) work(t *task) {
	// The thread is how a driver call from inside a task is recognised.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := threadID()

	d.mu.Lock()
	defer d.mu.Unlock()
	d.changeThread(thread, func(s *threadState) { s.onDevice = thread != 0 })
	defer d.changeThread(thread, func(s *threadState) { s.onDevice = false })
	for t != nil {
		if d.sticky == nil {
			d.runUnlocked(t)
		}
		ready := d.finish(t)
		t = nil
		if len(ready) > 0 && d.queue.holds == 0 {
			t, ready = ready[0], ready[1:]
		}
		for _, r := range ready {
			d.start(r)
		}
	}
}

func (d *Driver) runUnlocked(t *task) {
	returned := false
	d.mu.Unlock()
	defer func() {
		r := recover()
		d.mu.Lock()
		switch r := r.(type) {
		case illegalAccess:
			d.sticky = r.err
		case nil:
			if !returned { // Goexit, as from t.Fatal: nobody may be left waiting
				for _, ready := range d.finish(t) {
					d.start(ready)
				}
			}
		default:
			panic(r)
		}
	}()
	t.run()
	returned = true
}

// finish marks t done, and returns the tasks that can now run.
func (d *Driver) finish(t *task) (ready []*task) {
	for stack := []*task{t}; len(stack) > 0; {
		t, stack = stack[len(stack)-1], stack[:len(stack)-1]
		for _, n := range t.next {
			if n.waiting--; n.waiting > 0 {
				continue
			}
			if n.run == nil {
				stack = append(stack, n)
			} else {
				ready = append(ready, n)
			}
		}
		if t.ended != nil {
			*t.ended = time.Now()
		}
		t.done, t.run, t.next = true, nil, nil
		delete(d.queue.unfinished, t)
	}
	d.progress.Broadcast()
	return ready
}

// await waits for t with the lock released, and returns the device's failure if
// it has one by then.
func (d *Driver) await(t *task) error {
	for !t.finished() {
		d.progress.Wait()
	}
	return d.sticky
}

// awaitAll waits for all the work that is queued now.
func (d *Driver) awaitAll() error {
	all := make([]*task, 0, len(d.queue.unfinished))
	for t := range d.queue.unfinished {
		all = append(all, t)
	}
	return d.await(d.schedule(nil, all...))
}

// Hold keeps the device from starting any more work until release is called, so
// that whatever is queued meanwhile stays busy. A call that waits for it blocks.
func (d *Driver) Hold() (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queue.holds++
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.queue.holds--
		held := d.queue.held
		d.queue.held = nil
		for _, t := range held {
			d.start(t)
		}
	})
}

// CtxSynchronize implements [driver.Driver].
func (d *Driver) CtxSynchronize() error {
	c := newCall(Call{Name: "cuCtxSynchronize"})
	return d.do(c, func() error {
		if err := d.breakAll(c); err != nil {
			return err
		}
		return d.awaitAll()
	})
}
