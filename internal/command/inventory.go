package command

import (
	"errors"
	"flag"
	"fmt"
	"io"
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
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = report.Plain(strings.ReplaceAll(cell, "\t", " "))
		}
		fmt.Fprintln(table, "  "+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	fmt.Fprintf(table, "Bindings: %d\n", len(result.Bindings))
	for _, b := range result.Bindings {
		row(place(dir, b.Pos), b.Name, b.Via, strings.Join(b.Calls, ", "))
	}
	fmt.Fprintf(table, "\nCaptures: %d\n", len(result.Captures))
	for _, c := range result.Captures {
		pin := "not pinned"
		if c.Pinned {
			pin = "pinned"
		}
		row(place(dir, c.Pos), c.Function, c.Mode+" mode", pin)
	}
	fmt.Fprintf(table, "\nFurther builds analysed: %d\n", len(result.Builds))
	for _, settings := range result.Builds {
		row(settings)
	}
	fmt.Fprintf(table, "\nSkipped: %d\n", len(result.Skipped))
	for _, s := range result.Skipped {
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
		Kind   loader.Kind `json:"kind"`
		Reason string      `json:"reason"`
	}
)

func newInventory(result *loader.Report) inventory {
	at := func(pkg string, pos finding.Position, build string) inventoryPlace {
		return inventoryPlace{pkg, pos.File, pos.Line, pos.Column, build}
	}
	inv := inventory{1, []inventoryBinding{}, []inventoryCapture{}, append([]string{}, result.Builds...), []inventorySkipped{}}
	for _, b := range result.Bindings {
		inv.Bindings = append(inv.Bindings, inventoryBinding{at(b.Package, b.Pos, b.Build), b.Name, b.Via, append([]string{}, b.Calls...)})
	}
	for _, c := range result.Captures {
		inv.Captures = append(inv.Captures, inventoryCapture{at(c.Package, c.Pos, c.Build), c.Function, c.Mode, c.Pinned})
	}
	for _, s := range result.Skipped {
		inv.Skipped = append(inv.Skipped, inventorySkipped{at(s.Package, s.Pos, s.Build), s.Kind, s.Reason})
	}
	return inv
}
