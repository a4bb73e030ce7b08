package lockedgraph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Part is a piece of a step that is captured, or not, as a whole. K is the type of
// the key that tells the step's variants apart, such as a batch size.
type Part[K comparable] struct {
	// Name is for errors, logs and statistics. The default is its position, as in "#0".
	Name string

	// Prepare, if not nil, runs before every replay of the part, and likewise before
	// every other run. It is never captured. It brings what changes from call to
	// call, such as the time, to device memory.
	Prepare func(ctx context.Context, s *Stream, key K) error

	// Run queues the part's work on s. Once that is captured, Run is no longer
	// called, so for one key it must always queue the same work with the same
	// arguments. Work that it gives to another binding must go to s, in [Stream.DoWith].
	Run func(ctx context.Context, s *Stream, key K) error

	// Rollback, if not nil, undoes what Run did on the host during a capture that
	// failed. None of that Run's work has reached the device.
	Rollback func(key K)

	// Disabled keeps the part from being captured.
	Disabled bool
}

// ReplayConfig configures a [Replayer]. The zero value is the defaults.
type ReplayConfig struct {
	Name     string          // for logs
	MaxKeys  int             // how many keys keep their graphs; the default is 32
	Disabled bool            // capture nothing, as GRAPHVET_REPLAY=off does for the whole process
	Logger   *slog.Logger    // told at debug level of what is not replayed; nil is slog's default
	Capture  []CaptureOption // for each capture

	// VerifyEvery, if it is n, has the replayer check itself. At every nth replay of a
	// graph it captures the part again and compares the two: kernels, arguments, copies
	// and their order, those of libraries too. 0 checks none. GRAPHVET_REPLAY=verify
	// checks every replay of every replayer.
	//
	// A difference is a violation that matches [ErrFrozen]. It goes to the device's
	// [OnViolation] handler, or else to the log, and into the replayer's statistics. The
	// step runs the new capture, so its result is right and Run does not fail. The part
	// runs normally from then on.
	VerifyEvery int
}

const (
	defaultMaxKeys = 32
	replayEnv      = "GRAPHVET_REPLAY"
)

// Replayer runs a step again and again, as graphs where it can.
//
// For each key, the first call runs the parts normally, the second captures and
// launches them, and later ones launch the graphs. A part that cannot be captured
// runs normally from then on, in its place among the others. Either way, each
// part's device work is queued once for each call.
//
// It is safe for concurrent use, on any streams: calls of Run take turns, and so does
// their work on the device.
type Replayer[K comparable] struct {
	config ReplayConfig
	parts  []Part[K]
	turn   arbiter.Lock  // held during a call
	tails  []*replayTail // by device; the call in progress has them

	mu       sync.Mutex
	running  bool
	closed   bool
	plain    []bool // by part: it is not to be captured
	sets     map[replayKey[K]]*replaySet
	retired  []*replaySet // to be closed when no call can be using them
	uses     uint64
	stats    ReplayStats
	verified int64
}

type replayKey[K comparable] struct {
	dev *Device
	key K
}

// replaySet is one key's graphs, by part. Only the call in progress uses those.
type replaySet struct {
	graphs  []partGraph
	lastUse uint64
}

// NewReplayer returns a replayer of the step that consists of the parts, in order.
// It reads GRAPHVET_REPLAY, which may be on, off or verify.
func NewReplayer[K comparable](config ReplayConfig, parts ...Part[K]) (*Replayer[K], error) {
	if len(parts) == 0 {
		return nil, invalid("the step has no parts")
	}
	if config.MaxKeys < 0 {
		return nil, invalid("MaxKeys is %d", config.MaxKeys)
	}
	if config.VerifyEvery < 0 {
		return nil, invalid("VerifyEvery is %d", config.VerifyEvery)
	}
	on, verify, err := replaySetting()
	if err != nil {
		return nil, err
	}
	config.MaxKeys, config.Capture = cmp.Or(config.MaxKeys, defaultMaxKeys), slices.Clone(config.Capture)
	if verify {
		config.VerifyEvery = 1
	}
	r := &Replayer[K]{config: config, parts: slices.Clone(parts), sets: map[replayKey[K]]*replaySet{}}
	for i := range r.parts {
		p := &r.parts[i]
		if p.Name = cmp.Or(p.Name, fmt.Sprint("#", i)); p.Run == nil {
			return nil, invalid("part %q has no Run", p.Name)
		}
		if slices.ContainsFunc(r.parts[:i], func(o Part[K]) bool { return o.Name == p.Name }) {
			return nil, invalid("two parts are named %q", p.Name)
		}
		r.plain = append(r.plain, p.Disabled || config.Disabled || !on)
	}
	if !on {
		r.debug(context.Background(), "lockedgraph: replay is turned off by "+replayEnv)
	}
	return r, nil
}

