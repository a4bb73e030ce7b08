package kernel

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// The addresses that the launches are given.
const p, q, r, variableAt = 0x7f00_1000_0000, 0x7f00_2000_0000, 0x7f00_3000_0000, 0x7f00_4000_0000

const read, write, either = event.Read, event.Write, event.ReadOrWrite

var shape = Shape{Grid: [3]uint32{2, 1, 1}, Block: [3]uint32{32, 1, 1}}

func file(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return data
}

// launch takes a value for each parameter, or for each eight bytes of a larger one.
func launch(k *Kernel, values ...uint64) []event.Access {
	args := make([]byte, k.Size)
	for _, param := range k.Params {
		for at := 0; at < param.Size; at, values = at+8, values[1:] {
			copy(args[param.Offset+at:param.Offset+param.Size], le.AppendUint64(nil, values[0]))
		}
	}
	return k.Accesses(nil, args, shape)
}

type accesses = []event.Access

func exact(arg uint16, use event.Use, addr, size uint64) event.Access {
	return event.Access{Arg: arg, Use: use, Addr: addr, Size: size}
}

func vague(extent event.Extent, arg uint16, use event.Use, addr uint64) event.Access {
	return event.Access{Arg: arg, Use: use, Addr: addr, Extent: extent}
}

func onward(arg uint16, use event.Use, addr, least uint64) event.Access {
	return event.Access{Arg: arg, Use: use, Addr: addr, Size: least, Extent: event.Onward}
}

func stray(a event.Access) event.Access {
	a.Stray = true
	return a
}

func TestCompiledKernels(t *testing.T) {
	for _, form := range []string{"kernels.ptx", "zstd.fatbin", "lz4.fatbin"} {
		image := NewImage(file(t, form))
		image.SetGlobal("bias", variableAt)
		for _, c := range []struct {
			why, name string
			args      []uint64
			want      accesses
		}{
			{"all threads", "scale", []uint64{p, q, 0, 64}, accesses{exact(2, read, q, 256), exact(1, write, p, 256)}},
			{"a bound", "scale", []uint64{p, q, 0, 40}, accesses{exact(2, read, q, 160), exact(1, write, p, 160)}},
			{"no element", "scale", []uint64{p, q, 0, 0}, accesses{vague(event.Perhaps, 1, write, p), vague(event.Perhaps, 2, read, q)}},
			{"an offset", "chunk", []uint64{p, 64}, accesses{exact(1, read, p+256, 256), exact(1, write, p+256, 256)}},
			{"a loop's first round", "strided", []uint64{p, q, 100}, accesses{exact(2, read, q, 256), exact(1, write, p, 256)}},
			{"gaps", "column", []uint64{p, 10}, accesses{exact(1, write, p, 4)}},
			{"switched on", "optional", []uint64{p, q, 1}, accesses{exact(1, write, p, 256), exact(2, write, q, 256)}},
			{"switched off", "optional", []uint64{p, q, 0}, accesses{exact(1, write, p, 256), vague(event.Perhaps, 2, write, q)}},
			{"a null pointer", "optional", []uint64{p, 0, 0}, accesses{exact(1, write, p, 256)}},
			{"an index from memory", "scatter", []uint64{p, q}, accesses{exact(2, read, q, 4), vague(event.Somewhere, 1, write, p)}},
			{"a condition from memory", "flagged", []uint64{p, q}, accesses{exact(2, read, q, 4), vague(event.Perhaps, 1, write, p)}},
			{"atomic", "count", []uint64{p}, accesses{exact(1, event.Atomic, p, 4)}},
			{"volatile", "poll", []uint64{p}, accesses{vague(event.Perhaps, 1, read, p)}},
			{"a struct", "viewed", []uint64{3, p, q, r}, accesses{exact(1, read, p, 4), exact(1, write, r+12, 4)}},
			{"a variable", "biased", []uint64{p}, accesses{exact(0, read, variableAt, 4), exact(1, write, p, 4)}},
			{"a stored pointer", "remember", []uint64{p, q}, accesses{exact(1, write, p+8, 8), vague(event.Perhaps, 2, either, q)}},
			{"after a loop", "total", []uint64{p, q, 1000}, accesses{exact(2, read, q, 16), exact(1, write, p, 4)}},
		} {
			t.Run(form+"/"+c.why, func(t *testing.T) {
				k := New(c.name, nil, image)
				require.NotNil(t, k.program)
				for range 3 { // the third time, it is remembered
					assert.ElementsMatch(t, c.want, launch(k, c.args...))
				}
			})
		}
	}
}

