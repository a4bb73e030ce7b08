package lockedgraph

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/internal/signature"
)

// Arg is an argument of a kernel, from [Ptr], [Value] or [Struct]. The zero Arg is a
// zero or a null pointer. A launch refuses one that would not arrive as it was meant.
type Arg struct {
	bits   uint64
	param  signature.Param // the parameter that it fits exactly
	class  argClass
	owner  *resource
	record *argRecord
	err    error
}

type argClass uint8

const (
	unsignedArg argClass = iota
	signedArg
	floatArg
	pointerArg
	structArg
)

// argRecord is the value of a struct.
type argRecord struct {
	bytes []byte
	uses  []Memory
}

// Ptr passes the address of memory, which must not be Go's.
func Ptr(m Memory) Arg {
	r := regionOf(m)
	if r.isGo() {
		return Arg{err: errGoMemory}
	}
	return Arg{bits: uint64(r.addr), param: signature.Param{Kind: signature.Integer, Size: 8}, class: pointerArg, owner: r.owner, err: r.err}
}

var errGoMemory = invalid("a kernel cannot reach Go memory: use a Buffer or a HostBuffer")

// Scalar is a number whose size is the same on every host.
type Scalar interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Value passes a number. A float must be of the parameter's size: the constant 0.5 is
// a float64, so for a C float write Value[float32](0.5). An integer may be of any
// type, provided that its value fits, and that it is not both negative and narrower
// than the parameter.
func Value[T Scalar | ~int | ~uint | ~uintptr](v T) Arg {
	a := Arg{param: signature.Param{Kind: signature.Integer, Size: int(unsafe.Sizeof(v))}}
	*(*T)(unsafe.Pointer(&a.bits)) = v // CUDA's hosts are all little-endian
	var zero, one T = 0, 1
	switch {
	case one/2 != 0:
		a.class, a.param.Kind = floatArg, signature.Float
	case zero-one < 0:
		a.class = signedArg
	}
	return a
}

// Struct passes a struct or an array by value. It must have the size and layout of
// the kernel's parameter, and hold only numbers and booleans. Give a pointer field
// the type uintptr or uint64, set it from [Buffer.Addr], and name that memory in uses
// so that it is kept as with [Ptr].
func Struct[T any](v T, uses ...Memory) Arg {
	l := layoutOf(reflect.TypeFor[T]())
	if l.err != nil {
		return Arg{err: l.err}
	}
	if slices.ContainsFunc(uses, func(m Memory) bool { return regionOf(m).isGo() }) {
		return Arg{err: errGoMemory}
	}
	// Padding is passed as zeros, so that equal values are equal bytes.
	from, size := unsafe.Slice((*byte)(unsafe.Pointer(&v)), len(l.mask)), len(l.mask)
	bytes := make([]byte, size, max(size, 8))
	for i, mask := range l.mask {
		bytes[i] = from[i] & mask
	}
	return Arg{
		bits: binary.LittleEndian.Uint64(bytes[:8]), param: signature.Param{Size: size}, class: structArg,
		record: &argRecord{bytes, slices.Clone(uses)},
	}
}

// layout says which bytes of a type hold its fields, or why a kernel cannot take it.
type layout struct {
	mask []byte
	err  error
}

var layouts sync.Map // reflect.Type to *layout

func layoutOf(t reflect.Type) *layout {
	if l, ok := layouts.Load(t); ok {
		return l.(*layout)
	}
	l := &layout{mask: make([]byte, t.Size())}
	if kind := t.Kind(); kind != reflect.Struct && kind != reflect.Array || t.Size() == 0 {
		l.err = invalid("Struct takes a struct or an array that is not empty, and was given a %v", t)
	} else if bad := markFields(t, l.mask); bad != nil {
		l.err = invalid("a kernel cannot take a %v, which holds a %v: use only numbers and booleans", t, bad)
	}
	layouts.Store(t, l)
	return l
}

