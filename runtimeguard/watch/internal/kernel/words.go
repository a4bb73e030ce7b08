package kernel

import (
	"slices"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// memoryUse says what a statement does to global memory at its one address.
func (s *statement) memoryUse() (use event.Use, ok bool) {
	if len(s.bases) != 1 || s.has("param", "shared", "local") || len(s.types()) != 1 {
		return 0, false
	}
	switch load := s.op == "ld" || s.op == "ldu"; {
	case s.op == "atom", s.op == "red", s.op == "st" && s.synchronizes():
		return event.Atomic, true
	case load && s.synchronizes():
		return 0, false // it is meant to meet writes, and is no write itself
	case load:
		return event.Read, true
	}
	return event.Write, s.op == "st"
}

func (s *statement) synchronizes() bool {
	return s.has("volatile", "relaxed", "acquire", "release", "mmio")
}

// paramLoad returns the place in the arguments that the statement loads, and the size of each result.
func (e *entry) paramLoad(s *statement) (offset, size int, ok bool) {
	if s.op != "ld" || !s.has("param") || len(s.bases) != 1 || len(s.types()) != 1 {
		return 0, 0, false
	}
	p, ok := e.param(s.bases[0])
	size = int(s.types()[0].bits) / 8
	inside := s.offset >= 0 && s.offset <= int64(p.Size-size*len(s.results))
	return p.Offset + int(s.offset), size, ok && inside && size > 0 && size <= 8
}

// usesSymbols reports whether the kernel names a variable, or calls a function that may.
func (e *entry) usesSymbols() bool {
	return slices.ContainsFunc(e.code, func(s statement) bool {
		_, uses := s.memoryUse()
		return uses || s.op == "call"
	})
}

// fate is all that a kernel may do with the address in a word, on any path.
type fate struct {
	reads, writes, atomics bool
	polls                  bool // it reads there what others write meanwhile
	escapes                bool // it goes where it cannot be followed
}

// traceWords returns those of the words that the kernel may use as addresses.
func traceWords(e *entry, all []word) (used []word) {
	readers := map[string][]*statement{}
	for i := range e.code {
		s := &e.code[i]
		for _, name := range slices.Concat(s.inputs, s.bases) {
			readers[name] = append(readers[name], s)
		}
	}
	for _, w := range all {
		f := e.fateOf(w, readers)
		switch w.traced = true; {
		case f.escapes:
			w.use, w.traced = event.ReadOrWrite, false
		case f.writes:
			w.use = event.Write
		case f.atomics:
			w.use = event.Atomic
		case f.reads:
			w.use = event.Read
		case f.polls:
			w.use, w.traced, w.scalar = event.Read, false, true
		default:
			continue
		}
		// A word that only escapes may as well be a number that is stored.
		w.scalar = w.scalar || f.escapes && !e.opaque(w, readers)
		used = append(used, w)
	}
	return used
}

// opaque reports whether the word's parameter is used other than by loads at fixed places.
func (e *entry) opaque(w word, readers map[string][]*statement) bool {
	return slices.ContainsFunc(readers[e.params[w.arg-1].name], func(s *statement) bool {
		_, _, ok := e.paramLoad(s)
		return !ok
	})
}

// fateOf follows a word through every register that it can flow into.
func (e *entry) fateOf(w word, readers map[string][]*statement) (f fate) {
	if e.opaque(w, readers) {
		return fate{escapes: true}
	}
	var work []string
	seen := map[string]bool{}
	flow := func(names ...string) {
		for _, name := range names {
			if !seen[name] {
				seen[name], work = true, append(work, name)
			}
		}
	}
	for _, s := range readers[e.params[w.arg-1].name] {
		if offset, size, _ := e.paramLoad(s); size == 8 && w.offset >= offset && (w.offset-offset)/8 < len(s.results) {
			flow(s.results[(w.offset-offset)/8])
		}
	}
	for ; len(work) > 0; work = work[1:] {
		for _, s := range readers[work[0]] {
			use, known := s.memoryUse()
			switch {
			case s.op == "setp" || s.op == "prefetch":
			case len(s.bases) == 0 && s.op != "call":
				flow(s.results...)
			case slices.Contains(s.inputs, work[0]):
				f.escapes = f.escapes || len(s.types()) != 1 || s.types()[0].bits >= 64
			case known:
				f.reads, f.writes, f.atomics = f.reads || use == event.Read, f.writes || use == event.Write, f.atomics || use == event.Atomic
			case s.op == "ld" && s.synchronizes():
				f.polls = true
			case s.op == "cp" && !s.has("bulk"): // from global memory to shared
				f.reads = true
			case !s.has("shared", "local") || s.has("global"):
				f.escapes = true
			}
		}
	}
	return f
}
