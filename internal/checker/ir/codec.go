package ir

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

// Encode returns the unit in a compact form that depends on its content alone.
// The form is private to one build of the tool and is never stored by users.
func (u *Unit) Encode() []byte {
	e := encoder{index: make(map[string]int, len(u.strings)), strings: slices.Clip(u.strings)}
	for i, s := range u.strings {
		e.index[s] = i
	}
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
		e.raw(f.digest)
		e.raw(f.code)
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
		e.flag(t.InTest)
		e.int(len(t.Methods))
		for _, m := range t.Methods {
			e.text(m.Key)
			e.node(m.Callee)
		}
	}
	var table encoder
	table.int(len(e.strings))
	for _, s := range e.strings {
		table.raw(s)
	}
	return append(table.out, e.out...)
}

// Decode reads what Encode wrote.
func Decode(data []byte) (*Unit, error) {
	d := decoder{in: string(data)}
	for range d.count() {
		d.strings = append(d.strings, d.raw())
	}
	u := &Unit{strings: d.strings, Path: d.text(), CUDA: d.int() != 0, Imports: d.texts(), Files: d.texts()}
	for range d.count() {
		names := append(d.texts(), "", "", "", "")
		u.Funcs = append(u.Funcs, &Func{
			Name: names[0], Short: names[1], Receiver: names[2], Yields: names[3], Params: d.texts(), Pos: d.pos(),
			Captured: d.int(), Results: d.int(), Locals: d.int(), Flags: FuncFlags(d.int()), digest: d.raw(), code: d.raw(),
		})
	}
	for range d.count() {
		u.Slots = append(u.Slots, Slot{Key: d.text(), Value: d.node()})
	}
	for range d.count() {
		t := Type{Name: d.text(), Pointer: d.int() != 0, InTest: d.int() != 0}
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
	out     []byte
	index   map[string]int
	strings []string
}

func (e *encoder) int(n int) { e.out = binary.AppendVarint(e.out, int64(n)) }

func (e *encoder) flag(b bool) { e.int(bit(b, 1)) }

func bit(b bool, value int) int {
	if b {
		return value
	}
	return 0
}

// text writes the string's place in the table.
func (e *encoder) text(s string) {
	i, ok := e.index[s]
	if !ok {
		i, e.strings = len(e.strings), append(e.strings, strings.Clone(s))
		e.index[s] = i
	}
	e.int(i)
}

func (e *encoder) raw(s string) {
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
	in      string
	strings []string
	damaged bool
	nodes   []Node // allocated in batches
}

func (d *decoder) fail() { d.damaged, d.in = true, "" }

func (d *decoder) int64() int64 {
	v, n := binary.Varint([]byte(d.in[:min(len(d.in), binary.MaxVarintLen64)]))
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
	if i := d.int(); i >= 0 && i < len(d.strings) {
		return d.strings[i]
	}
	d.fail()
	return ""
}

func (d *decoder) raw() (s string) {
	n := d.count()
	s, d.in = d.in[:n], d.in[n:]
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
		d.nodes = make([]Node, min(256, 1+len(d.in)/3))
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
