package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// A goroutine that takes something out of a shared place under a lock has it to
// itself afterwards: it pops a free list, deletes a map entry, replaces a field
// or marks a slot busy. Its calls on that thing count as made under the lock.

// ownership is something that a path has taken, and the lock under which it did.
type ownership struct {
	taken []*Value // nil for everything, as the last holder of a reference has
	lock  Lock
	// lasting is set if it holds even where a path that did not take it joins:
	// the other path of a pop makes something new, but that of a lazy
	// initialisation uses the same thing.
	lasting bool
}

// noteTaken is told of a store before it is made.
func (r *run) noteTaken(st *state, addr, v *Value) {
	i := slices.IndexFunc(st.locks, func(l Lock) bool { return !l.shared })
	if i < 0 || !r.concurrent {
		return
	}
	old, lock := r.load(st, addr), st.locks[i]
	was := r.truth(st, old)
	switch flips := v.kind == constant && old.kind != object && was == r.truth(st, v).not(); {
	case addr.kind == field && (flips && !v.isZero() || v == r.int(1) && r.previous.watched[r.name("flag", addr, r.nul)]):
		// It claims the struct, or closes it to those who test the flag.
		r.own(st, addr.a, lock, r.frame.loops > 0)
	case flips && addr.kind == element:
		r.own(st, addr.b, lock, true) // busy[i] = true claims whatever is at i
	case addr.kind == element && (was == No || r.truth(st, r.derive("present", old, nil)) == No):
		r.own(st, nil, lock, false) // one goroutine alone is the first to ask for a key
	case was != No && !old.isScalar() && old != v && (v.node == nil || v.node.Op != ir.Append):
		r.own(st, old, lock, addr.kind == element || v.isZero() || v.kind == derived)
	}
}

func joinOwned(a, b []*ownership) []*ownership {
	if slices.Equal(a, b) {
		return a
	}
	both := slices.DeleteFunc(slices.Clone(a), func(o *ownership) bool { return !o.lasting && !slices.Contains(b, o) })
	return append(both, slices.DeleteFunc(slices.Clone(b), func(o *ownership) bool { return !o.lasting || slices.Contains(a, o) })...)
}

func (r *run) own(st *state, v *Value, lock Lock, lasting bool) {
	o := &ownership{lock: lock, lasting: lasting}
	var add func(v *Value, depth int)
	add = func(v *Value, depth int) {
		if v = v.identity(); len(o.taken) >= limits.Owned || depth > limits.Depth || v.isScalar() && depth > 0 || slices.Contains(o.taken, v) {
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
	st.owned = append(slices.Clip(st.owned[max(0, len(st.owned)-limits.Owned):]), o)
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
