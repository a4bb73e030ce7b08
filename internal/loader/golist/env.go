package golist

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/disk"
)

// env is the output of go env.
type env struct {
	GOOS, GOARCH, GOFLAGS, GOMOD, GOROOT, GOWORK, GOVERSION string
	Cgo                                                     string `json:"CGO_ENABLED"`
}

func (l *Lister) readEnv(ctx context.Context) error {
	out, err := l.goCommand(ctx, nil, "env", "-json", "GOOS", "GOARCH", "GOFLAGS", "GOMOD", "GOROOT", "GOWORK", "GOVERSION", "CGO_ENABLED")
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, &l.env); err != nil {
		return fmt.Errorf("reading the output of go env: %w", err)
	}
	if l.Overlay, err = readOverlay(l.dir, l.goFlag("overlay")); err != nil {
		return err
	}
	if l.env.GOMOD == os.DevNull && !l.inWorkspace() && slices.ContainsFunc(l.patterns, isFolder) {
		return fmt.Errorf("no go.mod in %s or above it; run graphvet inside a module, name one with -C, or make one with \"go mod init\"", l.dir)
	}
	return nil
}

func (l *Lister) inWorkspace() bool { return l.env.GOWORK != "" && l.env.GOWORK != "off" }

// IsStandard reports whether an import path is "C" or of the standard library.
func (l *Lister) IsStandard(path string) bool {
	_, err := os.Stat(filepath.Join(l.env.GOROOT, "src", filepath.FromSlash(path)))
	return err == nil || path == "C"
}

// goFlag returns the last value that GOFLAGS gives to a flag, or "".
func (l *Lister) goFlag(name string) (value string) {
	flag := regexp.MustCompile(`(?:^|\s)(?:--?` + name + `=(\S*)|['"]--?` + name + `=([^'"]*))`)
	for _, m := range flag.FindAllStringSubmatch(l.env.GOFLAGS, -1) {
		value = m[1] + m[2]
	}
	return value
}

// readOverlay reads the file that -overlay names, if it names one. As for the
// go command, all names are relative to the folder that it runs in.
func readOverlay(dir, name string) (disk.Overlay, error) {
	if name == "" {
		return nil, nil
	}
	var file struct{ Replace map[string]string }
	data, err := os.ReadFile(absolute(dir, name))
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the overlay %s that GOFLAGS names: %w", name, disk.Cause(err))
	}
	overlay := disk.Overlay{}
	for from, to := range file.Replace {
		if to != "" {
			to = absolute(dir, to)
		}
		overlay[absolute(dir, from)] = to
	}
	return overlay, nil
}

// Default returns the build that the user's environment selects.
func (l *Lister) Default() Build {
	b := Build{GOOS: l.env.GOOS, GOARCH: l.env.GOARCH, Cgo: l.env.Cgo == "1"}
	if tags := l.goFlag("tags"); tags != "" {
		b.Tags = SplitTags(tags)
	}
	return b
}

// ImplicitTags returns the tags that hold without being asked for: those of Go
// releases, of experiments and of the processor's level.
func (l *Lister) ImplicitTags(ctx context.Context) ([]string, error) {
	const format = `{{join context.ReleaseTags " "}} {{join context.ToolTags " "}}`
	out, err := l.query(ctx, nil, "list", "-e", "-find", "-f", format, "unsafe")
	return strings.Fields(string(out)), err
}

// NewerToolchain returns an error if the go command, and so the standard
// library, is of a later release than this program can be sure to read.
func (l *Lister) NewerToolchain() error {
	return TooNew("the go command is", l.env.GOVERSION)
}

// TooNew returns an error if a Go version, such as "go1.26.2", is of a later
// language release than this program's. The subject starts the message.
func TooNew(subject, goVersion string) error {
	theirs, ours := language(goVersion), language(runtime.Version())
	if theirs == "" || ours == "" || version.Compare(theirs, ours) <= 0 {
		return nil
	}
	return fmt.Errorf("%s %s, but graphvet was built with %s; install graphvet again with %s or later", subject, theirs, ours, theirs)
}

var release = regexp.MustCompile(`go1\.\d+`)

func language(goVersion string) string { return release.FindString(goVersion) }

var needsToolchain = regexp.MustCompile(`(\S+) requires go >= (\S+) \(running go ([^;)]+)`)

// explain shortens what the go command wrote before it failed.
func explain(stderr string) error {
	if m := needsToolchain.FindStringSubmatch(stderr); m != nil {
		return fmt.Errorf("%s requires Go %s, but the go command is %s; install that release or set GOTOOLCHAIN=auto, then install graphvet again with it", m[1], m[2], m[3])
	}
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(stderr), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "go: downloading ")
	})
	return errors.New(strings.Join(lines, "\n"))
}
