package collector

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGCPercent(t *testing.T) {
	for megabytes, want := range map[int64]int{0: 3300, 128: 200, 350: 100, 400: 75, 500: 50, 8000: 50} {
		assert.Equal(t, want, gcPercent(megabytes<<20), megabytes)
	}
}
