package analyzer_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"go/types"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/graphvet/graphvet/analyzer"
)

func analysePackages(t *testing.T, a *analysis.Analyzer, patterns ...string) []*checker.Action {
	t.Helper()
	pkgs, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax | packages.NeedModule, Dir: ".."}, patterns...)
	require.NoError(t, err)
	require.NotEmpty(t, pkgs)
	graph, err := checker.Analyze([]*analysis.Analyzer{a}, pkgs, nil)
	require.NoError(t, err)
	return graph.Roots
}

func listFindings(t *testing.T, patterns ...string) (list []string) {
	t.Helper()
	for _, root := range analysePackages(t, analyzer.Analyzer, patterns...) {
		require.NoError(t, root.Err)
		for _, d := range root.Diagnostics {
			at := root.Package.Fset.Position(d.Pos)
			list = append(list, fmt.Sprintf("%s/%s:%d %s", root.Package.Name, filepath.Base(at.Filename), at.Line, d.Category))
		}
	}
	return list
}

func TestTheExampleHasItsFourFaults(t *testing.T) {
	assert.ElementsMatch(t, []string{
		"faulty/model.go:29 capture-leak", "faulty/model.go:29 capture-thread",
		"faulty/model.go:22 capture-probe", "faulty/model.go:42 graph-race",
	}, listFindings(t, "./examples/check/..."))
}

func TestCorrectUseOfTheRuntimePackagesIsSilent(t *testing.T) {
	assert.Empty(t, listFindings(t, "./examples/capture", "./examples/guard", "./examples/solver", "./examples/decode"))
}

func TestAPanicIsAnErrorThatSaysSo(t *testing.T) {
	broken := *analyzer.Analyzer
	broken.Run = func(pass *analysis.Pass) (any, error) {
		if pass.Pkg.Name() == "gpu" {
			pass.TypesInfo = (*types.Info)(nil)
		}
		return analyzer.Analyzer.Run(pass)
	}
	roots := analysePackages(t, &broken, "./examples/check/gpu")
	assert.ErrorContains(t, roots[0].Err, "package not analysed")
}

func TestFactsAreTheSameInEveryRun(t *testing.T) {
	encode := func() []byte {
		facts := analysePackages(t, analyzer.Analyzer, "./examples/check/faulty")[0].AllPackageFacts()
		for _, f := range facts {
			if f.Package.Name() == "faulty" {
				var out bytes.Buffer
				require.NoError(t, gob.NewEncoder(&out).Encode(f.Fact))
				return out.Bytes()
			}
		}
		require.Fail(t, "the package has no fact")
		return nil
	}
	assert.Equal(t, encode(), encode())
}

func TestPossibleFindingsAreReportedOnlyOnRequest(t *testing.T) {
	const program = "./internal/checker/testdata/dispatch.go"
	assert.Empty(t, listFindings(t, program))
	require.NoError(t, analyzer.Analyzer.Flags.Set("possible", "true"))
	defer func() { require.NoError(t, analyzer.Analyzer.Flags.Set("possible", "false")) }()
	assert.Equal(t, []string{"p/dispatch.go:31 capture-probe"}, listFindings(t, program))
}
