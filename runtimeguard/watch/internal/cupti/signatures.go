package cupti

import (
	"slices"
	"strings"
	"sync"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

const kernel = "_ _32 _32 _32 _32 _32 _32 _32 stream"

// rows gives each watched call's parameters, up to the last that matters. Names
// are exact, since a new version of a call may have other parameters; only the
// per-thread-stream suffix is left off. TestLayoutsMatchHeaders checks every row.
var rows = [...]struct{ signature, names string }{
	{"stream", `cuStreamBeginCapture cuStreamDestroy cuStreamDestroy_v2 cuStreamQuery cuStreamSynchronize
		cuStreamGetId cuStreamGetFlags cuStreamAddCallback cuStreamGetPriority cuStreamGetCtx cuStreamGetCtx_v2
		cuStreamGetDevice cuStreamGetAttribute cuStreamSetAttribute cuStreamAttachMemAsync cuStreamGetCaptureInfo
		cuStreamUpdateCaptureDependencies cuStreamUpdateCaptureDependencies_v2 cuLaunchHostFunc cuLaunchHostFunc_v2
		cuStreamWaitValue32 cuStreamWaitValue64 cuStreamWriteValue32 cuStreamWriteValue64 cuStreamBatchMemOp
		cuStreamWaitValue32_v2 cuStreamWaitValue64_v2 cuStreamWriteValue32_v2 cuStreamWriteValue64_v2
		cuStreamBatchMemOp_v2 cuStreamCopyAttributes cuStreamGetDevResource cuStreamGetGreenCtx`},
	{"stream mode", "cuStreamBeginCapture_v2"},
	{"stream graph _ _ _ mode", "cuStreamBeginCaptureToGraph"},
	{"stream mode graph", "cuStreamBeginRecaptureToGraph"},
	{"stream *out", "cuStreamEndCapture"},
	{"stream _ _ *lent", "cuStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v3"},
	{"*mode", "cuThreadExchangeStreamCaptureMode"},
	{"*out flags", "cuStreamCreate cuStreamCreateWithPriority"},
	{"*out _ flags", "cuGreenCtxStreamCreate"},
	{"context event", "cuCtxRecordEvent cuCtxWaitEvent"},
	{"_ event", "cuGreenCtxRecordEvent cuGreenCtxWaitEvent"},
	{"context", "cuCtxSynchronize_v2"},

	{"*out", "cuEventCreate cuIpcOpenEventHandle cuGraphCreate"},
	{"event", "cuEventDestroy cuEventDestroy_v2 cuEventQuery cuEventSynchronize"},
	{"_ event lastEvent", "cuEventElapsedTime cuEventElapsedTime_v2"},
	{"event stream", "cuEventRecord"},
	{"event stream flags", "cuEventRecordWithFlags"},
	{"stream event flags", "cuStreamWaitEvent"},

	{kernel, "cuLaunchKernel cuLaunchCooperativeKernel"},
	{"_ _32 _32 stream", "cuLaunchGridAsync"},
	{"_ _ _ _32 stream", "cuMemPrefetchAsync_v2"},
	{"*launch", "cuLaunchKernelEx"},
	{"_ _ _32 stream", "cuSignalExternalSemaphoresAsync cuWaitExternalSemaphoresAsync cuMemPrefetchAsync"},
	{"address address _ stream", "cuMemcpyAsync cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2"},
	{"address address _ _ stream", "cuMemcpyWithAttributesAsync"},
	{"address _ address _ _ stream", "cuMemcpyPeerAsync"},
	{"_ _ address _ stream", "cuMemcpyHtoAAsync_v2"},
	{"address _ _ _ stream", "cuMemcpyAtoHAsync_v2"},
	{"*copy2D stream", "cuMemcpy2DAsync_v2"},
	{"*copy3D stream", "cuMemcpy3DAsync_v2 cuMemcpy3DPeerAsync"},
	{"_ _ stream", "cuMemcpy3DWithAttributesAsync"},
	{"_ _ _ stream", "cuMemcpy3DBatchAsync_v2"},
	{"_ _ _ _ stream", "cuMemcpy3DBatchAsync cuMemDiscardBatchAsync"},
	{"_ _ _ _ _ _ _ stream", "cuMemcpyBatchAsync_v2 cuMemPrefetchBatchAsync cuMemDiscardAndPrefetchBatchAsync"},
	{"_ _ _ _ _ _ _ _ stream", "cuMemcpyBatchAsync"},
	{"address _8 _ stream", "cuMemsetD8Async"},
	{"address _16 _ stream", "cuMemsetD16Async"},
	{"address _32 _ stream", "cuMemsetD32Async"},
	{"address _ _8 _ _ stream", "cuMemsetD2D8Async"},
	{"address _ _16 _ _ stream", "cuMemsetD2D16Async"},
	{"address _ _32 _ _ stream", "cuMemsetD2D32Async"},

	{"*out size", "cuMemAlloc_v2 cuMemAllocManaged cuMemAllocHost_v2 cuMemHostAlloc"},
	{"*out *pitch _ height", "cuMemAllocPitch_v2"},
	{"*out size stream", "cuMemAllocAsync"},
	{"*out size _ stream", "cuMemAllocFromPoolAsync"},
	{"address", "cuMemFree_v2 cuMemFreeHost"},
	{"address stream", "cuMemFreeAsync"},

	{"*out graph", `cuGraphAddEmptyNode cuGraphAddKernelNode cuGraphAddKernelNode_v2 cuGraphAddHostNode
		cuGraphAddMemAllocNode cuGraphAddMemFreeNode cuGraphAddBatchMemOpNode
		cuGraphAddExternalSemaphoresSignalNode cuGraphAddExternalSemaphoresWaitNode cuGraphClone
		cuGraphInstantiate cuGraphInstantiate_v2 cuGraphInstantiateWithFlags cuGraphInstantiateWithParams`},
	{"*out graph _ _ event", "cuGraphAddEventRecordNode cuGraphAddEventWaitNode"},
	{"*out graph _ _ *copy3D", "cuGraphAddMemcpyNode"},
	{"*out graph _ _ *memset", "cuGraphAddMemsetNode"},
	{"*out graph _ _ child", "cuGraphAddChildGraphNode"},
	{"*out graph _ _ *nodeParams", "cuGraphAddNode"},
	{"*out graph _ _ _ *nodeParams", "cuGraphAddNode_v2"},
	{"graph", `cuGraphDestroy cuGraphGetNodes cuGraphGetRootNodes cuGraphGetEdges cuGraphGetEdges_v2
		cuGraphAddDependencies cuGraphAddDependencies_v2 cuGraphRemoveDependencies cuGraphRemoveDependencies_v2
		cuGraphDebugDotPrint cuGraphRetainUserObject cuGraphReleaseUserObject cuGraphGetId`},
	{"_ graph", "cuGraphConditionalHandleCreate"},
	{"_ _ graph", "cuGraphNodeFindInClone"},
	{"node", `cuGraphDestroyNode cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2 cuGraphHostNodeSetParams
		cuGraphNodeGetType cuGraphNodeGetLocalId cuGraphNodeGetToolsId cuGraphNodeGetDependencies cuGraphNodeGetDependencies_v2
		cuGraphNodeGetDependentNodes cuGraphNodeGetDependentNodes_v2 cuGraphKernelNodeGetParams cuGraphKernelNodeGetParams_v2
		cuGraphKernelNodeGetAttribute cuGraphKernelNodeSetAttribute cuGraphKernelNodeCopyAttributes cuGraphHostNodeGetParams
		cuGraphMemcpyNodeGetParams cuGraphMemsetNodeGetParams cuGraphMemAllocNodeGetParams cuGraphMemFreeNodeGetParams
		cuGraphEventRecordNodeGetEvent cuGraphEventWaitNodeGetEvent cuGraphBatchMemOpNodeGetParams cuGraphBatchMemOpNodeSetParams
		cuGraphExternalSemaphoresSignalNodeGetParams cuGraphExternalSemaphoresSignalNodeSetParams
		cuGraphExternalSemaphoresWaitNodeGetParams cuGraphExternalSemaphoresWaitNodeSetParams`},
	{"node event", "cuGraphEventRecordNodeSetEvent cuGraphEventWaitNodeSetEvent"},
	{"node *copy3D", "cuGraphMemcpyNodeSetParams"},
	{"node *memset", "cuGraphMemsetNodeSetParams"},
	{"node *nodeParams", "cuGraphNodeSetParams"},
	{"node *lent", "cuGraphChildGraphNodeGetGraph cuGraphNodeGetContainingGraph"},
	{"node *lentAny", "cuGraphNodeGetParams"},

	{"exec", "cuGraphExecDestroy cuGraphExecGetFlags cuGraphExecGetId cuGraphNodeGetEnabled"},
	{"exec stream", "cuGraphLaunch cuGraphUpload"},
	{"exec graph", "cuGraphExecUpdate cuGraphExecUpdate_v2"},
	{"exec node", `cuGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams_v2 cuGraphExecHostNodeSetParams
		cuGraphExecBatchMemOpNodeSetParams cuGraphExecExternalSemaphoresSignalNodeSetParams
		cuGraphExecExternalSemaphoresWaitNodeSetParams cuGraphNodeSetEnabled`},
	{"exec node event", "cuGraphExecEventRecordNodeSetEvent cuGraphExecEventWaitNodeSetEvent"},
	{"exec node *copy3D", "cuGraphExecMemcpyNodeSetParams"},
	{"exec node *memset", "cuGraphExecMemsetNodeSetParams"},
	{"exec node child", "cuGraphExecChildGraphNodeSetParams"},
	{"exec node *nodeParams", "cuGraphExecNodeSetParams"},
}

var signatures = sync.OnceValue(func() map[string]string {
	m := map[string]string{}
	for _, row := range rows {
		for name := range strings.FieldsSeq(row.names) {
			m[name] = row.signature
		}
	}
	return m
})

// needsNoParameters reports whether a call is watched although it has no row. The table
// of calls says what such a call does, and that it names no stream, event or graph.
func needsNoParameters(api *event.API) bool {
	switch api.Op {
	case cudaapi.OpNone:
		base, _, _ := strings.Cut(api.Name, "_")
		return slices.Contains(unmeasured(), base)
	case cudaapi.RetainContext:
		return false // nothing follows from it
	}
	return !strings.ContainsAny(api.Roles, handleRoles) && !hasRow(api.Name)
}

const handleRoles = string(cudaapi.Stream) + string(cudaapi.Config) + string(cudaapi.Event) +
	string(cudaapi.Graph) + string(cudaapi.Exec) + string(cudaapi.Node)

// hasRow reports whether a later version of the call has a row. The first versions of
// such calls take 32-bit addresses.
func hasRow(name string) bool { return signatures()[name+"_v2"] != "" }

// unmeasured are slow or rare calls that the table lacks, and that the driver may
// refuse during a capture. They are reported if it does.
var unmeasured = sync.OnceValue(func() []string {
	return strings.Fields(`
		cuFuncLoad cuLibraryLoadData cuLibraryLoadFromFile cuMemAdvise cuIpcOpenMemHandle cuIpcCloseMemHandle
		cuMemCreate cuMemRelease cuMemMap cuMemUnmap cuMemSetAccess cuMemAddressReserve cuMemAddressFree
		cuMemPoolCreate cuMemPoolDestroy cuMemPoolTrimTo cuMemPoolSetAttribute cuMemPoolSetAccess
		cuTexObjectCreate cuTexObjectDestroy cuSurfObjectCreate cuSurfObjectDestroy
		cuCtxDestroy cuCtxEnablePeerAccess cuCtxDisablePeerAccess cuDevicePrimaryCtxReset cuDeviceGraphMemTrim`)
})
