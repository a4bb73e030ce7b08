package cshim

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// launchConfigs are the fields of the structs that name a launch's stream,
// whose headers are never read.
var launchConfigs = map[string]string{
	"cudaLaunchConfig_t": "gridDim blockDim dynamicSmemBytes stream attrs numAttrs",
	"hipLaunchConfig_t":  "gridDim blockDim dynamicSmemBytes stream attrs numAttrs",
	"CUlaunchConfig":     "gridDimX gridDimY gridDimZ blockDimX blockDimY blockDimZ sharedMemBytes hStream attrs numAttrs",
	"HIP_LAUNCH_CONFIG":  "gridDimX gridDimY gridDimZ blockDimX blockDimY blockDimZ sharedMemBytes hStream attrs numAttrs",
}

// FieldsOf returns the fields, in order, of one of CUDA's structs that names a stream.
func FieldsOf(typeName string) []string { return strings.Fields(launchConfigs[typeName]) }

// initializer lowers the value that comes next, for a place that is declared as d.
func (l *lowerer) initializer(d declarator) operand {
	if l.peek().text != "{" {
		return l.assignment()
	}
	l.nest()
	defer func() { l.depth-- }()
	x := l.initializerList(d)
	if x.node.Op == ir.Slice {
		x.node = load(x.node)
	}
	return x
}

// initializerList lowers {...} for a place that is declared as d. An array's value is its address.
func (l *lowerer) initializerList(d declarator) operand {
	c, order := l.layouts[d.typeName], FieldsOf(d.typeName)
	if c == nil {
		c = new(class)
	} else if !c.irregular && len(l.methodsOf(c.name, c.name)) == 0 {
		order = c.order
	}
	if d.array || d.pointer {
		order = nil
	}
	var (
		items            []operand
		members          []*ir.Node
		zero, designated = true, false
		next             int // in order
	)
	for l.pos++; !l.accept("}"); next++ {
		name, whole := "", true
		if t := l.peek().text; t == "." || t == "[" && l.text(l.after(l.pos)) == "=" {
			name, whole = l.designator()
			if next, designated = slices.Index(order, name), true; next < 0 {
				order = nil
			}
		} else if 0 <= next && next < len(order) {
			name = order[next]
		}
		part, braced := c.fields[name], l.peek().text == "{"
		if d.array {
			part = declarator{typeName: d.typeName, pointer: d.pointer}
		}
		x := l.initializer(part)
		v := x.value()
		if !braced && v.Op == ir.Const && (part.array || !part.pointer && l.layouts[part.typeName] != nil) {
			name, order = "", nil // the braces of a member are left out
		}
		if zero = zero && isZero(v); !whole {
			v = unknown()
		}
		if name != "" {
			members = append(members, ir.Named(ir.Member, "C."+name, v))
		}
		if items = append(items, x); !l.accept(",") && l.peek().text != "}" {
			l.unexpected()
		}
	}
	l.bindPair(items)
	switch {
	case len(items) > limits.NativeElements:
	case zero:
		return valueOf(ir.Int(0))
	case len(members) == len(items):
		return valueOf(ir.Expr(ir.Struct, members...))
	case d.array && !designated && slices.ContainsFunc(values(items), func(v *ir.Node) bool { return v.Op != ir.Const && v.Op != ir.Unknown }):
		return valueOf(array(values(items)))
	case len(items) == 1 && !designated && !d.array && l.layouts[d.typeName] == nil && d.typeName != "": // S s{other}
		return valueOf(items[0].value())
	}
	return valueOf(unknown())
}

// designator reads ".a =", ".a.b =", "[1] =" or C++'s ".a" before a brace. It returns
// the field that it starts with, if any, and whether the value is for all of that.
func (l *lowerer) designator() (name string, whole bool) {
	start := l.pos
	if l.peek().text == "." {
		name = l.text(start + 1)
	}
	l.pos = l.find(start, l.end, "=", "{")
	whole = l.pos == start+2
	l.accept("=")
	return name, whole
}
