// Package applytest carries out fixes on real servers, for the tests that prove them.
package applytest

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

// Options say yes to everything, and never pause for a busy test host.
func Options(t testing.TB) apply.Options {
	return apply.Options{
		Journal: filepath.Join(t.TempDir(), "plan.journal"), Login: conn.Target{Timeout: time.Minute}, DumpLimit: 2 << 20, Reconnect: time.Minute,
		Ask: func(apply.Preview) error { return nil }, Say: func(sentence string) { t.Log(sentence) }, Progress: func(string, int64, int64) {},
		WayToSet: func(conn.Target, string, string) []string { return nil },
	}
}

// Plan examines the servers, which are the shards of one dataset, and makes the plan of the changes.
func Plan(t *testing.T, servers []*redistest.Server, changes ...diagnose.Change) *plan.Plan {
	t.Helper()
	members := slices.ContainsFunc(changes, func(c diagnose.Change) bool { return c.Link != diagnose.Link{} })
	var nodes []*diagnose.Evidence
	for _, s := range servers {
		nodes = append(nodes, livetest.Examine(t, s, live.Options{Seed: 1, ReadMembers: members}))
	}
	return PlanFrom(t, diagnose.Run(nil, diagnose.Options{}, nodes...), changes...)
}

// PlanFrom makes the plan of the changes, whatever they risk.
func PlanFrom(t testing.TB, report *diagnose.Report, changes ...diagnose.Change) *plan.Plan {
	t.Helper()
	p, err := plan.New(plan.Input{
		Report: report, Finding: &diagnose.Finding{}, Fix: &diagnose.Fix{Changes: changes, Verdict: diagnose.NotSimulated},
		Instead: func(*diagnose.Evidence, diagnose.Change) []string { return nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Fix does to the servers what a fix's printed commands do: it runs them, or it makes the plan and applies it.
// It applies even what rmemfix would refuse, so that a test can see the harm.
func Fix(t *testing.T, fix diagnose.Fix, servers ...*redistest.Server) {
	t.Helper()
	if !fix.NeedsPlan() {
		servers[0].RunLines(fix.Commands...)
		return
	}
	options := Options(t)
	options.PastLimit = true
	if _, err := apply.Apply(t.Context(), Plan(t, servers, fix.Changes...), options); err != nil {
		t.Fatalf("%s: %v", fix.Summary, err)
	}
}
