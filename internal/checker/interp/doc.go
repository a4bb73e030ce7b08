// Package interp runs functions abstractly, and records what they do to CUDA
// objects: in which goroutine, under which locks and conditions, and in which
// order. It judges nothing. The rules read the record, which is a [Trace].
//
// # From source to finding
//
// Take this program, in which s.Begin, s.Sync and s.End wrap the CUDA calls:
//
//	func Record(s gpu.Stream, verbose bool) error {
//		if err := s.Begin(gpu.Relaxed); err != nil {
//			return err
//		}
//		step(s, verbose)
//		_, err := s.End()
//		return err
//	}
//
//	func step(s gpu.Stream, verbose bool) {
//		s.Zero(buffer)
//		if verbose {
//			s.Sync()
//		}
//	}
//
// Package lower turns it into package ir's small language, which "graphvet -debug ir"
// prints. Record may begin a capture, so it is a root: a function that is run as
// if it were the whole program. Its parameters are symbols, about which nothing
// is known but that each is the same value wherever it is used.
//
// A call is run in place, in a new [Frame], so the wrapper Begin needs no
// description: the interpreter comes to the CUDA call inside it, with the symbol s
// as the stream. That call has two outcomes. In one state the capture is [Open] and
// the status is zero; in the other the begin has failed. So the test of err is
// decided in each, and only the first goes on to step.
//
// There the branch on verbose cannot be decided, and both sides are run. Each adds
// a [Condition] to its path condition. The two CUDA calls become [Event]s, which hold
// their operands, the open captures and the path condition. After the branch the two
// states differ in nothing that a rule reads, so they are joined into one.
// "graphvet -debug trace" prints the events:
//
//	cudaStreamBeginCapture  stream s
//	cudaMemsetAsync         stream s  in capture 1
//	cudaStreamSynchronize   stream s  in capture 1  if verbose
//	cudaStreamEndCapture    stream s  in capture 1
//
// The rule capture-probe asks package cudaapi what the third does to the capture: it
// invalidates it. It then asks [Trace.Guard] what the call depends on. A parameter
// cannot know of the capture, so the fault is certain, and it is reported at s.Sync.
// Had the branch tested whether s is capturing, the call would be harmless; had it
// tested for a miss in a pool, the finding would be only possible.
// "graphvet -debug why" prints these verdicts.
//
// # Which calls are followed
//
// A call is followed if a verdict may hang on it (follow.go). A function's length
// plays no part in that, only how many other functions it reaches. A call inside a
// capture that is not followed goes into [Trace.Unfollowed], and the rules take
// what it can reach from package reach. So no call is dropped.
//
// # Goroutines
//
// A goroutine is run where it is started, on a copy of the state, and a loop is
// run twice, which makes two workers. What a goroutine needs from later code, such
// as messages and flags, comes from an earlier pass over the root. Passes are
// repeated until they reach a fixpoint. Order follows Go's memory model (order.go).
//
// # Values
//
// A [Value] is interned, so two aliases of one object are the same pointer. An
// unknown value is named by where it came from: a parameter, what an address
// held, or a call in its context.
package interp
