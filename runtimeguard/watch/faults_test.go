//go:build linux

package watch_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
	"github.com/graphvet/graphvet/runtimeguard/watch/testdata/faults"
	"github.com/graphvet/graphvet/runtimeguard/watch/watchsim"
)

var record = flag.String("record", "", "the `folder` in which TestFaultsOnGPU leaves its traces")

// eachTwin runs test for every faulty program and every fixed twin.
func eachTwin(t *testing.T, test func(t *testing.T, f faults.Fault, fixed bool, name string)) {
	for _, f := range faults.All {
		t.Run(f.Name, func(t *testing.T) { test(t, f, false, f.Name) })
		t.Run(f.Name+"-fixed", func(t *testing.T) { test(t, f, true, f.Name+"-fixed") })
	}
}

func optionsFor(f faults.Fault) watch.Options {
	options := watch.Options{Output: io.Discard, Provoke: f.Name == "rareFinalizer"}
	if f.Name == "overdue" {
		options.Deadline = faults.Deadline
	}
	return options
}

// marked returns the lines of the program whose comments have the word.
func marked(t *testing.T, f faults.Fault, word string) (lines []int) {
	files, err := faults.Source.ReadDir(".")
	require.NoError(t, err)
	for _, file := range files {
		text, err := faults.Source.ReadFile(file.Name())
		require.NoError(t, err)
		inside := false
		for i, line := range strings.Split(string(text), "\n") {
			inside = strings.HasPrefix(line, "func "+f.Name+"(") || inside && line != "}"
			if _, comment, _ := strings.Cut(line, "// "); inside && strings.HasPrefix(comment, "first, or second") || inside && comment == word {
				lines = append(lines, i+1)
			}
		}
	}
	return lines
}

// lineIn returns the innermost line of the program on the side's stack, or 0.
func lineIn(f faults.Fault, s report.Side) int {
	for _, frame := range s.Stack {
		if strings.Contains(frame.Function+".", "/faults."+f.Name+".") {
			return frame.Line
		}
	}
	return 0
}

// checkFindings requires the fault to be reported at its marked lines, and nothing else.
func checkFindings(t *testing.T, f faults.Fault, fixed bool, found []report.Finding) {
	t.Helper()
	if fixed {
		require.Empty(t, found)
		return
	}
	require.NotEmpty(t, found)
	first, second := marked(t, f, "first"), marked(t, f, "second")
	if racing := slices.Equal(first, second); !racing {
		require.Len(t, found, 1)
	}
	for _, got := range found {
		assert.Equal(t, f.Rule, got.Rule, "%v", got)
		assert.True(t, strings.HasPrefix(got.Sides[0].Call, f.Call), "%v", got)
		if len(first) == 0 {
			assert.Zero(t, got.Sides[0].Goroutine, "%v", got)
			assert.Empty(t, got.Sides[0].Stack, "%v", got)
		} else {
			assert.NotZero(t, got.Sides[0].Goroutine, "%v", got)
			assert.Contains(t, first, lineIn(f, got.Sides[0]), "%v", got)
		}
		if len(second) > 0 {
			require.GreaterOrEqual(t, len(got.Sides), 2, "%v", got)
			assert.Contains(t, second, lineIn(f, got.Sides[1]), "%v", got)
			assert.NotEqual(t, lineIn(f, got.Sides[0]), lineIn(f, got.Sides[1]), "%v", got)
		}
	}
}

func TestFaultsOnSimulator(t *testing.T) {
	eachTwin(t, func(t *testing.T, f faults.Fault, fixed bool, _ string) {
		if f.GPUOnly {
			t.Skip("needs a library of CUDA's")
		}
		if build, _ := debug.ReadBuildInfo(); f.Rule == ruleid.BufferRace && !fixed && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			t.Skip("the simulator's memory is Go's, so the race detector would report the same race")
		}
		device := sim.New()
		gputest.Register(device)
		device.OnCrash(func(*sim.Crash) {})
		var trace bytes.Buffer
		options, racing := optionsFor(f), slices.Equal(marked(t, f, "first"), marked(t, f, "second"))
		if options.Source = watchsim.Source(device); !racing { // a trace would make each call take its stack
			options.Trace = &trace
		}
		w, err := watch.Start(options)
		require.NoError(t, err)
		if racing {
			device.ObserveDetails(func(sim.Call, sim.Details) { // calls take time until two have overlapped
				if len(w.Findings()) == 0 {
					time.Sleep(50 * time.Microsecond)
				}
			})
		}

		own := f.Run(device, fixed)
		if err := w.Stop(); fixed {
			assert.NoError(t, own)
			assert.NoError(t, err)
		} else {
			assert.ErrorIs(t, err, watch.ErrFindings)
		}
		checkFindings(t, f, fixed, w.Findings())
		if !racing {
			replayed, err := watch.Replay(&trace, optionsFor(f))
			require.NoError(t, err)
			assert.Equal(t, w.Findings(), replayed)
		}
	})
}

