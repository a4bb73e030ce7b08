package watch_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
	"github.com/graphvet/graphvet/runtimeguard/watch/watchsim"
)

// onSim returns a watcher on a new simulator, and a capturing stream.
func onSim(t *testing.T, options watch.Options) (*watch.Watcher, *sim.Driver, uintptr) {
	device := sim.New()
	options.Source = watchsim.Source(device)
	if options.Output == nil {
		options.Output = io.Discard
	}
	w, err := watch.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = w.Stop() })
	stream, err := device.StreamCreate(driver.StreamNonBlocking)
	require.NoError(t, err)
	require.NoError(t, device.StreamBeginCapture(stream, driver.ModeRelaxed))
	return w, device, stream
}

func probeAndEnd(device *sim.Driver, stream uintptr) {
	_, _ = device.StreamQuery(stream)
	_, _ = device.StreamEndCapture(stream)
}

func TestEveryOutputHasTheFindingBeforeTheCall(t *testing.T) {
	var text, lines bytes.Buffer
	var handled []report.Finding
	w, device, stream := onSim(t, watch.Options{Output: &text, JSON: &lines, Handler: func(f report.Finding) { handled = append(handled, f) }})
	device.Inject(func(sim.Call) error { // runs ahead of the call's effect
		require.Len(t, handled, 1)
		assert.Equal(t, handled[0].String(), text.String())
		return nil
	})
	probeAndEnd(device, stream)

	require.ErrorIs(t, w.Stop(), watch.ErrFindings)
	require.ErrorIs(t, w.Stop(), watch.ErrFindings)
	assert.Equal(t, handled, w.Findings())
	var stored report.Finding
	require.NoError(t, json.Unmarshal(lines.Bytes(), &stored))
	assert.Equal(t, handled[0], stored)
	assert.True(t, strings.HasSuffix(stored.Sides[0].Stack[0].Function, ".probeAndEnd"), stored)
}

func TestIgnore(t *testing.T) {
	for entry, want := range map[string]int{
		"capture-probe": 0, "capture-probe:probeAndEnd": 0, "capture-probe:onSim": 0,
		"capture-probe:other": 1, "graph-race": 1, "graph-race:probeAndEnd": 1,
	} {
		w, device, stream := onSim(t, watch.Options{Ignore: []string{entry}})
		probeAndEnd(device, stream)
		assert.Len(t, w.Findings(), want, entry)
	}
	for entry, want := range map[string]string{"probe": "the rules are", "capture-probe:": "must follow the colon"} {
		_, err := watch.Start(watch.Options{Ignore: []string{entry}, Output: io.Discard})
		assert.ErrorContains(t, err, want)
	}
}

func TestDeadline(t *testing.T) {
	for deadline, want := range map[time.Duration]int{0: 1, time.Minute: 0, -1: 0} {
		synctest.Test(t, func(t *testing.T) {
			var trace bytes.Buffer
			w, device, stream := onSim(t, watch.Options{Deadline: deadline, Trace: &trace})
			time.Sleep(29 * time.Second)
			assert.Empty(t, w.Findings())
			time.Sleep(3 * time.Second)
			synctest.Wait()
			assert.Len(t, w.Findings(), want)
			_, err := device.StreamEndCapture(stream)
			require.NoError(t, err)

			replayed, err := watch.Replay(&trace, watch.Options{Deadline: deadline, Output: io.Discard})
			require.NoError(t, err)
			assert.Equal(t, w.Findings(), replayed)
		})
	}
}

func TestKeepsNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	onSim(t, watch.Options{})
	goleak.VerifyNone(t, before)
}

func TestNilStandsForNotWatching(t *testing.T) {
	w, err := watch.Start(watch.Options{Source: watchsim.Source(nil), Output: io.Discard})
	require.ErrorIs(t, err, watch.ErrNotWatching)
	assert.Empty(t, w.Findings())
	assert.NoError(t, w.Stop())
}

// full takes a number of writes, and then fails.
type full int

