package ir

import (
	"encoding/binary"
	"errors"
)

// Encode returns the unit in a compact form that depends on its content alone.
// The form is private to one build of the tool and is never stored by users.
func (u *Unit) Encode() []byte {
	e := encoder{index: map[string]int{}}
	e.text(u.Path)
	e.flag(u.CUDA)
	e.texts(u.Imports)
	e.texts(u.Files)
	e.int(len(u.Funcs))
	for _, f := range u.Funcs {
		e.texts([]string{f.Name, f.Short, f.Receiver, f.Yields})
		e.texts(f.Params)
		e.pos(f.Pos)
		for _, n := range [...]int{f.Captured, f.Results, f.Locals, int(f.Flags)} {
			e.int(n)
		}
		e.node(f.Body)
	}
	e.int(len(u.Slots))
	for _, s := range u.Slots {
		e.text(s.Key)
		e.node(s.Value)
	}
	e.int(len(u.Types))
	for _, t := range u.Types {
		e.text(t.Name)
		e.flag(t.Pointer)
		e.int(len(t.Methods))
		for _, m := range t.Methods {
			e.text(m.Key)
			e.node(m.Callee)
		}
	}
	return e.out
}

// Decode reads what Encode wrote.
func Decode(data []byte) (*Unit, error) {
	d := decoder{in: data}
	u := &Unit{Path: d.text(), CUDA: d.int() != 0, Imports: d.texts(), Files: d.texts()}
	for range d.count() {
		names := append(d.texts(), "", "", "", "")
		u.Funcs = append(u.Funcs, &Func{
			Name: names[0], Short: names[1], Receiver: names[2], Yields: names[3], Params: d.texts(), Pos: d.pos(),
			Captured: d.int(), Results: d.int(), Locals: d.int(), Flags: FuncFlags(d.int()), Body: d.node(),
		})
	}
	for range d.count() {
		u.Slots = append(u.Slots, Slot{Key: d.text(), Value: d.node()})
	}
	for range d.count() {
		t := Type{Name: d.text(), Pointer: d.int() != 0}
		for range d.count() {
			t.Methods = append(t.Methods, Impl{Key: d.text(), Callee: d.node()})
		}
		u.Types = append(u.Types, t)
	}
	if d.damaged || len(d.in) > 0 {
		return nil, errors.New("damaged unit")
	}
	return u, nil
}

// A node starts with its Op and these bits, which say what follows.
const (
	hasInt = 1 << iota
	hasStr
	hasPos
	headerBits = iota
)

type encoder struct {
	out   []byte
	index map[string]int
}

func (e *encoder) int(n int) { e.out = binary.AppendVarint(e.out, int64(n)) }

func (e *encoder) flag(b bool) { e.int(bit(b, 1)) }

func bit(b bool, value int) int {
	if b {
		return value
	}
	return 0
}

// text writes a string in full the first time, and as a number after that.
func (e *encoder) text(s string) {
	if i, ok := e.index[s]; ok {
		e.int(-1 - i)
		return
	}
	e.index[s] = len(e.index)
	e.int(len(s))
	e.out = append(e.out, s...)
}

func (e *encoder) texts(list []string) {
	e.int(len(list))
	for _, s := range list {
		e.text(s)
	}
}

func (e *encoder) pos(p Pos) {
	e.int(int(p.File))
	e.int(int(p.Line))
	e.int(int(p.Col))
}

func (e *encoder) node(n *Node) {
	e.out = append(e.out, byte(n.Op))
	e.int(len(n.Kids)<<headerBits | bit(n.Int != 0, hasInt) | bit(n.Str != "", hasStr) | bit(n.Pos != Pos{}, hasPos))
	if n.Int != 0 {
		e.out = binary.AppendVarint(e.out, n.Int)
	}
	if n.Str != "" {
		e.text(n.Str)
	}
	if n.Pos != (Pos{}) {
		e.pos(n.Pos)
	}
	for _, k := range n.Kids {
		e.node(k)
	}
}

type decoder struct {
	in      []byte
	seen    []string
	damaged bool
	nodes   []Node // allocated in batches
}

func (d *decoder) fail() { d.damaged, d.in = true, nil }

func (d *decoder) int64() int64 {
	v, n := binary.Varint(d.in)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.in = d.in[n:]
	return v
}

func (d *decoder) int() int { return int(d.int64()) }

func (d *decoder) count() int { return d.bounded(d.int()) }

// bounded checks a count of things that each take at least a byte.
func (d *decoder) bounded(n int) int {
	if n < 0 || n > len(d.in) {
		d.fail()
		return 0
	}
	return n
}

func (d *decoder) text() string {
	n := d.int()
	if n < 0 && -1-n < len(d.seen) {
		return d.seen[-1-n]
	}
	n = d.bounded(n)
	s := string(d.in[:n])
	d.in, d.seen = d.in[n:], append(d.seen, s)
	return s
}

func (d *decoder) texts() (list []string) {
	for range d.count() {
		list = append(list, d.text())
	}
	return list
}

func (d *decoder) pos() Pos { return Pos{int32(d.int()), int32(d.int()), int32(d.int())} }

func (d *decoder) node() *Node {
	if len(d.nodes) == 0 {
		d.nodes = make([]Node, 256)
	}
	n := &d.nodes[0]
	d.nodes = d.nodes[1:]
	if len(d.in) == 0 {
		d.fail()
		return n
	}
	n.Op, d.in = Op(d.in[0]), d.in[1:]
	header := d.int()
	if header&hasInt != 0 {
		n.Int = d.int64()
	}
	if header&hasStr != 0 {
		n.Str = d.text()
	}
	if header&hasPos != 0 {
		n.Pos = d.pos()
	}
	if count := d.bounded(header >> headerBits); count > 0 {
		n.Kids = make([]*Node, count)
		for i := range n.Kids {
			n.Kids[i] = d.node()
		}
	}
	return n
}
