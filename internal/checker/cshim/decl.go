package cshim

import (
	"maps"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// unit is one translation unit.
type unit struct {
	*reader
	stream
	name      string
	pre       *preprocessor
	defined   []*function
	declared  []*variable
	ownFuncs  map[string][]*function
	ownVars   map[string]*variable
	constants map[string]int64
	types     map[string]bool
	perThread bool // stream 0 is the calling thread's own
	hidden    bool // inside a namespace with no name
}

func newUnit(r *reader, name string) *unit {
	return &unit{
		reader: r, name: name, pre: newPreprocessor(r, name),
		ownFuncs: map[string][]*function{}, ownVars: map[string]*variable{},
		constants: map[string]int64{}, types: map[string]bool{},
	}
}

// class is a struct, a union or a class.
type class struct {
	name   string
	fields map[string]declarator
	order  []string // of the fields
	// irregular is set if an initializer does not simply go by order: the class
	// has a base, or a member without a name.
	irregular bool
}

// variable is a global, a local or a parameter.
type variable struct {
	declarator
	addr    *ir.Node // Global or Local; nil for a constant
	initial *ir.Node // a Const, if that is how it starts
	proc    string   // the CUDA entry point that a local holds
}

// function is a function with a body.
type function struct {
	unit      *unit
	at        token
	name      string
	class     *class // of a method that has a receiver
	params    []declarator
	static    bool
	void      bool
	ref       bool // returns a reference
	inits     int  // where a constructor's initializers start, or 0
	body      int  // the position of its {
	namesCUDA bool
	out       *ir.Func
	troubles  []trouble
}

// declarations reads the file, namespace or class in [i, end).
func (u *unit) declarations(i, end int, in *class, depth int) {
	if depth > limits.NativeNesting {
		u.gap(u.at(i-1), "declarations are nested too deeply")
		return
	}
	for end = min(end, len(u.toks)); i < end; {
		switch t := u.text(i); {
		case t == ";" || t == "}":
			i++
		case (t == "public" || t == "private" || t == "protected") && u.text(i+1) == ":":
			i += 2
		case t == "template":
			i = u.afterAngles(i + 1)
		case t == "extern" && u.at(i+1).kind == stringLit && u.text(i+2) == "{":
			i += 3
		case t == "using":
			u.types[u.text(i+1)] = true
			i = u.find(i, end, ";")
		default:
			i = u.declaration(i, end, in, depth)
		}
	}
}

// declaration reads one declaration, and returns the position after it.
func (u *unit) declaration(start, end int, in *class, depth int) int {
	params, inits, tag := 0, 0, -1
	for i := start; i < end; i = u.after(i) {
		switch t := u.text(i); t {
		case "namespace":
			return u.namespace(i, end, depth)
		case "operator":
			params = u.find(i+2, end, "(", ";", "{")
			i = params - 1
		case "=":
			i = u.find(i, end, ";")
			fallthrough
		case ";":
			u.variables(u.declarators(start, i, "", false), in)
			return i + 1
		case "struct", "class", "union", "enum":
			if u.text(i-1) != "enum" {
				tag = i
			}
		case "<":
			i = max(i, u.afterAngles(i)-1)
		case ":":
			if params > 0 && inits == 0 {
				inits = i + 1
			}
		case "(":
			if before := u.at(i - 1); inits == 0 && i > start && (before.kind == identifier && !attributes[before.text] || before.text == ">") {
				params = i
			}
		case "{":
			switch {
			case inits > 0 && u.at(i-1).kind == identifier:
			case tag >= 0 && tag >= params:
				return u.tagged(start, tag, i, end, in, depth)
			case params > 0:
				u.function(start, params, inits, i, in)
				return u.after(i)
			case u.text(u.after(i)) != ";" || u.text(i-1) == ")":
				u.skipped(start, u.after(i))
				return u.after(i)
			}
		}
	}
	u.skipped(start, end)
	return end
}

func (u *unit) skipped(start, end int) {
	if u.namesCUDA(start, end) {
		u.gap(u.at(start), "a declaration that names a CUDA call could not be read")
	}
}

func (u *unit) namespace(i, end, depth int) int {
	open := u.find(i, end, "{", ";")
	if open < end && u.text(open) == "{" {
		was := u.hidden
		u.hidden = was || open == i+1
		u.declarations(open+1, u.match[open], nil, depth+1)
		u.hidden = was
	}
	return u.after(open)
}

// tagged reads the definition of a struct or an enum, and the variables after it.
func (u *unit) tagged(start, tag, open, end int, in *class, depth int) int {
	name := ""
	for i := tag + 1; i < open && u.text(i) != ":"; i = u.after(i) {
		if t := u.at(i); t.kind == identifier && !qualifiers[t.text] && !attributes[t.text] && t.text != "final" {
			name = t.text
		}
	}
	u.types[name] = true
	var c *class
	if u.text(tag) == "enum" {
		u.enumerators(open)
	} else {
		if c = u.classes[name]; c == nil || name == "" {
			c = &class{name: name, fields: map[string]declarator{}}
			u.classes[name] = c
		}
		if name != "" {
			u.layouts[name] = c
		}
		c.irregular = c.irregular || u.find(tag, open, ":") < open
		u.declarations(open+1, u.match[open], c, depth+1)
	}
	stop := u.find(u.after(open), end, ";")
	list := u.declarators(u.after(open), stop, name+" ", false)
	var shared storage
	for i := start; i < tag; i = u.after(i) {
		shared.note(u.text(i))
	}
	for i := range list {
		list[i].typeName, list[i].storage = name, shared
		if c != nil && shared.typedef && list[i].name != "" {
			u.layouts[list[i].name] = c
		}
	}
	if in != nil && c != nil && name == "" && list[0].name == "" {
		in.irregular = true
	}
	u.variables(list, in)
	return stop + 1
}

func (u *unit) enumerators(open int) {
	next, known := int64(0), true
	for i, end := open+1, u.match[open]; i < end; {
		stop := u.find(i, end, ",")
		if eq := u.find(i, stop, "="); eq < stop {
			v := u.evaluate(u.toks[eq+1 : stop])
			next, known = v.Int, v.Op == ir.Const
		}
		if known && u.at(i).kind == identifier {
			u.constants[u.text(i)], u.res.Constants[u.text(i)] = next, next
		}
		i, next = stop+1, next+1
	}
}

func (u *unit) variables(list []declarator, in *class) {
	for _, d := range list {
		switch {
		case d.name == "":
		case d.typedef:
			u.types[d.name], u.res.Typedefs[d.name] = true, true
			if c := u.layouts[d.typeName]; c != nil {
				u.layouts[d.name] = c
			}
		case d.parens > 0 && u.text(d.parens) == "(": // a prototype
		case in != nil && !d.static:
			if in.fields[d.name].name == "" {
				in.order = append(in.order, d.name)
			}
			in.fields[d.name] = d
			u.arrays[d.name] = u.arrays[d.name] || d.array
		default:
			d.static = in == nil && (d.static || u.hidden)
			v := u.ownVars[d.name]
			if v == nil {
				v = &variable{declarator: d, addr: ir.Named(ir.Global, "")}
				u.ownVars[d.name], u.declared = v, append(u.declared, v)
			} else if d.init > 0 {
				v.init, v.end = d.init, d.end
			}
			if d.constant && d.init > 0 && !d.array {
				if c := u.evaluate(u.toks[min(d.init, d.end):d.end]); c.Op == ir.Const {
					u.constants[d.name] = c.Int
					delete(u.ownVars, d.name)
				}
			}
		}
	}
}

func (u *unit) function(start, params, inits, body int, in *class) {
	at := params - 1
	if u.text(at) == ">" { // a specialization
		for at > start && u.text(at+1) != "<" {
			at--
		}
	}
	f := &function{unit: u, at: u.at(at), name: u.text(at), class: in, static: u.hidden, inits: inits, body: body}
	if u.text(at-1) == "~" {
		f.name, at = "~"+f.name, at-1
	}
	if u.text(at-1) == "::" {
		if c := u.classes[u.text(at-2)]; c != nil && c.name != "" {
			f.class = c
		}
		at -= 2
	}
	device, host := false, false
	for i := start; i < at; i = u.after(i) {
		switch u.text(i) {
		case "__global__", "__device__":
			device = true
		case "__host__":
			host = true
		case "static", "friend":
			f.static, f.class = in == nil, nil
		case "void":
			f.void = true
		case "*":
			f.void = false
		case "&":
			f.ref = true
		case "operator":
			u.skipped(body, u.after(body))
			return
		}
	}
	if _, isCUDA := cudaapi.Lookup(f.name); isCUDA || device && !host {
		return
	}
	if f.class != nil && (f.name == f.class.name || f.name[0] == '~') {
		f.void = true
	}
	if closing := u.after(params) - 1; closing > params+1 && (closing > params+2 || u.text(params+1) != "void") {
		f.params = u.declarators(params+1, closing, "", true)
	}
	f.namesCUDA = u.namesCUDA(body, u.after(body))
	u.defined = append(u.defined, f)
}

// initializeGlobals reads initializers, for constants and for tables of symbols.
func (u *unit) initializeGlobals() {
	for _, v := range u.declared {
		if v.init == 0 {
			continue
		}
		l := newLowerer(u, &u.stream, nil)
		l.try(v.init, v.end, func() {
			x := l.initializer(v.declarator)
			if l.assign(v.addr, x); x.node != nil && x.node.Op == ir.Const {
				v.initial = x.node
			}
		})
	}
}

// evaluate returns the value of a constant expression, or Unknown.
func (u *unit) evaluate(toks []token) *ir.Node {
	var s stream
	s.setTokens(toks)
	l, v := newLowerer(u, &s, nil), unknown()
	l.constantOnly = true
	l.try(0, len(toks), func() {
		if x := l.conditional(); l.pos == len(toks) {
			v = x.value()
		}
	})
	return v
}

// exportMacros records the object macros that Go can use as a number or a function.
func (u *unit) exportMacros() {
	u.pre.spent = true // a macro that C never expands leaves no gap
	for _, name := range slices.Sorted(maps.Keys(u.pre.macros)) {
		m := u.pre.macros[name]
		if m.params != nil || len(m.body) == 0 || name == "__cplusplus" || name == "__CUDACC__" {
			continue
		}
		use := m.body[0]
		use.kind, use.text = identifier, name
		toks := u.pre.expand(nil, []token{use}, 0)
		if len(toks) == 1 && toks[0].kind == identifier && (toks[0].namesCUDA() || len(u.lookupFuncs(toks[0].text)) > 0) {
			u.res.Aliases[name] = toks[0].text
		} else if v := u.evaluate(toks); v.Op == ir.Const {
			u.res.Constants[name] = v.Int
		}
	}
}
