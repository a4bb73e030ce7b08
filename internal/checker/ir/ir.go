// Package ir is the small structured language into which Go functions and C
// shims are both lowered, and which the interpreter runs. It holds no
// token.Pos and no types.Type, so that it can cross packages as a fact.
package ir

// Op is the kind of a Node.
type Op uint8

// Expressions. They have no effects: calls and receives are statements.
const (
	Unknown Op = iota // a value about which nothing is known; Kids are what it was computed from
	Const             // the integer Int; also false (0), true (1), nil and any zero value
	Text              // the string Str
	Local             // the address of local variable number Int
	Global            // the address of the global variable Str
	Load              // the value at the address Kids[0]
	Field             // the address of field Str of the struct at the address Kids[0]
	Index             // the address of element Kids[1] of the array, slice or map Kids[0]
	Member            // field Str of the struct value Kids[0]
	Struct            // a struct value; each of Kids is a Member whose Kids[0] is that field's value
	New               // the address of a new Go object that holds Kids[0]
	Len               // the length of the slice Kids[0]
	Append            // the slice Kids[0] with Kids[1:] added
	Eq                // Kids[0] == Kids[1]
	Less              // Kids[0] < Kids[1]
	Not               // !Kids[0]
	Add               // Kids[0] + Kids[1]
	FuncRef           // the function Str; Kids are the addresses of its captured variables, or its receiver
	Method            // method Str of the interface value Kids[0]; Kids[1] is the interface, as a Text
	Box               // Kids[0] inside an interface, with the dynamic type Str
	Is                // whether the interface value Kids[0] has the dynamic type Str, or else implements the interface Kids[1]; Kids[2] is its own interface
	Proc              // the address of the CUDA entry point Str
	Failure           // an error that is not nil
	And               // Kids[0] && Kids[1]
	Slice             // a new slice, array or map of length Kids[0]; Kids[1:] are keys and elements in turn
	Chan              // a new channel of capacity Kids[0]
)

// Statements.
const (
	Block   Op = iota + 32 // runs Kids in order; a Jump to the label Int (not 0) leaves it
	Store                  // stores the value Kids[1] at the address Kids[0]
	If                     // runs Kids[1] if Kids[0] is not zero, else Kids[2]; both are Blocks, and Str is the source text
	Loop                   // while Kids[1] holds after the Block Kids[0], runs the Block Kids[2], then the Block Kids[3]
	Jump                   // leaves the enclosing Block with the label Int
	Return                 // leaves the function, with the results that are in its result variables
	Call                   // see below
	Go                     // starts the Call Kids[0] in a new goroutine
	Defer                  // defers the Call Kids[0]
	Send                   // sends Kids[1] on the channel Kids[0]
	Receive                // receives from Kids[0]; stores the value at Kids[1] and "not closed" at Kids[2]
	Select                 // runs any one of the Blocks in Kids
	Panic                  // panics on purpose
	Exit                   // never returns: the process or the goroutine ends
)

// A Call has three Kids: the callee, a Block of arguments, and a Block of the
// addresses that take the results. The callee is a Proc for a CUDA call, a
// FuncRef for a known function, a Method for a call through an interface, and
// any other expression for a function value. Str is the callee's source text,
// for messages.

// The bits in the Int of a Call.
const (
	Variadic     = 1 << iota // the last argument is a slice of the variadic arguments
	RawVariadic              // and they are machine words
	YieldsError              // the last result is an error
	YieldsBool               // the only result is a bool
	YieldsProc               // the first result could hold an entry point
	Parameter                // the callee is a parameter of the calling function
	Callback                 // the callee is a function value that looks like Go code, not like a C entry point
	OutsideWorld             // the callee is in the standard library or in C, and keeps no Go pointer
)

// The meanings of Int in other nodes.
const (
	Declares    = 1 // Store: the variable is a new one, as in each turn of a loop; Pos may be its last use
	Wrapped     = 1 // Field, Member: a raw value in a small struct, which only wraps it
	ProcTable   = 1 // Index: the elements could hold entry points
	Negated     = 1 // If: the condition is the opposite of its source text
	Ranged      = 2 // Index: of a range loop, which visits every element
	Map         = 1 // Slice: it is a map, so it has only the keys that are stored
	Transparent = 1 // Box: for a type parameter, so that a zero value stays zero
	ErrorValue  = 1 // Unknown: an error
	Unrolled    = 1 // Loop: over a slice, so that it is run in full when its length is known
	UntilClosed = 1 // Receive: of a range loop
)

// Node is one expression or statement.
type Node struct {
	Op   Op
	Int  int64
	Str  string
	Pos  Pos // set on statements
	Kids []*Node
}

// Pos is a place in one of a Unit's files. The zero Pos is no place.
type Pos struct {
	File      int32 // index into Unit.Files, plus one
	Line, Col int32
}

// Func is one function. Its locals are numbered: first the captured
// variables, then the parameters (receiver first), then the results.
type Func struct {
	Name     string // unique in the program
	Short    string // for messages
	Pos      Pos
	Captured int
	Params   []string // their names
	Results  int
	Locals   int // how many in all
	Flags    FuncFlags
	Receiver string // the type of its receiver, without a star
	Yields   string // the type of its first result, if that is a named type or points to one
	Body     *Node  // a Block; nil once the function is in a Unit

	code, digest string
}

// LiteralIn starts the Short of a function literal; its declaration's follows.
const LiteralIn = "a function literal in "

// FuncFlags describe a Func.
type FuncFlags uint16

// The flags of a Func.
const (
	Exported     FuncFlags = 1 << iota // other packages can call it
	Literal                            // a function literal
	Foreign                            // written in C, or described by a directive
	InTest                             // declared in a _test.go file
	ReturnsError                       // its last result is an error
	ReturnsBool                        // its last result is a bool
	ReturnsRef                         // its last result is a pointer, a function or an interface
	Handler                            // it has the signature of an HTTP handler
	OnMainThread                       // it runs pinned: init, or main after an init that pins
	Main                               // the process ends with it
)

// Expr returns a node with the given operands.
func Expr(op Op, kids ...*Node) *Node { return &Node{Op: op, Kids: kids} }

// Named returns a node with a name and operands.
func Named(op Op, name string, kids ...*Node) *Node { return &Node{Op: op, Str: name, Kids: kids} }

// Int returns the constant v.
func Int(v int64) *Node { return &Node{Op: Const, Int: v} }

// Var returns the address of local variable i.
func Var(i int) *Node { return &Node{Op: Local, Int: int64(i)} }

// NewCall returns a call statement.
func NewCall(pos Pos, callee *Node, args, results []*Node) *Node {
	return &Node{Op: Call, Pos: pos, Kids: []*Node{callee, Expr(Block, args...), Expr(Block, results...)}}
}

// Walk calls visit on n and on everything under it, parents first.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, k := range n.Kids {
		k.Walk(visit)
	}
}
