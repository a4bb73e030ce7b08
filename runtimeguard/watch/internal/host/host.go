// Package host looks at the watched process's own memory, given only addresses.
package host

import (
	"hash/maphash"
	"reflect"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"unsafe"
	"weak"
)

// pointer hides the conversion from checkptr, since the address came from C.
func pointer(addr uint64) *byte {
	word := uintptr(addr)
	return *(**byte)(unsafe.Pointer(&word))
}

// A range of up to stripes*stripe bytes is summed whole. Of a longer one that many
// stripes are, evenly spaced, which keeps a sum cheaper than the copy that it is for.
const stripes, stripe = 256, 4096

var seed = maphash.MakeSeed()

// Checksum sums a range of memory. It fails if the range is no longer mapped.
func Checksum(addr, size uint64) (sum uint64, ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { ok = recover() == nil }()
	if size <= stripes*stripe {
		return maphash.Bytes(seed, unsafe.Slice(pointer(addr), size)), true
	}
	for i := range uint64(stripes) {
		sum = sum*31 + maphash.Bytes(seed, unsafe.Slice(pointer(addr+(size-stripe)*i/(stripes-1)), stripe))
	}
	return sum, true
}

// Place is what an address is to Go's runtime.
type Place uint8

// The places. Traces hold their numbers.
const (
	Elsewhere Place = iota // C's memory, a device's, or a global variable
	Heap                   // an object that the collector may free
	Stack                  // a goroutine's stack, or memory that was one
)

// Locate says where an address is.
func Locate(addr uint64) Place {
	switch {
	case !canTell():
		return Elsewhere
	case inObject(pointer(addr)):
		return Heap
	case NearHeap(addr) && distance(addr) < mapped():
		return Stack // the runtime takes stacks from the heap's own range
	}
	return Elsewhere
}

// landmark is an object in the heap, which grows without gaps from where it starts.
var landmark = new([64]byte)

func init() { landmark = new([64]byte) } // the linker may have placed the first

func distance(addr uint64) uint64 {
	mark := uint64(uintptr(unsafe.Pointer(landmark)))
	return max(addr, mark) - min(addr, mark)
}

// NearHeap is a quick test that fails for nearly every address outside Go's memory.
func NearHeap(addr uint64) bool { return distance(addr) < 1<<40 }

func mapped() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// inObject reports whether p points into a heap object. Go has no call that says so, but
// a Pinner takes any pointer, and keeps a list of just those.
func inObject(p *byte) bool {
	var pinner runtime.Pinner
	pinner.Pin(p)
	defer pinner.Unpin()
	v := reflect.ValueOf(&pinner).Elem()
	for v.Kind() == reflect.Struct && v.NumField() > 0 {
		v = reflect.Indirect(v.Field(0))
	}
	return v.Kind() == reflect.Slice && v.Len() > 0
}

var global byte

// canTell reports whether inObject works on this release of Go.
var canTell = sync.OnceValue(func() bool { return inObject(&landmark[0]) && !inObject(&global) })

// Object follows a heap object without keeping it alive.
type Object struct{ p weak.Pointer[byte] }

// Follow returns the object around an address, which must be in the [Heap].
func Follow(addr uint64) Object { return Object{weak.Make(pointer(addr))} }

// Collected reports whether the collector has found the object unreachable.
func (o Object) Collected() bool { return o.p.Value() == nil }
