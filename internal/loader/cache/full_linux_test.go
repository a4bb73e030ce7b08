package cache

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A limit on the size of files makes a write fail half way, as a full disk does.
func TestAFullDiskLeavesNoTrace(t *testing.T) {
	const room = 1 << 20 // which the test's own log stays below
	c := open(t, t.TempDir())
	Put(c, "key", "old", nil)

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: limit.Max}))
	Put(c, "key", strings.Repeat("x", 2*room), nil)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

	value, _ := Get[string](c, "key")
	assert.Equal(t, "old", value)
	assert.Len(t, names(t, c.dir), 1)
}
