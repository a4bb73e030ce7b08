package cupti

import (
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

const metaHeader = "generated_cuda_meta.h"

// headers returns the compiler's flags for CUDA's and CUPTI's headers, and the text
// of the one that declares the parameter structs.
func headers(t *testing.T) (flags []string, meta string) {
	for _, root := range []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda"} {
		dirs, _ := filepath.Glob(filepath.Join(root, "targets", "*", "include"))
		flags = nil
		for _, dir := range append(dirs, filepath.Join(root, "include"), filepath.Join(root, "extras", "CUPTI", "include")) {
			flags = append(flags, "-I"+dir)
			if text, err := os.ReadFile(filepath.Join(dir, metaHeader)); err == nil && root != "" {
				meta = string(text)
			}
		}
		if meta != "" {
			return flags, meta
		}
	}
	t.Skip("no CUPTI headers: set CUDA_HOME to a toolkit that has " + metaHeader)
	return nil, ""
}

var (
	paramsStruct = regexp.MustCompile(`(?s)typedef struct (\w+)_params_st \{(.*?)\}`)
	memberName   = regexp.MustCompile(`(\w+);`)
)

// cTypes gives the types that a parameter of each kind may have.
var cTypes = map[kind]string{
	stream: "CUstream", cudaEvent: "CUevent", lastEvent: "CUevent", graph: "CUgraph", child: "CUgraph", exec: "CUgraphExec",
	node: "CUgraphNode", context: "CUcontext", module: "CUmodule,CUlibrary", function: "CUfunction,CUkernel", device: "CUdevice",
	address: "CUdeviceptr,void*", target: "CUdeviceptr,void*", source: "CUdeviceptr,const void*",
	size: "size_t", height: "size_t", pitch: "size_t", count: "size_t", dim: "unsigned", countOut: "size_t*", args: "void**", extra: "void**",
	from: "const CUgraphNode*", to: "const CUgraphNode*,CUgraphNode*", targets: "CUdeviceptr*", sources: "CUdeviceptr*", sizes: "size_t*",
	name: "const char*", path: "const char*", image: "const void*", buffer: "const CUDA_EXTERNAL_MEMORY_BUFFER_DESC*",
	kernelNode: "const CUDA_KERNEL_NODE_PARAMS_v1*,const CUDA_KERNEL_NODE_PARAMS_v2*", allocNode: "CUDA_MEM_ALLOC_NODE_PARAMS*",
	mode: "CUstreamCaptureMode", flags: "unsigned", lent: "CUgraph*", lentAny: "CUgraphNodeParams*", sizeOut: "size_t*",
	modePointer: "CUstreamCaptureMode*", launch: "const CUlaunchConfig*", copy2D: "const CUDA_MEMCPY2D*",
	copy3D: "const CUDA_MEMCPY3D*,const CUDA_MEMCPY3D_PEER*", memset: "const CUDA_MEMSET_NODE_PARAMS*",
	nodeParams: "CUgraphNodeParams*",
	out:        "CUstream*,CUevent*,CUgraph*,CUgraphExec*,CUgraphNode*,CUdeviceptr*,void**,CUcontext*,CUmodule*,CUlibrary*,CUfunction*,CUkernel*",
}

