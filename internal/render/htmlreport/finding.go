package htmlreport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

type finding struct {
	view.Finding
	ID      string
	Options []option
	// Now is the recommended fix, and Then the one that keeps the finding from coming back.
	Now, Then  *view.Recommendation
	CloserLook []commandBlock
}

// option is a fix with what is shown about it.
type option struct {
	*diagnose.Fix
	// ID is set on the recommended fix, and on the one to follow it.
	ID                string
	Best              bool
	Result, Condition string
	Chart             *chart
	Steps             []step
}

type step struct {
	Label, Sentence string
	Commands        []commandBlock
}

func newFinding(f view.Finding, serverID string) finding {
	out := finding{Finding: f, ID: fmt.Sprintf("%s-finding-%d", serverID, f.Number), Now: view.Recommend(f.Best), Then: view.Recommend(f.Cure)}
	for i := range f.Fixes {
		fix := &f.Fixes[i]
		o := option{Fix: fix, Best: fix == f.Best, Result: view.Outcome(fix), Condition: view.Condition(fix), Chart: newChart(f, fix)}
		switch fix {
		case f.Best:
			o.ID = out.ID + "-now"
		case f.Cure:
			o.ID = out.ID + "-then"
		}
		for _, s := range view.Steps(fix) {
			what := cmp.Or(map[string]string{"Apply": "fix"}[s.Label], strings.ToLower(s.Label))
			next := step{Label: s.Label, Sentence: s.Sentence}
			if len(s.Commands) > 0 {
				next.Commands = []commandBlock{{Button: "Copy " + what, Subject: fmt.Sprintf("%s, for finding %d", fix.Summary, f.Number), Lines: s.Commands}}
			}
			o.Steps = append(o.Steps, next)
		}
		out.Options = append(out.Options, o)
	}
	if f.Closer != "" {
		out.CloserLook = []commandBlock{{Button: "Copy closer look", Subject: fmt.Sprintf("finding %d", f.Number), Lines: []string{f.Closer}}}
	}
	return out
}

// OnNodes keeps a node's limit from being read as the cluster's. It is empty for one server.
func (f finding) OnNodes() string {
	switch {
	case len(f.Nodes) > 1:
		return fmt.Sprintf("on each of %d nodes", len(f.Nodes))
	case len(f.Nodes) == 1 && !strings.Contains(f.Title, f.Nodes[0]):
		return "on " + f.Nodes[0]
	}
	return ""
}

// leading returns the finding whose fix heads the page: the first of the worst that has a fix to
// recommend, else the first with any fix, else nil.
func leading(findings []finding) *finding {
	i := slices.IndexFunc(findings, func(f finding) bool { return f.Best != nil && f.Severity == findings[0].Severity })
	if i < 0 {
		i = slices.IndexFunc(findings, func(f finding) bool { return len(f.Fixes) > 0 })
	}
	if i < 0 {
		return nil
	}
	return &findings[i]
}
