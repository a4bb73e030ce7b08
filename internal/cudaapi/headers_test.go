package cudaapi

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// excluded are the calls that take a handle, or whose names say that they allocate,
// free, copy or wait, and that the table leaves out. The names have no prefix.
var excluded = map[string]string{
	"shares work with a graphics API, and cannot be measured without one": `GraphicsMapResources GraphicsUnmapResources
		GraphicsUnregisterResource GraphicsGLRegisterBuffer GraphicsGLRegisterImage StreamBeginCaptureToCig StreamEndCaptureToCig`,
	"needs hardware or resources that were not at hand to measure": "MemBatchDecompressAsync MemMapArrayAsync",
	"names several streams in an array, and is gone from CUDA 13":  "LaunchCooperativeKernelMultiDevice ExtLaunchMultiKernelMultiDevice",
	"names its stream in an earlier call, and is obsolete":         "LaunchByPtr ConfigureCall",
	"only reads a property or exports a handle": `IpcGetEventHandle MemGetAllocationGranularity MemGetAllocationPropertiesFromHandle
		MemRetainAllocationHandle KernelNameRefByPtr DeviceGetNvSciSyncAttributes`,
	"registers a callback, and no memory": `CoredumpRegisterStartCallback CoredumpRegisterCompleteCallback
		DeviceRegisterAsyncNotification DeviceUnregisterAsyncNotification LogsRegisterCallback LogsUnregisterCallback
		RegisterApiCallback RegisterActivityCallback`,
	"manages address space, which was measured to harm no capture": "MemAddressFree",
}

var (
	prototype  = regexp.MustCompile(`\b((?:cuda|cu|hip)([A-Z]\w+))\s*\(([^(){};]*)\)\s*;`)
	version    = regexp.MustCompile(`_v\d+$`)
	actsByName = regexp.MustCompile(`Alloc|Malloc|Free|Memcpy|Memset|Sync|Wait|Launch|Register|Unregister|Unload`)
	handleType = regexp.MustCompile(`\b(?:CU(stream|event|graph|graphExec|graphNode)|(?:cuda|hip)(Stream|Event|Graph|GraphExec|GraphNode)_t)\b`)
)

// roleTypes says which type of handle each role must have in the header.
var roleTypes = map[Role]string{Stream: "stream", Event: "event", LastEvent: "event", Graph: "graph", Child: "graph", Exec: "graphexec", Node: "graphnode"}

// TestTheTableCoversTheHeaders reads the headers in each folder of CUDA_INCLUDES, or in CUDA_INCLUDE.
func TestTheTableCoversTheHeaders(t *testing.T) {
	folders := filepath.SplitList(os.Getenv("CUDA_INCLUDES"))
	if one := os.Getenv("CUDA_INCLUDE"); len(folders) == 0 && one != "" {
		folders = []string{one}
	}
	if len(folders) == 0 {
		t.Skip("set CUDA_INCLUDE to the folder of cuda.h, or CUDA_INCLUDES to a list of such folders")
	}
	reasons := map[string]string{}
	for reason, names := range excluded {
		for name := range strings.FieldsSeq(names) {
			reasons[name] = reason
		}
	}
	for _, folder := range folders {
		found := 0
		for _, header := range []string{"cuda.h", "cuda_runtime_api.h", "hip/hip_runtime_api.h"} {
			if _, err := os.Stat(filepath.Join(folder, header)); err == nil {
				found++
				checkHeader(t, folder, header, reasons)
			}
		}
		assert.NotZero(t, found, "%s has no header of CUDA or HIP", folder)
	}
}

func checkHeader(t *testing.T, folder, header string, reasons map[string]string) {
	cc := exec.Command("cc", "-E", "-P", "-w", "-D__HIP_PLATFORM_AMD__", "-I", folder, "-x", "c", "-")
	cc.Stdin = strings.NewReader("#include <" + header + ">\n")
	text, err := cc.Output()
	require.NoError(t, err, header)
	classified, left := map[string]bool{}, map[string]bool{}
	for _, m := range prototype.FindAllStringSubmatch(string(text), -1) {
		name, bare, params := m[1], version.ReplaceAllString(strings.TrimSuffix(m[2], "_spt"), ""), strings.Split(m[3], ",")
		call, known := Lookup(name)
		switch {
		case known && reasons[bare] != "":
			t.Errorf("%s is both in the table and excluded", name)
		case known:
			classified[version.ReplaceAllString(name, "")] = true
			checkRoles(t, call, params)
		case reasons[bare] != "":
			left[bare] = true
		case handleType.MatchString(m[3]) || actsByName.MatchString(bare):
			t.Errorf("%s of %s is neither in the table nor excluded with a reason", name, header)
		}
	}
	require.Greater(t, len(classified), 100, header)
	t.Logf("%s in %s: %d calls classified, %d excluded: %s", header, folder, len(classified), len(left), slices.Sorted(maps.Keys(left)))
}

// checkRoles checks that each role is at a parameter of its type, and that no stream goes without one.
func checkRoles(t *testing.T, call Call, params []string) {
	call = call.WithArity(len(params))
	assert.LessOrEqual(t, len(call.Roles), len(params), call.Name)
	for i, param := range params {
		typ := ""
		if m := handleType.FindStringSubmatch(param); m != nil && !strings.Contains(param, "*") {
			typ = strings.ToLower(m[1] + m[2])
		}
		role := Other
		if i < len(call.Roles) {
			role = Role(call.Roles[i])
		}
		switch want, isHandle := roleTypes[role]; {
		case isHandle:
			assert.Equal(t, want, typ, "%s, parameter %d", call.Name, i)
		case role == Out || role == Config || role == Params:
			assert.Contains(t, param, "*", "%s, parameter %d", call.Name, i)
		case typ == "stream" || typ == "graph" || typ == "graphexec":
			assert.Contains(t, call.Name, "CopyAttributes", "%s, parameter %d, has no role", call.Name, i)
		}
	}
}
