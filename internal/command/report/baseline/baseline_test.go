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

func write(t *testing.T, name string, run baseline.Run, addPossible bool) []finding.Finding {
	t.Helper()
	recorded, err := baseline.Write(name, run, addPossible)
	require.NoError(t, err)
	return recorded
}

func filter(t *testing.T, name string, findings ...finding.Finding) (fresh []finding.Finding, stale int) {
	t.Helper()
	b, err := baseline.Read(name)
	require.NoError(t, err)
	return b.Filter(baseline.Run{Findings: findings})
}

func TestPossibleFindings(t *testing.T) {
	name := filepath.Join(t.TempDir(), "baseline.json")
	all := probes(t, "s.Sync()\ns.Copy()\ns.Free()\ns.Wait()")
	for i := range all[1:] {
		all[1+i].Possible = true
	}
	certain, kept, gone, added := all[0], all[1], all[2], all[3]
	require.Len(t, write(t, name, baseline.Run{Findings: all[:3]}, true), 3)
	require.Contains(t, load(t, name), `"code":"s.Copy()","possible":true}`)

	now := []finding.Finding{certain, kept, added}
	require.Equal(t, now[:2], write(t, name, baseline.Run{Findings: now}, false))
	fresh, stale := filter(t, name, all...)
	require.Equal(t, []finding.Finding{gone, added}, fresh)
	require.Zero(t, stale)

	certain.Possible, kept.Possible = true, false
	fresh, stale = filter(t, name, certain, kept)
	require.Equal(t, []finding.Finding{kept}, fresh, "a fault that has become certain is new, and one that has become possible is not")
	require.Equal(t, 1, stale)
}

func TestAnEntryFollowsItsFindingAlongTheCalls(t *testing.T) {
	name := save(t, recorded)
	at := probes(t, "s.Sync()\ns.Other()\ns.Deep()")
	route := func(f finding.Finding) finding.Route {
		return finding.Route{{Package: f.Package, Function: f.Function, Pos: f.Pos}}
	}
	deep := at[2]
	deep.Rule, deep.Akin, deep.Routes = "capture-unsafe", "capture-probe", []finding.Route{route(at[0])}
	for _, deep.Possible = range []bool{false, true} {
		fresh, stale := filter(t, name, deep)
		require.Empty(t, fresh)
		require.Equal(t, 1, stale)
	}

	deep.Routes = append(deep.Routes, route(at[1]))
	fresh, _ := filter(t, name, deep)
	require.Len(t, fresh, 1, "a second capture reaches it")
}

func TestWrite(t *testing.T) {
	name := filepath.Join(t.TempDir(), "baseline.json")
	write(t, name, baseline.Run{Findings: probes(t, "\ts.Sync() // why\n\t"+query)}, false)
	require.Equal(t, recorded, load(t, name))

	write(t, name, baseline.Run{Findings: probes(t, "s.Sync()"), Checked: func(pkg, _ string) bool { return pkg == "m/other" }}, false)
	require.Equal(t, recorded, load(t, name), "entries that a run does not cover are kept, once")

	write(t, name, baseline.Run{}, false)
	empty, err := baseline.Read(name)
	require.NoError(t, err)
	fresh, _ := empty.Filter(baseline.Run{Findings: probes(t, "s.Sync()")})
	require.Len(t, fresh, 1)
}

func TestWriteReplacesNoOtherFile(t *testing.T) {
	for _, text := range []string{"package main\n", `{"name": "app"}`, recorded[:60]} {
		name := save(t, text)
		_, err := baseline.Write(name, baseline.Run{}, false)
		require.ErrorContains(t, err, "left as it is")
		require.Equal(t, text, load(t, name))
	}
}

func TestFilter(t *testing.T) {
	b, err := baseline.Read(save(t, recorded))
	require.NoError(t, err)

	moved := probes(t, "\n\n\t\t"+strings.Replace(query, " == ", "==", 1)+" // new remark\r\n\r\n  s.Sync()\r\n")
	fresh, stale := b.Filter(baseline.Run{Findings: moved})
	require.Empty(t, fresh)
	require.Zero(t, stale)

	twice := probes(t, "s.Sync()\ns.Sync()")
	fresh, stale = b.Filter(baseline.Run{Findings: twice})
	require.Equal(t, twice[1:], fresh)
	require.Equal(t, 1, stale)

	others := probes(t, "s.Sync()\ns.Sync()\ns.Sync()")
	others[0].Rule, others[1].Function, others[2].Package = "capture-unsafe", "Other", "m/q"
	fresh, stale = b.Filter(baseline.Run{Findings: others, Checked: func(pkg, _ string) bool { return pkg != "m/p" }})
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
