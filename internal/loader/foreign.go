package loader

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/loader/gotext"
)

// foreignNames reports whether some cgo files or their C side name CUDA.
func (l *Loader) foreignNames(p *golist.Package, cgoFiles []string) bool {
	return len(cgoFiles) > 0 && l.anyNames(l.foreignFiles(p, cgoFiles))
}

// foreignFiles returns some cgo files and their C side: the C, C++ and CUDA files
// in their folder, and the project's headers that any of them include.
func (l *Loader) foreignFiles(p *golist.Package, cgoFiles []string) []string {
	queue := slices.Clone(cgoFiles)
	entries, _ := os.ReadDir(p.Dir)
	for _, e := range entries {
		switch filepath.Ext(e.Name()) {
		case ".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".hxx", ".hip":
			queue = append(queue, filepath.Join(p.Dir, e.Name()))
		}
	}
	var files []string
	search, seen := includeDirs(p), map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		file := queue[0]
		if seen[file] {
			continue
		}
		seen[file] = true
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		files = append(files, file)
		for _, name := range l.scan(file).includes {
			queue = append(queue, filepath.Join(filepath.Dir(file), name))
			for _, dir := range search {
				queue = append(queue, filepath.Join(dir, name))
			}
		}
	}
	return files
}

// includeDirs returns the folders of the package's own module that its -I flags name.
func includeDirs(p *golist.Package) []string {
	var dirs []string
	flags := slices.Concat(p.CgoCFLAGS, p.CgoCPPFLAGS, p.CgoCXXFLAGS)
	for i, flag := range flags {
		dir, ok := strings.CutPrefix(flag, "-I")
		if ok && dir == "" && i+1 < len(flags) {
			dir = flags[i+1]
		}
		if ok && p.Module != nil && strings.HasPrefix(dir, p.Module.Dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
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
		src, _ := os.ReadFile(file)
		if strings.HasSuffix(file, ".go") {
			src = preamble(src)
		}
		header := strings.HasPrefix(filepath.Ext(file), ".h") || strings.HasSuffix(file, ".cuh")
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
	files := l.foreignFiles(p, []string{file})
	if !l.anyNames(files) {
		return false
	}
	var used, shims []string
	src, _ := os.ReadFile(file)
	last := ""
	for word, afterDot := range gotext.Words(src) {
		if afterDot && last == "C" && !commonC.MatchString(word) {
			used = append(used, word)
		}
		last = word
	}
	mentions := func(file string, names []string) bool {
		words := l.cText(file).words
		return slices.ContainsFunc(names, func(name string) bool { return words[name] })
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
			text = append(text, group.Text()...)
		}
	}
	return text
}
