package watch

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/graphvet/graphvet/internal/rt/ledger"
)

// supervised is set if "graphvet test" or "graphvet run" started the process. All
// that they add to a build is an import of this package.
var supervised bool

func init() {
	dir := os.Getenv(ledger.DirVariable)
	if dir == "" {
		return
	}
	if err := watchFor(dir); err != nil {
		fmt.Fprintf(os.Stderr, "graphvet watch: %v: %v\n", ErrNotWatching, err)
	}
}

// watchFor watches until the process ends. The command does the rest: Go gives a
// library no way to act at exit.
func watchFor(dir string) error {
	book, settings, err := ledger.Join(dir)
	if err != nil {
		return err
	}
	options := Options{Halt: settings.Halt, Ignore: settings.Ignore, Deadline: settings.Deadline, Provoke: settings.Provoke, Possible: settings.Possible}
	if settings.TraceDir != "" {
		name := fmt.Sprintf("%s-%d.jsonl", filepath.Base(os.Args[0]), os.Getpid())
		options.Trace = &file{book: book, path: filepath.Join(settings.TraceDir, name)}
	}
	if settings.JSON != "" {
		options.JSON = &file{book: book, path: settings.JSON}
	}
	_, _ = start(options, book) // the ledger has the reason, if it fails
	supervised = true
	return nil
}

// file appends to a file, and tells the command if it cannot. Writes take turns.
type file struct {
	book *ledger.Writer
	path string
	out  *os.File
}

func (f *file) Write(p []byte) (n int, err error) {
	if f.out == nil {
		f.out, err = os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	}
	if err == nil {
		n, err = f.out.Write(p)
	}
	if err != nil {
		f.book.Failed(err)
	}
	return n, err
}
