package link

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/models"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// Own returns what f does itself, apart from what it calls.
func (p *Program) Own(f *Func) effect.Set { return p.visited(f).own }

// Effects returns what f may do, through the calls whose callees are plain to see.
// Package reach knows the others.
func (p *Program) Effects(f *Func) effect.Set { return p.visited(f).effects }

// Size returns how many statements f has.
func (p *Program) Size(f *Func) int { return p.visited(f).size }

// Cost estimates how many statements one call of f runs.
func (p *Program) Cost(f *Func) int { return p.visited(f).cost }

// IsNarrow reports whether f reaches few other functions.
func (p *Program) IsNarrow(f *Func) bool { return p.visited(f).breadth <= limits.Narrow }

// Callees returns the functions that f refers to.
func (p *Program) Callees(f *Func) []*Func { return p.visited(f).callees }

// MayWrite reports whether f, or what it calls, may change the field or global with the key.
func (p *Program) MayWrite(f *Func, key string) bool { return p.visited(f).writes.mayHold(key) }

// EffectsOf returns what the function with the name may do, whether it has code or is modelled.
func (p *Program) EffectsOf(name string) effect.Set {
	if f := p.Func(name); f != nil {
		return p.Effects(f)
	}
	return models.Of(name).Effects()
}

func (p *Program) visited(f *Func) *Func {
	if f.index == 0 {
		p.visit(f)
	}
	return f
}

// huge is where costs and breadths stop growing.
const huge = 1 << 30

// visit is Tarjan's search for cycles; the members of one share their effects.
func (p *Program) visit(f *Func) {
	p.counter++
	f.index, f.low = p.counter, p.counter
	base := len(p.stack)
	p.stack = append(p.stack, f)
	digest := f.Unit.Digest(f.Func)
	s := scanner{p, f, map[*Func]int{}}
	for _, n := range digest.Kids {
		s.scan(n)
	}
	if f.effects.Has(effect.CUDA) {
		f.effects &^= effect.Native // a trampoline that is given a CUDA call
	}
	f.size, f.cost, f.breadth, f.own = int(digest.Int), int(digest.Int), 1, f.effects
	for _, g := range f.callees {
		p.visited(g)
		f.effects |= g.effects
		if f.writes.addAll(&g.writes); g.done {
			f.cost, f.breadth = min(f.cost+g.cost*s.calls[g], huge), min(f.breadth+g.breadth, huge)
		} else {
			f.low = min(f.low, g.low)
		}
	}
	passesWork := slices.ContainsFunc(f.callees, func(g *Func) bool { return g.Flags&ir.Literal != 0 && g.effects.Has(effect.CUDA) })
	if f.effects.Has(effect.CUDA) && (f.own.Has(effect.Spawns) || f.effects.Has(effect.Spawns) && (passesWork || f.breadth <= limits.Narrow)) {
		f.effects |= effect.Overlaps
	}
	if f.low != f.index {
		return
	}
	cycle := p.stack[base:]
	p.stack = p.stack[:base]
	var all Func
	for _, g := range cycle {
		all.effects, all.cost, all.breadth = all.effects|g.effects, min(all.cost+g.cost, huge), min(all.breadth+g.breadth, huge)
		all.writes.addAll(&g.writes)
	}
	for _, g := range cycle {
		g.effects, g.cost, g.breadth, g.writes, g.done = all.effects, min(all.cost*len(cycle), huge), all.breadth, all.writes, true
	}
}

// scanner reads the digest of one function.
type scanner struct {
	*Program
	f     *Func
	calls map[*Func]int
}

func (s scanner) scan(n *ir.Node) {
	switch f := s.f; n.Op {
	case ir.Call:
		if n.Str == "" {
			f.effects |= effect.Dynamic
		} else if s.Func(n.Str) == nil {
			f.effects |= effect.Native
		}
	case ir.Store:
		if n.Int != ir.Initialised {
			f.writes.add(n.Str)
		}
	case ir.Go:
		f.effects |= effect.Spawns
	case ir.Send, ir.Receive:
		f.effects |= effect.Signals
	case ir.Panic:
		f.effects |= effect.Panics
	case ir.Proc, ir.Text:
		if call, ok := cudaapi.Lookup(n.Str); ok {
			f.effects |= effect.Of(call)
		}
	case ir.FuncRef:
		g := s.Func(n.Str)
		if g == nil {
			f.effects |= models.Of(n.Str).Effects()
			break
		}
		if s.calls[g] == 0 {
			f.callees = append(f.callees, g)
		}
		s.calls[g] += max(int(n.Int), 1)
	case ir.Field, ir.Member, ir.Global:
		if v := s.Slot(n.Str); v != nil {
			v.Walk(func(part *ir.Node) {
				if part.Op == ir.FuncRef || part.Op == ir.Proc {
					s.scan(part)
				}
			})
		}
	case ir.Box:
		if t := s.Type(n.Str); t != nil && MethodOf(t, ServeHTTP) != nil {
			s.method(t, ServeHTTP)
		}
	case ir.Method:
		if iface := n.Kids[0].Str; iface == Locker {
			f.effects |= effect.Locks
		} else {
			for _, t := range s.Candidates(f.Unit, n.Str, iface) {
				s.method(t, n.Str)
			}
		}
	}
}

const (
	// ServeHTTP is the key of an HTTP handler's method.
	ServeHTTP = "ServeHTTP/2/0"
	// Locker describes the interface sync.Locker.
	Locker = ir.StdInterface + "sync.Locker"
)

func (s scanner) method(t *ir.Type, key string) {
	if callee := MethodOf(t, key); callee.Op == ir.FuncRef {
		s.scan(callee)
	}
}
