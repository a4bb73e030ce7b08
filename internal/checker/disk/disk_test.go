package disk_test

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/disk"
)

func TestText(t *testing.T) {
	const want = "// 流 😀\nint f(void);\n"
	saved := []string{want, "\uFEFF" + want, want + "\x00\x00\x00"}
	for _, end := range []string{"\r", "\r\n", "\r\r\n"} {
		saved = append(saved, strings.ReplaceAll(want, "\n", end))
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		for _, text := range []string{want, "\uFEFF" + want} {
			for _, units := range []any{utf16.Encode([]rune(text)), []rune(text)} {
				data, err := binary.Append(nil, order, units)
				require.NoError(t, err)
				saved = append(saved, string(data))
			}
		}
	}
	for _, data := range saved {
		got, err := disk.Text([]byte(data))
		require.NoError(t, err, "%q", data)
		assert.Equal(t, want, string(got), "%q", data)
	}

	latin1, err := disk.Text([]byte("// Gr\xf6\xdfe"))
	require.NoError(t, err)
	assert.Equal(t, "// Gr\xf6\xdfe", string(latin1))
	_, err = disk.Text([]byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03"))
	assert.ErrorIs(t, err, disk.ErrNotText)
}

func TestOverlay(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, filepath.FromSlash(name)) }
	for _, name := range []string{"deleted", "kept", "replaced"} {
		require.NoError(t, os.WriteFile(at(name), []byte(name), 0o666))
	}
	files := disk.Overlay{at("deleted"): "", at("replaced"): at("kept"), at("new/file"): at("kept")}
	for folder, want := range map[string][]string{".": {"kept", "new/", "replaced"}, "new": {"file"}} {
		names, err := files.ReadDir(at(folder))
		require.NoError(t, err)
		assert.Equal(t, want, names)
	}
	text, err := files.ReadFile(at("replaced"))
	require.NoError(t, err)
	assert.Equal(t, "kept", string(text))
	_, err = files.ReadFile(at("deleted"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
