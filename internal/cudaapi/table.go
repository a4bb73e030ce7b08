package cudaapi

import (
	"maps"
	"slices"
	"strings"
)

// The prefixes under which a row's names exist.
const (
	runtimeAPI = "cuda hip"
	driverAPI  = "cu hip"
	everyAPI   = "cuda cu hip"
)

var rows = []struct {
	op       Op
	roles    string
	prefixes string
	names    string
}{
	{BeginCapture, "sm", everyAPI, "StreamBeginCapture"},
	{BeginCapture, "sg___m", everyAPI, "StreamBeginCaptureToGraph"},
	{EndCapture, "so", everyAPI, "StreamEndCapture"},
	{IsCapturing, "so", everyAPI, "StreamIsCapturing"},
	{CaptureInfo, "so", everyAPI, "StreamGetCaptureInfo"},
	{ExchangeMode, "o", everyAPI, "ThreadExchangeStreamCaptureMode"},

	{StreamCreate, "o", runtimeAPI, "StreamCreate"},
	{StreamCreate, "of", "cu", "StreamCreate"},
	{StreamCreate, "of", runtimeAPI, "StreamCreateWithFlags"},
	{StreamCreate, "of", everyAPI, "StreamCreateWithPriority"},
	{StreamDestroy, "s", everyAPI, "StreamDestroy"},
	{StreamWait, "s", everyAPI, "StreamQuery StreamSynchronize"},
	{StreamInspect, "s", everyAPI, "StreamGetId StreamGetFlags StreamAddCallback"},
	{StreamUse, "s", everyAPI, "StreamGetPriority"},

	{Submit, "_____s", runtimeAPI, "LaunchKernel LaunchCooperativeKernel"},
	{Submit, "________s", "cu", "LaunchKernel LaunchCooperativeKernel"},
	{Submit, "________s", "hip", "ModuleLaunchKernel ModuleLaunchCooperativeKernel"},
	{Submit, "s", everyAPI, "LaunchHostFunc"},
	{Submit, "hh__s", runtimeAPI, "MemcpyAsync"},
	{Submit, "hh_s", "cu", "MemcpyAsync"},
	{Submit, "_h_s", driverAPI, "MemcpyHtoDAsync"},
	{Submit, "h__s", driverAPI, "MemcpyDtoHAsync"},
	{Submit, "___s", driverAPI, "MemcpyDtoDAsync MemsetD8Async MemsetD16Async MemsetD32Async"},
	{Submit, "h_h____s", runtimeAPI, "Memcpy2DAsync"},
	{Submit, "_s", "cu", "Memcpy2DAsync"},
	{Submit, "_s", everyAPI, "Memcpy3DAsync"},
	{Submit, "_____s", everyAPI, "MemcpyPeerAsync"},
	{Submit, "_h___s", runtimeAPI, "MemcpyToSymbolAsync"},
	{Submit, "h____s", runtimeAPI, "MemcpyFromSymbolAsync"},
	{Submit, "___s", runtimeAPI, "MemsetAsync"},
	{Submit, "_____s", runtimeAPI, "Memset2DAsync"},
	{Submit, "_____s", "cu", "MemsetD2D8Async MemsetD2D16Async MemsetD2D32Async"},
	{AllocAsync, "o_s", runtimeAPI, "MallocAsync"},
	{AllocAsync, "o_s", "cu", "MemAllocAsync"},
	{AllocAsync, "o__s", runtimeAPI, "MallocFromPoolAsync"},
	{AllocAsync, "o__s", "cu", "MemAllocFromPoolAsync"},
	{FreeAsync, "_s", runtimeAPI, "FreeAsync"},
	{FreeAsync, "_s", "cu", "MemFreeAsync"},

	{EventCreate, "o", everyAPI, "EventCreate"},
	{EventCreate, "o", runtimeAPI, "EventCreateWithFlags"},
	{EventDestroy, "e", everyAPI, "EventDestroy"},
	{EventRecord, "es", everyAPI, "EventRecord EventRecordWithFlags"},
	{EventWait, "e", everyAPI, "EventQuery EventSynchronize"},
	{WaitEvent, "sef", everyAPI, "StreamWaitEvent"},

	{DeviceWait, "", runtimeAPI, "DeviceSynchronize"},
	{DeviceWait, "", "cuda", "ThreadSynchronize"},
	{DeviceWait, "", driverAPI, "CtxSynchronize"},
	{Alloc, "o", runtimeAPI, "Malloc MallocHost MallocManaged MallocPitch HostAlloc"},
	{Alloc, "o", "hip", "HostMalloc"},
	{Alloc, "o", "cu", "MemAlloc MemAllocHost MemAllocManaged MemAllocPitch MemHostAlloc"},
	{Free, "_", runtimeAPI, "Free FreeHost"},
	{Free, "_", "hip", "HostFree"},
	{Free, "_", "cu", "MemFree MemFreeHost"},
	{Legacy, "___", everyAPI, "Memcpy"},
	{Legacy, "_", everyAPI, "Memcpy2D Memcpy3D MemcpyPeer"},
	{Legacy, "___", runtimeAPI, "Memset Memset2D MemcpyToSymbol MemcpyFromSymbol"},
	{Legacy, "___", driverAPI, "MemcpyHtoD MemcpyDtoH MemcpyDtoD MemsetD8 MemsetD16 MemsetD32"},

	{GraphCreate, "o", everyAPI, "GraphCreate"},
	{GraphUse, "_g", everyAPI, `GraphAddNode GraphAddEmptyNode GraphAddKernelNode GraphAddHostNode
		GraphAddMemcpyNode GraphAddMemsetNode GraphAddChildGraphNode GraphAddEventRecordNode
		GraphAddEventWaitNode GraphAddMemAllocNode GraphAddMemFreeNode`},
	{GraphUse, "_g__hh", runtimeAPI, "GraphAddMemcpyNode1D"},
	{GraphUse, "g", everyAPI, `GraphGetNodes GraphGetRootNodes GraphGetEdges GraphAddDependencies
		GraphRemoveDependencies GraphDebugDotPrint GraphRetainUserObject GraphReleaseUserObject`},
	{GraphUse, "__g", everyAPI, "GraphNodeFindInClone"},
	{GraphClone, "og", everyAPI, "GraphClone"},
	{GraphDestroy, "g", everyAPI, "GraphDestroy"},
	{Instantiate, "og", everyAPI, "GraphInstantiate GraphInstantiateWithFlags GraphInstantiateWithParams"},
	{ExecUpdate, "xg", everyAPI, "GraphExecUpdate"},
	{ExecUpdate, "x", everyAPI, `GraphExecNodeSetParams GraphExecKernelNodeSetParams GraphExecHostNodeSetParams
		GraphExecMemcpyNodeSetParams GraphExecMemsetNodeSetParams GraphExecChildGraphNodeSetParams
		GraphExecEventRecordNodeSetEvent GraphExecEventWaitNodeSetEvent GraphNodeSetEnabled`},
	{ExecUpdate, "x", runtimeAPI, "GraphExecMemcpyNodeSetParams1D"},
	{ExecUse, "x", everyAPI, "GraphUpload GraphExecGetFlags GraphNodeGetEnabled"},
	{Launch, "xs", everyAPI, "GraphLaunch"},
	{ExecDestroy, "x", everyAPI, "GraphExecDestroy"},
}

