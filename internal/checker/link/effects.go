package link

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/module"
)

// Effects is what a function may do, itself or through what it calls.
type Effects uint32

// The effects.
const (
	CUDA      Effects = 1 << iota // makes a CUDA call
	Begins                        // begins a capture
	Ends                          // ends one
	Graphs                        // uses a graph or an executable
	Destroys                      // destroys a handle
	Creates                       // creates a stream
	Spawns                        // starts a goroutine, a timer or a server
	Overlaps                      // starts one that may make CUDA calls
	Finalizes                     // sets a finalizer
	Locks                         // takes or releases a lock or a pin
	Pins                          // pins or unpins its goroutine
	Signals                       // uses a channel, a wait group or the like
	Dynamic                       // calls a function value or through an interface
	Deep                          // reaches a function that costs more than InlineLimit
	Panics                        // panics on purpose
	Lends                         // uses lockedgraph or runtimeguard
)

// Contested is the effects without which overlapping goroutines break no rule.
const Contested = Begins | Ends | Graphs | Destroys | Lends

// Acts is the effects that can concern another goroutine or a capture that is not yet open.
const Acts = ^(Panics | Deep)

// Has reports whether e includes any of the effects.
func (e Effects) Has(effects Effects) bool { return e&effects != 0 }

// InlineLimit is the cost, in statements, up to which a function is always run
// in place. A larger one is summarised once if it can be, so that the time of
// the analysis stays linear.
const InlineLimit = 600

// summaryCost is what a caller is taken to pay for a summarised function.
const summaryCost = 30

// smallCaller is the cost up to which any goroutine that a function starts is suspected of making its CUDA calls.
const smallCaller = 200

// Own returns what f does itself, apart from what it calls.
func (p *Program) Own(f *Func) Effects {
	p.Effects(f)
	return f.own
}

// Effects returns what f may do.
func (p *Program) Effects(f *Func) Effects {
	if f.index == 0 {
		p.visit(f)
	}
	return f.effects
}

// Cost estimates how many statements it takes to run f in place.
func (p *Program) Cost(f *Func) int {
	p.Effects(f)
	return f.cost
}

// Callees returns the functions that f refers to.
func (p *Program) Callees(f *Func) []*Func {
	p.Effects(f)
	return f.callees
}

// EffectsOf returns what the function with the name may do, whether it has code or is modelled.
func (p *Program) EffectsOf(name string) Effects {
	if f := p.Func(name); f != nil {
		return p.Effects(f)
	}
	return modelled(name)
}

// visit is Tarjan's search for cycles; the members of one share their effects.
func (p *Program) visit(f *Func) {
	p.counter++
	f.index, f.low = p.counter, p.counter
	base := len(p.stack)
	p.stack = append(p.stack, f)
	digest := f.Unit.Digest(f.Func)
	for _, n := range digest.Kids {
		p.scan(f, n)
	}
	f.cost, f.own = int(digest.Int), f.effects
	for _, g := range f.callees {
		if g.index == 0 {
			p.visit(g)
		}
		f.effects |= g.effects
		switch {
		case !g.done:
			f.low = min(f.low, g.low)
		case g.cost > InlineLimit:
			f.cost, f.effects = f.cost+summaryCost, f.effects|Deep
		default:
			f.cost += g.cost
		}
	}
	passesWork := slices.ContainsFunc(f.callees, func(g *Func) bool { return g.Flags&ir.Literal != 0 && g.effects.Has(CUDA) })
	if f.effects.Has(CUDA) && (f.own.Has(Spawns) || f.effects.Has(Spawns) && (passesWork || f.cost <= smallCaller)) {
		f.effects |= Overlaps
	}
	if f.low != f.index {
		return
	}
	cycle := p.stack[base:]
	p.stack = p.stack[:base]
	var effects Effects
	cost := 0
	for _, g := range cycle {
		effects, cost = effects|g.effects, cost+g.cost
	}
	for _, g := range cycle {
		g.effects, g.cost, g.done = effects, min(cost*len(cycle), 1<<30), true
	}
}

