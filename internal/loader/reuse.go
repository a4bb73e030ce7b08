package loader

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/loader/cache"
)

// Builds differ in a few files, mostly ones that declare the same things in
// another way. A unit refers to other packages by name, so it holds for a later
// build as long as its own files are the same and what it uses is declared
// alike. The standard library counts as the same everywhere.

// inputs is what a job is given.
type inputs struct {
	own   string // its files, and how they are to be lowered
	shape string // as for an api
}

func (j job) inputs(apis map[string]*api) inputs {
	cuda := slices.ContainsFunc(j.deps, func(dep checker.Packed) bool { return dep.CUDA })
	var paths []string
	for _, dep := range j.deps {
		paths = append(paths, dep.Path)
	}
	return inputs{
		own:   fmt.Sprintf("%q %q %q %t %t", j.files, j.testFiles, paths, j.trace, cuda),
		shape: shapeOf(nil, j.imports, apis),
	}
}

// A reliance is what a job used of one other package.
type reliance struct {
	Shape   string
	Objects []object
}

// An object is a declaration as its users see it.
type object struct {
	File, Owner, Name string // the owner is a method's type, or anyStruct
	Meaning           string
	Constant          bool
}

func reliances(fset *token.FileSet, self *types.Package, info *types.Info, v *view) map[string]*reliance {
	relies, seen := map[string]*reliance{}, map[types.Object]bool{}
	for _, obj := range info.Uses {
		pkg := obj.Pkg()
		if pkg == nil || pkg == self || seen[obj] {
			continue
		}
		seen[obj] = true
		if p := v.packages[pkg.Path()]; p == nil || p.Standard {
			continue
		}
		if relies[pkg.Path()] == nil {
			relies[pkg.Path()] = &reliance{Shape: v.api(pkg.Path()).shape}
		}
		r := relies[pkg.Path()]
		r.Objects = append(r.Objects, describe(fset, obj))
	}
	return relies
}

func describe(fset *token.FileSet, obj types.Object) object {
	o := object{File: fset.PositionFor(obj.Pos(), false).Filename, Name: obj.Name()}
	switch obj := obj.(type) {
	case *types.Const:
		o.Constant, o.Meaning = true, obj.Type().String()+" "+obj.Val().ExactString()
	case *types.Var:
		if obj.IsField() {
			o.Owner = anyStruct
		} else {
			o.Meaning = obj.String()
		}
	case *types.Func:
		// The names of parameters often differ between a function and its stub.
		sig := obj.Origin().Signature()
		var b strings.Builder
		if sig.Recv() != nil {
			o.Owner = receiverName(sig.Recv().Type())
			b.WriteString(sig.Recv().Type().String())
		}
		for _, list := range []*types.Tuple{sig.Params(), sig.Results()} {
			for v := range list.Variables() {
				b.WriteString(" " + v.Type().String())
			}
			b.WriteString(";")
		}
		o.Meaning = fmt.Sprint(b.String(), sig.Variadic())
	default:
		o.Meaning = obj.String()
	}
	return o
}

// receiverName returns anyStruct if the type has no name.
func receiverName(typ types.Type) string {
	if ptr, ok := types.Unalias(typ).(*types.Pointer); ok {
		typ = ptr.Elem()
	}
	if named, ok := types.Unalias(typ).(*types.Named); ok {
		return named.Obj().Name()
	}
	return anyStruct
}

// holds reports whether running the job again, with these inputs, would give the same.
func (l *lowered) holds(now inputs, v *view) bool {
	switch {
	case l.inputs.own != now.own:
		return false
	case l.inputs.shape == now.shape:
		return true
	case l.Failure != "" || len(l.Problems) > 0:
		return false
	}
	return cache.Do(v.cache, v.files, func() string { return holdsKey(l, v) }, func(disk.FS) (bool, bool) { return l.declaredAlike(v), true })
}

// declaredAlike reports whether all that the job used of other packages means the same in another view.
func (l *lowered) declaredAlike(v *view) bool {
	for path, r := range l.Relies {
		a := v.api(path)
		if a == nil {
			return false
		}
		if a.shape == r.Shape {
			continue
		}
		for _, o := range r.Objects {
			// A constant may take its value from another file.
			if !o.Constant && slices.Contains(a.files, o.File) {
				continue
			}
			if obj := find(a.types(), o); obj == nil || describe(v.fset, obj).Meaning != o.Meaning {
				return false
			}
		}
	}
	return true
}

func find(pkg *types.Package, o object) types.Object {
	if o.Owner == "" {
		return pkg.Scope().Lookup(o.Name)
	}
	owner := pkg.Scope().Lookup(o.Owner)
	if owner == nil {
		return nil
	}
	method, _, _ := types.LookupFieldOrMethod(owner.Type(), true, pkg, o.Name)
	return method
}
