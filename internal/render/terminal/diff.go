package terminal

import (
	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// Diff prints what grew, by owner, by family and by ledger row.
func (p *Page) Diff(d *diff.Result) {
	p.paragraph(0, view.Strong, view.Growth(d))
	p.table(2, view.Sides(d))
	for _, t := range view.Changes(d, p.Families) {
		p.section(t)
	}
	p.footer(d.Notes)
}
