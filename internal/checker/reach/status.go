package reach

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// IsCaptureFlag reports whether the field or global with the key is the
// program's own record of whether a capture is open: one function sets it where
// a capture begins, and one clears it where a capture ends.
func (g *Graph) IsCaptureFlag(key string) bool {
	is, ok := g.flags[key]
	if !ok {
		writers := g.prog.Writers(key)
		// A counter, a set or a handle is told from other state only if the begin and the end are in different functions.
		is = g.writtenAt(writers, ir.WrittenFlag, effect.Begins, 0) && g.writtenAt(writers, ir.WrittenZero, effect.Ends, 0) ||
			g.writtenAt(writers, ir.WrittenFlag|ir.WrittenValue, effect.Begins, effect.Ends) && g.writtenAt(writers, ir.WrittenZero|ir.WrittenValue, effect.Ends, effect.Begins)
		g.flags[key] = is
	}
	return is
}

// writtenAt reports whether a function with one effect, and not the other, makes
// such a write: itself, or through a setter that does nothing else.
func (g *Graph) writtenAt(writers []link.Use, how int64, with, without effect.Set) bool {
	fits := func(u link.Use) bool { return g.prog.Effects(u.Func).Has(with) && !g.prog.Effects(u.Func).Has(without) }
	return slices.ContainsFunc(writers, func(w link.Use) bool {
		switch {
		case w.How&how == 0:
			return false
		case g.prog.Effects(w.Func).Has(effect.CUDA):
			return fits(w)
		}
		return slices.ContainsFunc(g.prog.Referrers(w.Name), fits) || w.Receiver != "" && slices.ContainsFunc(g.prog.MethodCallers(link.MethodKey(w.Func)), fits)
	})
}

// asksStatus reports whether fn does nothing but say whether a capture is open.
func (g *Graph) asksStatus(fn *link.Func) bool {
	asks, ok := g.askers[fn]
	if ok {
		return asks
	}
	g.askers[fn] = false
	effects := g.prog.Effects(fn)
	if fn.Results == 0 || fn.Flags&ir.ReturnsRef != 0 || effects.Has(effect.Works|effect.Harms|effect.Native|effect.Begins|effect.Ends) || !g.prog.IsNarrow(fn) {
		return false
	}
	asks = effects.Has(effect.AsksStatus) || slices.ContainsFunc(g.prog.Callees(fn), g.asksStatus) ||
		fn.Results == 1 && slices.ContainsFunc(fn.Unit.Digest(fn.Func).Kids, func(n *ir.Node) bool {
			return (n.Op == ir.Field || n.Op == ir.Global) && g.IsCaptureFlag(n.Str)
		})
	g.askers[fn] = asks
	return asks
}

// AsksStatus reports whether any function that the call may reach says whether a capture is open.
func (g *Graph) AsksStatus(funcs []*link.Func) bool { return slices.ContainsFunc(funcs, g.asksStatus) }
