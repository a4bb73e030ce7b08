package cshim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/cshim"
	"github.com/graphvet/graphvet/internal/checker/ir"
)

func file(name, text string) cshim.File { return cshim.File{Name: name, Text: []byte(text)} }

func read(t *testing.T, cfg cshim.Config, files ...cshim.File) (cshim.Result, map[string]string) {
	t.Helper()
	res := cshim.Read(files, cfg)
	checkWellFormed(t, res)
	bodies := map[string]string{}
	for _, f := range res.Funcs {
		body := show(f.Body)
		bodies[f.Name] = body[1 : len(body)-1]
	}
	return res, bodies
}

const query = "v1 = @cudaStreamQuery(v0)"

// Each source defines f; want is its body, or "" if f must be left out.
var lowerings = []struct{ name, source, want string }{
	{"result", `int f(S s) { return (int)cudaStreamQuery((cudaStream_t)s); }`, "v2 = @cudaStreamQuery(v0); v1 = v2; return"},
	{"default arguments", `void f(E e) { cudaEventRecord(e); }`, "v1 = @cudaEventRecord(v0, 0)"},
	{"mode", `void f(S s) { cudaStreamBeginCapture(s, cudaStreamCaptureModeRelaxed); }`, "v1 = @cudaStreamBeginCapture(v0, 2)"},
	{"enum and macro", "enum { A, B };\n#define M (B << 1)\nvoid f(S s) { hipStreamBeginCapture(s, (enum mode)M); }", "v1 = @hipStreamBeginCapture(v0, 2)"},
	{"static that never changes", `static int m = 2; void f(S s) { cudaStreamBeginCapture(s, m); }`, "v1 = @cudaStreamBeginCapture(v0, 2)"},
	{"static that changes", `static int m = 2; void g(int x) { m = x; } void f(S s) { cudaStreamBeginCapture(s, m); }`, "v1 = @cudaStreamBeginCapture(v0, m)"},
	{"launch", `void f(S s) { ns::k<A<float>><<<dim3(1, 2), 32, 0, s>>>(1, 2); }`, "v1 = @cudaLaunchKernel(?, ?, ?, ?, ?, v0)"},
	{"launch with no stream", `void f() { k<<<1, 2>>>(); }`, "v0 = @cudaLaunchKernel(?, ?, ?, ?, ?, 0)"},
	{"per-thread default stream", "#define CUDA_API_PER_THREAD_DEFAULT_STREAM\nvoid f() { cudaStreamQuery(0); }", "v0 = @cudaStreamQuery_ptsz(0)"},
	{"kernel", `__global__ void f(S s) { cudaStreamQuery(s); }`, ""},
	{"arithmetic", `int f(int a) { int b = a * 3; for (int i = 0; i < a; i++) b ^= i; return b * b; }`, ""},
	{"noise", `void f(S s) { int n = 4 * g(); if (n > 2) printf("%" PRIu64 "\n", n); cudaStreamQuery(s); }`, query},
	{"fields", `void f(struct ctx *c) { cudaStreamEndCapture(c->stream, &c->out.graph); }`, "v1 = @cudaStreamEndCapture((*v0).C.stream, &((*v0).C.out).C.graph)"},
	{"C++ casts", `void f(void *p) { cudaStreamQuery(static_cast<cudaStream_t>(reinterpret_cast<void*>(cudaStream_t(p)))); }`, query},
	{"getter", `static S g; S f(void) { return g; }`, "v0 = g; return"},
	{"setter", `S g; void f(S s) { g = s; }`, "g = v0"},
	{"error code", `int f(S s) { if (!s) return cudaErrorInvalidValue; return 0; }`, "if (v0 == 0) {v1 = failure; return}; v1 = 0; return"},
	{"short circuit", `void f(S s) { s && cudaStreamQuery(s); }`, "if !(v0 == 0) {" + query + "}"},
	{"conditional", `void f(S s, int r) { cudaStreamBeginCapture(s, r ? 2 : 0); }`, "if !(v1 == 0) {v2 = 2} else {v2 = 0}; v3 = @cudaStreamBeginCapture(v0, v2)"},
	{"check macro", "#define CK(x) do { int e = (x); \\\r\n if (e) abort(); } while (0)\nvoid f(S s) { CK(cudaStreamQuery(s)); }", query + "; v2 = v1; if !(v2 == 0) {exit}"},
	{"macro from a missing header", `void f(S s) { CHECK(cudaStreamQuery(s)) FOR_EACH(x) { } }`, query},
	{"statement expression", `int f(S s) { return ({ cudaStreamQuery(s); 1; }); }`, "v2 = ?; v3 = @cudaStreamQuery(v0); v2 = 1; v1 = v2; return"},
	{"goto", `void f(S s) { if (s) goto out; cudaStreamQuery(s); out: cudaStreamDestroy(s); }`, "L1{if !(v0 == 0) {jump L1}; " + query + "}; v2 = @cudaStreamDestroy(v0)"},
	{"loop", `void f(S s) { for (int i = 0; i < 3; ++i) { if (s) continue; if (cudaStreamQuery(s)) break; } }`,
		"v1 = 0; L1{loop {} (v1 < 3) L2{if !(v0 == 0) {jump L2}; v2 = @cudaStreamQuery(v0); if !(v2 == 0) {jump L1}} {v1 = (v1 + 1)}}"},
	{"do", `void f(S s) { do ; while (cudaStreamQuery(s)); }`, "L1{loop {} 1 {} {" + query + "; if !(v1 == 0) {} else {jump L1}}}"},
	{"switch", `void f(S s, int op) { switch (op) { case 1: cudaStreamQuery(s); break; default: cudaStreamDestroy(s); } }`,
		"v2 = v1; L1{L3{L2{if (v2 == 1) {jump L2}; jump L3}; v3 = @cudaStreamQuery(v0); jump L1}; v4 = @cudaStreamDestroy(v0)}"},
	{"out-parameter of an unread function", `void f(S s) { int n = 0; count(&n); if (n) cudaStreamQuery(s); }`, "v1 = 0; v1 = ?; if !(v1 == 0) {v2 = @cudaStreamQuery(v0)}"},
	{"calloc", `void *f() { ctx *c = (ctx *)calloc(1, sizeof *c); cudaStreamCreate(&c->s); return c; }`, "v1 = ?; v2 = @cudaStreamCreate(&(*v1).C.s); v0 = v1; return"},
	{"pthread mutex", `pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER; void f() { pthread_mutex_lock(&m); pthread_mutex_unlock(&m); }`, "(*sync.Mutex).Lock(&m); (*sync.Mutex).Unlock(&m)"},
	{"guard", `std::mutex m; void f(S s) { std::lock_guard<std::mutex> g(m); cudaStreamQuery(s); }`, "(*sync.Mutex).Lock(&m); defer (*sync.Mutex).Unlock(&m); " + query},
	{"inner guard", `std::mutex m; void f(S s) { { std::scoped_lock g{m}; if (s) return; } cudaStreamQuery(s); }`,
		"(*sync.Mutex).Lock(&m); if !(v0 == 0) {(*sync.Mutex).Unlock(&m); return}; (*sync.Mutex).Unlock(&m); " + query},
	{"reference", `void g(S &s) { cudaStreamCreate(&s); } void f(S s) { g(s); }`, "g(&v0)"},
	{"own default argument", `void g(S s, int m = 2) { cudaStreamBeginCapture(s, m); } void f(S s) { g(s); }`, "g(v0, 2)"},
	{"method", `class K { S s_; public: explicit K(S s) : s_{s} {} void q() const; }; void K::q() const { cudaStreamQuery(s_); } void f(void *p) { static_cast<K*>(p)->q(); }`, "K::q(v0)"},
	{"destructor", `struct K { S s; K(S x) : s(x) {} ~K() { cudaStreamDestroy(s); } }; void f(S s) { K k(s); }`, "K::K(&v1, v0); defer K::~K(&v1)"},
	{"namespaces", `namespace a::b { namespace { template <class T, int N = 3> void g(T s) { cudaStreamQuery(s); } } } extern "C" { API void f(S s) { a::b::g<S>(s); } }`, "g(v0)"},
	{"try", `void f(S s) { try { cudaStreamQuery(s); } catch (const std::exception &e) { abort(); } }`, query},
	{"thread-local", `thread_local S s; void f() { cudaStreamQuery(s); }`, "v0 = @cudaStreamQuery(*?)"},
	{"trampoline", `void f(void *fn, S s) { ((int (*)(void *))fn)(s); }`, "v2 = v0(v1)"},
	{"trampoline with a typedef", `typedef int (*fn_t)(S); void f(fn_t fn, S s) { (*fn)(s); }`, "v2 = v0(v1)"},
	{"dlsym", `static int (*p)(S); void f(S s) { p(s); } void load(void *h) { *(void **)&p = dlsym(h, "cudaStreamQuery"); }`, query},
	{"dlsym into a local", `void f(S s) { fn_t p = (fn_t)dlsym(0, "cudaStreamQuery"); p(s); }`, query},
	{"dlsym by macro", "#define DECL(n) static int (*p_##n)();\n#define LOAD(n) p_##n = sym(\"cuda\" #n)\nDECL(StreamQuery) void load() { LOAD(StreamQuery); } void f(S s) { p_StreamQuery(s); }", query},
	{"cuGetProcAddress", `struct { int (*q)(S); } api; void load() { cuGetProcAddress("cudaStreamQuery", (void **)&api.q, 12000, 0); } void f(S s) { api.q(s); }`, query},
	{"symbol table", `static fn_t p; static const struct row t[] = { {"cudaStreamQuery", (void **)&p}, {0, 0} }; void f(S s) { p(s); }`, query},
	{"name in a message", `void f(S s) { report("cudaStreamDestroy"); /* cudaFree(0); */ puts(R"x(" cudaFree(0); )x"); char c = '"'; cudaStreamQuery(s); } // }`, query},
	{"BOM and splices", "\ufeffvoid f(S s) { cudaStream\\\nQuery(s); // \\\ncudaFree(0);\n}", query},
	{"if 0", "void f(S s) {\n#if 0\ndon't cudaFree(0);\n#elif defined(__cplusplus) && 2 > 1\ncudaStreamQuery(s);\n#else\ncudaFree(0);\n#endif\n}", query},
	{"unknown switch", "#ifdef REAL\nvoid f(S s) { cudaStreamQuery(s); }\n#else\nvoid f(S s) {}\n#endif", query},
	{"two spellings", "void f(S s) {\n#if defined(USE_HIP)\nhipStreamQuery(s);\n#else\ncudaStreamQuery(s);\n#endif\n}", query},
	{"debug switch", "void f(S s) { cudaStreamQuery(s);\n#ifdef MY_DEBUG\ncudaDeviceSynchronize();\n#endif\n}", query},
	{"GPU switch", "void g(S s) { cudaStreamQuery(s); }\nvoid f(S s) {\n#if HAVE_CUDA\ng(s);\n#endif\n}", "g(v0)"},
	{"recursive and variadic macros", "#define s s\n#define CALL(f, ...) f(__VA_ARGS__)\n#define G CALL\n#define Q(a, ...) G(cudaStreamQuery, a, ##__VA_ARGS__)\nvoid f(S s) { Q(s); }", query},
}

