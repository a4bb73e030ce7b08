// Package watch is a race detector for CUDA graphs. It sees the calls of any
// binding, and those made inside libraries such as cuBLAS, through CUPTI. When one
// is about to break a capture, land in someone else's, race on a graph or on device
// memory, or launch a graph whose memory is gone, it reports both sides with their Go stacks.
//
// "graphvet test" and "graphvet run" add it to a build with no edit. In a test
// package it takes one line:
//
//	func TestMain(m *testing.M) { watch.Main(m) }
//
// and in a program:
//
//	w, _ := watch.Start(watch.Options{}) // says so if it cannot watch
//	run()
//	w.Exit(0) // 66 if there were findings
//
// The watcher needs Linux, a GPU and the CUPTI library, but not cgo. Package
// watchsim puts it on the simulator instead, and package arena tells it of a
// program's own allocator.
package watch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/graphvet/graphvet/internal/rt/ledger"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/cupti"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/detect"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/trace"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

var (
	// ErrNotWatching is wrapped by the error that says why no call can be seen:
	// there is no GPU or no CUPTI, or a profiler is already subscribed.
	ErrNotWatching = event.ErrNotWatching
	// ErrFindings is wrapped by the error of [Watcher.Stop] if there were findings.
	ErrFindings = errors.New("found CUDA graph faults")
)

// Source is where calls come from. Only package watchsim makes one.
type Source = event.Source

// Options configures a watcher. The zero value watches the GPU and reports to
// standard error.
type Options struct {
	// Output gets each finding as text, and the notice that nothing is being
	// watched. The default is standard error; use [io.Discard] for none.
	Output io.Writer
	// JSON gets each finding as one line of JSON.
	JSON io.Writer
	// Handler is called with each finding, on the goroutine that is about to make
	// the call, so perhaps on several at once. It must not call CUDA, and must
	// return: use t.Error there, not t.Fatal.
	Handler func(report.Finding)
	// Halt makes the process exit with status 66 at the first finding, before the
	// call reaches the driver.
	Halt bool
	// Ignore lists findings to leave out. An entry is a rule id, or a rule id, a
	// colon and part of the name of a function on either side's stack.
	Ignore []string
	// Deadline is how long a capture may stay open. The default is 30 s, and a
	// negative value is no limit.
	Deadline time.Duration
	// Trace gets every watched call, for [Replay]. That is many times slower.
	Trace io.Writer
	// Source is what to watch in place of the GPU.
	Source Source
	// Provoke makes rare faults happen. Before each capture ends, the watcher runs the
	// collector, waits for finalizers and cleanups, and holds the capture open a moment longer.
	Provoke bool
	// Possible asks for the races, too, that what is known of a kernel allows but does not show.
	Possible bool
}

// Watcher watches from [Start] until [Watcher.Stop]. Its methods may be called
// from any goroutine, and on nil, which stands for not watching.
type Watcher struct {
	options  Options
	detector *detect.Detector
	trace    *trace.Writer
	ledger   *ledger.Writer // of the command that started the process
	detach   func()
	active   atomic.Bool // a call has been seen

	mu       sync.Mutex
	timer    *time.Timer
	stopped  bool
	findings []report.Finding
	blind    error // why the source sees nothing after all
	failed   error // the first in writing a finding, or that the program was disturbed
}

// Start begins to watch. It should come before the first CUDA call: of what
// happened earlier, such as a thread's switch of mode, it knows nothing.
//
// If there is nothing to watch with, it says so on the output, and returns nil and
// an error that wraps [ErrNotWatching]. Several watchers may run at once.
func Start(options Options) (*Watcher, error) {
	if supervised && options.Output == nil && options.Source == nil {
		options.Output = io.Discard // the command's own watcher prints the same
	}
	return start(options, nil)
}

func start(options Options, book *ledger.Writer) (*Watcher, error) {
	w, err := newWatcher(options, book)
	if err == nil {
		err = w.attach()
	}
	if err != nil {
		w.notice(err)
		return nil, err
	}
	return w, nil
}

