package lockedgraph_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// onPreparedThread runs fn where the context is current, as a bare C call expects.
func onPreparedThread(r *rig, fn func()) {
	r.ok(r.stream().Do(func(uintptr) error { fn(); return nil }))
}

// BenchmarkLaunch launches one 64-kernel executable on one stream: by calling the
// C function through purego, through package cuda, and with Exec.Launch.
func BenchmarkLaunch(b *testing.B) {
	r := newRig(b, gputest.GPU(b))
	lib, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	r.ok(err)
	cuGraphLaunch, err := purego.Dlsym(lib, "cuGraphLaunch")
	r.ok(err)
	x := r.exec(slices.Repeat([]lockedgraph.Kernel{r.add(r.cell(), 1)}, benchKernels)...)
	args := make([]uintptr, 2) // the same handles for all three, since no two executables cost quite the same
	r.ok(errors.Join(
		//graphvet:ignore handle-escape the baseline is the bare call, and no other goroutine has these
		x.Do(func(raw uintptr) error { args[0] = raw; return nil }),
		//graphvet:ignore handle-escape as above
		r.s.Do(func(raw uintptr) error { args[1] = raw; return nil })))

	contenders := []contender{
		{"bare", func() error {
			if code, _, _ := purego.SyscallN(cuGraphLaunch, args...); int32(code) != 0 {
				return driver.Code(code)
			}
			return nil
		}},
		{"driver", func() error { return r.drv.GraphLaunch(args[0], args[1]) }},
		{"locked", func() error { return x.Launch(r.s) }},
	}
	// The first launches after a wait find the processor's caches cold.
	b.Run("bursts-of-16", func(b *testing.B) { onPreparedThread(r, func() { compare(b, 16, r.s.Synchronize, contenders...) }) })
	b.Run("bursts-of-128", func(b *testing.B) { onPreparedThread(r, func() { compare(b, 128, r.s.Synchronize, contenders...) }) })
}
