package patch_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/patch"
)

const faulty = `package p

func f(s, t Stream) {
	s.Begin()
	t.Begin()
	if failed {
		return
	}
	t.End()
	s.End()
}

func g(s Stream) {
	s.Begin()
	s.End()
}
`

const fixed = `package p

import "runtime"

func f(s, t Stream) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s.Begin()
	t.Begin()
	if failed {
		s.End()
		t.End()
		return
	}
	t.End()
	s.End()
}

func g(s Stream) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s.Begin()
	s.End()
}
`

func remedy(file string, kind finding.RemedyKind, begin, end, ret int) finding.Finding {
	at := func(line int) finding.Position { return finding.Position{File: file, Line: line} }
	return finding.Finding{Pos: at(begin), Remedy: &finding.Remedy{Kind: kind, Begin: at(begin), End: at(end), Returns: []finding.Position{at(ret)}}}
}

func plan(t *testing.T, name, src string) patch.Change {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(file, []byte(src), 0o600))
	noFix := []finding.Finding{{Pos: finding.Position{File: "gone.go"}}, remedy("gone.go", finding.PinThread, 4, 10, 0), remedy(file, finding.PinThread, 1, 2, 0)}
	changes, unfixed := patch.Plan(append([]finding.Finding{
		remedy(file, finding.PinThread, 4, 10, 0), remedy(file, finding.PinThread, 5, 9, 0), remedy(file, finding.PinThread, 14, 15, 0),
		remedy(file, finding.EndBeforeReturn, 4, 10, 7), remedy(file, finding.EndBeforeReturn, 5, 9, 7),
	}, noFix...))
	require.Equal(t, noFix, unfixed)
	require.Len(t, changes, 1)
	require.Len(t, changes[0].Fixed, 5)
	requireHolds(t, file, src)
	return changes[0]
}

func requireHolds(t *testing.T, file, want string) {
	t.Helper()
	got, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

func TestFixesOfOneFileAreMerged(t *testing.T) {
	change := plan(t, "a.go", faulty)
	require.NoError(t, change.Write())
	requireHolds(t, change.File, fixed)
}

func TestGitAppliesTheDiff(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	for name, lineEnd := range map[string]string{"a.go": "\n", "a b.go": "\r\n", "a\n\"é\x1b.go": "\n"} {
		change := plan(t, name, strings.ReplaceAll(faulty, "\n", lineEnd))
		cmd := exec.Command("git", "apply")
		cmd.Dir = filepath.Dir(change.File)
		cmd.Stdin = strings.NewReader(change.Diff(cmd.Dir))
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		requireHolds(t, change.File, strings.ReplaceAll(fixed, "\n", lineEnd))
	}
}

func TestAFileThatChangedMeanwhileIsKept(t *testing.T) {
	change := plan(t, "a.go", faulty)
	require.NoError(t, os.WriteFile(change.File, []byte("new work"), 0o600))
	require.ErrorContains(t, change.Write(), "changed while graphvet ran")
	requireHolds(t, change.File, "new work")
}

func TestOfTwoFixesThatCollideOneIsMade(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.go")
	src := strings.Replace(faulty, "\t\treturn\n", "\t\tprintln() // one\n\t\treturn    // two\n", 1)
	require.NoError(t, os.WriteFile(file, []byte(src), 0o600))
	second := remedy(file, finding.EndBeforeReturn, 5, 10, 8)
	changes, unfixed := patch.Plan([]finding.Finding{remedy(file, finding.EndBeforeReturn, 4, 11, 8), second})
	require.Equal(t, []finding.Finding{second}, unfixed)
	require.Contains(t, string(changes[0].New), "// one\n\t\ts.End()\n\t\treturn // two\n\t}")
}
