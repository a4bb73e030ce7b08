package event

// Access is memory that a call's work on the device uses.
type Access struct {
	Addr uint64 `json:"addr"`
	Size uint64 `json:"size,omitempty"` // if it is Exact or Onward
	Use  Use    `json:"use,omitempty"`
	// Extent says how much is known of where the access is.
	Extent Extent `json:"extent,omitempty"`
	// Arg is the number, from 1, of the kernel's argument that it goes through, or 0.
	Arg uint16 `json:"arg,omitempty"`
	// Stray is set if the address may be a leftover that the kernel never looks at:
	// a word of a struct, or any argument of a kernel from one of NVIDIA's libraries.
	Stray bool `json:"stray,omitempty"`
}

// Use is the direction of an access.
type Use uint8

// The uses.
const (
	ReadOrWrite Use = iota // which of them is not known
	Read
	Write
	Atomic // a write that is meant to meet others of its kind
)

// Extent is how much is known of the bytes that an access touches.
type Extent uint8

// The extents.
const (
	Exact     Extent = iota // all of the Size bytes at Addr, and perhaps more
	Somewhere               // some bytes of the allocation around Addr
	Perhaps                 // the work holds the address, and may not use it at all
	// Onward is the byte at Addr, unless the work adds a number to the address. The least
	// that any number it was given could add is Size bytes, which is 0 if it has none.
	Onward
)

// AddRows adds an access to the first and the last of some rows, or to all of them if
// they have no gaps. That is enough to tell most ranges that meet, and never too much.
func (c *Call) AddRows(use Use, addr, width, pitch, rows uint64) {
	switch {
	case addr == 0 || width == 0 || rows == 0:
	case rows == 1 || pitch == width:
		c.Accesses = append(c.Accesses, Access{Addr: addr, Size: width * rows, Use: use})
	default:
		c.Accesses = append(c.Accesses, Access{Addr: addr, Size: width, Use: use}, Access{Addr: addr + (rows-1)*pitch, Size: width, Use: use})
	}
}

// Add adds an access to size bytes.
func (c *Call) Add(use Use, addr, size uint64) { c.AddRows(use, addr, size, size, 1) }
