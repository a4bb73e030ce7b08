package sim

import (
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

type stream struct {
	id       uint64
	flags    driver.StreamFlags
	priority int
	last     *task
	capture  *capture
	tail     []int // in a capture, the nodes that the next one depends on
}

func newStream(flags driver.StreamFlags) *stream { return &stream{id: lastID.Add(1), flags: flags} }

func (s *stream) blocking() bool { return s.flags&driver.StreamNonBlocking == 0 }

// streamOf resolves the call's stream.
func (d *Driver) streamOf(c *call) (*stream, error) {
	switch c.Stream {
	case 0, cudaapi.StreamLegacy:
		return d.legacy, nil
	case cudaapi.StreamPerThread:
		if d.perThread[c.Thread] == nil {
			d.perThread[c.Thread] = newStream(driver.StreamBlocking)
		}
		return d.perThread[c.Thread], nil
	}
	return d.streams.get(c.Stream)
}

// onStream makes a call that uses its stream for work or for waiting.
func (d *Driver) onStream(c *call, body func(*stream) error) error {
	return d.do(c, func() error {
		s, err := d.streamOf(c)
		if err != nil {
			return err
		}
		if s == d.legacy {
			if err := d.breakBlocking(c); err != nil {
				return err
			}
		}
		return body(s)
	})
}

// before returns what the stream's next task must wait for. The legacy stream and
// the blocking ones take turns.
func (d *Driver) before(s *stream) []*task {
	tasks := []*task{s.last}
	if s == d.legacy {
		for _, o := range d.streams.live {
			if o.blocking() {
				tasks = append(tasks, o.last)
			}
		}
		for _, o := range d.perThread {
			tasks = append(tasks, o.last)
		}
	} else if s.blocking() {
		tasks = append(tasks, d.legacy.last)
	}
	return tasks
}

// push queues run on a stream that is not capturing, after its work so far and
// after also.
func (d *Driver) push(s *stream, run func(), also ...*task) *task {
	s.last = d.schedule(run, append(d.before(s), also...)...)
	return s.last
}

// submit queues the work, or records it if the stream is capturing.
func (d *Driver) submit(c *call, s *stream, w work) error {
	if s.capture == nil {
		d.push(s, w.run)
		return nil
	}
	if err := s.capture.check(); err != nil {
		return err
	}
	s.tail = []int{s.capture.graph.add(w, s.tail)}
	d.describeNode(c, s.capture.graph, s.tail[0])
	return nil
}

// StreamCreate implements [driver.Driver].
func (d *Driver) StreamCreate(flags driver.StreamFlags) (uintptr, error) {
	return d.createStream("cuStreamCreate", flags, 0)
}

// highestPriority is that of an H100.
const highestPriority = -5

// StreamCreateWithPriority implements [driver.Driver]. The priority changes nothing,
// since simulated streams do not compete for the device.
func (d *Driver) StreamCreateWithPriority(flags driver.StreamFlags, priority int) (uintptr, error) {
	return d.createStream("cuStreamCreateWithPriority", flags, min(max(priority, highestPriority), 0))
}

func (d *Driver) createStream(name string, flags driver.StreamFlags, priority int) (uintptr, error) {
	return d.create(newCall(Call{Name: name, Flags: uint64(flags)}), func() (uintptr, error) {
		if flags&^driver.StreamNonBlocking != 0 {
			return 0, refuse(driver.ErrInvalidValue, "unknown flags %#x", flags)
		}
		s := newStream(flags)
		s.priority = priority
		return d.streams.add(s), nil
	})
}

// StreamDestroy implements [driver.Driver].
func (d *Driver) StreamDestroy(handle uintptr) error {
	c := newCall(Call{Name: "cuStreamDestroy", Stream: handle})
	return d.release(c, func() error {
		if handle <= cudaapi.StreamPerThread {
			return refuse(driver.ErrInvalidHandle, "a default stream cannot be destroyed")
		}
		s, err := d.streams.remove(handle)
		if err == nil && s.capture != nil && s.capture.origin == s {
			d.forgetNodes(s.capture.graph)
			d.closeCapture(s.capture)
		}
		return err
	})
}

// inspect makes a call that reads a property, which a capturing stream refuses.
func (d *Driver) inspect(c *call, read func(*stream)) error {
	return d.do(c, func() error {
		s, err := d.streamOf(c)
		if err == nil {
			err = s.breakOwn(c)
		}
		if err == nil {
			read(s)
		}
		return err
	})
}

// StreamGetID implements [driver.Driver].
func (d *Driver) StreamGetID(handle uintptr) (id uint64, err error) {
	err = d.inspect(newCall(Call{Name: "cuStreamGetId", Stream: handle}), func(s *stream) { id = s.id })
	return id, err
}

// StreamGetFlags implements [driver.Driver].
func (d *Driver) StreamGetFlags(handle uintptr) (flags driver.StreamFlags, err error) {
	c := newCall(Call{Name: "cuStreamGetFlags", Stream: handle})
	err = d.inspect(c, func(s *stream) { flags, c.Out = s.flags, uintptr(s.flags) })
	return flags, err
}

// StreamGetPriority implements [driver.Driver].
func (d *Driver) StreamGetPriority(handle uintptr) (priority int, err error) {
	c := newCall(Call{Name: "cuStreamGetPriority", Stream: handle})
	err = d.do(c, func() error {
		s, err := d.streamOf(c)
		if err == nil {
			priority = s.priority
		}
		return err
	})
	return priority, err
}

// StreamAddCallback is cuStreamAddCallback, for standing in for a binding that
// has it. It is LaunchHostFunc, except that it breaks a capture.
func (d *Driver) StreamAddCallback(handle uintptr, fn func()) error {
	c := newCall(Call{Name: "cuStreamAddCallback", Stream: handle})
	return d.onStream(c, func(s *stream) error {
		if err := s.breakOwn(c); err != nil {
			return err
		}
		return d.submitFunc(c, s, driver.NodeHost, fn)
	})
}

// waitable makes a call that queries or waits for its stream's work so far.
func (d *Driver) waitable(c *call, body func(*task) error) error {
	return d.onStream(c, func(s *stream) error {
		if err := s.breakOwn(c); err != nil {
			return err
		}
		if err := d.breakByMode(c); err != nil {
			return err
		}
		if s == d.legacy {
			return body(d.push(s, nil))
		}
		return body(s.last)
	})
}

// StreamQuery implements [driver.Driver].
func (d *Driver) StreamQuery(handle uintptr) (done bool, err error) {
	err = d.waitable(newCall(Call{Name: "cuStreamQuery", Stream: handle}), func(t *task) error {
		done = t.finished()
		return nil
	})
	return done, err
}

// StreamSynchronize implements [driver.Driver].
func (d *Driver) StreamSynchronize(handle uintptr) error {
	return d.waitable(newCall(Call{Name: "cuStreamSynchronize", Stream: handle}), d.await)
}
