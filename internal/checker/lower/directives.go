package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/directive"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// description is a //graphvet:cuda directive.
type description struct {
	directive.Directive
	pos token.Pos
}

func (l *lowerer) readDirectives() {
	for _, file := range l.Files {
		for _, group := range file.Comments {
			for _, c := range group.List {
				switch d, ok, err := directive.Parse(c.Text); {
				case !ok:
				case err != nil:
					l.badDirective(c.Pos(), err.Error())
				case d.Kind == directive.Ignore:
					l.addIgnore(file, group, c, d.Rules)
				default:
					l.addDescription(file, group, description{d, c.Pos()})
				}
			}
		}
	}
}

func (l *lowerer) badDirective(pos token.Pos, why string) {
	l.BadDirectives = append(l.BadDirectives, Note{l.pos(pos), why})
}

// addIgnore covers the directive's own line if code precedes it, and otherwise
// the line after its comment; in a function's doc comment, the whole function.
func (l *lowerer) addIgnore(file *ast.File, group *ast.CommentGroup, c *ast.Comment, rules []string) {
	at := l.pos(c.Pos())
	ignore := Ignore{Pos: at, Rules: rules, From: at.Line, To: at.Line}
	if fn := documented(file, group); fn != nil {
		ignore.To = l.pos(fn.End()).Line
	} else if !l.followsCode(file, c) {
		ignore.To = l.pos(group.End()).Line + 1
	}
	l.Ignores = append(l.Ignores, ignore)
}

func (l *lowerer) followsCode(file *ast.File, c *ast.Comment) (found bool) {
	tf := l.Fset.File(c.Pos())
	start := tf.LineStart(tf.PositionFor(c.Pos(), false).Line)
	ast.Inspect(file, func(n ast.Node) bool {
		if _, comment := n.(*ast.CommentGroup); n == nil || comment || n.End() < start || n.Pos() >= c.Pos() {
			return false
		}
		found = found || n.Pos() >= start || n.End() <= c.Pos()
		return !found
	})
	return found
}

func documented(file *ast.File, group *ast.CommentGroup) *ast.FuncDecl {
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Doc == group {
			return fn
		}
	}
	return nil
}

func (l *lowerer) addDescription(file *ast.File, group *ast.CommentGroup, d description) {
	fn := documented(file, group)
	if fn == nil {
		l.describeVariable(file, group, d)
		return
	}
	l.described[fn] = append(l.described[fn], d)
	l.Unit.CUDA = true
}

// describeVariable binds the package variable or the field that the comment belongs to.
func (l *lowerer) describeVariable(file *ast.File, group *ast.CommentGroup, d description) {
	switch key := l.commentedSlot(file, group); {
	case key == "":
		l.badDirective(d.pos, "//graphvet:cuda has no effect here: put it in the comment of a function, or of one package variable or field")
	case d.HasArgs:
		l.badDirective(d.pos, "//graphvet:cuda takes no arguments on a variable or a field, which is called with those of "+d.Call.Name+": remove them, or put it on a function")
	default:
		l.Unit.CUDA = true
		l.addSlot(key, ir.Named(ir.Proc, d.Call.Name))
		l.addBinding(d.pos, key, "directive", d.Call.Name)
	}
}

func (l *lowerer) commentedSlot(file *ast.File, group *ast.CommentGroup) (key string) {
	var owner types.Type // of the struct that is being read
	variable := func(spec ast.Spec) {
		if spec, ok := spec.(*ast.ValueSpec); ok && len(spec.Names) == 1 {
			if v, ok := l.Info.Defs[spec.Names[0]].(*types.Var); ok && isGlobal(v) {
				key = qualified(v)
			}
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GenDecl:
			if n.Doc == group && len(n.Specs) == 1 {
				variable(n.Specs[0])
			}
		case *ast.ValueSpec:
			if n.Doc == group || n.Comment == group {
				variable(n)
			}
		case *ast.TypeSpec:
			if obj := l.Info.Defs[n.Name]; obj != nil {
				owner = obj.Type()
			}
		case *ast.StructType:
			if owner == nil || owner.Underlying() != l.typeOf(n) {
				owner = l.typeOf(n)
			}
			for _, f := range n.Fields.List {
				if (f.Doc == group || f.Comment == group) && len(f.Names) == 1 {
					if v, ok := l.Info.Defs[f.Names[0]].(*types.Var); ok {
						key = fieldKey(owner, v)
					}
				}
			}
		}
		return key == ""
	})
	return key
}

// describe gives the function the body that its directives state, in place of its own.
func (f *function) describe(decl *ast.FuncDecl) bool {
	var params []*types.Var
	if f.sig.Recv() != nil {
		params = append(params, f.sig.Recv())
	}
	params = slices.AppendSeq(params, f.sig.Params().Variables())
	status := f.temp()
	for _, d := range f.described[decl] {
		if !d.HasArgs {
			d.Args = guessArguments(d.Call, params, f.sig)
		}
		first := len(f.out) == 0
		if first {
			f.forgetOutputs(d, params)
		}
		args, err := f.describedArguments(d, params)
		if err != nil {
			if f.badDirective(d.pos, err.Error()); first {
				f.out = nil
			}
			continue
		}
		f.out = append(f.out, ir.NewCall(f.Pos, ir.Named(ir.Proc, d.Call.Name), args, []*ir.Node{status}))
		f.addBinding(d.pos, f.Short, "directive", d.Call.Name)
	}
	if len(f.out) == 0 {
		return false
	}
	f.Flags |= ir.Foreign
	yields := slices.ContainsFunc(f.described[decl], func(d description) bool { return d.Call.Arg(cudaapi.Out) >= 0 })
	if last := f.Results - 1; last > 0 || last == 0 && (!yields || f.Flags&ir.ReturnsError != 0) {
		v := load(status)
		if f.Flags&ir.ReturnsBool != 0 {
			v = not(v)
		}
		f.store(f.results[last], v)
	}
	return true
}

