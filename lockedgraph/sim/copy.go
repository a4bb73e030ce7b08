package sim

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func (d *Driver) copyCall(name string, cp driver.Copy) *call {
	c := newCall(Call{Name: name, Size: cp.Size}).with(d.describeCopy(cp))
	if cp.DstHost == nil {
		c.Addr = cp.Dst
	}
	if cp.SrcHost == nil {
		c.Src = cp.Src
	}
	return c
}

// copyName returns the name of the driver's call for this direction.
func copyName(cp driver.Copy) string {
	switch {
	case cp.SrcHost != nil && cp.DstHost != nil:
		return "cuMemcpy"
	case cp.SrcHost != nil:
		return "cuMemcpyHtoD"
	case cp.DstHost != nil:
		return "cuMemcpyDtoH"
	}
	return "cuMemcpyDtoD"
}

func (d *Driver) copyWork(cp driver.Copy) (work, error) {
	if cp.Check() != nil {
		return work{}, refuse(driver.ErrInvalidValue, "a size of %d does not fit the host memory", cp.Size)
	}
	if cp.DstHost == nil {
		if err := d.memory.checkRange(cp.Dst, cp.Size); err != nil {
			return work{}, err
		}
	}
	if cp.SrcHost == nil {
		if err := d.memory.checkRange(cp.Src, cp.Size); err != nil {
			return work{}, err
		}
	}
	side := func(host []byte, addr uintptr) []byte {
		if host != nil {
			return host[:cp.Size]
		}
		return d.access(addr, cp.Size)
	}
	return work{
		kind:    driver.NodeMemcpy,
		route:   [2]bool{cp.DstHost != nil, cp.SrcHost != nil},
		params:  driver.NodeParams{Dst: d.memory.side(cp.DstHost, cp.Dst, 0).Addr, Src: d.memory.side(cp.SrcHost, cp.Src, 0).Addr, Size: cp.Size},
		details: fmt.Sprintf("%d bytes", cp.Size),
		run:     func() { copy(side(cp.DstHost, cp.Dst), side(cp.SrcHost, cp.Src)) },
	}, nil
}

func (d *Driver) fillWork(dst uintptr, value byte, size int) (work, error) {
	params := driver.NodeParams{Dst: dst, Size: size, Value: uint32(value)}
	return work{kind: driver.NodeMemset, params: params, details: fmt.Sprintf("%d bytes of %#x", size, value), run: func() {
		b := d.access(dst, size)
		for i := range b {
			b[i] = value
		}
	}}, d.memory.checkRange(dst, size)
}

// Memcpy implements [driver.Driver].
func (d *Driver) Memcpy(cp driver.Copy) error {
	return d.copyOn(d.copyCall(copyName(cp), cp), cp, cp.DstHost != nil || cp.SrcHost != nil)
}

// MemcpyAsync implements [driver.Driver]. Outside a capture, as on a GPU, Go
// memory is read before the call returns, and a copy into it is waited for.
func (d *Driver) MemcpyAsync(cp driver.Copy, on uintptr) error {
	c := d.copyCall(copyName(cp)+"Async", cp)
	c.Stream = on
	return d.copyOn(c, cp, false)
}

func (d *Driver) copyOn(c *call, cp driver.Copy, wait bool) error {
	return d.onStream(c, func(s *stream) error {
		if cp.Size == 0 {
			return nil
		}
		if s.capture == nil {
			if cp.SrcHost != nil && cp.Check() == nil && !d.memory.pageLocked(addressOf(cp.SrcHost)) {
				cp.SrcHost = slices.Clone(cp.SrcHost[:cp.Size])
			}
			wait = wait || cp.DstHost != nil && !d.memory.pageLocked(addressOf(cp.DstHost))
		}
		w, err := d.copyWork(cp)
		if err == nil {
			err = d.submit(c, s, w)
		}
		if err == nil && wait {
			err = d.await(s.last)
		}
		return err
	})
}

// MemsetD8 implements [driver.Driver]. As on a GPU, it does not wait.
func (d *Driver) MemsetD8(dst uintptr, value byte, size int) error {
	return d.fillOn(newCall(Call{Name: "cuMemsetD8", Addr: dst, Size: size}), value)
}

// MemsetD8Async implements [driver.Driver].
func (d *Driver) MemsetD8Async(dst uintptr, value byte, size int, on uintptr) error {
	return d.fillOn(newCall(Call{Name: "cuMemsetD8Async", Addr: dst, Size: size, Stream: on}), value)
}

func (d *Driver) fillOn(c *call, value byte) error {
	return d.onStream(c.with(d.describeFill(c.Addr, c.Size)), func(s *stream) error {
		if c.Size == 0 {
			return nil
		}
		w, err := d.fillWork(c.Addr, value, c.Size)
		if err != nil {
			return err
		}
		return d.submit(c, s, w)
	})
}
