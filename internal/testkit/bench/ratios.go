package main

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/graphvet/graphvet/internal/ruleid"
)

// A contender makes a command line whose results vet's cache cannot have.
type contender struct {
	name    string
	command func() []string
	vet     bool
}

func (b bench) contenders() []contender {
	return []contender{
		{"stock go vet", func() []string { return []string{"go", "vet", "-printf.funcs=X" + rand.Text()} }, true},
		{"graphvet -possible", func() []string { return []string{b.tool, "-possible"} }, false},
		{"graphvet under go vet", func() []string {
			// Flags are part of the cache's key, and the order of the rules means nothing.
			rules := ruleid.All()
			mathrand.Shuffle(len(rules), func(i, j int) { rules[i], rules[j] = rules[j], rules[i] })
			return []string{"go", "vet", "-vettool=" + b.tool, "-enable=" + strings.Join(rules, ",")}
		}, true},
	}
}

// vetFailure matches what go vet prints when it could not load or build a package.
var vetFailure = regexp.MustCompile(`(?m)^(# |go: |package |pattern |vet: |graphvet: ).*`)

// ratios runs the contenders in turn, so that a busy machine slows them alike.
func (b bench) ratios(dir string, patterns []string) error {
	// This downloads the modules and warms the build cache.
	if _, err := measure(dir, nil, append([]string{"go", "vet"}, patterns...)...); err != nil {
		return err
	}
	contenders := b.contenders()
	samples := make([][]sample, len(contenders))
	for range b.runs {
		for i, c := range contenders {
			s, err := measure(dir, []string{b.emptyCache()}, append(c.command(), patterns...)...)
			if err != nil {
				return err
			}
			if c.vet && s.status != 0 && vetFailure.MatchString(s.output) || !c.vet && !finished(s) {
				return fmt.Errorf("%s did not analyse everything, so there is nothing to compare:\n%s", c.name, tail(s.output))
			}
			samples[i] = append(samples[i], s)
		}
	}

	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "command\tCPU s\tratio\twall s\tpeak MB\texit status")
	stock := median(samples[0])
	for i, c := range contenders {
		s := median(samples[i])
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2f\t%.0f\t%d\n", c.name, s.cpu.Seconds(), s.cpu.Seconds()/stock.cpu.Seconds(), s.wall.Seconds(), s.megabytes(), s.status)
	}
	return table.Flush()
}

func tail(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}
