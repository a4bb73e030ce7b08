package kernel

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// Following a large kernel's PTX takes several microseconds, and most programs make the
// same launches again and again. So a launch is kept once it has come twice.
var (
	recent [1 << 13]struct {
		hash atomic.Uint64
		kept atomic.Pointer[followed]
	}
	seed = maphash.MakeSeed()
)

// followed is a launch and its accesses. It is replaced, and never changed.
type followed struct {
	launchKey
	args     []byte
	accesses []event.Access
}

type launchKey struct {
	kernel  uint64 // its serial number, which does not keep its image alive
	shape   Shape
	globals uint64 // how many times the image had been told of a variable
}

// maxKept bounds the arguments of a launch that is kept.
const maxKept = 512

// Accesses appends those of a launch with the buffer of arguments.
func (k *Kernel) Accesses(to []event.Access, args []byte, shape Shape) []event.Access {
	if k.program == nil || len(args) > maxKept {
		return k.accesses(to, args, shape)
	}
	key := launchKey{k.serial, shape, k.image.changes.Load()}
	hash := maphash.Bytes(seed, args) + maphash.Comparable(seed, key)
	slot := &recent[hash%uint64(len(recent))]
	again := slot.hash.Load() == hash
	if old := slot.kept.Load(); again && old != nil && old.launchKey == key && bytes.Equal(old.args, args) {
		return append(to, old.accesses...)
	}
	all := k.accesses(to, args, shape)
	if again {
		slot.kept.Store(&followed{key, slices.Clone(args), slices.Clone(all[len(to):])})
	} else {
		slot.hash.Store(hash)
	}
	return all
}
