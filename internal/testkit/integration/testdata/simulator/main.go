package main

import (
	"context"
	"fmt"
	"log"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	dev, err := lockedgraph.Open(sim.New())
	check(err)
	s, err := dev.NewStream()
	check(err)
	runs := 0
	exec, err := s.WithCapture(context.Background(), func(*lockedgraph.Capture) error {
		return s.Call(func() { runs++ })
	})
	check(err)
	check(s.Synchronize())
	captured := runs
	for range 3 {
		check(exec.Launch(s))
	}
	check(s.Synchronize())
	check(dev.Close())
	fmt.Printf("ran %d times in the capture, and %d times in 3 launches\n", captured, runs)
}
