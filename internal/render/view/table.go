package view

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Tone is how text should stand out. Colour never carries a meaning that the words lack.
type Tone string

// The tones. Their values are also CSS classes.
const (
	Plain   Tone = ""
	Strong  Tone = "strong"
	Muted   Tone = "muted"
	Good    Tone = "good"
	Notice  Tone = "notice"
	Caution Tone = "caution"
	Bad     Tone = "bad"
)

// Kind is what a column holds.
type Kind string

// The kinds of column. Their values are also CSS classes.
const (
	// Words can be wrapped, a Label cannot, and a Name can be cut where room is short.
	Words  Kind = "words"
	Label  Kind = "label"
	Name   Kind = "name"
	Number Kind = "number"
	// Bar draws each cell's Value, a share from 0 to 1.
	Bar Kind = "bar"
)

// Table is a table in no particular format. Every row has a cell for each column.
type Table struct {
	Title   string
	Columns []Column
	Rows    [][]Cell
	// Note says what the table leaves out, or how to read it.
	Note string
	// Obvious is set when the rows explain themselves, so that the header can be left out.
	Obvious bool
	// Spare lists the titles of the columns to leave out, in order, sooner than cut a name short.
	Spare []string
}

// Column describes one column.
type Column struct {
	Title string
	Kind  Kind
}

// Cell is one entry of a table.
type Cell struct {
	Text string
	Tone Tone
	// Value is the quantity behind the text, for sorting and for bars.
	Value diagnose.Maybe[float64]
}

// Empty reports whether there is nothing to show.
func (t *Table) Empty() bool { return len(t.Rows) == 0 && t.Note == "" }

func (t *Table) add(cells ...Cell) { t.Rows = append(t.Rows, cells) }

// Narrower returns the table without the first of its spare columns; nil when it has none.
func (t *Table) Narrower() *Table {
	for _, title := range t.Spare {
		if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Title == title }); i >= 0 {
			narrower := *t
			narrower.Columns, narrower.Rows = slices.Concat(t.Columns[:i], t.Columns[i+1:]), nil
			for _, row := range t.Rows {
				narrower.add(slices.Concat(row[:i], row[i+1:])...)
			}
			return &narrower
		}
	}
	return nil
}

// dropSilentColumns removes the columns in which no row has anything to say.
func (t *Table) dropSilentColumns() {
	for i := len(t.Columns) - 1; i > 0; i-- {
		if !slices.ContainsFunc(t.Rows, func(row []Cell) bool { return !row[i].silent() }) {
			t.Columns = slices.Delete(t.Columns, i, i+1)
			for r := range t.Rows {
				t.Rows[r] = slices.Delete(t.Rows[r], i, i+1)
			}
		}
	}
}

var (
	blank   = Cell{}
	unknown = Cell{Text: "unknown", Tone: Muted}
)

func (c Cell) silent() bool { return c == unknown || c.Text == "" && !c.Value.Known }

func (c Cell) toned(tone Tone) Cell {
	c.Tone = tone
	return c
}

func text(s string) Cell { return Cell{Text: s} }

func number[T int64 | float64](value T, format func(T) string) Cell {
	return Cell{Text: format(value), Value: diagnose.Known(float64(value))}
}

func maybe[T int64 | float64](value diagnose.Maybe[T], format func(T) string) Cell {
	if !value.Known {
		return unknown
	}
	return number(value.Value, format)
}

func bar(part, whole int64) Cell { return Cell{Value: diagnose.Known(Share(part, whole))} }

// Share is part over whole, held between 0 and 1.
func Share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return min(max(float64(part)/float64(whole), 0), 1)
}

func percent(part, whole int64) Cell { return number(Share(part, whole), units.Percent) }

// margin gives an estimate's 95% bounds as "±2%", and nothing for an exact figure.
func margin(e diagnose.Estimate) string {
	if e.Exact() || e.Value == 0 {
		return ""
	}
	return fmt.Sprintf("±%.0f%%", math.Ceil(math.Abs(e.Margin())*100))
}

func estimatedBytes(e diagnose.Estimate) string { return remark(units.Bytes(e.Value), margin(e)) }

// remark adds an aside in brackets, if there is one.
func remark(main, aside string) string {
	if aside == "" {
		return main
	}
	return main + " (" + aside + ")"
}

func signed(format func(int64) string) func(int64) string {
	return func(n int64) string {
		if n > 0 {
			return "+" + format(n)
		}
		return format(n)
	}
}

func perSecond(rate float64) string {
	if rate != 0 && math.Abs(rate) < 9.95 {
		return fmt.Sprintf("%.1f/s", rate)
	}
	return units.Count(int64(math.Round(rate))) + "/s"
}

// hitPercent keeps the decimal by which two runs can differ.
func hitPercent(ratio float64) string { return fmt.Sprintf("%.1f%%", ratio*100) }

// joined lists the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
