// Package cupti feeds the process's CUDA driver calls to sinks, through CUPTI's
// callback API. It needs no cgo.
//
// It subscribes to the driver's entry points, not the runtime's, since every
// binding and every library ends up there. CUPTI runs a callback on the calling
// thread, and so Go runs it on the calling goroutine.
package cupti

import (
	"strings"
	"unsafe"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// kind is what one parameter is to the watcher.
type kind uint8

const (
	skip64 kind = iota
	skip32
	stream
	cudaEvent
	lastEvent
	graph
	child
	exec
	node
	context
	module
	function
	address // that is freed, mapped or registered
	target  // address that is written
	source  // address that is read
	size    // in bytes, or in the units of a memset
	pitch
	height
	count // of the entries in the call's arrays
	mode
	flags
	device
	dim // of a grid, and then of a block
	fill8
	fill16
	fill32

	// The rest are pointers.

	out
	lent    // to a graph that something else owns
	lentAny // to a result that may hold such graphs
	sizeOut
	countOut
	modePointer
	launch
	args
	extra
	from // nodes
	to   // nodes
	targets
	sources
	sizes
	name
	image
	path
	buffer
	copy2D
	copy3D
	memset
	kernelNode
	allocNode
	nodeParams
)

var kinds = map[string]kind{
	"_": skip64, "_32": skip32,
	"stream": stream, "event": cudaEvent, "lastEvent": lastEvent, "graph": graph, "child": child, "exec": exec, "node": node,
	"context": context, "module": module, "function": function, "address": address, "target": target, "source": source,
	"size": size, "pitch": pitch, "height": height, "count": count, "mode": mode, "flags": flags, "device": device, "dim": dim,
	"fill8": fill8, "fill16": fill16, "fill32": fill32,
	"*out": out, "*lent": lent, "*lentAny": lentAny, "*size": sizeOut, "*count": countOut, "*mode": modePointer,
	"*launch": launch, "*args": args, "*extra": extra, "*from": from, "*to": to,
	"*targets": targets, "*sources": sources, "*sizes": sizes, "*name": name, "*image": image, "*path": path, "*buffer": buffer,
	"*copy2D": copy2D, "*copy3D": copy3D, "*memset": memset, "*kernelNode": kernelNode, "*allocNode": allocNode, "*nodeParams": nodeParams,
}

func (k kind) size() uintptr {
	switch k {
	case skip32, mode, flags, device, dim, fill32:
		return 4
	case fill16:
		return 2
	case fill8:
		return 1
	}
	return 8
}

// field is a member of the struct in which CUPTI passes a call's parameters.
type field struct {
	kind   kind
	offset uintptr
}

// layout is how to read one watched call.
type layout struct {
	api     *event.API
	fields  []field // without the skipped ones
	teaches bool    // what it returns tells of modules or kernels
}

// parameters returns every field of a signature, placed as C places them.
func parameters(signature string) []field {
	var fields []field
	var offset uintptr
	for word := range strings.FieldsSeq(signature) {
		k := kinds[word]
		offset = (offset + k.size() - 1) &^ (k.size() - 1)
		fields = append(fields, field{k, offset})
		offset += k.size()
	}
	return fields
}

// layoutOf returns nil for a call that no rule needs.
func layoutOf(name string) *layout {
	versioned, _ := event.CutPerThread(name)
	signature, ok := signatures()[versioned]
	l := &layout{api: event.Lookup(name)}
	if !ok && !needsNoParameters(l.api) {
		return nil
	}
	for _, f := range parameters(signature) {
		if f.kind > skip32 {
			l.fields = append(l.fields, f)
		}
		l.teaches = l.teaches || f.kind == module || f.kind == image || f.kind == path || f.kind == function && l.api.Op == cudaapi.OpNone
	}
	trait := l.api.Trait
	l.teaches = l.teaches || trait == event.DestroysContext || trait == event.ReleasesPrimary || trait == event.ResetsPrimary
	return l
}

// callbackData is CUpti_CallbackData.
type callbackData struct {
	site        int32 // 0 on entry
	_           *byte
	params      unsafe.Pointer
	result      *int32
	_           *byte
	context     uint64
	_           uint32
	correlation *uint64 // ours, from entry to exit
}

// From CUPTI's headers.
const (
	driverDomain      = 1
	errNotInitialized = 15
	errSubscribed     = 39
)

// maxCallbacks is well above the number of the driver's entry points, about 850 in CUDA 13.
const maxCallbacks = 2048

// The offsets that are read inside the structs that parameters point to.
const (
	launchStream = 32

	kernelShape, kernelArgs, kernelExtra, kernelHandle = 8, 40, 48, 56
	memsetPitch, memsetUnit, memsetWidth, memsetHeight = 8, 20, 24, 32
	allocSize, allocAddress                            = 104, 112
	bufferSize                                         = 8

	copyHost, copyDevice = 8, 16 // from the type of either end

	nodeUnion      = 16
	nodeCopyParams = 16 // from the union
)

// copyLayout describes a struct that has the source, then the target in the same form,
// and then the width and the height. Each end starts with its x, y and perhaps z.
type copyLayout struct {
	target, width uintptr
	typ, pitch    uintptr // from the start of either end
	planes        bool    // the pitch is followed by the height of a plane, and the height by their number
}

var (
	layout2D = copyLayout{target: 56, width: 112, typ: 16, pitch: 48}
	layout3D = copyLayout{target: 88, width: 176, typ: 32, pitch: 72, planes: true}
)

// The values of CUmemorytype and CUgraphNodeType that matter, and the keys of a launch's extra list.
const (
	memoryHost, memoryDevice, memoryUnified = 1, 2, 4

	nodeKernel, nodeCopy, nodeSet, nodeHost, nodeChild            = 0, 1, 2, 3, 4
	nodeEventWait, nodeEventRecord, nodeSignal, nodeSemaphoreWait = 6, 7, 8, 9
	nodeAlloc, nodeMemoryOps, nodeConditional                     = 10, 12, 13

	extraEnd, extraBuffer, extraSize = 0, 1, 2
)
