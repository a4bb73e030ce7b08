package kernel

import (
	"slices"
	"strings"
	"sync"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// program is the part of a kernel that decides its addresses and its branches.
type program struct {
	code      []instruction
	constants []value // the first registers
	special   []specialRegister
	registers int
	runs      sync.Pool
}

// specialRegister is one that describes the launch, such as %ntid.y, or a variable's address.
type specialRegister struct {
	register int32
	name     string
	axis     int // or -1 for a variable
}

type opcode uint8

const (
	opUnknown opcode = iota // its result is not known
	opStop
	opBranch
	opParam
	opAccess
	opMove
	opSelect
	opCompare
	opAdd
	opSub
	opMul // and adds a third input
	opShl
	opShr
	opDiv
	opRem
	opMin
	opMax
	opAnd
	opOr
	opXor
)

var binaryOps = map[string]opcode{
	"add": opAdd, "sub": opSub, "shl": opShl, "shr": opShr, "div": opDiv, "rem": opRem,
	"min": opMin, "max": opMax, "and": opAnd, "or": opOr, "xor": opXor,
}

// The outcomes of a comparison. A relation is the set of those for which it holds.
const (
	less = 1 << iota
	equal
	greater
)

var relations = map[string]uint8{
	"eq": equal, "ne": less | greater, "lt": less, "le": less | equal, "gt": greater, "ge": greater | equal,
	"lo": less, "ls": less | equal, "hi": greater, "hs": greater | equal,
	"equ": equal, "neu": less | greater, "ltu": less, "leu": less | equal, "gtu": greater, "geu": greater | equal,
}

const none = -1

type instruction struct {
	op       opcode
	typ      numberType // of the inputs
	negated  bool
	wide     bool
	relation uint8
	use      event.Use
	guard    int32
	result   int32
	inputs   [3]int32
	word     int32 // that opParam loads, or none
	offset   int64 // of opParam and opAccess
	size     uint64
	target   int     // of a branch, or none
	join     *region // worked out by compile, for a branch that cannot be followed
}

// region is the code that a branch may run before all its paths meet again.
type region struct {
	end     int
	results []int32
}

type compiler struct {
	*program
	entry   *entry
	words   []word
	numbers map[string]int32
	needed  map[string]bool
	written map[string]bool
}

func compile(e *entry, words []word) *program {
	c := &compiler{program: &program{}, entry: e, words: words, numbers: map[string]int32{}}
	c.findNeeded()
	for _, s := range e.code { // the constants come first, so that a run can copy them at once
		for _, name := range append(slices.Clip(s.inputs), "0", "-1") {
			if _, done := c.numbers[name]; !done && slices.ContainsFunc(s.results, c.needs) || !done && (name == "0" || name == "-1") {
				if n, ok := number(name); ok {
					c.register(name)
					c.constants = append(c.constants, uniform(n))
				}
			}
		}
	}
	starts := make([]int, len(e.code)+1)
	for i := range e.code {
		c.translate(&e.code[i])
		starts[i+1] = len(c.code)
	}
	c.code = append(c.code, instruction{op: opStop, guard: none, result: none})
	for i := range c.code {
		if in := &c.code[i]; in.op == opBranch && in.target != none {
			in.target = starts[in.target]
		}
	}
	c.findRegions()
	return c.program
}

func (c *compiler) needs(name string) bool { return c.needed[name] }

// findNeeded finds the registers that an address or a branch depends on.
func (c *compiler) findNeeded() {
	c.needed, c.written = map[string]bool{}, map[string]bool{}
	writers := map[string][]*statement{}
	var work []string
	for i := range c.entry.code {
		s := &c.entry.code[i]
		for _, name := range s.results {
			writers[name], c.written[name] = append(writers[name], s), true
		}
		if _, ok := s.memoryUse(); ok {
			work = append(work, s.bases[0], s.guard)
		} else if s.leaves() {
			work = append(work, s.guard)
		}
	}
	for ; len(work) > 0; work = work[1:] {
		if name := work[0]; !c.needed[name] {
			c.needed[name] = true
			for _, s := range writers[name] {
				work = append(work, s.guard)
				if len(s.bases) == 0 && (s.op == "setp" || s.op == "mov" || !slices.ContainsFunc(s.types(), func(t numberType) bool { return t.float })) {
					work = append(work, s.inputs...)
				}
			}
		}
	}
}

func (s *statement) leaves() bool {
	return slices.Contains([]string{"bra", "brx", "ret", "exit", "trap"}, s.op)
}

func (c *compiler) register(name string) int32 {
	if name == "" {
		return none
	}
	n, ok := c.numbers[name]
	if ok {
		return n
	}
	n = int32(c.registers)
	c.numbers[name], c.registers = n, c.registers+1
	base, axis, _ := strings.Cut(name, ".")
	if _, constant := number(name); constant || c.written[name] {
		return n
	}
	if i := strings.Index("xyz", axis); len(axis) == 1 && i >= 0 {
		c.special = append(c.special, specialRegister{n, base, i})
	} else if name[0] != '%' {
		c.special = append(c.special, specialRegister{n, name, none})
	}
	return n
}

func (c *compiler) translate(s *statement) {
	emit := func(in instruction, result string, inputs ...string) {
		in.guard, in.negated, in.result = c.register(s.guard), s.negated, c.register(result)
		for i, name := range inputs {
			in.inputs[i] = c.register(name)
		}
		c.code = append(c.code, in)
	}
	if s.leaves() {
		in := instruction{op: opBranch, target: none}
		if at, ok := c.entry.labels[strings.Join(s.inputs, "")]; ok && s.op == "bra" {
			in.target = at
		}
		emit(in, "")
		return
	}
	if use, ok := s.memoryUse(); ok {
		size := uint64(s.types()[0].bits) / 8
		for part, count := range map[string]uint64{"v2": 2, "v4": 4, "v8": 8} {
			if s.has(part) {
				size *= count
			}
		}
		emit(instruction{op: opAccess, use: use, offset: s.offset, size: size}, "", s.bases[0])
	}
	for i, result := range s.results {
		if !c.needed[result] {
			continue
		}
		if offset, size, ok := c.entry.paramLoad(s); ok {
			offset += i * size
			word := slices.IndexFunc(c.words, func(w word) bool { return w.offset == offset && size == 8 })
			emit(instruction{op: opParam, typ: s.types()[0], offset: int64(offset), word: int32(word)}, result)
		} else {
			in, inputs := arithmetic(s)
			emit(in, result, inputs...)
		}
	}
}

// arithmetic translates a statement that computes a number, and returns its inputs.
func arithmetic(s *statement) (instruction, []string) {
	types, inputs := s.types(), s.inputs
	if len(s.results) != 1 || len(s.bases) > 0 || len(types) == 0 || types[0].bits > 64 || s.has("sat", "hi", "cc", "relu") && s.op != "setp" {
		return instruction{}, nil
	}
	in := instruction{typ: types[len(types)-1], wide: s.has("wide")}
	op, binary := binaryOps[s.op]
	switch n := len(inputs); {
	case s.op == "mov" && n == 1:
		in.op = opMove
	case s.op == "setp" && n == 2 && relations[s.parts[0]] != 0 && (!in.typ.float || s.has("f32", "f64")):
		in.op, in.relation = opCompare, relations[s.parts[0]]
	case in.typ.float || types[0].float:
	case s.op == "cvta" && n == 1 && s.has("global", "const"):
		in.op = opMove
	case s.op == "cvt" && n == 1 && len(types) == 2:
		if in.op = opMove; types[0].bits < types[1].bits {
			in.typ = types[0]
		}
	case s.op == "selp" && n == 3:
		in.op = opSelect
	case s.op == "mad" && n == 3:
		in.op = opMul
	case s.op == "mul" && n == 2:
		in.op, inputs = opMul, []string{inputs[0], inputs[1], "0"}
	case s.op == "neg" && n == 1:
		in.op, inputs = opSub, []string{"0", inputs[0]}
	case s.op == "not" && n == 1:
		in.op, inputs = opXor, []string{inputs[0], "-1"}
	case binary && n == 2:
		in.op = op
	}
	if in.op == opUnknown {
		return instruction{}, nil
	}
	return in, inputs
}

// maxRegion bounds the code that is passed over in one step.
const maxRegion = 1024

// findRegions grows, for each branch, the smallest run of code around it that can be left
// only through its end. A branch has none if the kernel can end inside that.
func (c *compiler) findRegions() {
	known := map[[2]int]*region{}
	for at := range c.code {
		if c.code[at].op != opBranch {
			continue
		}
		start, end, ok := at, at+1, true
		for low, high := at, at; ok && (low > start || high < end); {
			i := high
			if high < end {
				high++
			} else {
				low--
				i = low
			}
			if in := &c.code[i]; in.op == opBranch {
				start, end = min(start, in.target), max(end, in.target)
				ok = in.target != none && end-start <= maxRegion
			}
		}
		if !ok {
			continue
		}
		r := known[[2]int{start, end}]
		if r == nil {
			r = &region{end: end}
			for _, in := range c.code[start:end] {
				if in.result != none {
					r.results = append(r.results, in.result)
				}
			}
			slices.Sort(r.results)
			r.results = slices.Compact(r.results)
			known[[2]int{start, end}] = r
		}
		c.code[at].join = r
	}
}
