//go:build linux

package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/textproto"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/fix"
)

// The parts of the Language Server Protocol that the tests read.
type (
	object   = map[string]any
	position struct{ Line, Character int }
	span     struct{ Start, End position }

	diagnostic struct {
		Range              span
		Code, Source       string
		Message            string
		RelatedInformation []struct {
			Location struct {
				URI   string
				Range span
			}
		}
		raw json.RawMessage
	}
	rpcMessage struct {
		ID                    json.RawMessage
		Method                string
		Params, Result, Error json.RawMessage
	}
)

// editor is an LSP client. Its edits never reach the disk.
type editor struct {
	folder
	in        io.Writer
	out       *bufio.Reader
	requests  int
	text      map[string]string // by file name, like the next two
	version   map[string]int
	published map[string][]diagnostic // for the current version
}

func startEditor(p folder, gopls string, options object) *editor {
	// The limit only turns a hang into a failure.
	ctx, cancel := context.WithTimeout(p.t.Context(), 5*time.Minute)
	cmd := exec.CommandContext(ctx, gopls)
	cmd.Dir, cmd.Stderr = p.dir, p.t.Output()
	in, err := cmd.StdinPipe()
	require.NoError(p.t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(p.t, err)
	require.NoError(p.t, cmd.Start())
	p.t.Cleanup(func() { cancel(); _ = cmd.Wait() })
	e := &editor{folder: p, in: in, out: bufio.NewReader(out),
		text: map[string]string{}, version: map[string]int{}, published: map[string][]diagnostic{}}
	e.call("initialize", object{
		"rootUri": e.uri(""), "initializationOptions": options,
		"capabilities": object{
			"workspace":    object{"workspaceEdit": object{"documentChanges": true}},
			"textDocument": object{"publishDiagnostics": object{"relatedInformation": true, "versionSupport": true}},
		},
	})
	e.send(object{"method": "initialized", "params": object{}})
	return e
}

func (e *editor) uri(name string) string {
	return (&url.URL{Scheme: "file", Path: e.path(name)}).String()
}

func (e *editor) send(m object) {
	m["jsonrpc"] = "2.0"
	body, err := json.Marshal(m)
	require.NoError(e.t, err)
	_, err = fmt.Fprintf(e.in, "Content-Length: %d\r\n\r\n%s", len(body), body)
	require.NoError(e.t, err)
}

func (e *editor) receive() rpcMessage {
	header, err := textproto.NewReader(e.out).ReadMIMEHeader()
	require.NoError(e.t, err, "last published: %+v", e.published)
	size, err := strconv.Atoi(header.Get("Content-Length"))
	require.NoError(e.t, err)
	body := make([]byte, size)
	_, err = io.ReadFull(e.out, body)
	require.NoError(e.t, err)
	var m rpcMessage
	require.NoError(e.t, json.Unmarshal(body, &m))
	switch {
	case m.Method != "" && m.ID != nil:
		e.send(object{"id": m.ID, "result": nil})
	case m.Method == "textDocument/publishDiagnostics":
		var p struct {
			URI         string
			Version     int
			Diagnostics []json.RawMessage
		}
		require.NoError(e.t, json.Unmarshal(m.Params, &p))
		for name, version := range e.version {
			if e.uri(name) == p.URI && version == p.Version {
				e.published[name] = e.ours(p.Diagnostics)
			}
		}
	}
	return m
}

// ours returns graphvet's diagnostics, and fails if the code does not compile.
func (e *editor) ours(all []json.RawMessage) []diagnostic {
	found := []diagnostic{}
	for _, raw := range all {
		d := diagnostic{raw: raw}
		require.NoError(e.t, json.Unmarshal(raw, &d))
		require.NotContains(e.t, []string{"compiler", "syntax", "go list"}, d.Source, d.Message)
		if d.Source == "graphvet" {
			found = append(found, d)
		}
	}
	return found
}

func (e *editor) call(method string, params object) json.RawMessage {
	e.requests++
	e.send(object{"id": e.requests, "method": method, "params": params})
	for {
		if m := e.receive(); m.Method == "" && string(m.ID) == strconv.Itoa(e.requests) {
			require.Empty(e.t, string(m.Error), method)
			return m.Result
		}
	}
}

func (e *editor) open(name string) {
	e.text[name], e.version[name] = e.read(name), 1
	e.send(object{"method": "textDocument/didOpen", "params": object{
		"textDocument": object{"uri": e.uri(name), "languageId": "go", "version": 1, "text": e.text[name]},
	}})
}

func (e *editor) change(name, text string) {
	require.NotEqual(e.t, e.text[name], text)
	e.text[name] = text
	e.version[name]++
	delete(e.published, name)
	e.send(object{"method": "textDocument/didChange", "params": object{
		"textDocument":   object{"uri": e.uri(name), "version": e.version[name]},
		"contentChanges": []object{{"text": text}},
	}})
}

// pull asks for a file's findings. Unlike a push, the answer is always complete.
func (e *editor) pull(name string) []diagnostic {
	var report struct{ Items []json.RawMessage }
	require.NoError(e.t, json.Unmarshal(e.call("textDocument/diagnostic", object{"textDocument": object{"uri": e.uri(name)}}), &report))
	return e.ours(report.Items)
}

// await returns a file's findings once gopls has pushed them, unasked. It
// pushes before it has run the analyzers too, so pull says how many to wait for.
func (e *editor) await(name string) []diagnostic {
	want := len(e.pull(name))
	for e.published[name] == nil || len(e.published[name]) != want {
		e.receive()
	}
	return e.published[name]
}

// quickFix applies the one quick fix of a finding.
func (e *editor) quickFix(name string, d diagnostic) {
	var echo struct{ Range json.RawMessage }
	require.NoError(e.t, json.Unmarshal(d.raw, &echo))
	var actions []struct {
		Edit struct {
			DocumentChanges []struct {
				Edits []struct {
					Range   span
					NewText string
				}
			}
		}
	}
	require.NoError(e.t, json.Unmarshal(e.call("textDocument/codeAction", object{
		"textDocument": object{"uri": e.uri(name)}, "range": echo.Range,
		"context": object{"diagnostics": []json.RawMessage{d.raw}, "only": []string{"quickfix"}},
	}), &actions))
	require.Len(e.t, actions, 1, d.Message)
	lines := strings.SplitAfter(e.text[name], "\n")
	offset := func(p position) int {
		before := utf16.Decode(utf16.Encode([]rune(lines[p.Line]))[:p.Character])
		return len(strings.Join(lines[:p.Line], "")) + len(string(before))
	}
	var edits []fix.Edit
	for _, edit := range actions[0].Edit.DocumentChanges[0].Edits {
		edits = append(edits, fix.Edit{Start: offset(edit.Range.Start), End: offset(edit.Range.End), Text: edit.NewText})
	}
	e.change(name, string(fix.Apply([]byte(e.text[name]), edits)))
}

// relatedLines returns the text of the lines that a finding's related locations name.
func (e *editor) relatedLines(d diagnostic) []string {
	var found []string
	for _, related := range d.RelatedInformation {
		uri, err := url.Parse(related.Location.URI)
		require.NoError(e.t, err)
		name := strings.TrimPrefix(uri.Path, e.dir+"/")
		lines := slices.Collect(strings.Lines(e.read(name)))
		found = append(found, name+": "+strings.TrimSpace(lines[related.Location.Range.Start.Line]))
	}
	return found
}