func TestLowering(t *testing.T) {
	for _, c := range lowerings {
		t.Run(c.name, func(t *testing.T) {
			res, bodies := read(t, cshim.Config{}, file("a.cu", c.source))
			assert.Equal(t, c.want, bodies["f"])
			assert.Empty(t, res.Gaps)
		})
	}
}

func TestSignatureAndPositions(t *testing.T) {
	src := cshim.File{Name: "a.go", Line: 10, Text: []byte("#define Q(s) \\\n cudaStreamQuery(s)\n/*\n*/ static int f(S a, int (*b)(int, int)) {\r\n\treturn Q(a);\n}")}
	res, _ := read(t, cshim.Config{Prefix: "p.", FileIndex: func(string) int32 { return 7 }}, src)
	require.Len(t, res.Funcs, 1)
	f := *res.Funcs[0]
	assert.Equal(t, ir.Pos{File: 7, Line: 14, Col: 9}, f.Body.Kids[0].Pos)
	assert.Equal(t, "a", f.Body.Kids[0].Str)
	f.Body = nil
	assert.Equal(t, ir.Func{Name: "p.f", Short: "f", Pos: ir.Pos{File: 7, Line: 13, Col: 15}, Params: []string{"a", "b"}, Results: 1, Locals: 4, Flags: ir.Foreign}, f)
}

