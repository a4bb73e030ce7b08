package loader

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/graphvet/graphvet/internal/loader/golist"
)

const project = `
-- go.mod --
module example.com/m

go 1.26
-- gpu/gpu.go --
package gpu

var wait func(uintptr)

func Load(bind func(any, string)) { bind(&wait, "cudaStreamSynchronize") }

type Stream uintptr

func (s Stream) Drain()       { wait(uintptr(s)) }
func (s Stream) Name() string { return "stream" }

const Fast = fast
-- gpu/on.go --
//go:build fast

package gpu

const fast = true

func Launch(blocks int) {}
func Size() int64       { return 0 }
-- gpu/off.go --
//go:build !fast

package gpu

const fast = false

func Launch(int) {}
func Size() int  { return 0 }
-- app/app.go --
package app

import (
	"example.com/m/gpu"
	"example.com/m/lock"
	"example.com/m/maths"
)

func Run() { lock.Mu.Lock(); gpu.Launch(maths.Two) }
-- app/app_test.go --
package app
-- constant/constant.go --
package constant

import "example.com/m/gpu"

var On = gpu.Fast
-- signature/signature.go --
package signature

import "example.com/m/gpu"

var Size = gpu.Size()
-- lock/lock.go --
package lock

import "sync"

var Mu sync.Mutex
-- maths/maths.go --
package maths

const Two = 2
-- drainer/drainer.go --
package drainer

func Run(d interface{ Drain() }) { d.Drain() }
-- namer/namer.go --
package namer

func Run(n interface{ Name() string }) { n.Name() }
-- unused/unused.go --
// Package unused has a lock, and a comment about cudaStreamSynchronize.
package unused

import "sync"

var Mu sync.Mutex
`

func TestOnlyWhatMattersIsCheckedAndOnlyOnce(t *testing.T) {
	t.Setenv("GOWORK", "off")
	dir := t.TempDir()
	files, err := txtar.FS(txtar.Parse([]byte(project)))
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(dir, files))
	lister, err := golist.New(t.Context(), dir, []string{"./..."})
	require.NoError(t, err)

	var (
		mu      sync.Mutex
		checked []string
	)
	loader := New(lister.Overlay, "", true, func(path string) {
		mu.Lock()
		defer mu.Unlock()
		checked = append(checked, strings.TrimPrefix(path, "example.com/m/"))
	})
	load := func(tags ...string) []string {
		b := lister.Default()
		b.Tags, checked = tags, nil
		listing, err := lister.List(t.Context(), b)
		require.NoError(t, err)
		require.True(t, loader.NamesAny(listing))
		for _, p := range loader.Load(listing).Packages {
			require.Empty(t, p.Failure)
			require.Empty(t, p.Problems)
		}
		return checked
	}
	assert.ElementsMatch(t, []string{"gpu", "app", "constant", "signature", "lock", "drainer"}, load())
	assert.Empty(t, load("other"))
	assert.ElementsMatch(t, []string{"gpu", "constant", "signature"}, load("fast"))
}

func TestContainTurnsAPanicIntoAnError(t *testing.T) {
	assert.EqualError(t, contain(func() { panic("boom") }), "internal error: boom")
}
