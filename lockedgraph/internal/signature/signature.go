// Package signature finds out what parameters a kernel takes, from its PTX or
// from its mangled name.
package signature

import (
	"cmp"
	"slices"
)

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

// Merge returns the best that is known of a kernel's parameters, or nil if not even
// their number is. sizes is the driver's answer, or nil. Each of declared is from
// the PTX or the name, and is left out if it contradicts what comes before it.
func Merge(sizes []int, declared ...[]Param) (params []Param) {
	if sizes != nil {
		params = make([]Param, len(sizes))
		for i, size := range sizes {
			params[i].Size = size
		}
	}
	for _, d := range declared {
		switch {
		case params == nil:
			params = slices.Clone(d)
		case slices.EqualFunc(params, d, func(a, b Param) bool { return a.Size == b.Size || a.Size == 0 || b.Size == 0 }):
			for i, p := range params {
				params[i] = Param{cmp.Or(p.Kind, d[i].Kind), cmp.Or(p.Size, d[i].Size)}
			}
		}
	}
	return params
}
