package loader

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
)

// Builds differ in a few files, mostly ones that declare the same things in
// another way. A unit refers to other packages by name, so it holds for a later
// build as long as its own files are the same and what it uses is declared
// alike. The standard library counts as the same everywhere.

// inputs is what a job is given.
type inputs struct {
	own   string // its files, and how they are to be lowered
	shape uint64 // as for an api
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
	shape   uint64
	objects []object
}

// An object is a declaration as its users see it.
type object struct {
	file, owner, name string // the owner is a method's type, or anyStruct
	meaning           string
	constant          bool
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
			relies[pkg.Path()] = &reliance{shape: v.api(pkg.Path()).shape}
		}
		r := relies[pkg.Path()]
		r.objects = append(r.objects, describe(fset, obj))
	}
	return relies
}

func describe(fset *token.FileSet, obj types.Object) object {
	o := object{file: fset.PositionFor(obj.Pos(), false).Filename, name: obj.Name()}
	switch obj := obj.(type) {
	case *types.Const:
		o.constant, o.meaning = true, obj.Type().String()+" "+obj.Val().ExactString()
	case *types.Var:
		if obj.IsField() {
			o.owner = anyStruct
		} else {
			o.meaning = obj.String()
		}
	case *types.Func:
		// The names of parameters often differ between a function and its stub.
		sig := obj.Origin().Signature()
		var b strings.Builder
		if sig.Recv() != nil {
			o.owner = receiverName(sig.Recv().Type())
			b.WriteString(sig.Recv().Type().String())
		}
		for _, list := range []*types.Tuple{sig.Params(), sig.Results()} {
			for v := range list.Variables() {
				b.WriteString(" " + v.Type().String())
			}
			b.WriteString(";")
		}
		o.meaning = fmt.Sprint(b.String(), sig.Variadic())
	default:
		o.meaning = obj.String()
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
	case l.err != nil || len(l.problems) > 0:
		return false
	}
	for path, r := range l.relies {
		a := v.api(path)
		if a == nil {
			return false
		}
		if a.shape == r.shape {
			continue
		}
		for _, o := range r.objects {
			// A constant may take its value from another file.
			if !o.constant && slices.Contains(a.files, o.file) {
				continue
			}
			if obj := find(a.types(), o); obj == nil || describe(v.fset, obj).meaning != o.meaning {
				return false
			}
		}
	}
	return true
}

func find(pkg *types.Package, o object) types.Object {
	if o.owner == "" {
		return pkg.Scope().Lookup(o.name)
	}
	owner := pkg.Scope().Lookup(o.owner)
	if owner == nil {
		return nil
	}
	method, _, _ := types.LookupFieldOrMethod(owner.Type(), true, pkg, o.name)
	return method
}
