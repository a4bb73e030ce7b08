package ir

import "github.com/graphvet/graphvet/internal/cudaapi"

// A large program's trees would not fit in memory, and few of them are ever
// run. So a finished function is kept in its encoded form.

// Add seals f and makes it one of the unit's functions. Its Body is then nil: see Code.
func (u *Unit) Add(f *Func) {
	if u.encoder == nil {
		u.encoder = &encoder{index: map[string]int{}}
	}
	e := u.encoder
	e.out = e.out[:0]
	e.node(digest(f))
	split := len(e.out)
	e.node(f.Body)
	sealed := string(e.out)
	f.digest, f.code, f.Body = sealed[:split], sealed[split:], nil
	u.Funcs, u.strings = append(u.Funcs, f), e.strings
}

// Finish frees what Add needed.
func (u *Unit) Finish() { u.encoder = nil }

// Code returns a new copy of the body of one of the unit's functions.
func (u *Unit) Code(f *Func) *Node { return (&decoder{in: f.code, strings: u.strings}).node() }

// Digest returns a Block of the nodes of f that refer to something outside it
// or have an effect, without their operands. Each stands once, and its Int
// says how often it occurs. The Block's Int counts f's statements.
func (u *Unit) Digest(f *Func) *Node { return (&decoder{in: f.digest, strings: u.strings}).node() }

func digest(f *Func) *Node {
	type key struct {
		op          Op
		str, detail string
	}
	out, seen := Expr(Block), map[key]*Node{}
	var visit func(n, parent *Node)
	note := func(n, parent *Node) {
		k := key{op: n.Op, str: n.Str}
		switch n.Op {
		case Store, If:
			out.Int++
			return
		case Call:
			if out.Int++; n.Kids[0].Op == FuncRef || n.Kids[0].Op == Proc {
				return
			}
			k.str = ""
		case Method:
			k.detail = n.Kids[1].Str
		case Text:
			if _, ok := cudaapi.Lookup(n.Str); !ok || parent.Op != Block && parent.Op != Index {
				return // not an argument or a key that names a CUDA call
			}
		case Go, Send, Receive, Panic, Proc, FuncRef, Field, Member, Global, Box:
		default:
			return
		}
		if seen[k] == nil {
			seen[k] = Named(k.op, k.str)
			if k.op == Method {
				seen[k].Kids = []*Node{Named(Text, k.detail)}
			}
			out.Kids = append(out.Kids, seen[k])
		}
		seen[k].Int++
	}
	visit = func(n, parent *Node) {
		if n.Op == Store && n.Kids[0].Op != Local && n.Kids[1].Op == Proc || n.Op == Member && parent.Op == Struct && n.Kids[0].Op == Proc {
			return // binding an entry point is not calling it
		}
		note(n, parent)
		for _, k := range n.Kids {
			visit(k, n)
		}
	}
	visit(f.Body, nil)
	return out
}
