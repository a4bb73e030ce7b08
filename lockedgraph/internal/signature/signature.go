// Package signature finds out what parameters a kernel takes, from its PTX or
// from its mangled name.
package signature

// Kind is what sort of value a parameter holds.
type Kind uint8

// The kinds.
const (
	Untyped Kind = iota // a struct, or bits whose meaning is not declared
	Integer             // or a pointer, which PTX does not tell from one
	Float
)

// Param is one parameter of a kernel.
type Param struct {
	Kind Kind
	Size int // in bytes, or 0 if it is not known
}
