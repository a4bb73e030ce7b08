package report

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/report/excerpt"
)

// writeLines starts a heading with #, as the go command does.
func writeLines(w *bufio.Writer, r Report) {
	for _, g := range groups(r.Findings) {
		if g.heading != "" {
			fmt.Fprintln(w, "#", g.heading)
		}
		for _, f := range g.findings {
			fmt.Fprintf(w, "%s: %s\n", place(r.Dir, f.Pos), Plain(f.Message))
		}
	}
}

// style is the parameter of a terminal's "select graphic rendition" sequence.
type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	yellow style = "1;33"
	cyan   style = "36"
)

type terminal struct {
	w      *bufio.Writer
	dir    string
	colour bool
	source excerpt.Reader
}

func (t *terminal) paint(s style, text string) string {
	if !t.colour {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func writeExcerpts(w *bufio.Writer, r Report, colour bool) {
	t := terminal{w: w, dir: r.Dir, colour: colour, source: excerpt.Reader{Files: r.Files}}
	var rules []string
	for _, g := range groups(r.Findings) {
		if g.heading != "" {
			fmt.Fprintf(w, "%s\n\n", t.paint(yellow, "# "+g.heading))
		}
		for _, f := range g.findings {
			if t.finding(f); !slices.Contains(rules, f.Rule) {
				rules = append(rules, f.Rule)
			}
		}
	}
	for _, rule := range rules {
		fmt.Fprintln(w, t.paint(faint, "For the cause and the fix: graphvet explain "+rule))
	}
}

func (t *terminal) finding(f finding.Finding) {
	tag, mark := "["+f.Rule+"]", red
	if f.Possible {
		mark = yellow
	}
	message := Plain(strings.TrimSuffix(f.Message, " "+tag))
	fmt.Fprintf(t.w, "%s %s %s\n", t.paint(bold, place(t.dir, f.Pos)+":"), message, t.paint(mark, tag))
	t.excerpt(f.Pos, mark)
	for _, related := range f.Related {
		if related.Role == finding.Chain {
			fmt.Fprintf(t.w, "        %s\n", t.paint(faint, "via "+place(t.dir, related.Pos)+": "+Plain(related.Message)))
		}
	}
	for _, related := range f.Related {
		if related.Role != finding.Chain {
			fmt.Fprintf(t.w, "  %s %s\n", t.paint(cyan, place(t.dir, related.Pos)+":"), Plain(related.Message))
			t.excerpt(related.Pos, cyan)
		}
	}
	fmt.Fprintln(t.w)
}

// The most characters of a line that are shown on either side of the position.
const (
	maxBefore = 60
	maxAfter  = 100
)

// excerpt shows the line at pos, and under it a mark at the column.
func (t *terminal) excerpt(pos finding.Position, mark style) {
	line, offset, ok := t.source.Line(pos)
	if !ok {
		return
	}
	visible := func(s string) []rune { return []rune(Plain(strings.ReplaceAll(s, "\t", " "))) }
	if indent := len(line) - len(strings.TrimLeft(line, " \t")); offset < indent {
		offset = indent
	}
	before, after := visible(strings.TrimLeft(line[:offset], " \t")), visible(line[offset:])
	if len(before) > maxBefore {
		before = append([]rune("..."), before[len(before)-maxBefore:]...)
	}
	if len(after) > maxAfter {
		after = append(after[:maxAfter], []rune("...")...)
	}
	number := fmt.Sprintf("%5d", pos.Line)
	fmt.Fprintf(t.w, "%s %s%s\n", t.paint(faint, number+" |"), string(before), string(after))
	if pos.Column > 0 {
		gutter := strings.Repeat(" ", len(number)) + " |"
		fmt.Fprintf(t.w, "%s %s%s\n", t.paint(faint, gutter), strings.Repeat(" ", width(before)), t.paint(mark, "^"))
	}
}

// width estimates how many cells of a terminal the text takes.
func width(text []rune) int {
	cells := 0
	for _, r := range text {
		switch {
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case unicode.In(r, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana) || r >= 0x1F300 && r <= 0x1FAFF:
			cells += 2
		default:
			cells++
		}
	}
	return cells
}
