package load

import (
	"maps"
	"os"
	"slices"

	"github.com/graphvet/graphvet/internal/golist"
	"github.com/graphvet/graphvet/internal/gotext"
)

// reach is the declarations of one build from which a call may lead to CUDA.
// It finds the code that matters though it neither names CUDA nor is listed as
// an importer: callers of interfaces, and files that the build leaves out.
type reach struct {
	hot      map[symbol]bool
	names    map[string]bool       // of the hot symbols
	packages map[string]bool       // those with a hot symbol
	owners   map[string][][]string // for a hot method's name, all the methods of each type that has it
}

func newReach(uses []*usage) *reach {
	r := &reach{hot: map[symbol]bool{}, names: map[string]bool{}, packages: map[string]bool{}, owners: map[string][][]string{}}
	var (
		queue      []symbol
		users      = map[symbol][]symbol{}
		methods    = map[symbol][]string{}
		interfaces = map[string]map[symbol][]string{} // by the name of the method
	)
	for _, u := range uses {
		queue = append(queue, u.seeds...)
		maps.Copy(methods, u.methods)
		for s, list := range u.users {
			users[s] = append(users[s], list...)
		}
		for s, names := range u.interfaces {
			if interfaces[s.name] == nil {
				interfaces[s.name] = map[symbol][]string{}
			}
			interfaces[s.name][s] = names
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if r.hot[s] {
			continue
		}
		r.hot[s], r.names[s.name], r.packages[s.pkg] = true, true, true
		queue = append(queue, users[s]...)
		if has := methods[symbol{pkg: s.pkg, owner: s.owner}]; has != nil {
			r.owners[s.name] = append(r.owners[s.name], has)
			for called, needs := range interfaces[s.name] {
				if subset(needs, has) {
					queue = append(queue, called)
					delete(interfaces[s.name], called)
				}
			}
		}
	}
	return r
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}

// commonplace reports whether a method is one of those that the standard
// library has made so common that the name alone says nothing.
func commonplace(method string) bool {
	return slices.Contains([]string{"Close", "Error", "Len", "Read", "String", "Unwrap", "Write"}, method)
}

// interfaceCallers returns the packages that are not yet known to matter, but
// may call a method that leads to CUDA through an interface which they or one
// of their imports declare.
func (g *graph) interfaceCallers(prog *Program) []*golist.Package {
	if len(prog.reach.owners) == 0 {
		return nil
	}
	known := map[*golist.Package]bool{}
	for _, p := range prog.Packages {
		known[p.Package] = p.reaches
	}
	var visible memo[*golist.Package, []string] // the live methods of the interfaces that a package can see
	var live func(p *golist.Package) []string
	live = func(p *golist.Package) []string {
		if Opaque(p) {
			return nil
		}
		return visible.get(p, func() []string {
			var names []string
			for _, file := range p.Paths(p.GoFiles, p.CgoFiles) {
				for _, needs := range g.interfacesIn(file) {
					names = append(names, prog.reach.live(needs)...)
				}
			}
			for _, dep := range g.imports[p] {
				names = append(names, live(dep)...)
			}
			slices.Sort(names)
			return slices.Compact(names)
		})
	}
	callers := each(g.readable, func(p *golist.Package) *golist.Package {
		if known[p] || len(live(p)) == 0 {
			return nil
		}
		names := live(p)
		defer g.work()()
		if slices.ContainsFunc(p.Paths(p.GoFiles, p.CgoFiles), func(file string) bool { return selects(file, names) }) {
			return p
		}
		return nil
	})
	return slices.DeleteFunc(callers, func(p *golist.Package) bool { return p == nil })
}

// live returns those methods of an interface that lead to CUDA in some type that has them all.
func (r *reach) live(needs []string) []string {
	if !slices.ContainsFunc(needs, func(name string) bool { return !commonplace(name) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(needs), func(name string) bool {
		return !slices.ContainsFunc(r.owners[name], func(has []string) bool { return subset(needs, has) })
	})
}

// selects reports whether a file has a selector with one of the sorted names.
func selects(file string, names []string) bool {
	src, _ := os.ReadFile(file)
	for word, selected := range gotext.Words(src) {
		if _, found := slices.BinarySearch(names, word); found && selected {
			return true
		}
	}
	return false
}

// interfacesIn returns the methods that each interface type in a file spells out.
func (l *Loader) interfacesIn(file string) [][]string {
	return l.interfaces.get(file, func() [][]string {
		defer l.work()()
		src, _ := os.ReadFile(file)
		return gotext.Interfaces(src)
	})
}
