package htmlreport

import (
	"io"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

type page struct {
	frame
	Overview *view.Table
	Servers  []server
}

type server struct {
	Status                      view.Cell
	Coverage                    string
	Name, Product, State, Taken string
	Vitals                      []view.Vital
	AllClear                    string
	Findings                    []finding

	Ledger, Activity, Nodes *view.Table
	Shards                  []shard

	KeysSummary       string
	Treemap           []tile
	Families, Biggest *view.Table
	Distributions     []*view.Table
	Timeline          *timeline

	Notes     []string
	NextTitle string
	Next      []string
}

type finding struct {
	view.Finding
	Options []option
}

// option is a fix with what is shown about it.
type option struct {
	*diagnose.Fix
	Best              bool
	Result, Condition string
	Chart             *chart
	Steps             []view.Step
}

// Write writes the report with at most that many families.
func Write(w io.Writer, report *diagnose.Report, families int, version string) error {
	p := page{frame: newFrame(strings.ToUpper(report.Status.String())+": "+report.Evidence.Source.Name, version), Overview: view.Overview(report)}
	for _, r := range view.Servers(report) {
		p.Servers = append(p.Servers, newServer(r, families))
	}
	return writePage(w, "report.html", p)
}

func newServer(r *diagnose.Report, families int) server {
	const biggest = 10
	e := r.Evidence
	s := server{
		Status: view.Status(r), Coverage: view.Coverage(r), Name: e.Source.Name, Product: view.Product(e.Source), State: view.State(r), Taken: view.Taken(e),
		Vitals: view.Vitals(e), AllClear: view.AllClear(r),
		Ledger: view.Ledger(r), Activity: view.Activity(e), Nodes: view.Nodes(r), Shards: shards(r),
		KeysSummary: view.KeysSummary(e), Families: view.Families(r, families), Biggest: view.Biggest(e.Keyspace, biggest),
		Distributions: view.Distributions(e.Keyspace),
		Notes:         view.Footer(r, true), NextTitle: view.NextTitle, Next: view.NextCommands(e),
	}
	if e.Keyspace != nil {
		s.Treemap, s.Timeline = treemap(e.Keyspace, families), newTimeline(e)
	}
	for _, f := range view.Findings(r) {
		s.Findings = append(s.Findings, newFinding(f))
	}
	return s
}

func newFinding(f view.Finding) finding {
	out := finding{Finding: f}
	for i := range f.Fixes {
		fix := &f.Fixes[i]
		out.Options = append(out.Options, option{fix, fix == f.Best, view.Outcome(fix), view.Condition(fix), newChart(f, fix), view.Steps(fix)})
	}
	return out
}
