// Command run runs one of the faulty programs, or its fixed twin, on the GPU.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/graphvet/graphvet/lockedgraph/cuda"
	"github.com/graphvet/graphvet/runtimeguard/watch/testdata/faults"
)

func main() {
	args := os.Args[1:]
	fixed := len(args) == 2 && args[1] == "fixed"
	for _, f := range faults.All {
		if (len(args) == 1 || fixed) && args[0] == f.Name {
			d := cuda.Driver(0)
			if err := d.Open(); err != nil {
				log.Fatal(err)
			}
			fmt.Println("the program's own error:", f.Run(d, fixed))
			return
		}
	}
	fmt.Fprintln(os.Stderr, "usage: run NAME [fixed], where NAME is one of:")
	for _, f := range faults.All {
		fmt.Fprintf(os.Stderr, "  %-20s%s\n", f.Name, f.Rule)
	}
	os.Exit(2)
}
