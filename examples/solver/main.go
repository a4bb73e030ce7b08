// Solver steps the heat equation through time, without graphs and with them, and
// checks that the results agree to the bit.
//
// The heater's power changes at every step, and the thermostat in the middle of the
// step cannot be captured. It runs on the simulator, or with -gpu on device 0.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"time"

	"github.com/graphvet/graphvet/lockedgraph/cuda"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func main() {
	gpu := flag.Bool("gpu", false, "run on GPU 0 instead of the simulator")
	steps := flag.Int("steps", 500, "how many time steps to take")
	flag.Parse()
	var drv driver.Driver = newSimulator()
	if *gpu {
		drv = cuda.Driver(0)
	}
	if err := compare(context.Background(), os.Stdout, drv, *steps); err != nil {
		fmt.Fprintln(os.Stderr, "solver:", err)
		os.Exit(1)
	}
}

func compare(ctx context.Context, w io.Writer, drv driver.Driver, steps int) error {
	if steps < 1 {
		return fmt.Errorf("-steps is %d, and must be at least 1", steps)
	}
	off, err := solve(ctx, drv, steps, false)
	if err != nil {
		return err
	}
	on, err := solve(ctx, drv, steps, true)
	if err != nil {
		return err
	}
	off.print(w, "off", steps)
	on.print(w, "on", steps)
	if !bytes.Equal(off.bits(), on.bits()) || off.readings != on.readings {
		return errors.New("the results differ")
	}
	fmt.Fprintln(w, "the results are bit-identical")
	return nil
}

func (r result) bits() []byte { return driver.View[byte](r.temperatures) }

func (r result) print(w io.Writer, graphs string, steps int) {
	fmt.Fprintf(w, "graphs %-3s  sensor %v, checksum %08x, %v a step; %d normal runs, %d captures, %d replays\n",
		graphs, r.temperatures[sensor], crc32.ChecksumIEEE(r.bits()), (r.elapsed / time.Duration(steps)).Round(time.Microsecond),
		r.stats.Plain, r.stats.Captures, r.stats.Replays)
	for _, f := range r.stats.Fallbacks {
		fmt.Fprintf(w, "            %s was not captured: %s\n", f.Part, f.Reason)
	}
}
