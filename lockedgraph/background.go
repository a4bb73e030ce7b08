package lockedgraph

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/goid"
)

// task is a goroutine that works for a device, and that its Close waits for.
type task struct {
	started chan struct{}
	running arbiter.Lock // the goroutine holds it, so the deadlock detector sees a wait for the task
}

// taskGoroutines has the goroutines of all tasks. A call of theirs that is refused is
// no mistake of the user's.
var taskGoroutines sync.Map

// background runs fn on another goroutine. The caller holds a reference to the device.
func (d *Device) background(fn func()) {
	t := &task{started: make(chan struct{})}
	d.refs.Add(1)
	d.mu.Lock()
	d.tasks[t] = struct{}{}
	d.mu.Unlock()
	go func() {
		me := goid.Get()
		t.running.Try(me, 0)
		close(t.started)
		taskGoroutines.Store(me, nil)
		fn()
		d.release()
		taskGoroutines.Delete(me)
		d.mu.Lock()
		delete(d.tasks, t)
		d.mu.Unlock()
		t.running.Unlock()
	}()
}

// joinTasks waits for the tasks, unless one of them waits for the caller.
func (d *Device) joinTasks() {
	for {
		d.mu.Lock()
		tasks := slices.Collect(maps.Keys(d.tasks))
		d.mu.Unlock()
		if len(tasks) == 0 {
			return
		}
		for _, t := range tasks {
			<-t.started
			if t.running.LockPatiently(context.Background(), goid.Get()) != nil {
				return
			}
			t.running.Unlock()
		}
	}
}

// pause is a task's sleep, which the device's Close cuts short.
func (d *Device) pause(duration time.Duration) {
	if duration == 0 {
		return
	}
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-d.life.Done():
	}
}
