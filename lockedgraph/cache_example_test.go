package lockedgraph_test

import (
	"context"
	"fmt"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

func ExampleCache() {
	ctx, simulator := context.Background(), sim.New()
	dev, _ := lockedgraph.Open(simulator)
	defer dev.Close()
	s, _ := dev.NewStream()

	var cache lockedgraph.Cache
	defer cache.Close()
	for request := range 3 {
		if err := cache.Run(ctx, s, lockedgraph.CacheAlways, func(c *lockedgraph.Capture) error {
			return c.Do(func(stream uintptr) error {
				return simulator.Enqueue(stream, func() { fmt.Println("request", request) })
			})
		}); err != nil {
			panic(err)
		}
		_ = s.Synchronize()
	}
	stats := cache.Stats()
	fmt.Println(stats.Misses.Total(), "miss,", stats.Hits, "hits")
	// Output:
	// request 0
	// request 1
	// request 2
	// 1 miss, 2 hits
}