// newWatcher returns a watcher that can give notice, even with an error.
func newWatcher(options Options, book *ledger.Writer) (*Watcher, error) {
	const defaultDeadline = 30 * time.Second
	if options.Output == nil {
		options.Output = os.Stderr
	}
	if options.Deadline == 0 {
		options.Deadline = defaultDeadline
	}
	w := &Watcher{options: options, ledger: book, detach: func() {}}
	ignore, err := ledger.ParseIgnore(options.Ignore)
	if err != nil {
		return w, err
	}
	config := detect.Config{Deadline: options.Deadline, Ignore: ignore, Possible: options.Possible, Write: w.write, Handle: w.handle}
	if options.Trace != nil {
		config.Record = func(c *event.Call, exit bool) { w.trace.Record(c, exit) }
	}
	if book != nil {
		config.Ledger = book
	}
	w.detector = detect.New(config)
	return w, nil
}

func (w *Watcher) attach() (err error) {
	if w.options.Trace != nil {
		if w.trace, err = trace.NewWriter(w.options.Trace); err != nil {
			return fmt.Errorf("writing the trace: %w", err)
		}
	}
	source := w.options.Source
	if source == nil {
		source = cupti.Attach
	}
	detach, err := source(sink{w}, w.notice)
	if err != nil {
		return err
	}
	stopNotes := event.Notes(sink{w})
	w.detach = func() { stopNotes(); detach() }
	if w.options.Deadline > 0 {
		w.startClock()
	}
	return nil
}

// startClock uses a timer and no goroutine, which a leak check would complain of.
// Calls never read the time, which is false inside a synctest bubble.
func (w *Watcher) startClock() {
	began := time.Now()
	period := min(max(w.options.Deadline/8, time.Millisecond), time.Second)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(period, func() {
		if now := time.Since(began); w.detector.Tick(now) && w.trace != nil {
			w.trace.Tick(now)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.stopped {
			w.timer.Reset(period)
		}
	})
}

// Findings returns what has been found so far, in order.
func (w *Watcher) Findings() []report.Finding {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.findings)
}

// Stop reports the captures that are still open, and ends the watching. Its error
// wraps [ErrFindings] if there were any, and [ErrNotWatching] if the GPU turned out
// to be unusable. It also tells of a finding or a trace that could not be written,
// and of a binding that is not safe to watch.
func (w *Watcher) Stop() error {
	if w == nil || w.detector == nil {
		return nil
	}
	w.mu.Lock()
	first := !w.stopped
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
	w.mu.Unlock()
	if first {
		w.detach()
	}
	var found, traced error
	if w.trace != nil {
		if err := w.trace.Close(); err != nil {
			traced = fmt.Errorf("writing the trace: %w", err)
		}
	}
	w.detector.Close()

	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.findings); n > 0 {
		found = fmt.Errorf("%w: %d", ErrFindings, n)
	}
	return errors.Join(found, w.blind, w.failed, traced)
}

// Exit stops the watcher and ends the process with the status or, if that is 0,
// with 66 if there were findings. Any other error of Stop gives 1, and
// so does not watching, if the environment has GRAPHVET_REQUIRE_GPU=1.
func (w *Watcher) Exit(status int) { os.Exit(w.finish(status)) }

func (w *Watcher) finish(status int) int {
	err := w.Stop()
	blind := w == nil || w.detector == nil || errors.Is(err, ErrNotWatching)
	if err != nil && !blind {
		fmt.Fprintf(w.options.Output, "graphvet watch: %v\n", err)
	}
	switch {
	case status != 0:
		return status
	case errors.Is(err, ErrFindings):
		return ledger.FindingsStatus
	case blind && os.Getenv(ledger.RequireVariable) == "1", !blind && err != nil:
		return 1
	}
	return 0
}

// Main runs a package's tests under a watcher with the default options, and exits
// as [Watcher.Exit] does. m is the *testing.M of TestMain.
func Main(m interface{ Run() int }) {
	w, _ := Start(Options{}) // it has said why, and the tests can run unwatched
	w.Exit(m.Run())
}

// Replay checks a trace that [Options.Trace] recorded, on any machine, and returns
// the findings, which also go where the options say. The error tells of a damaged
// trace; what was found up to that line is returned with it.
func Replay(r io.Reader, options Options) ([]report.Finding, error) {
	if r == nil {
		return nil, errors.New("watch: the trace's reader is nil")
	}
	if options.Trace != nil || options.Source != nil {
		return nil, errors.New("watch: Replay takes neither a Trace nor a Source option")
	}
	w, err := newWatcher(options, nil)
	if err != nil {
		return nil, err
	}
	if err := trace.Read(r, w.detector, func(now time.Duration) { w.detector.Tick(now) }); err != nil {
		return w.Findings(), err
	}
	w.detector.Close()
	return w.Findings(), w.failed
}
