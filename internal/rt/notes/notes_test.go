package notes

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachListenerHearsUntilItStops(t *testing.T) {
	var first, second []uint64
	stopFirst := Listen(func(_ Kind, a, _ uint64) { first = append(first, a) })
	stopSecond := Listen(func(_ Kind, a, _ uint64) { second = append(second, a) })
	Send(Abandon, 1, 0)
	stopFirst()
	stopFirst()
	Send(Abandon, 2, 0)
	stopSecond()
	Send(Abandon, 3, 0)
	assert.Equal(t, []uint64{1}, first)
	assert.Equal(t, []uint64{1, 2}, second)
	assert.Nil(t, listeners.Load(), "or Send would leave its fast path")
}
