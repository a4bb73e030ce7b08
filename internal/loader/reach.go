package loader

import (
	"maps"
	"slices"

	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/loader/gotext"
)

// reach is the declarations of one build from which a call may lead to CUDA.
// It finds the code that matters though it neither names CUDA nor is listed as
// an importer: callers of interfaces, and files that the build leaves out.
type reach struct {
	hot map[symbol]bool
	// near is those with which sequential code can commit a fault: they control a
	// capture or a graph, or are thin wrappers of some other CUDA call.
	near     map[symbol]bool
	names    map[string]bool    // of the hot symbols
	packages map[string]bool    // those with a hot symbol
	owners   map[string][]owner // the types that have a hot method, by its name
}

type owner struct {
	pkg     string
	methods []string
}

func newReach(uses []*usage) *reach {
	all := usage{Users: map[symbol][]symbol{}, Methods: map[symbol][]string{}, Interfaces: map[symbol][]string{}}
	for _, u := range uses {
		all.Seeds, all.Controls = append(all.Seeds, u.Seeds...), append(all.Controls, u.Controls...)
		maps.Copy(all.Methods, u.Methods)
		maps.Copy(all.Interfaces, u.Interfaces)
		for s, list := range u.Users {
			all.Users[s] = append(all.Users[s], list...)
		}
	}
	byName := map[string][]symbol{}
	for s := range all.Interfaces {
		byName[s.Name] = append(byName[s.Name], s)
	}
	// implements returns the interface methods that may call s.
	implements := func(s symbol) []symbol {
		has := all.Methods[symbol{Pkg: s.Pkg, Owner: s.Owner}]
		if has == nil {
			return nil
		}
		return slices.DeleteFunc(slices.Clone(byName[s.Name]), func(called symbol) bool { return !subset(all.Interfaces[called], has) })
	}

	r := &reach{names: map[string]bool{}, packages: map[string]bool{}, owners: map[string][]owner{}}
	r.hot = closure(slices.Concat(all.Seeds, all.Controls), func(s symbol) []symbol { return append(implements(s), all.Users[s]...) })
	r.near = closure(all.Controls, func(s symbol) []symbol {
		if all.Interfaces[s] != nil {
			return nil
		}
		return append(implements(s), all.Users[s]...)
	})
	for _, s := range all.Seeds {
		r.near[s] = true
		for _, wrapper := range all.Users[s] {
			r.near[wrapper] = true
		}
	}
	for s := range r.hot {
		r.names[s.Name], r.packages[s.Pkg] = true, true
		if has := all.Methods[symbol{Pkg: s.Pkg, Owner: s.Owner}]; has != nil {
			r.owners[s.Name] = append(r.owners[s.Name], owner{s.Pkg, has})
		}
	}
	return r
}

func closure(start []symbol, next func(symbol) []symbol) map[symbol]bool {
	seen := map[symbol]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s], queue = true, append(queue, next(s)...)
		}
	}
	return seen
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}

// commonplace reports whether a method is one of those that the standard
// library has made so common that the name alone says nothing.
func commonplace(method string) bool {
	return slices.Contains([]string{"Close", "Error", "Len", "Read", "String", "Unwrap", "Write"}, method)
}

// A route is a method of an interface, and a package in which it leads to CUDA.
type route struct{ method, pkg string }

// interfaceCallers returns the packages that are not yet known to matter, but
// may call a method that leads to CUDA through an interface which they or one
// of their imports declare. See plan.callers for the paths.
func (g *graph) interfaceCallers(prog *Program) map[*golist.Package][]string {
	known := map[*golist.Package]bool{}
	for _, p := range prog.Packages {
		known[p.Package] = p.reaches
	}
	var memo memo[map[route]bool]
	var visible func(p *golist.Package) map[route]bool
	visible = func(p *golist.Package) map[route]bool {
		if Opaque(p) || len(prog.reach.owners) == 0 {
			return nil
		}
		return memo.get(p.ImportPath, func() map[route]bool {
			routes := map[route]bool{}
			for _, file := range p.Paths(p.GoFiles, p.CgoFiles) {
				for _, needs := range g.interfacesIn(file) {
					prog.reach.addRoutes(routes, needs)
				}
			}
			for _, dep := range g.imports[p] {
				maps.Copy(routes, visible(dep))
			}
			return routes
		})
	}
	targets := each(g.readable, func(p *golist.Package) []string {
		if known[p] || p.Name == "main" || len(visible(p)) == 0 {
			return nil
		}
		routes := visible(p)
		defer g.work()()
		return g.taken(routes, p.Paths(p.GoFiles, p.CgoFiles))
	})

	callers, linked := map[*golist.Package][]string{}, g.linkedWithCUDA()
	for i, p := range g.readable {
		if len(targets[i]) > 0 && linked[p] {
			// The checker sees for itself which implementations share an executable with it.
			callers[p] = []string{"C"}
		} else if len(targets[i]) > 0 {
			// It is a library, and its users may pair it with any of them.
			callers[p] = targets[i]
		}
	}
	return callers
}

// addRoutes adds those methods of an interface that lead to CUDA in some type that has them all.
func (r *reach) addRoutes(routes map[route]bool, needs []string) {
	if !slices.ContainsFunc(needs, func(name string) bool { return !commonplace(name) }) {
		return
	}
	for _, name := range needs {
		for _, o := range r.owners[name] {
			if subset(needs, o.methods) {
				routes[route{name, o.pkg}] = true
			}
		}
	}
}

// taken returns the packages at the end of those routes whose method the files select.
func (l *Loader) taken(routes map[route]bool, files []string) []string {
	selected := map[string]bool{}
	for _, file := range files {
		src, _ := l.files.ReadFile(file)
		for word, afterDot := range gotext.Words(src) {
			if afterDot {
				selected[word] = true
			}
		}
	}
	var pkgs []string
	for r := range routes {
		if selected[r.method] {
			pkgs = append(pkgs, r.pkg)
		}
	}
	slices.Sort(pkgs)
	return slices.Compact(pkgs)
}

// interfacesIn returns the methods that each interface type in a file spells out.
func (l *Loader) interfacesIn(file string) [][]string {
	return l.interfaces.get(file, func() [][]string {
		defer l.work()()
		src, _ := l.files.ReadFile(file)
		return gotext.Interfaces(src)
	})
}
