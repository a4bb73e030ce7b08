package signature

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFromPTX(t *testing.T) {
	assert.Equal(t, map[string][]Param{
		"none":  {},
		"empty": {},
		"all":   {{Integer, 8}, {Float, 4}, {Float, 8}, {Integer, 1}, {Untyped, 4}, {Untyped, 24}, {Untyped, 16}, {}},
	}, FromPTX([]byte(`.version 8.0
		.file 1 "/src/*/a.cu"
		// .entry commented(.param .u32 a)
		.entry none { ret; }
		.visible .entry empty() { ret; }
		.func helper(.param .u32 a) { ret; }
		.visible .entry all(
			.param .u64 .ptr .global .align 16 p, // (a pointer)
			.param .f32 a, /* .param .u32 gone, */ .param .f64 b,
			.param .s8 c, .param .b32 d,
			.param .align 8 .b8 s[24], .param .f32 v[0x4], .param .texref t
		) { ret; }`)))
	assert.Nil(t, FromPTX([]byte("\x7fELF .version 8.0")))
	assert.Nil(t, FromPTX([]byte("// .version")))
}