func replaySetting() (on, verify bool, err error) {
	switch value := os.Getenv(replayEnv); strings.ToLower(value) {
	case "", "on", "1", "true":
		return true, false, nil
	case "verify":
		return true, true, nil
	case "off", "0", "false":
		return false, false, nil
	default:
		return false, false, invalid("%s is %q, and must be on or off, or verify", replayEnv, value)
	}
}

func (r *Replayer[K]) log(ctx context.Context, level slog.Level, message string, args ...any) {
	cmp.Or(r.config.Logger, slog.Default()).Log(ctx, level, message, append([]any{"replayer", r.config.Name}, args...)...)
}

func (r *Replayer[K]) debug(ctx context.Context, message string, args ...any) {
	r.log(ctx, slog.LevelDebug, message, args...)
}

// Run queues one step on s, and does not wait for it unless a part does.
//
// It stops at the first part whose hook, normal run or launch fails, and returns
// that error. A capture that fails is no error. Inside a capture Run is refused
// with [ErrInCapture], since that graph would leave out the hooks.
func (r *Replayer[K]) Run(ctx context.Context, s *Stream, key K) error {
	if r == nil || r.parts == nil {
		return invalid("the replayer is nil, or did not come from NewReplayer")
	}
	if err := s.check(); err != nil {
		return err
	}
	if ctx == nil {
		return errNilContext
	}
	if !equalsItself(key) {
		return invalid("the key %v is not equal to itself, or cannot be compared", key)
	}
	if body := runtimeguard.Current(); body != nil {
		return s.dev.refuse(ruleid.CaptureUnsafe, ErrInCapture, "replay", body.Began(),
			"inside a capture: the graph would leave out the replayer's hooks; make its parts those of the outer step")
	}
	if err := r.begin(ctx); err != nil {
		return err
	}
	defer r.end(s.dev)
	if err := r.follow(ctx, s); err != nil {
		return err
	}
	defer r.markTail(s)
	for i := range r.parts {
		if err := r.runPart(ctx, s, key, i); err != nil {
			return fmt.Errorf("lockedgraph: part %q: %w", r.parts[i].Name, err)
		}
	}
	return nil
}

// equalsItself is false for a NaN, and for an interface that holds a slice or the like.
func equalsItself[K comparable](key K) (equal bool) {
	defer func() { _ = recover() }()
	other := key
	return other == key
}

var errReplayerClosed = fmt.Errorf("lockedgraph: the replayer is closed: %w", ErrClosed)

