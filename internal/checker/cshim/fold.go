package cshim

import "github.com/graphvet/graphvet/internal/checker/ir"

func boolean(b bool) *ir.Node {
	if b {
		return ir.Int(1)
	}
	return ir.Int(0)
}

func not(x *ir.Node) *ir.Node {
	switch {
	case x.Op == ir.Const:
		return boolean(x.Int == 0)
	case x.Op == ir.Text:
		return ir.Int(0)
	case x.Op == ir.Not:
		return truth(x.Kids[0])
	case isBoolean(x):
		return ir.Expr(ir.Not, x)
	}
	return ir.Expr(ir.Eq, x, ir.Int(0))
}

func isBoolean(x *ir.Node) bool { return x.Op == ir.Eq || x.Op == ir.Less || x.Op == ir.Not }

// truth returns x as 0 or 1.
func truth(x *ir.Node) *ir.Node {
	if isBoolean(x) {
		return x
	}
	return not(not(x))
}

// fold lowers a binary operation. Of arithmetic it keeps constants and counting.
func fold(op string, x, y *ir.Node) *ir.Node {
	switch op {
	case "!=":
		return not(fold("==", x, y))
	case ">":
		return fold("<", y, x)
	case "<=":
		return not(fold("<", y, x))
	case ">=":
		return not(fold("<", x, y))
	}
	switch {
	case x.Op == ir.Const && y.Op == ir.Const:
		return foldConstants(op, x.Int, y.Int)
	case op == "==":
		return ir.Expr(ir.Eq, x, y)
	case op == "<":
		return ir.Expr(ir.Less, x, y)
	case op == "+" && x.Op == ir.Load && y.Op == ir.Const:
		return ir.Expr(ir.Add, x, y)
	case op == "-" && x.Op == ir.Load && y.Op == ir.Const:
		return ir.Expr(ir.Add, x, ir.Int(-y.Int))
	case op == "+" || op == "-": // an offset into memory
		return unknown(x, y)
	}
	return unknown()
}

func foldConstants(op string, a, b int64) *ir.Node {
	switch op {
	case "==":
		return boolean(a == b)
	case "<":
		return boolean(a < b)
	case "+":
		return ir.Int(a + b)
	case "-":
		return ir.Int(a - b)
	case "*":
		return ir.Int(a * b)
	case "&":
		return ir.Int(a & b)
	case "|":
		return ir.Int(a | b)
	case "^":
		return ir.Int(a ^ b)
	case "<<":
		return ir.Int(a << uint64(b))
	case ">>":
		return ir.Int(a >> uint64(b))
	}
	switch {
	case b == 0:
		return unknown()
	case op == "/":
		return ir.Int(a / b)
	}
	return ir.Int(a % b)
}
