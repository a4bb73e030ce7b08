package cshim

import (
	"regexp"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// callCUDA lowers a call of the CUDA entry point with the name.
func (l *lowerer) callCUDA(at token, name string, args []operand) operand {
	switch arg := argumentsOrUnknown(args); name {
	case "hipLaunchKernelGGL": // (kernel, grid, block, shared, stream, arguments...)
		return l.launchKernel(at, "hipLaunchKernel", arg(4), args[min(5, len(args)):])
	case "hipExtLaunchKernelGGL": // which has two events and flags after the stream
		return l.launchKernel(at, "hipLaunchKernel", arg(4), args[min(8, len(args)):])
	case "cudaLaunchKernelEx", "hipLaunchKernelEx": // (configuration, kernel, arguments...)
		name, args = name+"C", []operand{arg(0), valueOf(unknown()), parameters(args[min(2, len(args)):])}
	}
	c, _ := cudaapi.Lookup(name)
	if l.perThread {
		name = PerThread(name)
	}
	nodes, text := withDefaults(name, values(args)), firstText(args)
	if i := strings.IndexAny(c.Roles, "sxge"); i >= 0 && i < len(args) {
		text = args[i].text
	}
	return l.emitCall(at, ir.Named(ir.Proc, name), nodes, text, true)
}

// ownAPI matches the calls of the runtime, the driver and HIP. A library is compiled
// apart, so that stream 0 is the legacy stream to it, whatever its caller chose.
var ownAPI = regexp.MustCompile(`^(cu|cuda|hip)[A-Z]`)

// PerThread returns the entry point that the headers put in place of a call,
// when the per-thread default stream is chosen.
func PerThread(name string) string {
	c, ok := cudaapi.Lookup(name)
	switch {
	case !ok || c.PerThread || !c.UsesStream() || !ownAPI.MatchString(name):
		return name
	case strings.HasPrefix(name, "hip"):
		return name + "_spt"
	case c.Op == cudaapi.Legacy:
		return name + "_ptds"
	}
	return name + "_ptsz"
}

func argumentsOrUnknown(args []operand) func(i int) operand {
	return func(i int) operand {
		if i < len(args) {
			return args[i]
		}
		return valueOf(unknown())
	}
}

// withDefaults adds the arguments that C++ may leave out. All of them are zero.
func withDefaults(name string, args []*ir.Node) []*ir.Node {
	for c, _ := cudaapi.Lookup(name); len(args) < len(c.Roles); {
		args = append(args, ir.Int(0))
	}
	return args
}

// launch lowers <<<grid, block, shared, stream>>>(arguments).
func (l *lowerer) launch(at token) operand {
	config, stream := l.arguments(), valueOf(ir.Int(0))
	if len(config) > 3 {
		stream = config[3]
	}
	if l.peek().text != "(" {
		l.unexpected()
	}
	l.launchKernel(at, "cudaLaunchKernel", stream, l.arguments())
	return valueOf(unknown())
}

// launchKernel lowers a launch as name(kernel, grid, block, parameters, shared, stream).
func (l *lowerer) launchKernel(at token, name string, stream operand, args []operand) operand {
	other := func() operand { return valueOf(unknown()) }
	return l.callCUDA(at, name, []operand{other(), other(), other(), parameters(args), other(), stream})
}

// parameters returns the array that a launch takes: the address of a copy of each of the kernel's arguments.
func parameters(args []operand) operand {
	copies := values(args)
	for i, v := range copies {
		copies[i] = ir.Expr(ir.New, v)
	}
	return valueOf(array(copies))
}

// array returns the address of a new array.
func array(elements []*ir.Node) *ir.Node {
	n := ir.Expr(ir.Slice, ir.Int(int64(len(elements))))
	for i, v := range elements {
		n.Kids = append(n.Kids, ir.Int(int64(i)), v)
	}
	return n
}
