package host

import (
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var kept []byte

func addressOf(b *byte) uint64 { return uint64(uintptr(unsafe.Pointer(b))) }

// This fails on a release of Go that has changed the Pinner, where Locate finds nothing.
func TestLocate(t *testing.T) {
	require.True(t, canTell())
	kept = make([]byte, 4096)
	var local [16]byte
	assert.Equal(t, Stack, Locate(addressOf(&local[3])))
	assert.Equal(t, Heap, Locate(addressOf(&kept[4095])))
	assert.Equal(t, Elsewhere, Locate(addressOf(&global)))
	assert.Equal(t, Elsewhere, Locate(0x7f12_3400_0000))
}

func TestFollowKeepsNothingAlive(t *testing.T) {
	kept = make([]byte, 4096)
	object := Follow(addressOf(&kept[100]))
	runtime.GC()
	assert.False(t, object.Collected())
	kept = nil
	runtime.GC()
	assert.True(t, object.Collected())
}

func TestChecksumSeesBothEnds(t *testing.T) {
	for _, size := range []int{1, stripes * stripe, 3*stripes*stripe + 5} {
		kept = make([]byte, size)
		sum := func() uint64 {
			n, ok := Checksum(addressOf(&kept[0]), uint64(size))
			require.True(t, ok)
			return n
		}
		for _, at := range []int{0, size - 1} {
			before := sum()
			assert.Equal(t, before, sum())
			kept[at]++
			assert.NotEqual(t, before, sum())
		}
	}
	_, ok := Checksum(1<<13, 8)
	assert.False(t, ok, "memory that is not mapped")
}
