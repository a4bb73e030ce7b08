package cudaapi

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// measurements reads a table of measurements, less its heading.
func measurements(t *testing.T, file string) (rows [][]string) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		rows = append(rows, strings.Split(strings.TrimSpace(line), "\t"))
	}
	return rows
}

// situation reads the three columns that say who calls, and during what kind of capture.
func situation(mode, stream, caller string) Situation {
	s := Situation{
		Mode:     map[string]int{"thread-local": ModeThreadLocal, "relaxed": ModeRelaxed}[mode],
		Blocking: stream == "blocking", OwnThread: strings.HasPrefix(caller, "capturing"),
	}
	if strings.HasSuffix(caller, "relaxed") {
		s.ThreadMode = ModeRelaxed
	}
	return s
}

// matrixSteps spells out the rows of the matrix that make several calls, or name theirs loosely.
// The stream "idle" is forked once it has waited for an event of the capture.
var matrixSteps = map[string]string{
	"none":                     "",
	"ForkWithoutJoin":          "StreamWaitEvent(idle,captured-event) LaunchKernel(idle)",
	"ForkAndJoin":              "StreamWaitEvent(idle,captured-event) LaunchKernel(idle) EventRecord(idle) StreamWaitEvent(capturing,captured-event)",
	"StreamQuery(forked)":      "StreamWaitEvent(idle,captured-event) StreamQuery(idle)",
	"StreamEndCapture(forked)": "StreamWaitEvent(idle,captured-event) StreamEndCapture(idle)",
	"EventCreateAndDestroy":    "EventCreate EventDestroy",
	"StreamCreateAndDestroy":   "StreamCreate StreamDestroy",
	"Memcpy":                   "Memcpy(legacy)",
	"Memset":                   "Memset(legacy)",

	"MemcpyAsyncPinned(capturing)":        "MemcpyAsync(capturing)",
	"MemcpyAsyncPageable(capturing)":      "MemcpyAsync(capturing)",
	"MemcpyAsyncPageable(idle)":           "MemcpyAsync(idle)",
	"FreeAsyncOfOutsideMemory(capturing)": "FreeAsync(capturing,older-memory)",
}

// predict gives a row's last five columns. It keeps only the capture's own books: its nodes, and whether its fork is joined.
func predict(t *testing.T, row string, base Situation) []string {
	steps, ok := matrixSteps[row]
	if !ok {
		steps = row
	}
	code, status, end, nodes := 0, "active", 0, 1
	idle := OtherStream
	for step := range strings.FieldsSeq(steps) {
		name, arguments, _ := strings.Cut(strings.TrimSuffix(step, ")"), "(")
		call, ok := Lookup("cuda" + name)
		require.True(t, ok, name)
		s := base
		for argument := range strings.SplitSeq(arguments, ",") {
			s.Stream += map[string]StreamPart{"capturing": OriginStream, "idle": idle, "legacy": LegacyStream}[argument]
			s.Event += map[string]EventPart{"captured-event": CapturedEvent, "outside-event": OutsideEvent}[argument]
			s.OlderMemory = argument == "older-memory"
		}
		effect := call.During(s)
		switch code = effect.Code(); {
		case effect == Ends || effect == EndsElsewhere:
			status, end = "none", 401
		case effect.Breaks():
			status, end = "invalidated", 901
		case effect == Forks:
			idle = ForkedStream
		case effect == AddsNode && s.Stream == ForkedStream:
			nodes, end = nodes+1, 904
		case effect == AddsNode:
			nodes++
		case effect == Orders && call.Op == WaitEvent:
			end = 0
		}
	}
	if end != 0 {
		nodes = 0
	}
	return []string{strconv.Itoa(code), status, strconv.Itoa(end), strconv.Itoa(nodes), "none"}
}

func TestDuringReproducesTheCaptureMatrix(t *testing.T) {
	rows := measurements(t, "../../lockedgraph/driver/testdata/capture-matrix.tsv")
	require.Len(t, rows, 1344)
	for _, row := range rows {
		assert.Equal(t, row[4:], predict(t, row[0], situation(row[1], row[2], row[3])), "%q", row[:4])
	}
}

// These were measured by other programs than the matrix's: see docs/driver-facts.md.
func TestDuringInOtherSituations(t *testing.T) {
	for _, c := range []struct {
		call string
		Situation
		want Effect
	}{
		{"cudaMalloc", Situation{OwnThread: true, ThreadMode: ModeThreadLocal}, Forbidden},
		{"cudaMalloc", Situation{ThreadMode: ModeThreadLocal}, Harmless},
		{"cuCtxSynchronize", Situation{OtherContext: true}, Harmless},
		{"cudaMemcpy", Situation{Blocking: true, Stream: LegacyStream, OtherContext: true}, Harmless},
		{"cudaEventRecord", Situation{Blocking: true, Stream: LegacyStream}, JoinsLegacy},
		{"cudaEventRecord", Situation{Stream: LegacyStream}, Harmless},
		{"cudaEventRecordWithFlags", Situation{Stream: OriginStream, External: true}, AddsNode},
		{"cudaEventElapsedTime", Situation{Event: CapturedEvent}, TimesCaptured},
		{"cudaHostRegister", Situation{Mode: ModeThreadLocal, OwnThread: true}, Forbidden},
		{"cublasCreate_v2", Situation{Mode: ModeRelaxed, OwnThread: true}, Harmless},
		{"cublasDestroy_v2", Situation{Mode: ModeRelaxed}, WaitsForDevice},
		{"cublasSdot_v2", Situation{Mode: ModeRelaxed, Stream: OriginStream}, ProbesStream},
	} {
		call, ok := Lookup(c.call)
		require.True(t, ok, c.call)
		assert.Equal(t, c.want, call.During(c.Situation), "%s %+v", c.call, c.Situation)
	}
}

// testdata/calls.cc made these measurements. A library reports a failure with a code of its own, or not at all.
func TestDuringReproducesTheOtherCalls(t *testing.T) {
	for _, row := range measurements(t, "testdata/calls.tsv") {
		call, _ := Lookup(row[0]) // one that is not in the table has to be harmless
		s := situation(row[2], row[3], row[4])
		s.Stream = map[string]StreamPart{"capturing": OriginStream, "legacy": LegacyStream}[row[1]]
		if row[1] == "event" {
			s.Event = CapturedEvent
		}
		effect := call.During(s)
		assert.Equal(t, row[6] != "0", effect.Breaks(), "whether the capture is lost: %q", row)
		if strings.HasPrefix(row[0], "cu") && row[0][2] < 'a' {
			assert.Equal(t, row[5], strconv.Itoa(effect.Code()), "%q", row)
		}
	}
}
