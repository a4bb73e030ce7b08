package reach

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// Worker reports whether the channel in a field or a global is served by a single
// goroutine, as far as the code shows, and whether that one pins itself.
func (g *Graph) Worker(key string) (pinned, single bool) {
	var receivers []*link.Func
	for _, use := range g.prog.Receivers(key) {
		receivers = append(receivers, use.Func)
	}
	if len(receivers) != 1 {
		return len(receivers) == 0, len(receivers) == 0 // a worker that cannot be found is taken to be right
	}
	fn := receivers[0]
	pinned, single = g.prog.Effects(fn).Has(effect.Pins), true
	for _, starter := range g.prog.Referrers(fn.Name) {
		pinned = pinned || starter.Flags&ir.Literal != 0 && g.prog.Own(starter.Func).Has(effect.Pins)
		single = single && starter.How == 1 && !refersInLoop(starter.Code(), fn.Name, false)
	}
	return pinned, single
}

func refersInLoop(n *ir.Node, name string, inLoop bool) bool {
	return inLoop && n.Op == ir.FuncRef && n.Str == name ||
		slices.ContainsFunc(n.Kids, func(k *ir.Node) bool { return refersInLoop(k, name, inLoop || n.Op == ir.Loop) })
}
