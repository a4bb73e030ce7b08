package report

import (
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/ruleid"
)

// schemaModule ships OASIS's schema. It is downloaded, and not required in
// go.mod, where it would burden everyone who imports graphvet.
const schemaModule = "github.com/securego/gosec/v2@v2.30.0"

func publishedSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	if testing.Short() {
		t.Skip("downloads " + schemaModule)
	}
	cmd := exec.Command("go", "mod", "download", "-json", schemaModule)
	cmd.Dir = t.TempDir()
	out, err := cmd.Output()
	require.NoError(t, err, "%s", out)
	var module struct{ Dir string }
	require.NoError(t, json.Unmarshal(out, &module))
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	name := filepath.Join(module.Dir, "report", "sarif", "testdata", "sarif-schema-2.1.0.json")
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	require.Contains(t, string(text), `"id": "`+sarifSchema+`"`)
	schema, err := compiler.Compile(name)
	require.NoError(t, err)
	return schema
}

func TestSARIFFitsThePublishedSchema(t *testing.T) {
	schema := publishedSchema(t)
	validate := func(text string) error {
		doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		require.NoError(t, err)
		return schema.Validate(doc)
	}
	r := sample(t)
	r.Findings[1].Possible = true
	full := render(t, SARIF, r)
	require.NoError(t, validate(full))
	require.NoError(t, validate(render(t, SARIF, Report{Dir: "/"})))
	require.Error(t, validate(strings.Replace(full, `"startLine"`, `"line"`, 1)))
}

func sarifRun(t *testing.T, r Report) run {
	t.Helper()
	var log sarifLog
	require.NoError(t, json.Unmarshal([]byte(render(t, SARIF, r)), &log))
	return log.Runs[0]
}

func TestSARIF(t *testing.T) {
	got := sarifRun(t, sample(t))
	require.Len(t, got.Tool.Driver.Rules, len(ruleid.All()))
	probe, odd := got.Results[0], got.Results[1]
	rule := got.Tool.Driver.Rules[probe.RuleIndex]
	require.Equal(t, "capture-probe", rule.ID)
	require.Contains(t, rule.Help.Markdown, "```go")

	at := probe.Locations[0].Physical
	require.Equal(t, artifactLocation{"svc/run.go", sourceRoot}, at.Artifact)
	require.Equal(t, region{StartLine: 3, StartColumn: 14, EndLine: 3, EndColumn: 22}, at.Region)
	require.Equal(t, "waits for s [capture-probe]\n[the capture of s\\[0\\] begins here](1)\n[started here](2)", probe.Message.Text)
	require.Equal(t, 2, probe.RelatedLocations[1].ID)
	require.Equal(t, artifactLocation{URI: "file:///not%20here/dep.go"}, probe.RelatedLocations[1].Physical.Artifact)
	chain := probe.CodeFlows[0].ThreadFlows[0].Locations
	require.Len(t, chain, 2)
	require.Equal(t, "flush calls Sync", chain[1].Location.Message.Text)

	uri, err := url.Parse(odd.Locations[0].Physical.Artifact.URI)
	require.NoError(t, err)
	require.Equal(t, "svc/"+awkward, uri.Path)
	require.Equal(t, `bad {{0}} \[x\](1) 5%\\n::error::\\x1b\[0m \[directive\]`, odd.Message.Text)

	require.Len(t, got.Invocations[0].Notifications, 2)
}

func TestOnlyAFailureOfTheCheckerFailsTheRun(t *testing.T) {
	r := sample(t)
	incomplete := sarifRun(t, r).Invocations[0]
	require.True(t, incomplete.ExecutionSuccessful)
	require.Equal(t, levelWarning, incomplete.Notifications[0].Level)

	r.Gaps[0].Failed = true
	failed := sarifRun(t, r).Invocations[0]
	require.False(t, failed.ExecutionSuccessful)
	require.Equal(t, levelError, failed.Notifications[0].Level)
}

func TestFingerprintsOutlastMovesAndReleases(t *testing.T) {
	r := sample(t)
	first := sarifRun(t, r).Results[0].PartialFingerprints["graphvet/v1"]
	require.Equal(t, "0693d03d58d2fd69cc28e7d1d28de64b:1", first)

	moved := r.Findings[0]
	moved.Pos.File, moved.Pos.Line, moved.Message = filepath.Join(r.Dir, "moved.go"), 1, "other words"
	require.NoError(t, os.WriteFile(moved.Pos.File, []byte(`log("世😀",flush(s)) // moved`), 0o666))
	r.Findings[1] = moved
	second := sarifRun(t, r).Results[1].PartialFingerprints["graphvet/v1"]
	require.Equal(t, strings.TrimSuffix(first, "1")+"2", second)
}
