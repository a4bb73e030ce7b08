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

func TestFromName(t *testing.T) {
	pointer, float := Param{Integer, 8}, Param{Float, 4}
	for name, want := range map[string][]Param{
		"_Z5scalePfjf":                        {pointer, {Integer, 4}, float},
		"_Z4nonev":                            {},
		"_ZN2ns4axpyEPKfrPfS1_dmPv":           {pointer, pointer, {}, {Float, 8}, {Integer, 0}, pointer},
		"_Z4step6ParamsPN2ns5StateEP6__halff": {{}, pointer, pointer, float},
		"scale":                               nil,
		"_Z5scaleIfEvPT_S0_":                  nil,
		"_Z99short":                           nil,
		"_ZN2ns":                              nil,
		"_Z1kPK":                              nil,
	} {
		assert.Equal(t, want, FromName(name), name)
	}
}

func TestMerge(t *testing.T) {
	assert.Nil(t, Merge(nil, nil, nil))
	assert.Equal(t, []Param{{Float, 4}, {Integer, 8}}, Merge([]int{4, 8}, []Param{{Untyped, 4}, {Integer, 8}}, []Param{{Float, 4}, {}}))
	assert.Equal(t, []Param{{Untyped, 4}}, Merge([]int{4}, []Param{{Float, 8}}, []Param{{Float, 4}, {Float, 4}}))
	assert.Equal(t, []Param{{Float, 4}}, Merge(nil, nil, []Param{{Float, 4}}))
}
