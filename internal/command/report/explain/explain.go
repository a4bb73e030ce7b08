// Package explain reads the description of each rule from docs/rules.md.
//
// A rule's section has its id as a second-level heading. The first paragraph
// is the summary, and the second says why the rule matters.
package explain

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/graphvet/graphvet/docs"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Rule is one rule's section of the manual.
type Rule struct {
	ID       string
	Summary  string // one sentence, as plain text
	Why      string // one paragraph, as plain text on one line
	Markdown string // the whole section, without its heading
}

var rules = sync.OnceValue(func() map[string]Rule { return parse(docs.Rules()) })

func parse(page string) map[string]Rule {
	byID := map[string]Rule{}
	// A checkout on Windows may have CRLF.
	for _, section := range strings.Split(strings.ReplaceAll(page, "\r\n", "\n"), "\n## ")[1:] {
		id, body, _ := strings.Cut(section, "\n")
		body = strings.TrimSpace(body)
		if paragraphs := strings.Split(body, "\n\n"); ruleid.Known(id) && len(paragraphs) > 1 {
			oneLine := func(s string) string { return plain(strings.ReplaceAll(s, "\n", " ")) }
			byID[id] = Rule{ID: id, Summary: oneLine(paragraphs[0]), Why: oneLine(paragraphs[1]), Markdown: body + "\n"}
		}
	}
	return byID
}

// Lookup returns the description of a rule.
func Lookup(id string) (Rule, bool) {
	r, ok := rules()[id]
	return r, ok
}

var (
	link   = regexp.MustCompile(`\[([^\]]+)\]\([^)]+\)`)
	markup = strings.NewReplacer("**", "", "`", "")
)

func plain(markdown string) string { return markup.Replace(link.ReplaceAllString(markdown, "$1")) }

// Text returns the section as plain text, with its code indented.
func (r Rule) Text() string {
	var b strings.Builder
	inCode := false
	for line := range strings.Lines(r.Markdown) {
		switch {
		case strings.HasPrefix(line, "```"):
			inCode = !inCode
		case inCode && line != "\n":
			b.WriteString("    " + strings.ReplaceAll(line, "\t", "    "))
		default:
			b.WriteString(plain(line))
		}
	}
	return b.String()
}

// Write prints the description of a rule or, if id is empty, a list of all rules.
func Write(w io.Writer, id string) error {
	if id == "" {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, id := range ruleid.All() {
			fmt.Fprintf(table, "%s\t%s\n", id, rules()[id].Summary)
		}
		return table.Flush()
	}
	// A finding shows the id in brackets, which are easily copied with it.
	id = strings.Trim(id, "[]")
	if err := ruleid.Validate(id); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "%s: %s", id, rules()[id].Text())
	return err
}
