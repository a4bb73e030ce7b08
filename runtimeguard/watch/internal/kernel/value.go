package kernel

import (
	"cmp"
	"math"
)

// value is what a register holds. In thread t of block b it is
// n + perThread*t + perBlock*b, for the first so many threads of the grid.
// The zero value is unknown.
type value struct {
	n uint64
	slope
	threads uint32
	// word is the number, from 1, of the word whose address it is an offset from. That
	// can be known when the offset is not.
	word int32
}

// slope is apart so that a value has four fields, the most that the compiler keeps in registers.
type slope struct{ perThread, perBlock int64 }

// variable is the word of an address that comes from the name of a module's variable.
const variable = -1

func uniform(n uint64) value { return value{n: n, threads: math.MaxUint32} }

func (v value) varies() bool { return v.perThread != 0 || v.perBlock != 0 }

// as returns the value as an instruction of the type reads it.
func (v value) as(t numberType) value {
	if t.bits < 64 {
		shift := 64 - t.bits
		high := v.n << shift
		if v.word = 0; t.signed {
			v.n = uint64(int64(high) >> shift)
		} else {
			v.n = high >> shift
		}
		if !t.signed && int64(high) < 0 && v.varies() { // it is about to wrap around
			v.threads = min(v.threads, 1)
		}
	}
	return v
}

// stride returns by how much the value grows from thread to thread, and for how many.
func (r *run) stride(v value) (step int64, threads uint32) {
	switch {
	case r.block == 1:
		return v.perBlock, v.threads
	case v.perBlock == v.perThread*r.block:
		return v.perThread, v.threads
	}
	return v.perThread, min(v.threads, uint32(r.block))
}

func (r *run) compute(in *instruction) value {
	switch in.op {
	case opUnknown:
		return value{}
	case opParam:
		var bytes [8]byte
		copy(bytes[:], r.args[in.offset:][:in.typ.bits/8])
		v := uniform(le.Uint64(bytes[:])).as(in.typ)
		if plausible(v.n) {
			v.word = in.word + 1
		}
		return v
	}
	a := r.get(in.inputs[0]).as(in.typ)
	if in.op == opMove {
		return a
	}
	b := r.get(in.inputs[1]).as(in.typ)
	switch in.op {
	case opAdd:
		return sum(a, b)
	case opSub:
		if b.word != 0 { // a distance is no address
			a.word = 0
		}
		return sum(a, scaled(b, math.MaxUint64))
	case opMul:
		c := r.get(in.inputs[2])
		if !in.wide {
			c = c.as(in.typ)
		}
		return sum(product(a, b), c)
	case opShl:
		if !b.varies() {
			b.n = 1 << b.n
			return product(a, b)
		}
	case opSelect:
		which := r.get(in.inputs[2])
		if which.threads == 0 {
			return value{}
		} else if which.n&1 == 0 {
			a = b
		}
		a.threads = min(a.threads, which.threads)
		return a
	case opCompare:
		return r.compare(in, a, b)
	}
	n, ok := nonlinear(in, a.n, b.n)
	v := value{n: n, threads: min(a.threads, b.threads)}
	if !ok {
		return value{}
	} else if a.varies() || b.varies() {
		v.threads = min(v.threads, 1)
	}
	return v
}

func sum(a, b value) value {
	v := value{a.n + b.n, slope{a.perThread + b.perThread, a.perBlock + b.perBlock}, min(a.threads, b.threads), 0}
	if a.word == 0 || b.word == 0 {
		v.word = a.word + b.word
	}
	return v
}

func scaled(v value, by uint64) value {
	return value{v.n * by, slope{v.perThread * int64(by), v.perBlock * int64(by)}, v.threads, 0}
}

func product(a, b value) value {
	if b.varies() {
		a, b = b, a
	}
	v := scaled(a, b.n)
	if v.threads = min(a.threads, b.threads); b.varies() {
		v.threads = min(v.threads, 1)
	}
	return v
}

func order(t numberType, a, b uint64) int {
	if t.signed {
		return cmp.Compare(int64(a), int64(b))
	}
	return cmp.Compare(a, b)
}

func nonlinear(in *instruction, a, b uint64) (n uint64, ok bool) {
	switch op, signed := in.op, in.typ.signed; {
	case op == opAnd:
		return a & b, true
	case op == opOr:
		return a | b, true
	case op == opXor:
		return a ^ b, true
	case op == opShl:
		return a << b, true
	case op == opShr && signed:
		return uint64(int64(a) >> b), true
	case op == opShr:
		return a >> b, true
	case op == opMin && order(in.typ, a, b) < 0, op == opMax && order(in.typ, a, b) > 0:
		return a, true
	case op == opMin, op == opMax:
		return b, true
	case b == 0:
		return 0, false
	case op == opDiv && signed:
		return uint64(int64(a) / int64(b)), true
	case op == opDiv:
		return a / b, true
	case signed:
		return uint64(int64(a) % int64(b)), true
	}
	return a % b, true
}

// compare returns the first thread's result, for as many threads as share it.
func (r *run) compare(in *instruction, a, b value) value {
	sign := order(in.typ, a.n, b.n)
	if in.typ.float {
		x, y := math.Float64frombits(a.n), math.Float64frombits(b.n)
		if in.typ.bits == 32 {
			x, y = float64(math.Float32frombits(uint32(a.n))), float64(math.Float32frombits(uint32(b.n)))
		}
		if math.IsNaN(x) || math.IsNaN(y) || a.varies() || b.varies() {
			return value{}
		}
		sign = cmp.Compare(x, y)
	}
	holds := func(sign int) bool { return in.relation&(1<<(sign+1)) != 0 }
	step, threads := r.stride(sum(a, scaled(b, math.MaxUint64)))
	v := value{threads: threads}
	if holds(sign) {
		v.n = 1
	}
	if step == 0 {
		return v
	}
	if a.perThread < 0 || a.perBlock < 0 || b.perThread < 0 || b.perBlock < 0 { // which could wrap around
		v.threads = min(threads, 1)
		return v
	}
	// The difference passes through zero at most once, and ends with the step's sign.
	end, gap, pace := cmp.Compare(step, 0), a.n-b.n, uint64(max(step, -step))
	if sign < 0 {
		gap = -gap
	}
	switch {
	case sign == end:
	case sign != 0 && gap%pace == 0 && holds(0) != holds(sign):
		v.threads = uint32(min(uint64(threads), gap/pace))
	case holds(end) != holds(sign):
		v.threads = uint32(min(uint64(threads), gap/pace+1))
	}
	return v
}
