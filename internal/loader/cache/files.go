package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/checker/disk"
)

// Sum returns the digest of a list of strings.
func Sum(parts ...string) string {
	var data []byte
	for _, part := range parts {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	return SumBytes(data)
}

// SumBytes returns the digest of some data.
func SumBytes(data []byte) string {
	sum := sha256.Sum256(data)
	return string(sum[:])
}

// Files is a disk.FS that notes the digest of all that is read from it. That a
// file is missing or cannot be read is noted too.
type Files struct {
	files    disk.FS
	mu       sync.Mutex
	seen     map[path]string
	unsteady atomic.Bool // something has read in two ways
}

type path struct {
	name   string
	folder bool
}

// An input is a file or a folder, as it was.
type input struct {
	Name   string
	Folder bool
	Digest string
}

// Record starts to note what is read from files.
func Record(files disk.FS) *Files { return &Files{files: files, seen: map[path]string{}} }

// ReadFile implements disk.FS.
func (f *Files) ReadFile(name string) ([]byte, error) {
	data, err := f.files.ReadFile(name)
	f.note(path{name, false}, SumBytes(data), err)
	return data, err
}

// ReadDir implements disk.FS.
func (f *Files) ReadDir(dir string) ([]string, error) {
	names, err := f.files.ReadDir(dir)
	f.note(path{dir, true}, Sum(names...), err)
	return names, err
}

func (f *Files) note(p path, digest string, err error) {
	if err != nil {
		digest = Sum(digest, fmt.Sprint(err))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if first, ok := f.seen[p]; !ok {
		f.seen[p] = digest
	} else if first != digest {
		f.unsteady.Store(true)
	}
}

// Digest returns the digest of a file, as it was first read.
func (f *Files) Digest(name string) string { return f.digest(path{name, false}) }

func (f *Files) digest(p path) string {
	lookup := func() string {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.seen[p]
	}
	switch {
	case lookup() != "":
	case p.folder:
		_, _ = f.ReadDir(p.name)
	default:
		_, _ = f.ReadFile(p.name)
	}
	return lookup()
}

func (f *Files) inputs() []input {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	list := make([]input, 0, len(f.seen))
	for p, digest := range f.seen {
		list = append(list, input{p.name, p.folder, digest})
	}
	return list
}

func (f *Files) unchanged(inputs []input) bool {
	return !slices.ContainsFunc(inputs, func(in input) bool { return f.digest(path{in.Name, in.Folder}) != in.Digest })
}
