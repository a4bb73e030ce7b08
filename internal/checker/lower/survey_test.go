package lower

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNamesCUDA(t *testing.T) {
	for text, want := range map[string]bool{
		`C.cudaGraphLaunch(x, s)`:                         true,
		`bind(lib, "cuStreamBeginCapture_v2")`:            true,
		`return hipDeviceSynchronize();`:                  true,
		`lookup(prefix + "StreamBeginCapture")`:           true,
		"__global__ void k(); void f() { k<<<1,1>>>(); }": true,
		`#define BIND(n) dlsym(h, "cuda" #n)`:             true,
		`return cuda##name(s);`:                           true,
		`//graphvet:cuda`:                                 true,
		`recorder.BeginCapture(); cursor, ship := 1, 2`:   false,
		`mycudaFree(p); cudaFreeAll(p)`:                   false,
		`cu`:                                              false,
	} {
		assert.Equal(t, want, NamesCUDA([]byte(text)), text)
	}
}