// TestLayoutsMatchHeaders has the C compiler assert every offset, size and type that is read.
func TestLayoutsMatchHeaders(t *testing.T) {
	includes, meta := headers(t)
	if _, err := osexec.LookPath("cc"); err != nil {
		t.Skip("no C compiler")
	}
	var c strings.Builder
	check := func(format string, args ...any) {
		fmt.Fprintf(&c, "_Static_assert(%s, %[1]q);\n", fmt.Sprintf(format, args...))
	}
	c.WriteString("#include <stddef.h>\n#include <cupti.h>\n#define M(s, m) ((s *)0)->m\n")

	checked := map[string]bool{}
	for _, s := range paramsStruct.FindAllStringSubmatch(meta, -1) {
		name, _ := event.CutPerThread(s[1])
		signature, watched := signatures()[name]
		if !watched {
			continue
		}
		checked[name] = true
		members, fields := memberName.FindAllStringSubmatch(s[2], -1), parameters(signature)
		require.GreaterOrEqual(t, len(members), len(fields), name)
		for i, f := range fields {
			member := fmt.Sprintf("%s_params, %s", s[1], members[i][1])
			check("offsetof(%s) == %d && sizeof(M(%[1]s)) == %[3]d", member, f.offset, f.kind.size())
			if types, typed := cTypes[f.kind]; typed {
				check("_Generic(M(%s), %s: 1, default: 0)", member, strings.ReplaceAll(types, ",", ": 1, "))
			}
		}
	}
	for name, signature := range signatures() {
		if !checked[name] && signature != "" {
			t.Logf("%s is not in these headers", name)
		}
	}
	require.Greater(t, len(checked), len(signatures())*4/5)

	var data callbackData
	for member, offset := range map[string]uintptr{
		"CUpti_CallbackData, callbackSite":        unsafe.Offsetof(data.site),
		"CUpti_CallbackData, functionParams":      unsafe.Offsetof(data.params),
		"CUpti_CallbackData, functionReturnValue": unsafe.Offsetof(data.result),
		"CUpti_CallbackData, context":             unsafe.Offsetof(data.context),
		"CUpti_CallbackData, correlationData":     unsafe.Offsetof(data.correlation),
		"CUlaunchConfig, hStream":                 launchStream,
		"CUDA_MEMSET_NODE_PARAMS, dst":            0,
		"CUgraphNodeParams, type":                 0,
		"CUgraphNodeParams, memcpy.copyParams":    nodeUnion + nodeCopyParams,
		"CUlaunchConfig, gridDimX":                0, "CUlaunchConfig, blockDimX": 12,
		"CUDA_MEMSET_NODE_PARAMS, pitch":         memsetPitch,
		"CUDA_MEMSET_NODE_PARAMS, elementSize":   memsetUnit,
		"CUDA_MEMSET_NODE_PARAMS, width":         memsetWidth,
		"CUDA_MEMSET_NODE_PARAMS, height":        memsetHeight,
		"CUDA_KERNEL_NODE_PARAMS, gridDimX":      kernelShape,
		"CUDA_KERNEL_NODE_PARAMS, kernelParams":  kernelArgs,
		"CUDA_KERNEL_NODE_PARAMS, extra":         kernelExtra,
		"CUDA_KERNEL_NODE_PARAMS, kern":          kernelHandle,
		"CUDA_MEM_ALLOC_NODE_PARAMS, bytesize":   allocSize,
		"CUDA_MEM_ALLOC_NODE_PARAMS, dptr":       allocAddress,
		"CUDA_EXTERNAL_MEMORY_BUFFER_DESC, size": bufferSize,
		"CUgraphNodeParams, kernel.kern":         nodeUnion + kernelHandle,
		"CUgraphNodeParams, memset.height":       nodeUnion + memsetHeight,
		"CUgraphNodeParams, alloc.dptr":          nodeUnion + allocAddress,
		"CUgraphNodeParams, eventWait.event":     nodeUnion,
		"CUgraphNodeParams, eventRecord.event":   nodeUnion,
		"CUgraphNodeParams, memset.dst":          nodeUnion,
		"CUgraphNodeParams, graph.graph":         nodeUnion,
	} {
		check("offsetof(%s) == %d", member, offset)
	}
	for name, l := range map[string]copyLayout{"CUDA_MEMCPY2D": layout2D, "CUDA_MEMCPY3D": layout3D, "CUDA_MEMCPY3D_PEER": layout3D} {
		members := map[string]uintptr{"WidthInBytes": l.width, "Height": l.width + 8}
		for end, start := range map[string]uintptr{"src": 0, "dst": l.target} {
			members[end+"XInBytes"], members[end+"Y"], members[end+"Pitch"] = start, start+8, start+l.pitch
			members[end+"MemoryType"], members[end+"Host"], members[end+"Device"] = start+l.typ, start+l.typ+copyHost, start+l.typ+copyDevice
			if l.planes {
				members[end+"Z"], members[end+"Height"], members["Depth"] = start+16, start+l.pitch+8, l.width+16
			}
		}
		for member, offset := range members {
			check("offsetof(%s, %s) == %d", name, member, offset)
		}
	}
	for name, value := range map[string]int{
		"CUPTI_API_ENTER": 0, "CUPTI_CB_DOMAIN_DRIVER_API": driverDomain, "CUPTI_ERROR_NOT_INITIALIZED": errNotInitialized,
		"CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED": errSubscribed,

		"CU_MEMORYTYPE_HOST": memoryHost, "CU_MEMORYTYPE_DEVICE": memoryDevice, "CU_MEMORYTYPE_UNIFIED": memoryUnified,
		"CU_GRAPH_NODE_TYPE_MEMCPY": nodeCopy, "CU_GRAPH_NODE_TYPE_MEMSET": nodeSet,
		"CU_GRAPH_NODE_TYPE_GRAPH": nodeChild, "CU_GRAPH_NODE_TYPE_CONDITIONAL": nodeConditional,
		"CU_GRAPH_NODE_TYPE_KERNEL": nodeKernel, "CU_GRAPH_NODE_TYPE_HOST": nodeHost, "CU_GRAPH_NODE_TYPE_MEM_ALLOC": nodeAlloc,
		"CU_GRAPH_NODE_TYPE_WAIT_EVENT": nodeEventWait, "CU_GRAPH_NODE_TYPE_EVENT_RECORD": nodeEventRecord,
		"CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL": nodeSignal, "CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT": nodeSemaphoreWait,
		"CU_GRAPH_NODE_TYPE_BATCH_MEM_OP": nodeMemoryOps, "CU_MEMHOSTALLOC_WRITECOMBINED": event.WriteCombined,
		"CU_LAUNCH_PARAM_END_AS_INT": extraEnd, "CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT": extraBuffer, "CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT": extraSize,
		"CUDA_ERROR_INVALID_CONTEXT": event.NoContext, "CUDA_ERROR_INVALID_HANDLE": event.BadHandle,
		"CU_EVENT_RECORD_EXTERNAL": event.External, "CU_EVENT_WAIT_EXTERNAL": event.External,

		"CUDA_ERROR_NOT_READY": event.NotReady, "CUDA_ERROR_CAPTURED_EVENT": event.Captured,
		"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED": event.Unsupported, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED": event.Invalidated,
		"CUDA_ERROR_STREAM_CAPTURE_MERGE": event.Merge, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED": event.Unjoined,
		"CUDA_ERROR_STREAM_CAPTURE_ISOLATION": event.Isolation, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT": event.Implicit,
	} {
		check("%s == %d", name, value)
	}
	check("CUPTI_DRIVER_TRACE_CBID_SIZE <= %d", maxCallbacks)

	cc := osexec.Command("cc", append(includes, "-fsyntax-only", "-w", "-x", "c", "-")...)
	cc.Stdin = strings.NewReader(c.String())
	text, err := cc.CombinedOutput()
	require.NoError(t, err, "%s", text)
	t.Logf("%d assertions over %d calls", strings.Count(c.String(), "_Static_assert"), len(checked))
}

