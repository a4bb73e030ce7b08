package loader

import (
	"encoding/json"
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/tools/txtar"

	"github.com/graphvet/graphvet/internal/checker"
)

var (
	seed  = flag.Uint64("seed", 1, "of the random edits")
	edits = flag.Int("edits", 150, "how many random edits to make; a twentieth of that under -short")
)

var choice = regexp.MustCompile(`(?s)«(.*?)¦(.*?)»`)

// A workspace is testdata/edits.txtar on disk, with the options to check it with.
type workspace struct {
	t       *testing.T
	dir     string
	cache   string
	files   []txtar.File
	toggles []*toggle
}

// A toggle is one edit, to a file or to the options.
type toggle struct {
	name   string
	option func(*Options)
	on     bool
}

func newWorkspace(t *testing.T) *workspace {
	for name, value := range map[string]string{"GOWORK": "off", "GOFLAGS": "", "GOPROXY": "off", "CGO_ENABLED": "1"} {
		t.Setenv(name, value)
	}
	archive, err := txtar.ParseFile("testdata/edits.txtar")
	require.NoError(t, err)
	w := &workspace{t: t, dir: t.TempDir(), cache: t.TempDir(), files: archive.Files}
	for _, f := range w.files {
		for _, text := range choice.FindAll(f.Data, -1) {
			w.toggles = append(w.toggles, &toggle{name: f.Name + " " + string(text)})
		}
	}
	w.toggles = append(w.toggles,
		&toggle{name: "-tags", option: func(o *Options) { o.Tags = []string{"fast"} }},
		&toggle{name: "-exclude-tags", option: func(o *Options) { o.ExcludeTags = []string{"fast"} }},
		&toggle{name: "-all-builds", option: func(o *Options) { o.AllBuilds = false }},
		&toggle{name: "-test", option: func(o *Options) { o.Tests = false }},
		&toggle{name: "-debug", option: func(o *Options) { o.Debug = checker.DebugIR }},
		&toggle{name: "inventory", option: func(o *Options) { o.Dependencies = true }},
		&toggle{name: "patterns", option: func(o *Options) { o.Patterns = []string{"./main", "./native"} }},
	)
	w.write()
	return w
}

// flip makes the first edit whose name has the text.
func (w *workspace) flip(text string) {
	i := slices.IndexFunc(w.toggles, func(t *toggle) bool { return strings.Contains(t.name, text) })
	w.toggles[i].on = !w.toggles[i].on
	w.write()
}

func (w *workspace) write() {
	next := w.toggles
	for _, f := range w.files {
		text := choice.ReplaceAllStringFunc(string(f.Data), func(text string) string {
			parts, on := choice.FindStringSubmatch(text), next[0].on
			if next = next[1:]; on {
				return parts[2]
			}
			return parts[1]
		})
		name := filepath.Join(w.dir, f.Name)
		if strings.TrimSpace(text) == "" {
			require.NoError(w.t, os.RemoveAll(name))
			continue
		}
		require.NoError(w.t, os.MkdirAll(filepath.Dir(name), 0o777))
		require.NoError(w.t, os.WriteFile(name, []byte(text), 0o666))
		// The time of a file tells nothing. It is in the future, or the go command would trust it.
		require.NoError(w.t, os.Chtimes(name, time.Time{}, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)))
	}
}

// run returns all of the report as text, and the steps that it took.
func (w *workspace) run(cache string) (report string, steps []string) {
	var mu sync.Mutex
	opts := Options{Dir: w.dir, Patterns: []string{"./..."}, Tests: true, AllBuilds: true, Cache: cache, Progress: func(step string) {
		mu.Lock()
		defer mu.Unlock()
		steps = append(steps, strings.Replace(step, "example.com/m/", "", 1))
	}}
	for _, t := range w.toggles {
		if t.on && t.option != nil {
			t.option(&opts)
		}
	}
	result, err := Run(w.t.Context(), opts)
	assert.NoError(w.t, err)
	text, err := json.MarshalIndent(result, "", " ")
	assert.NoError(w.t, err)
	return strings.NewReplacer("[]", "null", "{}", "null").Replace(string(text)), steps // an empty list and none are the same
}

