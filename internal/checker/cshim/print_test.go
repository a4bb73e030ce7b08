package cshim_test

import (
	"fmt"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
)

// show prints ir much like C: v0 is a local, ? is Unknown, and L1{...} a labelled block.
func show(n *ir.Node) string {
	k := func(i int) string { return show(n.Kids[i]) }
	switch n.Op {
	case ir.Unknown:
		if len(n.Kids) > 0 {
			return "?(" + showAll(n.Kids, ", ") + ")"
		}
		return "?"
	case ir.Const:
		return fmt.Sprint(n.Int)
	case ir.Text:
		return fmt.Sprintf("%q", n.Str)
	case ir.Local, ir.Global, ir.Field, ir.Index:
		return "&" + place(n)
	case ir.Load:
		return place(n.Kids[0])
	case ir.Member:
		return k(0) + ":" + n.Str
	case ir.Struct:
		return "{" + showAll(n.Kids, ", ") + "}"
	case ir.New:
		return "new(" + k(0) + ")"
	case ir.Slice:
		var elements []string
		for i := 2; i < len(n.Kids); i += 2 {
			elements = append(elements, k(i-1)+": "+k(i))
		}
		return "[" + strings.Join(elements, ", ") + "]"
	case ir.Eq, ir.Less, ir.Add:
		return "(" + k(0) + map[ir.Op]string{ir.Eq: " == ", ir.Less: " < ", ir.Add: " + "}[n.Op] + k(1) + ")"
	case ir.Not:
		return "!" + k(0)
	case ir.Proc:
		return "@" + n.Str
	case ir.FuncRef:
		return n.Str
	case ir.Block:
		if n.Int != 0 {
			return fmt.Sprintf("L%d{%s}", n.Int, showAll(n.Kids, "; "))
		}
		return "{" + showAll(n.Kids, "; ") + "}"
	case ir.Store:
		return place(n.Kids[0]) + " = " + k(1)
	case ir.If:
		return strings.TrimSuffix("if "+k(0)+" "+k(1)+" else "+k(2), " else {}")
	case ir.Loop:
		return "loop " + showAll(n.Kids, " ")
	case ir.Jump:
		return fmt.Sprint("jump L", n.Int)
	case ir.Failure:
		return "failure"
	case ir.Return:
		return "return"
	case ir.Exit:
		return "exit"
	case ir.Defer:
		return "defer " + k(0)
	case ir.Call:
		call := k(0) + "(" + showAll(n.Kids[1].Kids, ", ") + ")"
		if results := n.Kids[2].Kids; len(results) > 0 {
			return place(results[0]) + " = " + call
		}
		return call
	}
	return n.String()
}

func place(addr *ir.Node) string {
	switch addr.Op {
	case ir.Local:
		return fmt.Sprint("v", addr.Int)
	case ir.Global:
		return addr.Str
	case ir.Field:
		return "(" + place(addr.Kids[0]) + ")." + addr.Str
	case ir.Index:
		return "(" + show(addr.Kids[0]) + ")[" + show(addr.Kids[1]) + "]"
	}
	return "*" + show(addr)
}

func showAll(nodes []*ir.Node, separator string) string {
	texts := make([]string, len(nodes))
	for i, n := range nodes {
		texts[i] = show(n)
	}
	return strings.Join(texts, separator)
}
