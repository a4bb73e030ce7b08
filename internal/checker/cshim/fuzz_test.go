package cshim_test

import (
	"strings"
	"testing"

	"github.com/graphvet/graphvet/internal/checker/cshim"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

func FuzzRead(f *testing.F) {
	for _, c := range lowerings {
		f.Add(c.source, "")
	}
	f.Add("#include \"h\"\nvoid f(S s) { Q(s); }", "#ifndef H\n#define H\n#define Q(x) cudaStream##Query(x)\n#endif")
	f.Fuzz(func(t *testing.T, source, header string) {
		h := file("h.h", header)
		cfg := cshim.Config{Include: func(_, _ string) (cshim.File, bool) { return h, true }}
		checkWellFormed(t, cshim.Read([]cshim.File{file("a.cu", source), h}, cfg))
	})
}

var operandCounts = map[ir.Op]int{
	ir.Load: 1, ir.Field: 1, ir.Member: 1, ir.Not: 1, ir.New: 1, ir.Defer: 1,
	ir.Index: 2, ir.Eq: 2, ir.Less: 2, ir.Add: 2, ir.Store: 2, ir.If: 3, ir.Call: 3, ir.Loop: 4,
}

// checkWellFormed checks what the interpreter relies on.
func checkWellFormed(t *testing.T, res cshim.Result) {
	t.Helper()
	for _, gap := range res.Gaps {
		if strings.HasPrefix(gap.Reason, "internal error") {
			t.Fatal(gap.Reason)
		}
	}
	funcs := map[string]*ir.Func{}
	for _, f := range res.Funcs {
		if funcs[f.Name] != nil {
			t.Fatalf("two functions are named %s", f.Name)
		}
		funcs[f.Name] = f
	}
	for _, f := range res.Funcs {
		open := map[int64]int{}
		var check func(n *ir.Node)
		check = func(n *ir.Node) {
			if problem := malformed(n, f, funcs, res); problem != "" || n.Op == ir.Jump && (n.Int == 0 || open[n.Int] == 0) {
				t.Fatalf("%s: bad node %v: %s", f.Name, n, problem)
			}
			if n.Op == ir.Block {
				open[n.Int]++
				defer func() { open[n.Int]-- }()
			}
			for _, k := range n.Kids {
				check(k)
			}
		}
		check(f.Body)
	}
}

func malformed(n *ir.Node, f *ir.Func, funcs map[string]*ir.Func, res cshim.Result) string {
	if want, ok := operandCounts[n.Op]; ok && len(n.Kids) != want {
		return "wrong number of operands"
	}
	switch n.Op {
	case ir.Local:
		if int(n.Int) >= f.Locals {
			return "no such local"
		}
	case ir.FuncRef:
		if funcs[n.Str] == nil && res.Defined[n.Str] {
			return "the function was dropped"
		}
	case ir.Proc:
		if _, ok := cudaapi.Lookup(n.Str); !ok {
			return "no such CUDA call"
		}
	case ir.Defer:
		if n.Kids[0].Op != ir.Call {
			return "not a call"
		}
	case ir.If:
		if n.Kids[0].Op >= ir.Block || n.Kids[1].Op != ir.Block || n.Kids[2].Op != ir.Block {
			return "not a condition and two blocks"
		}
	}
	return ""
}
