package ir

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// String prints n as an S-expression, with nothing left out but its position.
func (n *Node) String() string {
	s := "(" + opNames[n.Op]
	if n.Str != "" {
		s += " " + strconv.Quote(n.Str)
	}
	if n.Int != 0 || n.Op == Const || n.Op == Local {
		s += " " + strconv.FormatInt(n.Int, 10)
	}
	for _, k := range n.Kids {
		s += " " + k.String()
	}
	return s + ")"
}

var opNames = map[Op]string{
	Unknown: "?", Const: "const", Text: "text", Local: "local", Global: "global", Load: "load",
	Field: "field", Index: "index", Member: "member", Struct: "struct", New: "new", Len: "len",
	Append: "append", Eq: "eq", Less: "less", Not: "not", Add: "add", FuncRef: "func",
	Method: "method", Box: "box", Is: "is", Proc: "proc", Failure: "failure",
	And: "and", Slice: "slice", Chan: "chan",
	Block: "block", Store: "store", If: "if", Loop: "loop", Jump: "jump", Return: "return",
	Call: "call", Go: "go", Defer: "defer", Send: "send", Receive: "receive", Select: "select",
	Panic: "panic", Exit: "exit",
}

// Listing prints the unit for people, in a notation close to Go's. Parameters
// keep their names; captured variables, results and other locals are c0, r0 and v0.
func (u *Unit) Listing() string {
	p := &printer{unit: u}
	fmt.Fprintf(p, "package %s\n", u.Path)
	for _, s := range u.Slots {
		fmt.Fprintf(p, "slot %s = %s\n", p.short(s.Key), p.expr(s.Value))
	}
	for _, p.fn = range u.Funcs {
		fmt.Fprintf(p, "func %s(%s) at %s\n", p.short(p.fn.Name), strings.Join(p.fn.Params, ", "), p.place(p.fn.Pos))
		p.block(u.Code(p.fn), 1)
	}
	return p.String()
}

type printer struct {
	strings.Builder
	unit *Unit
	fn   *Func
}

func (p *printer) short(name string) string { return strings.Replace(name, p.unit.Path+".", "", 1) }

func (p *printer) place(pos Pos) string {
	if pos.File <= 0 || int(pos.File) > len(p.unit.Files) {
		return "?"
	}
	return fmt.Sprintf("%s:%d", filepath.Base(p.unit.Files[pos.File-1]), pos.Line)
}

// maxIndent keeps the listing of a long switch, whose blocks nest, in proportion to it.
const maxIndent = 24

func (p *printer) line(depth int, format string, args ...any) {
	fmt.Fprintf(p, strings.Repeat("  ", min(depth, maxIndent))+format+"\n", args...)
}

func (p *printer) block(n *Node, depth int) {
	if n.Int != 0 {
		defer p.line(depth, "L%d:", n.Int)
	}
	for _, s := range n.Kids {
		p.statement(s, depth)
	}
}

func (p *printer) statement(n *Node, depth int) {
	switch k := n.Kids; n.Op {
	case Block:
		p.block(n, depth)
	case Store:
		p.line(depth, "%s = %s", p.at(k[0]), p.expr(k[1]))
	case If:
		p.line(depth, "if %s", p.expr(k[0]))
		if p.block(k[1], depth+1); len(k[2].Kids) > 0 {
			p.line(depth, "else")
			p.block(k[2], depth+1)
		}
	case Loop:
		p.line(depth, "loop")
		p.block(k[0], depth+1)
		p.line(depth+1, "while %s", p.expr(k[1]))
		p.block(k[2], depth+1)
		p.block(k[3], depth+1)
	case Select:
		for _, arm := range k {
			p.line(depth, "case")
			p.block(arm, depth+1)
		}
	case Jump:
		p.line(depth, "goto L%d", n.Int)
	case Call:
		p.line(depth, "%s", p.call(n))
	case Go, Defer:
		p.line(depth, "%s %s", opNames[n.Op], p.call(k[0]))
	case Send:
		p.line(depth, "%s <- %s", p.expr(k[0]), p.expr(k[1]))
	case Receive:
		p.line(depth, "%s, %s = <-%s", p.at(k[1]), p.at(k[2]), p.expr(k[0]))
	default:
		p.line(depth, "%s", opNames[n.Op])
	}
}

func (p *printer) call(n *Node) string {
	text := fmt.Sprintf("%s(%s)  // %s", p.expr(n.Kids[0]), p.list(n.Kids[1].Kids, p.expr), p.place(n.Pos))
	if results := n.Kids[2].Kids; len(results) > 0 {
		return p.list(results, p.at) + " = " + text
	}
	return text
}

func (p *printer) list(nodes []*Node, spell func(*Node) string) string {
	words := make([]string, len(nodes))
	for i, n := range nodes {
		words[i] = spell(n)
	}
	return strings.Join(words, ", ")
}

// at spells the variable at an address.
func (p *printer) at(addr *Node) string {
	switch addr.Op {
	case Local:
		return p.local(int(addr.Int))
	case Global:
		return p.short(addr.Str)
	case Field:
		return strings.TrimPrefix(p.expr(addr.Kids[0]), "&") + selector(addr.Str)
	case Index:
		return p.expr(addr.Kids[0]) + "[" + p.expr(addr.Kids[1]) + "]"
	}
	return "*" + p.expr(addr)
}

func selector(key string) string { return key[max(strings.LastIndexByte(key, '.'), 0):] }

func (p *printer) local(i int) string {
	if p.fn == nil {
		return "self"
	}
	switch param, results := i-p.fn.Captured, p.fn.Captured+len(p.fn.Params); {
	case param < 0:
		return fmt.Sprint("c", i)
	case i < results && p.fn.Params[param] != "" && p.fn.Params[param] != "_":
		return p.fn.Params[param]
	case i >= results && i < results+p.fn.Results:
		return fmt.Sprint("r", i-results)
	}
	return fmt.Sprint("v", i)
}

var operators = map[Op]string{Eq: "==", Less: "<", Add: "+", And: "&&"}

func (p *printer) expr(n *Node) string {
	switch k := n.Kids; n.Op {
	case Const:
		return strconv.FormatInt(n.Int, 10)
	case Text:
		return strconv.Quote(n.Str)
	case Local, Global, Field, Index:
		return "&" + p.at(n)
	case Load:
		return p.at(k[0])
	case Member:
		return p.expr(k[0]) + selector(n.Str)
	case Struct:
		return "{" + p.list(k, func(m *Node) string { return selector(m.Str)[1:] + ": " + p.expr(m.Kids[0]) }) + "}"
	case Eq, Less, Add, And:
		return "(" + p.expr(k[0]) + " " + operators[n.Op] + " " + p.expr(k[1]) + ")"
	case Not:
		return "!" + p.expr(k[0])
	case Method:
		name, _, _ := strings.Cut(n.Str, "/")
		return p.expr(k[0]) + ".(" + name + ")"
	case FuncRef:
		if len(k) == 0 {
			return p.short(n.Str)
		}
		return p.short(n.Str) + "[" + p.list(k, p.expr) + "]"
	}
	text := strings.TrimSpace(opNames[n.Op] + " " + p.short(n.Str))
	if len(n.Kids) > 0 {
		text += "(" + p.list(n.Kids, p.expr) + ")"
	}
	return text
}
