//go:build (amd64 || arm64) && gc && !purego

package goid

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFastPathIsFound(t *testing.T) {
	assert.Equal(t, parse(), word(offset))
	assert.NotZero(t, offset, "this release of Go falls back to parsing stack traces")
}

func TestGetWorksWithoutTheOffset(t *testing.T) {
	want, found := Get(), offset
	defer func() { offset = found }()
	offset = 0
	assert.Equal(t, want, Get())
}