func TestLinking(t *testing.T) {
	_, bodies := read(t, cshim.Config{},
		file("stub.c", `void real(void) {}`),
		file("a.c", `static S s; S shared; static void h(void) { cudaStreamQuery(s); } void a(void) { h(); real(); }`),
		file("b.c", `static S s; extern S shared; static void h(void) { cudaStreamDestroy(s); } void b(void) { h(); } void real(void) { cudaStreamQuery(shared); }`))
	assert.Equal(t, map[string]string{
		"a": "h(); real()", "h": "v0 = @cudaStreamQuery(s)",
		"b": "h#2()", "h#2": "v0 = @cudaStreamDestroy(s#2)",
		"real": "v0 = @cudaStreamQuery(shared)",
	}, bodies)
}

func TestIncludesAndDefines(t *testing.T) {
	header := "#pragma once\n#include \"h.h\"\n#define begin cudaStreamBeginCapture\n#define MODE (BASE + 1)\n#define NAME \"x\"\nenum e { A = -1, B, C = MODE };"
	res, bodies := read(t, cshim.Config{
		Defines: map[string]string{"BASE": "1"},
		Include: func(_, name string) (cshim.File, bool) { return file(name, header), name == "h.h" },
	}, file("a.c", "#include <cuda.h>\n#include \"h.h\"\nvoid f(S s) { begin(s, C); }"))
	assert.Equal(t, "v1 = @cudaStreamBeginCapture(v0, 2)", bodies["f"])
	assert.Equal(t, map[string]int64{"A": -1, "B": 0, "C": 2, "MODE": 2, "BASE": 1}, res.Constants)
	assert.Equal(t, map[string]string{"begin": "cudaStreamBeginCapture"}, res.Aliases)
	assert.Empty(t, res.Gaps)
}

