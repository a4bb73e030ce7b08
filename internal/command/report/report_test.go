package report

import (
	"bufio"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/finding"
)

// awkward is a file name that means something in each format.
const awkward = "a:b, 100%#\x1b[2J\n::error::.go"

// sample is a report from a module in a subfolder of its repository.
func sample(t *testing.T) Report {
	t.Helper()
	root := t.TempDir()
	dir := filepath.Join(root, "svc")
	require.NoError(t, os.Mkdir(dir, 0o777))
	run, odd := filepath.Join(dir, "run.go"), filepath.Join(dir, awkward)
	for name, text := range map[string]string{
		filepath.Join(root, ".git"): "gitdir: elsewhere",
		run:                         "package p\r\n\ts.Begin()\r\n\t\tlog(\"世😀\", flush(s))\r\n",
		odd:                         "\uFEFFs.Sync() // \x1b]0;title\a \u202e\xff",
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	}
	at := func(file string, line, column int) finding.Position {
		return finding.Position{File: file, Line: line, Column: column}
	}
	return Report{
		Dir: dir, Version: "v1.2.3",
		Findings: []finding.Finding{{
			Rule: "capture-probe", Package: "m/p", Function: "Run", Pos: at(run, 3, 18), Message: "waits for s [capture-probe]",
			Related: []finding.Related{
				{Role: finding.OtherSide, Pos: at(run, 2, 2), Message: "the capture of s[0] begins here"},
				{Role: finding.Start, Pos: at("/not here/dep.go", 7, 0), Message: "started here"},
				{Role: finding.Chain, Pos: at(odd, 1, 4), Message: "flush calls Sync"},
			},
		}, {
			Rule: "directive", Package: "m/p", Pos: at(odd, 1, 4), Message: "bad {0} [x](1) 5%\n::error::\x1b[0m [directive]",
		}},
		Gaps: []Gap{{Pos: at(run, 0, 0), Message: "left out"}, {Message: "no headers", Accepted: true}},
	}
}

func render(t *testing.T, format Format, r Report) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, Write(&out, format, r))
	return out.String()
}

func excerpts(t *testing.T, r Report, colour bool) string {
	t.Helper()
	var out strings.Builder
	w := bufio.NewWriter(&out)
	writeExcerpts(w, r, colour)
	require.NoError(t, w.Flush())
	return out.String()
}

func TestPipedTextIsOneLineAFinding(t *testing.T) {
	require.Equal(t, `run.go:3:18: waits for s [capture-probe]
a:b, 100%#\x1b[2J\n::error::.go:1:4: bad {0} [x](1) 5%\n::error::\x1b[0m [directive]
`, render(t, "", sample(t)))
}

func TestTerminal(t *testing.T) {
	const want = `run.go:3:18: waits for s [capture-probe]
    3 | log("世😀", flush(s))
      |             ^
        via a:b, 100%#\x1b[2J\n::error::.go:1:4: flush calls Sync
  run.go:2:2: the capture of s[0] begins here
    2 | s.Begin()
      | ^
  /not here/dep.go:7: started here

a:b, 100%#\x1b[2J\n::error::.go:1:4: bad {0} [x](1) 5%\n::error::\x1b[0m [directive]
    1 | s.Sync() // \x1b]0;title\a \u202e\xff
      | ^

For the cause and the fix: graphvet explain capture-probe
For the cause and the fix: graphvet explain directive
`
	r := sample(t)
	require.Equal(t, want, excerpts(t, r, false))
	coloured := excerpts(t, r, true)
	require.Contains(t, coloured, "\x1b[1;31m[capture-probe]\x1b[0m")
	require.Equal(t, want, regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured, ""))
}

func TestALongLineIsCutAroundItsMark(t *testing.T) {
	r := sample(t)
	r.Findings = r.Findings[:1]
	r.Findings[0].Pos.Line, r.Findings[0].Pos.Column = 1, 5001
	require.NoError(t, os.WriteFile(r.Findings[0].Pos.File, []byte(strings.Repeat("a", 5000)+"X"+strings.Repeat("b", 5000)), 0o666))
	lines := strings.Split(excerpts(t, r, false), "\n")
	require.Less(t, len(lines[1]), 200)
	require.Equal(t, strings.Index(lines[1], "X"), strings.Index(lines[2], "^"))
}

func TestGitHub(t *testing.T) {
	require.Equal(t, `::error file=svc/run.go,line=3,col=18,title=graphvet%3A capture-probe::svc/run.go:3:18: waits for s [capture-probe]`+
		`%0A  svc/run.go:2:2: the capture of s[0] begins here%0A  /not here/dep.go:7: started here`+
		`%0A  svc/a:b, 100%25#\x1b[2J\n::error::.go:1:4: flush calls Sync
::warning file=svc/a%3Ab%2C 100%25#\x1b[2J%0A%3A%3Aerror%3A%3A.go,line=1,col=4,title=graphvet%3A directive::`+
		`svc/a:b, 100%25#\x1b[2J\n::error::.go:1:4: bad {0} [x](1) 5%25\n::error::\x1b[0m [directive]
::error file=svc/run.go,title=graphvet%3A not analysed::left out
::warning title=graphvet%3A not analysed::no headers
`, render(t, GitHub, sample(t)))
}

func TestPossibleFindings(t *testing.T) {
	r := Report{Dir: "/m"}
	for i, call := range []string{"cudaMemcpy", "", "certain", "cudaFree", "cudaMemcpy"} {
		r.Findings = append(r.Findings, finding.Finding{
			Rule: "capture-unsafe", Pos: finding.Position{File: "/m/a.go", Line: i + 1}, Message: "text [capture-unsafe]", Call: call, Possible: call != "certain",
		})
	}
	const want = `a.go:3: text [capture-unsafe]
# possible faults that end in cudaFree: 1
a.go:4: text [capture-unsafe]
# possible faults that end in cudaMemcpy: 2
a.go:1: text [capture-unsafe]
a.go:5: text [capture-unsafe]
# possible faults that end in no one call: 1
a.go:2: text [capture-unsafe]
`
	require.Equal(t, want, render(t, Text, r))
	require.Equal(t, want+"For the cause and the fix: graphvet explain capture-unsafe\n", strings.ReplaceAll(excerpts(t, r, false), "\n\n", "\n"))
	require.Equal(t, []string{"::error", "::notice", "::notice", "::notice", "::notice"}, regexp.MustCompile(`(?m)^::\w+`).FindAllString(render(t, GitHub, r), -1))
	results := sarifRun(t, r).Results
	require.Equal(t, []level{levelNote, levelError}, []level{results[1].Level, results[2].Level})
}
