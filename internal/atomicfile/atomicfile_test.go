//go:build unix

package atomicfile_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/atomicfile"
)

func TestWriteThroughALink(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	require.NoError(t, atomicfile.Write(file, []byte("old"), 0o600))
	require.NoError(t, os.Symlink("file", link))
	reader, err := os.Open(file)
	require.NoError(t, err)
	defer reader.Close()

	require.NoError(t, atomicfile.Write(link, []byte("new"), 0o777))

	old, _ := io.ReadAll(reader)
	require.Equal(t, "old", string(old), "a reader never sees a file half written")
	now, _ := os.ReadFile(file)
	require.Equal(t, "new", string(now))
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	entries, _ := os.ReadDir(dir)
	require.Len(t, entries, 2)
}

func TestErrorsNameTheFile(t *testing.T) {
	dir := t.TempDir()
	require.EqualError(t, atomicfile.Write(dir, nil, 0o666), "cannot write "+dir+": not a regular file")
	missing := filepath.Join(dir, "no", "file")
	require.EqualError(t, atomicfile.Write(missing, nil, 0o666), "cannot write "+missing+": no such file or directory")
}

func TestHardLinksAreKept(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	require.NoError(t, os.WriteFile(file, []byte("old"), 0o600))
	require.NoError(t, os.Link(file, link))
	for _, text := range []string{"longer", "new"} {
		require.NoError(t, atomicfile.Write(file, []byte(text), 0o666))
		now, _ := os.ReadFile(link)
		require.Equal(t, text, string(now))
	}
	entries, _ := os.ReadDir(dir)
	require.Len(t, entries, 2)
}

func TestTheOwnerIsKept(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte("old"), 0o600))
	if err := os.Chown(file, 1234, 5678); err != nil {
		t.Skip("only root can give a file away:", err)
	}
	require.NoError(t, atomicfile.Write(file, []byte("new"), 0o666))
	info, err := os.Stat(file)
	require.NoError(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	require.Equal(t, [2]uint32{1234, 5678}, [2]uint32{stat.Uid, stat.Gid})
}
