package explain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/docs"
	"github.com/graphvet/graphvet/internal/ruleid"
)

func TestEveryRuleIsExplained(t *testing.T) {
	var list strings.Builder
	require.NoError(t, Write(&list, ""))
	for _, id := range ruleid.All() {
		rule, ok := Lookup(id)
		require.True(t, ok, id)
		require.Contains(t, docs.Rules(), "| ["+id+"](#"+id+") |")
		require.Regexp(t, `(?m)^`+id+` +\Q`+rule.Summary+`\E$`, list.String())

		var out strings.Builder
		require.NoError(t, Write(&out, "["+id+"]"))
		require.True(t, strings.HasPrefix(out.String(), id+": "))
		require.Contains(t, out.String(), "\nHow to fix. ")
		require.NotRegexp(t, "`|\\*\\*|\n## ", out.String())
	}
}

func TestCodeIsIndentedAndOtherwiseLeftAlone(t *testing.T) {
	page := "# Rules\r\n\r\n## graph-race\r\n\r\nOne\r\n`two`.\r\n\r\n**See** [this](x.md).\r\n\r\n```go\r\nf[i](**p)\r\n\tg()\r\n```\r\n"
	rule := parse(page)["graph-race"]
	require.Equal(t, "One two.", rule.Summary)
	require.Equal(t, "See this.", rule.Why)
	require.Equal(t, "One\ntwo.\n\nSee this.\n\n    f[i](**p)\n        g()\n", rule.Text())
}

func TestUnknownRule(t *testing.T) {
	var out strings.Builder
	require.ErrorContains(t, Write(&out, "graph-rase"), strings.Join(ruleid.All(), ", "))
	require.Empty(t, out.String())
}
