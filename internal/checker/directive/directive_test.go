package directive_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/directive"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

func ignore(reason string, rules ...string) directive.Directive {
	return directive.Directive{Kind: directive.Ignore, Rules: rules, Reason: reason}
}

func cuda(name string, hasArgs bool, args ...directive.Arg) directive.Directive {
	call, _ := cudaapi.Lookup(name)
	return directive.Directive{Kind: directive.CUDA, Call: call, HasArgs: hasArgs, Args: args}
}

func path(names ...string) directive.Arg { return directive.Arg{Kind: directive.ArgPath, Path: names} }

func constant(v int64) directive.Arg { return directive.Arg{Kind: directive.ArgConst, Value: v} }

var valid = map[string]directive.Directive{
	"//graphvet:ignore graph-race one caller":                                   ignore("one caller", "graph-race"),
	"//graphvet:ignore\tgraph-race  one caller \r":                              ignore("one caller", "graph-race"),
	"//graphvet:ignore graph-race,capture-leak, graph-race why":                 ignore("why", "graph-race", "capture-leak"),
	"//graphvet:ignore graph-race see https://example.com/1 // want `x`":        ignore("see https://example.com/1", "graph-race"),
	"//graphvet:cuda cuStreamBeginCapture_v2":                                   cuda("cuStreamBeginCapture_v2", false),
	"//graphvet:cuda cudaDeviceSynchronize() // waits":                          cuda("cudaDeviceSynchronize", true),
	"//graphvet:cuda cudaStreamBeginCapture(s.h, cudaStreamCaptureModeRelaxed)": cuda("cudaStreamBeginCapture", true, path("s", "h"), constant(2)),
	"//graphvet:cuda hipStreamCreateWithFlags ( return, 0x1 )":                  cuda("hipStreamCreateWithFlags", true, directive.Arg{Kind: directive.ArgResult}, constant(1)),
	"//graphvet:cuda cudaGraphAddEmptyNode(_, g)":                               cuda("cudaGraphAddEmptyNode", true, directive.Arg{Kind: directive.ArgSkip}, path("g")),
}

var invalid = map[string]string{
	"//graphvet:":                                  "unknown directive",
	"//graphvet:ignroe graph-race why":             `unknown directive "graphvet:ignroe"`,
	"//graphvet:ignore":                            "names no rule",
	"//graphvet:ignore race why":                   `unknown rule "race": the rules are graph-race, capture-probe`,
	"//graphvet:ignore graph-race,":                `unknown rule ""`,
	"//graphvet:ignore graph-race":                 "no reason",
	"//graphvet:ignore graph-race --":              "no reason",
	"//graphvet:ignore graph-race // want `x`":     "no reason",
	"// graphvet:ignore graph-race why":            "with a space",
	"//graphvet: ignore graph-race why":            "with a space",
	"/*graphvet:ignore graph-race why*/":           "/* */",
	"//Graphvet:ignore graph-race why":             `"Graphvet:ignore" is not a directive, and has no effect: write //graphvet:ignore`,
	"//graphvet:IGNORE graph-race why":             "write //graphvet:ignore",
	"// GraphVet: Ignore graph-race why":           "write //graphvet:ignore",
	"//graphvet ignore graph-race why":             "write //graphvet:ignore",
	"//graphvet-ignore: graph-race why":            "write //graphvet:ignore",
	"///graphvet:ignore graph-race why":            "write //graphvet:ignore",
	"//grpahvet:ignore graph-race why":             "write //graphvet:ignore",
	"/* graph-vet::cuda cudaFree */":               "write //graphvet:cuda",
	"//graphvet:cuda":                              "names no call",
	"//graphvet:cuda cudaBegin(s)":                 `unknown call "cudaBegin"`,
	"//graphvet:cuda cudaStreamQuery(s":            "closing parenthesis",
	"//graphvet:cuda cudaStreamQuery s":            `followed by "s"`,
	"//graphvet:cuda cudaStreamQuery(s) polls":     `followed by "polls"`,
	"//graphvet:cuda cudaStreamQuery(&s)":          `argument 1 is "&s"`,
	"//graphvet:cuda cudaStreamEndCapture(s,)":     `argument 2 is ""`,
	"//graphvet:cuda cudaStreamEndCapture(return)": "cannot be return",
}

var prose = []string{
	"", "//", "// a comment", "//go:noinline", "graphvet:ignore graph-race why",
	"// graphvet: a checker", "//graphvet: finds races", "// graphvet: ignore this at your peril",
	"// Graphvet ignores this", "// graphvet ignore directives go here", "// Graphvet: CUDA graphs, checked",
	"// see //graphvet:ignore", "//\t//graphvet:ignore RULE reason",
}

func TestValid(t *testing.T) {
	for comment, want := range valid {
		got, is, err := directive.Parse(comment)
		require.NoError(t, err, comment)
		assert.True(t, is, comment)
		assert.Equal(t, want, got, comment)
	}
}

func TestInvalid(t *testing.T) {
	for comment, want := range invalid {
		_, is, err := directive.Parse(comment)
		assert.True(t, is, comment)
		assert.ErrorContains(t, err, want, comment)
		assert.True(t, directive.Mentioned([]byte("package p // first\n"+comment)), comment)
	}
}

func TestProse(t *testing.T) {
	for _, comment := range prose {
		_, is, err := directive.Parse(comment)
		assert.False(t, is, comment)
		assert.NoError(t, err, comment)
	}
}

func FuzzParse(f *testing.F) {
	for comment := range valid {
		f.Add(comment)
	}
	for comment := range invalid {
		f.Add(comment)
	}
	f.Fuzz(func(t *testing.T, comment string) {
		d, is, err := directive.Parse(comment)
		switch {
		case err != nil:
			require.True(t, is)
			require.Zero(t, d)
			require.NotContains(t, err.Error(), "\n")
		case !is:
			require.Zero(t, d)
			require.False(t, strings.HasPrefix(comment, "//graphvet:ignore "))
		case d.Kind == directive.Ignore:
			require.NotEmpty(t, d.Reason)
			require.NotEmpty(t, d.Rules)
			require.Subset(t, ruleid.All(), d.Rules)
		default:
			require.Equal(t, directive.CUDA, d.Kind)
			require.NotEqual(t, cudaapi.OpNone, d.Call.Op)
			require.True(t, d.HasArgs || len(d.Args) == 0)
		}
	})
}
