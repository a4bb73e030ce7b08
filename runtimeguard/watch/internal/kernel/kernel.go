// Package kernel works out which memory a kernel's launch uses.
//
// An argument is only an address. What the kernel does there is read from the best
// source that there is:
//
//   - Its PTX, which is followed along the path of the launch's first thread. That gives
//     reads and writes that are certain to happen, with their ranges.
//   - Its mangled name, which shows the pointers that are const.
//   - Nothing. Each aligned word that could be an address is then taken to be one.
//
// Without PTX, a kernel is taken to touch the byte that a pointer points at, and no other,
// unless one of its other arguments could be an offset.
package kernel

import (
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// Param is where a parameter lies in the buffer of a launch's arguments.
type Param struct{ Offset, Size int }

// Pack places parameters of the sizes one after another, each of 8 bytes or more at a
// multiple of 8.
func Pack(sizes []int) []Param {
	params, end := make([]Param, len(sizes)), 0
	for i, size := range sizes {
		params[i] = Param{roundUp(end, min(max(size, 1), 8)), size}
		end = params[i].Offset + size
	}
	return params
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Shape is the size of a launch. It is zero if that is not known.
type Shape struct{ Grid, Block [3]uint32 }

// Kernel is what is known of one kernel. It may be used by many goroutines at once.
type Kernel struct {
	Name   string
	Params []Param
	Size   int // of the buffer of arguments

	serial  uint64
	closed  bool // it is from one of NVIDIA's libraries
	words   []word
	program *program // nil without PTX
	image   *Image
}

// word is eight bytes of the arguments that may hold an address.
type word struct {
	offset int
	arg    uint16
	use    event.Use
	stray  bool
	unit   uint64 // the size of what it points to, or 1 if that is not known
	// traced is set if the PTX shows all that is done with it, and scalar if it is
	// declared as a number. Any other word is taken to be used.
	traced, scalar bool
}

var serials atomic.Uint64

// New describes the kernel with the name in the image, which may be nil. If params is
// nil, they are read from the PTX.
func New(name string, params []Param, image *Image) *Kernel {
	k := &Kernel{Name: name, Params: params, serial: serials.Add(1), image: image}
	k.closed = image != nil && image.Closed || nvidias.MatchString(name)
	e := parse(image.entry(name))
	if e != nil && params == nil {
		k.Params = e.layout()
	}
	for i, p := range k.Params {
		k.Size = max(k.Size, p.Offset+p.Size)
		for at := roundUp(p.Offset, 8); at+8 <= p.Offset+p.Size; at += 8 {
			k.words = append(k.words, word{offset: at, arg: uint16(i + 1), unit: 1, stray: p.Size > 8 || k.closed})
		}
	}
	types := paramTypes(name)
	if len(types) != len(k.Params) {
		types = nil
	}
	for i := 0; i < len(k.words) && types != nil; i++ {
		k.words[i].unit = max(types[k.words[i].arg-1].toSize, 1)
	}
	if (e == nil || !k.readPTX(e)) && types != nil {
		k.readTypes(types)
	}
	return k
}

// nvidias matches the names of most kernels in NVIDIA's libraries. Their image does not always
// tell: it may be unpacked to the heap, or loaded before the watcher started.
var nvidias = regexp.MustCompile(`^(nvjet|sm\d+_xmma)_|\d(cu(blas|dnn|fft|rand|solver|sparse|tensor)([A-Z0-9]|$)|cutlass_\d)`)

// readPTX fails if the PTX is of no use. A fat binary's may be for another architecture
// than the code that runs, and there the kernel may be an empty shell.
func (k *Kernel) readPTX(e *entry) bool {
	if !slices.EqualFunc(e.layout(), k.Params, func(a, b Param) bool { return a.Size == b.Size }) {
		return false
	}
	e.place(k.Params)
	words := traceWords(e, k.words)
	if len(words) == 0 && !e.usesSymbols() && k.image.compiled {
		return false
	}
	k.words, k.program = words, compile(e, words)
	return true
}

// readTypes takes a const pointer to be read. It takes another to be written only if
// the kernel has no other way to give a result.
func (k *Kernel) readTypes(types []cType) {
	outlets := 0
	for i, t := range types {
		if t.pointer && (!t.toConst || t.toPointer) || t.class && k.Params[i].Size >= 8 {
			outlets++
		}
	}
	for i := range k.words {
		switch w, t := &k.words[i], types[k.words[i].arg-1]; {
		case t.toConst:
			w.use = event.Read
		case t.pointer && !t.toPointer && outlets == 1:
			w.use = event.Write
		case !t.pointer && !t.class:
			w.scalar = true
		}
	}
}

// plausible reports whether a number could be an address, of the host or a device.
func plausible(n uint64) bool { return n >= 1<<24 && n < 1<<57 }

func (k *Kernel) accesses(to []event.Access, args []byte, shape Shape) []event.Access {
	if len(args) < k.Size {
		args = append(slices.Clip(args), make([]byte, k.Size-len(args))...)
	}
	var r *run
	if k.program != nil {
		r = k.program.start(k, args, shape)
		defer r.release()
		to = r.follow(to)
	}
	least, sought := uint64(0), false
	for i, w := range k.words {
		a := event.Access{Addr: le.Uint64(args[w.offset:]), Use: w.use, Arg: w.arg, Stray: w.stray}
		switch {
		case !plausible(a.Addr), w.traced && r.shown(i, w.use):
			continue
		case w.scalar, w.traced && !r.exhausted:
			a.Extent = event.Perhaps
		case k.closed: // NVIDIA's libraries take a pointer to the start of each operand
			a.Size = 1
		default:
			if !sought {
				least, sought = k.leastNumber(args), true
			}
			a.Extent, a.Size = event.Onward, least*w.unit
		}
		to = append(to, a)
	}
	return to
}

// leastNumber returns the least positive integer in the arguments, or 0 if there is none.
func (k *Kernel) leastNumber(args []byte) (least uint64) {
	for _, p := range k.Params {
		for at, end := p.Offset, p.Offset+p.Size; at < end; at += 4 {
			if at%8 == 0 && at+8 <= end && plausible(le.Uint64(args[at:])) {
				at += 4
				continue
			}
			var bytes [4]byte
			copy(bytes[:], args[at:end])
			if n := uint64(le.Uint32(bytes[:])); n != 0 && (least == 0 || n < least) {
				least = n
			}
		}
	}
	return least
}
