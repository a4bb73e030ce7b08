// Package lockedgraph is CUDA streams, capture and graphs that any goroutine may
// use, over the real driver (package cuda) or a simulator (package sim).
//
//	dev, err := lockedgraph.Open(cuda.Driver(0)) // or sim.New()
//	s, err := dev.NewStream()                    // or dev.Adopt(raw)
//	exec, err := s.WithCapture(ctx, func(c *lockedgraph.Capture) error {
//		return c.Do(func(stream uintptr) error { return myKernels(stream) })
//	})
//	err = exec.Launch(s)
//
// # Concurrency
//
// Calls on one object take turns. A call that would disturb another goroutine's
// capture waits for it to end, and one that would break the caller's own is
// refused. A wait that could never end is refused too, and a watchdog fails the
// waits for a capture that is stuck.
//
// # Lifetime
//
// Close is idempotent, and any later use fails with [ErrClosed]. Memory and
// modules that a graph or an executable uses live on until that is closed as well.
// [Device.Close] closes whatever is left.
//
// # Errors
//
// A failed CUDA call gives an [*Error], which [errors.Is] matches with the codes
// of package driver. A refused call gives a [*runtimeguard.Violation], and has not
// reached the driver.
package lockedgraph