// A handle made behind the watcher's back could be taken for a destroyed one with the same value.
func TestEverySourceOfHandlesIsWatched(t *testing.T) {
	_, meta := headers(t)
	yields := regexp.MustCompile(`\bCU(stream|event|graph|graphExec) \*`)
	for _, s := range paramsStruct.FindAllStringSubmatch(meta, -1) {
		name, _ := event.CutPerThread(s[1])
		if yields.MatchString(s[2]) && !strings.HasSuffix(name, "NodeGetEvent") { // which gives back the caller's own
			assert.Regexp(t, `\*out|\*lent`, signatures()[name], name)
		}
	}
}

func TestSignaturesAgreeWithTheTableOfCalls(t *testing.T) {
	roles := map[cudaapi.Role]kind{
		cudaapi.Stream: stream, cudaapi.Event: cudaEvent, cudaapi.LastEvent: lastEvent, cudaapi.Graph: graph, cudaapi.Child: child,
		cudaapi.Exec: exec, cudaapi.Node: node, cudaapi.Config: launch, cudaapi.Mode: mode, cudaapi.Flags: flags,
		cudaapi.Params: args,
	}
	for name, signature := range signatures() {
		for word := range strings.FieldsSeq(signature) {
			require.Contains(t, kinds, word, name)
		}
		fields := parameters(signature)
		call := event.Lookup(name).WithArity(len(fields))
		assert.True(t, call.Op != cudaapi.OpNone || event.Lookup(name).Trait != event.Plain || layoutOf(name).teaches, "%s is of no use", name)
		for i, role := range []byte(call.Roles) {
			if k, ok := roles[cudaapi.Role(role)]; ok && name != "cuStreamBeginCapture" { // its first version has no mode
				require.Less(t, i, len(fields), name)
				assert.Equal(t, k, fields[i].kind, "%s, parameter %d", name, i)
			}
		}
	}
	for _, name := range unmeasured() {
		assert.Equal(t, cudaapi.OpNone, event.Lookup(name).Op, "%s is in the table now", name)
	}
	for _, name := range cudaapi.Names() {
		if call, _ := cudaapi.Lookup(name); call.IsDriver() && call.Op != cudaapi.IsCapturing {
			assert.True(t, layoutOf(name) != nil || layoutOf(name+"_v2") != nil, "%s is not watched", name)
		}
	}
}

