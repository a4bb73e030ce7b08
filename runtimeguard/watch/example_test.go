package watch_test

import (
	"fmt"
	"io"
	"log"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/watchsim"
)

// Without the Source option, this would watch the GPU.
func Example() {
	device := sim.New()
	w, err := watch.Start(watch.Options{Source: watchsim.Source(device), Output: io.Discard})
	if err != nil {
		log.Fatal(err)
	}

	stream, _ := device.StreamCreate(driver.StreamNonBlocking)
	_ = device.StreamBeginCapture(stream, driver.ModeRelaxed)
	_ = device.CtxSynchronize()
	_, _ = device.StreamEndCapture(stream)

	fmt.Println(w.Stop())
	for _, f := range w.Findings() {
		fmt.Println(f.Rule, f.Sides[0].Call, f.Sides[1].Call)
	}
	// Output:
	// found CUDA graph faults: 1
	// capture-probe cuCtxSynchronize cuStreamBeginCapture
}
