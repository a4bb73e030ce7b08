package graphvet_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"

	"github.com/graphvet/graphvet/internal/module"
)

// mayImport says which folders each folder's code may import, besides itself and the common ground.
var mayImport = map[string][]string{
	"internal/checker": {},
	"internal/loader":  {"internal/checker"},
	"internal/command": {"internal/loader", "internal/checker", "internal/rt", "runtimeguard", "docs", ""},
	"analyzer":         {"internal/checker"},
	"cmd":              {"internal/command", "analyzer"},
	"internal/rt":      {},
	"runtimeguard":     {"internal/rt"},
	"lockedgraph":      {"internal/rt", "runtimeguard"},
}

// commonGround is what every product may import. It imports none of them.
var commonGround = []string{"internal/atomicfile", "internal/cudaapi", "internal/module", "internal/ruleid"}

// checkerLayers are the checker's packages. Each imports only those before it.
var checkerLayers = strings.Fields("limits finding effect models ir disk csource cshim directive lower link reach interp rules fix")

func folderOf(path string) string {
	parts := strings.Split(strings.TrimPrefix(strings.TrimPrefix(path, module.Path), "/"), "/")
	if parts[0] == "internal" {
		return parts[0] + "/" + parts[1]
	}
	return parts[0]
}

func TestImportsPointOneWay(t *testing.T) {
	pkgs, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedImports}, "./...")
	require.NoError(t, err)
	require.NotEmpty(t, pkgs)
	const checker = module.Prefix + "internal/checker/"
	for _, p := range pkgs {
		from := folderOf(p.PkgPath)
		if from == "examples" || from == "internal/testkit" {
			continue
		}
		for path := range p.Imports {
			to := folderOf(path)
			switch {
			case !strings.HasPrefix(path+"/", module.Prefix):
			case strings.HasPrefix(p.PkgPath, checker) && strings.HasPrefix(path, checker):
				layer, below := slices.Index(checkerLayers, strings.TrimPrefix(p.PkgPath, checker)), slices.Index(checkerLayers, strings.TrimPrefix(path, checker))
				assert.True(t, 0 <= below && below < layer, "%s imports %s", p.PkgPath, path)
			case strings.HasSuffix(p.PkgPath, "/watchsim") && to == "lockedgraph": // it joins the watcher to the simulator
			case from == "internal/rt" && strings.HasSuffix(path, "/watch/report"): // the findings' format, which is public
			default:
				assert.Contains(t, slices.Concat(mayImport[from], commonGround, []string{from}), to, "%s imports %s", p.PkgPath, path)
			}
		}
	}
}

func TestTheArchitecturePageShowsEachFolder(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	require.NoError(t, err)
	folders, err := os.ReadDir("internal")
	require.NoError(t, err)
	assert.LessOrEqual(t, len(folders), 12)
	for _, folder := range folders {
		assert.Contains(t, string(page), folder.Name()+"/")
	}
	for _, layer := range checkerLayers {
		assert.Contains(t, string(page), "`"+layer+"`")
	}
}
