package fix

import (
	"bytes"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
)

const bom = "\uFEFF"

// file is a parsed Go file. Fixes are worked out on text, which has no byte
// order mark and only LF line ends, and finish maps them back to src.
type file struct {
	name      string
	src, text []byte
	tok       *token.File
	ast       *ast.File
}

func parse(name string, src []byte) (*file, bool) {
	text := bytes.ReplaceAll(bytes.TrimPrefix(src, []byte(bom)), []byte("\r\n"), []byte("\n"))
	// After a line directive, a remedy's positions are not places in this text.
	if bytes.HasPrefix(text, []byte("//line ")) || bytes.Contains(text, []byte("\n//line ")) || bytes.Contains(text, []byte("/*line ")) {
		return nil, false
	}
	fset := token.NewFileSet()
	tree, err := parser.ParseFile(fset, name, text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, false
	}
	return &file{name: name, src: src, text: text, tok: fset.File(tree.FileStart), ast: tree}, true
}

// path is a node and those around it, from the file inwards.
type path []ast.Node

func (p path) node() ast.Node   { return p[len(p)-1] }
func (p path) parent() ast.Node { return p[len(p)-2] }

// function returns the path of the innermost function around the node, or nil.
func (p path) function() path {
	for i, n := range slices.Backward(p) {
		if bodyOf(n) != nil {
			return p[:i+1]
		}
	}
	return nil
}

func bodyOf(n ast.Node) *ast.BlockStmt {
	switch n := n.(type) {
	case *ast.FuncDecl:
		return n.Body
	case *ast.FuncLit:
		return n.Body
	}
	return nil
}

// find returns the nodes of one type that start at a position, outermost
// first. Without a column there must be just one on the line.
func find[N ast.Node](f *file, at finding.Position) []path {
	if at.File != f.name {
		return nil
	}
	if at.Line == 1 && at.Column > len(bom) && bytes.HasPrefix(f.src, []byte(bom)) {
		at.Column -= len(bom)
	}
	var found []path
	ast.PreorderStack(f.ast, nil, func(n ast.Node, stack []ast.Node) bool {
		if _, ok := n.(N); ok {
			if p := f.tok.Position(n.Pos()); p.Line == at.Line && (p.Column == at.Column || at.Column == 0) {
				found = append(found, append(slices.Clone(stack), n))
			}
		}
		return true
	})
	if at.Column == 0 && len(found) > 1 {
		return nil
	}
	return found
}

// indent returns the offset of the line that holds pos, the space that it
// starts with, and whether pos follows that space directly.
func (f *file) indent(pos token.Pos) (start int, space string, first bool) {
	start = f.tok.Offset(f.tok.LineStart(f.tok.Line(pos)))
	before := string(f.text[start:f.tok.Offset(pos)])
	rest := strings.TrimLeft(before, " \t")
	return start, before[:len(before)-len(rest)], rest == ""
}

// linesAfter inserts whole lines after pos, and after a comment that follows it.
func (f *file) linesAfter(pos token.Pos, lines string) Edit {
	at := f.tok.Offset(pos)
	rest, _, ended := bytes.Cut(f.text[at:], []byte("\n"))
	if code := bytes.TrimSpace(rest); ended && (len(code) == 0 || bytes.HasPrefix(code, []byte("//"))) {
		return insert(at+len(rest)+1, lines)
	}
	return insert(at, "\n"+lines)
}

// lineBefore inserts a line, indented alike, before the statement or import at
// pos and before the comment above it, which may be a directive about it.
func (f *file) lineBefore(pos token.Pos, line string) Edit {
	start, space, first := f.indent(pos)
	if !first {
		return insert(f.tok.Offset(pos), line+"; ")
	}
	for _, c := range f.ast.Comments {
		if at, _, alone := f.indent(c.Pos()); alone && f.tok.Line(c.End()) == f.tok.Line(pos)-1 && f.endsLine(c.End()) {
			start = at
		}
	}
	return insert(start, space+line+"\n")
}

func (f *file) endsLine(pos token.Pos) bool {
	rest, _, _ := bytes.Cut(f.text[f.tok.Offset(pos):], []byte("\n"))
	return len(bytes.TrimSpace(rest)) == 0
}

// finish turns groups of edits of text, which lie far from each other, into
// edits of src. It fails if the result would not parse.
func (f *file) finish(groups ...[]Edit) ([]Edit, bool) {
	before, err := format.Source(f.text)
	wasClean := err == nil && bytes.Equal(before, f.text)
	var edits []Edit
	for _, group := range groups {
		if len(group) == 0 {
			continue
		}
		edited := Apply(f.text, group)
		formatted, err := format.Source(edited)
		if err != nil {
			return nil, false
		}
		// gofmt may want more: to unfold a function of one line, or to realign comments.
		if wasClean && !bytes.Equal(formatted, edited) {
			group = []Edit{difference(f.text, formatted)}
		}
		edits = append(edits, group...)
	}
	edits = sorted(edits)
	for i, e := range edits {
		if i > 0 && e.Start < edits[i-1].End {
			return nil, false
		}
	}
	for i, e := range edits {
		edits[i] = f.original(e)
	}
	return edits, true
}

// difference returns the one edit of whole lines that turns a into b.
func difference(a, b []byte) Edit {
	x, y := slices.Collect(bytes.Lines(a)), slices.Collect(bytes.Lines(b))
	start, end := 0, len(a)
	for len(x) > 0 && len(y) > 0 && bytes.Equal(x[0], y[0]) {
		start += len(x[0])
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && bytes.Equal(x[len(x)-1], y[len(y)-1]) {
		end -= len(x[len(x)-1])
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	return Edit{Start: start, End: end, Text: string(bytes.Join(y, nil))}
}

// original maps an edit of text to src, with the line ends of the place.
func (f *file) original(e Edit) Edit {
	e.Start, e.End = f.originalOffset(e.Start), f.originalOffset(e.End)
	lf := bytes.LastIndexByte(f.src[:e.Start], '\n')
	if lf < 0 {
		lf = bytes.IndexByte(f.src, '\n')
	}
	if lf > 0 && f.src[lf-1] == '\r' {
		e.Text = strings.ReplaceAll(e.Text, "\n", "\r\n")
	}
	return e
}

func (f *file) originalOffset(offset int) int {
	i := len(f.src) - len(bytes.TrimPrefix(f.src, []byte(bom)))
	for range offset {
		if bytes.HasPrefix(f.src[i:], []byte("\r\n")) {
			i++
		}
		i++
	}
	return i
}
