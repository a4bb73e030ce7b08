package load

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

	"github.com/graphvet/graphvet/internal/golist"
	"github.com/graphvet/graphvet/internal/gotext"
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

var (
	cName = regexp.MustCompile(`\bC\.(\w+)`)
	// commonC matches what any cgo file uses.
	commonC = regexp.MustCompile(`^(u?(char|short|int|long|longlong)|float|double|bool|\w+_t|free|[mc]alloc|mem(cpy|set)|C(String|Bytes)|Go\w+)$`)
	// cFunction matches a line that declares or defines a function.
	cFunction = regexp.MustCompile(`(?m)^(?:\w[^(\n]*?\W)?([A-Za-z]\w*)\s*\(`)
)

// callsShim reports whether a cgo file uses something of the C files that lead to
// CUDA: those that name it, and those that mention a function of one that leads
// to it. A package often has other back ends beside that one.
func (l *Loader) callsShim(p *golist.Package, file string) bool {
	files := l.foreignFiles(p, []string{file})
	if !l.anyNames(files) {
		return false
	}
	texts := map[string][]byte{}
	for _, name := range files {
		texts[name], _ = os.ReadFile(name)
	}
	own := texts[file]
	texts[file] = preamble(own)

	words, functions := map[string]bool{}, map[string]bool{}
	leads := func(name string) bool {
		for word := range gotext.Words(texts[name]) {
			if functions[word] {
				return true
			}
		}
		return l.scan(name).names
	}
	for i := slices.IndexFunc(files, leads); i >= 0; i = slices.IndexFunc(files, leads) {
		for word := range gotext.Words(texts[files[i]]) {
			words[word] = true
		}
		header := strings.HasPrefix(filepath.Ext(files[i]), ".h") || strings.HasSuffix(files[i], ".cuh")
		for _, m := range cFunction.FindAllSubmatch(gotext.Uncommented(texts[files[i]]), -1) {
			if header || !bytes.HasPrefix(m[0], []byte("static")) {
				functions[string(m[1])] = true
			}
		}
		files = slices.Delete(files, i, i+1)
	}
	return slices.ContainsFunc(cName.FindAllSubmatch(own, -1), func(m [][]byte) bool { return words[string(m[1])] && !commonC.Match(m[1]) })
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