var errFull = errors.New("disk full")

func (f *full) Write(p []byte) (int, error) {
	if *f--; *f < 0 {
		return 0, errFull
	}
	return len(p), nil
}

func TestWriteErrorsAreReturned(t *testing.T) {
	for _, options := range []watch.Options{{JSON: new(full)}, {Trace: new(full(1))}} {
		w, device, stream := onSim(t, options)
		probeAndEnd(device, stream)
		assert.ErrorIs(t, w.Stop(), errFull)
		assert.Len(t, w.Findings(), 1)
	}
	_, err := watch.Start(watch.Options{Trace: new(full), Output: io.Discard})
	assert.ErrorIs(t, err, errFull)
}

// The first side's stack is not taken as it enters, but fetched when the second does.
func TestOverlapShowsTheCallInProgress(t *testing.T) {
	w, device, _ := onSim(t, watch.Options{})
	device.OnCrash(func(*sim.Crash) {})
	graph, err := device.GraphCreate()
	require.NoError(t, err)
	inside, leave := make(chan struct{}), make(chan struct{})
	device.ObserveDetails(func(c sim.Call, _ sim.Details) {
		if c.Name == "cuGraphClone" && !c.Done {
			inside <- struct{}{}
			<-leave
		}
	})
	for range 2 { // the second time, it is
		var wg sync.WaitGroup
		wg.Go(func() { _, _ = device.GraphClone(graph) })
		<-inside
		_, _ = device.GraphAddEmptyNode(graph, nil)
		leave <- struct{}{}
		wg.Wait()
	}
	require.Len(t, w.Findings(), 1)
	f := w.Findings()[0]
	assert.Equal(t, ruleid.GraphRace, f.Rule)
	assert.Equal(t, "cuGraphClone", f.Sides[1].Call)
	assert.Contains(t, f.Sides[1].Stack[0].Function, t.Name(), f)
	assert.NotEqual(t, f.Sides[0].Goroutine, f.Sides[1].Goroutine)
}

func TestReplayOfDamagedTraces(t *testing.T) {
	var recorded bytes.Buffer
	w, device, stream := onSim(t, watch.Options{Trace: &recorded})
	probeAndEnd(device, stream)
	good, quiet := recorded.String(), watch.Options{Output: io.Discard}

	found, err := watch.Replay(strings.NewReader("\ufeff"+strings.ReplaceAll(good, "\n", "\r\n\r\n")), quiet)
	require.NoError(t, err)
	assert.Equal(t, w.Findings(), found)

	found, err = watch.Replay(strings.NewReader(good[:len(good)-9]), quiet)
	require.ErrorContains(t, err, "unexpected end")
	assert.Equal(t, w.Findings(), found, "what came before the damage")

	const header = `{"format":"graphvet-trace","version":1}` + "\n"
	for trace, want := range map[string]string{
		"":        "empty",
		"hello\n": "line 1: this is not a graphvet trace",
		`{"format":"graphvet-trace","version":3}`: "format version 3",
		header + `{}`:                               "line 2: the line is not",
		header + `{"enter":"cuInit"}`:               "no id",
		header + `{"enter":"cuInit","id":1,"at":4}`: "stack 4",
		header + `{"stack":1,"frames":[7]}`:         "frame 7",
	} {
		_, err := watch.Replay(strings.NewReader(trace), quiet)
		assert.ErrorContains(t, err, want)
	}
}

func TestImportsNoAnalyzer(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("no go command")
	}
	deps, err := exec.Command("go", "list", "-deps", "./...").Output()
	require.NoError(t, err)
	assert.NotContains(t, string(deps), "x/tools")
	assert.NotContains(t, string(deps), "graphvet/analyzer")
}

func TestNilAndZeroArguments(t *testing.T) {
	require.NoError(t, new(watch.Watcher).Stop())
	_, err := watch.Replay(nil, watch.Options{})
	assert.ErrorContains(t, err, "nil")
}
