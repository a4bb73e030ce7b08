package cshim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// clash separates a name from the number that makes it unique.
const clash = "#"

// link names every function and global, and returns the functions.
func (r *reader) link() []*function {
	var all []*function
	for _, u := range r.units {
		all = append(all, u.defined...)
	}
	// The plain name goes to the function that Go would call: a preamble's own, then
	// an external one. Of a stub and the real thing, the real one comes first.
	rank := func(f *function) int {
		n := 0
		if f.static && !strings.HasSuffix(f.unit.name, ".go") {
			n = 4
		} else if !f.static {
			n = 2
		}
		if !f.namesCUDA {
			n++
		}
		return n
	}
	ranked := slices.Clone(all)
	slices.SortStableFunc(ranked, func(a, b *function) int { return cmp.Compare(rank(a), rank(b)) })
	taken := map[string]int{}
	unique := func(name string) string {
		if taken[name]++; taken[name] > 1 {
			name += clash + strconv.Itoa(taken[name])
		}
		return r.cfg.Prefix + name
	}
	for _, f := range ranked {
		short := f.name
		if f.class != nil {
			short = f.class.name + "::" + f.name
			r.methods[f.name] = append(r.methods[f.name], f)
		} else {
			r.res.Defined[f.name] = true
			f.unit.ownFuncs[f.name] = append(f.unit.ownFuncs[f.name], f)
			if !f.static {
				r.funcs[f.name] = append(r.funcs[f.name], f)
			}
		}
		f.out = &ir.Func{Name: unique(short), Short: short, Flags: ir.Foreign}
	}
	clear(taken)
	for _, static := range []bool{false, true} {
		for _, u := range r.units {
			for _, v := range u.declared {
				switch {
				case v.static != static:
				case !static && r.globals[v.name] != nil:
					v.addr.Str = r.globals[v.name].addr.Str
				default:
					if v.addr.Str = unique(v.name); !static {
						r.globals[v.name] = v
					}
				}
			}
		}
	}
	return all
}

func (u *unit) lookupFuncs(name string) []*function {
	if own := u.ownFuncs[name]; len(own) > 0 {
		return own
	}
	return u.funcs[name]
}

// overload picks the first function that takes n arguments.
func overload(list []*function, n int) *function {
	list = list[:min(len(list), limits.TemplateLookahead)]
	for _, f := range list {
		if len(f.params) == n || len(f.params) > n && f.params[n].init > 0 {
			return f
		}
	}
	if len(list) == 0 {
		return nil
	}
	return list[0]
}

// methodsOf returns the methods with the name: those of the class if it is
// known, and otherwise all of them, provided that they belong to one class.
func (r *reader) methodsOf(className, name string) []*function {
	var list []*function
	known := className != "" && r.classes[className] != nil
	for _, f := range r.methods[name][:min(len(r.methods[name]), limits.TemplateLookahead)] {
		if known && f.class.name != className {
			continue
		}
		if len(list) > 0 && list[0].class != f.class {
			return nil
		}
		list = append(list, f)
	}
	return list
}
