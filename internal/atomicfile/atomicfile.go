// Package atomicfile replaces files so that a reader, or a crash, finds either
// the old content or the new.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the named file by one that holds data. It follows symbolic
// links, and keeps the permissions, the owner and the hard links of a file that
// exists; a new one gets perm, less the umask.
//
// A file with other links, or whose owner cannot be given to a new file, has to
// be written in place. That alone is not atomic.
func Write(name string, data []byte, perm fs.FileMode) error {
	if err := write(name, data, perm); err != nil {
		// The name of the temporary file would only confuse.
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return fmt.Errorf("cannot write %s: %w", name, err)
	}
	return nil
}

func write(name string, data []byte, perm fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	old, err := os.Stat(name)
	if err == nil && !old.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	// Unlike os.CreateTemp, this leaves a new file's permissions to the umask.
	temp, err := os.OpenFile(filepath.Join(filepath.Dir(name), ".graphvet-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if old != nil {
		if !canStandIn(temp, old) {
			return overwrite(name, data)
		}
		if err := temp.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if _, err := temp.Write(data); err != nil {
		return err
	}
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), name)
}

// overwrite writes a file in place. It claims the room first, so that a full disk loses nothing.
func overwrite(name string, data []byte) error {
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if _, err := f.Write(data[min(size, int64(len(data))):]); err != nil {
		return errors.Join(err, f.Truncate(size))
	}
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	return errors.Join(f.Truncate(int64(len(data))), f.Sync(), f.Close())
}
