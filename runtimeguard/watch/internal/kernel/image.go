package kernel

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
)

// Image is the code of a module or a library, as it was given to the driver.
type Image struct {
	// Closed is set for one of NVIDIA's libraries, whose arguments the user does not choose.
	Closed bool

	compiled bool            // the code that runs may not be made from the PTX
	texts    func() [][]byte // the PTX, which is unpacked on first use
	globals  sync.Map        // name to address
	changes  atomic.Uint64   // to globals
}

// NewImage returns the image in data: PTX text, a fat binary, or a cubin, which has no
// PTX. It keeps data, and does not read it until a kernel of it is launched.
func NewImage(data []byte) *Image {
	image := &Image{compiled: IsFatBinary(data)}
	image.texts = sync.OnceValue(func() [][]byte {
		if image.compiled {
			return unpack(data)
		}
		return [][]byte{withoutComments(data)}
	})
	return image
}

// SetGlobal tells where one of the image's variables is.
func (image *Image) SetGlobal(name string, addr uint64) {
	if old, _ := image.globals.Swap(name, addr); old != addr {
		image.changes.Add(1)
	}
}

func (image *Image) global(name string) (uint64, bool) {
	addr, ok := image.globals.Load(name)
	n, _ := addr.(uint64)
	return n, ok
}

// entry returns the PTX from the end of the kernel's name on, or nil.
func (image *Image) entry(name string) []byte {
	if image == nil || name == "" {
		return nil
	}
	for _, text := range slices.Backward(image.texts()) {
		for found := true; found; {
			_, text, found = bytes.Cut(text, []byte(".entry"))
			rest, ok := bytes.CutPrefix(bytes.TrimLeft(text, " \t\r\n"), []byte(name))
			if ok && len(rest) > 0 && !isNameByte(rest[0]) {
				return rest
			}
		}
	}
	return nil
}

func withoutComments(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for {
		i := bytes.IndexAny(text, `/"`)
		if i < 0 || i+1 == len(text) {
			return append(out, text...)
		}
		out = append(out, text[:i]...)
		switch {
		case text[i] == '"':
			_, text, _ = bytes.Cut(text[i+1:], []byte(`"`))
		case text[i+1] == '/':
			_, text, _ = bytes.Cut(text[i:], []byte("\n"))
			out = append(out, '\n')
		case text[i+1] == '*':
			_, text, _ = bytes.Cut(text[i+2:], []byte("*/"))
			out = append(out, ' ')
		default:
			out, text = append(out, '/'), text[i+1:]
		}
	}
}

// A fat binary is a header and then entries, each with a header of its own. NVIDIA does
// not publish the layout; this is what nvcc writes, and what does not fit is passed over.
const (
	// FatHeader is the size of the first header.
	FatHeader = 16

	fatMagic    = 0xba55ed50
	entryHeader = 64
	entryPTX    = 1
	packedLZ4   = 0x2000
	packedZstd  = 0x8000

	// maxText bounds the PTX that is unpacked of one entry.
	maxText = 64 << 20
)

var le = binary.LittleEndian

// IsFatBinary reports whether data starts with a fat binary's header.
func IsFatBinary(data []byte) bool { return len(data) >= FatHeader && le.Uint32(data) == fatMagic }

// FatSize returns the whole size of the fat binary that starts with the header.
func FatSize(header []byte) uint64 { return uint64(le.Uint16(header[6:])) + le.Uint64(header[8:]) }

// unpack returns the PTX in a fat binary.
func unpack(data []byte) (texts [][]byte) {
	data = data[:min(FatSize(data), uint64(len(data)))]
	for data = data[min(FatHeader, len(data)):]; len(data) >= entryHeader; {
		header, size := uint64(le.Uint32(data[4:])), le.Uint64(data[8:])
		if header < entryHeader || size > uint64(len(data)) || header+size > uint64(len(data)) {
			break
		}
		body, flags := data[header:header+size], le.Uint64(data[40:])
		packed, unpacked := body[:min(uint64(le.Uint32(data[16:])), size)], le.Uint64(data[56:])
		switch {
		case le.Uint16(data) != entryPTX || unpacked > maxText:
			body = nil
		case flags&packedZstd != 0:
			body = fromZstd(packed, unpacked)
		case flags&packedLZ4 != 0:
			body = fromLZ4(packed, int(unpacked))
		}
		if body != nil {
			texts = append(texts, withoutComments(body))
		}
		data = data[header+size:]
	}
	return texts
}
