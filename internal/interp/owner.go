package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/ir"
)

// A goroutine that takes something out of a shared place under a lock has it to
// itself afterwards: it pops a free list, deletes a map entry, replaces a field
// or marks a slot busy. Its calls on that thing count as made under the lock.

// ownership is something that a path has taken, and the lock under which it did.
type ownership struct {
	taken []*Value // nil for everything, as the last holder of a reference has
	lock  Lock
}

// maxOwned is how many takings a path remembers, and how many values in each.
const maxOwned = 24

// noteTaken is told of a store before it is made.
func (r *run) noteTaken(st *state, addr, v *Value) {
	i := slices.IndexFunc(st.locks, func(l Lock) bool { return !l.shared })
	if i < 0 || !r.concurrent {
		return
	}
	old := r.load(st, addr)
	switch {
	case addr.kind == field && v.kind == constant && r.truth(st, old) != Maybe && r.truth(st, old) != r.truth(st, v):
		r.own(st, addr.a, st.locks[i])
	case addr.kind == element && v.kind == constant && r.truth(st, old) == r.truth(st, v).not():
		r.own(st, addr.b, st.locks[i]) // busy[i] = true claims whatever is at i
	}
	if r.truth(st, old) != No && !old.isScalar() && old != v && (v.node == nil || v.node.Op != ir.Append) {
		r.own(st, old, st.locks[i])
	}
}

func (r *run) own(st *state, v *Value, lock Lock) {
	o := &ownership{lock: lock}
	var add func(v *Value, depth int)
	add = func(v *Value, depth int) {
		if v = v.identity(); len(o.taken) >= maxOwned || depth > 6 || v.isScalar() && depth > 0 || slices.Contains(o.taken, v) {
			return
		}
		o.taken = append(o.taken, v)
		if v.kind == content {
			o.taken = append(o.taken, v.a) // a struct's fields are named by their addresses
		}
		if v.kind == object || v.kind == element {
			add(r.load(st, v), depth+1)
		}
		for i, item := range v.list {
			if v.kind == choice || v.kind == aggregate && i%2 == 1 {
				add(item, depth+1)
			}
		}
	}
	if v != nil {
		add(v, 0)
	}
	st.owned = append(slices.Clip(st.owned[max(0, len(st.owned)-maxOwned):]), o)
}

// covers reports whether v is one of the things taken, or is reached from one.
func (o *ownership) covers(v *Value) bool {
	for ; v != nil; v = v.a {
		if o.taken == nil || slices.Contains(o.taken, v) || v.kind == element && slices.Contains(o.taken, v.b) {
			return true
		}
		if v.kind == choice {
			return slices.ContainsFunc(v.list, o.covers)
		}
		if v.kind != content && v.kind != field && v.kind != element && v.kind != member && v.kind != derived && v.kind != box {
			break
		}
	}
	return false
}

// creditOwner adds to the event the locks under which its operands were taken.
func (st *state) creditOwner(e *Event) {
	subject := e.Stream
	if e.Exec != nil {
		subject = e.Exec
	} else if e.Graph != nil {
		subject = e.Graph
	}
	for _, o := range st.owned {
		if o.covers(subject) {
			e.Locks = append(slices.Clip(e.Locks), o.lock)
		} else if o.covers(e.Stream) {
			e.StreamLocks = append(e.StreamLocks, o.lock)
		}
	}
}
