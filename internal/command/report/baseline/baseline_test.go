package baseline_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/report/baseline"
)

const recorded = `{
  "graphvet-baseline": 1,
  "findings": [
    {"package":"m/p","function":"Run","rule":"capture-probe","code":"ok := s.Query(\"é // <\") == nil"},
    {"package":"m/p","function":"Run","rule":"capture-probe","code":"s.Sync()"}
  ]
}
`

const query = `ok := s.Query("é // <") == nil`

func save(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	return name
}

func load(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

// probes returns a finding for each line of src that uses s.
func probes(t *testing.T, src string) []finding.Finding {
	t.Helper()
	name := save(t, src)
	var findings []finding.Finding
	for i, line := range strings.Split(src, "\n") {
		if strings.Contains(line, "s.") {
			at := finding.Position{File: name, Line: i + 1, Column: 1}
			findings = append(findings, finding.Finding{Rule: "capture-probe", Package: "m/p", Function: "Run", Pos: at, Message: at.String()})
		}
	}
	return findings
}

func TestWrite(t *testing.T) {
	name := filepath.Join(t.TempDir(), "baseline.json")
	require.NoError(t, baseline.Write(name, probes(t, "\ts.Sync() // why\n\t"+query), nil))
	require.Equal(t, recorded, load(t, name))

	require.NoError(t, baseline.Write(name, nil, func(pkg, _ string) bool { return pkg == "m/other" }))
	require.Equal(t, recorded, load(t, name), "a run on one package keeps the entries of others")

	require.NoError(t, baseline.Write(name, nil, nil))
	empty, err := baseline.Read(name)
	require.NoError(t, err)
	fresh, _ := empty.Filter(probes(t, "s.Sync()"), nil)
	require.Len(t, fresh, 1)
}

func TestWriteReplacesNoOtherFile(t *testing.T) {
	for _, text := range []string{"package main\n", `{"name": "app"}`, recorded[:60]} {
		name := save(t, text)
		require.ErrorContains(t, baseline.Write(name, nil, nil), "left as it is")
		require.Equal(t, text, load(t, name))
	}
}

func TestFilter(t *testing.T) {
	b, err := baseline.Read(save(t, recorded))
	require.NoError(t, err)

	moved := probes(t, "\n\n\t\t"+strings.Replace(query, " == ", "==", 1)+" // new remark\r\n\r\n  s.Sync()\r\n")
	fresh, stale := b.Filter(moved, nil)
	require.Empty(t, fresh)
	require.Zero(t, stale)

	twice := probes(t, "s.Sync()\ns.Sync()")
	fresh, stale = b.Filter(twice, nil)
	require.Equal(t, twice[1:], fresh)
	require.Equal(t, 1, stale)

	others := probes(t, "s.Sync()\ns.Sync()\ns.Sync()")
	others[0].Rule, others[1].Function, others[2].Package = "capture-unsafe", "Other", "m/q"
	fresh, stale = b.Filter(others, func(pkg, _ string) bool { return pkg != "m/p" })
	require.Equal(t, others, fresh)
	require.Zero(t, stale)
}

func TestReadsTheSameHoweverItWasSaved(t *testing.T) {
	wide := func(order binary.AppendByteOrder) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\uFEFF" + recorded)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	want, err := baseline.Read(save(t, recorded))
	require.NoError(t, err)
	for _, text := range []string{
		"\uFEFF" + recorded, strings.ReplaceAll(recorded, "\n", "\r\n"), "\n " + strings.ReplaceAll(recorded, "\n", ""),
		wide(binary.LittleEndian), wide(binary.BigEndian), strings.ReplaceAll(recorded, `"rule":`, `"note": [1], "rule" : `),
	} {
		got, err := baseline.Read(save(t, text))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestDamageIsNamedWithItsPlace(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(recorded, old, with, 1) }
	for text, want := range map[string]string{
		"":                                       ":1:1: damaged baseline: the file is empty",
		recorded[:70]:                            ":4:26: damaged baseline: unexpected end",
		recorded + "x":                           ":8:1: damaged baseline: invalid character 'x'",
		"[]":                                     ":1:1: damaged baseline: an object is needed",
		edit("    {", "<<<<<<< HEAD\n    {"):     ":4:1: damaged baseline: a merge conflict",
		edit("},\n", "}\r\n"):                    ":5:5: damaged baseline: invalid character '{'",
		edit("é", "\xe9"):                        ":4:86: damaged baseline: the text is not UTF-8",
		edit("graphvet-baseline", "version"):     ":1:1: not a graphvet baseline",
		edit(": 1,", ": 2,"):                     ":2:24: the baseline has format version 2, and this graphvet reads version 1",
		edit(": 1,", `: "1",`):                   ":2:24: damaged baseline: the format version",
		edit("findings", "finding"):              `:1:1: damaged baseline: "findings" must be a list`,
		edit(`"function":"Run",`, ""):            `:4:5: damaged baseline: the entry has no "function"`,
		edit(`"Run"`, "null"):                    `:4:33: damaged baseline: "function" must be a string`,
		edit(`"function":"Run"`, `"package":""`): `:4:32: damaged baseline: "package" is given twice`,
		edit("capture-probe", "probe"):           `:4:46: unknown rule "probe"; the rules are graph-race,`,
	} {
		name := save(t, text)
		_, err := baseline.Read(name)
		require.ErrorContains(t, err, name+want)
	}
	_, err := baseline.Read(filepath.Join(t.TempDir(), "missing.json"))
	require.ErrorContains(t, err, "-write-baseline")
}
