package detect

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/cudaapi"
)

type step struct {
	name string
	call call
}

// matrixSteps gives the driver calls of a row. s1 is capturing and s2 is idle; e1
// was recorded in the capture and e2 before it.
func matrixSteps(t *testing.T, row string) []step {
	fork, work := step{"cuStreamWaitEvent", call{Stream: s2, Event: e1}}, step{"cuLaunchKernel", call{Stream: s2}}
	if steps, ok := map[string][]step{
		"none": nil, "MemGetInfo": nil, "SetDevice": nil,
		"ForkWithoutJoin":          {fork, work},
		"ForkAndJoin":              {fork, work, {"cuEventRecord", call{Event: e1, Stream: s2}}, {"cuStreamWaitEvent", call{Stream: s1, Event: e1}}},
		"StreamQuery(forked)":      {fork, {"cuStreamQuery", call{Stream: s2}}},
		"StreamEndCapture(forked)": {fork, {"cuStreamEndCapture", call{Stream: s2}}},
		"EventCreateAndDestroy":    {{"cuEventCreate", call{Out: 0x300}}, {"cuEventDestroy_v2", call{Event: 0x300}}},
		"StreamCreateAndDestroy":   {{"cuStreamCreate", call{Out: s3}}, {"cuStreamDestroy_v2", call{Stream: s3}}},
		"EventRecord(idle)":        {{"cuEventRecord", call{Event: e2, Stream: s2}}},
	}[row]; ok {
		return steps
	}
	name, arguments, _ := strings.Cut(strings.TrimSuffix(row, ")"), "(")
	if renamed, ok := map[string]string{
		"MemcpyAsyncPinned": "MemcpyAsync", "MemcpyAsyncPageable": "MemcpyAsync", "MemsetAsync": "MemsetD8Async",
		"MallocAsync": "MemAllocAsync", "FreeAsync": "MemFreeAsync", "FreeAsyncOfOutsideMemory": "MemFreeAsync",
		"Memset": "MemsetD8", "DeviceSynchronize": "CtxSynchronize", "Malloc": "MemAlloc", "Free": "MemFree",
		"MallocHost": "MemAllocHost", "FreeHost": "MemFreeHost",
	}[name]; ok {
		name = renamed
	}
	_, known := cudaapi.Lookup("cu" + name)
	require.True(t, known, row)
	var c call
	for argument := range strings.SplitSeq(arguments, ",") {
		c.Stream += map[string]uint64{"capturing": s1, "idle": s2, "legacy": cudaapi.StreamLegacy}[argument]
		c.Event += map[string]uint64{"captured-event": e1, "outside-event": e2}[argument]
	}
	return []step{{"cu" + name, c}}
}

// The matrix is what a real driver did. From calls' entries alone, the detector must
// say that a capture is lost in just the rows where it was.
func TestForeseesTheCaptureMatrix(t *testing.T) {
	data, err := os.ReadFile("../../../../lockedgraph/driver/testdata/capture-matrix.tsv")
	require.NoError(t, err)
	rows := strings.Split(strings.TrimSpace(string(data)), "\n")[1:]
	require.Len(t, rows, 1344)
	for _, row := range rows {
		column := strings.Split(strings.TrimSpace(row), "\t")
		name, kind, caller, nodes := column[0], column[2], column[3], column[7]
		result, _ := strconv.Atoi(column[4])
		lost := column[6] == "901" || column[6] == "904" || result == 908

		r := newRig(Config{})
		r.a.do("cuStreamCreate", call{Out: s1, Flags: map[string]uint32{"non-blocking": 1}[kind]})
		r.a.do("cuStreamCreate", call{Out: s2, Flags: 1})
		r.a.do("cuEventRecord", call{Event: e2, Stream: s2})
		r.a.begin(s1, map[string]uint32{"thread-local": threadLocal, "relaxed": relaxed}[column[1]])
		r.a.kernel(s1)
		r.a.do("cuEventRecord", call{Event: e1, Stream: s1})
		by, other, switched := r.a, strings.HasPrefix(caller, "other"), strings.HasSuffix(caller, "relaxed")
		if other {
			by = r.b
		}
		if switched {
			by.do("cuThreadExchangeStreamCaptureMode", call{Mode: relaxed})
		}
		for _, s := range matrixSteps(t, name) {
			by.do(s.name, s.call)
		}
		r.a.end(s1)

		var losses, others int
		for _, f := range r.found {
			if strings.Contains(f.Message, "error 90") {
				losses++
			} else {
				others++
			}
		}
		if lost {
			assert.Equal(t, 1, losses, row)
			continue
		}
		assert.Zero(t, losses, row)
		intrudes := other && (nodes == "2" || strings.Contains(name, "idle,captured") ||
			strings.HasPrefix(name, "FreeAsyncOfOutside") || strings.HasPrefix(name, "StreamEndCapture"))
		leftOut := !other && !switched && (name == "LaunchKernel(legacy)" || name == "LaunchKernel(idle)" || name == "GraphLaunch(idle)" ||
			strings.HasPrefix(name, "Mem") && strings.HasSuffix(name, "(idle)") || name == "Memcpy" || name == "Memset")
		assert.Equal(t, intrudes || leftOut || result == 401, others > 0, row)
	}
}
