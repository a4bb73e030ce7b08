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

// A row is some calls that are alike. Each of its names exists under each of its prefixes.
type row struct {
	op       Op
	roles    string
	prefixes string
	names    string
}

// rows are the calls of the driver, the runtime and HIP. A test holds them to the real headers.
var rows = []row{
	{BeginCapture, "sm", everyAPI, "StreamBeginCapture"},
	{BeginCapture, "sg___m", everyAPI, "StreamBeginCaptureToGraph"},
	{BeginCapture, "smg", everyAPI, "StreamBeginRecaptureToGraph"},
	{EndCapture, "so", everyAPI, "StreamEndCapture"},
	{IsCapturing, "so", everyAPI, "StreamIsCapturing"},
	{CaptureInfo, "so", everyAPI, "StreamGetCaptureInfo"},
	{SetDependencies, "s", everyAPI, "StreamUpdateCaptureDependencies"},
	{ExchangeMode, "o", everyAPI, "ThreadExchangeStreamCaptureMode"},

	{StreamCreate, "o", runtimeAPI, "StreamCreate"},
	{StreamCreate, "o", "hip", "ExtStreamCreateWithCUMask"},
	{StreamCreate, "of", "cu", "StreamCreate"},
	{StreamCreate, "of", runtimeAPI, "StreamCreateWithFlags"},
	{StreamCreate, "of", everyAPI, "StreamCreateWithPriority"},
	{StreamCreate, "odf", "cu", "GreenCtxStreamCreate"},
	{StreamCreate, "odf", "cuda", "ExecutionCtxStreamCreate"},
	{StreamDestroy, "s", everyAPI, "StreamDestroy"},
	{StreamWait, "s", everyAPI, "StreamQuery StreamSynchronize"},
	{StreamWait, "____s", "hip", "MemcpyWithStream"},
	{StreamInspect, "s", everyAPI, "StreamGetId StreamGetFlags StreamGetDevice StreamAddCallback"},
	{StreamUse, "s", everyAPI, `StreamGetPriority StreamGetDevResource StreamGetAttribute
		StreamSetAttribute StreamCopyAttributes`},
	{StreamUse, "s", "cu", "StreamGetCtx StreamGetGreenCtx"},
	{StreamUse, "s", "hip", "ExtStreamGetCUMask GetStreamDeviceId"},

	{Submit, "___k_s", runtimeAPI, "LaunchKernel LaunchCooperativeKernel"},
	{Submit, "___k_s", "hip", "ExtLaunchKernel"},
	{Submit, "____s", "hip", "LaunchKernelGGL ExtLaunchKernelGGL"},
	{Submit, "________sk", "cu", "LaunchKernel LaunchCooperativeKernel"},
	{Submit, "________sk", "hip", "ModuleLaunchKernel ModuleLaunchCooperativeKernel ExtModuleLaunchKernel HccModuleLaunchKernel"},
	{Submit, "c_k", "cu hipDrv", "LaunchKernelEx"},
	{Submit, "c_k", runtimeAPI, "LaunchKernelExC"},
	{Submit, "c", runtimeAPI, "LaunchKernelEx"},
	{Submit, "___s", "cu", "LaunchGridAsync"},
	{Submit, "s", everyAPI, "LaunchHostFunc"},
	{Submit, "hh__s", runtimeAPI, "MemcpyAsync"},
	{Submit, "hh_s", "cu", "MemcpyAsync"},
	{Submit, "hh__s", everyAPI, "MemcpyWithAttributesAsync"},
	{Submit, "_h_s", driverAPI, "MemcpyHtoDAsync"},
	{Submit, "h__s", driverAPI, "MemcpyDtoHAsync"},
	{Submit, "__h_s", driverAPI, "MemcpyHtoAAsync"},
	{Submit, "h___s", driverAPI, "MemcpyAtoHAsync"},
	{Submit, "___s", driverAPI, "MemcpyDtoDAsync MemsetD8Async MemsetD16Async MemsetD32Async"},
	{Submit, "h_h____s", runtimeAPI, "Memcpy2DAsync"},
	{Submit, "h_______s", runtimeAPI, "Memcpy2DFromArrayAsync"},
	{Submit, "___h____s", runtimeAPI, "Memcpy2DToArrayAsync"},
	{Submit, "h_____s", "cuda", "MemcpyFromArrayAsync"},
	{Submit, "___h__s", "cuda", "MemcpyToArrayAsync"},
	{Submit, "_s", "cu", "Memcpy2DAsync"},
	{Submit, "_s", "hip", "MemcpyParam2DAsync DrvMemcpy3DAsync"},
	{Submit, "_s", everyAPI, "Memcpy3DAsync Memcpy3DPeerAsync"},
	{Submit, "__s", everyAPI, "Memcpy3DWithAttributesAsync"},
	{Submit, "_____s", everyAPI, "MemcpyPeerAsync"},
	{Submit, "_h___s", runtimeAPI, "MemcpyToSymbolAsync"},
	{Submit, "h____s", runtimeAPI, "MemcpyFromSymbolAsync"},
	{Submit, "___s", runtimeAPI, "MemsetAsync Memset3DAsync"},
	{Submit, "_____s", runtimeAPI, "Memset2DAsync"},
	{Submit, "_____s", "cu", "MemsetD2D8Async MemsetD2D16Async MemsetD2D32Async"},
	{Submit, "s", driverAPI, "StreamWaitValue32 StreamWaitValue64 StreamWriteValue32 StreamWriteValue64 StreamBatchMemOp"},
	{Submit, "___s", everyAPI, "SignalExternalSemaphoresAsync WaitExternalSemaphoresAsync"},
	{Unrecordable, "_______s", everyAPI, "MemcpyBatchAsync MemPrefetchBatchAsync MemDiscardAndPrefetchBatchAsync"},
	{Unrecordable, "___s", everyAPI, "Memcpy3DBatchAsync MemPrefetchAsync"},
	{Unrecordable, "____s", everyAPI, "MemPrefetchAsync_v2 MemDiscardBatchAsync"},
	{Unrecordable, "s", everyAPI, "StreamAttachMemAsync"},
	{AllocAsync, "o_s", runtimeAPI, "MallocAsync"},
	{AllocAsync, "o_s", "cu", "MemAllocAsync"},
	{AllocAsync, "o__s", runtimeAPI, "MallocFromPoolAsync"},
	{AllocAsync, "o__s", "cu", "MemAllocFromPoolAsync"},
	{FreeAsync, "ps", runtimeAPI, "FreeAsync"},
	{FreeAsync, "ps", "cu", "MemFreeAsync"},

	{EventCreate, "o", everyAPI, "EventCreate IpcOpenEventHandle"},
	{EventCreate, "o", runtimeAPI, "EventCreateWithFlags"},
	{EventDestroy, "e", everyAPI, "EventDestroy"},
	{EventRecord, "es", everyAPI, "EventRecord"},
	{EventRecord, "esf", everyAPI, "EventRecordWithFlags"},
	{EventWait, "e", everyAPI, "EventQuery EventSynchronize"},
	{EventElapsed, "_eE", everyAPI, "EventElapsedTime"},
	{WaitEvent, "sef", everyAPI, "StreamWaitEvent"},

	{DeviceWait, "", runtimeAPI, "DeviceSynchronize DeviceReset"},
	{DeviceWait, "", "cuda", "ThreadSynchronize ThreadExit"},
	{DeviceWait, "", driverAPI, "CtxSynchronize"},
	{DeviceWait, "d", "cuda", "ExecutionCtxSynchronize"},
	{DeviceWait, "de", "cuCtx cuGreenCtx cudaExecutionCtx", "RecordEvent WaitEvent"},
	{Alloc, "o", runtimeAPI, "Malloc MallocHost MallocManaged MallocPitch HostAlloc Malloc3D MallocArray Malloc3DArray MallocMipmappedArray"},
	{Alloc, "o", "hip", "HostMalloc ExtMallocWithFlags"},
	{Alloc, "o", "cu", "MemAlloc MemAllocManaged MemHostAlloc"},
	{Alloc, "o", driverAPI, "MemAllocHost MemAllocPitch ArrayCreate Array3DCreate MipmappedArrayCreate"},
	{Free, "p", runtimeAPI, "Free FreeHost FreeArray FreeMipmappedArray"},
	{Free, "p", "hip", "HostFree"},
	{Free, "p", "cu", "MemFree MemFreeHost"},
	{Free, "p", driverAPI, "ArrayDestroy MipmappedArrayDestroy"},
	{Configure, "", runtimeAPI, "HostRegister HostUnregister DeviceSetLimit CreateTextureObject DestroyTextureObject"},
	{Configure, "", driverAPI, "TexObjectCreate TexObjectDestroy"},
	{Configure, "", everyAPI, "MemAdvise MemPoolCreate MemPoolTrimTo MemPoolDestroy"},
	{Configure, "", "cuda", "ThreadSetLimit"},
	{Configure, "", "cu", "MemHostRegister MemHostUnregister CtxSetLimit"},
	{Unload, "p", driverAPI, "ModuleUnload"},
	{Unload, "p", everyAPI, "LibraryUnload"},
	{Legacy, "___", everyAPI, "Memcpy"},
	{Legacy, "_", everyAPI, "Memcpy2D Memcpy3D MemcpyPeer Memcpy3DPeer"},
	{Legacy, "___", runtimeAPI, `Memset Memset2D Memset3D MemcpyToSymbol MemcpyFromSymbol MemcpyToArray MemcpyFromArray
		MemcpyArrayToArray Memcpy2DToArray Memcpy2DFromArray Memcpy2DArrayToArray`},
	{Legacy, "___", driverAPI, `MemcpyHtoD MemcpyDtoH MemcpyDtoD MemcpyAtoA MemcpyAtoD MemcpyAtoH MemcpyDtoA MemcpyHtoA
		MemsetD8 MemsetD16 MemsetD32 MemsetD2D8 MemsetD2D16 MemsetD2D32`},
	{Legacy, "_", "cu", "Memcpy2DUnaligned Launch LaunchGrid"},
	{Legacy, "_", "hip", "MemcpyParam2D DrvMemcpy2DUnaligned DrvMemcpy3D"},

	{GraphCreate, "o", everyAPI, "GraphCreate"},
	{GraphUse, "og", everyAPI, `GraphAddNode GraphAddEmptyNode GraphAddKernelNode GraphAddHostNode
		GraphAddMemcpyNode GraphAddMemsetNode GraphAddMemAllocNode GraphAddMemFreeNode
		GraphAddExternalSemaphoresSignalNode GraphAddExternalSemaphoresWaitNode`},
	{GraphUse, "og", driverAPI, "GraphAddBatchMemOpNode"},
	{GraphUse, "og__e", everyAPI, "GraphAddEventRecordNode GraphAddEventWaitNode"},
	{GraphUse, "og__G", everyAPI, "GraphAddChildGraphNode"},
	{GraphUse, "og__hh", runtimeAPI, "GraphAddMemcpyNode1D"},
	{GraphUse, "og___h", runtimeAPI, "GraphAddMemcpyNodeToSymbol"},
	{GraphUse, "og__h", runtimeAPI, "GraphAddMemcpyNodeFromSymbol"},
	{GraphUse, "_g", everyAPI, "GraphConditionalHandleCreate"},
	{GraphUse, "g", everyAPI, `GraphGetNodes GraphGetRootNodes GraphGetEdges GraphGetId GraphAddDependencies
		GraphRemoveDependencies GraphDebugDotPrint GraphRetainUserObject GraphReleaseUserObject`},
	{GraphUse, "o_g", everyAPI, "GraphNodeFindInClone"},
	{GraphUse, "n", everyAPI, `GraphDestroyNode GraphNodeGetType GraphNodeGetParams GraphNodeSetParams GraphNodeGetLocalId
		GraphNodeGetToolsId GraphNodeGetDependencies GraphNodeGetDependentNodes GraphNodeGetContainingGraph
		GraphChildGraphNodeGetGraph GraphKernelNodeGetAttribute GraphKernelNodeSetAttribute GraphKernelNodeCopyAttributes
		GraphMemAllocNodeGetParams GraphMemFreeNodeGetParams GraphEventRecordNodeGetEvent GraphEventWaitNodeGetEvent
		GraphKernelNodeGetParams GraphKernelNodeSetParams GraphHostNodeGetParams GraphHostNodeSetParams
		GraphMemcpyNodeGetParams GraphMemcpyNodeSetParams GraphMemsetNodeGetParams GraphMemsetNodeSetParams
		GraphExternalSemaphoresSignalNodeGetParams GraphExternalSemaphoresSignalNodeSetParams
		GraphExternalSemaphoresWaitNodeGetParams GraphExternalSemaphoresWaitNodeSetParams`},
	{GraphUse, "n", driverAPI, "GraphBatchMemOpNodeGetParams GraphBatchMemOpNodeSetParams"},
	{GraphUse, "ne", everyAPI, "GraphEventRecordNodeSetEvent GraphEventWaitNodeSetEvent"},
	{GraphUse, "nhh", runtimeAPI, "GraphMemcpyNodeSetParams1D"},
	{GraphUse, "n_h", runtimeAPI, "GraphMemcpyNodeSetParamsToSymbol"},
	{GraphUse, "nh", runtimeAPI, "GraphMemcpyNodeSetParamsFromSymbol"},
	{GraphClone, "og", everyAPI, "GraphClone"},
	{GraphDestroy, "g", everyAPI, "GraphDestroy"},
	{Instantiate, "og", everyAPI, "GraphInstantiate GraphInstantiateWithFlags GraphInstantiateWithParams"},
	{ExecUpdate, "xg", everyAPI, "GraphExecUpdate"},
	{ExecUpdate, "x", everyAPI, `GraphExecNodeSetParams GraphExecKernelNodeSetParams GraphExecHostNodeSetParams
		GraphExecMemcpyNodeSetParams GraphExecMemsetNodeSetParams GraphNodeSetEnabled
		GraphExecExternalSemaphoresSignalNodeSetParams GraphExecExternalSemaphoresWaitNodeSetParams`},
	{ExecUpdate, "x_G", everyAPI, "GraphExecChildGraphNodeSetParams"},
	{ExecUpdate, "x_e", everyAPI, "GraphExecEventRecordNodeSetEvent GraphExecEventWaitNodeSetEvent"},
	{ExecUpdate, "x", driverAPI, "GraphExecBatchMemOpNodeSetParams"},
	{ExecUpdate, "x", runtimeAPI, "GraphExecMemcpyNodeSetParams1D GraphExecMemcpyNodeSetParamsToSymbol GraphExecMemcpyNodeSetParamsFromSymbol"},
	{ExecUse, "x", everyAPI, "GraphExecGetFlags GraphExecGetId GraphNodeGetEnabled"},
	{ExecUse, "xs", everyAPI, "GraphUpload"},
	{Launch, "xs", everyAPI, "GraphLaunch"},
	{ExecDestroy, "x", everyAPI, "GraphExecDestroy"},

	{SetDevice, "d", runtimeAPI, "SetDevice"},
	{SetContext, "d", driverAPI, "CtxSetCurrent"},
	{PushContext, "d", driverAPI, "CtxPushCurrent"},
	{PopContext, "o", driverAPI, "CtxPopCurrent"},
	{CreateContext, "o", driverAPI, "CtxCreate"},
	{RetainContext, "od", driverAPI, "DevicePrimaryCtxRetain"},
	{Inert, "o", driverAPI, "ModuleLoad ModuleLoadData ModuleLoadDataEx ModuleLoadFatBinary"},
	{Inert, "", everyAPI, "MemGetInfo"},
}

// hazardOf returns the hazard that the calls with an operation have, unless hazards names them.
func hazardOf(op Op) Hazard {
	switch op {
	case Alloc, Free, AllocAsync, FreeAsync, Instantiate, ExecDestroy, StreamWait, EventWait, Configure, Unload, HandleCreate, HostResult:
		return ByMode
	case DeviceWait, HandleDestroy:
		return Always
	}
	return Safe
}

var calls = func() map[string]Call {
	m := make(map[string]Call, 2048)
	for _, r := range slices.Concat(rows, libraryRows) {
		for prefix := range strings.FieldsSeq(r.prefixes) {
			for name := range strings.FieldsSeq(r.names) {
				name = prefix + name
				hazard, special := hazards[name]
				if !special {
					hazard = hazardOf(r.op)
				}
				m[name] = Call{Name: name, Op: r.op, Roles: r.roles, Hazard: hazard}
			}
		}
	}
	return m
}()

// Names returns every call's name, sorted. A name has a version suffix only if
// that version takes other arguments.
func Names() []string { return slices.Sorted(maps.Keys(calls)) }
