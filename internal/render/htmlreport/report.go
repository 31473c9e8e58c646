package htmlreport

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

type page struct {
	frame
	Overview *view.Table
	// Lead heads the overview, which has the worst server first.
	Lead    *finding
	Servers []server
}

type server struct {
	// ID starts the ids of its elements.
	ID                          string
	Status                      view.Cell
	Coverage                    string
	Name, Product, State, Taken string
	Vitals                      []view.Vital
	AllClear                    string
	Findings                    []finding
	Lead                        *finding
	History                     *history

	Ledger, Activity, Nodes *view.Table
	Shards                  []shard

	Explorer                          explorer
	Biggest, Owners, Unowned, Savings *view.Table
	Distributions                     []*view.Table
	Timeline                          *timeline

	Notes     []string
	NextTitle string
	Next      []commandBlock
}

// Write writes the report with at most that many families. Verbose lists every saving.
func Write(w io.Writer, report *diagnose.Report, families int, verbose bool, version string) error {
	p := page{frame: newFrame(strings.ToUpper(report.Status.String())+": "+report.Evidence.Source.Name, version), Overview: view.Overview(report)}
	savings := 40
	if verbose {
		savings = math.MaxInt
	}
	for i, r := range view.Servers(report) {
		s := newServer(r, fmt.Sprintf("server-%d", i+1), families, savings)
		p.Servers, p.Lead = append(p.Servers, s), cmp.Or(p.Lead, s.Lead)
	}
	return writePage(w, "report.html", p)
}

func newServer(r *diagnose.Report, id string, families, savings int) server {
	const biggest, unowned = 10, 10
	e := r.Evidence
	s := server{
		ID: id, Status: view.Status(r), Coverage: view.Coverage(r), Name: e.Source.Name, Product: view.Product(e.Source), State: view.State(r), Taken: view.Taken(e),
		Vitals: view.Vitals(r), AllClear: view.AllClear(r),
		Ledger: view.Ledger(r), Activity: view.Activity(e), Nodes: view.Nodes(r), Shards: shards(r),
		Explorer: newExplorer(r, families), Biggest: view.Biggest(e.Keyspace, biggest),
		Distributions: view.Distributions(e.Keyspace), Owners: view.Owners(r), Unowned: view.Unowned(r, unowned),
		Savings: view.SavingTable(e, savings),
		Notes:   view.Footer(r, true), NextTitle: view.NextTitle, Next: nextCommands(e),
	}
	if e.Keyspace != nil {
		s.Timeline = newTimeline(e)
	}
	for _, f := range view.Findings(r) {
		s.Findings = append(s.Findings, newFinding(f, id))
	}
	s.Lead, s.History = leading(s.Findings), newHistory(r)
	return s
}
