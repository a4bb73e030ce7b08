package link

import (
	"go/token"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
)

// Use is a function's mention of a name.
type Use struct {
	*Func
	How int64 // for a write, the ir.Written bits
}

type useKey struct {
	op   ir.Op
	name string
}

// index lists the uses in one unit. Tests are left out: their stores are mocks, and their calls are not the program's.
type index map[useKey][]Use

// Writers returns the functions that store to the field or global with the key, or fill it in a literal.
func (p *Program) Writers(key string) []Use { return p.uses(useKey{ir.Store, key}) }

// Referrers returns the functions that call the one with the name, or make a value of it.
func (p *Program) Referrers(name string) []Use { return p.uses(useKey{ir.FuncRef, name}) }

// MethodCallers returns the functions that call a method with the key through any interface.
func (p *Program) MethodCallers(key string) []Use { return p.uses(useKey{ir.Method, key}) }

// Boxers returns the functions that put a value of the type with the name in an interface.
func (p *Program) Boxers(name string) []Use { return p.uses(useKey{ir.Box, name}) }

// Receivers returns the functions that receive from a channel, and mention the field or global with the key.
func (p *Program) Receivers(key string) []Use {
	return slices.DeleteFunc(slices.Clone(p.uses(useKey{ir.Receive, key})), func(u Use) bool {
		return slices.ContainsFunc(p.Writers(key), func(w Use) bool { return w.Func == u.Func && w.How&ir.WrittenValue != 0 })
	})
}

// IsMutable reports whether anything changes the field or global after its object is made.
func (p *Program) IsMutable(key string) bool {
	for _, w := range p.Writers(key) {
		if w.How != ir.Initialised && w.Flags&ir.OnMainThread == 0 {
			return true
		}
	}
	return false
}

func (p *Program) uses(key useKey) []Use {
	list, ok := p.users[key]
	if ok {
		return list
	}
	units := p.units
	last := key.name[strings.LastIndexByte(key.name, '.')+1:]
	if home := p.home(key.name); home != nil && (!token.IsExported(last) || strings.Contains(last, "$")) {
		units = []*ir.Unit{home}
	}
	for _, u := range units {
		list = append(list, p.indexOf(u)[key]...)
	}
	p.users[key] = list
	return list
}

func (p *Program) indexOf(u *ir.Unit) index {
	if p.indexes[u] == nil {
		found := index{}
		for _, f := range u.Funcs {
			fn := p.Func(f.Name)
			if fn == nil || f.Flags&ir.InTest != 0 {
				continue
			}
			digest := u.Digest(f).Kids
			receives := slices.ContainsFunc(digest, func(n *ir.Node) bool { return n.Op == ir.Receive })
			for _, n := range digest {
				if receives && (n.Op == ir.Field || n.Op == ir.Global) {
					n.Op = ir.Receive
				}
				if key := (useKey{n.Op, n.Str}); n.Op == ir.Store || n.Op == ir.Receive || n.Op == ir.FuncRef || n.Op == ir.Method || n.Op == ir.Box {
					found[key] = append(found[key], Use{fn, n.Int})
				}
			}
		}
		p.indexes[u] = found
	}
	return p.indexes[u]
}

// keySet is a Bloom filter of keys: it may claim one that was never added.
type keySet [8]uint64

func bitsOf(key string) (a, b uint32) {
	sum := crc32.ChecksumIEEE([]byte(key))
	return sum % 512, sum >> 16 % 512
}

func (s *keySet) add(key string) {
	a, b := bitsOf(key)
	s[a/64] |= 1 << (a % 64)
	s[b/64] |= 1 << (b % 64)
}

func (s *keySet) addAll(other *keySet) {
	for i, word := range other {
		s[i] |= word
	}
}

func (s *keySet) mayHold(key string) bool {
	if *s == (keySet{}) {
		return false
	}
	a, b := bitsOf(key)
	return s[a/64]>>(a%64)&1 != 0 && s[b/64]>>(b%64)&1 != 0
}
