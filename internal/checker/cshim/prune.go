package cshim

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// prune returns the functions that matter, without their noise, and reports their gaps.
func (r *reader) prune(all []*function) []*ir.Func {
	r.resolve(all)
	byName := map[string]*function{}
	for _, f := range all {
		byName[f.out.Name] = f
		simplify(f.out)
	}
	callers, callees := map[*function][]*function{}, map[*function][]*function{}
	var direct, indirect []*function // the latter call through a pointer, or into a closed library
	for _, f := range all {
		cuda, unseen := f.namesCUDA && len(f.troubles) > 0, false
		f.out.Body.Walk(func(n *ir.Node) {
			cuda = cuda || n.Op == ir.Proc
			unseen = unseen || n.Op == ir.Call && (n.Kids[0].Op != ir.FuncRef || n.Int == ir.OutsideWorld)
			if g := byName[n.Str]; n.Op == ir.FuncRef && g != nil {
				callers[g], callees[f] = append(callers[g], f), append(callees[f], g)
			}
		})
		if cuda {
			direct = append(direct, f)
		} else if unseen {
			indirect = append(indirect, f)
		}
	}
	r.reportTroubles(all, closure(direct, callers))
	keep := closure(append(direct, indirect...), callers)
	var roots []*function
	for _, f := range all {
		keep[f] = keep[f] || isSmallAndUseful(f.out)
		if keep[f] && !strings.Contains(strings.TrimPrefix(f.out.Name, r.cfg.Prefix), clash) {
			roots = append(roots, f)
		}
	}
	used := closure(roots, callees)
	var out []*ir.Func
	for _, f := range all {
		if keep[f] && used[f] {
			dropCalls(f.out.Body, func(name string) bool { return byName[name] != nil && !keep[byName[name]] })
			simplify(f.out)
			renumber(f.out)
			out = append(out, f.out)
		}
	}
	return out
}

// closure returns the roots and all that the edges lead to from them.
func closure(roots []*function, edges map[*function][]*function) map[*function]bool {
	seen := map[*function]bool{}
	for work := slices.Clone(roots); len(work) > 0; {
		f := work[len(work)-1]
		if work = work[:len(work)-1]; !seen[f] {
			seen[f] = true
			work = append(work, edges[f]...)
		}
	}
	return seen
}

// reportTroubles makes a gap of the first unread text in each function that leads to CUDA.
func (r *reader) reportTroubles(all []*function, reaches map[*function]bool) {
	names := map[string]bool{}
	for f := range reaches {
		names[f.name] = true
	}
	for _, f := range all {
		checked := map[[2]int]bool{}
		for _, t := range f.troubles {
			if t.to == 0 && names[t.reason] {
				r.gap(t.at, f.out.Short+" was not read in full: several classes have a method "+t.reason)
				break
			}
			if span := [2]int{t.from, t.to}; !checked[span] {
				checked[span] = true
				text := f.unit.toks[min(t.from, t.to, len(f.unit.toks)):min(t.to, len(f.unit.toks))]
				if slices.ContainsFunc(text, func(t token) bool { return t.namesCUDA() || names[t.text] }) {
					r.gap(t.at, f.out.Short+" was not read in full: "+t.reason)
					break
				}
			}
		}
	}
}

// resolve replaces calls through bound pointers by their CUDA calls, and reads
// of static variables that never change by their values.
func (r *reader) resolve(all []*function) {
	changes := map[string]int{} // uses of a global's address, less those that only read it
	for _, f := range all {
		f.out.Body.Walk(func(n *ir.Node) {
			switch {
			case n.Op == ir.Global:
				changes[n.Str]++
			case n.Op == ir.Load && n.Kids[0].Op == ir.Global:
				changes[n.Kids[0].Str]--
			}
		})
	}
	fixed := map[string]*ir.Node{}
	for _, u := range r.units {
		complete := !slices.ContainsFunc(u.defined, func(f *function) bool { return len(f.troubles) > 0 })
		for _, v := range u.declared {
			// A variable that starts as zero is meant to be set, perhaps through a table of addresses.
			if complete && v.static && v.initial != nil && v.initial.Int != 0 && changes[v.addr.Str] == 0 {
				fixed[v.addr.Str] = v.initial
			}
		}
	}
	for _, f := range all {
		f.out.Body.Walk(func(n *ir.Node) {
			if n.Op == ir.Call && n.Kids[0].Op == ir.Load {
				if proc := r.procs[slot(n.Kids[0].Kids[0])]; proc != "" {
					n.Kids[0] = ir.Named(ir.Proc, proc)
					n.Kids[1].Kids = withDefaults(proc, n.Kids[1].Kids)
				}
			}
			if n.Op == ir.Load && n.Kids[0].Op == ir.Global && fixed[n.Kids[0].Str] != nil {
				*n = *fixed[n.Kids[0].Str]
			}
		})
	}
}

// isSmallAndUseful finds getters, setters, status helpers and lock helpers.
func isSmallAndUseful(f *ir.Func) bool {
	size, useful := 0, false
	f.Body.Walk(func(n *ir.Node) {
		size++
		switch n.Op {
		case ir.Call, ir.Exit:
			useful = true
		case ir.Store:
			to := n.Kids[0]
			useful = useful || to.Op != ir.Local || int(to.Int) == len(f.Params) && n.Kids[1].Op != ir.Unknown
		}
	})
	return useful && size <= limits.NativePlainNodes
}

// dropCalls replaces calls of the functions that are left out by what they may do.
func dropCalls(body *ir.Node, dropped func(name string) bool) {
	body.Walk(func(n *ir.Node) {
		call := n
		if n.Op == ir.Defer {
			call = n.Kids[0]
		}
		switch {
		case n.Op == ir.FuncRef && dropped(n.Str):
			*n = *unknown()
		case call.Op != ir.Call || call.Kids[0].Op != ir.FuncRef || !dropped(call.Kids[0].Str):
		case n.Op == ir.Defer:
			*n = ir.Node{Op: ir.Block}
		default:
			*n = ir.Node{Op: ir.Block, Kids: clobber(slices.Concat(n.Kids[1].Kids, n.Kids[2].Kids))}
		}
	})
}
