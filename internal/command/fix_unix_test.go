//go:build unix

package command

import (
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/patch"
)

// interrupter presses Ctrl-C when it is written to, and waits until that has arrived.
type interrupter struct{}

func (interrupter) Write(p []byte) (int, error) {
	arrived := make(chan os.Signal, 1)
	signal.Notify(arrived, os.Interrupt)
	defer signal.Stop(arrived)
	err := syscall.Kill(os.Getpid(), syscall.SIGINT)
	<-arrived
	return len(p), err
}

func TestAnInterruptStopsFixesBetweenFiles(t *testing.T) {
	dir := t.TempDir()
	var changes []patch.Change
	for _, name := range []string{"a.go", "b.go"} {
		file := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(file, []byte("old"), 0o666))
		changes = append(changes, patch.Change{File: file, Old: []byte("old"), New: []byte("new"), Fixed: []finding.Finding{{Message: name}}})
	}
	require.ErrorIs(t, command{stderr: interrupter{}}.apply(dir, changes), errInterrupted)

	left := map[string]string{}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		text, _ := os.ReadFile(filepath.Join(dir, e.Name()))
		left[e.Name()] = string(text)
	}
	require.Equal(t, map[string]string{"a.go": "new", "b.go": "old"}, left)
}
