package terminal

import (
	"math"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// Inside prints what one key is made of.
func (p *Page) Inside(r *diagnose.Report) {
	e, inside := r.Evidence, &r.Evidence.Keyspace.Inside[0]
	p.headline("", view.Subject(e.Source), r)
	p.paragraph(0, view.Plain, view.InsideSummary(inside))
	for _, limit := range inside.Limits {
		p.paragraph(0, view.Caution, limit)
	}
	for _, t := range view.InsideTables(inside, p.Families) {
		p.section(t)
	}
	p.footer(e.Notes)
}

func (p *Page) part(k *diagnose.Keyspace) {
	if line := view.PartLine(k); line != "" {
		p.paragraph(0, view.Plain, line)
	}
}

func (p *Page) savings(e *diagnose.Evidence) {
	most := 8
	if p.Verbose {
		most = math.MaxInt
	}
	p.section(view.SavingTable(e, most))
}
