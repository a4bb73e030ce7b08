package baseline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/ruleid"
)

const (
	version    = 1
	versionKey = "graphvet-baseline"
)

// encode writes one entry a line, so that diffs and merges stay small.
func encode(entries []entry) ([]byte, error) {
	var b bytes.Buffer
	fmt.Fprintf(&b, "{\n  %q: %d,\n  \"findings\": [", versionKey, version)
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	for i, k := range entries {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString("\n    ")
		if err := enc.Encode(k); err != nil {
			return nil, err
		}
		b.Truncate(b.Len() - 1) // Encode's line end
	}
	b.WriteString("\n  ]\n}\n")
	return b.Bytes(), nil
}

// document is the text of a baseline file.
type document struct {
	path string
	text []byte
}

// value is a valid JSON value, and its offset in the document.
type value struct {
	raw    json.RawMessage
	offset int
}

func (d document) errorAt(offset int, format string, args ...any) error {
	before := d.text[:min(max(offset, 0), len(d.text))]
	line := bytes.Count(before, []byte("\n")) + 1
	column := len(before) - bytes.LastIndexByte(before, '\n')
	return fmt.Errorf("%s:%d:%d: %s", d.path, line, column, fmt.Sprintf(format, args...))
}

func decode(path string, data []byte) ([]entry, error) {
	d := document{path, disk.ToUTF8(data)}
	if err := d.checkSyntax(); err != nil {
		return nil, err
	}
	root := value{raw: bytes.TrimLeft(d.text, space)}
	root.offset = len(d.text) - len(root.raw)
	top, err := d.object(root)
	if err != nil {
		return nil, err
	}
	v, ok := top[versionKey]
	if !ok {
		return nil, d.errorAt(root.offset, "not a graphvet baseline: it has no %q", versionKey)
	}
	var number float64
	if json.Unmarshal(v.raw, &number) != nil || number < version {
		return nil, d.errorAt(v.offset, "damaged baseline: the format version must be the number %d", version)
	}
	if number != version {
		return nil, d.errorAt(v.offset, "the baseline has format version %v, and this graphvet reads version %d; upgrade graphvet", number, version)
	}
	list, ok := top["findings"]
	if !ok || list.raw[0] != '[' {
		return nil, d.errorAt(max(root.offset, list.offset), `damaged baseline: "findings" must be a list`)
	}
	var entries []entry
	_, items := members(list)
	for _, item := range items {
		k, err := d.entry(item)
		if err != nil {
			return nil, err
		}
		entries = append(entries, k)
	}
	return entries, nil
}

const space = " \t\r\n"

func (d document) checkSyntax() error {
	if len(bytes.Trim(d.text, space)) == 0 {
		return d.errorAt(0, "damaged baseline: the file is empty")
	}
	for i := 0; i < len(d.text); {
		r, size := utf8.DecodeRune(d.text[i:])
		if r == utf8.RuneError && size == 1 {
			return d.errorAt(i, "damaged baseline: the text is not UTF-8")
		}
		i += size
	}
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(d.text, new(json.RawMessage)))
	if !ok {
		return nil
	}
	at := int(syntax.Offset) - 1
	if bytes.HasPrefix(d.text[at:], []byte("<<<<<<<")) {
		return d.errorAt(at, "damaged baseline: a merge conflict is not resolved")
	}
	return d.errorAt(at, "damaged baseline: %v", syntax)
}

// entry takes no notice of fields that it does not know, such as a user's note.
func (d document) entry(v value) (entry, error) {
	var k entry
	fields, err := d.object(v)
	if err != nil {
		return k, err
	}
	for _, want := range []struct {
		name string
		to   *string
	}{{"package", &k.Package}, {"function", &k.Function}, {"rule", &k.Rule}, {"code", &k.Code}} {
		field, ok := fields[want.name]
		if !ok {
			return k, d.errorAt(v.offset, "damaged baseline: the entry has no %q", want.name)
		}
		if field.raw[0] != '"' || json.Unmarshal(field.raw, want.to) != nil {
			return k, d.errorAt(field.offset, "damaged baseline: %q must be a string", want.name)
		}
	}
	if field, ok := fields["possible"]; ok && json.Unmarshal(field.raw, &k.Possible) != nil {
		return k, d.errorAt(field.offset, `damaged baseline: "possible" must be true or false`)
	}
	if err := ruleid.Validate(k.Rule); err != nil {
		return k, d.errorAt(fields["rule"].offset, "%v", err)
	}
	return k, nil
}

func (d document) object(v value) (map[string]value, error) {
	if v.raw[0] != '{' {
		return nil, d.errorAt(v.offset, "damaged baseline: an object is needed here")
	}
	fields := map[string]value{}
	names, values := members(v)
	for i, name := range names {
		if _, twice := fields[name]; twice {
			return nil, d.errorAt(values[i].offset, "damaged baseline: %q is given twice", name)
		}
		fields[name] = values[i]
	}
	return fields, nil
}

// members returns the elements of a list, or the names and values of an
// object. The syntax has been checked, so the decoder cannot fail.
func members(v value) (names []string, values []value) {
	dec := json.NewDecoder(bytes.NewReader(v.raw))
	open, _ := dec.Token()
	for dec.More() {
		if open == json.Delim('{') {
			name, _ := dec.Token()
			names = append(names, fmt.Sprint(name))
		}
		var raw json.RawMessage
		_ = dec.Decode(&raw)
		values = append(values, value{raw, v.offset + int(dec.InputOffset()) - len(raw)})
	}
	return names, values
}