// agree checks that the cache changes nothing, and returns the report.
func (w *workspace) agree(after string) string {
	want, _ := w.run("")
	got, _ := w.run(w.cache)
	require.Equal(w.t, want, got, "after %s", after)
	return want
}

func TestEachEditIsNoticed(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command some hundred times")
	}
	w := newWorkspace(t)
	before := w.agree("no edit")
	for _, toggle := range w.toggles {
		w.flip(toggle.name)
		assert.NotEqual(t, before, w.agree(toggle.name), "%s changes nothing, and so tests nothing", toggle.name)
		w.flip(toggle.name)
		undone, _ := w.run(w.cache)
		require.Equal(t, before, undone, "after undoing %s", toggle.name)
	}
}

func TestRandomEditsGiveWhatAnUncachedRunGives(t *testing.T) {
	w, random, count := newWorkspace(t), rand.New(rand.NewPCG(*seed, 0)), *edits
	if testing.Short() {
		count /= 20
	}
	for range count {
		var names []string
		for range 1 + random.IntN(2) {
			// Most edits are soon undone, or the module would always be broken and half left out.
			toggles := w.toggles
			if on := slices.DeleteFunc(slices.Clone(toggles), func(t *toggle) bool { return !t.on }); random.IntN(10) < len(on) {
				toggles = on
			}
			names = append(names, toggles[random.IntN(len(toggles))].name)
			w.flip(names[len(names)-1])
		}
		w.agree(strings.Join(names, " and "))
	}
}

func TestARerunDoesOnlyWhatAnEditCallsFor(t *testing.T) {
	w := newWorkspace(t)
	did := func(verb string) (packages []string) {
		_, steps := w.run(w.cache)
		for _, step := range steps {
			if path, ok := strings.CutPrefix(step, verb+" "); ok && !slices.Contains(packages, path) {
				packages = append(packages, path)
			}
		}
		return packages
	}
	assert.Subset(t, did("reading"), []string{"gpu", "app", "ops", "native"})
	_, steps := w.run(w.cache)
	assert.Equal(t, []string{"listing packages"}, steps)

	w.flip("s.Sync( )")
	assert.Equal(t, []string{"gpu"}, did("reading"), "a body")
	w.flip("native/shim.c")
	assert.Equal(t, []string{"native"}, did("reading"), "a shim")
	w.flip("modes/modes.go")
	assert.Subset(t, did("reading"), []string{"gpu", "app"}, "a declaration")
	w.flip("modes/modes.go")
	assert.Empty(t, did("checking"), "an edit that is undone")
}

func TestABadCacheChangesNothing(t *testing.T) {
	w := newWorkspace(t)
	want := w.agree("no edit")
	for name, damage := range map[string]func(data []byte) []byte{
		"cut short":   func(data []byte) []byte { return data[:len(data)/2] },
		"one bit off": func(data []byte) []byte { data[len(data)*2/3] ^= 1; return data },
	} {
		require.NoError(t, filepath.WalkDir(w.cache, func(path string, _ fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); len(data) > 0 {
				return os.WriteFile(path, damage(data), 0o666)
			}
			return err
		}))
		got, steps := w.run(w.cache)
		assert.Equal(t, want, got, name)
		assert.Contains(t, steps, "reading gpu", name)
	}
	_, steps := w.run(w.cache)
	assert.NotContains(t, steps, "reading gpu", "the cache has mended itself")

	got, _ := w.run(filepath.Join(w.dir, "go.mod", "cache"))
	assert.Equal(t, want, got, "a folder that cannot be made")
}

func TestRunsAtOnceShareACache(t *testing.T) {
	w := newWorkspace(t)
	want, _ := w.run("")
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			got, _ := w.run(w.cache)
			assert.Equal(t, want, got)
			return nil
		})
	}
	require.NoError(t, group.Wait())
	_, steps := w.run(w.cache)
	assert.Equal(t, []string{"listing packages"}, steps)
}
