package terminal

import (
	"fmt"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/source/paste"
)

// Check prints the verdict, the findings, the tables, how to apply the fixes, and what it all rests on.
func (p *Page) Check(report *diagnose.Report) {
	p.eachServer(report, func(r *diagnose.Report) {
		status := view.Status(r)
		p.headline(p.paint(status.Tone, status.Text+gutter), view.Headline(r), r)
		findings := view.Findings(r)
		if len(findings) == 0 {
			p.gap()
			p.paragraph(0, view.Plain, view.AllClear(r))
		}
		p.Findings(findings)
		p.history(r)
		p.section(view.Ledger(r))
		p.section(view.Activity(r.Evidence))
		p.section(view.Families(r, p.Families))
		p.examples(view.ExampleKeys(r.Evidence.Keyspace, p.Families))
		p.section(view.Owners(r))
		p.section(view.Unowned(r, p.Families))
		p.section(view.Nodes(r))
		p.Remedies(findings)
		p.footer(view.Footer(r, p.Verbose))
		p.next(paste.Next(r.Evidence))
	})
}

// next keeps the commands together, so that they can be pasted at once.
func (p *Page) next(steps []paste.Step) {
	if len(steps) == 0 {
		return
	}
	p.heading(view.NextTitle)
	for _, step := range steps {
		p.commands(2, []string{step.Command})
	}
	p.heading("What that will tell")
	for _, step := range steps {
		p.hanging("  - ", 4, view.Plain, step.Why)
	}
}

// Keys prints the families, the biggest keys and the distributions.
func (p *Page) Keys(report *diagnose.Report) {
	const biggest = 10
	p.eachServer(report, func(r *diagnose.Report) {
		e := r.Evidence
		p.headline("", view.Subject(e.Source), r)
		p.part(e.Keyspace)
		p.paragraph(0, view.Plain, view.KeysSummary(e))
		p.section(view.Families(r, p.Families))
		p.examples(view.ExampleKeys(e.Keyspace, p.Families))
		p.section(view.FieldTable(e.Keyspace, p.Families))
		p.section(view.Owners(r))
		p.section(view.Unowned(r, p.Families))
		p.section(view.Biggest(e.Keyspace, biggest))
		for _, t := range view.Distributions(e.Keyspace) {
			p.section(t)
		}
		p.savings(e)
		p.section(view.Nodes(r))
		p.footer(append([]string{view.Looked(e)}, e.Notes...))
	})
}

// Tree prints the prefix tree.
func (p *Page) Tree(report *diagnose.Report) {
	p.eachServer(report, func(r *diagnose.Report) {
		e := r.Evidence
		p.headline("", view.Subject(e.Source), r)
		p.part(e.Keyspace)
		p.paragraph(0, view.Plain, view.KeysSummary(e))
		p.section(view.TreeTable(e.Keyspace, p.Families))
		p.footer(append([]string{view.Looked(e)}, e.Notes...))
	})
}

func (p *Page) eachServer(report *diagnose.Report, show func(*diagnose.Report)) {
	overview := view.Overview(report)
	if !overview.Empty() {
		p.paragraph(0, view.Strong, overview.Title)
		p.table(2, overview)
	}
	for i, server := range view.Servers(report) {
		if i > 0 || !overview.Empty() {
			p.gap()
			p.line(0, p.paint(view.Muted, strings.Repeat("─", width)))
			p.gap()
		}
		show(server)
	}
}

// headline names the server after a painted lead, with its state beside it or, failing that, below.
func (p *Page) headline(lead, subject string, r *diagnose.Report) {
	indent, state := twwidth.Width(lead), view.State(r)
	if both := view.Printable(subject + "   " + state); indent+twwidth.Width(both) <= width {
		p.line(0, lead+p.paint(view.Strong, both))
		return
	}
	p.hanging(lead, indent, view.Strong, subject)
	p.paragraph(indent, view.Strong, state)
}

// Findings prints each finding with its evidence and the verdicts on its fixes.
func (p *Page) Findings(findings []view.Finding) {
	for _, f := range findings {
		p.finding(f)
	}
}

func (p *Page) finding(f view.Finding) {
	number := fmt.Sprintf("%d. ", f.Number)
	indent := len(number)
	title := p.paint(view.Strong, number+f.Title)
	tag := p.paint(view.SeverityTone(f.Severity), f.Severity.String()) + gutter + p.paint(view.Muted, cut(view.Printable(f.Rule), width/2))
	p.gap()
	if room := width - twwidth.Width(title) - twwidth.Width(tag); room >= len(gutter) {
		p.line(0, title+spaces(room)+tag)
	} else {
		p.hanging(p.paint(view.Strong, number), indent, view.Strong, f.Title)
		p.line(indent, tag)
	}
	if f.Where != "" {
		p.paragraph(indent, view.Plain, f.Where)
	}
	for _, sentence := range f.Evidence {
		p.hanging(spaces(indent), indent+2, view.Plain, sentence)
	}
	p.table(indent, f.Figures)
	if len(f.Fixes) > 0 {
		p.gap()
		p.table(indent, f.FixTable())
	}
	if f.Closer != "" {
		p.gap()
		p.line(indent, p.paint(view.Muted, "Look closer: ")+p.paint(view.Notice, f.Closer))
	}
}

// Remedies tells how to apply the best fix of each finding above info, or every fix when verbose.
func (p *Page) Remedies(findings []view.Finding) {
	hint := false
	for _, f := range findings {
		wanted := p.Verbose || f.Severity > diagnose.Info
		lead := fmt.Sprintf("To fix %d: ", f.Number)
		if wanted && f.Best != nil {
			p.remedy(lead, f.Best)
		} else if wanted && len(f.Fixes) > 0 {
			p.heading(lead + f.NoRecommendation())
		}
		for i := range f.Fixes {
			switch fix := &f.Fixes[i]; {
			case wanted && fix == f.Best:
			case wanted && fix == f.Cure:
				p.remedy(fmt.Sprintf("Then, so that %d does not come back: ", f.Number), fix)
			case p.Verbose:
				p.remedy(fmt.Sprintf("Another fix for %d: ", f.Number), fix)
			default:
				hint = hint || len(view.Steps(fix)) > 0
			}
		}
	}
	if hint {
		p.footer([]string{"--verbose shows how to apply each fix."})
	}
}

func (p *Page) remedy(lead string, fix *diagnose.Fix) {
	const labelWidth = 9
	title := lead + fix.Summary
	if fix.Verdict != diagnose.NotSimulated {
		title += " (" + string(fix.Verdict) + ")"
	}
	p.heading(title)
	for _, step := range view.Steps(fix) {
		if len(step.Commands) > 0 {
			p.paragraph(2, view.Muted, step.Label+":")
			p.commands(4, step.Commands)
		} else {
			p.hanging(spaces(2)+p.paint(view.Muted, step.Label+":")+spaces(labelWidth-len(step.Label)-1), 2+labelWidth, view.Plain, step.Sentence)
		}
	}
}

func (p *Page) footer(paragraphs []string) {
	if len(paragraphs) > 0 {
		p.gap()
	}
	for _, paragraph := range paragraphs {
		p.hanging("", 2, view.Muted, paragraph)
	}
}
