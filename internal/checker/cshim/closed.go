package cshim

import (
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
)

// A project often links kernels that it has no source for. A call of such a
// function is kept if it may be given a stream, since it is then work on that stream.

var (
	// knownLibrary matches the functions that are known to queue no work, although
	// they have no body: those of C, POSIX and the compiler, and the calls of CUDA
	// and its libraries that package cudaapi leaves out. A name in capitals is a
	// macro from a header that was not read.
	knownLibrary = regexp.MustCompile(`^(` +
		`\w*printf(_s)?|\w*scanf|f?(puts|putc|gets|getc)|f(open|close|read|write|flush|seek|tell)|perror|syslog|(static_)?assert|` +
		`(m|c|re|aligned_)alloc|alloca|posix_memalign|free|m(un)?map|m(un)?lock|madvise|open|close|read|write|ioctl|getenv|` +
		`mem(cpy|move|set|cmp|chr)|str(n?(len|cpy|cat|cmp|casecmp|dup)|r?chr|str|error|to[a-z]{1,3})|ato[fil]|` +
		`(sqrt|pow|exp|log2?|floor|ceil|round|f?abs|f?min|f?max)f?|u?sleep|dl(open|close|v?sym)|GetProcAddress|` +
		`(pthread|atomic|mtx|cnd|sem|omp|_)_\w+|` +
		`(cu|cuda|cublas|cudnn|cufft|curand|cupti|nccl|nvtx|nvml|nvrtc|hip|hipblas|hipfft|hiprand|roctx)[A-Z]\w*|` +
		`[A-Z0-9_]+)$`)

	numberType = regexp.MustCompile(`^(char|short|int|long|signed|unsigned|float|double|bool|_Bool|__half|half|dim3|s?size_t|u?int(8|16|32)_t|int64_t)$`)
)

// IsKnown reports whether a function without a body is known to queue no work.
func IsKnown(name string) bool { return knownLibrary.MatchString(name) }

// mayBeStream judges by the type and the spelling, and errs towards yes.
func (l *lowerer) mayBeStream(x operand) bool {
	switch v := x.value(); v.Op {
	case ir.Const:
		return strings.Contains(strings.ToLower(x.text+x.typeName), "stream")
	case ir.Load, ir.Member:
		return !numberType.MatchString(x.typeName) && l.layouts[x.typeName] == nil
	}
	return false
}

// callUnread lowers a call of a function that has no body in any of the files.
func (l *lowerer) callUnread(at token, callee operand, args []operand) operand {
	x := valueOf(unknown())
	if l.fn != nil && callee.scope != "std" && l.classes[callee.name] == nil && !l.types[callee.name] &&
		slices.ContainsFunc(args, l.mayBeStream) && !IsKnown(callee.name) {
		name := l.cfg.Prefix + callee.name
		if l.res.Defined[callee.name] { // by another file, for itself alone
			name += clash + "0"
		}
		x = l.emitCall(at, ir.Named(ir.FuncRef, name), values(args), firstText(args), true)
		l.out[len(l.out)-1].Int = ir.OutsideWorld
	}
	for _, s := range clobber(values(args)) {
		l.emit(s)
	}
	return x
}
