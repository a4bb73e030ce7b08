package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/graphvet/graphvet/internal/finding"
	"github.com/graphvet/graphvet/internal/output"
	"github.com/graphvet/graphvet/internal/standalone"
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
	report, err := c.analyse(&f.loadFlags)
	if err != nil {
		return c.fail(err)
	}
	if f.json {
		err = writeJSON(c.stdout, newInventory(report))
	} else {
		err = writeInventory(c.stdout, f.Dir, report)
	}
	if err != nil {
		return c.fail(err)
	}
	if report.Warning != "" {
		c.say("%s", report.Warning)
	}
	status := exitClean
	for _, s := range report.Skipped {
		if s.Kind == standalone.Failed {
			status = c.fail(errors.New(describe(s)))
		}
	}
	return status
}

func writeInventory(w io.Writer, dir string, report *standalone.Report) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = output.Plain(strings.ReplaceAll(cell, "\t", " "))
		}
		fmt.Fprintln(table, "  "+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	fmt.Fprintf(table, "Bindings: %d\n", len(report.Bindings))
	for _, b := range report.Bindings {
		row(place(dir, b.Pos), b.Name, b.Via, strings.Join(b.Calls, ", "))
	}
	fmt.Fprintf(table, "\nCaptures: %d\n", len(report.Captures))
	for _, c := range report.Captures {
		pin := "not pinned"
		if c.Pinned {
			pin = "pinned"
		}
		row(place(dir, c.Pos), c.Function, c.Mode+" mode", pin)
	}
	fmt.Fprintf(table, "\nFurther builds analysed: %d\n", len(report.Builds))
	for _, settings := range report.Builds {
		row(settings)
	}
	fmt.Fprintf(table, "\nSkipped: %d\n", len(report.Skipped))
	for _, s := range report.Skipped {
		row(locate(dir, s))
	}
	return table.Flush()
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
	inventoryPlace struct {
		Package string `json:"package"`
		File    string `json:"file,omitempty"`
		Line    int    `json:"line,omitempty"`
		Column  int    `json:"column,omitempty"`
		Build   string `json:"build,omitempty"`
	}
	inventoryBinding struct {
		inventoryPlace
		Name  string   `json:"name"`
		Via   string   `json:"via"`
		Calls []string `json:"calls"`
	}
	inventoryCapture struct {
		inventoryPlace
		Function string `json:"function"`
		Mode     string `json:"mode"`
		Pinned   bool   `json:"pinned"`
	}
	inventorySkipped struct {
		inventoryPlace
		Kind   standalone.Kind `json:"kind"`
		Reason string          `json:"reason"`
	}
)

func newInventory(report *standalone.Report) inventory {
	at := func(pkg string, pos finding.Position, build string) inventoryPlace {
		return inventoryPlace{pkg, pos.File, pos.Line, pos.Column, build}
	}
	inv := inventory{1, []inventoryBinding{}, []inventoryCapture{}, append([]string{}, report.Builds...), []inventorySkipped{}}
	for _, b := range report.Bindings {
		inv.Bindings = append(inv.Bindings, inventoryBinding{at(b.Package, b.Pos, b.Build), b.Name, b.Via, append([]string{}, b.Calls...)})
	}
	for _, c := range report.Captures {
		inv.Captures = append(inv.Captures, inventoryCapture{at(c.Package, c.Pos, c.Build), c.Function, c.Mode, c.Pinned})
	}
	for _, s := range report.Skipped {
		inv.Skipped = append(inv.Skipped, inventorySkipped{at(s.Package, s.Pos, s.Build), s.Kind, s.Reason})
	}
	return inv
}
