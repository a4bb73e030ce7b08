package excerpt_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/command/report/excerpt"
)

func TestExtent(t *testing.T) {
	// The position is at the bar.
	for line, want := range map[string]string{
		"\tif err := |s.Sync(a[0], \")\"); err != nil {": `s.Sync(a[0], ")")`,
		"log(|pool.Get().Sync(), 1)":                     "pool.Get().Sync()",
		"ok := |query(s) == 0":                           "query(s)",
		"|\t\treturn err // why":                         "return err",
		"x() |//graphvet:ignore graph-race why ":         "//graphvet:ignore graph-race why",
		"|s.Launch(func() {":                             "s.Launch(func() {",
		"  |k<<<1, 1>>>(p->q);":                          "k<<<1, 1>>>(p->q)",
		"|":                                              "",
	} {
		offset := strings.Index(line, "|")
		line = strings.Replace(line, "|", "", 1)
		start, end := excerpt.Extent(line, offset)
		assert.Equal(t, want, line[start:end], line)
	}
}
