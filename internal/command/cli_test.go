package command

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/report/baseline"
	"github.com/graphvet/graphvet/internal/loader"
)

func TestProgress(t *testing.T) {
	show := func(duration time.Duration) string {
		var out strings.Builder
		synctest.Test(t, func(*testing.T) {
			p := startProgress(&out, 24)
			p.set("reading a/very/long/path")
			time.Sleep(duration)
			p.stop()
		})
		return out.String()
	}
	assert.Empty(t, show(progressDelay/2))
	assert.Equal(t, eraseLine+"graphvet: 1s, reading a"+eraseLine, show(progressDelay+progressInterval/2))
}

func TestAFailedPackageIsAnErrorWhateverTheFlags(t *testing.T) {
	report := &loader.Report{Skipped: []loader.Skipped{
		{Kind: loader.Failed, Package: "p", Reason: "package not analysed: boom\x1b[2J"},
	}}
	var stdout, stderr strings.Builder
	assert.Equal(t, exitError, command{&stdout, &stderr}.account(&checkFlags{allowIncomplete: true}, report))
	assert.Contains(t, stderr.String(), "graphvet: p: package not analysed: boom")
	assert.NotContains(t, stderr.String(), "\x1b")

	require.NoError(t, writeVetJSON(&stdout, nil, report.Skipped))
	assert.JSONEq(t, `{"p": {"graphvet": {"error": "package not analysed: boom\u001b[2J"}}}`, stdout.String())
}

func TestManySkipsAreCounted(t *testing.T) {
	report := new(loader.Report)
	for i := range maxSkipsShown + 5 {
		report.Skipped = append(report.Skipped, loader.Skipped{Kind: loader.Broken, Pos: finding.Position{File: "a.go", Line: i + 1}, Reason: fmt.Sprint(i, ": broken")})
	}
	var stderr strings.Builder
	assert.Equal(t, exitIncomplete, command{stderr: &stderr}.account(new(checkFlags), report))
	assert.Equal(t, maxSkipsShown, strings.Count(stderr.String(), ": broken\n"))
	assert.Contains(t, stderr.String(), "and 5 more")
	assert.Contains(t, stderr.String(), fmt.Sprintf("incomplete in %d places", maxSkipsShown+5))
}

func TestSkipsAreSummedUpByCause(t *testing.T) {
	var skipped []loader.Skipped
	add := func(n int, kind loader.Kind, build, cause string) {
		for range n {
			at := finding.Position{File: "a.go", Line: len(skipped) + 1}
			skipped = append(skipped, loader.Skipped{Kind: kind, Pos: at, Build: build, Cause: cause, Reason: "lost: " + cause})
		}
	}
	add(2, loader.Broken, "", "few")
	add(10, loader.Broken, "-tags=a", "many")
	for i := range maxCauses {
		add(1, loader.Broken, "-tags=b", fmt.Sprint("rare ", i))
	}
	add(1000, loader.Broken, "-tags=b", "undefined: X")
	add(1, loader.NotUnderstood, "-tags=b", "C")
	var lines []string
	for _, s := range sumUp(skipped) {
		lines = append(lines, locate("", s))
	}
	assert.Equal(t, []string{
		"a.go:1: lost: few",
		"a.go:2: lost: few",
		"a.go:3: lost: many; the same in 9 more places (with -tags=a)",
		"a.go:18: the build with -tags=b has errors in 1005 places, which are understood only in part; the commonest, here and in 999 others: undefined: X",
		"a.go:1018: lost: C (with -tags=b)",
	}, lines)
}

func TestPossibleFindingsAreCountedLast(t *testing.T) {
	conclude := func(skipped []loader.Skipped, args ...string) (status int, stdout, stderr string) {
		f := new(checkFlags)
		require.NoError(t, f.parse(f.set(), append([]string{"-C", t.TempDir()}, args...)))
		result := &loader.Report{Skipped: skipped, Findings: []finding.Finding{
			{Rule: "capture-unsafe", Message: "may copy [capture-unsafe]", Possible: true},
			{Rule: "capture-probe", Message: "may wait [capture-probe]", Possible: true},
		}}
		var out, errs strings.Builder
		return command{&out, &errs}.conclude(f, result, new(baseline.Baseline)), out.String(), errs.String()
	}
	const last = "graphvet: 2 possible faults not shown; -possible lists them\n"
	for _, args := range []string{"-format=text", "-format=sarif", "-format=github", "-json", "-fix", "-diff", "-write-baseline=b.json"} {
		for want, skipped := range map[int][]loader.Skipped{exitClean: nil, exitIncomplete: {{Kind: loader.Broken}}, exitError: {{Kind: loader.Failed}}} {
			status, stdout, stderr := conclude(skipped, args)
			assert.Equal(t, want, status, args)
			assert.NotContains(t, stdout, "may copy", args)
			assert.True(t, strings.HasSuffix(stderr, last), "%s: %s", args, stderr)
		}
	}
	_, _, stderr := conclude(nil, "-disable=capture-probe")
	assert.Contains(t, stderr, "1 possible fault not shown")

	status, stdout, stderr := conclude(nil, "-possible")
	assert.Equal(t, exitFindings, status)
	assert.Contains(t, stdout, "may copy")
	assert.Empty(t, stderr)
}

func TestInventoryShowsWhatWasSeenOfACapture(t *testing.T) {
	at := func(line int) finding.Position { return finding.Position{File: "a.go", Line: line, Column: 2} }
	result := &loader.Report{Captures: []loader.Capture{
		{Package: "p", Capture: checker.Capture{
			Pos: at(1), Function: "Record", Mode: "global", Pinned: true, Ends: []finding.Position{at(5), at(7)},
			Followed: 12, Unfollowed: []checker.Unfollowed{{Pos: at(3), Reason: "step\x1b is not known"}},
		}},
		{Package: "p", Capture: checker.Capture{Pos: at(10), Function: "Open", Mode: "relaxed"}},
	}}
	var text strings.Builder
	require.NoError(t, writeInventory(&text, "", result))
	assert.Contains(t, text.String(), `Captures: 2
  a.go:1:2   Record  global mode   pinned
      ends at a.go:5:2
      ends at a.go:7:2
      12 functions followed inside it
      not followed at a.go:3:2: step\x1b is not known
  a.go:10:2  Open    relaxed mode  not pinned
      no end was found
      0 functions followed inside it
`)
	data, err := json.Marshal(newInventory(result).Captures)
	require.NoError(t, err)
	assert.JSONEq(t, `[{
		"package": "p", "file": "a.go", "line": 1, "column": 2, "function": "Record", "mode": "global", "pinned": true,
		"ends": [{"file": "a.go", "line": 5, "column": 2}, {"file": "a.go", "line": 7, "column": 2}],
		"followed": 12, "unfollowed": [{"file": "a.go", "line": 3, "column": 2, "reason": "step\u001b is not known"}]
	}, {
		"package": "p", "file": "a.go", "line": 10, "column": 2, "function": "Open", "mode": "relaxed", "pinned": false,
		"ends": [], "followed": 0, "unfollowed": []
	}]`, string(data))
}
