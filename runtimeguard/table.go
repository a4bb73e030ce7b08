package runtimeguard

import "sync"

// table maps raw values to the live handles of one kind.
type table[T any, P interface {
	*T
	base() *handle
}] struct {
	mu   sync.RWMutex
	live map[uintptr]P
}

// get returns the handle, and makes it if need be, in the family of source or else a new one.
func (t *table[T, P]) get(g *Guard, k kind, raw uintptr, source *handle) P {
	t.mu.RLock()
	p := t.live[raw]
	t.mu.RUnlock()
	if p != nil {
		return p
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if p = t.live[raw]; p == nil {
		p = new(T)
		h := p.base()
		h.guard, h.kind, h.raw = g, k, raw
		if source != nil {
			h.family.Store(source.kin())
		} else if k != streamKind {
			h.family.Store(newFamily())
		}
		if t.live == nil {
			t.live = map[uintptr]P{}
		}
		t.live[raw] = p
	}
	return p
}

// created is get for a value that the driver has just handed out. An older handle
// with that value must have been destroyed behind the guard's back.
func (t *table[T, P]) created(g *Guard, k kind, raw uintptr, source *handle) P {
	t.mu.Lock()
	if old := t.live[raw]; old != nil {
		old.base().destroyed.Store(&record{action: "destroy outside the guard"})
		delete(t.live, raw)
	}
	t.mu.Unlock()
	return t.get(g, k, raw, source)
}

func (t *table[T, P]) forget(p P) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if raw := p.base().raw; t.live[raw] == p {
		delete(t.live, raw)
	}
}
