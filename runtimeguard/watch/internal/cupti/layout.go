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

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// kind is what one parameter is to the watcher.
type kind uint8

const (
	skip64 kind = iota
	skip32
	skip16
	skip8
	stream
	cudaEvent
	lastEvent
	graph
	child
	exec
	node
	context
	address
	size
	height // of a pitched allocation
	mode
	flags

	// The rest are pointers.

	out
	lent    // to a graph that something else owns
	lentAny // to a result that may hold such graphs
	pitch
	modePointer
	launch
	copy2D
	copy3D
	memset
	nodeParams
)

var kinds = map[string]kind{
	"_": skip64, "_32": skip32, "_16": skip16, "_8": skip8,
	"stream": stream, "event": cudaEvent, "lastEvent": lastEvent, "graph": graph, "child": child, "exec": exec, "node": node,
	"context": context, "address": address, "size": size, "height": height, "mode": mode, "flags": flags,
	"*out": out, "*lent": lent, "*lentAny": lentAny, "*pitch": pitch, "*mode": modePointer, "*launch": launch,
	"*copy2D": copy2D, "*copy3D": copy3D, "*memset": memset, "*nodeParams": nodeParams,
}

func (k kind) size() uintptr {
	switch k {
	case skip32, mode, flags:
		return 4
	case skip16:
		return 2
	case skip8:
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
	api    *event.API
	fields []field // without the skipped ones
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
		if f.kind > skip8 {
			l.fields = append(l.fields, f)
		}
	}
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

	copy2DSourceType, copy2DTargetType = 16, 72
	copy3DSourceType, copy3DTargetType = 32, 120
	copyHost, copyDevice               = 8, 16 // from either type

	nodeUnion      = 16
	nodeCopyParams = nodeUnion + 16
)

// The values of CUmemorytype and CUgraphNodeType that matter.
const (
	memoryHost, memoryDevice, memoryUnified = 1, 2, 4

	nodeCopy, nodeSet, nodeChild, nodeConditional = 1, 2, 4, 13
)

func at[T any](p unsafe.Pointer, offset uintptr) T { return *(*T)(unsafe.Add(p, offset)) }

// decode fills in c from the call's parameters. Results are read only after success.
func (l *layout) decode(c *event.Call, params unsafe.Pointer, succeeded bool) {
	if params == nil {
		return
	}
	for _, f := range l.fields {
		if f.kind < out {
			decodeValue(c, f.kind, unsafe.Add(params, f.offset))
		} else if p := at[unsafe.Pointer](params, f.offset); p != nil {
			decodePointer(c, f.kind, p, succeeded)
		}
	}
}

func decodeValue(c *event.Call, k kind, p unsafe.Pointer) {
	switch k {
	case stream:
		c.Stream = at[uint64](p, 0)
	case cudaEvent:
		c.Event = at[uint64](p, 0)
	case lastEvent:
		c.LastEvent = at[uint64](p, 0)
	case graph:
		c.Graph = at[uint64](p, 0)
	case child:
		c.Child = at[uint64](p, 0)
	case exec:
		c.Exec = at[uint64](p, 0)
	case node:
		c.Node = at[uint64](p, 0)
	case context:
		if ctx := at[uint64](p, 0); ctx != 0 {
			c.Context = ctx
		}
	case address:
		c.Memory = append(c.Memory, at[uint64](p, 0))
	case size:
		c.Size = at[uint64](p, 0)
	case height:
		c.Size *= at[uint64](p, 0)
	case mode:
		c.Mode = at[uint32](p, 0)
	case flags:
		c.Flags = at[uint32](p, 0)
	}
}

func decodePointer(c *event.Call, k kind, p unsafe.Pointer, succeeded bool) {
	switch {
	case k == out && succeeded:
		c.Out = at[uint64](p, 0)
	case k == lent && succeeded:
		c.Lent = at[uint64](p, 0)
	case k == lentAny && succeeded:
		c.Lent = event.AnyGraph
	case k == pitch && succeeded:
		c.Size = at[uint64](p, 0)
	case k == modePointer:
		c.Mode = at[uint32](p, 0)
	case k == launch:
		c.Stream = at[uint64](p, launchStream)
	case k == copy2D:
		decodeCopy(c, p, copy2DSourceType, copy2DTargetType)
	case k == copy3D:
		decodeCopy(c, p, copy3DSourceType, copy3DTargetType)
	case k == memset:
		decodeValue(c, address, p)
	case k == nodeParams:
		switch at[uint32](p, 0) {
		case nodeCopy:
			decodeCopy(c, unsafe.Add(p, nodeCopyParams), copy3DSourceType, copy3DTargetType)
		case nodeSet:
			decodeValue(c, address, unsafe.Add(p, nodeUnion))
		case nodeChild:
			decodeValue(c, child, unsafe.Add(p, nodeUnion))
		case nodeConditional:
			decodePointer(c, lentAny, p, succeeded)
		}
	}
}

func decodeCopy(c *event.Call, p unsafe.Pointer, source, target uintptr) {
	for _, end := range [...]uintptr{source, target} {
		switch at[uint32](p, end) {
		case memoryHost:
			decodeValue(c, address, unsafe.Add(p, end+copyHost))
		case memoryDevice, memoryUnified:
			decodeValue(c, address, unsafe.Add(p, end+copyDevice))
		}
	}
}
