package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/graphvet/graphvet/internal/ruleid"
)

const factor = 10

// growth measures each shape at one size and at ten times that.
func (b bench) growth(size int, keep string, names []string) error {
	if size < minSize {
		return fmt.Errorf("-size must be at least %d", minSize)
	}
	var known []string
	for _, s := range shapes {
		known = append(known, s.name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("no shape %q; the shapes are %s", name, strings.Join(known, ", "))
		}
	}
	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "shape\tCPU s at %d\tat %d\tgrowth\tpeak MB at %[1]d\tat %[2]d\tgrowth\tplanted fault\n", size, size*factor)
	for _, s := range shapes {
		if len(names) > 0 && !slices.Contains(names, s.name) {
			continue
		}
		small, err := b.measureShape(s, size, cmp.Or(keep, b.scratch))
		if err != nil {
			return err
		}
		large, err := b.measureShape(s, size*factor, cmp.Or(keep, b.scratch))
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.1fx\t%.0f\t%.0f\t%.1fx\t%s\n", s.name,
			small.cpu.Seconds(), large.cpu.Seconds(), large.cpu.Seconds()/small.cpu.Seconds(),
			small.megabytes(), large.megabytes(), large.megabytes()/small.megabytes(),
			strings.Join(slices.Compact([]string{verdict(small), verdict(large)}), ", then "))
	}
	return nil
}

// verdict says whether the analysis reached the far end of a program, where its
// fault is. One that gave up in silence would also look linear.
func verdict(s sample) string {
	switch {
	case strings.Contains(s.output, "["+ruleid.CaptureProbe+"]"):
		return "found"
	case strings.Contains(s.output, "["+ruleid.Limit+"]"):
		return "limit reported"
	}
	return "MISSED"
}

func (b bench) measureShape(s shape, size int, root string) (sample, error) {
	dir := filepath.Join(root, fmt.Sprint(s.name, "-", size))
	for name, text := range s.generate(size) {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return sample{}, err
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			return sample{}, err
		}
	}
	var samples []sample
	for range b.runs {
		got, err := measure(dir, []string{b.emptyCache(), "CGO_ENABLED=1"}, b.tool, "-possible", "./...")
		if err != nil {
			return sample{}, err
		}
		if got.status != 0 && got.status != 3 {
			return sample{}, fmt.Errorf("%s at %d: exit status %d:\n%s", s.name, size, got.status, tail(got.output))
		}
		samples = append(samples, got)
	}
	return median(samples), nil
}