// scan adds what one node of a digest does.
func (p *Program) scan(f *Func, n *ir.Node) {
	switch n.Op {
	case ir.Call:
		f.effects |= Dynamic
	case ir.Go:
		f.effects |= Spawns
	case ir.Send, ir.Receive:
		f.effects |= Signals
	case ir.Panic:
		f.effects |= Panics
	case ir.Proc, ir.Text:
		if call, ok := cudaapi.Lookup(n.Str); ok {
			f.effects |= effectsOf(call.Op)
		}
	case ir.FuncRef:
		if g := p.Func(n.Str); g != nil {
			for range max(n.Int, 1) {
				f.callees = append(f.callees, g)
			}
		} else {
			f.effects |= modelled(n.Str)
		}
	case ir.Field, ir.Member, ir.Global:
		if v := p.Slot(n.Str); v != nil {
			v.Walk(func(part *ir.Node) {
				if part.Op == ir.FuncRef || part.Op == ir.Proc {
					p.scan(f, part)
				}
			})
		}
	case ir.Box:
		if t := p.Type(n.Str); t != nil && MethodOf(t, ServeHTTP) != nil {
			p.scanMethod(f, t, ServeHTTP)
		}
	case ir.Method:
		if iface := n.Kids[0].Str; iface == ir.StdInterface+"sync.Locker" {
			f.effects |= Locks
		} else {
			for _, t := range p.Candidates(f.Unit, n.Str, iface) {
				p.scanMethod(f, t, n.Str)
			}
		}
	}
}

// ServeHTTP is the key of an HTTP handler's method.
const ServeHTTP = "ServeHTTP/2/0"

func (p *Program) scanMethod(f *Func, t *ir.Type, key string) {
	if callee := MethodOf(t, key); callee.Op == ir.FuncRef {
		p.scan(f, callee)
	}
}

func effectsOf(op cudaapi.Op) Effects {
	switch op {
	case cudaapi.BeginCapture:
		return CUDA | Begins
	case cudaapi.EndCapture:
		return CUDA | Ends
	case cudaapi.StreamDestroy:
		return CUDA | Destroys
	case cudaapi.GraphDestroy, cudaapi.ExecDestroy:
		return CUDA | Graphs | Destroys
	case cudaapi.GraphUse, cudaapi.GraphClone, cudaapi.Instantiate, cudaapi.ExecUpdate, cudaapi.ExecUse, cudaapi.Launch:
		return CUDA | Graphs
	case cudaapi.StreamCreate:
		return CUDA | Creates
	}
	return CUDA
}

// modelled returns the effects of the library functions that the interpreter knows by name.
func modelled(name string) Effects {
	bare := strings.TrimLeft(name, "(*")
	switch {
	case name == "close", strings.HasPrefix(bare, "sync.Cond"), strings.HasPrefix(bare, "context.With"):
		return Signals
	case name == "recover", name == "(*testing.T).Run":
		return Dynamic
	case strings.HasSuffix(name, "ockOSThread"):
		return Locks | Pins
	case strings.HasPrefix(bare, "sync.Mutex"), strings.HasPrefix(bare, "sync.RWMutex"):
		return Locks
	case name == "runtime.SetFinalizer", name == "runtime.AddCleanup":
		return Finalizes
	case strings.HasSuffix(name, ".AfterFunc"), name == "(*sync.WaitGroup).Go", name == "(*testing.T).Parallel":
		return Spawns
	case strings.HasSuffix(name, "Server).Shutdown"), strings.HasSuffix(name, "httptest.Server).Close"):
		return Signals
	case strings.HasPrefix(bare, "net/http") && (strings.Contains(name, "Handle") || strings.Contains(name, "Serve")):
		return Spawns
	case strings.HasPrefix(bare, "sync.WaitGroup"):
		return Signals
	case strings.HasPrefix(bare, "sync.Once"), name == ir.OnceFunc:
		return Locks | Dynamic
	case strings.HasPrefix(bare, "golang.org/x/sync/"):
		return Spawns | Locks | Signals | Dynamic
	case strings.HasPrefix(bare, module.Prefix+"lockedgraph.") || strings.HasPrefix(bare, module.Prefix+"runtimeguard."):
		return Lends | Dynamic
	}
	return 0
}