// forgetOutputs makes the results, and the numbers that other parameters point
// at, unknown: the hidden code may write any of them.
func (f *function) forgetOutputs(d description, params []*types.Var) {
	for _, result := range f.results {
		f.store(result, unknown())
	}
	for _, v := range params {
		named := slices.ContainsFunc(d.Args, func(a directive.Arg) bool { return a.Kind == directive.ArgPath && a.Path[0] == v.Name() })
		if !named && is[*types.Pointer](v.Type()) && is[*types.Basic](deref(v.Type())) && v != f.sig.Recv() {
			f.store(load(f.variable(v)), unknown())
		}
	}
}

func (f *function) describedArguments(d description, params []*types.Var) (args []*ir.Node, err error) {
	for i, a := range d.Args {
		v := unknown()
		switch a.Kind {
		case directive.ArgConst:
			v = ir.Int(a.Value)
		case directive.ArgResult:
			if f.Results == 0 {
				return nil, fmt.Errorf("//graphvet:cuda names the result of %s, which has none", f.Short)
			}
			result := place{addr: f.results[0], typ: f.sig.Results().At(0).Type()}
			if is[*types.Struct](deref(result.typ)) && is[*types.Pointer](result.typ) {
				f.store(result.addr, ir.Expr(ir.New, zero()))
			}
			v = rawHandle(result).addr
		case directive.ArgPath:
			p, err := f.describedPath(a.Path, params)
			if err != nil {
				return nil, err
			}
			if i < len(d.Call.Roles) && cudaapi.Role(d.Call.Roles[i]) == cudaapi.Out && is[*types.Struct](deref(p.typ)) {
				v = rawHandle(p).pointer()
			} else {
				v = rawHandle(p).load()
			}
		}
		args = append(args, v)
	}
	return args, nil
}

func (f *function) describedPath(path []string, params []*types.Var) (place, error) {
	i := slices.IndexFunc(params, func(v *types.Var) bool { return v.Name() == path[0] })
	if i < 0 {
		return place{}, fmt.Errorf("//graphvet:cuda names %q, which is not a parameter or the receiver of %s", path[0], f.Short)
	}
	p := place{addr: f.variable(params[i]), typ: params[i].Type()}
	for _, name := range path[1:] {
		obj, steps, _ := types.LookupFieldOrMethod(p.typ, true, f.Pkg, name)
		if _, ok := obj.(*types.Var); !ok {
			return place{}, fmt.Errorf("//graphvet:cuda names %q, but %s has no field %s", strings.Join(path, "."), p.typ, name)
		}
		for _, step := range steps {
			p = p.field(step)
		}
	}
	return p, nil
}

// rawHandle goes into a struct that wraps one handle, so that the handle has
// the same identity whichever function takes it out.
func rawHandle(p place) place {
	for range 3 {
		st, ok := as[*types.Struct](deref(p.typ))
		if !ok || st.NumFields() == 0 {
			break
		}
		word := slices.IndexFunc(slices.Collect(st.Fields()), func(v *types.Var) bool {
			return isWord(v.Type()) || strings.Contains(typeName(v.Type()), "._Ctype_")
		})
		p = p.field(max(word, 0))
	}
	return p
}

var roleWords = map[cudaapi.Role]string{
	cudaapi.Exec: "exec", cudaapi.Stream: "stream", cudaapi.Event: "event", cudaapi.Graph: "graph", cudaapi.Mode: "mode", cudaapi.Flags: "flag",
}

// guessArguments serves a directive without arguments: a parameter whose name
// or type says what it is gets that role, and the rest go by position.
func guessArguments(call cudaapi.Call, params []*types.Var, sig *types.Signature) []directive.Arg {
	args := make([]directive.Arg, len(call.Roles))
	left := slices.Clone(params)
	take := func(i, param int) {
		args[i] = directive.Arg{Kind: directive.ArgPath, Path: []string{left[param].Name()}}
		left = slices.Delete(left, param, param+1)
	}
	for _, role := range []cudaapi.Role{cudaapi.Exec, cudaapi.Stream, cudaapi.Event, cudaapi.Graph, cudaapi.Mode, cudaapi.Flags} {
		param := slices.IndexFunc(left, func(v *types.Var) bool {
			name := typeName(v.Type())
			return strings.Contains(strings.ToLower(v.Name()+" "+name[strings.LastIndexByte(name, '.')+1:]), roleWords[role])
		})
		if i := call.Arg(role); i >= 0 && param >= 0 {
			take(i, param)
		}
	}
	var open []int
	for i, a := range args {
		if cudaapi.Role(call.Roles[i]) == cudaapi.Out && sig.Results().Len() > 0 && !isError(sig.Results().At(0).Type()) &&
			!slices.ContainsFunc(left, func(v *types.Var) bool { return v != sig.Recv() && is[*types.Pointer](v.Type()) }) {
			args[i].Kind = directive.ArgResult
		} else if a.Kind == directive.ArgSkip {
			open = append(open, i)
		}
	}
	if len(left) > len(open) && left[0] == sig.Recv() {
		left = left[1:]
	}
	for _, i := range open[:min(len(open), len(left))] {
		take(i, 0)
	}
	return args
}