// markFields sets the bytes of mask that are not padding, or returns a type that is not plain data.
func markFields(t reflect.Type, mask []byte) (bad reflect.Type) {
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" && bad == nil {
				bad = markFields(f.Type, mask[f.Offset:])
			}
		}
	case kind == reflect.Array:
		for i := 0; i < t.Len() && bad == nil; i++ {
			bad = markFields(t.Elem(), mask[uintptr(i)*t.Elem().Size():])
		}
	case kind >= reflect.Bool && kind <= reflect.Complex128:
		for i := range t.Size() {
			mask[i] = 0xff
		}
	default:
		return t
	}
	return bad
}

// fits returns an error unless the kernel gets what the caller meant. The driver
// takes as many bytes as the parameter has, whatever they are.
func (a *Arg) fits(p signature.Param) error {
	size, ok := a.param.Size, false
	if p.Size == 0 {
		p.Size = size
	}
	switch {
	case a.class == structArg:
		ok = p.Size == size
	case p.Size > 8:
	case a.bits == 0:
		ok = true
	case a.class == pointerArg:
		ok = p.Size == size && p.Kind != signature.Float
	case a.class == floatArg:
		ok = p.Size == size && p.Kind != signature.Integer
	case p.Kind == signature.Float:
		// The bits of a float, as from math.Float32bits, do arrive as meant. A small
		// number would be those of a subnormal one, which nobody passes that way.
		ok = a.class == unsignedArg && a.bits>>(8*p.Size-1)>>1 == 0 && a.bits>>mantissaBits[p.Size] != 0
	case p.Size > size:
		ok = a.class == unsignedArg || signExtend(a.bits, size) > 0
	default:
		ok = a.bits>>(8*p.Size-1)>>1 == 0 || signExtend(a.bits, size) == signExtend(a.bits, p.Size)
	}
	if ok {
		return nil
	}
	return invalid("%s cannot be passed for %s", a.describe(), describeParam(p))
}

var mantissaBits = [9]int{2: 10, 4: 23, 8: 52}

func signExtend(bits uint64, size int) int64 { return int64(bits<<(64-8*size)) >> (64 - 8*size) }

func (a *Arg) describe() string {
	size := a.param.Size
	switch {
	case size == 0:
		return "the zero Arg"
	case a.class == structArg:
		return fmt.Sprintf("a struct of %d bytes", size)
	case a.class == pointerArg:
		return "a pointer"
	case a.class == floatArg:
		return fmt.Sprintf("the float%d %s", 8*size, formatBits(a.bits, a.param))
	case a.class == signedArg:
		return fmt.Sprintf("the int%d %d", 8*size, signExtend(a.bits, size))
	}
	return fmt.Sprintf("the uint%d %d", 8*size, a.bits)
}

func describeParam(p signature.Param) string {
	switch p.Kind {
	case signature.Float:
		return fmt.Sprintf("a float%d parameter: use Value[float%[1]d]", 8*p.Size)
	case signature.Integer:
		return fmt.Sprintf("an integer parameter of %d bits", 8*p.Size)
	}
	return fmt.Sprintf("a parameter of %d bytes", p.Size)
}

// formatBits shows a value of at most 8 bytes as its parameter's type, or as its likeliest one.
func formatBits(bits uint64, p signature.Param) string {
	single, number := math.Float32frombits(uint32(bits)), signExtend(bits, p.Size)
	switch magnitude := math.Abs(float64(single)); {
	case p == signature.Param{Kind: signature.Float, Size: 4}:
		return fmt.Sprint(single)
	case p == signature.Param{Kind: signature.Float, Size: 8}:
		return fmt.Sprint(math.Float64frombits(bits))
	case p.Kind == signature.Untyped && bits>>32 == 0 && magnitude > 1e-20 && magnitude < 1e20:
		return fmt.Sprintf("%#x (%v as a float)", bits, single)
	case p.Size == 8 && number > 1<<29: // most likely an address
		return fmt.Sprintf("%#x", bits)
	}
	return fmt.Sprint(number)
}