var calls = func() map[string]Call {
	m := map[string]Call{}
	for _, r := range rows {
		for prefix := range strings.FieldsSeq(r.prefixes) {
			for name := range strings.FieldsSeq(r.names) {
				m[prefix+name] = Call{Name: prefix + name, Op: r.op, Roles: r.roles}
			}
		}
	}
	return m
}()

// Names returns every call's name without a version suffix, sorted.
func Names() []string { return slices.Sorted(maps.Keys(calls)) }

var constants = func() map[string]int64 {
	m := map[string]int64{}
	for _, c := range []struct {
		runtime, driver string
		value           int64
	}{
		{"Success", "CUDA_SUCCESS", 0},
		{"ErrorNotReady", "CUDA_ERROR_NOT_READY", 600},
		{"StreamCaptureModeGlobal", "CU_STREAM_CAPTURE_MODE_GLOBAL", ModeGlobal},
		{"StreamCaptureModeThreadLocal", "CU_STREAM_CAPTURE_MODE_THREAD_LOCAL", ModeThreadLocal},
		{"StreamCaptureModeRelaxed", "CU_STREAM_CAPTURE_MODE_RELAXED", ModeRelaxed},
		{"StreamCaptureStatusNone", "CU_STREAM_CAPTURE_STATUS_NONE", 0},
		{"StreamCaptureStatusActive", "CU_STREAM_CAPTURE_STATUS_ACTIVE", 1},
		{"StreamCaptureStatusInvalidated", "CU_STREAM_CAPTURE_STATUS_INVALIDATED", 2},
		{"StreamDefault", "CU_STREAM_DEFAULT", 0},
		{"StreamNonBlocking", "CU_STREAM_NON_BLOCKING", StreamNonBlocking},
		{"StreamLegacy", "CU_STREAM_LEGACY", StreamLegacy},
		{"StreamPerThread", "CU_STREAM_PER_THREAD", StreamPerThread},
		{"EventWaitDefault", "CU_EVENT_WAIT_DEFAULT", 0},
		{"EventWaitExternal", "CU_EVENT_WAIT_EXTERNAL", 1},
	} {
		m["cuda"+c.runtime], m["hip"+c.runtime], m[c.driver] = c.value, c.value, c.value
	}
	return m
}()
