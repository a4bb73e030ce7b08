package sim

import (
	"slices"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

type capture struct {
	id       uint64
	mode     driver.CaptureMode
	thread   uint64
	origin   *stream
	members  []*stream // the origin, and the streams that forked from it
	graph    *graph
	brokenBy string // the call that invalidated it
	over     bool
}

func (k *capture) invalidate(c *call) {
	if k.brokenBy == "" {
		k.brokenBy = c.Name
	}
}

func (k *capture) check() error {
	if k.brokenBy != "" {
		return refuse(driver.ErrStreamCaptureInvalidated, "%s broke the capture", k.brokenBy)
	}
	return nil
}

func (k *capture) status() driver.CaptureStatus {
	switch {
	case k == nil:
		return driver.StatusNone
	case k.brokenBy != "":
		return driver.StatusInvalidated
	}
	return driver.StatusActive
}

func (k *capture) hasBlockingStream() bool { return slices.ContainsFunc(k.members, (*stream).blocking) }

// breakOwn fails a call that a capturing stream does not allow.
func (s *stream) breakOwn(c *call) error {
	if s.capture == nil {
		return nil
	}
	s.capture.invalidate(c)
	return refuse(driver.ErrStreamCaptureUnsupported, "the stream is capturing")
}

// breakWhere invalidates the captures that match, and fails the call if any did.
func (d *Driver) breakWhere(c *call, code driver.Code, why string, match func(*capture) bool) (err error) {
	for k := range d.captures {
		if match(k) {
			k.invalidate(c)
			err = refuse(code, "%s", why)
		}
	}
	return err
}

// breakAll fails a device-wide wait.
func (d *Driver) breakAll(c *call) error {
	return d.breakWhere(c, driver.ErrStreamCaptureUnsupported, "a stream is capturing",
		func(*capture) bool { return true })
}

// breakBlocking fails a use of the legacy stream, which depends on every blocking one.
func (d *Driver) breakBlocking(c *call) error {
	return d.breakWhere(c, driver.ErrStreamCaptureImplicit, "a blocking stream is capturing", (*capture).hasBlockingStream)
}

// breakByMode fails a mode-dependent call.
func (d *Driver) breakByMode(c *call) error {
	threadMode := d.threads[c.Thread].mode
	return d.breakWhere(c, driver.ErrStreamCaptureUnsupported, "the mode of an open capture forbids it on this thread",
		func(k *capture) bool {
			own := k.thread == c.Thread
			heeded := threadMode == driver.ModeGlobal || threadMode == driver.ModeThreadLocal && own
			return heeded && (k.mode == driver.ModeGlobal || k.mode == driver.ModeThreadLocal && own)
		})
}

// releaseByMode is release for a mode-dependent call.
func (d *Driver) releaseByMode(c *call, body func() error) error {
	return d.doOr(c, func() error {
		if err := d.breakByMode(c); err != nil {
			return err
		}
		return body()
	}, body)
}

func checkMode(mode driver.CaptureMode) error {
	if mode < driver.ModeGlobal || mode > driver.ModeRelaxed {
		return refuse(driver.ErrInvalidValue, "unknown capture mode %d", mode)
	}
	return nil
}

// StreamBeginCapture implements [driver.Driver].
func (d *Driver) StreamBeginCapture(handle uintptr, mode driver.CaptureMode) error {
	c := newCall(Call{Name: "cuStreamBeginCapture", Stream: handle, Mode: mode})
	return d.do(c, func() error {
		s, err := d.streamOf(c)
		switch {
		case err != nil:
			return err
		case s == d.legacy:
			return refuse(driver.ErrStreamCaptureUnsupported, "the legacy stream cannot be captured")
		case s.capture != nil:
			return refuse(driver.ErrIllegalState, "the stream is capturing already")
		}
		if err := checkMode(mode); err != nil {
			return err
		}
		s.capture = &capture{id: lastID.Add(1), mode: mode, thread: c.Thread, origin: s, members: []*stream{s}, graph: &graph{}}
		d.captures[s.capture] = struct{}{}
		return nil
	})
}

// StreamEndCapture implements [driver.Driver].
func (d *Driver) StreamEndCapture(handle uintptr) (uintptr, error) {
	c := newCall(Call{Name: "cuStreamEndCapture", Stream: handle})
	err := d.doOr(c, func() error {
		g, err := d.endCapture(c)
		if err == nil {
			c.Out = d.graphs.add(g)
		}
		return err
	}, func() error {
		g, err := d.endCapture(c)
		if err == nil {
			d.forgetNodes(g)
		}
		return err
	})
	return c.Out, err
}

func (d *Driver) endCapture(c *call) (_ *graph, err error) {
	s, err := d.streamOf(c)
	if err != nil {
		return nil, err
	}
	k := s.capture
	if k == nil {
		return nil, refuse(driver.ErrIllegalState, "the stream is not capturing")
	}
	if k.origin != s {
		k.invalidate(c)
		return nil, refuse(driver.ErrStreamCaptureUnmatched, "the capture began on another stream")
	}
	defer func() {
		if err != nil {
			d.forgetNodes(k.graph)
		}
		d.closeCapture(k)
	}()
	if k.mode != driver.ModeRelaxed && k.thread != c.Thread {
		return nil, refuse(driver.ErrStreamCaptureWrongThread, "the capture began on thread %d, and this is %d", k.thread, c.Thread)
	}
	if err := k.check(); err != nil {
		return nil, err
	}
	for _, leaf := range k.graph.leaves() {
		if !slices.Contains(s.tail, leaf) {
			return nil, refuse(driver.ErrStreamCaptureUnjoined, "a forked stream has work that was not joined")
		}
	}
	return k.graph, nil
}

func (d *Driver) closeCapture(k *capture) {
	for _, s := range k.members {
		s.capture, s.tail = nil, nil
	}
	k.over, k.members, k.graph = true, nil, nil
	delete(d.captures, k)
}

// join makes s wait for an event of an open capture, and so a member of it.
func (d *Driver) join(c *call, s *stream, e *event) error {
	k := e.capture
	switch {
	case s == d.legacy:
		k.invalidate(c)
		return refuse(driver.ErrStreamCaptureImplicit, "the legacy stream cannot join a capture")
	case s.capture == nil:
		s.capture, k.members = k, append(k.members, s)
	case s.capture != k:
		k.invalidate(c)
		s.capture.invalidate(c)
		return refuse(driver.ErrStreamCaptureMerge, "the event belongs to another capture")
	}
	s.tail = slices.Clip(s.tail) // events share it
	for _, n := range e.tail {
		if !slices.Contains(s.tail, n) {
			s.tail = append(s.tail, n)
		}
	}
	return k.check()
}

func (d *Driver) captureInfo(c *call) (status driver.CaptureStatus, id uint64, err error) {
	err = d.do(c, func() error {
		s, err := d.streamOf(c)
		if err != nil {
			return err
		}
		for k := range d.captures {
			if s == d.legacy && k.hasBlockingStream() {
				return refuse(driver.ErrStreamCaptureImplicit, "a blocking stream is capturing")
			}
		}
		if status = s.capture.status(); status == driver.StatusActive {
			id = s.capture.id
		}
		c.Out = uintptr(status)
		return nil
	})
	return status, id, err
}

// StreamIsCapturing implements [driver.Driver].
func (d *Driver) StreamIsCapturing(handle uintptr) (driver.CaptureStatus, error) {
	status, _, err := d.captureInfo(newCall(Call{Name: "cuStreamIsCapturing", Stream: handle}))
	return status, err
}

// StreamGetCaptureInfo implements [driver.Driver].
func (d *Driver) StreamGetCaptureInfo(handle uintptr) (driver.CaptureStatus, uint64, error) {
	return d.captureInfo(newCall(Call{Name: "cuStreamGetCaptureInfo", Stream: handle}))
}

// ThreadExchangeStreamCaptureMode implements [driver.Driver].
func (d *Driver) ThreadExchangeStreamCaptureMode(mode driver.CaptureMode) (driver.CaptureMode, error) {
	c := newCall(Call{Name: "cuThreadExchangeStreamCaptureMode", Mode: mode})
	exchange := func() error {
		if err := checkMode(mode); err != nil {
			return err
		}
		d.changeThread(c.Thread, func(t *threadState) { c.Out, t.mode = uintptr(t.mode), mode })
		return nil
	}
	var onFault func() error
	if mode == driver.ModeGlobal { // the default, so the caller is restoring it
		onFault = exchange
	}
	err := d.doOr(c, exchange, onFault)
	return driver.CaptureMode(c.Out), err
}
