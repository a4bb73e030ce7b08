package lockedgraph_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func goCommand(t *testing.T, env []string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil || testing.Short() {
		t.Skip("needs the go command, and time to compile")
	}
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestAProgramOfTheFirstReleaseBehavesAsBefore(t *testing.T) {
	got := goCommand(t, []string{"GRAPHVET_REPLAY="}, "run", "./testdata/released")
	want, err := os.ReadFile("testdata/released/output.txt")
	require.NoError(t, err)
	assert.Equal(t, string(want), got)
}

func TestTheTestsCompileWhereAnIntHas32Bits(t *testing.T) {
	goCommand(t, []string{"GOOS=linux", "GOARCH=386", "CGO_ENABLED=0"}, "vet", "./...", "../runtimeguard")
}
