//go:build linux && (amd64 || arm64)

package watch_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
	"github.com/graphvet/graphvet/runtimeguard/watch/testdata/fakecuda"
)

const fakeVariable = "WATCH_TEST_FAKE"

// onFake runs the calling test again in a process that has the stand-in for CUDA,
// and returns its output and exit status. In that process it returns child.
func onFake(t *testing.T, env ...string) (out string, status int, child bool) {
	if os.Getenv(fakeVariable) != "" {
		return "", 0, true
	}
	_, fake := fakecuda.Build(t)
	cmd := exec.Command(os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(append(append(os.Environ(), fake...), fakeVariable+"=1"), env...)
	text, _ := cmd.CombinedOutput()
	return string(text), cmd.ProcessState.ExitCode(), false
}

// withFake runs test in a process that has the stand-in for CUDA.
func withFake(t *testing.T, env []string, test func()) {
	if out, status, child := onFake(t, env...); child {
		test()
	} else {
		require.Zero(t, status, out)
		require.Contains(t, out, "PASS")
	}
}

func symbol(name string) uintptr {
	lib, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		panic(err)
	}
	fn, err := purego.Dlsym(lib, name)
	if err != nil {
		panic(err)
	}
	return fn
}

func cu(name string, args ...uintptr) int32 {
	r, _, _ := purego.SyscallN(symbol(name), args...)
	return int32(r)
}

const stream, relaxed = 0x100, 2

func breakCapture() {
	cu("cuStreamBeginCapture_v2", stream, relaxed)
	cu("cuStreamQuery", stream)
	cu("cuStreamEndCapture", stream, 0)
}

func quiet(t *testing.T) *watch.Watcher {
	w, err := watch.Start(watch.Options{Output: io.Discard})
	require.NoError(t, err)
	return w
}

func TestCallbackRunsOnTheCallingGoroutine(t *testing.T) {
	withFake(t, nil, func() {
		w := quiet(t)
		for range 3 {
			breakCapture()
			runtime.GC()
		}
		require.ErrorIs(t, w.Stop(), watch.ErrFindings)
		found := w.Findings()
		require.Len(t, found, 1)
		for _, side := range found[0].Sides {
			assert.Equal(t, goid.Get(), side.Goroutine)
			assert.True(t, strings.HasSuffix(side.Stack[0].Function, "watch_test.cu"), side.Stack)
			assert.True(t, strings.HasSuffix(side.Stack[1].Function, "watch_test.breakCapture"), side.Stack)
		}
	})
}

func TestThreadThatGoDidNotStart(t *testing.T) {
	withFake(t, nil, func() {
		w := quiet(t)
		cu("fakeOnThread", symbol("cuStreamBeginCapture_v2"), stream, relaxed)
		cu("fakeOnThread", symbol("cuStreamEndCapture"), stream, 0) // borrows the same goroutine
		require.Error(t, w.Stop())
		require.Len(t, w.Findings(), 1)
		f := w.Findings()[0]
		assert.Equal(t, ruleid.StreamWriter, f.Rule)
		assert.NotEqual(t, f.Sides[0].Thread, f.Sides[1].Thread)
		assert.Equal(t, 2, strings.Count(f.String(), "which Go did not start"), f)
	})
}

func TestRefusalIsSeenOnExit(t *testing.T) {
	withFake(t, nil, func() {
		w := quiet(t)
		cu("cuCtxSetLimit", 0, 0)
		require.Empty(t, w.Findings())
		cu("cuStreamBeginCapture_v2", stream, relaxed)
		cu("cuCtxSetLimit", 0, 0)
		require.Len(t, w.Findings(), 1)
		assert.Contains(t, w.Findings()[0].Message, "refused cuCtxSetLimit")
	})
}

func TestWatchersShareOneSubscription(t *testing.T) {
	withFake(t, nil, func() {
		const query, isCapturing = 4, 6
		a, b := quiet(t), quiet(t)
		assert.EqualValues(t, 1, cu("fakeEnabled", query))
		assert.Zero(t, cu("fakeEnabled", isCapturing), "no rule needs it")
		require.NoError(t, a.Stop())
		breakCapture()
		require.Error(t, b.Stop())
		assert.Empty(t, a.Findings())
		assert.Zero(t, cu("fakeEnabled", query))

		again := quiet(t)
		breakCapture()
		require.ErrorIs(t, again.Stop(), watch.ErrFindings)
	})
}

