package models

import (
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

var symbolForm = regexp.MustCompile(`^(?:\(\*?(.+)\.(\w+)\)|(.+))\.(\w+)$`)

// A misspelt symbol would model nothing, and nothing else would show it.
func TestEverySymbolExists(t *testing.T) {
	symbols := map[string][][]string{}
	for symbol := range table {
		if m := symbolForm.FindStringSubmatch(symbol); m != nil && !slices.Contains([]string{CancelFunc, StopFunc, OnceFunc, CallsMethods}, symbol) {
			symbols[m[1]+m[3]] = append(symbols[m[1]+m[3]], m)
		} else if !strings.Contains(symbol, ".") {
			assert.NotNil(t, types.Universe.Lookup(symbol), symbol)
		}
	}
	pkgs, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, slices.Collect(maps.Keys(symbols))...)
	require.NoError(t, err)
	require.Len(t, pkgs, len(symbols))
	for _, p := range pkgs {
		for _, m := range symbols[p.PkgPath] {
			found := p.Types.Scope().Lookup(m[4])
			if m[2] != "" {
				owner := p.Types.Scope().Lookup(m[2])
				require.NotNil(t, owner, m[0])
				found, _, _ = types.LookupFieldOrMethod(owner.Type(), true, p.Types, m[4])
			}
			assert.NotNil(t, found, m[0])
		}
	}
}

func TestASymbolMatchesOnlyItself(t *testing.T) {
	assert.Equal(t, NewObject, Of("time.After").Op)
	for _, symbol := range []string{"runtime.After", "example.com/time.After", "example.com/sync/atomic.LoadInt32", "(*example.com/sync.Mutex).Lock"} {
		assert.Equal(t, None, Of(symbol).Op, symbol)
	}
}
