package report

import (
	"bufio"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
)

// The escapes of GitHub's workflow commands.
var (
	escapeData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

func writeAnnotations(w *bufio.Writer, r Report) {
	root := repositoryRoot(r.Dir)
	annotate := func(l level, title string, pos finding.Position, message string) {
		if l == levelNote {
			l = "notice"
		}
		fmt.Fprintf(w, "::%s ", l)
		if file, below := relative(root, pos.File); below {
			fmt.Fprintf(w, "file=%s,", Plain(escapeProperty.Replace(filepath.ToSlash(file))))
			if pos.Line > 0 {
				fmt.Fprintf(w, "line=%d,", pos.Line)
			}
			if pos.Column > 0 {
				fmt.Fprintf(w, "col=%d,", pos.Column)
			}
		}
		// The job's log shows the message alone.
		if pos.Line > 0 {
			message = place(root, pos) + ": " + message
		}
		fmt.Fprintf(w, "title=%s::%s\n", escapeProperty.Replace(title), escapeData.Replace(message))
	}
	for _, g := range groups(r.Findings) {
		for _, f := range g.findings {
			lines := []string{Plain(f.Message)}
			for _, related := range f.Related {
				lines = append(lines, "  "+place(root, related.Pos)+": "+Plain(related.Message))
			}
			annotate(levelOf(f), "graphvet: "+f.Rule, f.Pos, strings.Join(lines, "\n"))
		}
	}
	for _, g := range r.Gaps {
		l := levelError
		if g.Accepted {
			l = levelWarning
		}
		annotate(l, "graphvet: not analysed", g.Pos, Plain(g.Message))
	}
}