func TestSaysWhenNothingIsWatched(t *testing.T) {
	for name, c := range map[string]struct{ env, want string }{
		"stub":       {"FAKE_VERSION=34", "is a stub"},
		"noCUPTI":    {"GRAPHVET_CUPTI=/no/such/libcupti.so", "cannot load the CUPTI library"},
		"notCUPTI":   {"GRAPHVET_CUPTI=libc.so.6", "is not a CUPTI library"},
		"noGPU":      {"FAKE_SUBSCRIBE=15", "there is no GPU"},
		"profiler":   {"FAKE_SUBSCRIBE=39", "already subscribed"},
		"otherError": {"FAKE_SUBSCRIBE=35", "error 35"},
		"hiddenGPU":  {"FAKE_INIT=100", "cuInit returned 100"},
	} {
		t.Run(name, func(t *testing.T) {
			withFake(t, []string{c.env}, func() {
				var out bytes.Buffer
				w, err := watch.Start(watch.Options{Output: &out})
				if err == nil {
					err = w.Stop()
				}
				require.ErrorIs(t, err, watch.ErrNotWatching)
				assert.Equal(t, 1, strings.Count(out.String(), "nothing is being watched: "))
				assert.Contains(t, out.String(), c.want)
			})
		})
	}
}

type runner func() int

func (r runner) Run() int { return r() }

func TestExitStatus(t *testing.T) {
	for name, c := range map[string]struct {
		env    []string
		run    runner
		status int
		want   string
	}{
		"clean":    {nil, func() int { return 0 }, 0, ""},
		"failed":   {nil, func() int { breakCapture(); return 3 }, 3, "capture-probe"},
		"found":    {nil, func() int { breakCapture(); return 0 }, 66, "found CUDA graph faults: 1"},
		"open":     {nil, func() int { return int(cu("cuStreamBeginCapture_v2", stream, relaxed)) }, 66, "still open at exit"},
		"blind":    {[]string{"FAKE_SUBSCRIBE=39"}, func() int { return 0 }, 0, "nothing is being watched"},
		"required": {[]string{"FAKE_SUBSCRIBE=39", "GRAPHVET_REQUIRE_GPU=1"}, func() int { return 0 }, 1, "nothing is being watched"},
	} {
		t.Run(name, func(t *testing.T) {
			out, status, child := onFake(t, c.env...)
			if child {
				watch.Main(c.run)
			}
			assert.Equal(t, c.status, status, out)
			assert.Contains(t, out, c.want)
		})
	}
}

func TestHaltComesBeforeTheCall(t *testing.T) {
	out, status, child := onFake(t)
	if child {
		_, err := watch.Start(watch.Options{Halt: true, Handler: func(report.Finding) { println("handled") }})
		require.NoError(t, err)
		breakCapture()
		t.Fatal("went on")
	}
	assert.Equal(t, 66, status)
	assert.Contains(t, out, "capture-probe")
	assert.Contains(t, out, "handled")
	assert.NotContains(t, out, "went on")
}

// grow makes room, so that the stack stays where it is during the next call.
//
//go:noinline
func grow() byte {
	var room [1 << 16]byte
	return room[goid.Get()%64]
}

func TestWarnsOfAddressOnTheStack(t *testing.T) {
	withFake(t, []string{"GOGC=off"}, func() {
		var out bytes.Buffer
		w, err := watch.Start(watch.Options{Output: &out})
		require.NoError(t, err)
		var escaping, local uintptr
		purego.SyscallN(symbol("cuStreamCreate"), uintptr(unsafe.Pointer(&escaping)), 0)
		assert.Empty(t, out.String())
		grow()
		for range 2 {
			cu("cuStreamCreate", uintptr(unsafe.Pointer(&local)), 0)
		}
		assert.Equal(t, 1, strings.Count(out.String(), "//go:uintptrescapes"))
		assert.Contains(t, out.String(), "watch_test.cu (")
		assert.ErrorContains(t, w.Stop(), "cannot be watched safely")
	})
}

