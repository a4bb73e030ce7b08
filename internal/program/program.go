// Package program links units. It resolves names, slots and interfaces, and
// knows what each function may do and what it would cost to run.
package program

import (
	"math/big"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/finding"
	"github.com/graphvet/graphvet/internal/ir"
)

// Func is a linked function.
type Func struct {
	*ir.Func
	Unit *ir.Unit

	callees   []*Func
	effects   Effects
	size      int // its own statements
	cost      int
	index     int // in the search for cycles; 0 until reached
	low       int
	done      bool
	addressed []bool
}

// Position returns where p, a place in the function's unit, is.
func (f *Func) Position(p ir.Pos) finding.Position { return Position(f.Unit, p) }

// Position returns where p, a place in the unit, is.
func Position(u *ir.Unit, p ir.Pos) finding.Position {
	if p.File <= 0 || int(p.File) > len(u.Files) {
		return finding.Position{}
	}
	return finding.Position{File: u.Files[p.File-1], Line: int(p.Line), Column: int(p.Col)}
}

// Addressed reports whether local i lives in memory, because it is captured or its address is used.
func (f *Func) Addressed(i int64) bool {
	if f.addressed == nil {
		f.addressed = make([]bool, f.Locals+1)
		for c := range f.Captured {
			f.addressed[c] = true
		}
		f.markAddressed(f.Body)
	}
	return f.addressed[i]
}

func (f *Func) markAddressed(n *ir.Node) {
	kids := n.Kids
	switch n.Op {
	case ir.Local:
		f.addressed[n.Int] = true
	case ir.Load, ir.Store:
		if kids[0].Op == ir.Local {
			kids = kids[1:]
		}
	case ir.Receive:
		kids = kids[:1]
	case ir.Call:
		for _, result := range kids[2].Kids {
			if result.Op != ir.Local {
				f.markAddressed(result)
			}
		}
		kids = kids[:2]
	}
	for _, k := range kids {
		f.markAddressed(k)
	}
}

// Program is a set of linked units.
type Program struct {
	funcs    map[string]*Func
	slots    map[string]*ir.Node
	types    map[string]*ir.Type
	byMethod map[string][]*ir.Type
	impls    map[query][]*ir.Type
	home     map[*ir.Type]*ir.Unit
	linked   map[*ir.Unit]*big.Int // a bit for each unit that nothing imports, and that includes this one
	counter  int
	stack    []*Func
}

// Link makes a program of the units.
func Link(units []*ir.Unit) *Program {
	p := &Program{
		funcs: map[string]*Func{}, slots: map[string]*ir.Node{}, types: map[string]*ir.Type{},
		byMethod: map[string][]*ir.Type{}, impls: map[query][]*ir.Type{}, home: map[*ir.Type]*ir.Unit{},
		linked: linkedTogether(units),
	}
	for _, u := range units {
		funcs := make([]Func, len(u.Funcs))
		for i, f := range u.Funcs {
			funcs[i] = Func{Func: f, Unit: u}
			p.funcs[f.Name] = &funcs[i]
		}
		for _, s := range u.Slots {
			if old := p.slots[s.Key]; old == nil || s.Value.Op == ir.Proc {
				p.slots[s.Key] = s.Value
			} else if old.Op != ir.Proc && old.String() != s.Value.String() {
				p.slots[s.Key] = ir.Expr(ir.Unknown)
			}
		}
		for i := range u.Types {
			t := &u.Types[i]
			p.types[t.Name], p.home[t] = t, u
			for _, m := range t.Methods {
				if f := p.funcs[m.Callee.Str]; f == nil || f.Flags&ir.InTest == 0 {
					p.byMethod[m.Key] = append(p.byMethod[m.Key], t)
				}
			}
		}
	}
	return p
}

// linkedTogether works out which units can meet in one executable.
func linkedTogether(units []*ir.Unit) map[*ir.Unit]*big.Int {
	byPath, imported, linked := map[string]*ir.Unit{}, map[string]bool{}, map[*ir.Unit]*big.Int{}
	for _, u := range units {
		byPath[u.Path], linked[u] = u, new(big.Int)
		for _, path := range u.Imports {
			imported[path] = true
		}
	}
	var mark func(u *ir.Unit, top int)
	mark = func(u *ir.Unit, top int) {
		if u != nil && linked[u].Bit(top) == 0 {
			linked[u].SetBit(linked[u], top, 1)
			for _, path := range u.Imports {
				mark(byPath[path], top)
			}
		}
	}
	for i, u := range units {
		if !imported[u.Path] {
			mark(u, i)
		}
	}
	return linked
}

type query struct {
	from       *ir.Unit
	key, iface string
}

// Func returns the function with the name, or nil.
func (p *Program) Func(name string) *Func { return p.funcs[name] }

// Slot returns what the global or field with the key is known to hold, or nil.
func (p *Program) Slot(key string) *ir.Node {
	if n := p.slots[key]; n != nil && n.Op != ir.Unknown {
		return n
	}
	return nil
}

// Type returns the type with the name, which may start with a star, or nil.
func (p *Program) Type(name string) *ir.Type { return p.types[strings.TrimPrefix(name, "*")] }

// MethodOf returns the callee for the method of t with the key, or nil.
func MethodOf(t *ir.Type, key string) *ir.Node {
	if i := slices.IndexFunc(t.Methods, func(m ir.Impl) bool { return m.Key == key }); i >= 0 {
		return t.Methods[i].Callee
	}
	return nil
}

// Implements reports whether t has every method of the interface.
func Implements(t *ir.Type, iface string) bool {
	for key := range strings.FieldsSeq(iface) {
		if MethodOf(t, key) == nil {
			return false
		}
	}
	return true
}

// Implementations returns the types, other than tests' own, that a value of
// the interface with the method could have in an executable that holds from.
// The standard library's interfaces
// are too widely implemented to guess at.
func (p *Program) Implementations(from *ir.Unit, key, iface string) []*ir.Type {
	if strings.HasPrefix(iface, ir.StdInterface) {
		return nil
	}
	list, ok := p.impls[query{from, key, iface}]
	if !ok {
		for _, t := range p.byMethod[key] {
			if Implements(t, iface) && new(big.Int).And(p.linked[from], p.linked[p.home[t]]).Sign() != 0 {
				list = append(list, t)
			}
		}
		p.impls[query{from, key, iface}] = list
	}
	return list
}

// maxCandidates is the most implementations that a call through an interface is followed to.
const maxCandidates = 6

// Candidates returns the Implementations that are worth following: the only
// one, or else those in packages that reach CUDA, if they are few.
func (p *Program) Candidates(from *ir.Unit, key, iface string) []*ir.Type {
	all := p.Implementations(from, key, iface)
	if len(all) == 1 {
		return all
	}
	var list []*ir.Type
	for _, t := range all {
		if p.home[t].CUDA {
			if list = append(list, t); len(list) > maxCandidates {
				return nil
			}
		}
	}
	return list
}
