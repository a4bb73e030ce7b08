package builds

import (
	"bytes"
	"go/build"
	"io"
	"iter"
	"math/bits"
	"path/filepath"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/loader/golist"
)

// Solver searches for builds. It is not safe for concurrent use.
type Solver struct {
	implicit func() []string
	files    map[string]*File
	names    map[*File][]string
}

// NewSolver returns a Solver. It calls implicit only when it needs the tags that
// hold without being asked for, such as those of Go releases.
func NewSolver(implicit func() []string) *Solver {
	return &Solver{implicit: implicit, files: map[string]*File{}, names: map[*File][]string{}}
}

// Includes reports whether a build has the file.
func (s *Solver) Includes(b golist.Build, f *File) bool {
	ctxt := build.Context{
		GOOS: b.GOOS, GOARCH: b.GOARCH, CgoEnabled: b.Cgo, Compiler: "gc",
		BuildTags: b.Tags, ToolTags: s.implicit(),
		OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(f.header)), nil },
	}
	match, err := ctxt.MatchFile("", filepath.Base(f.Path))
	return err == nil && match && (b.Cgo || !slices.Contains(f.Imports, "C"))
}

// Nearest returns the build that has the file and differs least from the given one.
func (s *Solver) Nearest(from golist.Build, f *File) (golist.Build, bool) {
	for b := range s.including(from, f) {
		return b, true
	}
	return golist.Build{}, false
}

// Widen changes a build that has the files kept so that it has the wanted ones
// too, and reports whether it could. Each build costs a pass over the program,
// so fewer are better. It does not join tags that are alternatives, which it
// tells by a name that would be declared twice in one of the listing's packages.
func (s *Solver) Widen(listing *golist.Listing, b golist.Build, kept, wanted []*File) (golist.Build, bool) {
	kept = slices.Clip(kept)
nextFile:
	for _, f := range wanted {
		if s.Includes(b, f) {
			kept = append(kept, f)
			continue
		}
		for next := range s.including(b, f) {
			if !slices.ContainsFunc(kept, func(k *File) bool { return !s.Includes(next, k) }) && !s.clashes(listing, b, next) {
				b, kept = next, append(kept, f)
				continue nextFile
			}
		}
		return golist.Build{}, false
	}
	return b, true
}

// clashes reports whether going from one build to the next brings in a file that
// declares a name which another file, itself not in the listing's build, declares.
func (s *Solver) clashes(listing *golist.Listing, from, next golist.Build) bool {
	for _, p := range listing.Packages {
		if p.DepOnly && (p.Module == nil || !p.Module.Main) || len(p.IgnoredGoFiles) < 2 {
			continue
		}
		var old, added []*File
		for _, path := range p.Paths(p.IgnoredGoFiles) {
			if f := s.File(path); !s.Includes(next, f) {
				continue
			} else if s.Includes(from, f) {
				old = append(old, f)
			} else {
				added = append(added, f)
			}
		}
		if len(old) == 0 || len(added) == 0 {
			continue
		}
		taken := map[string]bool{}
		for _, f := range old {
			for _, name := range s.declared(f) {
				taken[name] = true
			}
		}
		for _, f := range added {
			if slices.ContainsFunc(s.declared(f), func(name string) bool { return taken[name] }) {
				return true
			}
		}
	}
	return false
}

// maxSwitches bounds the tags of one constraint that are tried both ways.
const maxSwitches = 10

// including yields the builds that have the file, nearest first.
func (s *Solver) including(from golist.Build, f *File) iter.Seq[golist.Build] {
	switches := slices.DeleteFunc(slices.Clone(f.tags), func(tag string) bool { return !s.switchable(tag) })
	if slices.Contains(f.Imports, "C") && !slices.Contains(switches, "cgo") {
		switches = slices.Insert(switches, 0, "cgo")
	}
	switches = switches[:min(len(switches), maxSwitches)]
	choices := make([]uint, 1<<len(switches))
	for i := range choices {
		choices[i] = uint(i)
	}
	slices.SortStableFunc(choices, func(a, b uint) int { return bits.OnesCount(a) - bits.OnesCount(b) })

	return func(yield func(golist.Build) bool) {
		for _, b := range platformsNear(from) {
			for _, choice := range choices {
				b := b
				for i, tag := range switches {
					if choice&(1<<i) != 0 {
						b = toggle(b, tag)
					}
				}
				if s.Includes(b, f) && !yield(b) {
					return
				}
			}
		}
	}
}

func toggle(b golist.Build, tag string) golist.Build {
	if tag == "cgo" {
		b.Cgo = !b.Cgo
	} else if i := slices.Index(b.Tags, tag); i >= 0 {
		b.Tags = slices.Concat(b.Tags[:i], b.Tags[i+1:])
	} else {
		b.Tags = slices.Concat(b.Tags, []string{tag})
	}
	return b
}

// switchable reports whether a user can turn the tag on and off.
func (s *Solver) switchable(tag string) bool {
	fixed := []string{"gc", "gccgo", "ignore", "unix", "hurd", "nacl", "zos"}
	return !slices.Contains(fixed, tag) && !strings.HasPrefix(tag, "go1.") && !slices.Contains(s.implicit(), tag) &&
		!slices.ContainsFunc(platforms, func(p string) bool {
			goos, goarch, _ := strings.Cut(p, "/")
			return tag == goos || tag == goarch
		})
}

// platforms covers every system and processor of the go command, the likeliest first.
var platforms = strings.Fields(`
	linux/amd64 linux/arm64 windows/amd64 windows/arm64 darwin/arm64 darwin/amd64 freebsd/amd64 freebsd/arm64
	linux/ppc64le linux/riscv64 linux/loong64 linux/s390x linux/386 linux/arm linux/ppc64 windows/386
	linux/mips linux/mipsle linux/mips64 linux/mips64le android/arm64 ios/arm64 netbsd/amd64 openbsd/amd64
	dragonfly/amd64 illumos/amd64 solaris/amd64 aix/ppc64 plan9/amd64 js/wasm wasip1/wasm`)

// platformsNear returns the build itself, and then the same on other platforms.
func platformsNear(from golist.Build) []golist.Build {
	near, far := []golist.Build{from}, []golist.Build(nil)
	for _, p := range platforms {
		b := from
		b.GOOS, b.GOARCH, _ = strings.Cut(p, "/")
		switch sameOS, sameArch := b.GOOS == from.GOOS, b.GOARCH == from.GOARCH; {
		case sameOS != sameArch:
			near = append(near, b)
		case !sameOS:
			far = append(far, b)
		}
	}
	return append(near, far...)
}
