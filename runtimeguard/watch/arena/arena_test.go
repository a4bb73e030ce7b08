package arena_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/rt/notes"
	"github.com/graphvet/graphvet/runtimeguard/watch/arena"
)

func TestNotes(t *testing.T) {
	var got [][3]uint64
	stop := notes.Listen(func(kind notes.Kind, a, b uint64) { got = append(got, [3]uint64{uint64(kind), a, b}) })
	arena.HandOut(0x1000, 64)
	arena.TakeBack(0x1000, -1)
	stop()
	assert.Zero(t, testing.AllocsPerRun(10, func() { arena.HandOut(0x1000, 64) }))
	assert.Equal(t, [][3]uint64{{uint64(notes.HandOut), 0x1000, 64}, {uint64(notes.TakeBack), 0x1000, 0}}, got)
}

func BenchmarkUnwatched(b *testing.B) {
	b.Run("nothing", func(b *testing.B) {
		for range b.N {
		}
	})
	b.Run("both calls", func(b *testing.B) {
		for range b.N {
			arena.HandOut(0x1000, 64)
			arena.TakeBack(0x1000, 64)
		}
	})
}
