//go:build (amd64 || arm64) && gc && !purego

package goid

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFastPathIsFound(t *testing.T) {
	assert.NotZero(t, offset, "this release of Go falls back to parsing stack traces")
}