func TestGaps(t *testing.T) {
	var bomb strings.Builder
	for i := range 40 {
		fmt.Fprintf(&bomb, "#define M%d M%d M%[2]d\n", i, i+1)
	}
	nested := func(open, closing string) string {
		return "void f(S s) { " + strings.Repeat(open, 5000) + "cudaStreamQuery(s)" + strings.Repeat(closing, 5000) + "; }"
	}
	for _, c := range []struct{ name, source, want string }{
		{"syntax", "void f(S s) { cudaStreamQuery(s) @ 1; }", `unexpected "@"`},
		{"syntax around a helper", "void g() { cudaFree(0); } void f() { @ g(); }", `unexpected "@"`},
		{"lambda", "void f(S s) { run([&] { cudaStreamQuery(s); }); }", "lambda"},
		{"backward goto", "void f(S s) { again: if (cudaStreamQuery(s)) goto again; }", "backwards"},
		{"ambiguous method", "struct A { void q() { cudaFree(0); } }; struct B { void q() {} }; void f() { get()->q(); }", "several classes"},
		{"macro bomb", bomb.String() + "M0", "too much text"},
		{"nested macro calls", "#define I(x) x\n" + nested("I(", ")"), "macro"},
		{"parentheses", nested("(", ")"), "nested too deeply"},
		{"blocks", nested("{", ";}"), "nested too deeply"},
		{"include cycle", `#include "a.cu"`, "includes are nested too deeply"},
	} {
		t.Run(c.name, func(t *testing.T) {
			src := file("a.cu", c.source)
			res, _ := read(t, cshim.Config{Include: func(_, _ string) (cshim.File, bool) { return src, true }}, src)
			assert.Contains(t, fmt.Sprint(res.Gaps), c.want)
		})
	}
}

func TestUnreadableTextCostsOneStatement(t *testing.T) {
	res, bodies := read(t, cshim.Config{}, file("a.c", "void g() { @ ( ; }\nvoid f(S s) { x = @; cudaStreamQuery(s); }"))
	assert.Equal(t, query, bodies["f"])
	assert.Empty(t, res.Gaps)
}

func TestPanicBecomesAGap(t *testing.T) {
	res := cshim.Read([]cshim.File{file("a.c", `#include "h"`)}, cshim.Config{Include: func(_, _ string) (cshim.File, bool) { panic("boom") }})
	assert.Equal(t, cshim.Result{Gaps: []cshim.Gap{{File: "a.c", Line: 1, Reason: "internal error in the C reader: boom"}}}, res)
}

func BenchmarkRead(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		var text strings.Builder
		text.WriteString("#define CK(x) do { if (x) return 1; } while (0)\n")
		for i := range n {
			fmt.Fprintf(&text, "int f%d(S s, int n) { k<<<n / 32, 32, 0, s>>>(n); CK(cudaStreamQuery(s)); return f%d(s, n); }\n", i, i+1)
		}
		files := []cshim.File{file("a.cu", text.String())}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				cshim.Read(files, cshim.Config{})
			}
		})
	}
}
