package watch

import (
	"bytes"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/module"
)

func TestParse(t *testing.T) {
	for _, c := range []struct{ line, packages, before, after string }{
		{"test", "", "", ""},
		{"test -run X -v ./a ./b -count 2", "./a ./b", "-run X -v ./a ./b", "-count 2"},
		{"test ./a -watch.halt -short", "./a", "./a", "-short"},
		{"test -watch.json f ./a", "./a", "./a", ""},
		{"test ./a -model big", "./a", "./a", "-model big"},
		{"test -model big", "", "", "-model big"},
		{"test -test.run X ./a", "./a", "-test.run X ./a", ""},
		{"test ./a -args -watch.halt -h", "./a", "./a", "-args -watch.halt -h"},
		{"test -C . -mod=mod -exec e ./a", "./a", "./a", ""},
		{"run -tags x ./a b -watch.halt", "./a", "-tags x ./a", "b -watch.halt"},
		{"run a.go b.go c -h", "a.go b.go", "a.go b.go", "c -h"},
		{"run . in.go", ".", ".", "in.go"},
		{"run -o out --race .", ".", "--race .", ""},
	} {
		var a arguments
		words := strings.Fields(c.line)
		require.NoError(t, a.parse(words[0], words[1:]), c.line)
		assert.Equal(t, []string{c.packages, c.before, c.after},
			[]string{strings.Join(a.packages, " "), strings.Join(a.before, " "), strings.Join(a.after, " ")}, c.line)
	}
}

func TestWatchFlags(t *testing.T) {
	var a arguments
	require.NoError(t, a.parse("test", strings.Fields("-watch.deadline 5s -watch.ignore=graph-race,stream-writer:pool -watch.ignore capture-leak")))
	assert.Equal(t, 5*time.Second, a.settings.Deadline)
	assert.Equal(t, []string{"graph-race", "stream-writer:pool", "capture-leak"}, a.settings.Ignore)

	require.NoError(t, a.parse("test", []string{"-watch.deadline=0", "-tags=mine"}))
	assert.Negative(t, a.settings.Deadline)
	require.NoError(t, a.inherit("-tags=theirs -mod=mod -mod=vendor -cover"))
	assert.Equal(t, "mine", a.seen["tags"])
	assert.Equal(t, "vendor", a.taken["mod"])
	assert.True(t, a.has("cover"))
}

func TestUsage(t *testing.T) {
	for _, c := range []struct {
		line, want string
		status     int
	}{
		{"test -h", "-watch.deadline", 0},
		{"run -help", "usage: graphvet run", 0},
		{"run", "name the package", 2},
		{"test -run", "-run needs a value", 2},
		{"test -watch.nope", "-watch.nope", 2},
		{"test -watch.deadline=soon", "soon", 2},
		{"test -watch.ignore=races", "the rules are graph-race, ", 2},
		{"test -watch.json=/no/such/dir/f", "-watch.json: open /no/such/dir/f", 1},
		{"test -C /no/such/dir", "/no/such/dir", 1},
	} {
		var out bytes.Buffer
		words := strings.Fields(c.line)
		assert.Equal(t, c.status, Main(words[0], words[1:], &out, &out), c.line)
		assert.Contains(t, out.String(), c.want, c.line)
	}
}

func TestQuoting(t *testing.T) {
	words := []string{"/a b/graphvet", "it's", `say "x"`, "plain"}
	joined, err := joinQuoted(words)
	require.NoError(t, err)
	split, err := splitQuoted(joined + " bare\tword")
	require.NoError(t, err)
	assert.Equal(t, append(words, "bare", "word"), split)

	_, err = joinQuoted([]string{`'"`})
	require.Error(t, err)
	_, err = splitQuoted(`a "b`)
	require.Error(t, err)
}

// A flag that a later Go adds would have its value taken for a package.
func TestKnowsTheGoCommandsFlags(t *testing.T) {
	listed := regexp.MustCompile(`(?m)^\t-(\w+)( \S+)?`)
	for _, topic := range []string{"build", "test", "testflag"} {
		help, err := exec.Command("go", "help", topic).Output()
		require.NoError(t, err)
		flags := listed.FindAllStringSubmatch(string(help), -1)
		require.NotEmpty(t, flags)
		for _, m := range flags {
			want := valueFlags
			if m[2] == "" {
				want = append(slices.Clone(boolFlags), "args")
			}
			assert.Contains(t, want, m[1])
		}
	}
}

func TestCopiesAllThatTheWatcherImports(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", module.Path+watchPackage).Output()
	require.NoError(t, err)
	var imported []string
	for pkg := range strings.FieldsSeq(string(out)) {
		if !strings.HasPrefix(pkg, puregoModule) {
			imported = append(imported, strings.TrimPrefix(pkg, module.Path+"/"))
		}
	}
	assert.ElementsMatch(t, copiedPackages, imported)
}
