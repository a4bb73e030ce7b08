package cache

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/disk"
)

func open(t *testing.T, dir string) *Cache {
	c := Open(dir, disk.Overlay(nil))
	require.NotNil(t, c)
	return c
}

func write(t *testing.T, name, text string) {
	require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
}

func has(c *Cache, key string) bool {
	_, ok := Get[string](c, key)
	return ok
}

func names(t *testing.T, dir string) []string {
	list, err := disk.Overlay(nil).ReadDir(dir)
	require.NoError(t, err)
	return list
}

func TestFolder(t *testing.T) {
	own := t.TempDir()
	users, err := os.UserCacheDir()
	require.NoError(t, err)
	for value, want := range map[string]string{"": filepath.Join(users, "graphvet"), "off": "", own: own} {
		t.Setenv(Variable, value)
		got, err := Folder()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	t.Setenv(Variable, "0")
	_, err = Folder()
	assert.EqualError(t, err, `GRAPHVET_CACHE is "0", but must be an absolute path or "off"`)
	assert.Nil(t, Open("", disk.Overlay(nil)))
}

func TestAValueLastsAsLongAsWhatWasRead(t *testing.T) {
	dir, src := t.TempDir(), t.TempDir()
	file, absent := filepath.Join(src, "a.h"), filepath.Join(t.TempDir(), "b.h")
	write(t, file, "one")
	computes := func() (computed bool) {
		c := open(t, dir)
		assert.Equal(t, "value", Do(c, c.Files, func() string { return "key" }, func(files disk.FS) (string, bool) {
			_, _ = files.ReadFile(file)
			_, _ = files.ReadFile(absent)
			_, _ = files.ReadDir(src)
			computed = true
			return "value", true
		}))
		return computed
	}
	assert.True(t, computes())
	for name, edit := range map[string]func(){
		"a text of the same size": func() { write(t, file, "two") },
		"an empty file for none":  func() { write(t, absent, "") },
		"a new name in a folder":  func() { write(t, filepath.Join(src, "c.h"), "") },
	} {
		assert.False(t, computes())
		edit()
		assert.True(t, computes(), name)
	}
}

func TestNothingIsKeptOnceAFileChangesDuringTheRun(t *testing.T) {
	c, file := open(t, t.TempDir()), filepath.Join(t.TempDir(), "a.go")
	write(t, file, "faulty")
	key := c.Files.Digest(file)
	write(t, file, "fixed")
	Do(c, c.Files, func() string { return key }, func(files disk.FS) (string, bool) {
		text, _ := files.ReadFile(file)
		return string(text), true
	})
	assert.Empty(t, names(t, c.dir))
}

func TestAnotherProgramHasOtherEntries(t *testing.T) {
	c := open(t, t.TempDir())
	Put(c, "key", "value", nil)
	assert.True(t, has(open(t, c.dir), "key"))
	c.tool = Sum("another release")
	assert.False(t, has(c, "key"))
}

func TestDamageIsAMiss(t *testing.T) {
	c := open(t, t.TempDir())
	Put(c, "key", "value", nil)
	good, err := os.ReadFile(c.entry("key"))
	require.NoError(t, err)
	for i := range good {
		write(t, c.entry("key"), string(good[:i]))
		assert.False(t, has(c, "key"))
		write(t, c.entry("key"), string(good[:i])+string([]byte{good[i] ^ 1})+string(good[i+1:]))
		assert.False(t, has(c, "key"))
	}
	write(t, c.entry("other"), string(good))
	assert.False(t, has(c, "other"))

	require.NoError(t, os.Mkdir(c.entry("folder"), 0o777))
	Put(c, "folder", "value", nil)
	assert.False(t, has(c, "folder"))
	assert.Len(t, names(t, c.dir), 3, "no temporary file is left")
}

func TestAReadOnlyCacheIsStillRead(t *testing.T) {
	c := open(t, t.TempDir())
	Put(c, "old", "value", nil)
	require.NoError(t, os.Chmod(c.dir, 0o555))
	defer func() { assert.NoError(t, os.Chmod(c.dir, 0o777)) }()
	if os.Mkdir(filepath.Join(c.dir, "probe"), 0o777) == nil {
		t.Skip("this user may write anywhere")
	}
	c = open(t, c.dir)
	Put(c, "new", "value", nil)
	c.Trim()
	assert.True(t, has(c, "old"))
	assert.False(t, has(c, "new"))
}

func TestTrim(t *testing.T) {
	c := open(t, t.TempDir())
	age := func(name string, d time.Duration) {
		require.NoError(t, os.Chtimes(name, time.Time{}, time.Now().Add(-d)))
	}
	for key, d := range map[string]time.Duration{"stale": maxAge + time.Hour, "used": maxAge + time.Hour, "older": 3 * time.Hour, "newer": 2 * time.Hour} {
		Put(c, key, strings.Repeat("x", 1000), nil)
		age(c.entry(key), d)
	}
	users, leftover := filepath.Join(c.dir, strings.Repeat("0", 64)), c.entry("killed")+"-ABC"
	for _, name := range []string{users, leftover} {
		write(t, name, "text")
		age(name, 2*maxAge)
	}
	require.True(t, has(c, "used"))

	c.Trim()
	assert.NoFileExists(t, c.entry("stale"))
	assert.NoFileExists(t, leftover)
	assert.FileExists(t, users)

	c.trim(2500)
	assert.FileExists(t, c.entry("older"), "it has just been trimmed")
	age(filepath.Join(c.dir, trimStamp), trimInterval+time.Minute)
	c.trim(2500)
	assert.NoFileExists(t, c.entry("older"))
	assert.FileExists(t, c.entry("newer"))
	assert.FileExists(t, c.entry("used"))
}
