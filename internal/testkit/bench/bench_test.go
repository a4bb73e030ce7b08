package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This checks that the measurements are of real work, not what they come to.
func TestTheMeasurementsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("builds graphvet and runs go vet")
	}
	t.Setenv("CGO_ENABLED", "1")
	var out strings.Builder
	require.NoError(t, run([]string{"growth", "-runs=1", "-size=20"}, &out))
	assert.Equal(t, len(shapes), strings.Count(out.String(), " found\n"), out.String())

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module m\n\ngo 1.26\n"), 0o666))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "m.go"), []byte("package m\n\nfunc F() {}\n"), 0o666))
	out.Reset()
	require.NoError(t, run([]string{"ratios", "-runs=1", dir}, &out))
	assert.Regexp(t, `stock go vet +[\d.]+ +1\.00 .*\ngraphvet -possible +[\d.]+ .*\ngraphvet under go vet +[\d.]+ `, out.String())
	out.Reset()
	require.NoError(t, run([]string{"reruns", "-runs=1", dir}, &out))
	assert.Regexp(t, `graphvet, no change .* of go vet\n.*\ngraphvet, edit in m, .* of an empty cache\n`, out.String())
	assert.ErrorContains(t, sameOutput(sample{output: "clean"}, sample{output: "a finding"}), "the cache changed the output")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "m.go"), []byte("package m\n\nvar _ = missing\n"), 0o666))
	assert.ErrorContains(t, run([]string{"ratios", "-runs=1", dir}, &out), "stock go vet did not analyse everything")
}
