package ir

import "sync"

// Unit is one lowered package.
type Unit struct {
	Path    string
	CUDA    bool     // it names a CUDA call, or imports a package that does
	Imports []string // the units that it imports
	Files   []string // see Pos
	Funcs   []*Func
	Slots   []Slot
	Types   []Type

	strings []string // of the sealed functions
	encoder *encoder
	once    sync.Once
	index   index
}

// Slot says what a global variable or a struct field holds wherever nothing
// else is known about it.
type Slot struct {
	Key   string // as in a Global or a Field
	Value *Node  // a Proc, FuncRef, Chan, Slice, Const or Failure that uses no locals; Unknown if the stores disagree
}

// ForeignProc is the Str of a Proc that is some library's entry point, but not CUDA's.
const ForeignProc = "?"

// Type is a named type with methods.
type Type struct {
	Name    string
	Pointer bool // some method has a pointer receiver
	InTest  bool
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

// index finds a unit's functions and types by name.
type index struct {
	funcs    map[string]*Func
	types    map[string]*Type
	byMethod map[string][]*Type
}

func (u *Unit) indexed() *index {
	u.once.Do(func() {
		u.index = index{make(map[string]*Func, len(u.Funcs)), map[string]*Type{}, map[string][]*Type{}}
		for _, f := range u.Funcs {
			u.index.funcs[f.Name] = f
		}
		for i := range u.Types {
			t := &u.Types[i]
			u.index.types[t.Name] = t
			for _, m := range t.Methods {
				if !t.InTest {
					u.index.byMethod[m.Key] = append(u.index.byMethod[m.Key], t)
				}
			}
		}
	})
	return &u.index
}

// Func returns the function with the name, or nil.
func (u *Unit) Func(name string) *Func { return u.indexed().funcs[name] }

// Type returns the type with the name, or nil.
func (u *Unit) Type(name string) *Type { return u.indexed().types[name] }

// WithMethod returns the types, other than tests' own, that have a method with the key.
func (u *Unit) WithMethod(key string) []*Type { return u.indexed().byMethod[key] }
