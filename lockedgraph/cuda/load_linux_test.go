//go:build amd64 || arm64

package cuda_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/lockedgraph/cuda"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// fakeDriver builds a library with one device, whose calls do nothing and succeed.
// A definition in C replaces a call, and an empty one leaves it out.
func fakeDriver(tb testing.TB, replace map[string]string) driver.Driver {
	tb.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		tb.Skip("needs a C compiler to build a fake driver")
	}
	defaults := map[string]string{
		"cuDriverGetVersion":       "(int *v) { *v = 12080; return 0; }",
		"cuDeviceGetCount":         "(int *n) { *n = 1; return 0; }",
		"cuDeviceGetName":          `(char *s) { strcpy(s, "Fake"); return 0; }`,
		"cuDevicePrimaryCtxRetain": "(long *c) { *c = 0x100; return 0; }",
		"cuCtxGetCurrent":          "(long *c) { *c = current; return 0; }",
		"cuCtxSetCurrent":          "(long c) { current = c; return 0; }",
		"cuFuncGetParamInfo":       "() { return 1; }",
	}
	source := "#include <string.h>\nstatic __thread long current;\n"
	for _, name := range cuda.Symbols() {
		body, ok := replace[name]
		if !ok {
			if body, ok = defaults[name]; !ok {
				body = "() { return 0; }"
			}
		}
		if body != "" {
			source += fmt.Sprintf("int %s%s\n", name, body)
		}
	}
	path := filepath.Join(tb.TempDir(), "libfake.so")
	cc := exec.Command("cc", "-shared", "-fPIC", "-xc", "-o", path, "-")
	cc.Stdin, cc.Stderr = strings.NewReader(source), os.Stderr
	require.NoError(tb, cc.Run())
	return cuda.FromLibrary(path)
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	for name, c := range map[string]struct {
		replace map[string]string
		want    error
		text    string
	}{
		"another library":       {map[string]string{"cuDriverGetVersion": ""}, cuda.ErrNoDriver, "some other library"},
		"a stub":                {map[string]string{"cuDriverGetVersion": "() { return 34; }"}, driver.ErrStubLibrary, "only for linking"},
		"a stub with a version": {map[string]string{"cuInit": "() { return 34; }"}, driver.ErrStubLibrary, "only for linking"},
		"too old": {
			map[string]string{"cuDriverGetVersion": "(int *v) { *v = 11080; return 0; }", "cuStreamGetId": ""},
			driver.ErrInsufficientDriver, "supports CUDA 11.8, and 12.0 is needed",
		},
		"a missing call": {map[string]string{"cuGraphExecUpdate_v2": ""}, driver.ErrInsufficientDriver, "lacks cuGraphExecUpdate_v2"},
		"no GPU":         {map[string]string{"cuInit": "() { return 100; }"}, driver.ErrNoDevice, "CUDA_VISIBLE_DEVICES"},
		"no such device": {map[string]string{"cuDeviceGetCount": "(int *n) { *n = 0; return 0; }"}, driver.ErrInvalidDevice, "no device 0"},
		"a code that only the driver knows": {
			map[string]string{"cuInit": "() { return 802; }", "cuGetErrorName": `(int c, const char **s) { *s = "NOT_READY_YET"; return 0; }`},
			driver.Code(802), "cuInit: NOT_READY_YET (802)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := fakeDriver(t, c.replace).Open()
			require.ErrorIs(t, err, c.want)
			assert.ErrorContains(t, err, c.text)
		})
	}
}

func TestOpenWithoutALibrary(t *testing.T) {
	err := cuda.FromLibrary(filepath.Join(t.TempDir(), "libcuda.so.1")).Open()
	require.ErrorIs(t, err, cuda.ErrNoDriver)
	assert.ErrorContains(t, err, "libcuda.so.1")
}

func TestOpensAreCounted(t *testing.T) {
	d := fakeDriver(t, nil)
	require.ErrorIs(t, d.CtxSynchronize(), driver.ErrNotInitialized)
	require.NoError(t, d.Open())
	require.NoError(t, d.Open())
	assert.Equal(t, driver.Info{Name: "Fake", Version: 12080}, d.Info())
	require.NoError(t, d.Close())
	require.NoError(t, d.CtxSynchronize())
	require.NoError(t, d.Close())
	require.ErrorIs(t, d.GraphLaunch(0x10, 0x20), driver.ErrNotInitialized)
	require.ErrorIs(t, d.Close(), driver.ErrNotInitialized)
}

func TestCallsGetTheContextTheyNeed(t *testing.T) {
	const needsContext = "() { return current == 0x100 ? 0 : 201; }"
	d := fakeDriver(t, map[string]string{"cuGraphLaunch": needsContext, "cuCtxSynchronize": needsContext})
	require.NoError(t, d.Open())
	require.NoError(t, d.CtxSynchronize())
	require.NoError(t, d.GraphLaunch(0x10, 0))
	require.NoError(t, d.GraphLaunch(0x10, 0x20), "tried again, in the context")
}

func TestGraphLaunchPassesItsHandlesAndAllocatesNothing(t *testing.T) {
	d := fakeDriver(t, map[string]string{"cuGraphLaunch": "(long x, long s) { return x == 0x10 && s == 0x20 ? 0 : 400; }"})
	require.NoError(t, d.Open())
	require.ErrorIs(t, d.GraphLaunch(0x20, 0x10), driver.ErrInvalidHandle)
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() { err = d.GraphLaunch(0x10, 0x20) }))
	require.NoError(t, err)
}

func TestADriverWithoutTheOptionalCalls(t *testing.T) {
	d := fakeDriver(t, map[string]string{
		"cuGraphGetEdges_v2": "", "cuFuncGetParamInfo": "",
		"cuGraphGetEdges": "(long g, long *from, long *to, long *n) { if (from) { *from = 1; *to = 2; } *n = 1; return 0; }",
	})
	require.NoError(t, d.Open())
	from, to, err := d.GraphGetEdges(0x10, nil, nil)
	require.NoError(t, err)
	assert.Equal(t, [][]uintptr{{1}, {2}}, [][]uintptr{from, to})
	_, err = d.ModuleGetFunction(0x10, "k")
	require.NoError(t, err)
}

// BenchmarkCallOverhead is what this package adds to a call that does nothing.
func BenchmarkCallOverhead(b *testing.B) {
	d := fakeDriver(b, nil)
	require.NoError(b, d.Open())
	k, bare := driver.Kernel{Func: 0x7000, Args: []uint64{1, 2}}, cuda.RawOf(d, "cuGraphLaunch")
	args := []uintptr{0x10, 0x20}
	for _, c := range []struct {
		name string
		call func() bool
	}{
		{"bare", func() bool { return bare(args...) == 0 }},
		{"GraphLaunch", func() bool { return d.GraphLaunch(0x10, 0x20) == nil }},
		{"LaunchKernel", func() bool { return d.LaunchKernel(k, 0x20) == nil }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !c.call() {
					b.Fatal("the call failed")
				}
			}
		})
	}
}
