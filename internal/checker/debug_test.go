package checker

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Each view of each program in testdata is held to a golden file. They are the tests of packages lower and interp.
func TestDebugViews(t *testing.T) {
	programs, err := filepath.Glob("testdata/*.go")
	require.NoError(t, err)
	require.NotEmpty(t, programs)
	for _, program := range programs {
		text, err := os.ReadFile(program)
		require.NoError(t, err)
		for _, view := range []Debug{DebugIR, DebugTrace, DebugWhy} {
			golden := strings.TrimSuffix(program, "go") + string(view)
			got := checkWith(t, string(text), Options{Debug: view}).Debug
			if *update {
				require.NoError(t, os.WriteFile(golden, []byte(got), 0o644))
			}
			want, err := os.ReadFile(golden)
			require.NoError(t, err)
			assert.Equal(t, string(want), got, "%s; -update rewrites it", golden)
		}
	}
}