// The same race, between two launches of a kernel that writes through its second argument.
func TestKernelArgumentsAreRead(t *testing.T) {
	const (
		name = "_Z4copyPKfPf\x00"
		ptx  = `.entry _Z4copyPKfPf(.param .u64 a, .param .u64 b) { ld.param.u64 %b, [b]; st.f32 [%b+8], %x; ret; }` + "\x00"
		bare = "\x7fELF\x00 and no more than that"
	)
	for why, c := range map[string]struct {
		load, get, image string
		packed           bool
		env              []string
		object           string
	}{
		"a module's PTX":       {"cuModuleLoadData", "cuModuleGetFunction", ptx, false, nil, "byte 8 of"},
		"a library's PTX":      {"cuLibraryLoadData", "cuLibraryGetKernel", ptx, false, nil, "byte 8 of"},
		"a handle made unseen": {"cuLibraryLoadData", "cuLibraryGetKernel", ptx, false, []string{"FAKE_UNSEEN_KERNELS=1"}, "byte 8 of"},
		"packed arguments":     {"cuModuleLoadData", "cuModuleGetFunction", ptx, true, nil, "byte 8 of"},
		"only the name":        {"cuModuleLoadData", "cuModuleGetFunction", bare, false, nil, "byte 0 of"},
	} {
		t.Run(strings.NewReplacer(" ", "-", "'", "").Replace(why), func(t *testing.T) {
			withFake(t, c.env, func() {
				var pinner runtime.Pinner
				defer pinner.Unpin()
				address := func(p unsafe.Pointer) uintptr { pinner.Pin(p); return uintptr(p) }
				text := func(s string) uintptr { return address(unsafe.Pointer(&[]byte(s)[0])) }
				words := func(w ...uintptr) uintptr { return address(unsafe.Pointer(&w[0])) }
				made := func(call string, args ...uintptr) (handle uintptr) {
					cu(call, append([]uintptr{address(unsafe.Pointer(&handle))}, args...)...)
					return handle
				}
				w := quiet(t)
				cu("fakeParams", 2)
				kernel := made(c.get, made(c.load, text(c.image)), text(name))
				launch := func(in, out uintptr) {
					if stream := made("cuStreamCreate", 1); c.packed {
						cu("cuLaunchKernel", kernel, 1, stream, 0, words(1, words(in, out), 2, words(16), 0))
					} else {
						cu("cuLaunchKernel", kernel, 1, stream, words(words(in), words(out)), 0)
					}
				}
				weights, out := made("cuMemAlloc_v2", 256), made("cuMemAlloc_v2", 256)
				launch(weights, out)
				launch(weights, out+128)
				require.Empty(t, w.Findings())
				launch(weights, out)
				require.Len(t, w.Findings(), 1)
				assert.Contains(t, w.Findings()[0].Message, "kernel _Z4copyPKfPf (argument 2) writes")
				assert.Contains(t, w.Findings()[0].Object, c.object)
			})
		})
	}
}

// The callback remembers stacks by their frame pointers. It must never mix two up,
// whether the stack has moved or not.
func TestEachPlaceKeepsItsOwnStack(t *testing.T) {
	withFake(t, nil, func() {
		const depths = 60
		w := quiet(t)
		var descend func(n int)
		descend = func(n int) {
			if n == 0 {
				breakCapture()
			} else {
				descend(n - 1)
			}
		}
		for range 3 {
			for n := range depths {
				var wg sync.WaitGroup
				wg.Go(func() { descend(n) })
				wg.Wait()
			}
		}
		found := w.Findings()
		require.Len(t, found, depths)
		for n, f := range found {
			assert.Len(t, f.Sides[0].Stack, len(found[0].Sides[0].Stack)+n)
			assert.Equal(t, f.Sides[0].Stack[2:], f.Sides[1].Stack[2:])
			assert.Equal(t, f.Sides[0].Stack[1].Line, f.Sides[1].Stack[1].Line+1)
		}
	})
}
