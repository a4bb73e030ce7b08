package cshim

import (
	"strconv"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

var (
	exits         = set("exit _exit _Exit quick_exit abort terminate __builtin_trap __builtin_unreachable pthread_exit")
	symbolLoaders = set("dlsym dlvsym GetProcAddress")
	mutexCalls    = map[string]string{
		"pthread_mutex_lock": "Lock", "mtx_lock": "Lock", "EnterCriticalSection": "Lock", "AcquireSRWLockExclusive": "Lock",
		"pthread_mutex_unlock": "Unlock", "mtx_unlock": "Unlock", "LeaveCriticalSection": "Unlock", "ReleaseSRWLockExclusive": "Unlock",
	}
)

// arguments reads the list in the brackets that come next.
func (l *lowerer) arguments() []operand {
	closing := map[string]string{"(": ")", "{": "}", "<<<": ">>>"}[l.peek().text]
	l.pos++
	var args []operand
	for !l.accept(closing) {
		if len(args) > 0 {
			l.expect(",")
		}
		start := l.pos
		x := valueOf(unknown())
		if t := l.peek().text; (basicTypes[t] || qualifiers[t]) && l.text(start+1) != "(" { // va_arg(ap, int)
			l.pos = l.find(l.pos, l.end, ",", closing)
		} else {
			x = l.assignment()
		}
		x.text = l.argumentText(start, min(l.pos, len(l.toks)))
		args = append(args, x)
	}
	return args
}

// argumentText spells a short argument without its cast, for messages.
func (l *lowerer) argumentText(from, to int) string {
	if l.text(from) == "(" && l.after(from) < to {
		from = l.after(from)
	}
	if to-from > 7 || from >= to {
		return ""
	}
	return spell(l.toks[from:to])
}

func (l *lowerer) call(at token, callee operand) operand {
	args := l.arguments()
	proc := l.bindPair(args)
	name := callee.name
	if callee.proc != "" {
		return l.callCUDA(at, callee.proc, args)
	}
	if name == "" {
		target := callee.value()
		if callee.node == nil && callee.addr.Op == ir.Load { // (*f)(x) is f(x)
			target = callee.addr
		}
		return l.emitCall(at, target, values(args), firstText(args), true)
	}
	x := l.callByName(at, callee, args)
	if x.proc == "" {
		x.proc = proc
	}
	if proc != "" && symbolLoaders[name] {
		x.node = ir.Named(ir.Proc, proc)
	}
	return x
}

func (l *lowerer) callByName(at token, callee operand, args []operand) operand {
	name := callee.name
	if !l.constantOnly && callee.scope != "std" {
		if l.fn != nil && l.fn.class != nil {
			if f := overload(l.methodsOf(l.fn.class.name, name), len(args)); f != nil && name != f.class.name {
				return l.callFunction(at, f, load(ir.Var(0)), args)
			}
		}
		if f := overload(l.lookupFuncs(name), len(args)); f != nil {
			return l.callFunction(at, f, nil, args)
		}
	}
	switch {
	case exits[name]:
		l.emit(ir.Expr(ir.Exit))
	case name == "make_unique" || name == "make_shared":
		return l.allocate(callee.typeName, args)
	case len(args) == 0:
	case mutexCalls[name] != "":
		l.emit(l.mutexCall(mutexCalls[name], args[0].value()))
		return valueOf(ir.Int(0))
	case casts[name] || name == "__builtin_expect" || len(args) == 1 && (basicTypes[name] || strings.HasSuffix(name, "_t")):
		if callee.typeName != "" {
			args[0].typeName = callee.typeName
		}
		return args[0]
	case name == "memset" && len(args) == 3 && isZero(args[1].value()) && strings.HasPrefix(args[2].text, "sizeof") && isAddress(args[0].value()):
		l.emit(ir.Expr(ir.Store, args[0].value(), ir.Int(0)))
	default:
		return l.callUnread(at, callee, args)
	}
	return valueOf(unknown())
}

// clobber returns what a function that is not read may do to its arguments.
func clobber(args []*ir.Node) []*ir.Node {
	var stores []*ir.Node
	for _, a := range args {
		if isAddress(a) {
			stores = append(stores, ir.Expr(ir.Store, a, unknown()))
		}
	}
	return stores
}

func isZero(n *ir.Node) bool { return n.Op == ir.Const && n.Int == 0 }

func isAddress(n *ir.Node) bool {
	return n.Op == ir.Local || n.Op == ir.Global || n.Op == ir.Field || n.Op == ir.Index
}

func values(args []operand) []*ir.Node {
	nodes := make([]*ir.Node, len(args))
	for i, a := range args {
		nodes[i] = a.value()
	}
	return nodes
}

func firstText(args []operand) string {
	if len(args) == 0 {
		return ""
	}
	return args[0].text
}

func (l *lowerer) emitCall(at token, callee *ir.Node, args []*ir.Node, text string, hasResult bool) operand {
	var results []*ir.Node
	x := valueOf(unknown())
	if hasResult {
		results = []*ir.Node{l.temp()}
		x.node = load(results[0])
	}
	call := ir.NewCall(l.reader.pos(at), callee, args, results)
	call.Str = text
	l.emit(call)
	return x
}

// callFunction calls a function that was read; this is nil unless it is a method.
func (l *lowerer) callFunction(at token, f *function, this *ir.Node, args []operand) operand {
	var nodes []*ir.Node
	if this != nil {
		nodes = append(nodes, this)
	}
	for i, p := range f.params {
		switch {
		case i < len(args) && p.ref:
			nodes = append(nodes, l.address(args[i]))
		case i < len(args):
			nodes = append(nodes, args[i].value())
		case p.init > 0 && p.init < p.end && p.end-p.init < limits.TemplateLookahead:
			nodes = append(nodes, f.unit.evaluate(f.unit.toks[p.init:p.end]))
		case len(nodes) < limits.TemplateLookahead:
			nodes = append(nodes, unknown())
		default:
			panic(unreadable{reason: "a call has too few arguments"})
		}
	}
	x := l.emitCall(at, ir.Named(ir.FuncRef, f.out.Name), nodes, firstText(args), !f.void)
	if f.ref {
		return operand{addr: x.node}
	}
	return x
}

// callMethod lowers x.name(...), unless name is a field that holds a function.
func (l *lowerer) callMethod(name token, x operand) (operand, bool) {
	if l.constantOnly {
		return operand{}, false
	}
	if list := l.methodsOf(x.typeName, name.text); len(list) > 0 {
		this := l.address(x)
		args := l.arguments()
		return l.callFunction(name, overload(list, len(args)), this, args), true
	}
	if l.isField(name.text) {
		return operand{}, false
	}
	args := l.arguments()
	switch {
	case name.text == "lock" && len(args) == 0:
		l.emit(l.mutexCall("Lock", l.address(x)))
	case name.text == "unlock" && len(args) == 0:
		l.emit(l.mutexCall("Unlock", l.address(x)))
	case name.text == "get" || name.text == "load" || name.text == "release":
		return operand{node: x.value(), typeName: x.typeName}, true
	case (name.text == "store" || name.text == "reset") && len(args) > 0 && x.addr != nil:
		l.assign(x.addr, args[0])
	case len(l.methods[name.text]) > 0 && l.fn != nil:
		l.fn.troubles = append(l.fn.troubles, trouble{name, 0, 0, name.text})
	}
	return valueOf(unknown()), true
}

func (l *lowerer) isField(name string) bool {
	_, declared := l.arrays[name]
	_, call := cudaapi.Lookup(name)
	return declared && name != "lock" && name != "unlock" || call
}

func (l *lowerer) mutexCall(method string, addr *ir.Node) *ir.Node {
	return ir.NewCall(l.reader.pos(l.here), ir.Named(ir.FuncRef, "(*sync.Mutex)."+method), []*ir.Node{addr}, nil)
}

func (l *lowerer) newObject() operand {
	if l.peek().text == "(" { // (std::nothrow)
		l.pos = l.after(l.pos)
	}
	name := ""
	for l.peek().kind == identifier {
		_, name, l.pos = l.qualified(l.pos)
		l.pos = l.afterAngles(l.pos)
	}
	for l.peek().text == "*" || l.peek().text == "[" {
		l.pos, name = l.after(l.pos), ""
	}
	var args []operand
	if t := l.peek().text; t == "(" || t == "{" {
		args = l.arguments()
	}
	return l.allocate(name, args)
}

func (l *lowerer) allocate(className string, args []operand) operand {
	p := l.address(valueOf(unknown()))
	if l.classes[className] != nil && !l.constantOnly {
		l.construct(className, load(p), args)
	}
	return operand{node: load(p), typeName: className}
}

func (l *lowerer) deleteObject() operand {
	if l.peek().text == "[" {
		l.pos = l.after(l.pos)
	}
	x := l.unary()
	if f := overload(l.methodsOf(x.typeName, "~"+x.typeName), 0); f != nil && !l.constantOnly {
		l.callFunction(l.here, f, x.value(), nil)
	}
	return valueOf(unknown())
}

// bindPair looks for a CUDA symbol's name among the arguments of a call or the
// items of a table's row. It returns the name, and binds any address beside it.
func (l *lowerer) bindPair(items []operand) string {
	proc := ""
	for _, x := range items {
		if x.node != nil && x.node.Op == ir.Text && x.node.Str != "text" {
			proc = x.node.Str
			break
		}
	}
	for _, x := range items {
		if proc != "" && x.node != nil && isAddress(x.node) {
			if l.bind(x.node, proc); x.variable != nil && x.node.Op == ir.Local {
				x.variable.proc = proc
			}
		}
	}
	return proc
}

// bind notes that calls through the global or the field at addr are the CUDA call proc.
func (l *lowerer) bind(addr *ir.Node, proc string) {
	key := slot(addr)
	if proc == "" || key == "" || l.constantOnly {
		return
	}
	old, bound := l.procs[key]
	was, _ := cudaapi.Lookup(old)
	if now, _ := cudaapi.Lookup(proc); !bound {
		l.procs[key] = proc
	} else if was.Op != now.Op { // not a fallback spelling
		l.procs[key] = ""
	}
}

// slot names a place that can hold a function, or returns "".
func slot(addr *ir.Node) string {
	switch {
	case addr.Op == ir.Global:
		return "global " + addr.Str
	case addr.Op == ir.Field:
		return "field " + addr.Str
	case addr.Op == ir.Index && addr.Kids[1].Op == ir.Const && slot(addr.Kids[0]) != "":
		return slot(addr.Kids[0]) + " " + strconv.FormatInt(addr.Kids[1].Int, 10)
	}
	return ""
}
