package interp

import "slices"

// Ordering follows Go's memory model: a happens before b if b's thread has
// waited, directly or through others, for a release that a's thread made after a.

// knowledge is the releases that a moment comes after, by thread.
type knowledge map[*Thread][]*Value

type knowledgeKey struct {
	thread   *Thread
	acquired *pmap[*acquisition]
}

func (t *Trace) knowledgeOf(m *Moment) knowledge {
	key := knowledgeKey{m.Thread, m.acquired}
	k, ok := t.known[key]
	if !ok {
		k = knowledge{}
		(&learner{t, k, map[*Value]bool{}, map[*acquisition]bool{}}).learn(m, true)
		t.known[key] = k
	}
	return k
}

type learner struct {
	*Trace
	knowledge
	done  map[*Value]bool
	waits map[*acquisition]bool
}

func (l *learner) add(thread *Thread, key *Value) bool {
	if l.done[key] {
		return false
	}
	l.done[key], l.knowledge[thread] = true, append(l.knowledge[thread], key)
	return true
}

func (l *learner) learn(m *Moment, direct bool) {
	if t := m.Thread; t.Parent != nil && l.add(t.Parent, t.key) {
		l.learn(t.origin, false)
	}
	m.acquired.each(func(_ int32, a *acquisition) {
		if l.waits[a] || a.weak && !direct {
			return
		}
		l.waits[a] = true
		releases := l.releases[a.token]
		if a.token.traits&vague != 0 {
			releases = l.releases[nil]
		}
		taken := l.messages[a.message]
		for _, rel := range releases {
			switch {
			case rel.Thread == m.Thread, startedAfter(rel.Thread, m.Thread, a.seq):
			case taken != nil && taken.Thread == rel.Thread && taken.release.key != rel.key:
			case l.add(rel.Thread, rel.key):
				l.learn(&rel.Moment, false)
			}
		}
	})
}

// startedAfter reports whether ancestor started t, or one of t's ancestors, after the time seq.
func startedAfter(t, ancestor *Thread, seq int) bool {
	for ; t.Parent != nil; t = t.Parent {
		if t.Parent == ancestor {
			return t.origin.Seq > seq
		}
	}
	return false
}

// Before reports whether a, in another thread than b, is over when b starts.
func (t *Trace) Before(a, b *Moment) bool {
	return slices.ContainsFunc(t.knowledgeOf(b)[a.Thread], func(key *Value) bool { return !a.released.get(key.id) })
}

// Follows reports whether a is sure to come after b, in a goroutine that a's has started and joined.
func (t *Trace) Follows(a, b *Moment) bool {
	return b.Thread.Kind == Goroutine && b.Thread.Parent == a.Thread && a.released.get(b.Thread.key.id) && t.Before(b, a) && !t.Before(a, b)
}

// Coexist reports whether one execution can hold both moments, in different threads.
func (t *Trace) Coexist(a, b *Moment) bool {
	if a.Thread == b.Thread || a.task != nil && b.task != nil && a.task.message == b.task.message && a.task.receiver != b.task.receiver {
		return false
	}
	for x := a.Thread; x != nil; x = x.Parent {
		for y := b.Thread; y != nil; y = y.Parent {
			switch {
			case x == y:
				return true
			case x.Parent == y.Parent && x.Parent != nil:
				return x.origin.released.get(y.key.id) || y.origin.released.get(x.key.id)
			}
		}
	}
	return true
}

// Concurrent reports whether nothing orders the two moments.
func (t *Trace) Concurrent(a, b *Moment) bool {
	return t.Coexist(a, b) && !t.Before(a, b) && !t.Before(b, a)
}

// Origin returns the send that gave m's goroutine its task, or else m.
func (t *Trace) Origin(m *Moment) *Moment {
	if m.task != nil && t.messages[m.task.message] != nil {
		return &t.messages[m.task.message].Moment
	}
	return m
}

// Held returns the locks that protect m: its own, and those of the goroutine
// that started it or gave it its task, if that one waits for m before it unlocks.
func (t *Trace) Held(m *Moment) []Lock {
	locks := m.Locks
	origins := []*Moment{}
	for thread := m.Thread; thread.Parent != nil; thread = thread.Parent {
		origins = append(origins, thread.origin)
	}
	if sender := t.Origin(m); sender != m {
		origins = append(origins, sender)
	}
	for _, origin := range origins {
		for _, l := range origin.Locks {
			// A lock that is never unlocked on the way is the started goroutine's to give back.
			if len(l.section.unlocks) == 0 && origin == m.Thread.origin || slices.ContainsFunc(l.section.unlocks, func(u *Moment) bool { return t.Before(m, u) }) {
				locks = append(slices.Clip(locks), l)
			}
		}
	}
	return locks
}

// Exclusive reports whether holders of the two sets of locks cannot overlap.
func Exclusive(a, b []Lock) bool {
	for _, x := range a {
		for _, y := range b {
			if (x.addr == y.addr || mayBeSame(x.addr, y.addr)) && x.section != y.section && (!x.shared || !y.shared) {
				return true
			}
		}
	}
	return false
}

// mayBeSame gives the benefit of the doubt to locks whose identity was lost.
func mayBeSame(a, b *Value) bool {
	indirect := func(v *Value) bool { return v.base().kind == content || v.base().kind == member }
	switch {
	case a.kind == field && b.kind == field && a.s != b.s:
		return false
	case (a.traits|b.traits)&vague != 0:
		return true
	case a.kind == content && b.kind == content && a.a.s != b.a.s && a.a.kind == global && b.a.kind == global, a.isLocal() || b.isLocal():
		return false
	case a.kind == content && b.kind == content && a.a.a == b.a.a:
		return false // two fields of one struct
	}
	return indirect(a) || indirect(b) // such as a parent's lock, reached through a child
}

// Throughout returns the locks in a that are still held, without a break, in b.
func Throughout(a, b []Lock) []Lock {
	return slices.DeleteFunc(slices.Clone(a), func(x Lock) bool {
		return !slices.ContainsFunc(b, func(y Lock) bool { return x.section == y.section })
	})
}
