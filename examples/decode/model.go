package main

import (
	_ "embed"
	"math/rand/v2"
)

// The model computes with small whole numbers. A float32 holds their sums exactly, in
// whatever order cuBLAS adds them, so results can be compared to the bit.
const (
	width   = 32
	depth   = 8 // layers
	modulus = 17
)

//go:embed kernels.ptx
var ptx []byte

// activation is the argument of the kernel "activate".
type activation struct {
	Dst, Src, Position uint64 // addresses
	Count              uint32
	Layer              int32
}

// model is each layer's weights: a column-major matrix of width by width.
type model [][]float32

func newModel() (m model) {
	random := rand.New(rand.NewPCG(0, 1))
	for range depth {
		m = append(m, randomValues(random, width*width, 2))
	}
	return m
}

func randomValues(random *rand.Rand, n, limit int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(random.IntN(2*limit+1) - limit)
	}
	return values
}

// expect is one step, on the host.
func (m model) expect(state []float32, position int32) []float32 {
	next, product := make([]float32, len(state)), make([]float32, len(state))
	for layer, weight := range m {
		multiply(weight, state, product)
		activate(next, product, position+int32(layer))
		state = next
	}
	return state
}

func multiply(weight, state, product []float32) {
	for i := range product {
		var sum float32
		for k, v := range state[i/width*width:][:width] {
			sum += weight[i%width+k*width] * v
		}
		product[i] = sum
	}
}

func activate(dst, src []float32, shift int32) {
	for i, v := range src {
		dst[i] = float32((int32(v) + shift) % modulus)
	}
}
