package cudaapi

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLookupKnowsEverySpelling(t *testing.T) {
	for name, want := range map[string]Call{
		"cudaStreamBeginCapture":       {Op: BeginCapture, Roles: "sm"},
		"hipStreamBeginCapture":        {Op: BeginCapture, Roles: "sm"},
		"cuStreamBeginCapture_v2":      {Op: BeginCapture, Roles: "sm"},
		"cuStreamBeginCapture_v2_ptsz": {Op: BeginCapture, Roles: "sm", PerThread: true},
		"cudaMemcpy_ptds":              {Op: Legacy, Roles: "___", PerThread: true},
		"cublasSgemm_v2_64":            {Op: Submit, Roles: "l"},
		"ncclAllReduce":                {Op: Submit, Roles: "______s"},
		"cuMemFree_v2":                 {Op: Free, Roles: "p", Hazard: ByMode},
		"cudaStreamCreate":             {Op: StreamCreate, Roles: "o"},
		"cuStreamCreate":               {Op: StreamCreate, Roles: "of"},
	} {
		want.Name = name
		got, ok := Lookup(name)
		assert.True(t, ok, name)
		assert.Equal(t, want, got)
	}
	for _, name := range []string{"", "cu", "BeginCapture", "cudaStreamBeginCapture_v", "cudaStreamBeginCapture_vx", "cuMalloc", "mycudaFree"} {
		_, ok := Lookup(name)
		assert.False(t, ok, name)
	}
}
