// Package cache keeps results between runs, in the user's cache folder.
//
// An entry is found by a key, which the caller makes from all the inputs that it
// knows beforehand. The entry also lists the files and folders that were read
// while it was worked out, each with the digest of its content, and it is used
// only if they all still read the same. Times and sizes of files are never trusted.
//
// Nothing here returns an error. An entry that is damaged is a miss, and one that
// cannot be written is dropped, so a bad cache costs only time. Any number of
// processes may share one.
package cache

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/graphvet/graphvet/internal/checker/disk"
)

// Variable is the environment variable that names the cache's folder, or is "off".
const Variable = "GRAPHVET_CACHE"

// Folder returns the folder that the environment selects, or "" for no cache.
func Folder() (string, error) {
	switch dir := os.Getenv(Variable); {
	case dir == "off":
		return "", nil
	case filepath.IsAbs(dir):
		return dir, nil
	case dir != "":
		return "", fmt.Errorf(`%s is %q, but must be an absolute path or "off"`, Variable, dir)
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "graphvet"), nil
	}
	return "", nil // the user has no home folder
}

// Cache is one run's view of the cache. It is safe for concurrent use.
// Only Do may be given the nil Cache, which stands for none.
type Cache struct {
	// Files is where the run must read all its sources.
	Files *Files

	dir  string
	tool string // the digest of this program
}

// Open returns the cache in dir, for a run on the given files. It returns nil if
// dir is "", or if the results could not be told from those of another program.
func Open(dir string, files disk.FS) *Cache {
	if dir == "" {
		return nil
	}
	tool, err := executable()
	if err != nil {
		return nil
	}
	_ = os.MkdirAll(dir, 0o777) // a cache that cannot be written may still be read
	// GODEBUG can change how go/types and go/parser behave.
	return &Cache{Files: Record(files), dir: dir, tool: Sum(tool, os.Getenv("GODEBUG"))}
}

// executable returns the digest of the running program.
func executable() (string, error) {
	// Unlike the program's path, this is still the same file after an upgrade.
	f, err := os.Open("/proc/self/exe")
	if err != nil {
		var name string
		if name, err = os.Executable(); err == nil {
			f, err = os.Open(name)
		}
	}
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	return string(h.Sum(nil)), err
}

// Do returns the value under a key, or else computes it, and keeps it if compute
// says so. The key must cover all that compute depends on, except what it reads
// from the FS that it is given: that is files, with the reads noted. The value
// travels as a gob.
func Do[T any](c *Cache, files disk.FS, key func() string, compute func(disk.FS) (value T, keep bool)) T {
	if c == nil {
		value, _ := compute(files)
		return value
	}
	k := key()
	if value, ok := Get[T](c, k); ok {
		return value
	}
	read := Record(files)
	value, keep := compute(read)
	if keep {
		Put(c, k, value, read)
	}
	return value
}

// Get returns the value under a key, if all that was read for it is unchanged.
func Get[T any](c *Cache, key string) (value T, ok bool) {
	name := c.entry(key)
	data, err := disk.Overlay(nil).ReadFile(name)
	if err != nil || len(data) < sha256.Size {
		return value, false
	}
	body := data[:len(data)-sha256.Size]
	if !bytes.Equal(data[len(body):], checksum(name, body)) {
		return value, false
	}
	var inputs []input
	dec := gob.NewDecoder(bytes.NewReader(body))
	if dec.Decode(&inputs) != nil || !c.Files.unchanged(inputs) || dec.Decode(&value) != nil {
		return *new(T), false
	}
	markUsed(name)
	return value, true
}

// Put keeps a value under a key, for as long as what has been read from files,
// which may be nil, stays the same. It keeps nothing once any file has changed
// during the run, since keys and values may then be of different texts.
func Put[T any](c *Cache, key string, value T, read *Files) {
	if c.Files.unsteady.Load() {
		return
	}
	var data bytes.Buffer
	enc := gob.NewEncoder(&data)
	if err := errors.Join(enc.Encode(read.inputs()), enc.Encode(value)); err != nil {
		panic(fmt.Sprintf("a %T cannot be cached: %v", value, err))
	}
	name := c.entry(key)
	data.Write(checksum(name, data.Bytes()))
	if data.Len() > disk.MaxSize {
		return
	}
	// There is no need to sync: the checksum tells what a crash has torn.
	temp := name + "-" + rand.Text()
	if os.WriteFile(temp, data.Bytes(), 0o666) != nil || os.Rename(temp, name) != nil {
		_ = os.Remove(temp)
	}
}

func (c *Cache) entry(key string) string {
	return filepath.Join(c.dir, fmt.Sprintf("%x%s", Sum(c.tool, key), entrySuffix))
}

// checksum ends an entry. It covers the name too, so that no entry passes for another.
func checksum(name string, body []byte) []byte {
	h := sha256.New()
	h.Write([]byte(filepath.Base(name)))
	h.Write(body)
	return h.Sum(nil)
}

// markUsed saves an entry from being trimmed. Most hits need no write.
func markUsed(name string) {
	if info, err := os.Stat(name); err == nil && time.Since(info.ModTime()) > trimInterval {
		_ = os.Chtimes(name, time.Now(), time.Now())
	}
}
