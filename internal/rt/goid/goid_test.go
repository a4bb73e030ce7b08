package goid

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGetAgreesWithStackTraces(t *testing.T) {
	var seen sync.Map
	var wg sync.WaitGroup
	for range 200 {
		wg.Go(func() {
			id := Get()
			assert.NotZero(t, id)
			assert.Equal(t, parse(), id)
			_, taken := seen.LoadOrStore(id, true)
			assert.False(t, taken, "two goroutines have number %d", id)
		})
	}
	wg.Wait()
}

func BenchmarkGet(b *testing.B) {
	for b.Loop() {
		Get()
	}
}
