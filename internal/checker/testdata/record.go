// A capture with a fault, a possible one and a harmless wait.
package p

import "errors"

var (
	cudaStreamBeginCapture func(stream uintptr, mode int32) int32
	cudaStreamEndCapture   func(stream uintptr, graph *uintptr) int32
	cudaStreamSynchronize  func(stream uintptr) int32
	cudaStreamIsCapturing  func(stream uintptr, status *int32) int32
	cudaMemsetAsync        func(to uintptr, value int32, size, stream uintptr) int32
	cudaMalloc             func(to *uintptr, size uintptr) int32
)

type Pool struct{ idle []uintptr }

func (p *Pool) get() (m uintptr) {
	if n := len(p.idle); n > 0 {
		m, p.idle = p.idle[n-1], p.idle[:n-1]
		return m
	}
	cudaMalloc(&m, 4)
	return m
}

func Record(s uintptr, pool *Pool, verbose bool) (g uintptr, err error) {
	if cudaStreamBeginCapture(s, 1) != 0 {
		return 0, errors.New("no capture")
	}
	step(s, pool.get(), verbose)
	cudaStreamEndCapture(s, &g)
	return g, nil
}

func step(s, buffer uintptr, verbose bool) {
	cudaMemsetAsync(buffer, 0, 4, s)
	if verbose {
		cudaStreamSynchronize(s)
	}
	var status int32
	if cudaStreamIsCapturing(s, &status); status == 0 {
		cudaStreamSynchronize(s)
	}
}
