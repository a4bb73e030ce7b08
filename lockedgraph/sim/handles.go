package sim

import (
	"sync/atomic"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Handles and ids are unique in the process, as the real ones are: guards key on
// them, and tests run several simulators at once.
var lastHandle, lastID atomic.Uint64

func newHandle() uintptr { return uintptr(0x51_0000 + 0x10*lastHandle.Add(1)) }

// table holds the live objects of one kind. Like the real driver, it gives the
// value of the handle that was destroyed last to the next object.
type table[T any] struct {
	kind string
	live map[uintptr]*T
	free []uintptr
}

func (t *table[T]) add(v *T) uintptr {
	var h uintptr
	if n := len(t.free); n > 0 {
		h, t.free = t.free[n-1], t.free[:n-1]
	} else {
		h = newHandle()
	}
	if t.live == nil {
		t.live = map[uintptr]*T{}
	}
	t.live[h] = v
	return h
}

func (t *table[T]) get(h uintptr) (*T, error) {
	if v, ok := t.live[h]; ok {
		return v, nil
	}
	if h != 0 {
		return nil, crashf("%s %#x was destroyed, or never existed", t.kind, h)
	}
	if t.kind == "graph" || t.kind == "executable" {
		return nil, refuse(driver.ErrInvalidValue, "the %s is nil", t.kind)
	}
	return nil, refuse(driver.ErrInvalidHandle, "the %s is nil", t.kind)
}

func (t *table[T]) remove(h uintptr) (*T, error) {
	v, err := t.get(h)
	if err == nil {
		delete(t.live, h)
		t.free = append(t.free, h)
	}
	return v, err
}
