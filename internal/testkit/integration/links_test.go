//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```$")
	localLink   = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	prose := func(page string) string {
		text, _ := os.ReadFile(page)
		return fencedCode.ReplaceAllString(string(text), "")
	}
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range append(pages, filepath.Join(root, "README.md"), filepath.Join(root, "CONTRIBUTING.md")) {
		for _, link := range localLink.FindAllStringSubmatch(prose(page), -1) {
			target, where := page, filepath.Base(page)+" "+link[0]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			if !assert.NoError(t, err, where) || link[2] == "" {
				continue
			}
			var anchors []string
			for _, m := range heading.FindAllStringSubmatch(prose(target), -1) {
				anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, link[2], where)
		}
	}
}