// The programs run in processes of their own, since some crash the driver.
const (
	faultVariable     = "WATCH_TEST_FAULT" // such as "unjoined" or "unjoined-fixed"
	folderVariable    = "WATCH_TEST_FOLDER"
	unwatchedVariable = "WATCH_TEST_UNWATCHED"
)

// TestOneFault is the child of TestFaultsOnGPU. With WATCH_TEST_UNWATCHED=1 it
// shows what other tools make of a program.
func TestOneFault(t *testing.T) {
	name, fixed := strings.CutSuffix(os.Getenv(faultVariable), "-fixed")
	i := slices.IndexFunc(faults.All, func(f faults.Fault) bool { return f.Name == name })
	if i < 0 {
		t.Skip(faultVariable + " names no program")
	}
	f := faults.All[i]
	if os.Getenv(unwatchedVariable) == "1" {
		fmt.Println("the program's own error:", f.Run(gputest.GPU(t), fixed))
		return
	}
	trace, err := os.Create(filepath.Join(os.Getenv(folderVariable), os.Getenv(faultVariable)+".jsonl"))
	require.NoError(t, err)
	options := optionsFor(f)
	options.JSON, options.Trace = os.Stdout, trace
	options.Halt = f.Rule == ruleid.GraphRace || f.Rule == ruleid.UseAfterDestroy || f.Rule == ruleid.CaptureGoMem || f.Name == "pollCaptureInfo"
	w, err := watch.Start(options)
	require.NoError(t, err)
	if err := f.Run(gputest.GPU(t), fixed); fixed {
		require.NoError(t, err)
	}
	w.Exit(0)
}

func TestFaultsOnGPU(t *testing.T) {
	gputest.GPU(t)
	folder := *record
	if folder == "" {
		folder = t.TempDir()
	}
	eachTwin(t, func(t *testing.T, f faults.Fault, fixed bool, name string) {
		t.Parallel()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var stderr bytes.Buffer
		child := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestOneFault$")
		child.Env, child.Stderr = append(os.Environ(), faultVariable+"="+name, folderVariable+"="+folder), &stderr
		out, _ := child.Output()
		want := 66
		if fixed {
			want = 0
		}
		require.Equal(t, want, child.ProcessState.ExitCode(), "%s%s", out, &stderr)
		assert.Empty(t, stderr.String())
		checkFindings(t, f, fixed, decodeFindings(t, out))
	})
}

func decodeFindings(t *testing.T, text []byte) (found []report.Finding) {
	t.Helper()
	for line := range bytes.Lines(text) {
		var f report.Finding
		require.NoError(t, json.Unmarshal(line, &f), "%s", line)
		found = append(found, f)
	}
	return found
}

// After a change to the programs' lines, record the traces again on a GPU:
//
//	go test -trimpath -run FaultsOnGPU . -record testdata/traces
func TestFaultsInTraces(t *testing.T) {
	eachTwin(t, func(t *testing.T, f faults.Fault, fixed bool, name string) {
		trace, err := os.ReadFile(filepath.Join("testdata", "traces", name+".jsonl"))
		require.NoError(t, err)
		found, err := watch.Replay(bytes.NewReader(trace), optionsFor(f))
		require.NoError(t, err)
		if (f.Name == "pollCaptureInfo" || f.Name == "goArgument") && !fixed { // it was halted in mid-capture
			found = slices.DeleteFunc(found, func(f report.Finding) bool { return f.Rule == ruleid.CaptureLeak })
		}
		checkFindings(t, f, fixed, found)
	})
}