func TestRememberedLaunchesAreToldApart(t *testing.T) {
	image := NewImage(file(t, "kernels.ptx"))
	k := New("biased", nil, image)
	for range 3 {
		require.Len(t, launch(k, p), 1)
	}
	image.SetGlobal("bias", variableAt)
	require.Len(t, launch(k, p), 2)

	k = New("chunk", nil, image)
	for offset := range uint64(2 * len(recent)) {
		for range 2 {
			require.Equal(t, p+4*offset, launch(k, p, offset)[0].Addr)
		}
	}
}

func TestKernelsWithoutPTX(t *testing.T) {
	for _, c := range []struct {
		why, name string
		sizes     []int
		args      []uint64
		want      accesses
	}{
		{"a C name", "copy", []int{8, 8}, []uint64{p, q}, accesses{onward(1, either, p, 0), onward(2, either, q, 0)}},
		{"one output", "_Z4copyPfPKfi", []int{8, 8, 4}, []uint64{p, q, 10}, accesses{onward(1, write, p, 40), onward(2, read, q, 40)}},
		{"no const", "_Z4copyPdS_ii", []int{8, 8, 4, 4}, []uint64{p, q, 10, 3}, accesses{onward(1, either, p, 24), onward(2, either, q, 24)}},
		{"a template", "_ZN2ns4copyIsLi4EEEvPT_PKS1_", []int{8, 8}, []uint64{p, q}, accesses{onward(1, write, p, 0), onward(2, read, q, 0)}},
		{"a table of pointers", "_Z4fillPKPf", []int{8}, []uint64{p}, accesses{onward(1, read, p, 0)}},
		{"a number", "_Z4seedm", []int{8}, []uint64{p}, accesses{vague(event.Perhaps, 1, either, p)}},
		{"a struct", "_Z3run4ViewPf", []int{16, 8}, []uint64{5, p, q}, accesses{stray(onward(1, either, p, 5)), onward(2, either, q, 20)}},
		{"another function's name", "_Z4copyPfPKf", []int{8}, []uint64{p}, accesses{onward(1, either, p, 0)}},
	} {
		t.Run(c.why, func(t *testing.T) {
			assert.Equal(t, c.want, launch(New(c.name, Pack(c.sizes), nil), c.args...))
		})
	}
}

func TestClosedKernelTakesNoOffsets(t *testing.T) {
	image := NewImage(nil)
	image.Closed = true
	assert.Equal(t, accesses{stray(exact(1, either, p, 1))}, launch(New("gemm", Pack([]int{16}), image), 5, p))
}

// cuBLAS passes some kernels the host's address of alpha, which they never read.
func TestClosedKernelIsKnownByItsName(t *testing.T) {
	for name, closed := range map[string]bool{
		"_ZN8cublasLt19splitKreduce_kernelIfEEvPKT_": true, "_Z15axpy_kernel_valIffEv19cublasAxpyParamsValIT_S1_T0_E": true,
		"nvjet_sm90_tst_8x64_64x16_1x1_h_bz_TNN": true, "_ZN7cutlass7Kernel2I24cutlass_80_tensorop_gemmEEvT_": true,
		"_ZN5cudnn6kernelEPKf": true, "_Z15pack_for_cublasPKf": false, "_Z11cublas_likePKf": false,
	} {
		assert.Equal(t, closed, launch(New(name, Pack([]int{8}), nil), p)[0].Stray, name)
	}
}

func TestPTXOfOtherParametersIsNotBelieved(t *testing.T) {
	k := New("count", Pack([]int{8, 8}), NewImage(file(t, "kernels.ptx")))
	assert.Equal(t, accesses{onward(1, either, p, 0), onward(2, either, q, 0)}, launch(k, p, q))
}

// An image is the user's, and is read before the driver has checked what it holds.
func TestSurvivesDamagedImages(t *testing.T) {
	forms := [][]byte{file(t, "kernels.ptx"), file(t, "zstd.fatbin"), file(t, "lz4.fatbin")}
	names := []string{"scale", "chunk", "strided", "scatter", "viewed", "biased", "total"}
	rapid.Check(t, func(t *rapid.T) {
		data := slices.Clone(rapid.SampledFrom(forms).Draw(t, "form"))
		for range 40 {
			at := int(rapid.Uint32().Draw(t, "at") * 2654435761 % uint32(len(data)))
			data[at] = rapid.SampledFrom([]byte("\x00\xff;,.{}[]%@09 ")).Draw(t, "byte")
		}
		image := NewImage(data)
		for _, name := range names {
			k := New(name, nil, image)
			for _, a := range launch(k, p, q, r, 7, 7, 7, 7, 7) {
				require.LessOrEqual(t, int(a.Arg), len(k.Params))
			}
		}
	})
}

func TestSurvivesAnyName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`_Z(N|I|E|L|S|S_|S0_|T_|T1_|St|P|K|r|f|i|v|Dh|1a|3ab|9){0,20}`).Draw(t, "name")
		require.LessOrEqual(t, len(paramTypes(name)), len(name))
	})
}
