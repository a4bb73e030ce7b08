package lockedgraph

// holdings is a set of resources with one reference to each: all that a graph's
// work, or one call, uses.
type holdings map[*resource]struct{}

// has reports whether r is held already, and still open for new uses.
func (h holdings) has(r *resource) bool {
	_, held := h[r]
	return held && r.closed.Load() == nil
}

// hold adds a resource that the user has just named.
func (h holdings) hold(r *resource) error {
	if h.has(r) {
		return nil
	}
	if err := r.acquire(); err != nil {
		return err
	}
	h[r] = struct{}{}
	return nil
}

func (h holdings) pin(pointer any) { h[pin(pointer)] = struct{}{} }

// include adds references to all of other's, even those that the user has closed.
func (h holdings) include(other holdings) {
	for r := range other {
		if _, held := h[r]; !held {
			r.refs.Add(1)
			h[r] = struct{}{}
		}
	}
}

// share returns a copy with references of its own.
func (h holdings) share() holdings {
	shared := make(holdings, len(h))
	shared.include(h)
	return shared
}

// release drops every reference, and leaves the set empty.
func (h holdings) release() {
	for r := range h {
		r.release()
	}
	clear(h)
}

// pinsGoMemory reports whether releasing h must wait until its launches have ended.
func (h holdings) pinsGoMemory() bool {
	for r := range h {
		if r.dev == nil {
			return true
		}
	}
	return false
}

// releaseAfter releases held once event, from takeEvent, is done. It does not wait.
func (d *Device) releaseAfter(event uintptr, held holdings) {
	var done bool
	if err := d.relaxed("cuEventQuery", func() (err error) {
		done, err = d.drv.EventQuery(event)
		return err
	}); err == nil && done {
		d.putEvent(event)
		held.release()
		return
	}
	d.background(func() {
		if err := d.awaitEvent(event); err != nil {
			d.releaseAtClose(held)
		} else {
			held.release()
		}
		d.putEvent(event)
	})
}

// releaseAtClose keeps held until the device closes.
func (d *Device) releaseAtClose(held holdings) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.leftovers = append(d.leftovers, held)
}
