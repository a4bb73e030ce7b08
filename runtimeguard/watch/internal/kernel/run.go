package kernel

import (
	"math"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// run follows the first thread of one launch through a program. Whatever it loads from
// memory is unknown. A branch that depends on that, and a loop after its first round, is
// passed over as a whole, so every access that the run meets is one that really happens.
//
// The threads after the first, along x, are carried along for as long as their values
// are linear in their number and they take the same branches. That gives the ranges.
type run struct {
	*program
	kernel *Kernel
	args   []byte
	block  int64 // threads in one

	values  []value
	stamps  []uint32 // a register's value counts only if it has this run's stamp
	visited []uint32
	stamp   uint32

	threads   uint32 // that are still on the first one's path
	uses      []uint8
	exhausted bool
}

// Bounds on the cost of one launch.
const (
	maxSteps  = 400
	maxRanges = 4 // of one kind through one argument; an unrolled loop has dozens
)

func (p *program) start(k *Kernel, args []byte, shape Shape) *run {
	r, _ := p.runs.Get().(*run)
	if r == nil || r.stamp == math.MaxUint32 {
		r = &run{
			program: p, kernel: k, values: make([]value, p.registers), stamps: make([]uint32, p.registers),
			visited: make([]uint32, len(p.code)), uses: make([]uint8, len(k.words)),
		}
		copy(r.values, p.constants)
		for i := range p.constants {
			r.stamps[i] = math.MaxUint32
		}
	}
	r.stamp++
	clear(r.uses)
	r.args, r.block, r.exhausted = args, int64(max(shape.Block[0], 1)), false
	r.threads = uint32(min(uint64(r.block)*uint64(max(shape.Grid[0], 1)), math.MaxInt32))
	for _, s := range p.special {
		r.set(s.register, r.specialValue(s, &shape))
	}
	return r
}

func (r *run) release() {
	r.args = nil
	r.runs.Put(r)
}

func (r *run) specialValue(s specialRegister, shape *Shape) value {
	v := uniform(0)
	switch {
	case s.axis == none:
		if addr, ok := r.kernel.image.global(s.name); ok {
			v.n, v.word = addr, variable
			return v
		}
	case s.name == "%tid":
		if s.axis == 0 && shape.Block[0] > 1 {
			v.perThread = 1
		}
		return v
	case s.name == "%ctaid":
		if s.axis == 0 && shape.Grid[0] > 1 {
			v.perBlock = 1
		}
		return v
	case s.name == "%ntid" && shape.Block[0] != 0:
		return uniform(uint64(max(shape.Block[s.axis], 1)))
	case s.name == "%nctaid" && shape.Grid[0] != 0:
		return uniform(uint64(max(shape.Grid[s.axis], 1)))
	}
	return value{}
}

func (r *run) get(register int32) value {
	if r.stamps[register] < r.stamp {
		return value{}
	}
	return r.values[register]
}

func (r *run) set(register int32, v value) {
	if r.stamps[register] != math.MaxUint32 {
		r.values[register], r.stamps[register] = v, r.stamp
	}
}

// shown reports whether the run has met an access of the kind through the word.
func (r *run) shown(word int, use event.Use) bool { return r.uses[word]&(1<<use) != 0 }

// follow appends the accesses that are certain.
func (r *run) follow(to []event.Access) []event.Access {
	first := len(to)
	for at, steps := 0, 0; ; steps++ {
		if r.exhausted = steps >= maxSteps; r.exhausted {
			return to
		}
		in := &r.code[at]
		r.visited[at] = r.stamp
		at++
		runs, agreed := true, uint32(math.MaxUint32)
		if in.guard != none {
			guard := r.get(in.guard)
			runs, agreed = (guard.n&1 != 0) != in.negated, guard.threads
		}
		switch {
		case in.op == opStop:
			return to
		case in.op == opBranch && agreed > 0 && (!runs || in.target != none && r.visited[in.target] != r.stamp):
			if r.threads = min(r.threads, agreed); runs {
				at = in.target
			}
		case in.op == opBranch && in.join == nil:
			return to
		case in.op == opBranch:
			for _, register := range in.join.results {
				r.set(register, value{})
			}
			at, steps = in.join.end, steps+len(in.join.results)/8
		case in.op == opAccess:
			if runs && agreed > 0 {
				to = r.access(to, first, in, min(r.threads, agreed))
			}
		default:
			v := value{}
			if agreed > 0 && runs {
				v = r.compute(in)
			} else if agreed > 0 {
				v = r.get(in.result)
			}
			v.threads = min(v.threads, agreed)
			r.set(in.result, v)
		}
	}
}

// access adds to the accesses of this run, which start at first.
func (r *run) access(to []event.Access, first int, in *instruction, threads uint32) []event.Access {
	v := r.get(in.inputs[0])
	a := event.Access{Addr: v.n + uint64(in.offset), Size: in.size, Use: in.use}
	switch {
	case v.word > 0:
		w := &r.kernel.words[v.word-1]
		a.Arg = w.arg
		r.uses[v.word-1] |= 1 << in.use
		if v.threads == 0 {
			a.Addr, a.Size, a.Extent = le.Uint64(r.args[w.offset:]), 0, event.Somewhere
		}
	case v.threads == 0 || !plausible(a.Addr):
		return to
	}
	if step, count := r.stride(v); step > 0 && uint64(step) <= in.size && a.Extent == event.Exact {
		a.Size += uint64(step) * uint64(min(count, threads)-1)
	}
	ranges := 0
	for i := len(to) - 1; i >= first; i-- {
		b := &to[i]
		if b.Arg != a.Arg || b.Use != a.Use || b.Extent != a.Extent {
			continue
		}
		if ranges++; a.Addr <= b.Addr+b.Size && b.Addr <= a.Addr+a.Size {
			end := max(a.Addr+a.Size, b.Addr+b.Size)
			b.Addr = min(a.Addr, b.Addr)
			b.Size = end - b.Addr
			return to
		}
	}
	if ranges == maxRanges {
		return to
	}
	return append(to, a)
}
