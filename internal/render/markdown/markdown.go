// Package markdown writes a diagnosis or a diff as GitHub-flavoured Markdown, for a pull request or job summary.
package markdown

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/source/paste"
)

// Write writes the report with at most that many families. Verbose shows how to apply every fix.
func Write(w io.Writer, report *diagnose.Report, families int, verbose bool) error {
	d := document{bufio.NewWriter(w)}
	if t := view.Overview(report); !t.Empty() {
		d.block("## %s", prose(t.Title))
		d.table(t)
	}
	for _, r := range view.Servers(report) {
		d.block("## %s: %s", strings.ToUpper(r.Status.String()), prose(view.Headline(r)))
		d.block("%s", prose(view.State(r)))
		if len(r.Findings) == 0 {
			d.block("%s", prose(view.AllClear(r)))
		}
		for _, f := range view.Findings(r) {
			d.finding(f, verbose)
		}
		d.history(r)
		d.sections(view.Ledger(r), view.Activity(r.Evidence), view.Families(r, families), view.ExampleKeys(r.Evidence.Keyspace, families))
		d.sections(view.Owners(r), view.Unowned(r, families), view.Nodes(r))
		d.block("### Notes")
		d.list(view.Footer(r, true))
		if next := paste.Next(r.Evidence); len(next) > 0 {
			d.block("### %s", view.NextTitle)
			// Comments stay out of the fences, since an interactive zsh would run them.
			for _, step := range next {
				d.block("To learn %s:", prose(step.Why))
				d.commands([]string{step.Command})
			}
		}
	}
	return d.Flush()
}

type document struct{ *bufio.Writer }

func (d document) block(format string, args ...any) { fmt.Fprintf(d, format+"\n\n", args...) }

func (d document) list(items []string) {
	for _, item := range items {
		fmt.Fprintf(d, "- %s\n", prose(item))
	}
	d.WriteString("\n")
}

func (d document) sections(tables ...*view.Table) {
	for _, t := range tables {
		if !t.Empty() {
			d.block("### %s", prose(t.Title))
			d.table(t)
		}
	}
}

func (d document) finding(f view.Finding, verbose bool) {
	d.block("### %d. %s", f.Number, prose(f.Title))
	d.block("%s", strings.TrimSpace("**"+f.Severity.String()+"**, "+code(f.Rule)+". "+prose(f.Where)))
	d.list(f.Evidence)
	d.table(f.Figures)
	d.table(f.FixTable())
	if none := f.NoRecommendation(); none != "" {
		d.block("%s", none)
	}
	for i := range f.Fixes {
		if fix := &f.Fixes[i]; (verbose || fix == f.Best || fix == f.Cure) && len(view.Steps(fix)) > 0 {
			d.block("#### %s (%s)", prose(fix.Summary), prose(string(fix.Verdict)))
			d.steps(view.Steps(fix))
		}
	}
	if f.Closer != "" {
		d.steps([]view.Step{{Label: "Look closer", Commands: []string{f.Closer}}})
	}
}

func (d document) steps(steps []view.Step) {
	for _, step := range steps {
		d.block("%s", strings.TrimSpace("**"+step.Label+":** "+prose(step.Sentence)))
		d.commands(step.Commands)
	}
}

func (d document) commands(commands []string) {
	if len(commands) > 0 {
		script := view.Lines(commands)
		fence := delimiter(script, "```")
		d.block("%ssh\n%s\n%s", fence, script, fence)
	}
}

func (d document) table(t *view.Table) {
	if len(t.Rows) > 0 {
		d.row(t, func(_ int, c view.Column) string { return prose(c.Title) })
		d.row(t, func(_ int, c view.Column) string {
			if c.Kind == view.Number {
				return "--:"
			}
			return "---"
		})
		for _, row := range t.Rows {
			d.row(t, func(i int, c view.Column) string { return cell(row[i], c.Kind) })
		}
		d.WriteString("\n")
	}
	if t.Note != "" {
		d.block("%s", prose(t.Note))
	}
}

func (d document) row(t *view.Table, entry func(int, view.Column) string) {
	for i, column := range t.Columns {
		if column.Kind != view.Bar {
			fmt.Fprintf(d, "| %s ", strings.ReplaceAll(entry(i, column), "|", `\|`))
		}
	}
	d.WriteString("|\n")
}

func cell(c view.Cell, kind view.Kind) string {
	switch {
	case c.Text == "":
		return ""
	case kind == view.Name:
		return code(c.Text)
	case c.Tone == view.Strong || c.Tone == view.Bad:
		return "**" + prose(c.Text) + "**"
	}
	return prose(c.Text)
}
