package terminal

import (
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// examples keeps the names whole, since people paste them: those that do not fit beside their family go below it.
func (p *Page) examples(t *view.Table) {
	const indent, widestLabel = 2, 34
	if t.Empty() {
		return
	}
	p.heading(t.Title)
	var column int
	for _, row := range t.Rows {
		if own := twwidth.Width(view.Printable(row[0].Text)); own <= widestLabel {
			column = max(column, own+len(gutter))
		}
	}
	for _, row := range t.Rows {
		label, names := cut(view.Printable(row[0].Text), width-indent), view.Printable(row[1].Text)
		if pad := column - twwidth.Width(label); pad >= len(gutter) && indent+column+twwidth.Width(names) <= width {
			p.line(indent, p.paint(row[0].Tone, label)+spaces(pad)+names)
		} else {
			p.line(indent, p.paint(row[0].Tone, label))
			p.line(2*indent, cut(names, width-2*indent))
		}
	}
}
