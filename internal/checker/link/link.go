// Package link links units. It resolves names, slots and interfaces, and
// knows what each function may do and what it would cost to run.
package link

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// Func is a linked function.
type Func struct {
	*ir.Func
	Unit *ir.Unit

	callees             []*Func // each once
	own, effects        effect.Set
	size, cost, breadth int // see package limits
	writes              keySet
	index               int // in the search for cycles; 0 until reached
	low                 int
	done                bool
	addressed           []bool
	code                *ir.Node
}

// Code returns the function's body.
func (f *Func) Code() *ir.Node {
	if f.code == nil {
		f.code = f.Unit.Code(f.Func)
	}
	return f.code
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
		f.markAddressed(f.Code())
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
	units       []*ir.Unit
	byPath      map[string]*ir.Unit
	funcs       map[string]*Func // those that have been asked for, or nil
	slots       map[string]*ir.Node
	impls       map[query][]*ir.Type
	linked      map[*ir.Unit]*big.Int // a bit for each unit that nothing imports, and that includes this one
	indexes     map[*ir.Unit]index
	users       map[useKey][]Use
	cudaMethods map[string]bool
	counter     int
	stack       []*Func
}

// Link makes a program of the units. It does little until the program is used.
func Link(units []*ir.Unit) *Program {
	p := &Program{
		units: units, byPath: map[string]*ir.Unit{}, funcs: map[string]*Func{}, slots: map[string]*ir.Node{}, impls: map[query][]*ir.Type{},
		indexes: map[*ir.Unit]index{}, users: map[useKey][]Use{}, cudaMethods: map[string]bool{},
	}
	for _, u := range units {
		p.byPath[u.Path] = u
		for _, s := range u.Slots {
			if old := p.slots[s.Key]; old == nil || s.Value.Op == ir.Proc {
				p.slots[s.Key] = s.Value
			} else if old.Op != ir.Proc && old.String() != s.Value.String() {
				p.slots[s.Key] = ir.Expr(ir.Unknown)
			}
		}
	}
	return p
}

// home returns the unit that declares the function or type with the name, or nil.
func (p *Program) home(name string) *ir.Unit {
	name = strings.TrimLeft(name, "(*")
	for end := strings.LastIndexByte(name, '.'); end > 0; end = strings.LastIndexByte(name[:end], '.') {
		if u := p.byPath[name[:end]]; u != nil {
			return u
		}
	}
	return nil
}

// meet reports whether one executable can hold both units.
func (p *Program) meet(a, b *ir.Unit) bool {
	if p.linked == nil {
		p.linked = map[*ir.Unit]*big.Int{}
		imported := map[string]bool{}
		for _, u := range p.units {
			p.linked[u] = new(big.Int)
			for _, path := range u.Imports {
				imported[path] = true
			}
		}
		for i, u := range p.units {
			if !imported[u.Path] {
				p.include(u, i)
			}
		}
		for i, u := range p.units {
			if p.linked[u].Sign() == 0 { // packages whose tests import each other
				p.include(u, i)
			}
		}
	}
	return a == b || new(big.Int).And(p.linked[a], p.linked[b]).Sign() != 0
}

func (p *Program) include(u *ir.Unit, top int) {
	if u != nil && p.linked[u].Bit(top) == 0 {
		p.linked[u].SetBit(p.linked[u], top, 1)
		for _, path := range u.Imports {
			p.include(p.byPath[path], top)
		}
	}
}

type query struct {
	from       *ir.Unit
	key, iface string
}

// Func returns the function with the name, or nil.
func (p *Program) Func(name string) *Func {
	f, ok := p.funcs[name]
	if !ok {
		if u := p.home(name); u != nil && u.Func(name) != nil {
			f = &Func{Func: u.Func(name), Unit: u}
		}
		p.funcs[name] = f
	}
	return f
}

// Slot returns what the global or field with the key is known to hold, or nil.
func (p *Program) Slot(key string) *ir.Node {
	if n := p.slots[key]; n != nil && n.Op != ir.Unknown {
		return n
	}
	return nil
}

// Type returns the type with the name, which may start with a star, or nil.
func (p *Program) Type(name string) *ir.Type {
	if u := p.home(name); u != nil {
		return u.Type(strings.TrimPrefix(name, "*"))
	}
	return nil
}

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
// The standard library's interfaces are too widely implemented to guess at.
func (p *Program) Implementations(from *ir.Unit, key, iface string) []*ir.Type {
	if strings.HasPrefix(iface, ir.StdInterface) {
		return nil
	}
	list, ok := p.impls[query{from, key, iface}]
	if !ok {
		for _, u := range p.units {
			for _, t := range u.WithMethod(key) {
				if Implements(t, iface) && p.meet(from, u) {
					list = append(list, t)
				}
			}
		}
		p.impls[query{from, key, iface}] = list
	}
	return list
}

// Candidates returns the Implementations that are worth following: the only
// one, or else those in packages that reach CUDA, if they are few.
func (p *Program) Candidates(from *ir.Unit, key, iface string) []*ir.Type {
	all := p.Implementations(from, key, iface)
	if len(all) == 1 {
		return all
	}
	var list []*ir.Type
	for _, t := range all {
		if p.home(t.Name).CUDA {
			if list = append(list, t); len(list) > limits.Candidates {
				return nil
			}
		}
	}
	return list
}

// MethodKey returns the key by which an interface names the method fn.
func MethodKey(fn *Func) string {
	return fmt.Sprintf("%s/%d/%d", fn.Name[strings.LastIndexByte(fn.Name, '.')+1:], len(fn.Params)-1, fn.Results)
}

// HasCUDAMethod reports whether some type's method with the key makes a CUDA call.
func (p *Program) HasCUDAMethod(key string) bool {
	has, ok := p.cudaMethods[key]
	if !ok {
		has = slices.ContainsFunc(p.units, func(u *ir.Unit) bool {
			return u.CUDA && slices.ContainsFunc(u.WithMethod(key), func(t *ir.Type) bool { return p.EffectsOf(MethodOf(t, key).Str).Has(effect.CUDA) })
		})
		p.cudaMethods[key] = has
	}
	return has
}
