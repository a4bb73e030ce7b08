// Tutorial is the faulty program of docs/tutorial.md. It records one step of a
// model as a CUDA graph, and replays it. It runs on the simulator, and fails.
package main

import (
	"log"

	"github.com/graphvet/graphvet/examples/tutorial/gpu"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

func main() {
	log.SetFlags(0)
	gpu.Simulate(sim.New())
	if err := run(); err != nil {
		log.Fatal(err)
	}
	log.Print("replayed the step 3 times")
}
