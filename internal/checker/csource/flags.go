package csource

import (
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// cgoLine matches "#cgo [platforms] VARIABLE: flags".
	cgoLine = regexp.MustCompile(`(?m)^[ \t]*#cgo[ \t]+([^:\n]*[ \t])?C(?:PP|XX)?FLAGS[ \t]*:(.*)`)
	// flagWord matches a flag, in which quotes may hold spaces.
	flagWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	unquote  = strings.NewReplacer(`"`, "", "'", "")
)

// readFlags notes the macros and the include folders that the #cgo lines of a preamble set.
func (p *Package) readFlags(preamble string) {
	if !strings.Contains(preamble, "#cgo") {
		return
	}
	for _, line := range cgoLine.FindAllStringSubmatch(preamble, -1) {
		everywhere, words := strings.TrimSpace(line[1]) == "", flagWord.FindAllString(line[2], -1)
		p.perThread = p.perThread || perThreadFlag.MatchString(line[2])
		for i, word := range words {
			word = unquote.Replace(word)
			if (word == "-D" || word == "-I") && i+1 < len(words) {
				word += unquote.Replace(words[i+1])
			}
			if macro, ok := strings.CutPrefix(word, "-D"); ok && everywhere {
				name, value, _ := strings.Cut(macro, "=")
				p.Defines[name] = value
			} else if in, ok := strings.CutPrefix(word, "-I"); ok && !filepath.IsAbs(in) {
				p.includeDirs = append(p.includeDirs, filepath.Join(p.dir, strings.TrimPrefix(in, "${SRCDIR}")))
			}
		}
	}
}
