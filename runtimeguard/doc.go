// Package runtimeguard enforces the rules of CUDA stream capture and graphs at
// run time, around a binding that the program already has. It loads no driver.
//
// A conflicting call can crash the driver or silently change a graph, so the
// guard answers from its own state, and stops the call before the driver sees it.
// It knows only the calls that are routed through it:
//
//	guard, err := runtimeguard.New(runtimeguard.Binding{...})
//	stream := guard.Stream(raw)
//
//	err = stream.Submit(launchKernel)                // work on a stream
//	err = stream.Wait(ctx, streamSynchronize)        // a query or a wait
//	err = guard.Outside(ctx, "cudaMalloc", allocate) // would break a capture
//	guard.Defer(free)                                // the same, from a finalizer
//	graph, err := stream.Capture(ctx, body)
//
// [Stream.Begin] and [Stream.End] are Capture in two halves, and [NewOf] makes a
// guard for handles that are pointers.
//
// A raw handle given to a callback is lent for that call only. Callbacks run on
// the calling goroutine, and may call the guard again, on the same handle too.
//
// A refused call returns a [*Violation], which shows both sides of the conflict.
// See [OnViolation] to panic, log or fail a test as well.
package runtimeguard
