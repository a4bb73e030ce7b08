package cshim_test

import (
	"fmt"
	"runtime"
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

const (
	query     = "v1 = @cudaStreamQuery(v0)"
	hipLaunch = "v2 = @hipLaunchKernel(?, ?, ?, [0: new(v1)], ?, v0)"
)

// Each source defines f; want is its body, or "" if f must be left out.
var lowerings = []struct{ name, source, want string }{
	{"result", `int f(S s) { return (int)cudaStreamQuery((cudaStream_t)s); }`, "v2 = @cudaStreamQuery(v0); v1 = v2; return"},
	{"default arguments", `void f(E e) { cudaEventRecord(e); }`, "v1 = @cudaEventRecord(v0, 0)"},
	{"mode", `void f(S s) { cudaStreamBeginCapture(s, cudaStreamCaptureModeRelaxed); }`, "v1 = @cudaStreamBeginCapture(v0, 2)"},
	{"enum and macro", "enum { A, B };\n#define M (B << 1)\nvoid f(S s) { hipStreamBeginCapture(s, (enum mode)M); }", "v1 = @hipStreamBeginCapture(v0, 2)"},
	{"static that never changes", `static int m = 2; void f(S s) { cudaStreamBeginCapture(s, m); }`, "v1 = @cudaStreamBeginCapture(v0, 2)"},
	{"static that changes", `static int m = 2; void g(int x) { m = x; } void f(S s) { cudaStreamBeginCapture(s, m); }`, "v1 = @cudaStreamBeginCapture(v0, m)"},
	{"launch", `void f(S s) { ns::k<A<float>><<<dim3(1, 2), 32, 0, s>>>(1, &s); }`, "v1 = @cudaLaunchKernel(?, ?, ?, [0: new(1), 1: new(&v0)], ?, v0)"},
	{"launch with no stream", `void f() { k<<<1, 2>>>(); }`, "v0 = @cudaLaunchKernel(?, ?, ?, [], ?, 0)"},
	{"HIP's launch", `void f(S s, T p) { hipLaunchKernelGGL(HIP_KERNEL_NAME(k<float, 3>), dim3(1), 32, 0, s, p); }`, hipLaunch},
	{"HIP's launch of a bare template", `void f(S s, T p) { hipLaunchKernelGGL(ns::k<A<int, 2>, 3>, 1, 32, 0, s, p); }`, hipLaunch},
	{"HIP's launch with its macro defined", "#define HIP_KERNEL_NAME(...) __VA_ARGS__\nvoid f(S s, T p) { hipLaunchKernelGGL(HIP_KERNEL_NAME(k<T, 3>), 1, 32, 0, s, p); }", hipLaunch},
	{"HIP's extended launch", `void f(S s, T p) { hipExtLaunchKernelGGL((k<T, 3>), 1, 32, 0, s, start, stop, 0, p); }`, hipLaunch},
	{"launch by a configuration", `void f(S s) { cudaLaunchConfig_t c = {}; c.stream = s; cudaLaunchKernelEx(&c, k<int, 2>, s, 1); }`,
		"v1 = 0; (v1).C.stream = v0; v2 = @cudaLaunchKernelExC(&v1, ?, [0: new(v0), 1: new(1)])"},
	{"designated configuration", `void f(S s) { CUlaunchConfig c = {.attrs[0].id = 1, .hStream = s}; cuLaunchKernelEx(&c, k, 0, 0); }`,
		"v1 = {?:C.attrs, v0:C.hStream}; v2 = @cuLaunchKernelEx(&v1, ?, 0, 0)"},
	{"configuration in order", `void f(S s) { cudaLaunchConfig_t c{grid, {1, 2}, 0, s}; cudaLaunchKernelExC(&c, k, 0); }`,
		"v1 = {?:C.gridDim, ?:C.blockDim, 0:C.dynamicSmemBytes, v0:C.stream}; v2 = @cudaLaunchKernelExC(&v1, ?, 0)"},
	{"cleared configuration", `void f() { cudaLaunchConfig_t c; memset(&c, 0, sizeof(c)); cudaLaunchKernelExC(&c, k, 0); }`, "v0 = ?; v0 = 0; v1 = @cudaLaunchKernelExC(&v0, ?, 0)"},
	{"compound literals", `void f(S s) { cudaLaunchKernelExC(&(cudaLaunchConfig_t){.stream = s}, k, (void *[]){&s}); }`,
		"v1 = {v0:C.stream}; v2 = @cudaLaunchKernelExC(&v1, ?, [0: &v0])"},
	{"array of parameters", `void f(T a, int n) { void *args[] = {&a, (void *)&n}; cudaLaunchKernel(k, 1, 1, args); }`,
		"v2 = *[0: &v0, 1: &v1]; v3 = @cudaLaunchKernel(?, 1, 1, &v2, 0, 0)"},
	{"own struct in order", `typedef struct { int n; S s; } job; void f(S s) { job j = {1, s}; cudaStreamQuery(j.s); }`, "v1 = {1:C.n, v0:C.s}; v2 = @cudaStreamQuery((v1).C.s)"},
	{"braces left out", `struct job { int n[2]; S s; }; void f(S s) { job j = {1, 2}; cudaStreamQuery(j.s); }`, "v1 = ?; v2 = @cudaStreamQuery((v1).C.s)"},
	{"member without a name", `struct job { union { int n; }; S s; }; void f() { job j = {1}; cudaStreamQuery(j.s); }`, "v0 = ?; v1 = @cudaStreamQuery((v0).C.s)"},
	{"braced scalar", `void f(S s) { S t{s}; cudaStreamQuery(t); }`, "v1 = v0; v2 = @cudaStreamQuery(v1)"},
	{"locals and the heap", `void f() { int n, a[4]; int *m = malloc(4), *o = new int; k<<<1, 1>>>(&n, a, m, o); }`,
		"v0 = ?; v1 = ?; v2 = ?; v3 = v2; v5 = @cudaLaunchKernel(?, ?, ?, [0: new(&v0), 1: new(&v4), 2: new(v1), 3: new(v3)], ?, 0)"},
	{"pointer named as another struct's array", `struct a { char buf[4]; }; typedef struct { char *buf; } b; void f(b x) { cudaFree(x.buf); }`, "v1 = @cudaFree((v0).C.buf)"},
	{"closed library", `int gemm(float *, void *); int f(float *p, void *s) { return gemm(p, s); }`, "v3 = gemm(v0, v1); v2 = v3; return"},
	{"undeclared library", `void f(ctx *c) { lib::gemm(c->queue); gemm(cudaStreamPerThread); }`, "v1 = gemm((*v0).C.queue); v2 = gemm(2)"},
	{"library without a stream", `void f(float *p, size_t n) { scale(p, n, 0); }`, ""},
	{"known libraries", `void f(S s) { printf("%p", s); nvtxNameCudaStreamA(s, "a"); LOG(s); std::swap(s, s); cudaStreamQuery(s); }`, query},
	{"NCCL", `void f(S s) { ncclSend(0, 0, 0, 0, 0, s); }`, "v1 = @ncclSend(0, 0, 0, 0, 0, v0)"},
	{"per-thread default stream", "#define CUDA_API_PER_THREAD_DEFAULT_STREAM\nvoid f() { cudaStreamQuery(0); }", "v0 = @cudaStreamQuery_ptsz(0)"},
	{"HIP's per-thread default stream", "#define HIP_API_PER_THREAD_DEFAULT_STREAM 1\nvoid f() { hipMemset(0, 0, 0); hipFree(0); }", "v0 = @hipMemset_spt(0, 0, 0); v1 = @hipFree(0)"},
	{"a library has no per-thread stream", "#define CUDA_API_PER_THREAD_DEFAULT_STREAM\nvoid f() { cublasSetVector(0, 0, 0); }", "v0 = @cublasSetVector(0, 0, 0)"},
	{"launch as an editor spaces it", `void f(S s) { k << <1, 2, 0, s >> > (); }`, "v1 = @cudaLaunchKernel(?, ?, ?, [], ?, v0)"},
	{"long tables", "float t[][2] = {" + strings.Repeat("{-1.5f, 0},\n", 2000) + "};\n#define D " + strings.Repeat("0, ", 2000) + "\nvoid f(S s) { char a[] = {D 1}; cudaStreamQuery(s); cudaFree(a[0]); }",
		"v1 = ?; v2 = @cudaStreamQuery(v0); v3 = @cudaFree((&v1)[0])"},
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

func TestBranchesHaveTheirPlaceAndText(t *testing.T) {
	res, _ := read(t, cshim.Config{}, file("a.c", `void f(S s, int n) {
	if (n > 1 && !ready) cudaFree(0);
	n ? cudaFree(0) : 0;
	switch (n) { case 2: cudaFree(0); }
	do cudaFree(0); while (n--);
	if (`+strings.Repeat("n + ", 30)+`n) cudaFree(0);
}`))
	var got []string
	res.Funcs[0].Body.Walk(func(n *ir.Node) {
		if n.Op == ir.If {
			got = append(got, fmt.Sprint(n.Pos.Line, " ", n.Str))
		}
	})
	assert.Equal(t, []string{"2 n > 1", "2 n > 1 && !ready", "3 n", "4 n == 2", "5 n--", "6 " + strings.Repeat("n + ", 14) + "n +..."}, got)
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

func TestAFileOfTooManyTokensIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("lexes 4 million tokens")
	}
	res := cshim.Read([]cshim.File{file("a.cu", strings.Repeat("a;", 1<<21+1))}, cshim.Config{})
	assert.Contains(t, fmt.Sprint(res.Gaps), "a.cu 1 this file was not read: it has more than 4 million tokens")
}

func TestATableOfNumbersCostsNoMemory(t *testing.T) {
	files := []cshim.File{file("a.cu", "char fatbin[] = {"+strings.Repeat("0x7f,", 400_000)+"};")}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cshim.Read(files, cshim.Config{})
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*len(files[0].Text)))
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
