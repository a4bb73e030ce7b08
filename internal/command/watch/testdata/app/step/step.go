// Package step captures a graph.
package step

import "example.com/app/cuda"

// Capture breaks its own capture if probe is set.
func Capture(probe bool) {
	const stream, relaxed = 0x100, 2
	cuda.Call("cuStreamBeginCapture_v2", stream, relaxed)
	if probe {
		cuda.Call("cuStreamQuery", stream, 0)
	}
	cuda.Call("cuStreamEndCapture", stream, 0)
}
