// Package docs gives the graphvet command the manual's page on rules, so that
// "graphvet explain" and the manual cannot differ. Its content is prose and may
// change in any release.
package docs

import _ "embed"

//go:embed rules.md
var rules string

// Rules returns the page, in Markdown.
func Rules() string { return rules }
