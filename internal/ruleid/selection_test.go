package ruleid_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/ruleid"
)

func on(s *ruleid.Selection) []string {
	return slices.DeleteFunc(ruleid.All(), func(id string) bool { return !s.On(id) })
}

func TestSelection(t *testing.T) {
	var s ruleid.Selection
	require.Equal(t, ruleid.All(), on(&s))

	require.NoError(t, s.Enable(""))
	require.NoError(t, s.Disable("graph-race"))
	require.Equal(t, ruleid.All()[1:], on(&s))

	require.NoError(t, s.Enable("graph-race, capture-leak,"))
	require.NoError(t, s.Enable("directive"))
	require.Equal(t, []string{"capture-leak", "directive"}, on(&s))
}

func TestUnknownRuleListsTheKnownOnesAndChangesNothing(t *testing.T) {
	var s ruleid.Selection
	for _, set := range []func(string) error{s.Enable, s.Disable} {
		err := set("capture-leak,capture-leek")
		require.ErrorContains(t, err, `"capture-leek"`)
		for _, id := range ruleid.All() {
			require.ErrorContains(t, err, id)
		}
		require.Equal(t, ruleid.All(), on(&s))
	}
}
