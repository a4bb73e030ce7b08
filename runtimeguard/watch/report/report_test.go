package report_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

var finding = report.Finding{
	Rule: "capture-probe", Message: "it breaks", Object: "stream 0x10", Fix: "wait",
	Sides: []report.Side{
		{Role: "Breaking call", Call: "cuCtxSynchronize", Thread: 8, Stack: []report.Frame{}},
		{Role: "Capture begun", Call: "cuStreamBeginCapture", Goroutine: 1, Thread: 7, Stack: []report.Frame{
			{Function: "main.größe", File: "/a b/\x1b[2J.go", Line: 3},
		}},
	},
}

func TestText(t *testing.T) {
	assert.Equal(t, `==================
WARNING: CUDA GRAPH FAULT (capture-probe)
it breaks
Object: stream 0x10

Breaking call: cuCtxSynchronize by thread 8, which Go did not start:
  (no Go stack)

Capture begun: cuStreamBeginCapture by goroutine 1 on thread 7:
  main.größe()
      "/a b/\x1b[2J.go":3

Fix: wait
==================
`, finding.String())
}

// Users store this form.
func TestJSON(t *testing.T) {
	const stored = `{"version":1,"rule":"capture-probe","message":"it breaks","object":"stream 0x10","fix":"wait","sides":[
		{"role":"Breaking call","call":"cuCtxSynchronize","goroutine":0,"thread":8,"stack":[]},
		{"role":"Capture begun","call":"cuStreamBeginCapture","goroutine":1,"thread":7,"stack":[
			{"function":"main.größe","file":"/a b/\u001b[2J.go","line":3}]}]}`
	written, err := json.Marshal(finding)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(written))

	var read report.Finding
	require.NoError(t, json.Unmarshal([]byte(stored), &read))
	assert.Equal(t, finding, read)
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"version":2}`), &read), "format version 2")
}
