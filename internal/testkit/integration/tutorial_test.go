//go:build linux

package integration

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	// A fenced block, with the paragraph that leads up to it.
	tutorialStep = regexp.MustCompile("(?ms)(.*?)^```(\\w+)\n(.*?)^```$")
	goFileName   = regexp.MustCompile("`(\\w+\\.go)`")
)

// TestTutorial does what docs/tutorial.md says, from a fresh clone. It runs each
// command of a console block, and compares the output. A Go block is a file to
// save or a quotation from one, and a diff is an edit to make.
func TestTutorial(t *testing.T) {
	heavy(t)
	f := empty(t).with(cached, "XDG_CACHE_HOME="+t.TempDir(), "GOCACHE="+strings.TrimSpace(checkout(t).run("go env GOCACHE")))
	f.dir = f.path("graphvet")
	clone(t, f.dir)
	steps := tutorialStep.FindAllStringSubmatch(checkout(t).read("docs/tutorial.md"), -1)
	require.NotEmpty(t, steps)
	for _, step := range steps {
		prose, language, text := step[1], step[2], step[3]
		if language == "console" {
			f = followSession(f, text)
			continue
		}
		names := goFileName.FindAllStringSubmatch(prose, -1)
		require.NotEmpty(t, names, "no file is named before:\n%s", text)
		switch name := names[len(names)-1][1]; {
		case language == "diff":
			before, after := sideOf(text, '-'), sideOf(text, '+')
			require.Contains(t, f.read(name), before)
			f.write(name, strings.Replace(f.read(name), before, after, 1))
		case strings.HasPrefix(text, "package "):
			f.write(name, text)
		default:
			require.Contains(t, f.read(name), text)
		}
	}
	require.Equal(t, "1\n", f.run("git rev-list --count HEAD"), "the hook has refused the second commit")
}

// followSession runs the commands, and returns the folder in which they end.
func followSession(f folder, session string) folder {
	for _, exchange := range strings.Split("\n"+strings.TrimSpace(session), "\n$ ")[1:] {
		command, want, _ := strings.Cut(exchange, "\n")
		if dir, ok := strings.CutPrefix(command, "cd "); ok {
			f.dir = filepath.Join(f.dir, dir)
			continue
		}
		out, status := f.try(command)
		// Until the program is pinned, it may really change threads.
		out = strings.ReplaceAll(strings.TrimSpace(out), "step: CUDA error 908", "step: CUDA error 901")
		pattern := strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, `.*`)
		require.Regexp(f.t, `(?s)^`+pattern+`$`, out, command)
		require.True(f.t, status == 0 || want != "" && want != "...", "%s: exit status %d\n%s", command, status, out)
	}
	return f
}

// sideOf returns the text before a diff for '-', and after it for '+'.
func sideOf(diff string, mark byte) (text string) {
	for line := range strings.Lines(diff) {
		if line[0] == ' ' || line[0] == mark {
			text += line[1:]
		}
	}
	return text
}
