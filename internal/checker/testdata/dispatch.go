// Calls through an interface, a switch and a function field, in a capture.
package p

var (
	cuStreamBeginCapture_v2 func(stream uintptr, mode int32) int32
	cuStreamEndCapture      func(stream uintptr, graph *uintptr) int32
	cuMemsetD8Async         func(to uintptr, value byte, size, stream uintptr) int32
	cuCtxSynchronize        func() int32
)

type Node interface{ Run(stream uintptr) }

type fill struct{ to uintptr }

func (f fill) Run(stream uintptr) { cuMemsetD8Async(f.to, 0, 4, stream) }

type barrier struct{}

func (barrier) Run(uintptr) { cuCtxSynchronize() }

type Plan struct {
	Nodes []Node
	Hook  func()
}

func (p *Plan) Record(stream uintptr, kind int) (g uintptr) {
	cuStreamBeginCapture_v2(stream, 2)
	defer cuStreamEndCapture(stream, &g)
	switch kind {
	case 0, 1:
		p.Nodes[0].Run(stream)
	default:
		p.Hook()
	}
	return g
}