// begin takes the turn.
func (r *Replayer[K]) begin(ctx context.Context) error {
	me := goid.Get()
	if r.turn.Holder().G == me {
		return fmt.Errorf("lockedgraph: a part called its own replayer's Run: %w", runtimeguard.ErrDeadlock)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if !r.turn.Try(me, 0) {
		// Patiently, since a part that trips the watchdog is no error for the next call.
		err := r.turn.LockPatiently(ctx, me)
		if cycle, ok := errors.AsType[*arbiter.Deadlock](err); ok {
			return fmt.Errorf("lockedgraph: the replayer's call in progress, on goroutine %d, waits for something that this goroutine holds: %w",
				cycle.With, runtimeguard.ErrDeadlock)
		}
		if err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		r.turn.Unlock()
		return errReplayerClosed
	}
	r.running = true
	return nil
}

func (r *Replayer[K]) end(d *Device) {
	r.mu.Lock()
	r.running = false
	retired, tails := r.takeRetired()
	r.mu.Unlock()
	r.turn.Unlock()
	d.noteFreeError(errors.Join(closeSets(retired), closeTails(tails)))
}

// takeRetired returns what can be closed now. The caller has the lock.
func (r *Replayer[K]) takeRetired() (retired []*replaySet, tails []*replayTail) {
	if r.running {
		return nil, nil
	}
	retired, r.retired = r.retired, nil
	if r.closed {
		tails, r.tails = r.tails, nil
	}
	return retired, tails
}

func closeSets(sets []*replaySet) (errs error) {
	for _, set := range sets {
		for i := range set.graphs {
			errs = errors.Join(errs, set.graphs[i].reset())
		}
	}
	return errs
}

// graphFor returns the part's graph for the key, or nil if the part is not to be captured.
func (r *Replayer[K]) graphFor(key replayKey[K], part int) *partGraph {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plain[part] || r.closed {
		return nil
	}
	set := r.sets[key]
	if set == nil {
		if len(r.sets) == r.config.MaxKeys {
			r.retire(r.leastRecent())
			r.stats.Evictions++
		}
		set = &replaySet{graphs: make([]partGraph, len(r.parts))}
		r.sets[key] = set
	}
	r.uses++
	set.lastUse = r.uses
	return &set.graphs[part]
}

func (r *Replayer[K]) leastRecent() (oldest replayKey[K]) {
	least := r.uses
	for key, set := range r.sets {
		if set.lastUse <= least {
			oldest, least = key, set.lastUse
		}
	}
	return oldest
}

func (r *Replayer[K]) retire(key replayKey[K]) {
	r.retired = append(r.retired, r.sets[key])
	delete(r.sets, key)
}

// Invalidate says that what the parts queue has changed, as when a buffer is
// replaced. It drops the graphs of the keys, or of all if none is given, so those
// warm up and are captured again. A hook may call it. Parts that have fallen back stay so.
//
// Closing a buffer or a module that a graph uses invalidates that graph by itself.
func (r *Replayer[K]) Invalidate(keys ...K) error { return r.drop(keys, false) }

// Close destroys the graphs, once a call in progress has ended. Launches in flight still finish.
func (r *Replayer[K]) Close() error { return r.drop(nil, true) }

func (r *Replayer[K]) drop(keys []K, closing bool) error {
	if r == nil {
		return nil
	}
	if inHostFunc() {
		return ErrInHostFunc
	}
	r.mu.Lock()
	r.closed = r.closed || closing
	for key := range r.sets {
		if len(keys) == 0 || slices.Contains(keys, key.key) {
			r.retire(key)
		}
	}
	retired, tails := r.takeRetired()
	r.mu.Unlock()
	return errors.Join(closeSets(retired), closeTails(tails))
}

// ReplayStats is what a replayer has done. Each time that a part's turn comes, one
// of the first three counts it.
type ReplayStats struct {
	Plain     int64      // normal runs: warm-ups, and those of disabled or fallen-back parts
	Captures  int64      // captures, each with its first launch
	Replays   int64      // later launches
	Evictions int64      // keys dropped to stay within MaxKeys
	Keys      int        // kept now
	Fallbacks []Fallback // the parts that could not be captured, in the order in which that was found
}

// Stats returns the counters. A hook or a part may call it.
func (r *Replayer[K]) Stats() ReplayStats {
	if r == nil {
		return ReplayStats{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := r.stats
	stats.Keys, stats.Fallbacks = len(r.sets), slices.Clone(stats.Fallbacks)
	return stats
}

// Verified returns how many replays have been compared with a new capture and found
// to be the same: see [ReplayConfig.VerifyEvery].
func (r *Replayer[K]) Verified() int64 {
	if r == nil {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.verified
}

func (r *Replayer[K]) count(counter *int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*counter++
}
