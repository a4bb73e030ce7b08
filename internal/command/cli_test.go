package command

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/finding"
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

	require.NoError(t, writeVetJSON(&stdout, report))
	assert.JSONEq(t, `{"p": {"graphvet": {"error": "package not analysed: boom\u001b[2J"}}}`, stdout.String())
}

func TestManySkipsAreCounted(t *testing.T) {
	report := new(loader.Report)
	for i := range maxSkipsShown + 5 {
		report.Skipped = append(report.Skipped, loader.Skipped{Kind: loader.Broken, Pos: finding.Position{File: "a.go", Line: i + 1}, Reason: "broken"})
	}
	var stderr strings.Builder
	assert.Equal(t, exitIncomplete, command{stderr: &stderr}.account(new(checkFlags), report))
	assert.Equal(t, maxSkipsShown, strings.Count(stderr.String(), ": broken\n"))
	assert.Contains(t, stderr.String(), "and 5 more")
	assert.Contains(t, stderr.String(), fmt.Sprintf("incomplete in %d places", maxSkipsShown+5))
}

func TestGCPercent(t *testing.T) {
	for megabytes, want := range map[int64]int{0: 3300, 128: 200, 350: 100, 400: 75, 500: 50, 8000: 50} {
		assert.Equal(t, want, gcPercent(megabytes<<20), megabytes)
	}
}
