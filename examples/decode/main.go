// Decode is a small inference server on lockedgraph. Eight clients share one model,
// whose layers are cuBLAS calls and kernels of its own, replayed as a graph for each
// batch size. Every result is checked against the same arithmetic in Go.
//
// It runs on the simulator, or with -gpu on device 0 and cuBLAS. Run it with
// GRAPHVET_REPLAY=verify to have each replay checked, or with off to see it without graphs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/graphvet/graphvet/lockedgraph"
)

const (
	clients  = 8
	maxBatch = 32
	tokens   = 4 // steps in each request
)

func main() {
	gpu := flag.Bool("gpu", false, "run on GPU 0 and cuBLAS instead of the simulator")
	requests := flag.Int("requests", 25, "how many requests each client makes")
	flag.Parse()
	b := simulated(newSimulator())
	if *gpu {
		b = onGPU()
	}
	if err := run(context.Background(), os.Stdout, b, *requests); err != nil {
		fmt.Fprintln(os.Stderr, "decode:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, w io.Writer, b backend, requests int) (err error) {
	if requests < 1 {
		return fmt.Errorf("-requests is %d, and must be at least 1", requests)
	}
	dev, err := lockedgraph.Open(b.driver)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }() // and with it all that follows
	srv, err := newServer(ctx, dev, b)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, srv.close(ctx)) }()

	var (
		wg    sync.WaitGroup
		errs  [clients]error
		times [clients][]time.Duration
	)
	for i := range clients {
		wg.Go(func() { times[i], errs[i] = makeRequests(ctx, srv, i, requests) })
	}
	wg.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}

	all, stats := slices.Sorted(slices.Values(slices.Concat(times[:]...))), srv.step.Stats()
	fmt.Fprintf(w, "%s: %d clients made %d steps, and every result is right\n", dev.Info().Name, clients, len(all))
	fmt.Fprintf(w, "%d batch sizes, %d captures, %d replays, of which %d verified; the workspace grew %d times\n",
		stats.Keys, stats.Captures, stats.Replays, srv.step.Verified(), srv.grown)
	fmt.Fprintf(w, "the device's time for a step: median %v, longest %v\n", all[len(all)/2].Round(time.Microsecond), all[len(all)-1].Round(time.Microsecond))
	for _, f := range stats.Fallbacks {
		err = errors.Join(err, fmt.Errorf("part %q is not replayed: %w", f.Part, f.Err))
	}
	return err
}

// makeRequests is one client. It returns the device's time for each of its steps.
func makeRequests(ctx context.Context, srv *server, id, requests int) (times []time.Duration, err error) {
	conn, err := srv.connect(ctx)
	if err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(uint64(id), 0))
	for request := range requests {
		batch := 1 + random.IntN(maxBatch*(request+1)/requests+1)%maxBatch // larger as time goes on
		state := randomValues(random, width*batch, modulus/2)
		for token := range tokens {
			position := int32(id + request*tokens + token)
			got, elapsed, err := conn.decode(ctx, state, position)
			if err != nil {
				return nil, err
			}
			if !slices.Equal(got, srv.model.expect(state, position)) {
				return nil, fmt.Errorf("client %d got a wrong result for token %d of request %d", id, token, request)
			}
			state, times = got, append(times, elapsed)
		}
	}
	return times, nil
}
