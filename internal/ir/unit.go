package ir

// Unit is one lowered package.
type Unit struct {
	Path    string
	CUDA    bool     // it names a CUDA call, or imports a package that does
	Imports []string // the units that it imports
	Files   []string // see Pos
	Funcs   []*Func
	Slots   []Slot
	Types   []Type
}

// Slot says what a global variable or a struct field holds wherever nothing
// else is known about it.
type Slot struct {
	Key   string // as in a Global or a Field
	Value *Node  // a Proc, FuncRef, Chan or Const that uses no locals; Unknown if the stores disagree
}

// ForeignProc is the Str of a Proc that is some library's entry point, but not CUDA's.
const ForeignProc = "?"

// Type is a named type with methods.
type Type struct {
	Name    string
	Pointer bool // some method has a pointer receiver
	Methods []Impl
}

// Impl is one method of a Type.
type Impl struct {
	Key    string // the name and arity, as in the Text that describes an interface
	Callee *Node  // a FuncRef or a Method; local 0 holds a pointer to the value
}

// StdInterface starts the Text that describes an interface of the standard
// library; its name follows. Any other interface is the Keys of its methods,
// with spaces between them.
const StdInterface = "std:"
