package command

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/report"
	"github.com/graphvet/graphvet/internal/loader"
)

type inventoryFlags struct {
	loadFlags
	json bool
}

func (f *inventoryFlags) set() *flag.FlagSet {
	set := f.loadFlags.set()
	set.BoolVar(&f.json, "json", false, "print the inventory as JSON")
	return set
}

func (c command) inventory(args []string) int {
	f := new(inventoryFlags)
	if err := f.parse(f.set(), args); errors.Is(err, flag.ErrHelp) {
		return c.help([]string{"inventory"})
	} else if err != nil {
		return c.misuse("%v", err)
	}
	f.Dependencies = true
	result, err := c.analyse(&f.loadFlags)
	if err != nil {
		return c.fail(err)
	}
	if f.json {
		err = writeJSON(c.stdout, newInventory(result))
	} else {
		err = writeInventory(c.stdout, f.Dir, result)
	}
	if err != nil {
		return c.fail(err)
	}
	if result.Warning != "" {
		c.say("%s", result.Warning)
	}
	status := exitClean
	for _, s := range result.Skipped {
		if s.Kind == loader.Failed {
			status = c.fail(errors.New(describe(s)))
		}
	}
	return status
}

func writeInventory(w io.Writer, dir string, result *loader.Report) error {
	b := bufio.NewWriter(w)
	var rows [][]string
	for _, binding := range result.Bindings {
		rows = append(rows, []string{place(dir, binding.Pos), binding.Name, binding.Via, strings.Join(binding.Calls, ", ")})
	}
	fmt.Fprintf(b, "Bindings: %d\n%s", len(result.Bindings), strings.Join(table(rows), ""))

	rows = nil
	for _, c := range result.Captures {
		pin := "not pinned"
		if c.Pinned {
			pin = "pinned"
		}
		rows = append(rows, []string{place(dir, c.Pos), c.Function, c.Mode + " mode", pin})
	}
	fmt.Fprintf(b, "\nCaptures: %d\n", len(result.Captures))
	for i, row := range table(rows) {
		fmt.Fprint(b, row)
		for _, line := range captureDetails(dir, result.Captures[i]) {
			fmt.Fprintln(b, "     ", report.Plain(line))
		}
	}

	fmt.Fprintf(b, "\nFurther builds analysed: %d\n", len(result.Builds))
	for _, settings := range result.Builds {
		fmt.Fprintln(b, " ", report.Plain(settings))
	}

	fmt.Fprintf(b, "\nSkipped: %d\n", len(result.Skipped))
	others := slices.DeleteFunc(slices.Clone(result.Skipped), func(s loader.Skipped) bool { return s.Kind == loader.Broken })
	items := append(others, sumUp(ofKind(result.Skipped, loader.Broken))...)
	for _, s := range items {
		fmt.Fprintln(b, " ", report.Plain(locate(dir, s)))
	}
	if len(items) < len(result.Skipped) {
		fmt.Fprintln(b, "  Errors are summed up here; -json lists each.")
	}
	return b.Flush()
}

// table returns a line for each row, with the cells in columns.
func table(rows [][]string) []string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = report.Plain(cell)
		}
		fmt.Fprintln(w, "  "+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	w.Flush()
	return slices.Collect(strings.Lines(text.String()))
}

// captureDetails says how much of a capture was seen.
func captureDetails(dir string, c loader.Capture) (lines []string) {
	for _, end := range c.Ends {
		lines = append(lines, "ends at "+place(dir, end))
	}
	if len(c.Ends) == 0 {
		lines = append(lines, "no end was found")
	}
	lines = append(lines, count(c.Followed, "function")+" followed inside it")
	for _, call := range c.Unfollowed {
		lines = append(lines, "not followed at "+place(dir, call.Pos)+": "+call.Reason)
	}
	return lines
}

// These types are the inventory's JSON. Fields may be added within a version.
type (
	inventory struct {
		Version  int                `json:"version"`
		Bindings []inventoryBinding `json:"bindings"`
		Captures []inventoryCapture `json:"captures"`
		Builds   []string           `json:"builds"`
		Skipped  []inventorySkipped `json:"skipped"`
	}
	inventoryPosition struct {
		File   string `json:"file,omitempty"`
		Line   int    `json:"line,omitempty"`
		Column int    `json:"column,omitempty"`
	}
	inventoryPlace struct {
		Package string `json:"package"`
		inventoryPosition
		Build string `json:"build,omitempty"`
	}
	inventoryBinding struct {
		inventoryPlace
		Name  string   `json:"name"`
		Via   string   `json:"via"`
		Calls []string `json:"calls"`
	}
	inventoryCapture struct {
		inventoryPlace
		Function   string              `json:"function"`
		Mode       string              `json:"mode"`
		Pinned     bool                `json:"pinned"`
		Ends       []inventoryPosition `json:"ends"`
		Followed   int                 `json:"followed"`
		Unfollowed []inventoryCall     `json:"unfollowed"`
	}
	inventoryCall struct {
		inventoryPosition
		Reason string `json:"reason"`
	}
	inventorySkipped struct {
		inventoryPlace
		Kind   loader.Kind `json:"kind"`
		Reason string      `json:"reason"`
	}
)

func newInventory(result *loader.Report) inventory {
	at := func(pkg string, pos finding.Position, build string) inventoryPlace {
		return inventoryPlace{pkg, inventoryPosition(pos), build}
	}
	inv := inventory{1, []inventoryBinding{}, []inventoryCapture{}, append([]string{}, result.Builds...), []inventorySkipped{}}
	for _, b := range result.Bindings {
		inv.Bindings = append(inv.Bindings, inventoryBinding{at(b.Package, b.Pos, b.Build), b.Name, b.Via, append([]string{}, b.Calls...)})
	}
	for _, c := range result.Captures {
		out := inventoryCapture{at(c.Package, c.Pos, c.Build), c.Function, c.Mode, c.Pinned, []inventoryPosition{}, c.Followed, []inventoryCall{}}
		for _, end := range c.Ends {
			out.Ends = append(out.Ends, inventoryPosition(end))
		}
		for _, call := range c.Unfollowed {
			out.Unfollowed = append(out.Unfollowed, inventoryCall{inventoryPosition(call.Pos), call.Reason})
		}
		inv.Captures = append(inv.Captures, out)
	}
	for _, s := range result.Skipped {
		inv.Skipped = append(inv.Skipped, inventorySkipped{at(s.Package, s.Pos, s.Build), s.Kind, s.Reason})
	}
	return inv
}
