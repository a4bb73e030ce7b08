// Package disk reads source files: regular ones of a bearable size, in whatever
// encoding they were saved, and as an overlay replaces them.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxSize is the size, in bytes, past which a file is refused.
const MaxSize = 64 << 20

// ErrTooLarge is the cause of that refusal.
var ErrTooLarge = fmt.Errorf("it is larger than %d MB, the most that graphvet reads", MaxSize>>20)

// FS is where sources are read. Names are absolute. The error for what is not
// there matches fs.ErrNotExist.
type FS interface {
	ReadFile(name string) ([]byte, error)
	// ReadDir returns the sorted names in a folder. That of a folder, or of a
	// link to one, ends in a slash.
	ReadDir(dir string) ([]string, error)
}

// Overlay is the file system with some files replaced, as by the go command's
// -overlay flag. It maps a file to the one to read in its place, or to "" if it
// is deleted. The nil Overlay is the file system as it is.
type Overlay map[string]string

// ReadFile never waits for a pipe or a device, which a link can name.
func (o Overlay) ReadFile(name string) ([]byte, error) {
	if other, replaced := o[name]; replaced && other == "" {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	} else if replaced {
		name = other
	}
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "read", Path: name, Err: errors.New("it is not a regular file")}
	case info.Size() > MaxSize:
		return nil, &fs.PathError{Op: "read", Path: name, Err: ErrTooLarge}
	}
	return os.ReadFile(name)
}

// ReadDir implements FS.
func (o Overlay) ReadDir(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, e := range entries {
		path, isDir := filepath.Join(dir, e.Name()), e.IsDir()
		if _, replaced := o[path]; replaced {
			continue
		}
		if e.Type()&fs.ModeSymlink != 0 {
			info, err := os.Stat(path)
			isDir = err == nil && info.IsDir()
		}
		if isDir {
			names = append(names, e.Name()+"/")
		} else {
			names = append(names, e.Name())
		}
	}
	for path, other := range o {
		if rest, below := strings.CutPrefix(path, dir+string(filepath.Separator)); below && other != "" {
			names = append(names, strings.SplitAfter(filepath.ToSlash(rest), "/")[0])
			if errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Cause returns what went wrong with a file, without its name.
func Cause(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return path.Err
	}
	return err
}
