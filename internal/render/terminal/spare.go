package terminal

import (
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// withinRoom leaves out the table's spare columns until the rest fit uncut.
func withinRoom(t *view.Table, room int) *view.Table {
	needed := -len(gutter)
	for i, column := range t.Columns {
		widest := twwidth.Width(column.Title)
		for _, row := range t.Rows {
			widest = max(widest, twwidth.Width(view.Printable(row[i].Text)))
		}
		needed += len(gutter) + widest
	}
	if needed > room {
		if narrower := t.Narrower(); narrower != nil {
			return withinRoom(narrower, room)
		}
	}
	return t
}
