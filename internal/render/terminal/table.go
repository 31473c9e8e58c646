package terminal

import (
	"math"
	"regexp"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

const (
	gutter   = "  "
	barWidth = 20
)

// endPadding matches a line's end: tablewriter pads the last column too, and resets the colour after that.
var endPadding = regexp.MustCompile(` (?: |\x1b\[0m)*\n`)

// section prints a table under its title, or nothing when it is empty.
func (p *Page) section(t *view.Table) {
	if !t.Empty() {
		p.heading(t.Title)
		p.table(2, t)
	}
}

func (p *Page) table(indent int, t *view.Table) {
	if len(t.Rows) > 0 {
		for line := range strings.Lines(p.layOut(withinRoom(t, width-indent), width-indent)) {
			p.line(indent, endPadding.ReplaceAllString(line, ""))
		}
	}
	if t.Note != "" {
		p.paragraph(indent, view.Muted, t.Note)
	}
}

func (p *Page) layOut(t *view.Table, room int) string {
	rows := t.Rows
	if !t.Obvious {
		header := make([]view.Cell, len(t.Columns))
		for i, column := range t.Columns {
			header[i] = view.Cell{Text: column.Title, Tone: view.Muted}
		}
		rows = append([][]view.Cell{header}, rows...)
	}
	widths := fitColumns(t.Columns, rows, room)
	aligns := make([]tw.Align, len(t.Columns))
	for i, column := range t.Columns {
		if aligns[i] = tw.AlignLeft; column.Kind == view.Number {
			aligns[i] = tw.AlignRight
		}
	}
	var out strings.Builder
	writer := tablewriter.NewTable(&out,
		tablewriter.WithRendition(tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone}}),
		tablewriter.WithPadding(tw.Padding{Right: gutter, Overwrite: true}),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: aligns}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
	)
	// Neither call can fail on strings going to memory.
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = p.cell(cell, t.Columns[i].Kind, widths[i])
		}
		_ = writer.Append(cells)
	}
	_ = writer.Render()
	return out.String()
}

// fitColumns takes the excess from the widest columns: bars first, and labels and numbers last.
func fitColumns(columns []view.Column, rows [][]view.Cell, room int) []int {
	widths := make([]int, len(columns))
	excess := len(gutter)*(len(columns)-1) - room
	for i, column := range columns {
		for _, row := range rows {
			widths[i] = min(max(widths[i], twwidth.Width(view.Printable(row[i].Text))), room)
		}
		if column.Kind == view.Bar {
			widths[i] = barWidth
		}
		excess += widths[i]
	}
	claim := func(i int) int {
		switch columns[i].Kind {
		case view.Bar:
			return widths[i] * 6
		case view.Words, view.Name:
			return widths[i] * 2
		}
		return widths[i]
	}
	for ; excess > 0; excess-- {
		widest := 0
		for i := range widths {
			if claim(i) > claim(widest) {
				widest = i
			}
		}
		widths[widest]--
	}
	return widths
}

func (p *Page) cell(cell view.Cell, kind view.Kind, room int) string {
	text := view.Printable(cell.Text)
	switch kind {
	case view.Bar:
		if cell.Tone == view.Plain {
			cell.Tone = view.Notice
		}
		return p.paint(cell.Tone, bar(cell.Value.Value, room))
	case view.Words:
		lines := wrap(text, room)
		for i, line := range lines {
			lines[i] = p.paint(cell.Tone, line)
		}
		return strings.Join(lines, "\n")
	}
	return p.paint(cell.Tone, cut(text, room))
}

// bar draws a share in eighths of a column.
func bar(share float64, room int) string {
	eighths := int(math.Round(share * float64(room) * 8))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
