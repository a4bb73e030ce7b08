//go:build linux && amd64 && !purego && !go1.27

package cupti

import (
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

func TestUnwindRemembersStacks(t *testing.T) {
	var stacks []*event.Stack
	callback := purego.NewCallback(func() { stacks = append(stacks, unwind()) })
	for range 2 {
		purego.SyscallN(callback)
		purego.SyscallN(callback)
	}
	assert.Same(t, stacks[0], stacks[2])
	assert.Same(t, stacks[1], stacks[3])
	assert.NotSame(t, stacks[0], stacks[1])
	assert.NotSame(t, unwind(), unwind(), "outside a callback there is nothing to go by")
}
