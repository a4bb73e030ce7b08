package main

import (
	"fmt"

	"github.com/graphvet/graphvet/examples/tutorial/gpu"
)

const size = 4096

// step queues the model's work.
func step(s gpu.Stream, buffer gpu.Memory) {
	s.Fill(buffer, 0, size)
	s.Wait() // left over from debugging
	s.Fill(buffer, 1, size/2)
}

// record captures one step as a graph.
func record(s gpu.Stream, buffer gpu.Memory) (gpu.Graph, error) {
	if err := s.BeginCapture(); err != nil {
		return 0, err
	}
	step(s, buffer)
	return s.EndCapture()
}

func run() error {
	s, buffer := gpu.NewStream(), gpu.Alloc(size)
	graph, err := record(s, buffer)
	if err != nil {
		return fmt.Errorf("recording the step: %w", err)
	}
	exec := graph.Instantiate()
	for range 3 {
		exec.Launch(s)
	}
	s.Wait()
	return nil
}
