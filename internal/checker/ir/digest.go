package ir

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/models"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// Digest returns a Block of the nodes of f that refer to something outside it
// or have an effect, without their operands. Each stands once, and its Int
// says how often it occurs. The Block's Int counts f's statements.
//
// A Store names a field or global that f changes, and its Int is a set of Written
// bits. A Call stands for calls of function values; if its Str is NativeCall, for
// those that could launch a kernel; and if it is another name, for such calls of that C function.
func (u *Unit) Digest(f *Func) *Node { return (&decoder{in: f.digest, strings: u.strings}).node() }

// What a function writes to a field or a global.
const (
	WrittenZero  = 1 << iota
	WrittenFlag  // another constant
	WrittenValue // anything else, or to a part of it
	Initialised  // in a literal, so to a new object
	Stepped      // from its own old value
)

// NativeCall is the Str of a digest's Call for native code that is reached through a value.
const NativeCall = "native"

// kernelArity is the fewest arguments that a kernel's launcher takes: memory, a size and a stream.
const kernelArity = 3

type digestKey struct {
	op          Op
	str, detail string
}

type digester struct {
	out  *Node
	seen map[digestKey]*Node
}

func digest(f *Func) *Node {
	d := digester{Expr(Block), map[digestKey]*Node{}}
	d.visit(f.Body, nil)
	return d.out
}

func (d digester) entry(k digestKey) *Node {
	if d.seen[k] == nil {
		d.seen[k] = Named(k.op, k.str)
		if k.op == Method {
			d.seen[k].Kids = []*Node{Named(Text, k.detail)}
		}
		d.out.Kids = append(d.out.Kids, d.seen[k])
	}
	return d.seen[k]
}

func (d digester) visit(n, parent *Node) {
	if n.Op == Store && n.Kids[0].Op != Local && n.Kids[1].Op == Proc || n.Op == Member && parent.Op == Struct && n.Kids[0].Op == Proc {
		return // binding an entry point is not calling it
	}
	if (n.Op == Field || n.Op == Global) && (parent.Op == Slice || parent.Op == Member) {
		return // nor is listing its address in a table
	}
	switch n.Op {
	case Store:
		d.out.Int++
		d.written(n.Kids[0], n.Kids[1])
	case If:
		d.out.Int++
	case Call:
		d.out.Int++
		d.call(n)
	case Method:
		d.entry(digestKey{Method, n.Str, n.Kids[1].Str}).Int++
	case Text:
		// An argument or a key that names a CUDA call.
		if _, ok := cudaapi.Lookup(n.Str); ok && (parent.Op == Block || parent.Op == Index) {
			d.entry(digestKey{op: Text, str: n.Str}).Int++
		}
	case Go, Send, Receive, Panic, Proc, FuncRef, Field, Member, Global, Box:
		if d.entry(digestKey{op: n.Op, str: n.Str}).Int++; n.Op == Member && parent.Op == Struct {
			d.entry(digestKey{op: Store, str: n.Str}).Int |= Initialised
		}
		if n.Op == Send {
			d.written(Expr(Index, n.Kids[0]), n.Kids[1])
		}
	}
	for _, k := range n.Kids {
		d.visit(k, n)
	}
}

func (d digester) call(n *Node) {
	callee, args := n.Kids[0], n.Kids[1].Kids
	if callee.Op != FuncRef && callee.Op != Proc {
		d.entry(digestKey{op: Call}).Int++
	}
	if name := Native(n); name != "" {
		d.entry(digestKey{op: Call, str: name}).Int++
	}
	var model models.Model
	if callee.Op == FuncRef {
		model, args = models.Of(callee.Str), append(callee.Kids[:len(callee.Kids):len(callee.Kids)], args...)
	}
	for i, a := range args {
		switch {
		case model.Op.Writes() && i == 0 && a.Op == Load:
			d.written(Expr(Index, a), nil)
		case a.Op != Field && a.Op != Global:
		case i == 0 && (model.Op == models.AtomicStore || model.Op == models.AtomicSwap || model.Op == models.AtomicCompareAndSwap):
			d.written(a, args[len(args)-1])
		case model.Op == models.None || model.Op.Writes():
			d.written(a, nil) // the callee has its address
		}
	}
}

// Native returns "" unless the call could be of a kernel's launcher. It then returns the
// name of the C function, or NativeCall if the code is reached through a value.
func Native(call *Node) string {
	callee, args := call.Kids[0], call.Kids[1].Kids
	switch {
	case call.Int&RawVariadic != 0:
		if words := args[len(args)-1]; words.Op == Slice && len(words.Kids) > 2*kernelArity {
			return NativeCall
		}
	case len(args) < kernelArity || callee.Op == Proc || callee.Op == Method || call.Int&Callback != 0:
	case callee.Op != FuncRef:
		return NativeCall
	case IsC(callee.Str):
		return callee.Str
	}
	return ""
}

// written notes a store of v, which may be nil.
func (d digester) written(addr, v *Node) {
	how := int64(WrittenValue)
	switch {
	case v == nil:
	case v.Op == Const && v.Int == 0, v.Op == Struct && len(v.Kids) == 0:
		how = WrittenZero
	case v.Op == Const:
		how = WrittenFlag
	}
	if key := Container(addr); key != "" {
		if v != nil && slices.ContainsFunc(v.Kids, func(k *Node) bool { return k.Op == Load && Container(k.Kids[0]) == key }) {
			how |= Stepped
		}
		d.entry(digestKey{op: Store, str: key}).Int |= how
	}
}

// Container returns the key of the field or global that is at addr, or whose
// elements are, or "".
func Container(addr *Node) string {
	for addr.Op == Index {
		if addr = addr.Kids[0]; addr.Op == Load {
			addr = addr.Kids[0]
		}
	}
	if addr.Op == Field || addr.Op == Global || addr.Op == Member {
		return addr.Str
	}
	return ""
}

// IsC reports whether the name of a function or a global is one of a package's C code.
func IsC(name string) bool { return strings.Contains(name, ".C.") }