// A new version of a call, such as cuMemPrefetchAsync_v2 once was, needs a row of its own.
func TestEveryVersionInTheHeadersIsWatched(t *testing.T) {
	narrow := regexp.MustCompile(`_v1\b|unsigned int (bytesize|ByteCount)`) // addresses or sizes of 32 bits
	_, meta := headers(t)
	for _, s := range paramsStruct.FindAllStringSubmatch(meta, -1) {
		name, _ := event.CutPerThread(s[1])
		if op := event.Lookup(name).Op; op != cudaapi.OpNone && op != cudaapi.IsCapturing && !narrow.MatchString(s[2]) {
			assert.NotNil(t, layoutOf(s[1]), s[1])
		}
	}
}

func TestDecode(t *testing.T) {
	words := func(w ...uint64) unsafe.Pointer { return unsafe.Pointer(&append(w, make([]uint64, 32)...)[0]) }
	type params struct {
		first, second unsafe.Pointer
		rest          [3]uint64
		last          unsafe.Pointer
	}
	// A copy node from host address 0xa to device address 0xb.
	copyNode := words(nodeCopy, 0, 0, 0, 0, 0, 0, 0, memoryHost, 0xa, 0xbad, 0, 0, 0, 0, 0, 0, 0, 0, memoryDevice, 0xbad, 0xb, 0, 0, 0, 0, 4, 1, 1)
	// Three rows of four bytes, from column 1 of row 2 of an array at 0x1000 with a pitch of 16, to a dense one.
	rows := words(1, 2, memoryDevice, 0, 0x1000, 0, 16, 0, 0, memoryHost, 0x2000, 0, 0, 4, 4, 3)
	read := func(addr, size uint64) event.Access { return event.Access{Addr: addr, Size: size, Use: event.Read} }
	write := func(addr, size uint64) event.Access { return event.Access{Addr: addr, Size: size, Use: event.Write} }
	for _, c := range []struct {
		name      string
		params    unsafe.Pointer
		succeeded bool
		want      event.Call
	}{
		{"cuLaunchKernel_ptsz", words(1, 2, 3, 4, 5, 0x50), false, event.Call{Stream: 0x50}},
		{"cuLaunchKernelEx", unsafe.Pointer(&params{first: words(1, 2, 3, 4, 0x50)}), false, event.Call{Stream: 0x50}},
		{"cuLaunchKernelEx", words(), false, event.Call{}},
		{"cuMemsetD8Async", words(0xa, 7, 4, 0x50), false, event.Call{Stream: 0x50, Accesses: []event.Access{write(0xa, 4)}}},
		{"cuMemsetD2D32_v2", words(0x100, 64, 7, 2, 3), false, event.Call{Accesses: []event.Access{write(0x100, 8), write(0x180, 8)}}},
		{"cuMemcpyPeer", words(0xa, 1, 0xb, 2, 16), false, event.Call{Accesses: []event.Access{write(0xa, 16), read(0xb, 16)}}},
		{"cuMemcpy2D_v2", unsafe.Pointer(&params{first: rows}), false, event.Call{Accesses: []event.Access{write(0x2000, 12), read(0x1021, 4), read(0x1041, 4)}}},
		{"cuMemHostRegister_v2", words(0xa, 64), true, event.Call{Addr: 0xa, Size: 64}},
		{"cuMemPrefetchAsync_v2", words(0xa, 64, 1, 0, 0x50), false, event.Call{Stream: 0x50}},
		{"cuMemAllocPitch_v2", unsafe.Pointer(&params{words(0xa), words(512), [3]uint64{16, 3}, nil}), true, event.Call{Out: 0xa, Size: 1536}},
		{"cuMemAllocPitch_v2", unsafe.Pointer(&params{words(0xa), words(512), [3]uint64{16, 3}, nil}), false, event.Call{}},
		{"cuGraphAddNode_v2", unsafe.Pointer(&params{last: copyNode}), false, event.Call{NodeWork: event.Copy, Accesses: []event.Access{write(0xb, 4), read(0xa, 4)}}},
		{"cuGraphAddNode_v2", unsafe.Pointer(&params{last: words(nodeChild, 0, 0x60)}), false, event.Call{NodeWork: event.ChildGraph, Child: 0x60}},
		{"cuGraphAddNode_v2", unsafe.Pointer(&params{last: words(nodeConditional)}), true, event.Call{Lent: event.AnyGraph}},
		{"cuStreamQuery", nil, false, event.Call{}},
	} {
		var got event.Call
		(&decoder{Call: &got, succeeded: c.succeeded}).decode(layoutOf(c.name), c.params)
		assert.Equal(t, c.want, got, c.name)
	}
	assert.Nil(t, layoutOf("cuMemAlloc"), "the 32-bit version has another layout")
	assert.NotNil(t, layoutOf("cuCtxSynchronize"), "both versions are in use")
	assert.Nil(t, layoutOf("cuCtxGetCurrent"))
}
