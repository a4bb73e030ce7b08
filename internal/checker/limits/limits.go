// Package limits holds every threshold of the checker, each with its reason.
// docs/limits.md tells users of those that they can meet.
package limits

// Which calls the interpreter follows. A function's cost is the statements that
// one call of it runs, its callees' included. Its breadth is the functions that
// it reaches, each callee counted once however often it is called. So making a
// function longer changes its cost, and leaves its breadth alone.
const (
	// PlainCost is the cost up to which a function with no effects is run for its
	// results. That takes in getters and status helpers, and leaves out arithmetic.
	PlainCost = 40
	// TinyCost is the cost up to which a function is run at every call. A binding's
	// wrappers are called hundreds of times, and each call may be the faulty one.
	TinyCost = 200
	// Narrow is the breadth up to which a function is run even when no verdict
	// seems to hang on it. It takes in a helper, and leaves out a model's loader.
	Narrow = 80
	// NarrowRuns and BroadRuns are how often one pass runs a function. They keep
	// the time linear where each function calls the next twice.
	NarrowRuns = 32
	BroadRuns  = 6
	// FarRuns is that for the levels between a program's top and its captures. A
	// second run shows what the first has left behind, and a third would show the same.
	FarRuns = 2
	// FarSteps is how many steps a goroutine may take, in a run over a large program, before
	// only what lies in a capture is still followed. It reaches from a server's handler to its model.
	FarSteps = 15_000
	// NearCalls is how many calls below a root a goroutine or a finalizer may start, and still be
	// followed into broad functions. One that starts deeper is checked from a root that is nearer.
	NearCalls = 3
	// RootsPerCapture is how many roots follow all that lies in one capture, however far they have come.
	RootsPerCapture = 2
	// RootsPerCall is how many roots of a package follow one call of a broad
	// function in like circumstances. Hundreds of tests may all lead to one capture.
	RootsPerCall = 3
	// Recursion is how many activations a function may have at once, if it is
	// given work; an executor's job may call the executor.
	Recursion = 3
	// Candidates is the most implementations to which a call through an interface
	// is followed. Each is a path of its own. Package reach takes in the rest.
	Candidates = 6
	// Dispatch is how many wrappers deep an embedded interface is followed, since one may embed itself.
	Dispatch = 8
	// Getters is how many functions deep the call graph looks for the field that a result was read from: a wrapper's getter, and the engine's.
	Getters = 2
	// FlowSteps is how many variables are searched for the functions that one call may
	// reach. A generic helper would otherwise lead to every variable of the program.
	FlowSteps = 2000
)

// The bounds of one pass over a root. Reaching one is an analysis-limit finding.
const (
	// Steps, and StepsPerStatement for each statement of a function that the pass
	// enters for the first time, is its budget. It is a few tenths of a second.
	Steps             = 300_000
	StepsPerStatement = 200
	// Paths is how many paths may differ in their captures, locks, pins or deferred
	// calls. Five independent flags make that many.
	Paths = 32
	// Threads is the most goroutines. Each is compared with each other.
	Threads = 400
	// Messages is how many turns of a loop a channel can ask for.
	Messages = 64
	// Pairs is how many pairs of calls in different goroutines are compared; about a second's worth.
	Pairs = 2_000_000
)

// Where like cases are merged. Little is lost, so nothing is said.
const (
	// Passes is the most rounds of the fixpoint. A job, its reply and a flag that the reply sets need one each.
	Passes = 4
	// Histories is how many paths are kept apart only for what they have started or destroyed.
	Histories = 4
	// Alternatives is the most values that a variable is remembered to have.
	Alternatives = 6
	// Elements is the length up to which a slice is followed element by element,
	// and the most of anything else that a short list records: pins, unlocks, holders.
	Elements = 8
	// Arguments is the most arguments of a variadic call or of a kernel that are read.
	Arguments = 32
	// HeldLocks is the most locks that a path holds. A loop that locks every shard ends there.
	HeldLocks = 12
	// RepeatedLoops is how many nested loops may be in their second turn at once. Each doubles the time.
	RepeatedLoops = 2
	// ThreadNesting is how deep goroutines that start goroutines are followed, since one may start itself.
	ThreadNesting = 4
	// AlikeMessages is how many messages from one statement, with the same work in them,
	// are delivered. Two show a race, and a third that a pool has run out.
	AlikeMessages = 3
	// HandOvers is how many of a token's latest releases show their writes to an acquire.
	HandOvers = 4
	// Owned is how many takings a path remembers, and how many values in each.
	Owned = 24
	// Conditions is how far back a path condition is read. What lies beyond counts as run-time state.
	Conditions = 256
	// Depth is how far into a value, or into the pointers that it holds, a search goes.
	Depth = 6
	// Values is how many values such a search visits.
	Values = 96
	// SecondCall is the most steps that a root may have taken and still be called
	// again, to see what its replays miss. It leaves out whole programs, which make their own calls.
	SecondCall = 20_000
)

// What is kept of the source, and shown of a finding.
const (
	// Text is the length of the longest string constant or quoted expression. It holds any CUDA symbol.
	Text = 48
	// LiteralElements is how many elements of a literal are kept. Longer ones are data.
	LiteralElements = 64
	// PlainNodes is the size of the largest function that is kept for its results alone.
	PlainNodes = 400
	// Chain is how many steps of a call chain a finding lists.
	Chain = 12
	// PathTop is how many of a chain's first steps are kept beside its last. Real programs are never that deep.
	PathTop = 64
	// ChainInMessage is how many functions of it a message names. More would hide the fix.
	ChainInMessage = 5
)
