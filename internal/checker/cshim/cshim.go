// Package cshim reads the C, C++ and CUDA source of a Go package, and lowers the
// functions that matter to package ir. It needs no compiler and no system
// header: it guesses what is a type from the shape of the code, and what it
// cannot read costs one statement or one function, and is reported as a Gap.
//
// Each file is lexed (lex.go), preprocessed (preprocess.go, macro.go) and split
// into declarations (decl.go). The names of all files are then linked (link.go),
// bodies are lowered (stmt.go, expr.go, call.go), and whatever has no bearing
// on a CUDA call is dropped (prune.go).
package cshim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// File is one translation unit or header.
type File struct {
	Name string
	Line int    // the line in Name at which Text starts; 0 means 1
	Text []byte // see disk.Text
	// PerThread is set if the compiler is told to make stream 0 the calling thread's own.
	PerThread bool
}

// Config says how to read a package's files. Its zero value works.
type Config struct {
	Prefix    string                               // put before the names of functions and globals
	Defines   map[string]string                    // as from -D; an empty value means 1
	Include   func(from, name string) (File, bool) // resolves an #include in the file named from
	FileIndex func(name string) int32              // gives ir.Pos.File
}

// Result is what was learned from a package's files.
type Result struct {
	Funcs     []*ir.Func
	Constants map[string]int64  // enumerators and integer macros
	Aliases   map[string]string // object macros that rename a function
	Defined   map[string]bool   // the functions that have a body, whether or not they are in Funcs
	Typedefs  map[string]bool
	PerThread map[string]bool // the files in which stream 0 is the calling thread's own, by a flag or a macro
	Gaps      []Gap
}

// Gap is code that may make a CUDA call and could not be read in full.
type Gap struct {
	File   string
	Line   int
	Reason string
}

// reader holds what the files of one package share.
type reader struct {
	cfg     Config
	res     Result
	sources map[string]*source // included files
	units   []*unit
	funcs   map[string][]*function // those with external linkage, by name
	methods map[string][]*function // by name, without the class
	globals map[string]*variable   // those with external linkage
	classes map[string]*class
	layouts map[string]*class // the classes, also by the names that typedefs give them
	arrays  map[string]bool   // for each field's name, whether it is an array
	procs   map[string]string // the CUDA entry point that a global or a field holds
}

// Read reads the files as the translation units of one program. It does not
// panic: a fault of its own is a Gap in each file, and nothing else is returned.
func Read(files []File, cfg Config) (res Result) {
	defer func() {
		if problem := recover(); problem != nil {
			for _, f := range files {
				res.Gaps = append(res.Gaps, Gap{f.Name, max(f.Line, 1), fmt.Sprint("internal error in the C reader: ", problem)})
			}
		}
	}()
	r := &reader{
		cfg: cfg,
		res: Result{
			Constants: map[string]int64{}, Aliases: map[string]string{},
			Defined: map[string]bool{}, Typedefs: map[string]bool{}, PerThread: map[string]bool{},
		},
		sources: map[string]*source{},
		funcs:   map[string][]*function{},
		methods: map[string][]*function{},
		globals: map[string]*variable{},
		classes: map[string]*class{},
		layouts: map[string]*class{},
		arrays:  map[string]bool{},
		procs:   map[string]string{},
	}
	for _, f := range files {
		u := newUnit(r, f.Name)
		u.setTokens(u.pre.run(r.lex(f)))
		u.perThread = f.PerThread || u.pre.macros["CUDA_API_PER_THREAD_DEFAULT_STREAM"] != nil || u.pre.macros["HIP_API_PER_THREAD_DEFAULT_STREAM"] != nil
		r.res.PerThread[f.Name] = u.perThread
		u.declarations(0, len(u.toks), nil, 0)
		r.units = append(r.units, u)
	}
	all := r.link()
	for _, u := range r.units {
		u.initializeGlobals()
		u.exportMacros()
	}
	for _, f := range all {
		f.lower()
	}
	r.res.Funcs = r.prune(all)
	slices.SortFunc(r.res.Gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Reason, b.Reason))
	})
	r.res.Gaps = slices.Compact(r.res.Gaps)
	return r.res
}

// lex returns no tokens of a file that has too many.
func (r *reader) lex(f File) *source {
	src := lexFile(f)
	if len(src.toks) > limits.NativeTokens {
		r.gap(src.toks[0], fmt.Sprintf("this file was not read: it has more than %d million tokens, the most that graphvet reads", limits.NativeTokens>>20))
		src.toks = nil
	}
	return src
}

func (r *reader) gap(at token, reason string) {
	r.res.Gaps = append(r.res.Gaps, Gap{File: at.src.name, Line: int(at.line), Reason: reason})
}

func (r *reader) pos(t token) ir.Pos {
	if t.src == nil || r.cfg.FileIndex == nil {
		return ir.Pos{Line: t.line, Col: t.col}
	}
	if t.src.index == 0 {
		t.src.index = r.cfg.FileIndex(t.src.name)
	}
	return ir.Pos{File: t.src.index, Line: t.line, Col: t.col}
}
