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

	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/loader/golist"
)

// Config is what a Solver searches within.
type Config struct {
	Files disk.FS
	Base  golist.Build // the user's own
	// Excluded are tags, systems and processors that no build may add to the user's.
	Excluded []string
	// Implicit returns the tags that hold without being asked for, such as those
	// of Go releases. It is called only when they are needed.
	Implicit func() []string
}

// Solver searches for builds. It is not safe for concurrent use.
type Solver struct {
	Config
	heads    map[string]*File
	names    map[*File][]string
	clashing map[[2]string]bool // by the settings of two builds
}

// NewSolver returns a Solver.
func NewSolver(cfg Config) *Solver {
	return &Solver{Config: cfg, heads: map[string]*File{}, names: map[*File][]string{}, clashing: map[[2]string]bool{}}
}

// Includes reports whether a build has the file.
func (s *Solver) Includes(b golist.Build, f *File) bool {
	ctxt := build.Context{
		GOOS: b.GOOS, GOARCH: b.GOARCH, CgoEnabled: b.Cgo, Compiler: "gc",
		BuildTags: b.Tags, ToolTags: s.Implicit(),
		OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(f.header)), nil },
	}
	match, err := ctxt.MatchFile("", filepath.Base(f.Path))
	return err == nil && match && (b.Cgo || !slices.Contains(f.Imports, "C"))
}

// Nearest returns the build that has the file and differs least from the listing's.
// If the tags of that one are alternatives to the file's own, it starts from the
// user's build instead, and then from one without tags.
func (s *Solver) Nearest(listing *golist.Listing, f *File) (golist.Build, bool) {
	untagged := s.Base
	untagged.Tags = nil
	for _, from := range []golist.Build{listing.Build, s.Base, untagged} {
		if b, ok := s.first(from, f); ok && !s.clashes(listing, from, b) {
			return b, true
		}
	}
	return s.Own(f)
}

// Own returns the build that has the file and differs least from the user's.
func (s *Solver) Own(f *File) (golist.Build, bool) { return s.first(s.Base, f) }

func (s *Solver) first(from golist.Build, f *File) (golist.Build, bool) {
	for b := range s.including(from, f) {
		if s.allows(b) {
			return b, true
		}
	}
	return golist.Build{}, false
}

// IsExcluded reports whether some builds have the file, but only with an excluded tag.
func (s *Solver) IsExcluded(f *File) bool {
	excluded := false
	for b := range s.including(s.Base, f) {
		if excluded = !s.allows(b); !excluded {
			break
		}
	}
	return excluded
}

func (s *Solver) allows(b golist.Build) bool {
	return !slices.ContainsFunc(s.Excluded, func(tag string) bool { return b.Has(tag) && !s.Base.Has(tag) })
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
			if s.allows(next) && !slices.ContainsFunc(kept, func(k *File) bool { return !s.Includes(next, k) }) && !s.clashes(listing, b, next) {
				b, kept = next, append(kept, f)
				continue nextFile
			}
		}
		return golist.Build{}, false
	}
	return b, true
}

// clashes reports whether going from one build to the next brings in a file that
// declares a name which a file that stays, under tags of its own, declares too.
func (s *Solver) clashes(listing *golist.Listing, from, next golist.Build) bool {
	key := [2]string{from.Settings(s.Base), next.Settings(s.Base)}
	clash, known := s.clashing[key]
	if known || key[0] == key[1] {
		return clash
	}
	for _, p := range listing.Packages {
		if mine := !p.DepOnly || p.Module != nil && p.Module.Main; mine && len(p.IgnoredGoFiles) > 0 && s.clashesIn(p, from, next) {
			clash = true
			break
		}
	}
	s.clashing[key] = clash
	return clash
}

func (s *Solver) clashesIn(p *golist.Package, from, next golist.Build) bool {
	var stay, added []*File
	for _, path := range p.Paths(p.IgnoredGoFiles, p.GoFiles, p.CgoFiles, p.TestGoFiles, p.XTestGoFiles) {
		switch f := s.File(path); {
		case len(f.tags) == 0 || !s.Includes(next, f):
		case s.Includes(from, f):
			stay = append(stay, f)
		default:
			added = append(added, f)
		}
	}
	if len(added) == 0 {
		return false
	}
	taken := map[string]bool{}
	for _, f := range stay {
		for _, name := range s.declared(f) {
			taken[name] = true
		}
	}
	return slices.ContainsFunc(added, func(f *File) bool {
		return slices.ContainsFunc(s.declared(f), func(name string) bool { return taken[name] })
	})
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
	return !slices.Contains(fixed, tag) && !strings.HasPrefix(tag, "go1.") && !slices.Contains(s.Implicit(), tag) &&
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
