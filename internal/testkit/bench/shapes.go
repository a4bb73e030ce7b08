package main

import (
	"fmt"
	"strings"
)

// A shape is a family of programs. In each, a capture calls a function "start",
// and as far from there as the shape allows, the capturing stream is synchronised.
type shape struct {
	name  string
	write func(p program, n int)
}

// program maps a file's name to its text.
type program map[string]*strings.Builder

// printf adds to a file, which it starts if need be.
func (p program) printf(file, format string, args ...any) {
	if p[file] == nil {
		p[file] = new(strings.Builder)
	}
	fmt.Fprintf(p[file], format, args...)
}

const (
	app     = "app/app.go"
	gpu     = "import \"shape/gpu\"\n\n"
	perPack = 10 // functions in a package
	minSize = 2 * perPack
)

const binding = `package gpu

/*
typedef void *cudaStream_t;
typedef void *cudaGraph_t;
int cudaStreamBeginCapture(cudaStream_t, int);
int cudaStreamEndCapture(cudaStream_t, cudaGraph_t *);
int cudaStreamSynchronize(cudaStream_t);
int cudaMemsetAsync(void *, int, unsigned long, cudaStream_t);
*/
import "C"

type Stream struct {
	h    C.cudaStream_t
	Load int
}

func (s *Stream) Begin() { C.cudaStreamBeginCapture(s.h, 2) }
func (s *Stream) Work()  { C.cudaMemsetAsync(nil, 0, 0, s.h) }
func (s *Stream) Sync()  { C.cudaStreamSynchronize(s.h) }

func (s *Stream) End() {
	var g C.cudaGraph_t
	C.cudaStreamEndCapture(s.h, &g)
}
`

const capture = `package app

` + gpu + `func Record(s *gpu.Stream) {
	s.Begin()
	start(s)
	s.End()
}
`

func (s shape) generate(n int) map[string]string {
	p := program{}
	p.printf(app, "package app\n\n"+gpu)
	s.write(p, n)
	files := map[string]string{"go.mod": "module shape\n\ngo 1.26\n", "gpu/gpu.go": binding, "app/capture.go": capture}
	for name, text := range p {
		files[name] = text.String()
	}
	return files
}

// The two shapes with a huge output come last. Reading it makes this process large, and on
// Linux a child's peak memory is never less than its parent's was.
var shapes = []shape{
	{"chain", func(p program, n int) {
		p.printf(app, "func start(s *gpu.Stream) { f0(s) }\n")
		for i := range n {
			p.printf(app, "func f%d(s *gpu.Stream) { s.Work(); f%d(s) }\n", i, i+1)
		}
		p.printf(app, "func f%d(s *gpu.Stream) { s.Sync() }\n", n)
	}},
	{"fan-out", func(p program, n int) {
		for i := range n {
			p.printf(app, "func f%d(s *gpu.Stream) { s.Work() }\n", i)
		}
		p.printf(app, "func f%d(s *gpu.Stream) { s.Sync() }\nfunc start(s *gpu.Stream) {\n", n)
		for i := range n + 1 {
			p.printf(app, "\tf%d(s)\n", i)
		}
		p.printf(app, "}\n")
	}},
	{"huge-function", func(p program, n int) {
		p.printf(app, "func start(s *gpu.Stream) {\n\tv0 := s.Load\n")
		for i := range n {
			p.printf(app, "\tv%d := v%d * 3\n\tif v%[1]d%%7 == 1 {\n\t\ts.Work()\n\t}\n", i+1, i)
		}
		p.printf(app, "\ts.Sync()\n}\n")
	}},
	{"switch", func(p program, n int) {
		p.printf(app, "func start(s *gpu.Stream) {\n\tswitch s.Load {\n")
		for i := range n {
			p.printf(app, "\tcase %d:\n\t\ts.Work()\n", i)
		}
		p.printf(app, "\t}\n\ts.Sync()\n}\n")
	}},
	// A .cu file of 1000 n bytes: an array, as an embedded binary is, and then its one function.
	{"byte-array", func(p program, n int) {
		p.printf(app, "func start(s *gpu.Stream) { gpu.Far() }\n")
		p.printf("gpu/far.go", "package gpu\n\n// void far_end(void);\nimport \"C\"\n\nfunc Far() { C.far_end() }\n")
		const file, perLine = "gpu/table.cu", len("0x00,")*20 + 1
		p.printf(file, "const unsigned char image[] = {\n")
		for i := range 1000 * n / perLine {
			p.printf(file, "%s\n", strings.Repeat(fmt.Sprintf("0x%02x,", i%256), 20))
		}
		p.printf(file, "};\n\nextern \"C\" void far_end(void) { cudaDeviceSynchronize(); }\n")
	}},
	// Many captures, each with a goroutine and a lock of its own.
	{"captures", func(p program, n int) {
		p.printf(app, "import \"sync\"\n\nfunc start(s *gpu.Stream) { s.Sync() }\n")
		for i := range n / 2 {
			p.printf(app, "func F%d(s *gpu.Stream, mu *sync.Mutex) {\n\tgo func() { mu.Lock(); s.Sync(); mu.Unlock() }()\n", i)
			p.printf(app, "\tmu.Lock()\n\ts.Begin()\n\ts.Work()\n\ts.End()\n\tmu.Unlock()\n}\n")
		}
	}},
	// A tree of packages, each with a test.
	{"packages", func(p program, n int) {
		count := n / perPack
		p.printf(app, "import \"shape/p0\"\n\nfunc start(s *gpu.Stream) { p0.F0(s) }\n")
		for k := range count {
			file, calls := fmt.Sprintf("p%d/p.go", k), ""
			p.printf(file, "package p%d\n\n"+gpu, k)
			for child := 2*k + 1; child <= 2*k+2 && child < count; child++ {
				p.printf(file, "import \"shape/p%d\"\n", child)
				calls += fmt.Sprintf("p%d.F0(s); ", child)
			}
			if k == count-1 {
				calls = "s.Sync()"
			}
			for i := range perPack - 1 {
				p.printf(file, "func F%d(s *gpu.Stream) { s.Work(); F%d(s) }\n", i, i+1)
			}
			p.printf(file, "func F%d(s *gpu.Stream) { %s }\n", perPack-1, calls)
			p.printf(fmt.Sprintf("p%d/p_test.go", k), "package p%d\n\nimport \"testing\"\n\nfunc TestF(t *testing.T) { F0(nil) }\n", k)
		}
	}},
	// Each function calls the next twice, so there are 2^n paths.
	{"ladder", func(p program, n int) {
		p.printf(app, "func start(s *gpu.Stream) { f0(s) }\n")
		for i := range n {
			p.printf(app, "func f%d(s *gpu.Stream) { f%d(s); s.Work(); f%[2]d(s) }\n", i, i+1)
		}
		p.printf(app, "func f%d(s *gpu.Stream) { s.Sync() }\n", n)
	}},
	// All the functions are in one cycle, with many shorter ones inside it.
	{"cycle", func(p program, n int) {
		p.printf(app, "func start(s *gpu.Stream) { f0(s, s.Load) }\n")
		for i := range n {
			p.printf(app, "func f%d(s *gpu.Stream, k int) { s.Work(); f%d(s, k); if k > 0 { f%d(s, k-1) } }\n", i, i+1, i/2)
		}
		p.printf(app, "func f%d(s *gpu.Stream, k int) { s.Sync(); if k > 0 { f0(s, k-1) } }\n", n)
	}},
}
