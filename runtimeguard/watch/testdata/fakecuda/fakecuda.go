// Package fakecuda builds a library that stands in for libcuda and libcupti.
package fakecuda

import (
	"bytes"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed src/fake.c
var source []byte

// compiled is kept, since compiling takes longer than most tests.
var compiled struct {
	sync.Mutex
	library []byte
}

// Build compiles the library, and returns its folder and the environment in which
// a new process loads it. It skips the test if there is no C compiler.
func Build(tb testing.TB) (dir string, env []string) {
	tb.Helper()
	if _, err := exec.LookPath("cc"); err != nil || runtime.GOOS != "linux" {
		tb.Skip("the stand-in for CUDA needs Linux and a C compiler")
	}
	dir = tb.TempDir()
	library := filepath.Join(dir, "libcuda.so.1")
	compiled.Lock()
	defer compiled.Unlock()
	if compiled.library == nil {
		cc := exec.Command("cc", "-shared", "-fPIC", "-O1", "-pthread", "-Wl,-soname,libcuda.so.1", "-o", library, "-x", "c", "-")
		cc.Stdin = bytes.NewReader(source)
		out, err := cc.CombinedOutput()
		require.NoError(tb, err, "%s", out)
		compiled.library, err = os.ReadFile(library)
		require.NoError(tb, err)
	}
	require.NoError(tb, os.WriteFile(library, compiled.library, 0o700))
	return dir, []string{"LD_LIBRARY_PATH=" + dir, "GRAPHVET_CUPTI=" + library, "GRAPHVET_REQUIRE_GPU=", "GRAPHVET_WATCH="}
}
