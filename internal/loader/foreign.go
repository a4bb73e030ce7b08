package loader

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/graphvet/graphvet/internal/checker/csource"
	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/loader/gotext"
)

// foreignNames reports whether some cgo files or their C side name CUDA.
func (l *Loader) foreignNames(p *golist.Package, cgoFiles []string) bool {
	return len(cgoFiles) > 0 && l.anyNames(l.foreignFiles(p, cgoFiles))
}

// foreignFiles returns some cgo files and their C side: the package's native
// sources and headers, and the project's headers that any of those include. A
// folder that cannot be read is among them, since it may hide anything.
func (l *Loader) foreignFiles(p *golist.Package, cgoFiles []string) []string {
	return l.foreign.get(strings.Join(cgoFiles, "\x00"), func() []string {
		var preambles [][]byte
		for _, file := range slices.Concat(cgoFiles, p.Paths(p.CgoFiles)) {
			preambles = append(preambles, l.scan(file).preamble)
		}
		native := csource.New(l.files, p.Dir, preambles)
		sources, unread := native.Sources()
		entries, _ := l.files.ReadDir(p.Dir)
		headers := slices.DeleteFunc(entries, func(name string) bool { return !csource.IsHeader(name) || name[0] == '.' })
		files := slices.Concat(cgoFiles, sources, p.Paths(headers), slices.Sorted(maps.Keys(unread)))
		for i := 0; i < len(files); i++ {
			for _, name := range l.scan(files[i]).includes {
				if path, ok := native.Find(files[i], name); ok && !slices.Contains(files, path) {
					files = append(files, path)
				}
			}
		}
		return files
	})
}

// commonC matches the names that any cgo file uses.
var commonC = regexp.MustCompile(`^(u?(char|short|int|long|longlong)|float|double|bool|\w+_t|free|[mc]alloc|mem(cpy|set)|C(String|Bytes)|Go\w+)$`)

// cText is the names in a C file or a preamble.
type cText struct {
	words     map[string]bool
	functions []string // that it declares for other files
}

func (l *Loader) cText(file string) cText {
	return l.cTexts.get(file, func() cText {
		src, header := l.scan(file).preamble, csource.IsHeader(file)
		if !strings.HasSuffix(file, ".go") {
			src, _ = disk.ReadText(l.files, file)
		}
		t := cText{words: map[string]bool{}}
		for word := range gotext.Words(src) {
			t.words[word] = true
		}
		// A declaration starts in the first column, and its name comes before the first parenthesis.
		for line := range bytes.Lines(gotext.Uncommented(src)) {
			head, _, ok := bytes.Cut(line, []byte("("))
			if !ok || !unicode.IsLetter(rune(line[0])) && line[0] != '_' || !header && bytes.HasPrefix(line, []byte("static")) {
				continue
			}
			name := ""
			for name = range gotext.Words(head) {
			}
			if name != "" && name[0] != '_' && name != "main" {
				t.functions = append(t.functions, name)
			}
		}
		return t
	})
}

// callsShim reports whether a cgo file uses something of the C files that lead to
// CUDA: those that name it, and those that mention a function of one that leads
// to it. A package often has other back ends beside that one.
func (l *Loader) callsShim(p *golist.Package, file string) bool {
	files := slices.Clone(l.foreignFiles(p, []string{file}))
	if !l.anyNames(files) {
		return false
	}
	var used, shims []string
	src, _ := l.files.ReadFile(file)
	last := ""
	for word, afterDot := range gotext.Words(src) {
		if afterDot && last == "C" && !commonC.MatchString(word) {
			used = append(used, word)
		}
		last = word
	}
	mentions := func(file string, names []string) bool {
		words := l.cText(file).words
		return l.scan(file).unread || slices.ContainsFunc(names, func(name string) bool { return words[name] })
	}
	leads := func(file string) bool { return l.scan(file).names || mentions(file, shims) }
	for i := slices.IndexFunc(files, leads); i >= 0; i = slices.IndexFunc(files, leads) {
		if mentions(files[i], used) {
			return true
		}
		shims = append(shims, l.cText(files[i]).functions...)
		files = slices.Delete(files, i, i+1)
	}
	return false
}

// preamble returns the comments on a file's imports, among which is its C code.
func preamble(src []byte) []byte {
	file, _ := parser.ParseFile(token.NewFileSet(), "", append(src, '\n'), parser.ImportsOnly|parser.ParseComments|parser.SkipObjectResolution)
	var text []byte
	for n := range ast.Preorder(file) {
		if group, ok := n.(*ast.CommentGroup); ok && group != file.Doc {
			for _, c := range group.List {
				text = append(append(text, strings.TrimSuffix(c.Text[2:], "*/")...), '\n')
			}
		}
	}
	return text
}
